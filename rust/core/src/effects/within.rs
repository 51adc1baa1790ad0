//! What the effects leave of `[X y]`, as tables to fit, and the effects that a fit then implies.

use super::absorb::Bundle;
use super::{Graph, LANES, Lanes, Levels};
use crate::Result;
use crate::fit::Coefficients;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, scaled};
use crate::numeric::thresholds::EffectsGoal;
use crate::runtime::memory;
use crate::table::{Block, Dense, Table};
use std::ops::Range;

/// A column before the effects are taken out, in the units of the work.
pub(super) struct Column {
    /// About its mean, and about 0.
    pub total_squares: f64,
    pub raw_squares: f64,
    /// The norm of one rounding of each value in its own type.
    pub input_error: f64,
    /// If no more than this is left, the effects absorb the column.
    pub negligible_squares: f64,
}

pub(crate) struct Within {
    rows: usize,
    /// For each bundle, in the user's units.
    high: Vec<Vec<Lanes>>,
    /// For each column, or nothing if the work was done in `f64`.
    low: Vec<Vec<f64>>,
    /// For each bundle and slot, in the units of the work.
    coefficients: Vec<Vec<Lanes<Dd>>>,
    units: Units,
    /// The relative error of what is left of each column.
    rounding: Vec<f64>,
    pub is_absorbed: Vec<bool>,
    /// The root of each column's weighted sum of squares about its mean, in the user's units.
    pub total_norms: Vec<f64>,
    /// A bound on the sum of squares of any column's error, as a share of that of what is left.
    pub error_share: f64,
}

impl Within {
    pub(super) fn new<T: Real>(
        bundles: Vec<Bundle<T>>,
        columns: Vec<Column>,
        units: Units,
        levels: &Levels,
        error_share: f64,
    ) -> Result<Self> {
        let goal = if T::IS_DOUBLE_DOUBLE { EffectsGoal::PRECISE } else { EffectsGoal::FLOAT };
        let squares = |j: usize| bundles[j / LANES].squares[j % LANES];
        let each = || columns.iter().enumerate();
        let is_absorbed: Vec<bool> =
            each().map(|(j, own)| squares(j) <= own.negligible_squares).collect();
        let rounding = |(j, own): (usize, &Column)| match is_absorbed[j] {
            true => 0.0,
            false => goal.usual_error + own.input_error / squares(j).sqrt(),
        };
        let norm = |(j, own): (usize, &Column)| {
            scaled(own.total_squares.sqrt(), units.columns[j] + levels.weight_exponent / 2)
        };
        let mut within = Self {
            rows: levels.rows,
            high: Vec::new(),
            low: Vec::new(),
            coefficients: Vec::new(),
            rounding: each().map(rounding).collect(),
            total_norms: each().map(norm).collect(),
            is_absorbed,
            units,
            error_share,
        };
        for (index, bundle) in bundles.into_iter().enumerate() {
            within.keep(index * LANES..columns.len().min((index + 1) * LANES), bundle.residuals)?;
            within.coefficients.push(bundle.coefficients);
        }
        Ok(within)
    }

    fn keep<T: Real>(&mut self, columns: Range<usize>, mut values: Vec<Lanes<T>>) -> Result<()> {
        for (lane, j) in columns.enumerate() {
            let exponent = self.units.columns[j];
            if self.is_absorbed[j] {
                values.iter_mut().for_each(|row| row[lane] = T::ZERO);
            } else if exponent != 0 {
                let rescaled = |value: T| T::from_dd(value.to_dd().scaled(exponent));
                values.iter_mut().for_each(|row| row[lane] = rescaled(row[lane]));
            }
            if T::IS_DOUBLE_DOUBLE {
                self.low.push(memory::collect(values.iter().map(|row| row[lane].to_dd().lo))?);
            }
        }
        self.high.push(match T::IS_DOUBLE_DOUBLE {
            true => memory::collect(values.iter().map(|row| row.map(Real::to_f64)))?,
            false => bytemuck::allocation::cast_vec(values),
        });
        Ok(())
    }

    /// Some of the columns of `[X y]`.
    pub fn table(&self, columns: Range<usize>) -> Result<Table<'_>> {
        let mut table = Table::new(self.rows);
        let mut j = columns.start;
        while j < columns.end {
            let bundle = Dense::from_rows(self.high[j / LANES].as_flattened(), LANES);
            let lane = j % LANES;
            let count = if self.low.is_empty() { (LANES - lane).min(columns.end - j) } else { 1 };
            let dense = bundle.columns_in(lane..lane + count);
            table.push(
                self.low.get(j).map_or(Block::Dense(dense), |low| Block::Split(dense, low)),
            )?;
            j += count;
        }
        table.set_rounding(self.rounding[columns].to_vec());
        Ok(table)
    }

    /// For each effect, each level's value for the target in column `column` of `[X y]`. The first
    /// effect holds the constant: in each set of levels that rows connect to it, each other effect's
    /// first level is 0.
    pub fn effects(
        &self,
        (levels, graph): (&Levels, &Graph),
        model: &Coefficients,
        target: usize,
        column: usize,
    ) -> Result<Vec<Vec<f64>>> {
        let slope = |j: usize| {
            let exponent = model.target_exponent(target) - model.units.columns[j];
            -model.slopes_of(target)[j].scaled(exponent + self.units.columns[j])
        };
        let own = (column, Dd::from(1.0).scaled(self.units.columns[column]));
        let mut values = memory::zeros::<Dd>(levels.weights.len())?;
        with_simd!(
            |_| for (j, factor) in (0..model.features).map(|j| (j, slope(j))).chain([own]) {
                for (value, coefficients) in values.iter_mut().zip(&self.coefficients[j / LANES]) {
                    *value = value.add_product(factor, coefficients[j % LANES]);
                }
            }
        );
        for components in graph.pairs.iter().filter(|own| own.pair[0] == 0) {
            let [first, other] = components.pair.map(|effect| levels.effects[effect].slots.clone());
            let mut references = memory::zeros::<Dd>(components.count)?;
            let labelled = |side: usize, slots: Range<usize>| {
                let sets = components.labels[side].iter().map(|&set| usize::try_from(set).ok());
                slots.zip(sets).filter_map(|(slot, set)| Some((slot, set?)))
            };
            labelled(1, other.clone()).rev().for_each(|(slot, set)| references[set] = values[slot]);
            labelled(1, other)
                .for_each(|(slot, set)| values[slot] = values[slot] - references[set]);
            labelled(0, first)
                .for_each(|(slot, set)| values[slot] = values[slot] + references[set]);
        }
        let rounded =
            |slots: &Range<usize>| memory::collect(values[slots.clone()].iter().map(|own| own.hi));
        levels.effects.iter().map(|effect| rounded(&effect.slots)).collect()
    }
}
