//! Least squares with no negative slopes: Lawson and Hanson's active-set method on a summary.
//!
//! That works in double-double. Where there are rows, a guess in `f64` is tried first.

use super::equations::penalty;
use super::solution::Solution;
use super::{lasso, normal};
use crate::fit::{Accuracy, Coefficients, Fit, Objective, Precision, Solver, Squares};
use crate::moments::Moments;
use crate::numeric::real::{Dd, Real};
use crate::numeric::thresholds::{CLEAR_CORRELATION, PROMISE, ROUNDING_CORRELATION};
use crate::runtime::{memory, threads};
use crate::table::{Data, Selected};
use crate::{Error, Result};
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

    /// A feature's descent, over its norm and the target's. It is NaN for a constant.
    fn correlation(&self, point: &Point, j: usize) -> f64 {
        let norm = |j| self.moments.product(j, j, self.intercept).hi.sqrt();
        point.descent[j].hi / norm(j) / norm(self.moments.features + self.target)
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
        let helps = |point: &Point, j: usize| self.correlation(point, j) > ROUNDING_CORRELATION;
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

    /// Guesses which slopes are not 0 and fits those columns alone. That is the answer if none is
    /// negative, and every other column would clearly make the fit worse.
    fn guess(&self, data: &Data) -> Result<Option<Point>> {
        let p = self.moments.features;
        let objective = Objective::new(self.intercept, self.alpha, 1);
        let free = match lasso::guess_positive_features(self.moments, &objective, self.target) {
            Err(Error::SlopeOutOfRange { .. }) => Vec::new(),
            free => free?,
        };
        if free.is_empty() {
            return Ok(None);
        }
        let (x, y) = (Selected::new(data.x, &free)?, Selected::new(data.y, &[self.target])?);
        let part = Data { x: &x.table()?, y: &y.table()?, ..*data };
        let fit = normal::fit_rows(&part, &[objective])?;
        let exponents = &self.moments.units.columns;
        let own_exponents = &fit.coefficients.units.columns;
        let target_shift = own_exponents[free.len()] - exponents[p + self.target];
        let mut slopes = vec![Dd::ZERO; p];
        for ((&j, slope), own) in free.iter().zip(&fit.coefficients.slopes).zip(own_exponents) {
            slopes[j] = slope.scaled(target_shift + exponents[j] - own);
        }
        let mut point = self.point(slopes, fit.accuracy.error);
        let is_settled = |j: usize| match free.binary_search(&j) {
            Ok(_) => point.slopes[j].hi > 0.0,
            Err(_) => self.correlation(&point, j) < -CLEAR_CORRELATION,
        };
        let is_answer = point.error <= PROMISE && (0..p).all(is_settled);
        // The refitted residuals are measured from the rows, and so are right even if tiny.
        if self.alpha == 0.0 {
            let weight_shift = fit.coefficients.units.weight - self.moments.units.weight;
            point.objective =
                Dd::from(fit.squares[0].residual).scaled(2 * target_shift + weight_shift);
        }
        Ok(is_answer.then_some(point))
    }
}

pub fn fit_rows(data: &Data, objectives: &[Objective]) -> Result<Fit> {
    let mut summary = normal::Summary::new(data);
    if let [objective] = objectives
        && data.features() < data.rows.len()
        && let Some(unconstrained) = summary.attempt::<f64>(objectives)?
        && unconstrained.rank.independent == data.features()
        && let Some(fit) = constrained(unconstrained, objective, |own| own.guess(data))?
    {
        return Ok(fit);
    }
    fit(&Arc::new(Moments::from_data(data)?), objectives)
}

pub fn fit(moments: &Arc<Moments>, objectives: &[Objective]) -> Result<Fit> {
    let fits = objectives.iter().map(|objective| {
        let moments = normal::suited_to_penalty(moments, objective.alpha)?;
        let unconstrained = normal::fit_summary(&moments, std::slice::from_ref(objective))?;
        let fit = constrained(unconstrained, objective, |own| own.solve().map(Some))?;
        Ok(fit.expect("`solve` always gives a point"))
    });
    Fit::stack(fits.collect::<Result<_>>()?, objectives)
}

/// The fit, if `solve` finds each target's point. It has no covariance, as the usual one does not
/// hold for constrained slopes.
fn constrained(
    unconstrained: Fit,
    objective: &Objective,
    solve: impl Fn(&Problem) -> Result<Option<Point>>,
) -> Result<Option<Fit>> {
    let moments = unconstrained.moments.clone().expect("the normal equations keep their summary");
    let p = moments.features;
    let mut slopes = memory::with_capacity(p * objective.targets.len())?;
    let mut squares = Vec::new();
    let mut accuracy = Accuracy::new(Precision::DoubleDouble, 0.0);
    for &target in &objective.targets {
        let Objective { intercept, alpha, .. } = *objective;
        let Some(point) = solve(&Problem { moments: &moments, target, intercept, alpha })? else {
            return Ok(None);
        };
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
    let moments = Some(moments);
    Ok(Some(Fit::new(Solver::ActiveSet, coefficients, sample, rank, squares, accuracy, moments)))
}
