//! What a group's or a window's fit needs to predict, as one row of numbers.
//!
//! A fit with dependent columns predicts only the rows that keep its dependencies. A column that was
//! constant must have that value again. The other dependencies are checked together, by one
//! combination of them that a row is all but sure to break if it breaks any.

use crate::Result;
use crate::fit::Fit;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, scaled, scattered};
use crate::numeric::thresholds::KEPT_DEPENDENCY;
use crate::runtime::threads;
use crate::table::{Data, Reader};

/// The high and low parts of the centre of `[X y]`, the combination, and then each target's slopes,
/// with NaN for a constant column. All are in the user's units.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    features: usize,
    targets: usize,
    values: &'a [f64],
}

pub fn length(features: usize, targets: usize) -> usize {
    2 * (features + targets) + features + features * targets
}

/// Writes a predictor that has no dependencies.
pub(super) fn write(
    out: &mut [f64],
    center: impl Iterator<Item = Dd>,
    slopes: impl ExactSizeIterator<Item = f64>,
) {
    out.fill(0.0);
    out.chunks_exact_mut(2)
        .zip(center)
        .for_each(|(out, own)| out.copy_from_slice(&[own.hi, own.lo]));
    let start = out.len() - slopes.len();
    out[start..].iter_mut().zip(slopes).for_each(|(out, slope)| *out = slope);
}

pub(super) fn write_fit(out: &mut [f64], fit: &Fit) -> Result<()> {
    let model = &fit.coefficients;
    let (p, targets) = (fit.features(), fit.targets());
    let exponents = &model.units.columns;
    let center = model.center.iter().zip(exponents).map(|(own, &exponent)| own.scaled(exponent));
    write(out, center, (0..p * targets).map(|at| model.slope(at / p, at % p)));
    if fit.rank.independent == p {
        return Ok(());
    }
    let (combination, slopes) = out[2 * (p + targets)..].split_at_mut(p);
    let moments = fit.summary()?;
    for (index, row) in fit.bread()?.remainder_rows(false)?.chunks_exact(p).enumerate() {
        let column = row.iter().rposition(|own| own.hi != 0.0).unwrap_or(0);
        let spread = moments.squares(column, model.has_intercept).sqrt();
        if spread == 0.0 {
            slopes.iter_mut().skip(column).step_by(p).for_each(|slope| *slope = f64::NAN);
            continue;
        }
        let factor = (2.0 + scattered(index * index)) / spread;
        for ((sum, own), &exponent) in combination.iter_mut().zip(row).zip(exponents) {
            *sum += scaled(factor * own.hi, -exponent);
        }
    }
    Ok(())
}

impl<'a> Predictor<'a> {
    pub(super) fn new(features: usize, targets: usize, values: &'a [f64]) -> Self {
        Self { features, targets, values }
    }

    #[inline(always)]
    fn center(&self, j: usize) -> Dd {
        Dd { hi: self.values[2 * j], lo: self.values[2 * j + 1] }
    }

    /// Whether a row of X keeps the dependencies of the rows that were fitted.
    #[inline(always)]
    fn is_determined(&self, x: &[Dd]) -> bool {
        let p = self.features;
        let (combination, slopes) = self.values[2 * (p + self.targets)..].split_at(p);
        let mut broken = 0.0;
        let mut allowed = 0.0;
        for (j, (slope, &factor)) in slopes.iter().zip(combination).enumerate() {
            let gap = f64::difference(x[j], self.center(j));
            if slope.is_nan() && gap != 0.0 {
                return false;
            }
            broken += factor * gap;
            allowed +=
                factor.abs() * (KEPT_DEPENDENCY * gap.abs() + 4.0 * f64::EPSILON * x[j].hi.abs());
        }
        broken.abs() <= allowed
    }

    /// A target's fitted value and residual, for a row of X and its `y`. A row that `was_fitted`
    /// needs no check.
    #[inline(always)]
    pub(super) fn apply(&self, target: usize, x: &[Dd], y: Dd, was_fitted: bool) -> [f64; 2] {
        if was_fitted || self.is_determined(x) {
            self.apply_unchecked(target, x.iter().copied(), y)
        } else {
            [f64::NAN; 2]
        }
    }

    #[inline(always)]
    fn apply_unchecked(&self, target: usize, x: impl Iterator<Item = Dd>, y: Dd) -> [f64; 2] {
        let p = self.features;
        let slopes = &self.values[2 * (p + self.targets) + p * (1 + target)..][..p];
        let centers = self.values.as_chunks::<2>().0;
        let mut sum = 0.0;
        for ((&slope, &[hi, lo]), value) in slopes.iter().zip(centers).zip(x) {
            if !slope.is_nan() {
                sum += slope * f64::difference(value, Dd { hi, lo });
            }
        }
        let sum = if sum.is_finite() { sum } else { f64::NAN };
        let center = self.center(p + target);
        [center.hi + (center.lo + sum), f64::difference(y, center) - sum]
    }
}

/// Writes each row's fitted values by its group's predictor, and after them its residuals if the data
/// has targets. Then a row of weight above 0 is one that was fitted. A negative code gives NaN.
pub fn predict_groups(
    data: &Data,
    codes: &[i32],
    (predictors, targets): (&[f64], usize),
    out: &mut [f64],
) -> Result<()> {
    const TASK_ROWS: usize = 1 << 13;
    let p = data.features();
    let length = length(p, targets);
    let per_row = targets + data.targets();
    let rows = data.rows.len();
    crate::require!(codes.len() == rows, "X has {rows} rows, but groups has {}", codes.len());
    crate::require!(predictors.len().is_multiple_of(length), "the columns are not the groups'");
    let plain = Units::plain(data.width());
    let unweighted = Data { weights: None, ..*data };
    let height = Reader::<f64>::streaming_rows(data);
    let scratch = || {
        let row = vec![Dd::ZERO; p + targets];
        Ok((Reader::<f64>::new(&unweighted, &plain, height)?, row, vec![1.0; height]))
    };
    let tasks = data.rows.chunks(TASK_ROWS).zip(out.chunks_mut(TASK_ROWS * per_row));
    threads::for_each(tasks, 8 * rows * length, scratch, |(reader, row, weights), (rows, out)| {
        for (rows, out) in rows.chunks(height).zip(out.chunks_mut(height * per_row)) {
            reader.read(rows);
            data.weights.iter().for_each(|given| given.load(rows, weights, 0));
            for (i, out) in out.chunks_exact_mut(per_row).enumerate() {
                let start = usize::try_from(codes[rows.get(i)]).ok().map(|group| group * length);
                let Some(values) = start.and_then(|start| predictors.get(start..start + length))
                else {
                    out.fill(f64::NAN);
                    continue;
                };
                let predictor = Predictor::new(p, targets, values);
                let was_fitted = data.targets() > 0 && weights[i] > 0.0;
                let is_plain = was_fitted && reader.low_parts().is_empty();
                if !is_plain {
                    reader.copy_row(i, &mut row[..data.width()]);
                }
                for target in 0..targets {
                    let [fitted, residual] = if is_plain {
                        let y = Dd::from(reader.tile.column(p + target)[i]);
                        predictor.apply_unchecked(target, reader.tile.row(i).map(Dd::from), y)
                    } else {
                        predictor.apply(target, row, row[p + target], was_fitted)
                    };
                    out[target] = fitted;
                    out.get_mut(targets + target).into_iter().for_each(|out| *out = residual);
                }
            }
        }
        Ok(())
    })
}
