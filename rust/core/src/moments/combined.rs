//! The rows of the columns that [`super::Moments::combined`] summarises.

use super::Combination;
use crate::Result;
use crate::linalg::combine::combine;
use crate::numeric::Units;
use crate::numeric::real::Dd;
use crate::runtime::{memory, threads};
use crate::table::{Block, Data, Dense, Reader, Table, Tile};

const TASK_ROWS: usize = 1 << 13;

/// Some combinations of the columns of `[X y]`, in double-double so that offsets cost no digits.
pub(crate) struct Combined<'a> {
    data: &'a Data<'a>,
    combinations: &'a [Combination],
    /// The high and low parts of each that is not simply a column.
    computed: Vec<[Vec<f64>; 2]>,
}

impl<'a> Combined<'a> {
    pub fn new(data: &'a Data<'a>, combinations: &'a [Combination]) -> Result<Self> {
        let rows = data.x.rows();
        let width = data.width();
        let mixed = Vec::from_iter(combinations.iter().filter(|own| own.as_column().is_none()));
        let mut weights = memory::zeros::<Dd>(mixed.len() * (width + 1))?;
        let mut computed = Vec::new();
        for (own, weights) in mixed.iter().zip(weights.chunks_exact_mut(width + 1)) {
            own.parts.iter().for_each(|&(j, factor)| weights[j] = weights[j] + factor);
            weights[width] = own.constant;
            computed.push([memory::zeros(rows)?, memory::zeros(rows)?]);
        }
        let mut pieces: Vec<_> =
            computed.iter_mut().flatten().map(|part| part.chunks_mut(TASK_ROWS)).collect();
        let chunks =
            data.rows.chunks(TASK_ROWS).take(if mixed.is_empty() { 0 } else { usize::MAX });
        let tasks =
            chunks.map(|rows| (rows, Vec::from_iter(pieces.iter_mut().flat_map(Iterator::next))));
        let unweighted = Data { weights: None, ..*data };
        let units = Units::plain(width);
        let height = Reader::<Dd>::streaming_rows(data);
        let scratch = || {
            Ok((Reader::<Dd>::new(&unweighted, &units, height)?, Tile::new(height, mixed.len())?))
        };
        threads::for_each(
            tasks,
            4 * rows * weights.len(),
            scratch,
            |(reader, tile), (rows, mut out)| {
                for (index, rows) in rows.chunks(height).enumerate() {
                    reader.read(rows);
                    reader.restore_low_parts();
                    combine(&reader.tile, &weights, tile);
                    for (at, out) in out.iter_mut().enumerate() {
                        let (high, low) = tile.parts(at / 2);
                        let part = if at % 2 == 0 { high } else { low };
                        out[index * height..][..rows.len()].copy_from_slice(&part[..rows.len()]);
                    }
                }
                Ok(())
            },
        )?;
        Ok(Self { data, combinations, computed })
    }

    pub fn table(&self) -> Result<Table<'_>> {
        let mut table = Table::new(self.data.x.rows());
        let mut computed = self.computed.iter();
        let p = self.data.features();
        let is_next = |a: &Combination, b: &Combination| {
            a.as_column().zip(b.as_column()).is_some_and(|(a, b)| a + 1 == b && b != p)
        };
        for run in self.combinations.chunk_by(is_next) {
            match run[0].as_column() {
                Some(j) if j < p => table.append(self.data.x, j..j + run.len())?,
                Some(j) => table.append(self.data.y, j - p..j - p + run.len())?,
                None => {
                    let [high, low] = computed.next().expect("each combination was computed");
                    table.push(Block::Split(Dense::from_rows(high, 1), low))?;
                }
            }
        }
        Ok(table)
    }
}
