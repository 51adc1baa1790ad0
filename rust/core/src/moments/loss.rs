//! Residual sums and their gradients at given coefficients, from [`Moments`] alone.

use super::Moments;
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};
use crate::{Result, require};

impl Moments {
    /// `XᵀX · v`, about the means or else about 0.
    pub(crate) fn times(&self, v: &[Dd], centered: bool) -> Vec<Dd> {
        let p = self.features;
        let mut image = vec![Dd::ZERO; self.features];
        with_simd!(|_| {
            for i in 0..p {
                let row = &self.cross[self.row(i)][..p - i];
                image[i] = image[i] + dot(row, &v[i..]);
                add_multiple(&mut image[i + 1..], v[i], &row[1..]);
            }
            if !centered {
                add_multiple(&mut image, self.weight * dot(&self.mean[..p], v), &self.mean[..p]);
            }
        });
        image
    }

    /// The products of the features with one column of `[X y]`.
    pub(crate) fn with_column(&self, column: usize, centered: bool) -> Vec<Dd> {
        (0..self.features).map(|j| self.product(j.min(column), j.max(column), centered)).collect()
    }

    /// `Xᵀy` for one target.
    pub(crate) fn with_target(&self, target: usize, centered: bool) -> Vec<Dd> {
        self.with_column(self.features + target, centered)
    }

    /// `Xᵀr` and `rᵀr` for the residuals `r = y − Xβ`, with `β` in the summary's units.
    pub(crate) fn residual_products(
        &self,
        target: usize,
        slopes: &[Dd],
        centered: bool,
    ) -> (Vec<Dd>, Dd) {
        let column = self.features + target;
        let with_column = self.with_column(column, centered);
        let mut with_residual = self.times(slopes, centered);
        with_residual
            .iter_mut()
            .zip(&with_column)
            .for_each(|(fitted, &whole)| *fitted = whole - *fitted);
        let squares = self.product(column, column, centered)
            - dot(slopes, &with_column)
            - dot(slopes, &with_residual);
        (with_residual, squares)
    }

    /// The mean of `y − Xβ`.
    pub(crate) fn mean_residual(&self, target: usize, slopes: &[Dd]) -> Dd {
        self.mean[self.features + target] - dot(&self.mean[..self.features], slopes)
    }

    /// Converts slopes from the user's units to the summary's.
    pub(crate) fn scale_slopes(&self, target: usize, slopes: &[f64]) -> Vec<Dd> {
        let exponent = self.units.columns[self.features + target];
        slopes
            .iter()
            .zip(&self.units.columns)
            .map(|(&slope, e)| Dd::from(slope).scaled(e - exponent))
            .collect()
    }

    /// The mean squared error at `point`, which is the slopes and then the intercept. Writes the
    /// gradient in the same order.
    pub fn loss(&self, target: usize, point: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let p = self.features;
        require!(self.rows > 0, "the moments hold no rows");
        require!(target < self.targets(), "there is no target {target}");
        require!(
            point.len() == p + 1,
            "expected {p} coefficients, but got {}",
            point.len().max(1) - 1
        );
        let slopes = self.scale_slopes(target, &point[..p]);
        let exponent = self.units.columns[p + target];
        let (with_residual, squares) = self.residual_products(target, &slopes, true);
        let bias = self.mean_residual(target, &slopes) - Dd::from(point[p]).scaled(-exponent);
        for j in 0..p {
            let slope = (with_residual[j] / self.weight).add_product(self.mean[j], bias);
            gradient[j] = scaled(-2.0 * slope.hi, exponent + self.units.columns[j]);
        }
        gradient[p] = scaled(-2.0 * bias.hi, exponent);
        Ok(self.mean_square(target, squares, bias))
    }

    /// The mean squared error in the user's units, from the residuals' centred squares and mean.
    pub(crate) fn mean_square(&self, target: usize, squares: Dd, bias: Dd) -> f64 {
        let exponent = self.units.columns[self.features + target];
        scaled((squares.hi / self.weight.hi).abs() + bias.hi * bias.hi, 2 * exponent)
    }
}
