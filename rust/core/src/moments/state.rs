//! [`Moments`] as named lists of numbers. `docs/file-format.md` describes the fields.

use super::{Anchor, Moments};
use crate::Result;
use crate::named_values::NamedValues;
use crate::numeric::real::Dd;
use crate::runtime::memory;

impl Moments {
    pub fn to_state(&self) -> Result<NamedValues> {
        let mut packed = memory::with_capacity(self.packed_length())?;
        (0..self.width).for_each(|i| packed.extend_from_slice(&self.cross[self.row(i)]));
        let mut state = NamedValues::default();
        state.put("features", [self.features as f64]);
        state.put("targets", [self.targets() as f64]);
        state.put("rows", [self.rows as f64]);
        state.put("depth", [self.depth as f64]);
        state.put("log_weight", [self.log_weight]);
        state.put("noise", self.noise.iter().copied());
        state.put("rounding", self.rounding[..self.features].iter().copied());
        state.put("target_rounding", self.rounding[self.features..].iter().copied());
        state.put_units(&self.units);
        state.put_double_doubles("weight", &[self.weight]);
        state.put_double_doubles("mean", &self.mean);
        state.put_double_doubles("cross", &packed);
        if !self.anchors.is_empty() {
            state.put("anchored", self.anchors.iter().map(|own| own.is_some().into()));
            let mut values = Vec::new();
            for anchor in self.anchors.iter().flatten() {
                values.extend(anchor.slopes.iter().chain(&anchor.with_features));
                values.extend([anchor.mean, anchor.squares, anchor.squares_error.into()]);
            }
            state.put_double_doubles("anchors", &values);
        }
        Ok(state)
    }

    pub fn from_state(state: &NamedValues) -> Result<Self> {
        let features = state.count("features", u32::MAX.into())? as usize;
        let targets = state.count("targets", u32::MAX.into())? as usize;
        let width = features + targets;
        let mut rounding = state.values("rounding", features)?.to_vec();
        let units = state.units(width)?;
        // Format version 1 has no types for its targets.
        if state.has("target_rounding") {
            rounding.extend(state.values("target_rounding", targets)?);
        }
        rounding.resize(width, f64::EPSILON);
        let mut moments = Self::empty(rounding, targets, units)?;
        moments.rows = state.count("rows", 1 << 53)?;
        moments.depth = state.count("depth", 1 << 53)?;
        moments.log_weight = state.number("log_weight")?;
        moments.noise = state.values("noise", width)?.to_vec();
        moments.weight = state.double_doubles("weight", 1)?[0];
        moments.mean = state.double_doubles("mean", width)?;
        let packed: Vec<Dd> = state.double_doubles("cross", moments.packed_length())?;
        let mut rest = packed.as_slice();
        for i in 0..width {
            let row = moments.row(i);
            let (values, after) = rest.split_at(row.len());
            moments.cross[row].copy_from_slice(values);
            rest = after;
        }
        if state.has("anchored") {
            let flags = state.values("anchored", targets)?;
            let anchored = || (0..targets).filter(|&target| flags[target] != 0.0);
            let values =
                state.double_doubles("anchors", anchored().count() * (2 * features + 3))?;
            for (target, values) in anchored().zip(values.chunks_exact(2 * features + 3)) {
                let (slopes, rest) = values.split_at(features);
                let (with_features, rest) = rest.split_at(features);
                let anchor = Anchor {
                    slopes: slopes.to_vec(),
                    with_features: with_features.to_vec(),
                    mean: rest[0],
                    squares: rest[1],
                    squares_error: rest[2].hi,
                };
                moments.set_anchor(features + target, anchor);
            }
        }
        Ok(moments)
    }

    fn packed_length(&self) -> usize {
        (0..self.width).map(|i| self.row(i).len()).sum()
    }
}
