//! Leave-one-out errors where each row that is left out moves the means that fill the gaps.
//!
//! A fold's column is the whole data's plus a multiple of its gaps' indicator, the multiple being
//! the move of the mean. So the k columns with gaps, their indicators and y are regressed once on
//! the complete columns, which every fold shares. Let `C` be the cross-products of the residuals,
//! with the penalty on those slopes. A row with residuals `e` and leverage `h` takes
//! `eeᵀ / (1 − h)` from `C`, and the other rows miss it by `e / (1 − h)`. Adding the moves to both
//! leaves a system of k equations for each row, whose solution is the fold's slopes on the columns
//! with gaps.
//!
//! All of it is in double-double. A row gets NaN, and is left to a refit, where rounding could
//! show or where the answer depends on how dependent columns share their slopes.

use crate::fit::{Fit, Objective, Spec, check_shape, may_retry_as_tall, suits_dual_form};
use crate::inference::projection::Projection;
use crate::linalg::sweep::{Column, Skipped, Sweep};
use crate::moments::Moments;
use crate::numeric::real::{Dd, Real, add_multiple, dot};
use crate::numeric::thresholds::{
    DEPENDENT_ROUNDINGS, INPUT_ROUNDINGS, LEAST_WEIGHT_SHARE, MOST_DEPENDENT_NOISE,
    MOST_ROUNDING_SHARE, MOVED_ERROR_TOLERANCE, NOISE_MARGIN, PRECISE_SLACK, PROMISE, RANK_MARGIN,
    WITHIN_CHANCE,
};
use crate::runtime::{memory, threads};
use crate::solvers::normal::Summary;
use crate::table::{Block, Data, Dense, Table, scan};
use crate::{Result, require};

/// About how many operations in `f64` cost as much as one in double-double.
const DOUBLE_DOUBLE_COST: usize = 8;
/// The work in one task, which is little enough for an interrupt to be noticed soon.
const TASK_CYCLES: usize = 1 << 22;

/// Writes the squared errors by row, alpha and target. Absent rows, and those that need a refit,
/// get NaN. The features of `complete` are those without gaps, and it uses every row. The others
/// are the columns `gappy` of `unfilled`, with NaN at the gaps.
pub fn squared_errors(
    complete: &Data,
    unfilled: &Table,
    gappy: &[usize],
    intercept: bool,
    alphas: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let rows = complete.x.rows();
    let targets = complete.targets();
    check_shape(rows, complete.features(), targets)?;
    require!(
        !gappy.is_empty() && gappy.iter().all(|&j| j < unfilled.columns()),
        "the columns with gaps must be one or more of the {} columns of X",
        unfilled.columns()
    );
    out.fill(f64::NAN);
    if is_quicker_to_refit(complete) {
        return Ok(());
    }
    let filled = Filled::new(&Data::new(unfilled, complete.y, complete.weights)?, gappy)?;
    let responses = filled.table()?;
    let data = Data::new(complete.x, &responses, complete.weights)?;
    let mut summary = Summary::new(&data);
    for (place, &alpha) in alphas.iter().enumerate() {
        let spec = Spec { intercept, alphas: &[alpha], ..Spec::default() };
        let objectives = spec.objectives(data.targets())?;
        let Some(fit) = summary.attempt::<Dd>(&objectives)? else { continue };
        // Extreme magnitudes are rare enough to be left to refits.
        let moments = fit.moments.as_ref().filter(|_| fit.coefficients.units.is_plain());
        let Some(moments) = moments else { continue };
        let reduced = Reduced::new(&filled, &data, &fit, moments, &objectives[0])?;
        let per_row = alphas.len() * targets;
        let row_cycles = DOUBLE_DOUBLE_COST * gappy.len() * (data.targets() + 8).pow(2);
        let step = TASK_CYCLES.div_ceil(row_cycles);
        threads::for_each(
            out.chunks_mut(step * per_row).enumerate(),
            rows.saturating_mul(row_cycles),
            || Fold::new(&reduced),
            |fold, (task, out)| {
                for (row, out) in (task * step..).zip(out.chunks_exact_mut(per_row)) {
                    fold.score(row, &mut out[place * targets..][..targets])?;
                }
                Ok(())
            },
        )?;
    }
    Ok(())
}

/// Whether n refits in the n×n form, of `n²p` operations each, beat one p×p elimination.
fn is_quicker_to_refit(data: &Data) -> bool {
    suits_dual_form(data)
        && (!may_retry_as_tall(data)
            || DOUBLE_DOUBLE_COST * data.features().pow(2) > data.rows.len().pow(3))
}

/// The weighted sum of the values that a column has, and their weight.
#[derive(Clone, Copy, Default)]
struct Observed {
    sum: Dd,
    weight: Dd,
}

impl Observed {
    fn with(self, value: f64, weight: f64) -> Self {
        Self { sum: self.sum + Dd::product(value, weight), weight: self.weight + Dd::from(weight) }
    }

    /// It is rounded to `f64`, as in a refit. Beside a large offset that rounding shows.
    fn mean(self) -> f64 {
        (self.sum / self.weight).hi
    }
}

/// The responses: the columns with gaps, filled with their means, then their indicators, then y.
struct Filled {
    /// The high parts, a column at a time.
    high: Vec<f64>,
    low: Vec<f64>,
    weights: Vec<f64>,
    observed: Vec<Observed>,
    /// The relative rounding of the type of each column with gaps.
    rounding: Vec<f64>,
}

impl Filled {
    fn new(data: &Data, gappy: &[usize]) -> Result<Self> {
        let n = data.rows.len();
        let k = gappy.len();
        let length = n.saturating_mul(2 * k + data.targets());
        let mut high = memory::zeros::<f64>(length)?;
        let mut low = memory::zeros::<f64>(length)?;
        let sources =
            gappy.iter().copied().enumerate().chain((2 * k..).zip(data.features()..data.width()));
        scan::each_tile(data, |rows, reader| {
            for (column, source) in sources.clone() {
                let start = column * n + rows.get(0);
                let places = start..start + rows.len();
                high[places.clone()].copy_from_slice(&reader.tile.column(source)[..rows.len()]);
                if let Some((_, parts)) = reader.low_parts().iter().find(|(j, _)| *j == source) {
                    low[places].copy_from_slice(parts);
                }
            }
            Ok(())
        })?;
        let weights = data.all_weights()?;
        let mut observed = memory::with_capacity(k)?;
        for j in 0..k {
            let pairs = high[j * n..][..n].iter().zip(&weights).filter(|(x, _)| !x.is_nan());
            let own = pairs.fold(Observed::default(), |own, (&x, &weight)| own.with(x, weight));
            // A sum that overflows makes every move NaN, so any finite fill will do.
            let mean = Some(own.mean()).filter(|mean| mean.is_finite()).unwrap_or(0.0);
            for at in j * n..(j + 1) * n {
                if high[at].is_nan() {
                    (high[at], low[at]) = (mean, 0.0);
                    high[at + k * n] = 1.0;
                }
            }
            observed.push(own);
            threads::check()?;
        }
        let types = data.rounding();
        let rounding = memory::collect(gappy.iter().map(|&j| types[j]))?;
        Ok(Self { high, low, weights, observed, rounding })
    }

    fn table(&self) -> Result<Table<'_>> {
        let n = self.weights.len();
        let mut table = Table::new(n);
        for (high, low) in self.high.chunks_exact(n).zip(self.low.chunks_exact(n)) {
            table.push(Block::Split(Dense::from_rows(high, 1), low))?;
        }
        Ok(table)
    }

    /// How far leaving out a row moves the mean of column `j`. NaN if too little is left of it.
    #[inline(always)]
    fn move_of_mean(&self, row: usize, j: usize) -> Dd {
        let n = self.weights.len();
        let k = self.observed.len();
        if self.high[(k + j) * n + row] != 0.0 {
            return Dd::ZERO;
        }
        let whole = self.observed[j];
        let rest = whole.with(self.high[j * n + row], -self.weights[row]);
        let is_left = rest.weight.hi > LEAST_WEIGHT_SHARE * whole.weight.hi;
        if is_left { Dd::sum(rest.mean(), -whole.mean()) } else { Dd::from(f64::NAN) }
    }
}

/// What is left of the responses after their regression on the complete columns, for one penalty.
struct Reduced<'a> {
    filled: &'a Filled,
    moments: &'a Moments,
    alpha: f64,
    /// For each row, its residuals times the root of its weight, and then its leverage.
    projected: Vec<Dd>,
    /// A row for each response, with the residuals' cross-products and the penalty on the slopes.
    cross: Vec<Dd>,
    /// The norm of each response, about its mean if there is an intercept.
    norms: Vec<f64>,
    /// The error of a leverage, and of a cross-product relative to its two norms.
    noise: f64,
    /// The part of that which comes from summing over the rows.
    sum_rounding: f64,
    /// A bound on the norm of what the inputs' rounding leaves in each column with gaps.
    input_errors: Vec<f64>,
}

impl<'a> Reduced<'a> {
    fn new(
        filled: &'a Filled,
        data: &Data,
        fit: &Fit,
        moments: &'a Moments,
        &Objective { intercept, alpha, .. }: &Objective,
    ) -> Result<Self> {
        let p = data.features();
        let width = data.targets();
        let projected = residuals_and_leverages(fit, data)?;
        let slopes = |j| fit.coefficients.slopes_of(j);
        memory::check_matrix::<Dd>(width, width)?;
        let mut cross = memory::zeros::<Dd>(width * width)?;
        for (i, products) in cross.chunks_exact_mut(width).enumerate() {
            with_simd!(|_| {
                for (j, product) in products.iter_mut().enumerate() {
                    *product = Dd::from(alpha) * dot(slopes(i), slopes(j));
                }
                for residuals in projected.chunks_exact(width + 1) {
                    add_multiple(products, residuals[i], residuals);
                }
            });
            threads::check()?;
        }
        let norms = memory::collect((0..width).map(|j| moments.squares(p + j, intercept).sqrt()))?;
        let sum_rounding = Dd::ROUNDOFF * (data.rows.len() as f64).sqrt();
        let noise = fit.bread()?.perturbation + sum_rounding;
        let input_error = |(j, rounding): (usize, &f64)| {
            let terms = slopes(j).iter().enumerate();
            let inherited: f64 = terms.map(|(i, b)| b.hi.abs() * moments.input_error(i)).sum();
            let own = INPUT_ROUNDINGS * rounding * moments.raw_squares(p + j).sqrt();
            if alpha > 0.0 { 0.0 } else { own + inherited }
        };
        let input_errors = memory::collect(filled.rounding.iter().enumerate().map(input_error))?;
        Ok(Self {
            filled,
            moments,
            alpha,
            projected,
            cross,
            norms,
            noise,
            sum_rounding,
            input_errors,
        })
    }
}

fn residuals_and_leverages(fit: &Fit, data: &Data) -> Result<Vec<Dd>> {
    let projection = Projection::<Dd>::new(fit, data, true)?;
    let width = data.targets();
    let mut projected = memory::zeros::<Dd>(data.rows.len().saturating_mul(width + 1))?;
    projection.map_rows(
        bytemuck::cast_slice_mut(&mut projected),
        || Ok(()),
        |room, (), _, out| {
            room.find_leverages(projection.whitened);
            let out = bytemuck::cast_slice_mut::<f64, Dd>(out);
            for (i, out) in out.chunks_exact_mut(width + 1).enumerate() {
                let values = room.tile.row(i).skip(projection.whitened).chain([room.leverages[i]]);
                out.iter_mut().zip(values).for_each(|(out, own)| *out = Dd::sum(own.hi, own.lo));
            }
        },
    )?;
    Ok(projected)
}

/// One thread's room for the system of a fold, whose columns are those with gaps and then y.
struct Fold<'a> {
    reduced: &'a Reduced<'a>,
    sweep: Sweep<Dd>,
    moves: Vec<Dd>,
    /// One column's cross-products with the responses.
    products: Vec<Dd>,
    /// What the other rows' regression on the complete columns leaves of the row in each column,
    /// times the root of its weight.
    errors: Vec<Dd>,
    /// The errors in the columns with gaps, times the inverse of the system.
    influence: Vec<Dd>,
    /// A bound on the norm of each column.
    norms: Vec<f64>,
}

impl<'a> Fold<'a> {
    fn new(reduced: &'a Reduced<'a>) -> Result<Self> {
        let k = reduced.filled.observed.len();
        let width = reduced.norms.len() - k;
        Ok(Self {
            reduced,
            sweep: Sweep::new(k, width)?,
            moves: memory::zeros(k)?,
            products: memory::zeros(k + width)?,
            errors: memory::zeros(width)?,
            influence: memory::zeros(k)?,
            norms: memory::zeros(width)?,
        })
    }

    /// Writes the row's squared error for each target where that can be trusted.
    fn score(&mut self, row: usize, out: &mut [f64]) -> Result<()> {
        let reduced = self.reduced;
        let k = self.sweep.size;
        let responses = reduced.norms.len();
        let (residuals, leverage) = reduced.projected[row * (responses + 1)..].split_at(responses);
        let leverage = leverage[0];
        let slack = Dd::from(1.0) - leverage;
        let weight = reduced.filled.weights[row];
        with_simd!(|_| for (j, own) in self.moves.iter_mut().enumerate() {
            *own = reduced.filled.move_of_mean(row, j);
        });
        if weight == 0.0 || slack.hi < PRECISE_SLACK || self.moves.iter().any(|m| m.hi.is_nan()) {
            return Ok(());
        }
        let noise = reduced.noise / slack.hi;
        with_simd!(|_| self.load(residuals, slack, noise));
        self.sweep.run(k)?;
        if self.sweep.rank < k && noise > MOST_DEPENDENT_NOISE {
            return Ok(());
        }
        // The row may stray from a dependence that the other rows keep.
        self.influence.copy_from_slice(&self.errors[..k]);
        with_simd!(|_| self.sweep.remainders(&mut self.influence));
        let dependent = (0..k).filter(|&j| !self.sweep.is_independent(j));
        let strays = dependent.filter(|&j| self.influence[j].hi != 0.0);
        let stray: f64 = strays.map(|j| self.influence[j].hi.abs() / self.norms[j]).sum();
        self.influence.copy_from_slice(&self.errors[..k]);
        self.sweep.solve(&mut self.influence);
        let sway: f64 = self.influence.iter().zip(&self.norms).map(|(v, n)| v.hi.abs() * n).sum();
        let uncertainty = noise * (sway + leverage.hi.sqrt()) + stray;
        for (target, out) in out.iter_mut().enumerate() {
            let mut error = self.errors[k + target];
            let mut terms = self.norms[k + target];
            with_simd!(|_| for j in 0..k {
                let slope = self.sweep.get(j, k + target);
                error = error.add_product(-slope, self.errors[j]);
                terms += slope.hi.abs() * self.norms[j];
            });
            // Near a perfect fit, a refit's own prediction is rounded about as much.
            let floor =
                PROMISE * self.norms[k + target] * (weight / reduced.moments.weight.hi).sqrt();
            if uncertainty * terms <= MOVED_ERROR_TOLERANCE * error.hi.abs() + floor
                && self.sweep.skipped.iter().all(|skipped| self.is_only_rounding(skipped, target))
            {
                *out = (error.hi / weight.sqrt()).powi(2);
            }
        }
        Ok(())
    }

    /// Sets up the normal equations of the other rows. `noise` is their relative error.
    #[inline(always)]
    fn load(&mut self, residuals: &[Dd], slack: Dd, noise: f64) {
        let Self { reduced, sweep, moves, products, errors, norms, .. } = self;
        let k = sweep.size;
        let width = sweep.width;
        let moved = |values: &[Dd], j: usize| {
            if j < k { values[j].add_product(moves[j], values[k + j]) } else { values[k + j] }
        };
        let inflation = Dd::from(1.0) / slack;
        for (j, error) in errors.iter_mut().enumerate() {
            *error = moved(residuals, j) * inflation;
        }
        let cross = |j: usize| &reduced.cross[j * (k + width)..][..k + width];
        for i in 0..k {
            products.copy_from_slice(cross(i));
            add_multiple(products, moves[i], cross(k + i));
            add_multiple(products, -errors[i], residuals);
            (i..width).for_each(|j| sweep.matrix[i * width + j] = moved(products, j));
            sweep.matrix[i * width + i] = sweep.get(i, i) + Dd::from(reduced.alpha);
            norms[i] = reduced.norms[i] + moves[i].hi.abs() * reduced.norms[k + i];
            let size = norms[i] * norms[i] + reduced.alpha;
            let mean_noise = reduced.moments.mean_noise(reduced.moments.features + i);
            sweep.columns[i] = Column {
                size,
                noise: noise * size,
                tolerance: DEPENDENT_ROUNDINGS * reduced.sum_rounding * size
                    + NOISE_MARGIN * mean_noise,
                input_error: RANK_MARGIN * reduced.input_errors[i],
                most_input_squares: RANK_MARGIN.powi(2) * MOST_ROUNDING_SHARE * size,
                inverse: 0.0,
            };
        }
        for j in k..width {
            norms[j] = reduced.norms[k + j];
            sweep.matrix[k * width + j - k] =
                cross(k + j)[k + j].add_product(-errors[j], residuals[k + j]);
        }
    }

    /// Whether a refit too would surely put this remainder down to the rounding of the inputs.
    fn is_only_rounding(&self, skipped: &Skipped<Dd>, target: usize) -> bool {
        let (_, from_inputs) = self.sweep.remainder_tolerances(skipped.column);
        let gain = self.sweep.gain_from(skipped, target) * self.reduced.moments.rows as f64;
        RANK_MARGIN.powi(4) * skipped.products[0].hi <= from_inputs
            && gain <= WITHIN_CHANCE * self.sweep.residual_squares(target).hi
    }
}
