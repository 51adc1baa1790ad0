//! The meat of a sandwich: the cross-products of each row's or cluster's scores.
//!
//! A score is a whitened row times its residual. In those coordinates the bread is the identity.

use super::deletion::delete_each;
use super::projection::{DecisiveRows, Projected, Projection};
use crate::fit::Fit;
use crate::fit::ladder::must_climb;
use crate::linalg::combine::combine;
use crate::linalg::gram::{Sink, gram};
use crate::numeric::real::{Real, add_multiple, dot};
use crate::numeric::simd::prefetch_coded;
use crate::runtime::{memory, threads};
use crate::table::{Data, Rows, Tile};
use crate::{Result, require};

/// Sums of scores, for each target.
pub struct Meat<'a, T> {
    /// The number of whitened coordinates.
    size: usize,
    /// Each slope, and then the intercept, as a combination of the whitened coordinates.
    pub(super) loadings: &'a [T],
    /// The upper triangle of a square matrix for each target.
    pub products: Vec<T>,
    /// In double-double only: each coefficient's variance as a sum of squares, which cannot cancel
    /// however much the rows' noise differs.
    pub variances: Vec<f64>,
}

/// What each whitened row is multiplied by to give its score.
#[derive(Clone, Copy)]
pub enum Residuals<'a> {
    /// Its residual, with the square divided by this power of one minus its leverage: 0, 1 or 2.
    OverSlack(i32),
    /// By row and target.
    Given(&'a [f64]),
}

struct UpperTriangle<'a, T> {
    size: usize,
    values: &'a mut [T],
}

impl<T: Real> Sink<T> for UpperTriangle<'_, T> {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: T) {
        self.values[i * self.size + j] = self.values[i * self.size + j] + product;
    }
}

/// One thread's room for scores, and for what each of them adds to each coefficient.
pub(super) struct Scores<T> {
    pub whitened: Tile<T>,
    by_coefficient: Tile<T>,
}

impl<'a, T: Real> Meat<'a, T> {
    pub fn new(fit: &Fit, loadings: &'a [T]) -> Result<Self> {
        let size = fit.parameters();
        let targets = fit.targets();
        let terms = if T::IS_DOUBLE_DOUBLE { fit.features() + 1 } else { 0 };
        let products = memory::zeros(targets * size * size)?;
        Ok(Self { size, loadings, products, variances: memory::zeros(targets * terms)? })
    }

    pub(super) fn scores(&self, height: usize) -> Result<Scores<T>> {
        let terms = if T::IS_DOUBLE_DOUBLE { self.loadings.len() / self.size } else { 0 };
        Ok(Scores {
            whitened: Tile::new(height, self.size)?,
            by_coefficient: Tile::new(height, terms)?,
        })
    }

    pub(super) fn add_scores(&mut self, target: usize, scores: &mut Scores<T>) -> Result<()> {
        let size = self.size;
        let terms = scores.by_coefficient.columns();
        let values = &mut self.products[target * size * size..][..size * size];
        gram(&scores.whitened, &mut UpperTriangle { size, values })?;
        if T::IS_DOUBLE_DOUBLE {
            combine(&scores.whitened, self.loadings, &mut scores.by_coefficient);
            for j in 0..terms {
                let changes = scores.by_coefficient.column(j);
                self.variances[target * terms + j] += with_simd!(|_| dot(changes, changes));
            }
        }
        Ok(())
    }

    /// Adds the scores that are a tile's whitened rows times `factors`.
    fn add_tile(
        &mut self,
        target: usize,
        room: &Projected<T>,
        factors: &[f64],
        scores: &mut Scores<T>,
    ) -> Result<()> {
        scores.whitened.set_rows(room.tile.rows());
        with_simd!(|_| for c in 0..self.size {
            if T::IS_DOUBLE_DOUBLE {
                for (i, &factor) in factors.iter().enumerate() {
                    scores.whitened.set(i, c, room.tile.get(i, c) * T::from(factor));
                }
            } else {
                let pairs = scores.whitened.column_mut(c).iter_mut().zip(room.tile.column(c));
                pairs.zip(factors).for_each(|((score, value), factor)| *score = value * factor);
            }
        });
        self.add_scores(target, scores)
    }

    /// Adds a multiple of other sums, and sets those to 0.
    pub fn take_from(&mut self, other: &mut Self, factor: f64) {
        with_simd!(|_| add_multiple(&mut self.products, T::from(factor), &other.products));
        add_multiple(&mut self.variances, factor, &other.variances);
        other.products.fill(T::ZERO);
        other.variances.fill(0.0);
    }

    /// Adds each row's score. Returns whether `T` was precise enough.
    pub fn add_rows(&mut self, fit: &Fit, data: &Data, residuals: Residuals) -> Result<bool> {
        let power = if let Residuals::OverSlack(power) = residuals { power } else { 0 };
        if let Residuals::Given(given) = residuals {
            require!(given.len() == data.x.rows() * fit.targets(), "each row needs its residuals");
        }
        let projection = Projection::<T>::new(fit, data, true)?;
        let q = self.size;
        let height = projection.height;
        let loadings = self.loadings;
        let decisive = DecisiveRows::new::<T>(fit)?;
        let scratch = || {
            let part = Self::new(fit, loadings)?;
            Ok((part.scores(height)?, projection.room()?, Vec::new(), part))
        };
        threads::fold_in_order(
            data.rows.chunks(projection.task_rows().max(1024)),
            projection.cycles(),
            scratch,
            |(scores, room, factors, part), rows| {
                for rows in rows.chunks(height) {
                    threads::check()?;
                    projection.apply(room, rows);
                    if power > 0 {
                        room.find_leverages(q);
                        decisive.find(room, rows);
                    }
                    for target in 0..fit.targets() {
                        factors.clear();
                        factors.extend_from_slice(room.tile.column(q + target));
                        if let Residuals::Given(given) = residuals {
                            for (i, factor) in factors[..rows.len()].iter_mut().enumerate() {
                                *factor = given[rows.get(i) * fit.targets() + target];
                            }
                        }
                        with_simd!(|_| for i in 0..if power > 0 { factors.len() } else { 0 } {
                            let slack = room.slack(i);
                            let divisor = if power == 1 { slack.sqrt() } else { slack };
                            let is_usable = slack >= decisive.least_slack;
                            factors[i] = if is_usable { factors[i] / divisor } else { 0.0 };
                        });
                        part.add_tile(target, room, factors, scores)?;
                    }
                }
                Ok(())
            },
            |(.., part)| {
                self.take_from(part, 1.0);
                Ok(())
            },
        )?;
        if must_climb::<T>(decisive.are_ordinary()) {
            return Ok(false);
        }
        self.add_decisive_rows(fit, data, &projection, decisive.into_rows(), power)?;
        Ok(true)
    }

    fn add_decisive_rows(
        &mut self,
        fit: &Fit,
        data: &Data,
        projection: &Projection<T>,
        rows: Vec<usize>,
        power: i32,
    ) -> Result<()> {
        for deleted in delete_each(fit, data, 0.0, rows)?.chunks(projection.height) {
            let mut room = projection.room()?;
            let mut scores = self.scores(projection.height)?;
            let rows: Vec<usize> = deleted.iter().map(|own| own.row).collect();
            projection.apply(&mut room, Rows::List(&rows));
            for target in 0..fit.targets() {
                let mut factors = vec![0.0; room.tile.padded_rows()];
                for (factor, own) in factors.iter_mut().zip(deleted) {
                    // A row of leverage 1 has no residual to show its variance, so it gets the
                    // pooled one.
                    *factor = if own.root_slack > 0.0 {
                        own.root_weight * own.errors[target] * own.root_slack.powi(2 - power)
                    } else {
                        fit.residual_variance(target).sqrt()
                    };
                }
                self.add_tile(target, &room, &factors, &mut scores)?;
            }
        }
        Ok(())
    }

    /// Adds each cluster's score. Rows with a negative code must be absent.
    pub fn add_clusters(&mut self, fit: &Fit, data: &Data, codes: &[i32]) -> Result<()> {
        let projection = Projection::<T>::new(fit, data, true)?;
        let q = self.size;
        let targets = fit.targets();
        let height = projection.height;
        let clusters = codes.iter().max().map_or(0, |&last| last.max(0) as usize + 1);
        memory::check_matrix::<T>(clusters, targets * q)?;
        let mut sums = memory::zeros::<T>(targets * clusters * q)?;
        threads::fold_in_order(
            data.rows.chunks(height),
            projection.cycles(),
            || Ok((projection.room()?, Rows::first(0))),
            |(room, own_rows), rows| {
                *own_rows = rows;
                projection.apply(room, rows);
                Ok(())
            },
            |(room, rows)| {
                with_simd!(
                    |_| for (target, sums) in sums.chunks_exact_mut(clusters * q).enumerate() {
                        for i in 0..rows.len() {
                            prefetch_coded(sums, q, codes, rows.get(i));
                            let Ok(cluster) = usize::try_from(codes[rows.get(i)]) else { continue };
                            let residual = room.tile.get(i, q + target);
                            for (sum, value) in
                                sums[cluster * q..][..q].iter_mut().zip(room.tile.row(i))
                            {
                                *sum = sum.add_product(residual, value);
                            }
                        }
                    }
                );
                Ok(())
            },
        )?;
        let mut scores = self.scores(height)?;
        for (target, sums) in sums.chunks_exact(clusters * q).enumerate() {
            for sums in sums.chunks(height * q) {
                threads::check()?;
                scores.whitened.values_mut().fill(0.0);
                scores.whitened.set_rows(sums.len() / q);
                for (i, sums) in sums.chunks_exact(q).enumerate() {
                    sums.iter().enumerate().for_each(|(c, &sum)| scores.whitened.set(i, c, sum));
                }
                self.add_scores(target, &mut scores)?;
            }
        }
        Ok(())
    }
}
