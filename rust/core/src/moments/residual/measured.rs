//! A pass over the rows that measures the residuals of some regressions, in O(n·p) for each.
//!
//! At `f64` precision the rows are used as they are, and the sums are compensated: good to about
//! 25 digits of the uncentred columns, at the speed of memory. In double-double the rows are
//! centred exactly first, which takes three or four times as long and gives all 32 digits.
//! Categories and sparse entries are looked up, and never made dense.

use super::{Regression, Residuals};
use crate::Result;
use crate::linalg::compensated::{self, LaneSums, Term};
use crate::linalg::gram::lanes;
use crate::moments::Moments;
use crate::moments::accumulate::task_rows;
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::numeric::simd::lane_dot;
use crate::numeric::thresholds::COMPENSATED_ROUNDOFF;
use crate::runtime::{memory, threads};
use crate::table::levels::Category;
use crate::table::{Data, Reader, Rows, Sparse, Table, Tile};

/// The relative error of a double-double sum over the rows.
const PRECISE_ROUNDOFF: f64 = 8.0 * Dd::ROUNDOFF;
/// An offset is this many times the bound on its sum, so that the sum stays near it.
const OFFSET_MARGIN: f64 = 4.0;

/// The columns of X that are looked up for each row, and not read into tiles.
enum Scattered<'a> {
    None,
    Categories(&'a [Category<'a>]),
    Sparse(&'a Sparse<'a>),
}

/// The terms of one or two regressions in the tile's columns.
enum Terms {
    One(Vec<Term<1>>),
    Two(Vec<Term<2>>),
}

/// What the tasks of a pass share.
struct Pass<'a> {
    moments: &'a Moments,
    regressions: &'a [Regression<'a>],
    scattered: Scattered<'a>,
    /// The data that is read into tiles, and the column of `[X y]` behind each of its columns.
    tiled: Data<'a>,
    places: Vec<usize>,
    /// What is subtracted from each column of a tile.
    shift: Vec<f64>,
    terms: Vec<Terms>,
    /// For each regression, the offset of a residual of weight 1, and a bound on their norm.
    offsets: Vec<f64>,
    norms: Vec<f64>,
    /// The columns of a tile to multiply with the residuals: the features, then the ones, which
    /// are repeated as padding. Each has a factor that turns a norm of residuals into an offset.
    product_columns: Vec<usize>,
    product_offsets: Vec<f64>,
}

/// One thread's buffers and sums.
struct Part<'a, T> {
    reader: Reader<'a, T>,
    residuals: Tile<Dd>,
    row_scales: Vec<f64>,
    lane_sums: Vec<LaneSums>,
    /// The regressions with a residual other than 0 in this tile.
    inexact: Vec<usize>,
    /// For each regression: its products with the features, then `Σw·r`, then `Σw·r²`.
    sums: Vec<Dd>,
}

impl Regression<'_> {
    /// The factor on a column of `[X y]` in the residual.
    #[inline(always)]
    fn factor(&self, column: usize) -> Dd {
        match self.slopes.get(column) {
            _ if column == self.column => Dd::from(1.0),
            Some(&slope) => -slope,
            None => Dd::ZERO,
        }
    }

    /// A bound on the residuals' norm, from the norms of the columns.
    fn bound(&self, norms: &[f64]) -> f64 {
        let terms = self.slopes.iter().zip(norms).map(|(slope, norm)| slope.hi.abs() * norm);
        norms[self.column] + terms.sum::<f64>()
    }
}

impl<'a> Pass<'a> {
    fn terms_of<const C: usize>(&self, regressions: &[Regression; C]) -> Vec<Term<C>> {
        let mut terms = Vec::with_capacity(self.places.len() + 1);
        let mut constants = regressions.map(|regression| -regression.constant);
        for (j, (&place, &shift)) in self.places.iter().zip(&self.shift).enumerate() {
            let factors = regressions.map(|regression| regression.factor(place));
            if factors.iter().any(|factor| factor.hi != 0.0) {
                terms.push((j, factors));
                for c in (0..C).filter(|_| shift != 0.0) {
                    constants[c] = constants[c].add_product(factors[c], Dd::from(shift));
                }
            }
        }
        terms.push((self.places.len(), constants));
        // The compensated kernel reads only high parts.
        if self.offsets[0] != 0.0 && constants.iter().any(|constant| constant.lo != 0.0) {
            terms.last_mut().into_iter().for_each(|(_, own)| *own = own.map(|c| c.hi.into()));
            terms.push((self.places.len(), constants.map(|constant| constant.lo.into())));
        }
        terms
    }

    fn product_offset(&self, at: usize) -> f64 {
        let count = self.product_columns.len();
        self.norms[at / count] * self.product_offsets[at % count]
    }

    fn add_rows<T: Real>(&self, part: &mut Part<T>, rows: Rows, height: usize) -> Result<()> {
        let features = self.moments.features;
        let count = self.product_columns.len();
        part.sums.fill(Dd::ZERO);
        part.lane_sums.clear();
        let offsets = (0..self.regressions.len() * count).map(|at| self.product_offset(at));
        part.lane_sums.extend(offsets.map(compensated::start_sums));
        for rows in rows.chunks(height) {
            if part.sums.len() > 1000 {
                threads::check()?;
            }
            self.add_tile(part, rows)?;
        }
        let places = self.places[..self.tiled.features()].iter().chain([&features]);
        let lanes = lanes();
        for (r, sums) in part.sums.chunks_exact_mut(features + 2).enumerate() {
            for (&place, at) in places.clone().zip(r * count..) {
                let offset = self.product_offset(at);
                let sum = compensated::finish_sums(&part.lane_sums[at], offset, lanes);
                sums[place] = sums[place] + sum;
            }
        }
        Ok(())
    }

    fn add_tile<T: Real>(&self, part: &mut Part<T>, rows: Rows) -> Result<()> {
        let reader = &mut part.reader;
        reader.read(rows);
        if self.tiled.weights.is_some() {
            let roots = reader.tile.column(self.tiled.width());
            with_simd!(|_| for (scale, &root) in part.row_scales.iter_mut().zip(roots) {
                *scale = if root > 0.0 { 1.0 / root } else { 1.0 };
            });
            reader.forget_roots();
        }
        if T::IS_DOUBLE_DOUBLE {
            reader.center(&self.shift);
        }
        let mut lookahead = reader.tile.upcoming;
        for (terms, first) in self.terms.iter().zip((0..).step_by(2)) {
            let tile = &reader.tile;
            let scales = &*part.row_scales;
            let out = (&mut part.residuals, first);
            match terms {
                Terms::One(terms) => {
                    let offsets = [self.offsets[first]];
                    compensated::combine(tile, terms, (offsets, scales), out, &mut lookahead);
                }
                Terms::Two(terms) => {
                    let offsets = [self.offsets[first], self.offsets[first + 1]];
                    compensated::combine(tile, terms, (offsets, scales), out, &mut lookahead);
                }
            }
        }
        part.inexact.clear();
        for r in 0..self.regressions.len() {
            if !matches!(self.scattered, Scattered::None) || !part.reader.low_parts().is_empty() {
                with_simd!(|_| self.complete_residuals(part, r, rows))?;
            }
            // An exact dependency leaves nothing to multiply.
            if self.weigh(part, r) {
                part.inexact.push(r);
                if !matches!(self.scattered, Scattered::None) || !part.reader.low_parts().is_empty()
                {
                    with_simd!(|_| self.add_scattered_products(part, r, rows))?;
                }
            }
        }
        compensated::add_products(
            &part.reader.tile,
            &self.product_columns,
            &part.residuals,
            &part.inexact,
            &mut part.lane_sums,
            &mut lookahead,
        );
        Ok(())
    }

    /// Adds to a regression's residuals the terms that the tile does not hold.
    #[inline(always)]
    fn complete_residuals<T: Real>(&self, part: &mut Part<T>, r: usize, rows: Rows) -> Result<()> {
        let regression = &self.regressions[r];
        let weights = &part.reader.weights()[..rows.len()];
        let (high, low) = part.residuals.parts_mut(r);
        let mut add = |i: usize, term: Dd| {
            let sum = Dd { hi: high[i], lo: low[i] }.loose_add(term);
            Dd { hi: high[i], lo: low[i] } = Dd::sum(sum.hi, sum.lo);
        };
        // Centring in double-double has put the low parts back already.
        for (j, parts) in part.reader.low_parts().iter().filter(|_| !T::IS_DOUBLE_DOUBLE) {
            let factor = regression.factor(self.places[*j]).hi;
            parts.iter().enumerate().for_each(|(i, &part)| add(i, Dd::product(factor, part)));
        }
        match self.scattered {
            Scattered::None => {}
            Scattered::Categories(categories) => {
                for category in categories {
                    let columns = category.columns();
                    let is_used = columns.len() > rows.len()
                        || columns.clone().any(|j| regression.factor(j).hi != 0.0);
                    for i in
                        (0..if is_used { rows.len() } else { 0 }).filter(|&i| weights[i] != 0.0)
                    {
                        let level = category.level(rows.get(i))?;
                        if level > 0 {
                            add(i, regression.factor(columns.start + level - 1));
                        }
                    }
                }
            }
            Scattered::Sparse(matrix) => {
                for i in (0..rows.len()).filter(|&i| weights[i] != 0.0) {
                    let mut sum = Dd::ZERO;
                    for (j, value) in matrix.row(rows.get(i)) {
                        let value = scaled(value, -self.moments.units.columns[j]);
                        sum = sum.add_product(regression.factor(j), Dd::from(value));
                    }
                    add(i, sum);
                }
            }
        }
        Ok(())
    }

    /// Sums a regression's squared residuals, and multiplies the residuals by their weights.
    /// Returns whether any is other than 0.
    fn weigh<T: Real>(&self, part: &mut Part<T>, r: usize) -> bool {
        let rows = part.residuals.rows();
        let weights = part.reader.weights();
        let (high, low) = part.residuals.parts_mut(r);
        high[rows..].fill(0.0);
        low[rows..].fill(0.0);
        let squares = with_simd!(|simd| {
            if T::IS_DOUBLE_DOUBLE {
                let mut squares = [Dd::ZERO; 4];
                for i in 0..high.len() {
                    let residual = Dd { hi: high[i], lo: low[i] };
                    let weighted = residual * Dd::from(weights[i]);
                    squares[i % 4] = squares[i % 4].add_product(weighted, residual);
                    (high[i], low[i]) = (weighted.hi, weighted.lo);
                }
                (squares[0] + squares[1]) + (squares[2] + squares[3])
            } else if self.tiled.weights.is_some() {
                // The low parts are not used from here on, so they can hold the plain residuals.
                low.copy_from_slice(high);
                high.iter_mut().zip(weights).for_each(|(residual, weight)| *residual *= weight);
                Dd::from(lane_dot(simd, high, low).sum())
            } else {
                Dd::from(lane_dot(simd, high, high).sum())
            }
        });
        let total = &mut part.sums[(r + 1) * (self.moments.features + 2) - 1];
        *total = *total + squares;
        squares.hi != 0.0
    }

    /// Adds the products of a regression's weighted residuals with what the tile does not hold.
    #[inline(always)]
    fn add_scattered_products<T: Real>(
        &self,
        part: &mut Part<T>,
        r: usize,
        rows: Rows,
    ) -> Result<()> {
        let features = self.moments.features;
        let sums = &mut part.sums[r * (features + 2)..][..features];
        let (high, low) = part.residuals.parts(r);
        let weighted =
            |i: usize| Dd { hi: high[i], lo: if T::IS_DOUBLE_DOUBLE { low[i] } else { 0.0 } };
        let nonzero = || (0..rows.len()).filter(|&i| high[i] != 0.0);
        for (j, parts) in part.reader.low_parts().iter().filter(|_| !T::IS_DOUBLE_DOUBLE) {
            if let Some(sum) = sums.get_mut(self.places[*j]) {
                nonzero().for_each(|i| *sum = *sum + Dd::product(high[i], parts[i]));
            }
        }
        match self.scattered {
            Scattered::None => {}
            Scattered::Categories(categories) => {
                for i in nonzero() {
                    for category in categories {
                        if let Some(dummy) = category.level(rows.get(i))?.checked_sub(1) {
                            let sum = &mut sums[category.first + dummy];
                            *sum = *sum + weighted(i);
                        }
                    }
                }
            }
            Scattered::Sparse(matrix) => {
                for i in nonzero() {
                    for (j, value) in matrix.row(rows.get(i)) {
                        let value = scaled(value, -self.moments.units.columns[j]);
                        sums[j] = sums[j].add_product(weighted(i), Dd::from(value));
                    }
                }
            }
        }
        Ok(())
    }

    /// For each regression, the sums of [`Part::sums`] over all the rows.
    fn run<T: Real>(&self) -> Result<Vec<Dd>> {
        let rows = self.tiled.rows.len();
        let width = self.tiled.width();
        let count = self.regressions.len();
        // A tile that serves few regressions stays in the first-level cache. A taller one spreads
        // the cost of fetching the sums of many.
        let height = if count > 4 { 128 } else { (2560 / (width + 1)).next_multiple_of(32) };
        let height = height.clamp(if self.tiled.x.is_row_major() { 32 } else { 64 }, 512);
        let lookups = match self.scattered {
            Scattered::None => 0,
            Scattered::Categories(categories) => categories.len(),
            Scattered::Sparse(matrix) => matrix.entries() / matrix.rows().max(1) + 1,
        };
        let row_cycles = (width + 3) * (count + 1) * T::PARTS.pow(2) / 2 + 12 * lookups * count;
        let cycles = rows.saturating_mul(row_cycles);
        let units = self.moments.units.select(self.places.iter().copied());
        let length = count * (self.moments.features + 2);
        let scratch = || {
            let reader = Reader::<T>::new(&self.tiled, &units, height)?;
            Ok(Part {
                residuals: Tile::new(reader.tile.rows(), count)?,
                row_scales: vec![1.0; reader.tile.padded_rows()],
                lane_sums: memory::with_capacity(count * self.product_columns.len())?,
                inexact: Vec::with_capacity(count),
                sums: memory::zeros(length)?,
                reader,
            })
        };
        let mut total = memory::zeros::<Dd>(length)?;
        threads::fold_in_order(
            // The last rows of the pass before this one may still be in the cache.
            self.tiled.rows.chunks(task_rows(rows, width, height, cycles)).rev(),
            cycles,
            scratch,
            |part, rows| self.add_rows(part, rows, height),
            |part| {
                with_simd!(|_| for (total, &own) in total.iter_mut().zip(&part.sums) {
                    *total = *total + own;
                });
                Ok(())
            },
        )?;
        Ok(total)
    }
}

/// Measures each regression on the rows that `moments` summarises, at precision `T`.
pub fn measure<T: Real>(
    data: &Data,
    moments: &Moments,
    regressions: &[Regression],
    centered: bool,
) -> Result<Vec<Residuals>> {
    let p = moments.features;
    let width = moments.width;
    let separated = data.x.separated(&moments.units);
    let no_columns = Table::new(data.x.rows());
    let (scattered, x, mut places) = match (&separated, data.x.as_sparse()) {
        (Some(parts), _) => {
            (Scattered::Categories(&parts.categories), &parts.others, parts.places.clone())
        }
        (None, Some(matrix)) => (Scattered::Sparse(matrix), &no_columns, Vec::new()),
        (None, None) => (Scattered::None, data.x, Vec::from_iter(0..p)),
    };
    places.extend(p..width);
    let mut shift = vec![0.0; width];
    if T::IS_DOUBLE_DOUBLE && centered {
        places.iter().for_each(|&j| shift[j] = moments.mean[j].hi);
    }
    // The norms of the columns about their means, and as the pass reads them.
    let root_weight = moments.weight.hi.sqrt();
    let spreads: Vec<f64> = (0..width).map(|j| moments.squares(j, true).sqrt()).collect();
    let magnitudes: Vec<f64> = (0..width)
        .map(|j| spreads[j] + root_weight * (moments.mean[j].hi - shift[j]).abs())
        .collect();
    let fitted_means: Vec<Dd> = with_simd!(|_| {
        let mut means = Vec::with_capacity(regressions.len());
        for regression in regressions {
            means.push(regression.constant + dot(regression.slopes, &moments.mean));
        }
        means
    });
    let norm_of = |(regression, &fitted_mean): (&Regression, &Dd)| {
        let bias = moments.mean[regression.column] - fitted_mean;
        regression.bound(&spreads) + root_weight * bias.hi.abs()
    };
    let margin = if T::IS_DOUBLE_DOUBLE { 0.0 } else { OFFSET_MARGIN };
    let offset_of = |regression: &Regression| {
        let bound = regression.bound(&magnitudes) + root_weight * regression.constant.hi.abs();
        margin * bound.max(f64::MIN_POSITIVE)
    };
    let mut product_columns = Vec::from_iter(0..x.columns());
    product_columns.resize((x.columns() + 1).next_multiple_of(4), places.len());
    let product_offset =
        |&j: &usize| margin * places.get(j).map_or(root_weight, |&place| magnitudes[place]);
    let mut pass = Pass {
        moments,
        regressions,
        scattered,
        tiled: Data { x, ..*data },
        shift: places.iter().map(|&j| shift[j]).collect(),
        terms: Vec::new(),
        offsets: regressions.iter().map(offset_of).collect(),
        norms: regressions.iter().zip(&fitted_means).map(norm_of).collect(),
        product_offsets: product_columns.iter().map(product_offset).collect(),
        product_columns,
        places,
    };
    let (pairs, rest) = regressions.as_chunks::<2>();
    let terms = pairs.iter().map(|pair| Terms::Two(pass.terms_of(pair)));
    pass.terms = terms.chain(rest.iter().map(|&last| Terms::One(pass.terms_of(&[last])))).collect();
    let sums = pass.run::<T>()?;

    // How much larger a feature is as the pass reads it than as the fit sees it.
    let magnification = (0..p)
        .filter(|&j| centered && spreads[j] > 0.0)
        .fold(1.0_f64, |most, j| most.max(magnitudes[j] / spreads[j]));
    let roundoff = if T::IS_DOUBLE_DOUBLE {
        PRECISE_ROUNDOFF
    } else {
        COMPENSATED_ROUNDOFF * (moments.rows as f64).sqrt()
    };
    let residuals_of = |(r, sums): (usize, &[Dd])| {
        let sum = sums[p];
        let raw_squares = sums[p + 1];
        let mut with_features = sums[..p].to_vec();
        let mean = sum / moments.weight;
        if centered {
            with_simd!(|_| for (j, product) in with_features.iter_mut().enumerate() {
                *product = product.add_product(Dd::from(shift[j]) - moments.mean[j], sum);
            });
        }
        let norm = raw_squares.hi.abs().sqrt();
        // At `f64` precision each residual is rounded before it is multiplied.
        let residual_error = roundoff * regressions[r].bound(&magnitudes) + T::ROUNDOFF * norm;
        Residuals {
            with_features,
            squares: if centered { raw_squares - mean * sum } else { raw_squares },
            column_mean: fitted_means[r] + mean,
            product_error: roundoff
                * magnification
                * if T::IS_DOUBLE_DOUBLE { norm } else { pass.norms[r] },
            residual_error,
            squares_error: residual_error * (2.0 * norm + residual_error)
                + 8.0 * T::ROUNDOFF * norm * norm,
        }
    };
    Ok(sums.chunks_exact(p + 2).enumerate().map(residuals_of).collect())
}
