//! Products with a sparse matrix less its columns' means, which is never formed.

use super::deferred::Deferred;
use crate::Result;
use crate::fit::check_present;
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real};
use crate::runtime::memory;
use std::array::from_fn as lanes;

pub struct Centered<'a> {
    pub rows: &'a Deferred,
    pub intercept: bool,
    /// The summary of the targets alone.
    pub targets: Moments,
    /// Each column's weighted mean, or 0 without an intercept, and its sum of squares about that.
    pub means: Vec<Dd>,
    pub squares: Vec<f64>,
}

impl<'a> Centered<'a> {
    /// `None` if the magnitudes are so extreme that they need units.
    pub fn new(rows: &'a Deferred) -> Result<Option<Self>> {
        let Deferred { x, weights, .. } = rows;
        check_present(x.rows() as u64)?;
        let intercept = rows.objectives[0].intercept;
        let targets = rows.with_data(false, Moments::from_data)?;
        let mut means = memory::zeros::<Dd>(x.columns())?;
        if intercept {
            let shares =
                memory::collect(weights.iter().map(|&own| [Dd::from(own) / targets.weight]))?;
            x.transposed_times(&shares, means.as_chunks_mut().0)?;
        }
        // For each column, its entries' squares about its mean, and their weight.
        let mut sums = memory::zeros::<[f64; 2]>(x.columns())?;
        let mut is_ordinary = targets.units.is_plain();
        with_simd!(|_| for (row, &weight) in weights.iter().enumerate() {
            for (j, value) in x.row(row) {
                let gap = (value - means[j].hi) - means[j].lo;
                sums[j] = [sums[j][0] + weight * gap * gap, sums[j][1] + weight];
                is_ordinary &= value == 0.0 || Units::is_ordinary(value.abs());
            }
        });
        // Summed as the columns' are, this equals the weight of one that has an entry in each row.
        let total = weights.iter().fold(0.0, |sum, weight| sum + weight);
        let squares = |(&[squares, weight], mean): (&[f64; 2], &Dd)| {
            let squares = squares + (total - weight).max(0.0) * mean.hi * mean.hi;
            let noise = total * (x.rows() as f64 * Dd::ROUNDOFF * 30.0 * mean.hi).powi(2);
            if squares > noise { squares } else { 0.0 }
        };
        let squares = memory::collect(sums.iter().zip(&means).map(squares))?;
        Ok(is_ordinary.then_some(Self { rows, intercept, targets, means, squares }))
    }

    pub fn target_mean(&self, target: usize) -> Dd {
        if self.intercept { self.targets.mean[target] } else { Dd::ZERO }
    }

    pub fn target_squares(&self, target: usize) -> f64 {
        self.targets.squares(target, self.intercept)
    }

    /// A target's value less its mean.
    #[inline(always)]
    pub fn deviation(&self, target: usize, row: usize) -> Dd {
        let [high, low] = &self.rows.targets[target];
        Dd { hi: high[row], lo: low[row] } - self.target_mean(target)
    }

    /// The largest ratio of a column's norm to that about its mean. Rounding grows by as much.
    pub fn magnification(&self) -> f64 {
        let weight = self.targets.weight.hi;
        let columns = self.means.iter().zip(&self.squares).filter(|(_, squares)| **squares > 0.0);
        let ratios = columns.map(|(mean, squares)| weight * mean.hi * mean.hi / squares);
        (1.0 + ratios.fold(0.0, f64::max)).sqrt()
    }

    fn means_times<T: Real, const L: usize>(&self, v: &[[T; L]]) -> [T; L] {
        const SUMS: usize = 8;
        let (blocks, rest) = v.as_chunks::<SUMS>();
        let (mean_blocks, other_means) = self.means.as_chunks::<SUMS>();
        with_simd!(|_| {
            let mut sums = [[T::ZERO; L]; SUMS];
            let mut add = |values: &[[T; L]], means: &[Dd]| {
                for ((sum, own), &mean) in sums.iter_mut().zip(values).zip(means) {
                    for lane in 0..L {
                        sum[lane] = sum[lane].add_product(own[lane], T::from_dd(mean));
                    }
                }
            };
            for (values, means) in blocks.iter().zip(mean_blocks) {
                add(values, means);
            }
            add(rest, other_means);
            lanes(|lane| sums.iter().fold(T::ZERO, |total, sum| total + sum[lane]))
        })
    }

    /// Writes `(X − means)·v`.
    pub fn times<T: Real>(&self, v: &[[T; 1]], out: &mut [[T; 1]]) -> Result<()> {
        self.rows.x.times(v, out)?;
        let [offset] = self.means_times(v);
        out.iter_mut().for_each(|[out]| *out = *out - offset);
        Ok(())
    }

    /// Writes `(X − means)ᵀ·u`, with 0 for a constant column. `u` gives each row's entry, and any
    /// other numbers, whose totals are returned.
    pub fn transposed_times<T: Real, const L: usize>(
        &self,
        u: impl Fn(usize) -> ([T; L], [f64; L]) + Sync,
        out: &mut [[T; L]],
    ) -> Result<[f64; L]> {
        let (sum, others) = self.rows.x.sum_rows(u, out)?;
        with_simd!(|_| for ((out, &mean), &squares) in
            out.iter_mut().zip(&self.means).zip(&self.squares)
        {
            let centered = lanes(|lane| out[lane].add_product(-sum[lane], T::from_dd(mean)));
            *out = if squares > 0.0 { centered } else { [T::ZERO; L] };
        });
        Ok(others)
    }

    /// Writes `(X − means)ᵀ·W·r` and returns `rᵀWr`, where `r` is `(X − means)·v` less `given`. With no
    /// `v`, it is taken as 0.
    pub fn excess<T: Real, const L: usize>(
        &self,
        v: Option<&[[T; L]]>,
        given: impl Fn(usize) -> [T; L] + Sync,
        out: &mut [[T; L]],
    ) -> Result<[f64; L]> {
        let Deferred { x, weights, .. } = self.rows;
        let offsets = v.map_or([T::ZERO; L], |v| self.means_times(v));
        self.transposed_times(
            #[inline(always)]
            |row| {
                let fitted = match v {
                    Some(v) => x.row_times(row, v),
                    None => [T::ZERO; L],
                };
                let given = given(row);
                let excess: [T; L] = lanes(|lane| fitted[lane] - offsets[lane] - given[lane]);
                let weighted: [T; L] = lanes(|lane| excess[lane] * T::from(weights[row]));
                (weighted, lanes(|lane| weighted[lane].to_f64() * excess[lane].to_f64()))
            },
            out,
        )
    }
}
