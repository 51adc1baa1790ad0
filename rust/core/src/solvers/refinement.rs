//! Iterative refinement: measure a regression's residuals exactly, and solve for the correction.
//!
//! A step costs O(np) and multiplies the error by the sweep's perturbation. The same pass settles
//! dependencies. In `f64` a remainder of 1e-7 of a column looks like none, so each dependency is a
//! regression whose residuals must prove to be only the rounding of the inputs.

use super::equations::{NormalEquations, penalty};
use super::estimate::Residual;
use super::solution::Solution;
use crate::Result;
use crate::linalg::null_space::Dependency;
use crate::moments::Moments;
use crate::moments::residual::{self, Regression, Residuals};
use crate::numeric::real::{Dd, Real, dot};
use crate::numeric::thresholds::{DEPENDENCY_ERROR, Goal, MAX_REFINEMENTS, SNAP_ERRORS};
use crate::table::Data;

/// With fewer regressions than this the compensated pass is as quick as a plain one.
const MANY_REGRESSIONS: usize = 4;

/// Where residuals come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Rows(&'a Data<'a>),
    /// The summary alone, whose sums may be more precise than their elimination was.
    Summary,
}

#[derive(Clone, Copy)]
enum Subject {
    Target(usize),
    Dependency(usize),
}

/// A regression that needs a step.
struct Pending {
    solution: usize,
    subject: Subject,
    /// The column of `[X y]` that is regressed.
    column: usize,
    slopes: Vec<Dd>,
    constant: Dd,
}

/// The nearest whole number, if it is within the error.
fn snapped(value: Dd, variance: f64) -> Dd {
    let whole = value.hi.round_ties_even();
    let is_near = (value.hi - whole).powi(2) <= SNAP_ERRORS * SNAP_ERRORS * variance;
    if is_near { Dd::from(whole) } else { value }
}

/// Moves `slopes`, which regress a column on the first `count` features, to their least squares.
fn step<T: Real>(
    equations: &NormalEquations<T>,
    moments: &Moments,
    slopes: &mut [Dd],
    count: usize,
    measured: Residuals,
) -> Residual {
    let Residuals { with_features: mut gradient, mut squares, .. } = measured;
    for (j, &slope) in slopes.iter().enumerate().filter(|_| equations.alpha > 0.0) {
        let pull = Dd::from(penalty(moments, equations.alpha, j)) * slope;
        gradient[j] = gradient[j] - pull;
        squares = squares.add_product(pull, slope);
    }
    let mut change: Vec<T> = gradient.iter().map(|&value| T::from_dd(value)).collect();
    if squares.hi != 0.0 {
        equations.sweep.solve_leading(&mut change, count);
    }
    let mut gain = Dd::ZERO;
    let mut noise = 0.0;
    with_simd!(|_| for j in 0..count {
        let change = change[j].to_dd();
        slopes[j] = slopes[j] + change;
        gain = gain.add_product(change, gradient[j]);
        noise += change.hi * equations.sweep.columns[j].noise * change.hi;
    });
    let from_products = equations.largest_inflation() * measured.product_error.powi(2);
    let squares_error = measured.squares_error
        + noise
        + 4.0 * T::ROUNDOFF * gain.hi.abs()
        + 2.0 * (gain.hi.abs() * from_products).sqrt();
    Residual {
        squares: (squares - gain).hi,
        squares_error,
        error_variance: equations.sweep.perturbation * noise
            + from_products
            + measured.residual_error.powi(2),
    }
}

impl<T: Real> Solution<T> {
    fn pending(&self, solution: usize, subject: Subject) -> Pending {
        let p = self.equations.sweep.size;
        let (place, column, slopes) = match subject {
            Subject::Target(t) => {
                (p + t, p + self.equations.targets[t], self.estimate.slopes[t * p..][..p].to_vec())
            }
            Subject::Dependency(d) => {
                let column = self.dependencies[d].column;
                let mut slopes = self.dependencies[d].regression.clone();
                slopes.resize(p, Dd::ZERO);
                (column, column, slopes)
            }
        };
        let constant = with_simd!(|_| self.center[place] - dot(&slopes, &self.center));
        Pending { solution, subject, column, slopes, constant }
    }

    /// Whether one step against residuals in plain `f64` would meet the goal.
    fn plain_pass_suffices(
        &self,
        goal: Goal,
        moments: &Moments,
        subject: Subject,
        regression: &Regression,
    ) -> bool {
        let Subject::Target(target) = subject else { return false };
        let equations = &self.equations;
        let norm = self.estimate.residuals[target].squares.abs().sqrt();
        let (of_products, of_residuals) =
            residual::plain::errors(moments, regression, norm, equations.intercept);
        let variance = equations.largest_inflation() * of_products.powi(2) + of_residuals.powi(2);
        equations.is_within(goal, regression.slopes, regression.constant.hi, variance)
            && 4.0 * of_residuals <= goal.squares * norm
    }

    /// Most dependencies are sums of dummies. Whole coefficients make their residuals exactly 0,
    /// and the zeros among them cost the pass nothing.
    fn snapped_dependency(&self, solution: usize, dependency: usize) -> Pending {
        let equations = &self.equations;
        let mut pending = self.pending(solution, Subject::Dependency(dependency));
        let noise = equations.squares_error(pending.column, &pending.slopes);
        let variance = equations.sweep.perturbation * noise;
        with_simd!(|_| {
            for (slope, column) in pending.slopes.iter_mut().zip(&equations.sweep.columns) {
                *slope = snapped(*slope, variance * column.inverse);
            }
            let constant = self.center[pending.column] - dot(&pending.slopes, &self.center);
            pending.constant = snapped(constant, variance * equations.origin_variance);
        });
        pending
    }
}

/// Refines each target until it meets the goal, and confirms the dependencies that `f64` found.
/// Returns false if one of those is not, or cannot be shown to be, a true dependency.
pub fn refine<T: Real>(
    solutions: &mut [Solution<T>],
    moments: &Moments,
    source: Source,
    goal: Goal,
) -> Result<bool> {
    let mut pending = Vec::new();
    for (s, solution) in solutions.iter_mut().enumerate() {
        let Solution { equations, estimate, .. } = &*solution;
        for target in 0..equations.targets.len() {
            if !estimate.is_within(target, goal, equations, moments) {
                pending.push(solution.pending(s, Subject::Target(target)));
            }
        }
        for d in (0..solution.dependencies.len()).filter(|_| !T::IS_DOUBLE_DOUBLE) {
            if !solution.equations.is_constant(solution.dependencies[d].column) {
                pending.push(solution.snapped_dependency(s, d));
            }
        }
    }
    for round in 0..MAX_REFINEMENTS {
        if pending.is_empty() {
            break;
        }
        let centered = solutions[0].equations.intercept;
        let regressions: Vec<Regression> = pending
            .iter()
            .map(|own| Regression {
                column: own.column,
                slopes: &own.slopes,
                constant: own.constant,
            })
            .collect();
        let suits_plain_pass = |data: &Data, regressions: &[Regression]| {
            !T::IS_DOUBLE_DOUBLE
                && regressions.len() >= MANY_REGRESSIONS
                && data.x.is_dense()
                && pending.iter().zip(regressions).all(|(own, regression)| {
                    solutions[own.solution].plain_pass_suffices(
                        goal,
                        moments,
                        own.subject,
                        regression,
                    )
                })
        };
        let measured = match source {
            Source::Rows(data) if round == 0 && suits_plain_pass(data, &regressions) => {
                residual::plain::measure(data, moments, &regressions, centered)?
            }
            // The quick pass takes slopes with no low parts, as they are before the first step.
            Source::Rows(data) if round == 0 => {
                residual::measure::<T>(data, moments, &regressions, centered)?
            }
            Source::Rows(data) => residual::measure::<Dd>(data, moments, &regressions, centered)?,
            Source::Summary => residual::infer(moments, &regressions, centered)?,
        };
        for (own, measured) in std::mem::take(&mut pending).into_iter().zip(measured) {
            let Pending { solution: s, subject, column, mut slopes, .. } = own;
            let solution = &mut solutions[s];
            let equations = &solution.equations;
            let p = moments.features;
            let place = if let Subject::Target(t) = subject { p + t } else { column };
            if centered {
                solution.center[place] = measured.column_mean;
            }
            let residual = step(equations, moments, &mut slopes, column.min(p), measured);
            let is_settled = match subject {
                Subject::Target(t) => {
                    solution.estimate.slopes[t * p..][..p].copy_from_slice(&slopes);
                    solution.estimate.residuals[t] = residual;
                    solution.is_refined = true;
                    solution.estimate.is_within(t, goal, equations, moments)
                }
                Subject::Dependency(d) => {
                    slopes.truncate(column);
                    let is_from_rows = matches!(source, Source::Rows(_));
                    let noise = equations.precise_noise(moments, &slopes, is_from_rows);
                    let tolerance = noise + equations.rounding_of(moments, &slopes);
                    if residual.squares - residual.squares_error > tolerance {
                        return Ok(false);
                    }
                    let remainder = residual.squares.max(0.0);
                    solution.dependencies[d] =
                        Dependency { column, regression: slopes, tolerance, noise, remainder };
                    remainder + residual.squares_error <= tolerance
                        && residual.squares_error <= 0.1 * noise.max(remainder)
                        && residual.error_variance <= DEPENDENCY_ERROR * noise.max(remainder)
                }
            };
            if !is_settled {
                pending.push(solution.pending(s, subject));
            }
        }
    }
    Ok(pending.iter().all(|own| matches!(own.subject, Subject::Target(_))))
}
