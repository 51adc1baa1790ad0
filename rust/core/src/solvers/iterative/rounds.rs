//! Rounds of measuring a system's residual exactly, and solving for the correction.

use super::LANES;
use super::centered::Centered;
use crate::Result;
use crate::linalg::conjugate::{Matrix, Solve, products, scaled_squares};
use crate::numeric::real::{Dd, Real};
use crate::numeric::thresholds::{
    ITERATED_REDUCTION, NOTABLE_RIDGE, STEP_DRIFT, STRONG_RIDGE, VANISHED_PROBE, WEAK_SIGNAL_SHARE,
};
use crate::runtime::{memory, threads};
use std::array::from_fn as lanes;

const MOST_ROUNDS: usize = 12;

/// The steps of conjugate gradients that may still be taken.
pub struct Budget {
    pub steps: usize,
}

/// One vector of slopes that is being solved for.
pub struct Lane {
    /// Without a target, it is a probe: it ends as the part of its start that X does not see.
    pub target: Option<usize>,
    pub values: Vec<Dd>,
    goal: f64,
    /// The bound on the relative error of the standardised values.
    pub error: f64,
    /// The residual sum of squares, with any penalty.
    pub squares: f64,
}

impl Lane {
    pub fn new(target: Option<usize>, values: Vec<Dd>, goal: f64) -> Self {
        Self { target, values, goal, error: f64::INFINITY, squares: f64::NAN }
    }
}

/// The norm of slopes in units of their columns' norms.
pub fn standardized_norm(values: &[Dd], diagonal: &[f64]) -> f64 {
    values.iter().zip(diagonal).map(|(value, own)| value.hi * own * value.hi).sum::<f64>().sqrt()
}

/// Takes steps until each lane's residual has shrunk to its `share`, or as far as one round may go.
fn iterate<'a, const L: usize>(
    matrix: &mut impl Matrix<L>,
    solve: &'a mut Option<Solve<L>>,
    (residual, shares): (Vec<[f64; L]>, [f64; L]),
    budget: &mut Budget,
) -> Result<&'a Solve<L>> {
    let squares = scaled_squares(&residual, matrix.diagonal());
    let goal = lanes(|lane| squares[lane] * shares[lane].max(ITERATED_REDUCTION).powi(2));
    let solve = match solve {
        Some(solve) => {
            solve.resume(residual, goal, matrix.diagonal());
            solve
        }
        None => solve.insert(Solve::new(residual, goal)?),
    };
    while budget.steps > 0 && !with_simd!(|_| solve.check(matrix.diagonal())) {
        with_simd!(|_| solve.step(matrix))?;
        budget.steps -= 1;
        threads::check()?;
    }
    Ok(solve)
}

/// The normal equations `(XᵀWX + αI)·β = XᵀWy`.
pub struct Normal<'a> {
    pub centered: &'a Centered<'a>,
    pub alpha: f64,
    pub diagonal: Vec<f64>,
    /// A bound on the inverse of the matrix scaled to a unit diagonal, that the penalty gives.
    pub penalty_bound: f64,
    /// The same as the steps have shown it, which holds only once probes have been solved too.
    pub reach: f64,
    has_probes: bool,
    /// What the preconditioner multiplies each unknown by.
    factors: Vec<f64>,
}

impl<const L: usize> Matrix<L> for Normal<'_> {
    #[inline(always)]
    fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    #[inline(always)]
    fn multiply(&mut self, values: &[[f64; L]], out: &mut [[f64; L]]) -> Result<()> {
        self.centered.excess(
            Some(values),
            #[inline(always)]
            |_| [0.0; L],
            out,
        )?;
        for (out, value) in out.as_flattened_mut().iter_mut().zip(values.as_flattened()) {
            *out += self.alpha * value;
        }
        Ok(())
    }

    #[inline(always)]
    fn precondition(&self, values: &[[f64; L]], out: &mut [[f64; L]]) -> Result<()> {
        for ((out, value), factor) in out.iter_mut().zip(values).zip(&self.factors) {
            *out = value.map(|value| value * factor);
        }
        Ok(())
    }
}

fn is_wide_ridge(centered: &Centered, alpha: f64) -> bool {
    alpha > 0.0 && centered.squares.len() > centered.rows.x.rows()
}

impl<'a> Normal<'a> {
    pub fn new(centered: &'a Centered<'a>, alpha: f64) -> Result<Self> {
        let entry = |&squares: &f64| if squares > 0.0 { squares + alpha } else { 0.0 };
        let diagonal = memory::collect(centered.squares.iter().map(entry))?;
        // With more columns than rows, most eigenvalues are the penalty itself. Scaling the columns
        // spreads those, which costs more than it saves unless the penalty is strong.
        let row_squares = centered.squares.iter().sum::<f64>() / centered.rows.x.rows() as f64;
        let scale = |&own: &f64| match alpha {
            _ if own == 0.0 => 0.0,
            _ if !is_wide_ridge(centered, alpha) => 1.0 / own,
            _ if alpha >= STRONG_RIDGE * row_squares => 1.0 / own.sqrt(),
            _ => 1.0,
        };
        Ok(Self {
            centered,
            alpha,
            factors: memory::collect(diagonal.iter().map(scale))?,
            penalty_bound: diagonal.iter().copied().fold(f64::MIN_POSITIVE, f64::max) / alpha,
            diagonal,
            reach: 1.0,
            has_probes: false,
        })
    }

    /// Whether the penalty bounds the error too loosely, and the data may bound it better.
    pub fn needs_probes(&self) -> bool {
        self.penalty_bound >= 1.0 / NOTABLE_RIDGE && !is_wide_ridge(self.centered, self.alpha)
    }

    /// The residual of the equations. It also sets each lane's sum of squares.
    fn measure<T: Real, const L: usize>(&self, bundle: &mut [Lane]) -> Result<Vec<[f64; L]>> {
        let own = |j: usize| {
            lanes(|lane| bundle.get(lane).map_or(T::ZERO, |own| T::from_dd(own.values[j])))
        };
        let values: Vec<[T; L]> = memory::collect((0..self.diagonal.len()).map(own))?;
        let is_zero = values.as_flattened().iter().all(|value| value.to_f64() == 0.0);
        let targets: [Option<usize>; L] = lanes(|lane| bundle.get(lane)?.target);
        let mut gradient = memory::zeros::<[T; L]>(values.len())?;
        let mut squares = self.centered.excess(
            (!is_zero).then_some(&values[..]),
            #[inline(always)]
            |row| {
                let mut given = [T::ZERO; L];
                for (given, target) in given.iter_mut().zip(targets) {
                    if let Some(target) = target {
                        *given = T::from_dd(self.centered.deviation(target, row));
                    }
                }
                given
            },
            &mut gradient,
        )?;
        let mut residual = memory::with_capacity(values.len())?;
        with_simd!(|_| for (own, value) in gradient.iter().zip(&values) {
            residual
                .push(lanes(|lane| -own[lane].add_multiple_of(value[lane], self.alpha).to_f64()));
            squares = lanes(|lane| squares[lane] + self.alpha * value[lane].to_f64().powi(2));
        });
        bundle.iter_mut().zip(squares).for_each(|(lane, squares)| lane.squares = squares);
        Ok(residual)
    }

    /// Sets each lane's error from a residual, whose scaled norm may be off by `drift`.
    fn judge<const L: usize>(&self, bundle: &mut [Lane], residual: &[[f64; L]], drift: [f64; L]) {
        let scaled = with_simd!(|_| scaled_squares(residual, &self.diagonal));
        let plain = with_simd!(|_| products(residual, residual));
        let reach = if self.has_probes { 2.0 * self.reach } else { f64::INFINITY };
        let inverse = self.penalty_bound.min(reach);
        for (index, lane) in bundle.iter_mut().enumerate() {
            let by_penalty = (plain[index] / self.alpha * self.penalty_bound).sqrt();
            let error = by_penalty.min(scaled[index].sqrt() * inverse) + drift[index] * inverse;
            let norm = standardized_norm(&lane.values, &self.centered.squares);
            let least = lane.target.map_or(0.0, |own| self.centered.target_squares(own));
            let size = norm.max((WEAK_SIGNAL_SHARE * least).sqrt());
            let has_vanished = lane.target.is_none() && norm <= VANISHED_PROBE;
            lane.error = if has_vanished || scaled[index] + drift[index] == 0.0 {
                0.0
            } else {
                error / size
            };
        }
    }

    fn solve_lanes<const L: usize>(
        &mut self,
        bundle: &mut [Lane],
        budget: &mut Budget,
    ) -> Result<()> {
        self.has_probes |= bundle.iter().any(|lane| lane.target.is_none());
        let drift_per_step = STEP_DRIFT * self.centered.magnification();
        let mut residual = self.measure::<f64, L>(bundle)?;
        let mut shares = [0.0; L];
        let mut solve = None;
        for round in 0..MOST_ROUNDS {
            let before = scaled_squares(&residual, &self.diagonal);
            let solve = iterate(self, &mut solve, (residual, shares), budget)?;
            self.reach = solve.reach.into_iter().fold(self.reach, f64::max);
            let mut steps = [0.0; L];
            for (index, lane) in bundle.iter_mut().enumerate() {
                let unknowns = lane.values.iter_mut().zip(&solve.solution).zip(&self.diagonal);
                for ((value, step), own) in unknowns {
                    *value = *value + Dd::from(step[index]);
                    steps[index] += step[index] * own * step[index];
                }
            }
            // A small last step needs no measuring, unless a null vector's squares are wanted.
            self.judge(bundle, &solve.residual, steps.map(|own| drift_per_step * own.sqrt()));
            let is_final = |lane: &Lane| lane.error <= lane.target.map_or(0.0, |_| lane.goal);
            if round > 0 && bundle.iter().all(is_final) {
                break;
            }
            residual = self.measure::<Dd, L>(bundle)?;
            self.judge(bundle, &residual, [0.0; L]);
            let after = scaled_squares(&residual, &self.diagonal);
            shares = lanes(|index| match bundle.get(index) {
                Some(lane) if lane.error > lane.goal && after[index] < 0.8 * before[index] => {
                    lane.goal / lane.error / 2.0
                }
                _ => 1.0,
            });
            if shares == [1.0; L] || budget.steps == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Brings up to [`LANES`] lanes to their goals, as far as the budget goes.
    pub fn solve(&mut self, bundle: &mut [Lane], budget: &mut Budget) -> Result<()> {
        match bundle.len() {
            1 => self.solve_lanes::<1>(bundle, budget),
            _ => self.solve_lanes::<LANES>(bundle, budget),
        }
    }
}

/// The products of the rows with each other, `XXᵀ`.
pub struct RowProducts<'a> {
    centered: &'a Centered<'a>,
    diagonal: Vec<f64>,
    room: Vec<[f64; 1]>,
}

impl Matrix<1> for RowProducts<'_> {
    #[inline(always)]
    fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    fn multiply(&mut self, values: &[[f64; 1]], out: &mut [[f64; 1]]) -> Result<()> {
        self.centered.transposed_times(
            #[inline(always)]
            |row| (values[row], [0.0]),
            &mut self.room,
        )?;
        self.centered.times(&self.room, out)
    }
}

impl<'a> RowProducts<'a> {
    pub fn new(centered: &'a Centered<'a>) -> Result<Self> {
        let x = &centered.rows.x;
        // A row's own squares would do, but for one that is next to the means.
        let usual = centered.squares.iter().sum::<f64>() / centered.targets.weight.hi;
        let squares = |row: usize| {
            usual + x.row(row).map(|(j, value)| (value - centered.means[j].hi).powi(2)).sum::<f64>()
        };
        let diagonal = memory::collect((0..x.rows()).map(squares))?;
        Ok(Self { centered, diagonal, room: memory::zeros(x.columns())? })
    }

    /// Replaces slopes by the combination of the rows that fits the same, which has the least norm.
    /// Returns a bound on the relative error that this adds.
    pub fn project(&mut self, slopes: &mut Vec<Dd>, goal: f64, budget: &mut Budget) -> Result<f64> {
        let centered = self.centered;
        let largest = centered.squares.iter().copied().fold(0.0, f64::max);
        let mut factors = memory::zeros::<[Dd; 1]>(self.diagonal.len())?;
        let mut residual = memory::zeros::<[Dd; 1]>(self.diagonal.len())?;
        let mut combination = memory::zeros::<Dd>(slopes.len())?;
        let mut reach = 1.0_f64;
        let mut error = f64::INFINITY;
        let mut solve = None;
        for round in 0..=MOST_ROUNDS {
            let gaps = memory::collect(slopes.iter().zip(&combination).map(|(&a, &b)| [a - b]))?;
            centered.times(&gaps, &mut residual)?;
            let residual = memory::collect(residual.iter().map(|[own]| [own.hi]))?;
            let [squares] = scaled_squares(&residual, &self.diagonal);
            let norm = standardized_norm(&combination, &centered.squares).max(f64::MIN_POSITIVE);
            let before =
                std::mem::replace(&mut error, (2.0 * reach * squares * largest).sqrt() / norm);
            if error <= goal || error > before || round == MOST_ROUNDS || budget.steps == 0 {
                break;
            }
            let solve = iterate(self, &mut solve, (residual, [goal / error / 2.0]), budget)?;
            reach = reach.max(solve.reach[0]);
            for ([factor], [step]) in factors.iter_mut().zip(&solve.solution) {
                *factor = *factor + Dd::from(*step);
            }
            centered
                .transposed_times(|row| (factors[row], [0.0]), combination.as_chunks_mut().0)?;
        }
        *slopes = combination;
        Ok(error)
    }
}
