//! The step that all work on rows shares: centre a tile and take linear combinations of it.

use crate::fit::{Fit, Objective, Precision, Squares};
use crate::linalg::combine::combine_triangle;
use crate::numeric::real::{Dd, Real};
use crate::numeric::thresholds::{
    DERIVED_PROMISE, FLOAT_SLACK, MOST_QUIET_ROWS, PRECISE_SLACK, QUIET_RESIDUAL,
};
use crate::runtime::{memory, threads};
use crate::solvers::normal;
use crate::table::{Data, Reader, Rows, Tile};
use crate::{Result, require};
use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Columns, each times the root of the row's weight: first the whitened features and intercept if
/// asked for, then for each target its residual, or its prediction if the data has no targets.
/// Whitened predictions end with the remainder of each dependent column.
pub struct Projection<'a, T> {
    fit: &'a Fit,
    data: Data<'a>,
    shift: Vec<f64>,
    weights: Vec<T>,
    /// How many leading features each whitened column draws on.
    reaches: Vec<usize>,
    /// The number of whitened columns.
    pub whitened: usize,
    pub height: usize,
}

/// One thread's room for a [`Projection`].
pub struct Projected<'a, T> {
    pub reader: Reader<'a, T>,
    pub tile: Tile<T>,
    /// The leverage of each row, after [`Self::find_leverages`].
    pub leverages: Vec<T>,
}

impl<'a, T: Real> Projection<'a, T> {
    pub fn new(fit: &'a Fit, data: &Data<'a>, whiten: bool) -> Result<Self> {
        let p = fit.features();
        let targets = fit.targets();
        let width = data.width();
        require!(
            data.features() == p,
            "X has {} features, but the model expects {p}",
            data.features()
        );
        require!(
            [0, targets].contains(&data.targets()),
            "y has {} columns, but the model has {targets} targets",
            data.targets()
        );
        let center = &fit.coefficients.center;
        let whitened = if whiten { fit.parameters() } else { 0 };
        // The shift and the lists below grow with the features too.
        memory::probe(if p > 1 << 16 { 64 * p } else { 0 })?;
        let dependent =
            if whiten && width == p { fit.bread()?.remainder_rows(false)? } else { Vec::new() };
        let mut weights =
            memory::zeros::<T>((whitened + targets + dependent.len() / p.max(1)) * (width + 1))?;
        let mut rows = weights.chunks_exact_mut(width + 1);
        // The tile is shifted by the high parts of the centre. The column of ones takes the rest.
        let fill = |row: &mut [T], combination: &[Dd], constant: Dd| {
            let mut rest = 0.0;
            for ((weight, &value), center) in row.iter_mut().zip(combination).zip(center) {
                (*weight, rest) = (T::from_dd(value), rest + value.hi * center.lo);
            }
            row[width] = T::from_dd(constant - Dd::from(rest));
        };
        let mut reaches = Vec::new();
        if whiten {
            for (combination, row) in
                fit.bread()?.whitening()?.chunks_exact(p.max(1)).zip(rows.by_ref())
            {
                fill(row, combination, Dd::ZERO);
                reaches.push(
                    combination.iter().rposition(|value| value.hi != 0.0).map_or(0, |j| j + 1),
                );
            }
            for row in rows.by_ref().take(fit.coefficients.has_intercept.into()) {
                fill(row, &[], Dd::from(1.0) / fit.sample.weight.sqrt());
                reaches.push(0);
            }
        }
        for (target, row) in rows.by_ref().take(targets).enumerate() {
            if width == p {
                fill(row, fit.coefficients.slopes_of(target), center[p + target]);
            } else {
                fill(row, fit.coefficients.slopes_of(target), Dd::from(center[p + target].lo));
                row.iter_mut().for_each(|weight| *weight = -*weight);
                row[p + target] = T::from(1.0);
            }
        }
        dependent
            .chunks_exact(p.max(1))
            .zip(rows)
            .for_each(|(combination, row)| fill(row, combination, Dd::ZERO));
        let shift = center[..width].iter().map(|value| value.hi).collect();
        let height = Reader::<T>::streaming_rows(data)
            .max(if whiten { 128 } else { 0 })
            .min(data.rows.len())
            .max(1);
        Ok(Self { fit, data: *data, shift, weights, reaches, whitened, height })
    }

    pub fn room(&self) -> Result<Projected<'a, T>> {
        Ok(Projected {
            reader: Reader::new(&self.data, &self.fit.coefficients.units, self.height)?,
            tile: Tile::new(self.height, self.weights.len() / (self.data.width() + 1))?,
            leverages: Vec::new(),
        })
    }

    /// A rough cost of projecting every row.
    pub fn cycles(&self) -> usize {
        self.data
            .rows
            .len()
            .saturating_mul((self.data.width() + self.weights.len() / 12) * T::PARTS.pow(3))
    }

    /// The rows of one task, in whole tiles.
    pub fn task_rows(&self) -> usize {
        self.height * ((1 << 20) / (self.weights.len() * self.height)).clamp(1, 16)
    }

    pub fn apply(&self, room: &mut Projected<'a, T>, rows: Rows) {
        room.reader.read(rows);
        room.reader.center(&self.shift);
        combine_triangle(&room.reader.tile, &self.weights, &self.reaches, &mut room.tile);
    }

    /// Projects every tile and has `write` fill its share of `out`, which has the same number of
    /// values for each row.
    pub fn map_rows<Scratch>(
        &self,
        out: &mut [f64],
        scratch: impl Fn() -> Result<Scratch> + Sync,
        write: impl Fn(&mut Projected<'a, T>, &mut Scratch, Rows, &mut [f64]) + Sync,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let per_row = out.len() / self.data.rows.len();
        let step = self.task_rows();
        let tasks = self.data.rows.chunks(step).zip(out.chunks_mut(step * per_row));
        threads::for_each(
            tasks,
            self.cycles(),
            || Ok((self.room()?, scratch()?)),
            |(room, scratch), (rows, out)| {
                for (rows, out) in
                    rows.chunks(self.height).zip(out.chunks_mut(self.height * per_row))
                {
                    self.apply(room, rows);
                    write(room, scratch, rows, out);
                }
                Ok(())
            },
        )
    }
}

impl<T: Real> Projected<'_, T> {
    /// Sums the squares of the first `whitened` columns in each row.
    pub fn find_leverages(&mut self, whitened: usize) {
        self.leverages.clear();
        self.leverages.resize(self.tile.padded_rows(), T::ZERO);
        let values = &self.tile.values()[..whitened * self.tile.pitch()];
        let pitch = self.tile.pitch();
        with_simd!(|_| for (block, leverages) in
            self.leverages.as_chunks_mut::<8>().0.iter_mut().enumerate()
        {
            let mut sums = [T::ZERO; 8];
            for column in values.chunks_exact(pitch) {
                let (hi, lo) = (
                    &column[8 * block..][..8],
                    &column[(T::PARTS - 1) * pitch / 2 + 8 * block..][..8],
                );
                for i in 0..8 {
                    let value = T::from_dd(Dd { hi: hi[i], lo: lo[i] });
                    sums[i] = sums[i].add_product(value, value);
                }
            }
            *leverages = sums;
        });
    }

    /// One minus a row's leverage.
    #[inline(always)]
    pub fn slack(&self, row: usize) -> f64 {
        (T::from(1.0) - self.leverages[row]).to_f64()
    }

    /// Copies as many leading columns as `out` has, at its precision.
    pub fn copy_into<U: Real>(&self, out: &mut Tile<U>) {
        out.set_rows(self.tile.rows());
        for c in 0..out.columns() {
            let ((high, low), (own_high, own_low)) = (out.parts_mut(c), self.tile.parts(c));
            high.copy_from_slice(own_high);
            if U::IS_DOUBLE_DOUBLE && T::IS_DOUBLE_DOUBLE {
                low.copy_from_slice(own_low);
            }
        }
    }
}

/// Collects the rows that need a fit of their own: see [`super::deletion`].
pub struct DecisiveRows {
    /// One minus a leverage has too few digits below this.
    pub least_slack: f64,
    has_high_leverage: AtomicBool,
    /// For each target, the size below which a residual is quiet.
    quiet_sizes: Vec<f64>,
    /// How many more quiet residuals `f64` may meet.
    spare_quiet: AtomicIsize,
    rows: Mutex<Vec<usize>>,
}

impl DecisiveRows {
    pub fn new<T: Real>(fit: &Fit) -> Result<Self> {
        let error = fit.bread()?.leverage_error::<T>() / DERIVED_PROMISE;
        // A residual shrinks with the slack, and carries the rounding of the whole target.
        let target_to_residual = fit.squares.iter().filter(|sums| sums.residual > 0.0);
        let ratio = target_to_residual.map(|sums| sums.total() / sums.residual).fold(1.0, f64::max);
        let least_slack = if T::IS_DOUBLE_DOUBLE {
            (10.0 * error * ratio.sqrt()).clamp(PRECISE_SLACK, 0.5)
        } else {
            error.max(FLOAT_SLACK)
        };
        let quiet_size =
            |sums: &Squares| QUIET_RESIDUAL * (sums.total() / fit.sample.weight.hi).sqrt();
        Ok(Self {
            least_slack,
            has_high_leverage: false.into(),
            quiet_sizes: fit
                .squares
                .iter()
                .filter(|_| !T::IS_DOUBLE_DOUBLE)
                .map(quiet_size)
                .collect(),
            spare_quiet: ((MOST_QUIET_ROWS * fit.sample.rows as f64) as isize).into(),
            rows: Mutex::default(),
        })
    }

    /// Looks through a tile whose leverages have been found.
    pub fn find<T: Real>(&self, room: &Projected<T>, rows: Rows) {
        let roots = room.reader.tile.column(room.reader.tile.columns() - 1);
        let first = room.tile.columns() - self.quiet_sizes.len();
        for (column, size) in (first..).zip(&self.quiet_sizes) {
            let pairs = room.tile.column(column).iter().zip(roots);
            let quiet =
                with_simd!(|_| pairs.filter(|&(own, root)| own.abs() < size * root).count());
            if quiet > 0 {
                self.spare_quiet.fetch_sub(quiet as isize, Relaxed);
            }
        }
        let most = 1.0 - 2.0 * self.least_slack.max(f64::EPSILON);
        if with_simd!(|_| room.leverages.iter().fold(false, |any, h| any | (h.to_f64() > most))) {
            for i in (0..rows.len()).filter(|&i| room.slack(i) < self.least_slack) {
                self.has_high_leverage.store(true, Relaxed);
                self.add(rows.get(i));
            }
        }
    }

    pub fn add(&self, row: usize) {
        self.rows.lock().unwrap_or_else(PoisonError::into_inner).push(row);
    }

    /// Whether no leverage was near 1, and few residuals were quiet.
    pub fn are_ordinary(&self) -> bool {
        !self.has_high_leverage.load(Relaxed) && self.spare_quiet.load(Relaxed) >= 0
    }

    pub fn into_rows(self) -> Vec<usize> {
        let mut rows = self.rows.into_inner().unwrap_or_else(PoisonError::into_inner);
        rows.sort_unstable();
        rows.dedup();
        rows
    }
}

impl Fit {
    /// The rung of the ladder at which work on rows starts.
    pub(crate) fn row_precision(&self) -> Precision {
        let suits_float = self.covariance.as_ref().is_none_or(|own| {
            let mut meat = own.robust.iter().flat_map(|robust| &robust.meat);
            own.bread.row_error.is_finite() && meat.all(|entry| entry.lo == 0.0)
        });
        if suits_float { Precision::Float } else { Precision::DoubleDouble }
    }

    /// This least-squares fit, or one of the same rows whose bread is as precise as `T`.
    pub(crate) fn at_precision<T: Real>(&self, data: &Data) -> Result<Cow<'_, Self>> {
        if !T::IS_DOUBLE_DOUBLE || self.accuracy.precision == Precision::DoubleDouble {
            return Ok(Cow::Borrowed(self));
        }
        let objective = Objective {
            omits_dependent: self.rank.omits_dependent,
            ..Objective::new(self.coefficients.has_intercept, 0.0, data.targets())
        };
        let mut fit = normal::fit_rows_from(Precision::DoubleDouble, data, &[objective])?;
        // Fixed effects may have taken degrees of freedom that the data does not show.
        let absorbed =
            self.sample.rows.saturating_sub(self.parameters() as u64 + self.residual_freedom);
        fit.set_residual_freedom(fit.residual_freedom.saturating_sub(absorbed));
        Ok(Cow::Owned(fit))
    }
}
