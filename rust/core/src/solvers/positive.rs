//! Least squares with no negative slopes: Lawson and Hanson's active-set method on a summary.

use super::equations::penalty;
use super::normal;
use super::solution::Solution;
use crate::Result;
use crate::fit::{Accuracy, Coefficients, Fit, Objective, Precision, Solver, Squares};
use crate::moments::Moments;
use crate::numeric::real::{Dd, Real};
use crate::numeric::thresholds::ROUNDING_CORRELATION;
use crate::runtime::{memory, threads};
use std::sync::Arc;

struct Problem<'a> {
    moments: &'a Moments,
    target: usize,
    intercept: bool,
    alpha: f64,
}

struct Point {
    slopes: Vec<Dd>,
    /// Half the rate at which each slope's growth lowers the objective.
    descent: Vec<Dd>,
    objective: Dd,
    error: f64,
}

impl Problem<'_> {
    fn point(&self, slopes: Vec<Dd>, error: f64) -> Point {
        let (mut descent, mut objective) =
            self.moments.residual_products(self.target, &slopes, self.intercept);
        for (j, &slope) in slopes.iter().enumerate() {
            let pull = Dd::from(penalty(self.moments, self.alpha, j)) * slope;
            (descent[j], objective) = (descent[j] - pull, objective.add_product(pull, slope));
        }
        Point { slopes, descent, objective, error }
    }

    /// The best point with no negative slope that is reached from `start` using only the `free`
    /// columns. A `hasty` search drops every negative slope at once, which is usually right but
    /// may end no better than it began. A careful one stops at the first to reach 0.
    fn descend(&self, start: &[Dd], mut free: Vec<usize>, hasty: bool) -> Result<Point> {
        let mut current = start.to_vec();
        while !free.is_empty() {
            threads::check()?;
            let part = self.moments.recoded(
                &free.iter().map(|&j| (0.0, vec![(j, 1.0)])).collect::<Vec<_>>(),
                self.target..self.target + 1,
            )?;
            let objective = Objective::new(self.intercept, self.alpha, 1);
            let mut solution = Solution::<Dd>::new(&part, &objective)?;
            let error = solution.accuracy(&part, false).error;
            let (_, null_space) = solution.rank(&part)?;
            let best = solution.coefficients(&part, null_space.as_ref())?;
            let reach = |(&j, &slope): (&usize, &Dd)| match slope.hi < 0.0 {
                true if hasty => Dd::ZERO,
                true => current[j] / (current[j] - slope),
                false => Dd::from(f64::INFINITY),
            };
            let reaches: Vec<Dd> = free.iter().zip(&best.slopes).map(reach).collect();
            let step =
                reaches.iter().fold(
                    Dd::from(2.0),
                    |least, &reach| if reach.hi < least.hi { reach } else { least },
                );
            if step.hi > 1.0 {
                current.fill(Dd::ZERO);
                free.iter().zip(&best.slopes).for_each(|(&j, &slope)| current[j] = slope);
                return Ok(self.point(current, error));
            }
            for (&j, &slope) in free.iter().zip(&best.slopes) {
                current[j] = current[j].add_product(step, slope - current[j]);
            }
            free = free
                .iter()
                .zip(&reaches)
                .filter(|(_, reach)| reach.hi > step.hi)
                .map(|(&j, _)| j)
                .collect();
        }
        Ok(self.point(vec![Dd::ZERO; start.len()], 0.0))
    }

    fn solve(&self) -> Result<Point> {
        let p = self.moments.features;
        let mut point = self.point(vec![Dd::ZERO; p], 0.0);
        let norm = |j| self.moments.product(j, j, self.intercept).hi.sqrt();
        let helps = |point: &Point, j: usize| {
            point.descent[j].hi > ROUNDING_CORRELATION * norm(j) * norm(p + self.target)
        };
        'improve: while (0..p).any(|j| point.slopes[j].hi == 0.0 && helps(&point, j)) {
            let free: Vec<usize> =
                (0..p).filter(|&j| point.slopes[j].hi > 0.0 || helps(&point, j)).collect();
            for hasty in [true, false] {
                let next = self.descend(&point.slopes, free.clone(), hasty)?;
                // The objective falls at every round, so no set of columns comes round again.
                if (next.objective - point.objective).hi < 0.0 {
                    point = next;
                    continue 'improve;
                }
            }
            break;
        }
        Ok(point)
    }
}

pub fn fit(moments: &Arc<Moments>, objectives: &[Objective]) -> Result<Fit> {
    let fits = objectives.iter().map(|objective| {
        fit_targets(normal::suited_to_penalty(moments, objective.alpha)?, objective)
    });
    Fit::stack(fits.collect::<Result<_>>()?, objectives)
}

/// The fit has no covariance, as the usual one does not hold for constrained slopes.
fn fit_targets(moments: Arc<Moments>, objective: &Objective) -> Result<Fit> {
    let unconstrained = normal::fit_summary(&moments, std::slice::from_ref(objective))?;
    let p = moments.features;
    let mut slopes = memory::with_capacity(p * objective.targets.len())?;
    let mut squares = Vec::new();
    let mut accuracy = Accuracy::new(Precision::DoubleDouble, 0.0);
    for &target in &objective.targets {
        let Objective { intercept, alpha, .. } = *objective;
        let point = Problem { moments: &moments, target, intercept, alpha }.solve()?;
        let total = moments.product(p + target, p + target, unconstrained.rank.spans_constant);
        slopes.extend(point.slopes);
        squares.push(Squares {
            residual: point.objective.hi.max(0.0),
            explained: (total - point.objective).hi,
            rounding: 0.0,
        });
        accuracy.error = accuracy.error.max(point.error);
    }
    accuracy.promised_error = unconstrained.accuracy.promised_error;
    let Fit { coefficients, sample, rank, .. } = unconstrained;
    let coefficients = Coefficients { slopes, ..coefficients };
    Ok(Fit::new(Solver::ActiveSet, coefficients, sample, rank, squares, accuracy, Some(moments)))
}
