//! A table's categories apart from its other columns, for work that goes by level.

use super::{Block, Table};
use crate::numeric::Units;
use crate::{Error, Result};

/// A category with no more levels than this costs less as a few ordinary columns.
const FEW_LEVELS: usize = 4;

pub(crate) struct Category<'a> {
    pub codes: &'a [i32],
    /// The column of level 1. Level 0 is the baseline, and has none.
    pub first: usize,
    pub levels: usize,
}

impl Category<'_> {
    /// The level of a row that is present.
    #[inline(always)]
    pub fn level(&self, row: usize) -> Result<usize> {
        match usize::try_from(self.codes[row]) {
            Ok(level) if level < self.levels => Ok(level),
            _ => Err(Error::NotFinite { argument: "X", row, column: self.first, value: f64::NAN }),
        }
    }

    /// The columns of all levels but the baseline.
    pub fn columns(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.levels - 1
    }
}

pub(crate) struct Separated<'a> {
    pub categories: Vec<Category<'a>>,
    pub others: Table<'a>,
    /// The column of the whole table behind each of `others`.
    pub places: Vec<usize>,
}

impl<'a> Table<'a> {
    /// The categories and the other columns, if there is a category to take by level.
    pub(crate) fn separated(&self, units: &Units) -> Option<Separated<'a>> {
        let has_many_levels =
            |block: &Block| matches!(block, Block::Category { levels, .. } if *levels > FEW_LEVELS);
        if !self.blocks.iter().any(has_many_levels) {
            return None;
        }
        let mut parts =
            Separated { categories: Vec::new(), others: Table::new(self.rows), places: Vec::new() };
        let mut first = 0;
        for block in &self.blocks {
            let columns = first..first + block.shape().1;
            // A gap that is filled, or a dummy in other units, is no longer 0 or 1.
            let holds_dummies = |codes: &[i32]| {
                units.columns[columns.clone()].iter().all(|&exponent| exponent == 0)
                    && (self.fill.is_empty() || codes.iter().all(|&code| code >= 0))
            };
            match *block {
                Block::Category { codes, levels }
                    if has_many_levels(block) && holds_dummies(codes) =>
                {
                    parts.categories.push(Category { codes, first, levels });
                }
                _ => {
                    parts.others.blocks.push(block.clone());
                    parts.others.columns += columns.len();
                    parts.others.fill.extend(self.fill.get(columns.clone()).unwrap_or_default());
                    parts.places.extend(columns.clone());
                }
            }
            first = columns.end;
        }
        (!parts.categories.is_empty()).then_some(parts)
    }
}
