//! The forms in which columns of a table are stored.

use super::{Dense, Kind, Rows, Sparse};
use crate::{Result, require};

/// Neighbouring columns that are stored together.
#[derive(Clone, Debug)]
pub enum Block<'a> {
    Dense(Dense<'a>),
    /// One column in pieces, as Arrow keeps it, each with the row at which it ends.
    Pieces(Vec<(usize, Dense<'a>)>),
    /// One column of `f64`, and what rounding took from each value.
    Split(Dense<'a>, &'a [f64]),
    /// A 0/1 column for each level but the first. A negative code is a missing value.
    Category {
        codes: &'a [i32],
        levels: usize,
    },
    /// The same columns, each times a number for each row: a slope for each level.
    Slopes {
        codes: &'a [i32],
        levels: usize,
        values: &'a [f64],
    },
    Sparse(Sparse<'a>),
}

impl<'a> Block<'a> {
    pub fn pieces(pieces: impl IntoIterator<Item = Dense<'a>>) -> Result<Self> {
        let mut ends = Vec::new();
        for piece in pieces {
            require!(piece.columns() == 1, "the pieces of a column must be one-dimensional");
            ends.push((ends.last().map_or(0, |&(end, _)| end) + piece.rows(), piece));
        }
        Ok(Self::Pieces(ends))
    }

    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(dense) => (dense.rows(), dense.columns()),
            Self::Split(high, low) => (high.rows().min(low.len()), high.columns()),
            Self::Pieces(pieces) => (pieces.last().map_or(0, |&(end, _)| end), 1),
            Self::Category { codes, levels } => (codes.len(), levels.saturating_sub(1)),
            Self::Slopes { codes, levels, values } => {
                (codes.len().min(values.len()), levels.saturating_sub(1))
            }
            Self::Sparse(sparse) => (sparse.rows(), sparse.columns),
        }
    }

    pub(super) fn rounding(&self) -> f64 {
        match self {
            Self::Dense(dense) => dense.kind().rounding(),
            Self::Pieces(pieces) => {
                pieces.iter().map(|(_, piece)| piece.kind().rounding()).fold(0.0, f64::max)
            }
            Self::Split(..) | Self::Category { .. } => 0.0,
            Self::Slopes { .. } => Kind::F64.rounding(),
            Self::Sparse(sparse) => sparse.rounding,
        }
    }

    /// Whether a value as large as `magnitude` may hold more than its nearest `f64` does.
    pub(super) fn exceeds_f64(&self, magnitude: impl Fn() -> f64) -> bool {
        let is_long = |dense: &Dense| matches!(dense.kind(), Kind::I64 | Kind::U64);
        let long = match self {
            Self::Split(..) => return true,
            Self::Dense(dense) => is_long(dense),
            Self::Pieces(pieces) => pieces.iter().any(|(_, piece)| is_long(piece)),
            Self::Category { .. } | Self::Slopes { .. } | Self::Sparse(_) => false,
        };
        long && magnitude() >= (1_u64 << 53) as f64
    }

    /// What reading a value as `f64` takes from it.
    pub(super) fn low_part(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::Split(_, low) => low[row],
            Self::Dense(dense) => dense.low_part(row, column),
            Self::Pieces(pieces) => {
                let (end, piece) = pieces[pieces.partition_point(|&(end, _)| end <= row)];
                piece.low_part(row + piece.rows() - end, 0)
            }
            Self::Category { .. } | Self::Slopes { .. } | Self::Sparse(_) => 0.0,
        }
    }

    pub(super) fn load(&self, rows: Rows, out: &mut [f64], pitch: usize) {
        match self {
            Self::Dense(dense) | Self::Split(dense, _) => dense.load(rows, out, pitch),
            Self::Sparse(sparse) => sparse.load(rows, out, pitch),
            Self::Pieces(pieces) => {
                let mut done = 0;
                while done < rows.len() {
                    let row = rows.get(done);
                    let (end, piece) = pieces[pieces.partition_point(|&(end, _)| end <= row)];
                    let run = if let Rows::Span { .. } = rows { rows.len() - done } else { 1 };
                    let start = row + piece.rows() - end;
                    let run = run.min(end - row);
                    piece.load(Rows::Span { start, end: start + run }, &mut out[done..], pitch);
                    done += run;
                }
            }
            Self::Category { codes, .. } => self.load_levels(codes, |_| 1.0, rows, out, pitch),
            Self::Slopes { codes, values, .. } => {
                self.load_levels(codes, |row| values[row], rows, out, pitch);
            }
        }
    }

    /// Writes each row's `value` in the column of its level, and 0 in the others.
    fn load_levels(
        &self,
        codes: &[i32],
        value: impl Fn(usize) -> f64,
        rows: Rows,
        out: &mut [f64],
        pitch: usize,
    ) {
        let columns = self.shape().1;
        // Comparing is quicker than scattering while the levels are few.
        if let (Rows::Span { start, end }, ..=4) = (rows, columns) {
            let codes = &codes[start..end];
            with_simd!(|_| for j in 0..columns {
                for ((out, &code), row) in out[j * pitch..].iter_mut().zip(codes).zip(start..) {
                    let own = value(row) * if code == j as i32 + 1 { 1.0 } else { 0.0 };
                    *out = if code as u32 <= columns as u32 { own } else { f64::NAN };
                }
            });
            return;
        }
        (0..columns).for_each(|j| out[j * pitch..][..rows.len()].fill(0.0));
        for i in 0..rows.len() {
            let row = rows.get(i);
            match usize::try_from(codes[row]) {
                Ok(0) if value(row).is_finite() => {}
                Ok(level) if level <= columns && value(row).is_finite() => {
                    out[(level - 1) * pitch + i] = value(row);
                }
                _ => (0..columns).for_each(|j| out[j * pitch + i] = f64::NAN),
            }
        }
    }
}
