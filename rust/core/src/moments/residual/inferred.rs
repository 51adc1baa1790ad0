//! Residuals from the summary alone.

use super::{Regression, Residuals};
use crate::Result;
use crate::moments::{Anchor, Moments, roundoff};
use crate::numeric::real::{Dd, Real, add_multiple, dot};
use crate::runtime::threads;

/// As [`super::measure`], from the summary alone, and so no better than its own sums.
pub fn infer(
    moments: &Moments,
    regressions: &[Regression],
    centered: bool,
) -> Result<Vec<Residuals>> {
    let infer_one = |regression| threads::check().map(|()| inferred(moments, regression, centered));
    regressions.iter().map(infer_one).collect()
}

fn inferred(moments: &Moments, regression: &Regression, centered: bool) -> Residuals {
    let Regression { column, slopes, .. } = *regression;
    let Anchor { mean, mut with_features, mut squares, mut squares_error, .. } =
        moments.residuals_at(column, slopes);
    let roundoff = roundoff::<Dd, Dd>(moments.features, moments.depth);
    let relative_noise = (0..moments.features)
        .filter(|&j| moments.noise[j] > 0.0)
        .fold(roundoff, |most, j| most.max(moments.noise[j] / moments.squares(j, true)));
    let terms = slopes.iter().zip(&moments.mean).map(|(slope, mean)| (slope.hi * mean.hi).abs());
    let residual_error = roundoff * moments.weight.hi.sqrt() * terms.sum::<f64>();
    if !centered {
        let sum = moments.weight * mean;
        add_multiple(&mut with_features, sum, &moments.mean);
        squares = squares.add_product(sum, mean);
    }
    let norm = squares.hi.abs().sqrt();
    let product_error = (relative_noise * squares_error).sqrt() + roundoff * norm;
    squares_error += residual_error * (2.0 * norm + residual_error);
    Residuals {
        with_features,
        squares,
        column_mean: mean + dot(slopes, &moments.mean),
        product_error,
        residual_error,
        squares_error,
    }
}
