//! The levels of all the effects, numbered in one sequence.

use crate::numeric::Units;
use crate::numeric::real::scaled;
use crate::numeric::simd::prefetch_coded;
use crate::runtime::memory;
use crate::table::{Data, Rows, scan};
use crate::{Result, require};
use std::ops::Range;

/// One effect.
pub(crate) struct Effect<'a> {
    /// Each row's level. An absent row may have any code.
    pub codes: &'a [i32],
    /// The numbers that its levels have in the sequence. Some may have no row.
    pub slots: Range<usize>,
}

pub(crate) struct Levels<'a> {
    /// In the order given. The slots of the largest come last.
    pub effects: Vec<Effect<'a>>,
    pub largest: usize,
    /// Each row's weight over `2^weight_exponent`, or nothing if they are all 1.
    row_weights: Vec<f64>,
    pub weight_exponent: i32,
    /// The total weight in each slot.
    pub weights: Vec<f64>,
    pub rows: usize,
}

/// The number of levels that codes reach.
pub(super) fn level_count(codes: &[i32]) -> usize {
    with_simd!(|_| codes.iter().copied().fold(0, i32::max)) as usize + 1
}

impl<'a> Levels<'a> {
    pub fn new(codes: &[&'a [i32]], data: &Data) -> Result<Self> {
        let rows = data.x.rows();
        let is_whole = matches!(data.rows, Rows::Span { start: 0, end } if end == rows);
        require!(is_whole && rows <= u32::MAX as usize, "effects need all the rows, up to 2³²");
        for own in codes {
            require!(own.len() == rows, "X has {rows} rows, but absorb has {}", own.len());
        }
        let counts: Vec<usize> = codes.iter().map(|own| level_count(own)).collect();
        let total = counts.iter().sum();
        require!(total <= u32::MAX as usize, "the effects have too many levels: {total}");
        let largest = (0..codes.len()).rev().max_by_key(|&e| counts[e]).unwrap_or(0);
        let mut next = 0;
        let effect = |(e, &codes): (usize, &&'a [i32])| {
            let start = if e == largest { total - counts[e] } else { next };
            next += if e == largest { 0 } else { counts[e] };
            Effect { codes, slots: start..start + counts[e] }
        };
        let mut levels = Self {
            effects: codes.iter().enumerate().map(effect).collect(),
            largest,
            row_weights: Vec::new(),
            weight_exponent: 0,
            weights: memory::zeros(total)?,
            rows,
        };
        if let Some(weights) = data.weights {
            scan::check_weights(weights)?;
            levels.row_weights = data.all_weights()?;
            let exponent =
                Units::exponent_for(levels.row_weights.iter().fold(0.0, |a, &b| b.max(a)));
            levels.row_weights.iter_mut().for_each(|weight| *weight = scaled(*weight, -exponent));
            levels.weight_exponent = exponent;
        }
        levels.sum_weights()?;
        Ok(levels)
    }

    fn sum_weights(&mut self) -> Result<()> {
        for effect in &self.effects {
            let sums = &mut self.weights[effect.slots.clone()];
            for (row, &code) in effect.codes.iter().enumerate() {
                let weight = self.row_weights.get(row).copied().unwrap_or(1.0);
                match usize::try_from(code) {
                    Ok(level) => sums[level] += weight,
                    Err(_) => {
                        require!(weight == 0.0, "absorb has a missing label at row {row}");
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.row_weights.get(row).copied().unwrap_or(1.0)
    }

    /// The rows whose weight is not 0.
    pub fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.rows).filter(|&row| self.weight(row) != 0.0)
    }

    /// The slots of the largest effect, whose levels are called groups.
    pub fn groups(&self) -> Range<usize> {
        self.effects[self.largest].slots.clone()
    }

    /// Asks for the value by slot that the group of a later row will need.
    #[inline(always)]
    pub fn prefetch_group<T>(&self, values: &[T], row: usize) {
        let groups = &self.effects[self.largest];
        prefetch_coded(&values[groups.slots.start..], 1, groups.codes, row);
    }

    /// The effects but the largest.
    pub fn others(&self) -> impl Iterator<Item = &Effect<'a>> {
        let numbered = self.effects.iter().enumerate();
        numbered.filter(|&(e, _)| e != self.largest).map(|(_, effect)| effect)
    }

    pub fn total_weight(&self) -> f64 {
        self.weights[self.groups()].iter().sum()
    }

    /// The number of an effect's levels that have a row.
    pub fn used(&self, effect: usize) -> usize {
        self.weights[self.effects[effect].slots.clone()].iter().filter(|&&own| own > 0.0).count()
    }
}

impl Effect<'_> {
    /// The slot of a row that is present.
    #[inline(always)]
    pub fn slot(&self, row: usize) -> usize {
        self.slots.start + self.codes[row] as usize
    }
}
