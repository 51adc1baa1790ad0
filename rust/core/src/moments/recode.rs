//! The [`Moments`] of other columns that are linear in the summarised ones.

use super::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real};
use crate::runtime::threads;
use crate::{Result, require};
use std::ops::Range;

impl Moments {
    /// The summary of new features, each a constant plus multiples of old ones given by position,
    /// and of some targets. This selects columns, or gives a category a level or a new baseline.
    pub fn recoded(
        &self,
        terms: &[(f64, Vec<(usize, f64)>)],
        targets: Range<usize>,
    ) -> Result<Self> {
        let known = terms.iter().flat_map(|(_, parts)| parts).all(|&(j, _)| j < self.features);
        require!(known, "a term refers to a feature that the moments do not have");
        assert!(targets.end <= self.targets());
        let targets: Vec<_> = targets.map(|t| (0.0, vec![(self.features + t, 1.0)])).collect();
        let exponent = |parts: &[(usize, f64)]| {
            parts.iter().map(|&(j, _)| self.units.columns[j]).max().unwrap_or(0)
        };
        let columns = terms.iter().chain(&targets).map(|(_, parts)| exponent(parts)).collect();
        let rounding = |parts: &[(usize, f64)]| {
            parts.iter().map(|&(j, _)| self.rounding[j]).fold(0.0, f64::max)
        };
        let rounding = terms.iter().chain(&targets).map(|(_, parts)| rounding(parts)).collect();
        let mut new = Self::empty(rounding, targets.len(), Units { columns, ..self.units })?;
        (new.rows, new.weight, new.log_weight, new.depth) =
            (self.rows, self.weight, self.log_weight, self.depth + 1);
        let mut maps: Vec<Vec<(usize, Dd)>> = Vec::new();
        for (a, (constant, parts)) in terms.iter().chain(&targets).enumerate() {
            let unit = new.units.columns[a];
            maps.push(
                parts
                    .iter()
                    .map(|&(j, c)| (j, Dd::from(c).scaled(self.units.columns[j] - unit)))
                    .collect(),
            );
            new.mean[a] = maps[a].iter().fold(Dd::from(*constant).scaled(-unit), |sum, &(j, c)| {
                sum.add_product(c, self.mean[j])
            });
            new.noise[a] = maps[a].iter().map(|&(j, c)| c.hi * c.hi * self.noise[j]).sum();
        }
        for a in 0..new.width {
            threads::check()?;
            with_simd!(|_| for (at, right) in new.row(a).zip(&maps[a..]) {
                for &(i, left) in &maps[a] {
                    for &(j, right) in right {
                        new.cross[at] = new.cross[at]
                            .add_product(left * right, self.product(i.min(j), i.max(j), true));
                    }
                }
            });
        }
        Ok(new)
    }
}
