//! The tables of one fit.

use super::{Rows, Table};
use crate::runtime::memory;
use crate::{Result, require};

/// Features, targets and weights of equal length, and the rows of them in use.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub x: &'a Table<'a>,
    pub y: &'a Table<'a>,
    /// Precision weights. A row of weight 0 is absent, whatever it holds.
    pub weights: Option<&'a Table<'a>>,
    pub rows: Rows<'a>,
}

impl<'a> Data<'a> {
    pub fn new(x: &'a Table<'a>, y: &'a Table<'a>, weights: Option<&'a Table<'a>>) -> Result<Self> {
        let n = x.rows;
        require!(y.rows == n, "X has {n} rows, but y has {}", y.rows);
        if let Some(weights) = weights {
            require!(weights.rows == n, "X has {n} rows, but sample_weight has {}", weights.rows);
            require!(weights.columns == 1, "sample_weight must be one-dimensional");
        }
        Ok(Self { x, y, weights, rows: Rows::first(n) })
    }

    /// The same data with only these rows in use.
    pub fn select(&self, rows: Rows<'a>) -> Result<Self> {
        let end = rows.end();
        let n = self.x.rows;
        require!(end <= n, "row {} was asked for, but X has {n} rows", end - 1);
        Ok(Self { rows, ..*self })
    }

    /// The weight of each row in use.
    pub(crate) fn all_weights(&self) -> Result<Vec<f64>> {
        let mut weights = memory::repeated(1.0, self.rows.len())?;
        self.weights.iter().for_each(|given| given.load(self.rows, &mut weights, 0));
        Ok(weights)
    }

    /// The rows in use whose weight is not 0, unless that is all of them.
    pub(crate) fn present_rows(&self) -> Result<Option<Vec<usize>>> {
        let weights = if self.weights.is_some() { self.all_weights()? } else { Vec::new() };
        if !weights.contains(&0.0) {
            return Ok(None);
        }
        let mut rows = memory::with_capacity(weights.len())?;
        rows.extend((0..weights.len()).filter(|&i| weights[i] != 0.0).map(|i| self.rows.get(i)));
        Ok(Some(rows))
    }

    pub fn features(&self) -> usize {
        self.x.columns
    }

    pub fn targets(&self) -> usize {
        self.y.columns
    }

    /// The relative rounding of the type of each column of `[X y]`.
    pub(crate) fn rounding(&self) -> Vec<f64> {
        let mut rounding = Vec::with_capacity(self.width());
        for table in [self.x, self.y] {
            rounding.extend(&table.rounding);
            for block in table.blocks.iter().filter(|_| table.rounding.is_empty()) {
                rounding.resize(rounding.len() + block.shape().1, block.rounding());
            }
        }
        rounding
    }

    /// The columns of `[X y]`.
    pub fn width(&self) -> usize {
        self.features() + self.targets()
    }
}
