//! Giving a summary an anchor where its fit is nearly perfect: see `moments::anchor`.

use super::refinement::Source;
use super::solution::Solution;
use crate::Result;
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Objective, Precision};
use crate::moments::residual::{self, Regression, Residuals};
use crate::moments::{Anchor, Moments, roundoff};
use crate::numeric::real::{Dd, Real, dot};
use crate::numeric::thresholds::RESOLVED_SQUARES_ERROR;
use crate::table::Data;
use std::sync::Arc;

/// Summarises rows that later ones may join, so that the whole keeps the promise. The summary of
/// the `earlier` rows of a stream lends its anchors to a chunk that is too short to find its own.
pub fn summarize(data: &Data, earlier: Option<&Moments>) -> Result<Arc<Moments>> {
    let mut moments = Arc::new(Moments::from_data(data)?);
    let p = moments.features;
    if p == 0 || moments.rows <= p as u64 + 1 {
        let earlier = earlier.filter(|own| (own.features, own.width) == (p, moments.width));
        for column in p..if moments.rows > 1 { moments.width } else { p } {
            let Some((earlier, anchor)) = earlier.zip(earlier.and_then(|own| own.anchor(column)))
            else {
                continue;
            };
            let change = |j: usize| earlier.units.columns[j] - moments.units.columns[j];
            let slope = |j: usize| anchor.slopes[j].scaled(change(column) - change(j));
            let slopes: Vec<Dd> = (0..p).map(slope).collect();
            let constant = moments.mean[column] - dot(&slopes, &moments.mean);
            let anchor =
                measure(data, &moments, &[Regression { column, slopes: &slopes, constant }])?
                    .remove(0);
            Arc::make_mut(&mut moments).set_anchor(column, anchor);
        }
        return Ok(moments);
    }
    let objective = Objective::new(true, 0.0, moments.targets());
    climb!(Precision::Float, |T| {
        let solution = Solution::<T>::new(&moments, &objective)?;
        let mut residuals = solution.estimate.residuals.iter();
        let is_shown = residuals.all(|own| own.squares > 100.0 * own.squares_error);
        if must_climb::<T>(is_shown) {
            return Ok(None);
        }
        solution.anchor_hidden_residuals(&mut moments, Source::Rows(data)).map(Some)
    })?;
    Ok(moments)
}

fn measure(data: &Data, moments: &Moments, regressions: &[Regression]) -> Result<Vec<Anchor>> {
    let measured = residual::measure::<Dd>(data, moments, regressions, true)?;
    let anchor = |(own, measured): (&Regression, Residuals)| Anchor {
        slopes: own.slopes.to_vec(),
        mean: measured.column_mean - dot(own.slopes, &moments.mean),
        with_features: measured.with_features,
        squares: measured.squares,
        squares_error: measured.squares_error,
    };
    Ok(regressions.iter().zip(measured).map(anchor).collect())
}

impl<T: Real> Solution<T> {
    /// Anchors each target whose residuals the summary's own sums are too coarse to show.
    pub(super) fn anchor_hidden_residuals(
        &self,
        moments: &mut Arc<Moments>,
        source: Source,
    ) -> Result<()> {
        let equations = &self.equations;
        let p = moments.features;
        if equations.alpha > 0.0 || T::IS_DOUBLE_DOUBLE && self.is_saturated(moments) {
            return Ok(());
        }
        let roundoff = roundoff::<Dd, Dd>(p, moments.depth);
        let noise =
            |j: usize| moments.noise[j] + roundoff * moments.squares(j, equations.intercept);
        let mut hidden = Vec::new();
        for t in 0..equations.targets.len() {
            let slopes = self.slopes_of(t);
            let column = p + equations.targets[t];
            let terms = slopes.iter().enumerate().map(|(j, slope)| slope.hi * noise(j) * slope.hi);
            let residual = self.estimate.residuals[t];
            if noise(column) + terms.sum::<f64>() > RESOLVED_SQUARES_ERROR * residual.squares {
                let constant = self.center[p + t] - dot(slopes, &self.center);
                hidden.push((Regression { column, slopes, constant }, residual));
            }
        }
        let mut anchors = Vec::new();
        match source {
            _ if hidden.is_empty() => return Ok(()),
            Source::Summary => {
                anchors.extend(
                    hidden.iter().map(|(own, _)| moments.residuals_at(own.column, own.slopes)),
                );
            }
            // Refinement has measured all that an anchor holds, and left no slope a gradient.
            Source::Rows(_)
                if self.is_refined && equations.intercept && self.dependencies.is_empty() =>
            {
                anchors.extend(hidden.iter().map(|(own, residual)| Anchor {
                    slopes: own.slopes.to_vec(),
                    mean: own.constant,
                    with_features: vec![Dd::ZERO; p],
                    squares: residual.squares.max(0.0).into(),
                    squares_error: residual.squares_error,
                }));
            }
            Source::Rows(data) => {
                let regressions: Vec<Regression> = hidden.iter().map(|(own, _)| *own).collect();
                anchors = measure(data, moments, &regressions)?;
            }
        }
        for ((regression, _), anchor) in hidden.iter().zip(anchors) {
            Arc::make_mut(moments).set_anchor(regression.column, anchor);
        }
        Ok(())
    }
}
