//! The [`Moments`] of other columns that are linear in the summarised ones.

use super::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, scaled};
use crate::runtime::threads;
use crate::{Result, require};
use std::ops::Range;

/// A constant plus multiples of some columns of `[X y]`, in the user's units.
#[derive(Clone, Default)]
pub(crate) struct Combination {
    pub constant: Dd,
    pub parts: Vec<(usize, Dd)>,
}

impl Combination {
    pub fn column(j: usize) -> Self {
        Self { constant: Dd::ZERO, parts: vec![(j, Dd::from(1.0))] }
    }

    /// The column that it is, if it is no more than that.
    pub fn as_column(&self) -> Option<usize> {
        match self.parts[..] {
            [(j, factor)] if factor == Dd::from(1.0) && self.constant == Dd::ZERO => Some(j),
            _ => None,
        }
    }

    /// Adds a multiple of another.
    pub fn add(&mut self, factor: Dd, other: &Self) {
        self.constant = self.constant.add_product(factor, other.constant);
        self.parts.extend(other.parts.iter().map(|&(j, own)| (j, factor * own)));
    }
}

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
        let combination = |(constant, parts): &(f64, Vec<(usize, f64)>)| Combination {
            constant: Dd::from(*constant),
            parts: parts.iter().map(|&(j, factor)| (j, Dd::from(factor))).collect(),
        };
        let targets = Vec::from_iter(targets.map(|t| Combination::column(self.features + t)));
        self.combined(&Vec::from_iter(terms.iter().map(combination)), &targets)
    }

    /// The summary of combinations. A feature may draw on no target, and a target on one at most.
    pub(crate) fn combined(
        &self,
        features: &[Combination],
        targets: &[Combination],
    ) -> Result<Self> {
        let all = || features.iter().chain(targets);
        let exponent = |own: &Combination| {
            let used = own.parts.iter().filter(|(_, factor)| factor.hi != 0.0);
            let top = used.map(|&(j, factor)| self.units.columns[j] + libm::ilogb(factor.hi)).max();
            let is_ordinary = |&top: &i32| Units::is_ordinary(scaled(1.0, top));
            let is_copied = own.as_column().is_some();
            top.filter(|top| is_copied || !is_ordinary(top)).map_or(0, |top| top.clamp(-1022, 1022))
        };
        let rounding = |own: &Combination| {
            own.parts.iter().map(|&(j, _)| self.rounding[j]).fold(0.0, f64::max)
        };
        let units = Units { columns: all().map(exponent).collect(), ..self.units };
        let mut new = Self::empty(all().map(rounding).collect(), targets.len(), units)?;
        (new.rows, new.weight, new.log_weight, new.depth) =
            (self.rows, self.weight, self.log_weight, self.depth + 1);
        let mut maps: Vec<Vec<(usize, Dd)>> = Vec::new();
        for (a, Combination { constant, parts }) in all().enumerate() {
            let unit = new.units.columns[a];
            let in_units =
                |&(j, factor): &(usize, Dd)| (j, factor.scaled(self.units.columns[j] - unit));
            maps.push(parts.iter().map(in_units).collect());
            let add_mean =
                |sum: Dd, &(j, factor): &(usize, Dd)| sum.add_product(factor, self.mean[j]);
            new.mean[a] = maps[a].iter().fold(constant.scaled(-unit), add_mean);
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
