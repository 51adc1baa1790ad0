//! Solves four windows at once, one in each lane of a vector.
//!
//! The sums are centred, and eliminated in `f64`. One step of refinement against the double-double
//! sums then squares the error. The errors are bounded as in `solvers::equations`.

use super::Series;
use super::plan::Windows;
use super::quad::{LANES, Quad};
use super::running::Sums;
use crate::Result;
use crate::batch::record::Status;
use crate::numeric::real::{Dd, Lanes, Real};
use crate::numeric::thresholds::{
    FADED_SQUARES, FLOAT_PERTURBATION, Goal, LARGEST_PENALTY, MOST_ROUNDING_SHARE, NOISE_MARGIN,
};
use crate::runtime::memory;

/// The columns are the features, then ones, then the targets.
#[derive(Clone, Copy)]
pub struct Shape {
    pub features: usize,
    pub targets: usize,
}

impl Shape {
    #[inline(always)]
    pub fn columns(self) -> usize {
        self.features + 1 + self.targets
    }

    #[inline(always)]
    pub fn blocks(self) -> usize {
        self.columns().div_ceil(LANES)
    }
}

/// Where row `i` of a lower triangle starts.
#[inline(always)]
fn start_of(i: usize) -> usize {
    i * (i + 1) / 2
}

#[derive(Clone, Copy, Default)]
struct Column {
    peak: Quad,
    /// 0 for a feature that is constant in the window, and so takes no part; otherwise 1.
    varies: Quad,
    /// The value of such a feature; and the values in the window's last row and the one after.
    constant: Quad,
    last: Quad,
    next: Quad,
    /// What `next` lacks of an integer too long for `f64`.
    next_low: Quad,
    /// The mean, or 0 without an intercept, and the sum of squares about that with any penalty.
    center: Dd<Quad>,
    size: Quad,
    /// Entry `(i, j)` of the sums is off by about `√(noiseᵢ · noiseⱼ)`.
    noise: Quad,
    /// The reciprocal of the pivot, and the diagonal entry of the inverse.
    reciprocal: Quad,
    inverse: Quad,
}

/// What each lane's window is.
#[derive(Clone, Copy, Default)]
struct Lane {
    place: usize,
    varying: usize,
    /// Whether a feature is constant and not 0, so that it cannot be told from an intercept.
    has_constant: bool,
    is_missed: bool,
}

pub struct Batch {
    shape: Shape,
    intercept: bool,
    alpha: f64,
    lanes: [Lane; LANES],
    count: usize,
    /// The lower triangle of the sums, their relative error, and the penalty in their unit.
    sums: Vec<Dd<Quad>>,
    roundoff: Quad,
    penalty: Quad,
    columns: Vec<Column>,
    /// The centred products, and then the unit triangle `M` for which `M·A·Mᵀ` is diagonal.
    triangle: Vec<Quad>,
    vectors: [Vec<Quad>; 4],
    /// The windows that need more than this.
    pub missed: Vec<usize>,
}

/// What all of a window's targets share.
struct Elimination {
    weight: Quad,
    /// The sum of the variance inflation factors, and the error that `f64` and the sums each give the
    /// inverse.
    inflation: Quad,
    perturbation: Quad,
    from_sums: Quad,
    origin_variance: Quad,
}

#[inline(always)]
fn add_multiple(sums: &mut [Quad], factor: Quad, values: &[Quad]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum = factor.fma(value, *sum);
    }
}

#[inline(always)]
fn dot(first: &[Quad], second: &[Quad]) -> Quad {
    let mut sum = Quad::ZERO;
    for (&a, &b) in first.iter().zip(second) {
        sum = a.fma(b, sum);
    }
    sum
}

/// `product − sum · center`, which may cancel.
#[inline(always)]
fn centered(product: Dd<Quad>, sum: Dd<Quad>, center: Dd<Quad>) -> Quad {
    let part = sum.loose_mul(center);
    (product.hi - part.hi) + (product.lo - part.lo)
}

#[inline(always)]
fn quotient(sum: Dd<Quad>, weight: Dd<Quad>, reciprocal: Quad) -> Dd<Quad> {
    let hi = sum.hi * reciprocal;
    Dd { hi, lo: centered(sum, weight, Dd { hi, lo: Quad::ZERO }) * reciprocal }
}

/// Multiplies `v` by the inverse.
#[inline(always)]
fn solve(triangle: &[Quad], columns: &[Column], v: &mut [Quad]) {
    for i in (0..v.len()).rev() {
        v[i] = (v[i] + dot(&triangle[start_of(i)..][..i], v)) * columns[i].reciprocal;
    }
    for i in 1..v.len() {
        let factor = v[i];
        add_multiple(v, factor, &triangle[start_of(i)..][..i]);
    }
}

impl Batch {
    pub fn new(shape: Shape, windows: &Windows) -> Result<Self> {
        let vector = || memory::repeated(Quad::ZERO, shape.columns());
        Ok(Self {
            shape,
            intercept: windows.intercept,
            alpha: windows.alpha,
            lanes: Default::default(),
            count: 0,
            sums: memory::repeated(Dd::default(), start_of(shape.columns()))?,
            roundoff: Quad::ZERO,
            penalty: Quad::ZERO,
            columns: memory::repeated(
                Column { varies: Quad::ONE, ..Column::default() },
                shape.columns(),
            )?,
            triangle: memory::repeated(Quad::ZERO, start_of(shape.features))?,
            vectors: [vector()?, vector()?, vector()?, vector()?],
            missed: Vec::new(),
        })
    }

    pub fn is_full(&self) -> bool {
        self.count == LANES
    }

    /// Gives a window the next lane, unless it has too few rows.
    #[inline(always)]
    pub fn take_window(
        &mut self,
        series: &Series,
        place: usize,
        sums: &Sums,
        row: &[Quad],
    ) -> bool {
        let lane = self.count % LANES;
        let step = &series.steps[place];
        let mut own = Lane { place, ..Lane::default() };
        for ((column, &from), &value) in
            self.columns.iter_mut().zip(&sums.constant_from).zip(&sums.last_values)
        {
            let is_constant = from <= step.start as usize;
            let varies = !is_constant || !self.intercept && value != 0.0;
            own.varying += usize::from(varies);
            own.has_constant |= is_constant && value != 0.0;
            column.varies.0[lane] = f64::from(varies);
            column.constant.0[lane] = value;
        }
        let needed = if own.varying == 0 { self.shape.features } else { own.varying };
        if self.alpha == 0.0 && (step.rows as usize) < needed + usize::from(self.intercept) {
            (0..self.shape.targets).for_each(|t| series.set_failure(place, t, Status::TooFewRows));
            return false;
        }
        let mut products = sums.products.as_slice();
        let mut copies = self.sums.as_mut_slice();
        for (i, (column, &peak)) in self.columns.iter_mut().zip(&sums.peaks).enumerate() {
            column.peak.0[lane] = peak;
            column.last.0[lane] = row[i / LANES].0[i % LANES];
            let (blocks, own_copies);
            (blocks, products) = products.split_at(i / LANES + 1);
            (own_copies, copies) = copies.split_at_mut(i + 1);
            let (whole, rest) = own_copies.as_chunks_mut::<LANES>();
            for (copies, block) in whole.iter_mut().zip(blocks) {
                for k in 0..LANES {
                    (copies[k].hi.0[lane], copies[k].lo.0[lane]) = (block.hi.0[k], block.lo.0[k]);
                }
            }
            let last = &blocks[i / LANES];
            for (copy, (&hi, &lo)) in rest.iter_mut().zip(last.hi.0.iter().zip(&last.lo.0)) {
                (copy.hi.0[lane], copy.lo.0[lane]) = (hi, lo);
            }
        }
        self.roundoff.0[lane] = sums.changes as f64;
        if self.alpha > 0.0 {
            let growth = ((step.exponent - sums.exponent) as f64 + step.newest).exp2();
            self.penalty.0[lane] = self.alpha * growth;
            own.is_missed = self.penalty.0[lane] > LARGEST_PENALTY.sqrt();
        }
        self.lanes[lane] = own;
        self.count += 1;
        true
    }

    /// The row after the window that was taken last. Whatever it holds, it changes only the forecast.
    #[inline(always)]
    pub fn take_next_row(&mut self, row: &[Quad], low_parts: impl Iterator<Item = (usize, f64)>) {
        let lane = (self.count - 1) % LANES;
        for (j, low) in low_parts.filter(|&(j, _)| j < self.shape.features) {
            self.columns[j].next_low.0[lane] = low;
        }
        for (j, column) in self.columns.iter_mut().enumerate() {
            column.next.0[lane] = row[j / LANES].0[j % LANES];
        }
    }

    /// Centres the features' products, and adds the penalty.
    #[inline(always)]
    fn center(&mut self) {
        let p = self.shape.features;
        let weight = self.sums[start_of(p) + p];
        let share = if self.intercept { Quad::ONE / weight.hi } else { Quad::ZERO };
        let roundoff = Quad::splat(Dd::ROUNDOFF) * (Quad::splat(8.0) + self.roundoff.sqrt());
        for (j, column) in self.columns.iter_mut().enumerate() {
            let sum = self.sums[start_of(j.max(p)) + j.min(p)];
            column.center = quotient(sum, weight, share);
            column.noise = roundoff * column.peak + Quad::splat(NOISE_MARGIN * FADED_SQUARES);
            let size = centered(self.sums[start_of(j) + j], sum, column.center);
            let penalty = if j < p { self.penalty } else { Quad::ZERO };
            column.size = (size + penalty).fma(column.varies, Quad::ONE - column.varies);
            column.noise = column.noise * column.varies;
        }
        for i in 0..p {
            let sum = self.sums[start_of(p) + i];
            let varies = self.columns[i].varies;
            let row = &mut self.triangle[start_of(i)..][..=i];
            let products = &self.sums[start_of(i)..][..i];
            for ((entry, &product), column) in row.iter_mut().zip(products).zip(&self.columns) {
                *entry = centered(product, sum, column.center) * (varies * column.varies);
            }
            row[i] = self.columns[i].size;
        }
    }

    #[inline(always)]
    fn eliminate(&mut self) -> Elimination {
        let p = self.shape.features;
        let pivot_row = &mut self.vectors[0][..p];
        for k in 0..p {
            let (own, mut below) = self.triangle[start_of(k)..].split_at_mut(k + 1);
            let reciprocal = Quad::ONE / own[k];
            self.columns[k].reciprocal = reciprocal;
            self.columns[k].inverse = reciprocal;
            for ((copy, &entry), column) in
                pivot_row.iter_mut().zip(&own[..k]).zip(&mut self.columns)
            {
                *copy = entry;
                column.inverse = (entry * reciprocal).fma(entry, column.inverse);
            }
            pivot_row[k] = Quad::ZERO;
            for i in k + 1..p {
                let row;
                (row, below) = below.split_at_mut(i + 1);
                pivot_row[i] = row[k];
                let factor = -(row[k] * reciprocal);
                add_multiple(row, factor, pivot_row);
                row[k] = factor;
            }
        }
        let weight = self.sums[start_of(p) + p].hi;
        let mut inflation = Quad::ZERO;
        let mut from_sums = Quad::ZERO;
        let sums = &mut self.vectors[0][..p];
        for (j, column) in self.columns[..p].iter().enumerate() {
            // A pivot that is not positive must fail the checks, and its root is NaN.
            inflation = (column.size * column.inverse).abs()
                + column.reciprocal.sqrt().fma(Quad::ZERO, inflation);
            from_sums = column.noise.fma(column.inverse, from_sums);
            sums[j] = self.sums[start_of(p) + j].hi * column.varies / weight;
        }
        let mut origin_variance = Quad::ZERO;
        for (i, column) in self.columns[..p].iter().enumerate() {
            let remainder = sums[i] + dot(&self.triangle[start_of(i)..][..i], sums);
            origin_variance = (remainder * column.reciprocal).fma(remainder, origin_variance);
        }
        let roundoff = Quad::splat(f64::ROUNDOFF * (4.0 + (p as f64).sqrt() / 4.0));
        let perturbation = inflation.fma(roundoff, from_sums);
        Elimination { weight, inflation, perturbation, from_sums, origin_variance }
    }

    /// Writes `Σ sumsᵢⱼ·factorsⱼ` for the features and the ones, and returns it for the target, whose
    /// own factor is 1.
    #[inline(always)]
    fn residual_products(
        sums: &[Dd<Quad>],
        target: usize,
        factors: &[Quad],
        out: &mut [Quad],
    ) -> Quad {
        let with_target = &sums[start_of(target)..][..=target];
        let mut of_target = with_target[target];
        for (i, out) in out.iter_mut().enumerate() {
            of_target = of_target.loose_add(with_target[i].times(factors[i]));
            let mut along = with_target[i];
            for (sum, &factor) in sums[start_of(i)..][..=i].iter().zip(factors) {
                along = along.loose_add(sum.times(factor));
            }
            for (j, &factor) in factors.iter().enumerate().skip(i + 1) {
                along = along.loose_add(sums[start_of(j) + i].times(factor));
            }
            *out = along.hi + along.lo;
        }
        of_target.hi + of_target.lo
    }

    #[inline(always)]
    fn fit_target(&mut self, series: &Series, target: usize, shared: &Elimination) {
        let p = self.shape.features;
        let column = p + 1 + target;
        let own = self.columns[column];
        let features = &self.columns[..p];
        let [factors, gradient, step, errors] = &mut self.vectors;
        let (factors, gradient, step) = (&mut factors[..=p], &mut gradient[..=p], &mut step[..p]);
        let with_target = &self.sums[start_of(column)..];
        for j in 0..p {
            factors[j] =
                -centered(with_target[j], with_target[p], features[j].center) * features[j].varies;
        }
        solve(&self.triangle, features, &mut factors[..p]);
        factors[p] = -own.center.hi;
        for j in 0..p {
            factors[p] = (-factors[j]).fma(features[j].center.hi, factors[p]);
        }

        let squares = Self::residual_products(&self.sums, column, factors, gradient);
        let mut squares = squares + dot(factors, gradient);
        let bias = if self.intercept { gradient[p] / shared.weight } else { Quad::ZERO };
        squares = (-bias).fma(gradient[p], squares);
        let mut noise = (factors[p] * self.columns[p].noise).fma(factors[p], own.noise);
        for j in 0..p {
            gradient[j] =
                (-features[j].center.hi).fma(gradient[p], gradient[j]) * features[j].varies;
            step[j] = self.penalty.fma(factors[j], gradient[j]);
            errors[j] = step[j];
            noise = (factors[j] * features[j].noise).fma(factors[j], noise);
        }
        solve(&self.triangle, features, step);
        let gain = dot(step, errors);
        squares = squares + gain - Quad::splat(2.0) * dot(step, gradient);
        let mut shift = bias;
        let mut norm = Quad::ZERO;
        let [mut last, mut next] = [Quad::ZERO; 2];
        for (j, feature) in features.iter().enumerate() {
            let slope = step[j] - factors[j];
            factors[j] = slope;
            shift = (-step[j]).fma(feature.center.hi, shift);
            norm = (slope * feature.size).fma(slope, norm);
            last = slope.fma((feature.last - feature.center.hi) - feature.center.lo, last);
            let low = feature.next_low - feature.center.lo;
            next = slope.fma((feature.next - feature.center.hi) + low, next);
        }
        let intercept = shift - factors[p];
        let residual = (own.last - own.center.hi) - own.center.lo - last;
        let fitted = own.center.hi + (own.center.lo + last);
        let forecast = own.center.hi + (own.center.lo + next);

        let unit_variance = if self.intercept {
            Quad::ONE / shared.weight + shared.origin_variance
        } else {
            Quad::ZERO
        };
        let error_variance =
            shared.from_sums * noise + shared.perturbation * shared.perturbation * gain.abs();
        let squares_error = noise + shared.perturbation * gain.abs();
        let mut freedom = Quad::ZERO;
        for (lane, own) in self.lanes.iter().enumerate() {
            let rows = series.steps.get(own.place).map_or(0.0, |step| f64::from(step.rows));
            let left = rows - (own.varying + usize::from(self.intercept)) as f64;
            freedom.0[lane] = if left > 0.0 && self.alpha == 0.0 { left } else { f64::NAN };
        }
        let variance = squares / freedom;
        for (error, feature) in errors.iter_mut().zip(features) {
            *error = (variance * feature.inverse).sqrt();
        }
        let intercept_error = (variance * unit_variance).sqrt();
        let mut total = own.size;
        if !self.intercept {
            let weight = self.sums[start_of(p) + p];
            let mean = quotient(with_target[p], weight, Quad::ONE / weight.hi);
            let about_mean = centered(with_target[column], with_target[p], mean);
            for lane in
                (0..LANES).filter(|&lane| self.lanes[lane].has_constant && self.alpha == 0.0)
            {
                total.0[lane] = about_mean.0[lane];
            }
        }
        let r2 = Quad::ONE - squares / total;

        let goal = Goal::VECTOR.relative.powi(2);
        let target = series.first_target + target;
        for (lane, window) in self.lanes[..self.count].iter_mut().enumerate() {
            let at = |values: Quad| values.0[lane];
            let is_saturated = at(freedom).is_nan() && self.alpha == 0.0;
            let least_intercept = at(intercept).powi(2).max(at(norm) / at(shared.weight));
            // Without an intercept, features that add up to a constant need a closer look.
            let may_span_constant = !(self.intercept || window.has_constant || self.alpha > 0.0)
                && at(shared.origin_variance) * at(shared.weight) > 1.0 - MOST_ROUNDING_SHARE;
            let is_accurate = at(shared.perturbation) <= FLOAT_PERTURBATION / 10.0
                && at(shared.inflation) * at(error_variance) <= goal * at(norm)
                && at(unit_variance) * at(error_variance) <= goal * least_intercept
                && at(squares_error)
                    <= Goal::VECTOR.squares * at(if is_saturated { total } else { squares });
            window.is_missed |= !is_accurate || may_span_constant;
            if window.is_missed {
                continue;
            }
            let record = series.record(window.place);
            let [mut fitted, mut residual, mut forecast] = [fitted, residual, forecast].map(at);
            for j in 0..p {
                record.set_estimate(target, j, at(factors[j]), at(errors[j]));
            }
            record.set_estimate(target, p, at(intercept), at(intercept_error));
            let is_dependent = window.varying < p && self.alpha == 0.0;
            if is_dependent {
                for (j, feature) in
                    features.iter().enumerate().filter(|(_, own)| at(own.varies) == 0.0)
                {
                    record.set_estimate(target, j, f64::NAN, f64::NAN);
                    if at(feature.last) != at(feature.constant) {
                        (fitted, residual) = (f64::NAN, f64::NAN);
                    }
                    if at(feature.next) != at(feature.constant) || at(feature.next_low) != 0.0 {
                        forecast = f64::NAN;
                    }
                }
                if window.has_constant && self.intercept {
                    record.set_estimate(target, p, f64::NAN, f64::NAN);
                }
            }
            record.set_r2(target, if is_saturated { 1.0 } else { at(r2) });
            record.set_fitted(target, fitted, residual);
            let status = if is_dependent { Status::Dependent } else { Status::Ok };
            record.set_status(target, series.steps[window.place].rows.into(), status);
            if window.place + 1 < series.steps.len() {
                let forecast = if forecast.is_finite() { forecast } else { f64::NAN };
                series.record(window.place + 1).set_forecast(target, forecast);
            }
        }
    }

    /// Solves the windows that are waiting, and writes their records or notes that they were missed.
    #[inline(never)]
    pub fn finish(&mut self, series: &Series) {
        with_simd!(|_| if self.count > 0 {
            self.center();
            let shared = self.eliminate();
            for target in 0..self.shape.targets {
                self.fit_target(series, target, &shared);
            }
            self.columns.iter_mut().for_each(|column| column.next_low = Quad::ZERO);
        });
        let missed = self.lanes[..self.count].iter().filter(|lane| lane.is_missed);
        self.missed.extend(missed.map(|lane| lane.place));
        self.count = 0;
    }
}
