//! What rounding could explain: of a dependent column, of a constant, and of a perfect fit.

use super::equations::NormalEquations;
use crate::moments::{Moments, roundoff};
use crate::numeric::real::{Dd, PerColumn, Real, dot};
use crate::numeric::thresholds::{
    CANCELLED_SHARE, MOST_ROUNDING_SHARE, NOISE_MARGIN, PERFECT_SHARE,
};

impl<T: Real> NormalEquations<T> {
    /// Whether there is an intercept, or the features add up to a constant and so stand for one.
    pub fn spans_constant<U: Real>(&self, moments: &Moments<U>) -> bool {
        if self.intercept || self.alpha > 0.0 {
            return self.intercept;
        }
        let p = self.sweep.size;
        let mut factors: PerColumn<T> =
            moments.mean[..p].iter().map(|&mean| T::from_dd(mean * moments.weight)).collect();
        self.sweep.solve(&mut factors);
        let factors: PerColumn<Dd> = factors.iter().map(|factor| factor.to_dd()).collect();
        if dot(&factors, &moments.mean).hi < 1.0 - MOST_ROUNDING_SHARE {
            return false;
        }
        // The regression of ones on the features is a constant if it has no spread of its own.
        let mut squares = Dd::ZERO;
        let mut size = 0.0;
        let mut input_error = 0.0;
        let mut noise = self.sweep.perturbation * self.slope_noise(&factors);
        with_simd!(|_| for (i, &factor) in factors.iter().enumerate() {
            let mut sum = factor * moments.product(i, i, true);
            for j in i + 1..p {
                sum = sum.add_product(factors[j].scaled(1), moments.product(i, j, true));
            }
            squares = squares.add_product(factor, sum);
            size += factor.hi * moments.squares(i, true) * factor.hi;
            noise += factor.hi * (moments.noise[i] + moments.mean_noise(i)) * factor.hi;
            input_error += factor.hi.abs() * moments.input_error(i);
        });
        noise += roundoff::<Dd, U>(p, moments.depth) * size;
        squares.hi
            <= NOISE_MARGIN * noise + (MOST_ROUNDING_SHARE * size).min(input_error * input_error)
    }

    /// The most that would be left of a target that was computed from the features, in its own type.
    pub fn rounding_squares<U: Real>(
        &self,
        moments: &Moments<U>,
        target: usize,
        slopes: &[Dd],
    ) -> f64 {
        let column = moments.features + self.targets[target];
        let own = moments.rounding[column];
        let squares = |centered: bool| {
            let term = |(j, slope): (usize, &Dd)| {
                let rounding = if centered { own } else { moments.rounding[j] };
                rounding * slope.hi.abs() * moments.squares(j, centered).sqrt()
            };
            let terms: f64 = slopes.iter().enumerate().map(term).sum();
            (own * moments.raw_squares(column).sqrt() + terms).powi(2)
        };
        // Offsets that cancel leave their rounding too, but the target need not have met them.
        let total = self.sweep.columns[moments.features + target].size;
        squares(true).min(PERFECT_SHARE * total).max(squares(false).min(CANCELLED_SHARE * total))
    }

    /// The most that double-double arithmetic could leave of the next feature after this regression
    /// on those before it. Rows show through the noise of the summary's own sums.
    pub fn precise_noise(&self, moments: &Moments, regression: &[Dd], from_rows: bool) -> f64 {
        let roundoff = roundoff::<Dd, Dd>(self.sweep.size, moments.depth);
        let noise = |j: usize| {
            roundoff * self.sweep.columns[j].size
                + moments.mean_noise(j)
                + if from_rows { 0.0 } else { moments.noise[j] }
        };
        let terms = regression.iter().enumerate().map(|(j, slope)| slope.hi * noise(j) * slope.hi);
        NOISE_MARGIN * (noise(regression.len()) + terms.sum::<f64>())
    }

    /// The most that the inputs' rounding could leave of the next feature after this regression.
    pub fn rounding_of(&self, moments: &Moments, regression: &[Dd]) -> f64 {
        let terms = regression.iter().enumerate().filter(|(_, slope)| slope.hi != 0.0);
        let terms = terms.map(|(j, slope)| slope.hi.abs() * moments.input_error(j));
        let error = moments.input_error(regression.len()) + terms.sum::<f64>();
        self.sweep.columns[regression.len()].most_input_squares.min(error * error)
    }
}
