//! Each row's leverage with the effects counted in, for the covariances HC2 and HC3.

use super::system::{System, Tally};
use super::{Levels, absorb};
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Fit, Objective, Precision};
use crate::inference::projection::Projection;
use crate::linalg::matmul::times_transpose;
use crate::linalg::sweep::Sweep;
use crate::numeric::real::{Dd, Real, scaled};
use crate::numeric::thresholds::{BRIDGE_SLACK, DERIVED_PROMISE, FLOAT_SLACK, NOISE_MARGIN};
use crate::runtime::{memory, threads};
use crate::solvers::normal;
use crate::table::{Block, Data, Table};
use crate::{Error, Result};

/// Rows that decide a slope are examined this many at a time.
const BATCH: usize = 8;

pub(crate) struct Leverage<'a> {
    levels: &'a Levels<'a>,
    /// For each row, one minus its leverage on the effects alone.
    slack: Vec<f64>,
    /// The relative error of the inverse behind those.
    pub error: f64,
}

/// A generalised inverse of `S`, and its relative error.
fn dense_inverse(system: &System) -> Result<(Vec<f64>, f64)> {
    let size = system.size;
    memory::check_matrix::<Dd>(size, size).map_err(|error| {
        Error::Invalid(format!(
            "HC2 and HC3 need each row's leverage, and with {size} levels beside the largest effect \
             {error}. HC1 and clustered errors have no such limit"
        ))
    })?;
    let mut sweep = Sweep::<f64>::new(size, size)?;
    let matrix = system.form_up_to(usize::MAX)?.expect("there is no limit");
    for (i, &own) in system.diagonal.iter().enumerate() {
        matrix.row(i).chain([(i, own)]).for_each(|(j, value)| sweep.matrix[i * size + j] = value);
        sweep.columns[i].noise = 8.0 * f64::ROUNDOFF * own;
        sweep.columns[i].tolerance = NOISE_MARGIN * sweep.columns[i].noise;
    }
    sweep.run(size)?;
    // The sweep leaves `U` and `D` of the inverse `U D⁻¹ Uᵀ`.
    let mut root = memory::zeros::<f64>(size * size)?;
    for k in (0..size).filter(|&k| sweep.is_independent(k)) {
        let unit = 1.0 / sweep.get(k, k).sqrt();
        (0..k).for_each(|i| root[i * size + k] = -sweep.get(i, k) * unit);
        root[k * size + k] = unit;
    }
    let error = sweep.perturbation;
    drop(sweep);
    Ok((times_transpose(&root, size)?, error))
}

impl<'a> Leverage<'a> {
    pub fn new(levels: &'a Levels<'a>) -> Result<Self> {
        let largest = &levels.effects[levels.largest];
        let mut totals = memory::zeros::<Dd>(levels.weights.len())?;
        for row in levels.present() {
            totals[largest.slot(row)] = totals[largest.slot(row)] + Dd::from(levels.weight(row));
        }
        let mut slack = memory::zeros::<f64>(levels.rows)?;
        for row in levels.present() {
            let total = totals[largest.slot(row)];
            slack[row] = (total - Dd::from(levels.weight(row))).hi / total.hi;
        }
        let mut leverage = Self { levels, slack, error: 0.0 };
        if levels.effects.len() > 1 {
            leverage.subtract_other_effects(&System::new(levels)?)?;
        }
        Ok(leverage)
    }

    /// The other effects add `w·(d − d̄)ᵀS⁻(d − d̄)` to a row's leverage.
    fn subtract_other_effects(&mut self, system: &System) -> Result<()> {
        let size = system.size;
        let (inverse, error) = dense_inverse(system)?;
        self.error = error;
        let mut tally = Tally::new(size)?;
        let mut image = memory::zeros::<f64>(size)?;
        for (group, places) in system.groups() {
            threads::check()?;
            system.count_levels(places.clone(), &mut tally);
            let share = |level: usize| tally.sums[level] / system.group_weights[group];
            for &a in &tally.touched {
                image[a] = tally.touched.iter().map(|&b| inverse[a * size + b] * share(b)).sum();
            }
            let of_mean: f64 = tally.touched.iter().map(|&a| share(a) * image[a]).sum();
            for place in places {
                let cell = || system.cell(place).iter().map(|&level| level as usize);
                let own =
                    |a: usize| cell().map(|b| inverse[a * size + b]).sum::<f64>() - 2.0 * image[a];
                let form = of_mean + cell().map(own).sum::<f64>();
                let slack = &mut self.slack[system.grouping.all_rows()[place]];
                let left = *slack - system.weight(place) * form;
                *slack = if left > BRIDGE_SLACK.max(error) * *slack { left } else { 0.0 };
            }
        }
        Ok(())
    }

    /// For each row and target, the weighted residual of a fit to what the effects leave, over the
    /// root of one minus the leverage to this power; and the precision that this took.
    pub fn adjusted_residuals(
        &self,
        fit: &Fit,
        data: &Data,
        power: i32,
    ) -> Result<(Vec<f64>, Precision)> {
        climb!(fit.row_precision(), |T| {
            let adjusted = self.adjust::<T>(&*fit.at_precision::<T>(data)?, data, power)?;
            Ok(adjusted.map(|adjusted| (adjusted, Precision::of::<T>(false))))
        })
    }

    fn adjust<T: Real>(&self, fit: &Fit, data: &Data, power: i32) -> Result<Option<Vec<f64>>> {
        let projection = Projection::<T>::new(fit, data, true)?;
        let q = projection.whitened;
        let targets = fit.targets();
        // For each row, one minus its leverage and then its residuals.
        let mut measures = memory::zeros::<f64>(self.levels.rows * (1 + targets))?;
        projection.map_rows(
            &mut measures,
            || Ok(()),
            |room, (), rows, out| {
                room.find_leverages(q);
                for (i, out) in out.chunks_exact_mut(1 + targets).enumerate() {
                    out[0] = self.slack[rows.get(i)] - room.leverages[i].to_f64();
                    (0..targets).for_each(|t| out[1 + t] = room.tile.column(q + t)[i]);
                }
            },
        )?;
        let error = self.error.max(fit.bread()?.leverage_error::<T>());
        let least_share = (error / DERIVED_PROMISE).clamp(FLOAT_SLACK, 0.5);
        let has_cancelled = |&row: &usize| {
            self.slack[row] > 0.0 && measures[row * (1 + targets)] < least_share * self.slack[row]
        };
        let decisive: Vec<usize> = self.levels.present().filter(has_cancelled).collect();
        if must_climb::<T>(decisive.is_empty()) {
            return Ok(None);
        }
        for rows in decisive.chunks(BATCH) {
            for (row, slack) in rows.iter().zip(self.exact_slack(data, rows)?) {
                measures[row * (1 + targets)] = slack;
            }
        }
        let mut adjusted = memory::zeros::<f64>(self.levels.rows * targets)?;
        for row in self.levels.present().filter(|&row| self.slack[row] > 0.0) {
            let own = &measures[row * (1 + targets)..][..1 + targets];
            for target in 0..targets {
                // A row of leverage 1 has no residual to show its variance, so it gets the pooled one.
                adjusted[row * targets + target] = match own[0] > 0.0 {
                    true => own[1 + target] / own[0].sqrt().powi(power),
                    false => fit.residual_variance(target).sqrt(),
                };
            }
        }
        Ok(Some(adjusted))
    }

    /// One minus a leverage is what is left of the row's own dummy, which needs no subtraction.
    fn exact_slack(&self, data: &Data, rows: &[usize]) -> Result<Vec<f64>> {
        let mut codes = memory::zeros::<i32>(self.levels.rows)?;
        rows.iter().zip(1..).for_each(|(&row, code)| codes[row] = code);
        let none = Table::new(self.levels.rows);
        let mut dummies = none.clone();
        dummies.push(Block::Category { codes: &codes, levels: rows.len() + 1 })?;
        let within = absorb::<Dd>(&Data::new(&none, &dummies, data.weights)?, self.levels)?;
        let within = within.expect("double-double holds any value");
        let left = within.table(0..rows.len())?;
        let objective =
            Objective { omits_dependent: true, ..Objective::new(false, 0.0, rows.len()) };
        let data = Data::new(data.x, &left, data.weights)?;
        let fit = normal::fit_rows_from(Precision::DoubleDouble, &data, &[objective])?;
        let slack = |(target, &row): (usize, &usize)| {
            let weight = scaled(self.levels.weight(row), self.levels.weight_exponent);
            if fit.is_perfect(target) { 0.0 } else { fit.residual_norm(target).powi(2) / weight }
        };
        Ok(rows.iter().enumerate().map(slack).collect())
    }
}
