//! Gradient descent on the mean squared error. Its gradient is `H·θ − b`, with `H` and `b` from
//! [`Moments`], so no step reads the rows.

use super::solution::Solution;
use crate::fit::{
    Accuracy, Coefficients, Fit, Objective, Precision, Sample, Solver, Squares, check_present,
    check_shape,
};
use crate::linalg::eigen;
use crate::moments::Moments;
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};
use crate::numeric::thresholds::{
    DESCENT_FLOOR, DESCENT_TOLERANCE, Goal, NEGLIGIBLE_DESCENT_ERROR,
};
use crate::runtime::{memory, threads};
use crate::{Result, require};
use std::sync::Arc;

pub struct Settings {
    pub intercept: bool,
    /// The step of plain steepest descent, or `None` to standardise and accelerate.
    pub learning_rate: Option<f64>,
    /// With a learning rate, a limit on the gradient. Otherwise, or by default, on the error.
    pub tolerance: Option<f64>,
    pub max_steps: usize,
    pub record_path: bool,
}

pub struct Descent {
    pub fit: Fit,
    pub steps: usize,
    pub converged: bool,
    /// The last gradient taken: the slopes' and then the intercept's.
    pub gradient: Vec<f64>,
    /// The start and the point after each step, if they were recorded.
    pub path: Vec<f64>,
}

struct Search<'a> {
    moments: &'a Arc<Moments>,
    settings: &'a Settings,
    /// Used for the rank and for the bound on the error. Its slopes are never read.
    exact: Solution<Dd>,
    steps: usize,
    converged: bool,
    gradient: Vec<f64>,
    path: Vec<f64>,
}

/// Descends from `start`, which is the slopes and then the intercept.
pub fn descend(moments: &Arc<Moments>, start: &[f64], settings: &Settings) -> Result<Descent> {
    let p = moments.features;
    check_shape(1, p, moments.targets())?;
    require!(
        moments.targets() == 1,
        "gradient descent takes one target, but y has {}",
        moments.targets()
    );
    check_present(moments.rows)?;
    require!(
        start.len() == p + 1,
        "coef_init has {} values, but X has {p} features",
        start.len().max(1) - 1
    );
    let exact = Solution::new(moments, &Objective::new(settings.intercept, 0.0, 1))?;
    let path = if settings.record_path { start.to_vec() } else { Vec::new() };
    let mut search = Search {
        moments,
        settings,
        exact,
        steps: 0,
        converged: false,
        gradient: vec![0.0; p + 1],
        path,
    };
    let fit = match settings.learning_rate {
        Some(rate) => search.steepest(start, rate)?,
        None => search.accelerated(start)?,
    };
    let Search { steps, converged, gradient, path, .. } = search;
    Ok(Descent { fit, steps, converged, gradient, path })
}

impl Search<'_> {
    /// Whether the error is within `relative`, given the centred `Xᵀr` and the mean residual. The
    /// error of `vᵀβ` is at most `√(vᵀA⁻¹v · gᵀA⁻¹g)`, and the trace of `A⁻¹` bounds the last factor.
    fn is_within(&self, relative: f64, slopes: &[Dd], descent: &[Dd], bias: f64) -> bool {
        let columns = descent
            .iter()
            .zip(&self.exact.equations.sweep.columns)
            .filter(|(_, column)| column.inverse > 0.0);
        let norm: f64 = columns.map(|(value, column)| value.hi / column.size * value.hi).sum();
        let error_variance =
            self.exact.equations.inflation() * norm + self.moments.weight.hi * bias * bias;
        let intercept = self.moments.mean_residual(0, slopes).hi;
        // Slopes that should be 0 have no relative error, so they are judged against the target.
        let negligible = error_variance
            <= NEGLIGIBLE_DESCENT_ERROR * self.exact.equations.sweep.columns[slopes.len()].size;
        negligible
            || self.exact.equations.is_within(
                Goal {
                    relative,
                    floor: DESCENT_FLOOR,
                    intercept_floor: DESCENT_FLOOR,
                    ..Goal::VECTOR
                },
                slopes,
                intercept,
                error_variance,
            )
    }

    fn reserve_path(&mut self, steps: usize) -> Result<()> {
        if self.settings.record_path {
            memory::check_matrix::<f64>(self.steps + steps, self.gradient.len())?;
            memory::reserve(&mut self.path, steps * self.gradient.len())?;
        }
        threads::check()
    }

    /// Conjugate gradients on the standardised features: descent with momentum, where the step and
    /// the momentum are the best possible at every iteration.
    fn accelerated(&mut self, start: &[f64]) -> Result<Fit> {
        let moments = self.moments;
        let p = self.moments.features;
        let centered = self.settings.intercept;
        let sweep = &self.exact.equations.sweep;
        let scales: Vec<Dd> = (0..p)
            .map(|j| if sweep.is_independent(j) { 1.0 / sweep.columns[j].size } else { 0.0 }.into())
            .collect();
        let mut slopes = moments.scale_slopes(0, &start[..p]);
        (0..p).filter(|&j| !sweep.is_independent(j)).for_each(|j| slopes[j] = Dd::ZERO);
        let (mut descent, _) = moments.residual_products(0, &slopes, centered);
        let mut direction = vec![Dd::ZERO; p];
        let mut previous = Dd::from(1.0);
        let tolerance = self.settings.tolerance.unwrap_or(DESCENT_TOLERANCE);
        while !self.converged && self.steps < self.settings.max_steps {
            self.reserve_path(1)?;
            let standardized: Vec<Dd> =
                descent.iter().zip(&scales).map(|(&value, &scale)| value * scale).collect();
            let norm = dot(&standardized, &descent);
            let momentum = norm / previous;
            direction
                .iter_mut()
                .zip(&standardized)
                .for_each(|(old, &new)| *old = new.add_product(momentum, *old));
            let image = moments.times(&direction, centered);
            let curvature = dot(&direction, &image);
            if curvature.hi > 0.0 {
                add_multiple(&mut slopes, norm / curvature, &direction);
                add_multiple(&mut descent, -(norm / curvature), &image);
            }
            (previous, self.steps) = (norm, self.steps + 1);
            if curvature.hi <= 0.0 || self.is_within(tolerance, &slopes, &descent, 0.0) {
                // The running gradient drifts when the start is far off, so the true one decides.
                descent = moments.residual_products(0, &slopes, centered).0;
                self.converged = self.is_within(tolerance, &slopes, &descent, 0.0);
                previous = Dd::from(1.0);
                direction.fill(Dd::ZERO);
            }
            if self.settings.record_path {
                let reached = Coefficients {
                    features: p,
                    has_intercept: centered,
                    units: moments.units.clone(),
                    center: self.exact.center.clone(),
                    slopes: slopes.clone(),
                };
                self.path.extend(point(&reached));
            }
        }
        self.exact.estimate.slopes = slopes;
        let squares = vec![self.exact.squares(0, moments)];
        let error = self.exact.accuracy(moments, false).error;
        let (rank, null_space) = self.exact.rank(moments)?;
        let coefficients = self.exact.coefficients(moments, null_space.as_ref())?;
        let end = point(&coefficients);
        moments.loss(0, &end, &mut self.gradient)?;
        self.gradient[p] *= f64::from(centered);
        if let Some(last) = self.path.rchunks_exact_mut(p + 1).next() {
            last.copy_from_slice(&end);
        }
        let accuracy = Accuracy::new(Precision::DoubleDouble, error);
        let sample = Sample::of(moments);
        let moments = Some(moments.clone());
        Ok(Fit::new(Solver::Descent, coefficients, sample, rank, squares, accuracy, moments))
    }

    /// The Hessian and the gradient at 0, in the user's units. Without an intercept its row is 0.
    fn quadratic(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let moments = self.moments;
        let p = self.moments.features;
        let units = &self.moments.units.columns;
        let mut hessian = memory::zeros((p + 1) * (p + 1))?;
        let mut at_zero = vec![0.0; p + 1];
        moments.loss(0, &vec![0.0; p + 1], &mut at_zero)?;
        let ones = f64::from(self.settings.intercept);
        for i in 0..=p {
            for j in i..=p {
                let value = match (i < p, j < p) {
                    (true, true) => scaled(
                        (moments.product(i, j, false) / moments.weight).hi,
                        units[i] + units[j],
                    ),
                    (true, false) => ones * scaled(moments.mean[i].hi, units[i]),
                    _ => ones,
                };
                (hessian[i * (p + 1) + j], hessian[j * (p + 1) + i]) = (2.0 * value, 2.0 * value);
            }
        }
        at_zero[p] *= ones;
        let finite = hessian.iter().chain(&at_zero).all(|value| value.is_finite());
        require!(
            finite,
            "the data is too large for a fixed learning_rate; use learning_rate=\"auto\""
        );
        Ok((hessian, at_zero))
    }

    fn steepest(&mut self, start: &[f64], rate: f64) -> Result<Fit> {
        let moments = self.moments;
        let p = self.moments.features;
        let size = start.len();
        let (hessian, at_zero) = self.quadratic()?;
        // The trace bounds the largest eigenvalue, and usually settles the matter.
        if rate * hessian.iter().step_by(size + 1).sum::<f64>() >= 2.0 {
            let limit = 2.0 / eigen::largest(size, |i, j| hessian[i * size + j])?;
            require!(
                rate < limit,
                "learning_rate={rate} diverges on this data; the largest stable rate is just below {limit:.6e}"
            );
        }
        let mut point = start.to_vec();
        let batch =
            self.settings.tolerance.map_or(256, |_| ((1 << 22) / (size * size)).clamp(1, 1 << 15));
        while !self.converged && self.steps < self.settings.max_steps {
            let steps = batch.min(self.settings.max_steps - self.steps);
            self.reserve_path(steps)?;
            let limit = self.settings.tolerance.unwrap_or(0.0);
            let path = self.settings.record_path.then_some(&mut self.path);
            let rule = Rule { hessian: &hessian, at_zero: &at_zero, rate, limit };
            let gradient = &mut self.gradient;
            let taken;
            (taken, self.converged) = with_simd!(|simd| match size {
                2 => rule.run_fixed::<_, 2>(simd, &mut point, gradient, steps, path),
                3 => rule.run_fixed::<_, 3>(simd, &mut point, gradient, steps, path),
                4 => rule.run_fixed::<_, 4>(simd, &mut point, gradient, steps, path),
                _ => rule.run(simd, &mut point, gradient, steps, path),
            });
            self.steps += taken;
            require!(
                point.iter().all(|value| value.is_finite()),
                "the descent overflowed; start nearer to 0"
            );
            if self.settings.tolerance.is_none() {
                let slopes = moments.scale_slopes(0, &point[..p]);
                let centered = self.settings.intercept;
                let bias = moments.mean_residual(0, &slopes).hi
                    - scaled(point[p], -moments.units.columns[p]);
                let (descent, _) = moments.residual_products(0, &slopes, centered);
                self.converged = self.is_within(
                    10.0 * DESCENT_TOLERANCE,
                    &slopes,
                    &descent,
                    bias * f64::from(centered),
                );
            }
        }
        Ok(Fit::new(
            Solver::Descent,
            Coefficients::assigned(&point[..p], &point[p..])?,
            Sample { rows: moments.rows, ..Sample::default() },
            self.exact.rank(moments)?.0,
            vec![Squares::UNKNOWN],
            Accuracy::new(Precision::Float, 0.0),
            Some(moments.clone()),
        ))
    }
}

fn point(model: &Coefficients) -> Vec<f64> {
    (0..model.features).map(|j| model.slope(0, j)).chain([model.intercept(0)]).collect()
}

/// Steepest descent: take the gradient, step, and stop if that gradient was below `limit`.
#[derive(Clone, Copy)]
struct Rule<'a> {
    hessian: &'a [f64],
    at_zero: &'a [f64],
    rate: f64,
    limit: f64,
}

impl Rule<'_> {
    /// Returns the steps taken, and whether the gradient fell below the limit.
    #[inline(always)]
    fn run<S: pulp::Simd>(
        self,
        _: S,
        point: &mut [f64],
        gradient: &mut [f64],
        steps: usize,
        mut path: Option<&mut Vec<f64>>,
    ) -> (usize, bool) {
        let size = point.len();
        let hessian = &self.hessian[..size * size];
        let at_zero = &self.at_zero[..size];
        let gradient = &mut gradient[..size];
        let multiply_add =
            |a: f64, b: f64, c: f64| if S::IS_SCALAR { a * b + c } else { a.mul_add(b, c) };
        for step in 1..=steps {
            gradient.copy_from_slice(at_zero);
            for j in 0..size {
                let row = &hessian[j * size..][..size];
                for i in 0..size {
                    gradient[i] = multiply_add(row[i], point[j], gradient[i]);
                }
            }
            let mut small = true;
            for i in 0..size {
                point[i] = multiply_add(-self.rate, gradient[i], point[i]);
                small &= gradient[i].abs() < self.limit;
            }
            if let Some(path) = &mut path {
                path.extend_from_slice(point);
            }
            if small {
                return (step, true);
            }
        }
        (steps, false)
    }

    /// With the size known, the whole state stays in registers.
    #[inline(always)]
    fn run_fixed<S: pulp::Simd, const N: usize>(
        self,
        simd: S,
        point: &mut [f64],
        gradient: &mut [f64],
        steps: usize,
        path: Option<&mut Vec<f64>>,
    ) -> (usize, bool) {
        let mut own_point = [0.0; N];
        let mut own_gradient = [0.0; N];
        own_point.copy_from_slice(point);
        let result = match path {
            Some(_) => self.run(simd, &mut own_point, &mut own_gradient, steps, path),
            None => self.run(simd, &mut own_point, &mut own_gradient, steps, None),
        };
        point.copy_from_slice(&own_point);
        gradient.copy_from_slice(&own_gradient);
        result
    }
}
