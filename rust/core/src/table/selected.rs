//! Some columns of a table. Numbers stay where they are; codes and sparse entries are copied.

use super::{Block, Rows, SparseRows, Table};
use crate::Result;
use crate::runtime::memory;

enum Part<'a> {
    Borrowed(Block<'a>),
    /// The chosen levels are numbered from 1, and the others join the baseline.
    Levels {
        codes: Vec<i32>,
        levels: usize,
        values: Option<&'a [f64]>,
    },
    Sparse(SparseRows),
}

pub(crate) struct Selected<'a> {
    rows: usize,
    parts: Vec<Part<'a>>,
    fill: Vec<f64>,
}

/// For each of a block's columns, its place among the chosen ones, or -1.
fn places(chosen: &[usize], columns: usize) -> Result<Vec<i32>> {
    let mut places = memory::repeated(-1, columns)?;
    chosen.iter().zip(0..).for_each(|(&j, place)| places[j] = place);
    Ok(places)
}

fn chosen_levels<'a>(
    (codes, levels): (&[i32], usize),
    values: Option<&'a [f64]>,
    chosen: &[usize],
) -> Result<Part<'a>> {
    let places = places(chosen, levels - 1)?;
    let recoded = |&code: &i32| match code {
        0 => 0,
        _ => places.get((code as usize).wrapping_sub(1)).map_or(-1, |place| place + 1),
    };
    let codes = memory::collect(codes.iter().map(recoded))?;
    Ok(Part::Levels { codes, levels: chosen.len() + 1, values })
}

impl<'a> Selected<'a> {
    /// `columns` must be increasing.
    pub fn new(table: &Table<'a>, mut columns: &[usize]) -> Result<Self> {
        let fill = columns.iter().filter_map(|&j| table.fill.get(j).copied()).collect();
        let mut selected = Self { rows: table.rows, parts: Vec::new(), fill };
        let mut first = 0;
        for block in &table.blocks {
            let own = first..first + block.shape().1;
            let taken = columns.split_off(..columns.partition_point(|j| own.contains(j)));
            let chosen: Vec<usize> = taken.unwrap_or_default().iter().map(|j| j - first).collect();
            first = own.end;
            match *block {
                _ if chosen.is_empty() => {}
                Block::Dense(dense) => {
                    let runs = chosen.chunk_by(|a, b| a + 1 == *b);
                    let runs = runs.map(|run| dense.columns_in(run[0]..run[0] + run.len()));
                    selected.parts.extend(runs.map(Block::Dense).map(Part::Borrowed));
                }
                Block::Pieces(_) | Block::Split(..) => {
                    selected.parts.push(Part::Borrowed(block.clone()))
                }
                Block::Category { codes, levels } => {
                    selected.parts.push(chosen_levels((codes, levels), None, &chosen)?);
                }
                Block::Slopes { codes, levels, values } => {
                    selected.parts.push(chosen_levels((codes, levels), Some(values), &chosen)?);
                }
                Block::Sparse(ref matrix) => {
                    let places = places(&chosen, own.len())?;
                    let place = |j: usize| usize::try_from(places[j]).ok();
                    let fill = table.fill.get(own).unwrap_or_default();
                    let all = Rows::first(table.rows);
                    selected.parts.push(Part::Sparse(SparseRows::new(
                        matrix,
                        all,
                        (chosen.len(), place),
                        fill,
                    )?));
                }
            }
        }
        if table.is_sparse() {
            selected.fill.clear();
        }
        Ok(selected)
    }

    pub fn table(&self) -> Result<Table<'_>> {
        let mut table = Table::new(self.rows);
        for part in &self.parts {
            table.push(match *part {
                Part::Borrowed(ref block) => block.clone(),
                Part::Levels { ref codes, levels, values: None } => {
                    Block::Category { codes, levels }
                }
                Part::Levels { ref codes, levels, values: Some(values) } => {
                    Block::Slopes { codes, levels, values }
                }
                Part::Sparse(ref matrix) => matrix.block()?,
            })?;
        }
        table.fill.clone_from(&self.fill);
        Ok(table)
    }
}
