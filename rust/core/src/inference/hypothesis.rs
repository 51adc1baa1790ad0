//! Wald tests of linear restrictions, and of leaving terms out.
//!
//! Restrictions are made orthonormal in the whitened coordinates. Their squared gaps then add up to
//! what imposing them would add to the residual sum of squares, whichever way they were written.
//! Groups of restrictions are tested in turn, each by what it adds to the Wald statistic of those
//! before it. That is the analysis of variance, under any covariance.

use super::combinations::{Combinations, Factors};
use crate::fit::Objective;
use crate::linalg::sweep::Sweep;
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};
use crate::numeric::thresholds::{DERIVED_PROMISE, NOISE_MARGIN, REPEATED_RESTRICTION};
use crate::runtime::{memory, threads};
use crate::solvers::equations::NormalEquations;
use crate::{Result, require};

/// The test of one group of restrictions.
#[derive(Clone, Copy)]
pub struct FTest {
    /// What the restrictions add to the residual sum of squares.
    pub squares: f64,
    /// The number of them that are independent.
    pub freedom: usize,
    /// NaN if there is none, or if their covariance is singular or only rounding.
    pub f: f64,
}

/// How a fit that omits dependent terms answers for the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Omitted {
    /// As if the omitted terms had never been in the model.
    Absent,
    /// Only where the answer does not depend on which terms were omitted.
    Unknown,
}

/// The claim that a combination of the coefficients has a value.
#[derive(Clone)]
struct Restriction {
    factors: Factors,
    value: Dd,
}

/// Orthonormal vectors, each with a number that goes through the same steps as it does.
#[derive(Default)]
struct Basis {
    vectors: Vec<Vec<Dd>>,
    numbers: Vec<Dd>,
}

impl Basis {
    /// Adds what is left of a vector, if its squares are above this share of the whole vector's.
    /// Otherwise returns what is left of the number, relative to all that went into it.
    fn add(&mut self, mut vector: Vec<Dd>, mut number: Dd, least_share: f64) -> Option<f64> {
        with_simd!(|_| {
            let whole = dot(&vector, &vector).hi;
            let mut size = number.hi.abs();
            for (unit, &own_number) in self.vectors.iter().zip(&self.numbers) {
                let along = dot(unit, &vector);
                add_multiple(&mut vector, -along, unit);
                number = number.add_product(-along, own_number);
                size += whole.sqrt() * own_number.hi.abs();
            }
            let squares = dot(&vector, &vector);
            if squares.hi <= least_share * whole {
                return Some(if size == 0.0 { 0.0 } else { number.hi.abs() / size });
            }
            let factor = Dd::from(1.0) / squares.sqrt();
            vector.iter_mut().for_each(|value| *value = *value * factor);
            self.vectors.push(vector);
            self.numbers.push(number * factor);
            None
        })
    }
}

/// The restrictions that do not follow from those before them.
fn without_repeats(restrictions: Vec<Restriction>) -> Result<Vec<Restriction>> {
    // Each term's factors are brought to one size first, so that its unit does not matter.
    let terms = restrictions.first().map_or(0, |own| own.factors.values.len());
    let largest = |j: usize| {
        restrictions.iter().map(|own| own.factors.values[j].hi.abs()).fold(0.0, f64::max)
    };
    let used: Vec<(usize, f64)> =
        (0..terms).map(|j| (j, largest(j))).filter(|&(_, size)| size > 0.0).collect();
    let mut basis = Basis::default();
    let mut kept = Vec::new();
    for restriction in restrictions {
        threads::check()?;
        let factors = &restriction.factors.values;
        let vector = used.iter().map(|&(j, size)| factors[j] / Dd::from(size)).collect();
        match basis.add(vector, restriction.value, REPEATED_RESTRICTION.powi(2)) {
            None => kept.push(restriction),
            Some(gap) => {
                require!(gap <= DERIVED_PROMISE, "the restrictions contradict each other");
            }
        }
    }
    Ok(kept)
}

impl Combinations<'_> {
    /// Tests that each row of `matrix`, times the slopes and then the intercept, has its value.
    /// Gives `None` if the data does not determine some row.
    pub fn test_restrictions(
        &self,
        matrix: &[f64],
        values: &[f64],
        omitted: Omitted,
    ) -> Result<Option<FTest>> {
        let terms = self.fit.features() + 1;
        require!(matrix.len() == values.len() * terms, "each restriction needs one value");
        memory::check_matrix::<Dd>(values.len(), terms)?;
        let mut restrictions = Vec::new();
        for (row, &value) in matrix.chunks_exact(terms).zip(values) {
            let factors = self.factors(row)?;
            let is_known = match omitted {
                Omitted::Absent => self.is_determined(&factors)?,
                Omitted::Unknown => self.is_estimable(&factors)?,
            };
            if !is_known {
                return Ok(None);
            }
            let value = scaled(value, -factors.exponent).into();
            restrictions.push(Restriction { factors, value });
        }
        Ok(Some(self.test_in_turn(&[without_repeats(restrictions)?])?[0]))
    }

    /// Leaves out groups of features one after another, and tests each step.
    pub fn test_leaving_out(&self, groups: &[Vec<usize>]) -> Result<Vec<FTest>> {
        let p = self.fit.features();
        let mut is_kept = vec![true; p];
        for &j in groups.iter().flatten() {
            require!(
                j < p && std::mem::take(&mut is_kept[j]),
                "feature {j} is unknown or repeated"
            );
        }
        memory::check_matrix::<Dd>(groups.iter().map(Vec::len).sum(), p)?;
        if self.fit.rank.independent < p {
            let kept = (0..p).filter(|&j| is_kept[j]);
            let order: Vec<usize> = kept.chain(groups.iter().rev().flatten().copied()).collect();
            return self.test_in_turn(&self.independent_restrictions(&order, groups)?);
        }
        let is_zero = |&j: &usize| self.restriction_to_zero([(j, Dd::from(1.0))]);
        let restrictions = groups.iter().map(|group| group.iter().map(is_zero).collect());
        self.test_in_turn(&Vec::from_iter(restrictions))
    }

    fn restriction_to_zero(&self, factors: impl IntoIterator<Item = (usize, Dd)>) -> Restriction {
        let mut values = vec![Dd::ZERO; self.fit.features() + 1];
        factors.into_iter().for_each(|(j, factor)| values[j] = factor);
        Restriction { factors: Factors { values, exponent: 0 }, value: Dd::ZERO }
    }

    /// Among dependent features, one that stays may stand in for one that is left out. So they are
    /// eliminated again in an `order` that ends with the first group to go. What is then left of
    /// each feature gives a restriction: that this remainder has no part in the fit.
    fn independent_restrictions(
        &self,
        order: &[usize],
        groups: &[Vec<usize>],
    ) -> Result<Vec<Vec<Restriction>>> {
        let intercept = self.fit.coefficients.has_intercept;
        let terms: Vec<_> = order.iter().map(|&j| (0.0, vec![(j, 1.0)])).collect();
        let moments = self.fit.summary()?.recoded(&terms, self.target..self.target + 1)?;
        let sweep = NormalEquations::<Dd>::new(&moments, &Objective::new(intercept, 0.0, 1))?.sweep;
        let mut restrictions = Vec::new();
        let mut end = order.len();
        for group in groups {
            let mut own = Vec::new();
            for k in (end - group.len()..end).filter(|&k| sweep.is_independent(k)) {
                threads::check()?;
                let product = |i: usize, j: usize| moments.product(i, j, intercept);
                let mut products: Vec<Dd> = (k..order.len()).map(|j| product(k, j)).collect();
                with_simd!(|_| for i in (0..k).filter(|&i| sweep.is_independent(i)) {
                    for (sum, j) in products.iter_mut().zip(k..) {
                        *sum = sum.add_product(-sweep.get(i, k), product(i, j));
                    }
                });
                own.push(self.restriction_to_zero(order[k..].iter().copied().zip(products)));
            }
            restrictions.push(own);
            end -= group.len();
        }
        Ok(restrictions)
    }

    /// Tests each group given those before it. The restrictions must be independent.
    fn test_in_turn(&self, groups: &[Vec<Restriction>]) -> Result<Vec<FTest>> {
        let mut basis = Basis::default();
        let mut ranges = Vec::new();
        for group in groups {
            let start = basis.numbers.len();
            for Restriction { factors, value } in group {
                threads::check()?;
                basis.add(self.loadings_of(factors)?, self.estimate(factors) - *value, 0.0);
            }
            ranges.push(start..basis.numbers.len());
        }
        let shares = self.wald_shares(&basis)?;
        let model = &self.fit.coefficients;
        let exponent = 2 * model.target_exponent(self.target) + model.units.weight;
        let test = |range: std::ops::Range<usize>| {
            let gaps = &basis.numbers[range.clone()];
            FTest {
                squares: scaled(dot(gaps, gaps).hi, exponent),
                freedom: gaps.len(),
                f: shares[range].iter().sum::<f64>() / gaps.len() as f64,
            }
        };
        Ok(ranges.into_iter().map(test).collect())
    }

    /// What each restriction adds to the Wald statistic of those before it. It is NaN from the
    /// first whose variance, given those, is not clearly above 0.
    fn wald_shares(&self, basis: &Basis) -> Result<Vec<f64>> {
        let gaps = &basis.numbers;
        if self.fit.robust().is_none() {
            let deviation = self.fit.testable_variance(self.target).sqrt();
            return Ok(gaps.iter().map(|gap| (gap.hi / deviation).powi(2)).collect());
        }
        let size = gaps.len();
        let mut sweep = Sweep::<Dd>::new(size, size)?;
        for (i, vector) in basis.vectors.iter().enumerate() {
            threads::check()?;
            with_simd!(|_| {
                let image = self.covariance_times(vector);
                for j in i..size {
                    sweep.matrix[i * size + j] = dot(&image, &basis.vectors[j]);
                }
            });
            let rounding = NOISE_MARGIN * Dd::ROUNDOFF * sweep.get(i, i).hi.abs();
            sweep.columns[i].tolerance = self.noise() + rounding;
        }
        sweep.run(size)?;
        let mut shares = vec![f64::NAN; size];
        // The scores of G clusters span at most G − 1 directions, whatever rounding suggests.
        let most = self.fit.most_restrictions().min(size);
        for k in (0..most).take_while(|&k| sweep.is_independent(k)) {
            let gap = (0..k).fold(gaps[k], |gap, i| gap.add_product(-sweep.get(i, k), gaps[i]));
            shares[k] = (gap / sweep.get(k, k) * gap).hi;
        }
        Ok(shares)
    }
}
