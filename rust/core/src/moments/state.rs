//! [`Moments`] as named lists of numbers. `docs/file-format.md` describes the fields.

use super::Moments;
use crate::real::Dd;
use crate::state::State;
use crate::{Result, memory};

impl Moments {
    pub fn to_state(&self) -> Result<State> {
        let mut packed = memory::with_capacity(self.packed_length())?;
        (0..self.width).for_each(|i| packed.extend_from_slice(&self.cross[self.row(i)]));
        let mut state = State::default();
        state.put("features", [self.features as f64]);
        state.put("targets", [self.targets() as f64]);
        state.put("rows", [self.rows as f64]);
        state.put("depth", [self.depth as f64]);
        state.put("log_weight", [self.log_weight]);
        state.put("noise", self.noise.iter().copied());
        state.put("rounding", self.rounding.iter().copied());
        state.put_units(&self.units);
        state.put_wide("weight", &[self.weight]);
        state.put_wide("mean", &self.mean);
        state.put_wide("cross", &packed);
        Ok(state)
    }

    pub fn from_state(state: &State) -> Result<Self> {
        let features = state.count("features", u32::MAX.into())? as usize;
        let targets = state.count("targets", u32::MAX.into())? as usize;
        let (width, rounding) = (features + targets, state.values("rounding", features)?.to_vec());
        let mut moments = Self::empty(rounding, targets, state.units(width)?)?;
        moments.rows = state.count("rows", 1 << 53)?;
        moments.depth = state.count("depth", 1 << 53)?;
        moments.log_weight = state.number("log_weight")?;
        moments.noise = state.values("noise", width)?.to_vec();
        moments.weight = state.wide("weight", 1)?[0];
        moments.mean = state.wide("mean", width)?;
        let packed: Vec<Dd> = state.wide("cross", moments.packed_length())?;
        let mut rest = packed.as_slice();
        for i in 0..width {
            let row = moments.row(i);
            let (values, after) = rest.split_at(row.len());
            moments.cross[row].copy_from_slice(values);
            rest = after;
        }
        Ok(moments)
    }

    fn packed_length(&self) -> usize {
        (0..self.width).map(|i| self.row(i).len()).sum()
    }
}
