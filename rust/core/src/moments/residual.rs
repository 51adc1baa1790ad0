//! A second pass that measures the residuals of a fit in double-double, in O(n·p).

use super::Moments;
use super::accumulate::task_rows;
use super::sparse::Source;
use crate::linalg::combine::combine;
use crate::linalg::gram::{Sink, bordered_gram, row_cycles, tile_rows};
use crate::real::{Dd, Real, dot};
use crate::table::{Data, Reader, Table, Tile};
use crate::{Result, memory, threads};

/// The products of each column of `[X r 1]` with the residual columns `r` and the ones.
struct Products {
    features: usize,
    width: usize,
    values: Vec<Dd>,
}

impl Products {
    fn new(features: usize, width: usize) -> Result<Self> {
        Ok(Self {
            features,
            width,
            values: memory::zeros((width + 1 - features) * (features + 2))?,
        })
    }

    /// Features have a place for each later column. The other columns have two: with themselves
    /// and with the ones.
    #[inline(always)]
    fn place(&self, i: usize, j: usize) -> usize {
        let (p, across) = (self.features, self.width + 1 - self.features);
        if i < p { i * across + j - p } else { p * across + 2 * (i - p) + usize::from(j > i) }
    }
}

impl Sink<Dd> for Products {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: Dd) {
        if j >= self.features && (i < self.features || i == j || j == self.width) {
            let at = self.place(i, j);
            self.values[at] = self.values[at] + product;
        }
    }
}

/// `Xᵀr` and `rᵀr` for one target's residuals.
pub struct Residual {
    pub with_features: Vec<Dd>,
    pub squares: Dd,
}

/// Measures `r = y − Xβ` for each target, about the means or else about 0. `slopes` has a row for
/// each target.
///
/// If `moments` was summed in `f64`, its means and its targets' products are rewritten to agree with
/// what was measured, so that rows merged later build on the refined fit.
pub fn measure(
    data: &Data,
    moments: &mut Moments,
    slopes: &[Dd],
    centered: bool,
) -> Result<Vec<Residual>> {
    let (p, width) = (moments.features, moments.width);
    let shift: Vec<f64> = moments.mean.iter().map(|mean| mean.hi).collect();
    let none = Table::new(data.x.rows());
    let products = match Source::new(data, &none, &moments.units) {
        Some(source) => sparse_products(&source, data, &shift, slopes)?,
        None => products(data, moments, &shift, slopes)?,
    };
    let product = |i, j| products.values[products.place(i, j)];
    let weight = product(width, width);
    let offsets: Vec<Dd> = (0..width).map(|j| product(j, width) / weight).collect();
    let rewrite = moments.was_summed_in_f64();
    if rewrite {
        moments.weight = weight;
        (0..p).for_each(|j| moments.mean[j] = Dd::from(shift[j]) + offsets[j]);
    }
    let residuals = slopes.chunks_exact(p).zip(p..).map(|(slopes, y)| {
        let about_means = |j| product(j, y) - offsets[j] * product(y, width);
        let (mut with_features, mut squares) =
            ((0..p).map(about_means).collect::<Vec<_>>(), about_means(y));
        if rewrite {
            let (fitted, at) = (moments.times(slopes, true), moments.place(y, y));
            moments.mean[y] = Dd::from(shift[y]) + (offsets[y] + dot(slopes, &offsets));
            (0..p).for_each(|j| moments.cross[j * width + y] = fitted[j] + with_features[j]);
            moments.cross[at] =
                dot(slopes, &fitted) + dot(slopes, &with_features).scaled(1) + squares;
        }
        if !centered {
            let bias = moments.mean_residual(y - p, slopes);
            crate::real::add_multiple(&mut with_features, weight * bias, &moments.mean[..p]);
            squares = squares.add_product(weight * bias, bias);
        }
        Residual { with_features, squares }
    });
    Ok(residuals.collect())
}

/// As [`products`], from the stored entries alone. The shift comes off the sums afterwards.
fn sparse_products(source: &Source, data: &Data, shift: &[f64], slopes: &[Dd]) -> Result<Products> {
    let (p, width) = (data.features(), data.width());
    let shift: Vec<Dd> = shift.iter().map(|&value| Dd::from(value)).collect();
    let intercepts: Vec<Dd> = slopes
        .chunks_exact(p)
        .zip(&shift[p..])
        .map(|(slopes, &y)| y - dot(slopes, &shift))
        .collect();
    let mut products = Products::new(p, width)?;
    source.each_row(data.rows, |weight, entries| {
        let ((entries, targets), weight) =
            (entries.split_at(entries.len() - data.targets()), Dd::from(weight));
        with_simd!(|_| {
            for &(y, value) in targets {
                let mut residual = Dd::from(value) - intercepts[y - p];
                for &(j, value) in entries {
                    residual = residual.add_product(slopes[(y - p) * p + j], Dd::from(-value));
                }
                let weighted = residual * weight;
                products.take(y, y, weighted * residual);
                products.take(y, width, weighted);
                for &(j, value) in entries {
                    products.take(j, y, weighted * Dd::from(value));
                }
            }
            for &(j, value) in entries {
                products.take(j, width, Dd::product(weight.hi, value));
            }
            products.take(width, width, weight);
        });
    })?;
    for y in p..=width {
        let sum = products.values[products.place(y, width)];
        (0..p).for_each(|j| products.take(j, y, -(shift[j] * sum)));
    }
    Ok(products)
}

fn products(data: &Data, moments: &Moments, shift: &[f64], slopes: &[Dd]) -> Result<Products> {
    let (p, width, targets, rows) =
        (moments.features, moments.width, moments.targets(), data.rows.len());
    let height = tile_rows::<Dd>(width).min(Reader::<Dd>::streaming_rows(data).max(64));
    let cycles = rows.saturating_mul(row_cycles::<Dd>(width, 3 * (p + 1) * (targets + 1)));
    let mut total = Products::new(p, width)?;
    let scratch = || {
        let reader = Reader::<Dd>::new(data, &moments.units, height)?;
        Ok((Products::new(p, width)?, Tile::new(reader.tile.rows(), targets)?, reader))
    };
    threads::fold_in_order(
        data.rows.chunks(task_rows(rows, width, height, cycles)),
        cycles,
        scratch,
        |(part, fitted, reader), rows| {
            part.values.fill(Dd::ZERO);
            rows.chunks(height).try_for_each(|rows| {
                reader.read(rows);
                reader.center(shift);
                combine(&reader.tile, slopes, fitted);
                for target in 0..targets {
                    let ((hi, lo), (fitted_hi, fitted_lo)) =
                        (reader.tile.parts_mut(p + target), fitted.parts(target));
                    with_simd!(|_| for i in 0..hi.len() {
                        let residual =
                            Dd::sum(hi[i], -fitted_hi[i]) + Dd::sum(lo[i], -fitted_lo[i]);
                        (hi[i], lo[i]) = (residual.hi, residual.lo);
                    });
                }
                bordered_gram(&reader.tile, p, false, part)
            })
        },
        |(part, ..)| {
            total
                .values
                .iter_mut()
                .zip(&part.values)
                .for_each(|(total, &part)| *total = *total + part);
            Ok(())
        },
    )?;
    Ok(total)
}
