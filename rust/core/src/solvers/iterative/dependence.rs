//! Dependent columns of a matrix that is only ever multiplied by.
//!
//! A probe starts at random slopes, and is solved for a target of 0. Steps remove from it every
//! direction that X sees. If it vanishes, X has no null space, nor any eigenvalue far below those that
//! the steps reached. Otherwise it ends as a random null vector, whose entries name the dependent
//! columns.

use super::LANES;
use super::rounds::{Budget, Lane, Normal, RowProducts, standardized_norm};
use crate::Result;
use crate::fit::{Rank, Solver};
use crate::numeric::real::{Dd, Real, add_multiple, dot};
use crate::numeric::thresholds::{
    ITERATED_ERROR, NULL_ENTRY, NULL_REMAINDER, NULL_VECTOR_ERROR, VANISHED_PROBE,
};
use crate::runtime::memory;

/// A larger null space is not spanned, and its dimension stays unknown.
const MOST_NULL_VECTORS: usize = 32;

/// A number from -1 to 1, by SplitMix64. Null vectors are often sums with whole factors, which a
/// sequence with any arithmetic pattern would miss.
fn random(index: u64) -> f64 {
    let mut bits = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ bits >> 31) as i64 as f64 / i64::MAX as f64
}

pub fn probe(normal: &Normal, seed: usize) -> Result<Lane> {
    let start = |(j, &own): (usize, &f64)| match own > 0.0 {
        true => Dd::from(random((seed as u64) << 32 | j as u64) / own.sqrt()),
        false => Dd::ZERO,
    };
    let values = memory::collect(normal.diagonal.iter().enumerate().map(start))?;
    Ok(Lane::new(None, values, NULL_VECTOR_ERROR))
}

pub struct Probes {
    /// Solved, and not yet looked at.
    waiting: Vec<Lane>,
    /// Orthonormal null vectors, in the user's units.
    basis: Vec<Vec<Dd>>,
    /// Whether a probe has added nothing to the basis, which then spans the null space.
    is_spanned: bool,
    /// Whether one has ended neither as 0 nor as a null vector.
    has_failed: bool,
}

impl Probes {
    pub fn new(waiting: Vec<Lane>) -> Self {
        Self { is_spanned: waiting.is_empty(), waiting, basis: Vec::new(), has_failed: false }
    }

    fn remove_null_part(&self, values: &mut [Dd]) {
        with_simd!(|_| for vector in &self.basis {
            add_multiple(values, -dot(vector, values), vector);
        });
    }

    fn take_waiting(&mut self, normal: &Normal, rank: &mut Rank) {
        let diagonal = &normal.diagonal;
        for Lane { mut values, error, squares, .. } in std::mem::take(&mut self.waiting) {
            let norm = standardized_norm(&values, diagonal);
            if norm <= VANISHED_PROBE {
                self.is_spanned = true;
                continue;
            }
            let is_null = error <= ITERATED_ERROR && squares.sqrt() <= NULL_REMAINDER * norm;
            if normal.alpha > 0.0 || !is_null {
                self.has_failed = true;
                continue;
            }
            let mut size = 0.0;
            for (j, value) in values.iter_mut().enumerate() {
                let is_involved = value.hi.abs() * diagonal[j].sqrt() > NULL_ENTRY * norm;
                *value = if is_involved { *value } else { Dd::ZERO };
                rank.identified[j] &= !is_involved;
                size += (value.hi * normal.centered.means[j].hi).abs();
            }
            let moved = with_simd!(|_| dot(&values, &normal.centered.means));
            rank.identified[values.len()] &= moved.hi.abs() <= NULL_ENTRY * size;
            self.remove_null_part(&mut values);
            if standardized_norm(&values, diagonal) <= VANISHED_PROBE * norm {
                self.is_spanned = true;
                continue;
            }
            let factor = Dd::from(1.0) / with_simd!(|_| dot(&values, &values)).sqrt();
            values.iter_mut().for_each(|value| *value = *value * factor);
            self.basis.push(values);
        }
    }

    /// Finds the rank, and makes the targets' slopes those of least norm.
    pub fn settle(
        mut self,
        normal: &mut Normal,
        targets: &mut [Lane],
        budget: &mut Budget,
    ) -> Result<(Rank, Solver)> {
        let centered = normal.centered;
        let p = centered.squares.len();
        let mut rank = Rank::full(p, centered.intercept);
        for j in (0..p).filter(|&j| normal.alpha == 0.0 && centered.squares[j] == 0.0) {
            rank.independent -= 1;
            rank.identified[j] = false;
            rank.identified[p] &= centered.means[j].hi == 0.0;
        }
        let most = centered.rows.weights.len() - usize::from(centered.intercept);
        let may_be_spanned = rank.independent < most + MOST_NULL_VECTORS;
        self.take_waiting(normal, &mut rank);
        while may_be_spanned
            && !(self.is_spanned || self.has_failed)
            && self.basis.len() < MOST_NULL_VECTORS
        {
            let seeds = (0..LANES).map(|lane| LANES + self.basis.len() + lane);
            self.waiting = seeds.map(|seed| probe(normal, seed)).collect::<Result<_>>()?;
            normal.solve(&mut self.waiting, budget)?;
            self.take_waiting(normal, &mut rank);
        }
        rank.independent =
            most.max(usize::from(normal.alpha > 0.0) * p).min(rank.independent - self.basis.len());
        if self.has_failed {
            // Some direction is too weak for the steps, so only a penalty bounds its error.
            let growth = (normal.penalty_bound / normal.reach).clamp(1.0, f64::MAX);
            targets.iter_mut().for_each(|lane| lane.error *= growth);
        }
        if self.basis.is_empty() {
            return Ok((rank, Solver::Iterative));
        }
        for lane in targets {
            let before = standardized_norm(&lane.values, &centered.squares);
            let mut added = 0.0;
            if self.is_spanned {
                self.remove_null_part(&mut lane.values);
            } else {
                added = RowProducts::new(centered)?.project(
                    &mut lane.values,
                    ITERATED_ERROR,
                    budget,
                )?;
            }
            let shrinkage = before / standardized_norm(&lane.values, &centered.squares);
            lane.error = lane.error * shrinkage.max(1.0) + added;
        }
        Ok((rank, if self.is_spanned { Solver::Iterative } else { Solver::IterativeLeastNorm }))
    }
}
