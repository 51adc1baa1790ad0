//! Rounds of solving for the effects and subtracting them, until a bound on the error is met.
//!
//! What a round gets wrong lies among the effects' dummies, so the next round removes it. With `g`
//! the sums of the residuals by level, that error's sum of squares is `gᵀS⁺g`, which is at most
//! `Σ g²/diagonal` over the least eigenvalue. The slopes' error is of the order of that sum of squares,
//! and not of its root, because the errors are orthogonal to the true residuals.

use super::conjugate::Conjugate;
use super::system::System;
use super::within::{Column, Within};
use super::{LANES, Lanes, Levels, add_times, lanes};
use crate::Result;
use crate::linalg::conjugate::{Solve, scaled_squares};
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real};
use crate::numeric::thresholds::{
    ABSORBED_SHARE, EffectsGoal, INPUT_ROUNDINGS, MOST_ROUNDING_SHARE, NOTABLE_ROUNDING,
    ROUND_REDUCTION,
};
use crate::runtime::{memory, threads};
use crate::table::{Data, Reader, scan};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MOST_ROUNDS: usize = 12;
const TASK_ROWS: usize = 1 << 14;

/// Some columns, one in each lane.
pub(super) struct Bundle<T> {
    /// What is left of each row.
    pub residuals: Vec<Lanes<T>>,
    /// A typical value, which is taken out first so that an offset costs no digits.
    shift: Lanes,
    /// By slot, the weighted sum of the residuals less the shift; and the sum of their squares.
    sums: Vec<Lanes<T>>,
    pub squares: Lanes,
    /// By slot, all that has been subtracted.
    pub coefficients: Vec<Lanes<Dd>>,
    /// By slot, what this round subtracts. It starts as the groups' means.
    steps: Vec<Lanes>,
    /// The sum of squares that the groups' means would remove, and the others' scaled gradient.
    group_error: Lanes,
    gradient: Lanes,
    is_done: Lanes<bool>,
}

impl<T: Real> Bundle<T> {
    fn new(levels: &Levels) -> Result<Self> {
        let slots = levels.weights.len();
        Ok(Self {
            residuals: memory::zeros(levels.rows)?,
            shift: Lanes::default(),
            sums: memory::zeros(slots)?,
            squares: Lanes::default(),
            coefficients: memory::zeros(slots)?,
            steps: memory::zeros(slots)?,
            group_error: Lanes::default(),
            gradient: lanes(|_| f64::INFINITY),
            is_done: lanes(|_| false),
        })
    }

    /// The first sums, about the median of a few rows.
    #[inline(always)]
    fn start(&mut self, levels: &Levels) {
        self.shift = lanes(|lane| {
            let few = levels.present().take(9).map(|row| self.residuals[row][lane].to_f64());
            let mut few: Vec<f64> = few.collect();
            few.sort_by(f64::total_cmp);
            few.get(few.len() / 2).copied().unwrap_or(0.0)
        });
        let shift = self.shift;
        self.sum_by_level(levels, |_, values| lanes(|lane| values[lane] - T::from(shift[lane])));
    }

    /// Sums what `residual` gives for each present row.
    #[inline(always)]
    fn sum_by_level(
        &mut self,
        levels: &Levels,
        residual: impl Fn(usize, &mut Lanes<T>) -> Lanes<T>,
    ) {
        self.sums.fill(lanes(|_| T::ZERO));
        let mut squares = Lanes::default();
        for (row, values) in self.residuals.iter_mut().enumerate() {
            let weight = levels.weight(row);
            if weight == 0.0 {
                continue;
            }
            levels.prefetch_group(&self.sums, row);
            let own = residual(row, values);
            add_times(&mut squares, weight, own.map(|value| value.to_f64() * value.to_f64()));
            for effect in &levels.effects {
                let sums = &mut self.sums[effect.slot(row)];
                *sums = lanes(|lane| sums[lane].add_product(T::from(weight), own[lane]));
            }
        }
        self.squares = squares;
    }

    /// Subtracts the shift and the steps. Each row is rounded once, when it is already small.
    #[inline(always)]
    fn subtract(&mut self, levels: &Levels) {
        let shift = std::mem::take(&mut self.shift);
        let steps = std::mem::take(&mut self.steps);
        self.sum_by_level(
            levels,
            #[inline(always)]
            |row, values| {
                levels.prefetch_group(&steps, row);
                let mut high = lanes(|lane| values[lane].to_f64());
                let mut low = lanes(|lane| values[lane].to_dd().lo);
                let mut take = |amounts: Lanes| {
                    let sums = lanes(|lane| Dd::sum(high[lane], -amounts[lane]));
                    high = lanes(|lane| sums[lane].hi);
                    low = lanes(|lane| low[lane] + sums[lane].lo);
                };
                take(shift);
                for effect in &levels.effects {
                    take(steps[effect.slot(row)]);
                }
                *values = lanes(|lane| T::from_dd(Dd::sum(high[lane], low[lane])));
                *values
            },
        );
        for (slot, (total, step)) in self.coefficients.iter_mut().zip(&steps).enumerate() {
            let shift = if slot >= levels.groups().start { shift } else { Lanes::default() };
            *total = lanes(|lane| total[lane] + Dd::sum(step[lane], shift[lane]));
        }
        self.steps = steps;
    }

    /// Finds the groups' means, and the right-hand side of `S` that they leave.
    #[inline(always)]
    fn reduce(&mut self, levels: &Levels, system: Option<&System>) {
        self.group_error = Lanes::default();
        for (slot, (step, sums)) in self.steps.iter_mut().zip(&self.sums).enumerate() {
            *step = sums.map(Real::to_f64);
            let weight = levels.weights[slot];
            if slot >= levels.groups().start && weight > 0.0 {
                *step = step.map(|sum| sum / weight);
                add_times(&mut self.group_error, weight, step.map(|mean| mean * mean));
            }
        }
        if let Some(system) = system {
            let (sums, means) = self.steps.split_at_mut(system.size);
            system.remove_means(means, sums);
        }
    }
}

/// Reads `[X y]` into bundles, unless some values need more digits than `T` has.
fn load<T: Real>(data: &Data, units: &Units, levels: &Levels) -> Result<Option<Vec<Bundle<T>>>> {
    let count = data.width().div_ceil(LANES);
    let mut bundles = (0..count).map(|_| Bundle::<T>::new(levels)).collect::<Result<Vec<_>>>()?;
    let mut pieces: Vec<_> =
        bundles.iter_mut().map(|bundle| bundle.residuals.chunks_mut(TASK_ROWS)).collect();
    let tasks = data.rows.chunks(TASK_ROWS).map(|rows| {
        (rows, pieces.iter_mut().filter_map(Iterator::next).collect::<Vec<&mut [Lanes<T>]>>())
    });
    let height = Reader::<f64>::streaming_rows(data);
    let has_low_parts = AtomicBool::new(false);
    let unweighted = Data { weights: None, ..*data };
    let scratch = || Reader::<f64>::new(&unweighted, units, height);
    threads::for_each(
        tasks,
        4 * levels.rows * data.width(),
        scratch,
        |reader, (rows, mut out)| {
            for (tile, rows) in rows.chunks(height).enumerate() {
                reader.read(rows);
                for j in 0..data.width() {
                    let out = &mut out[j / LANES][tile * height..][..rows.len()];
                    for (out, &value) in out.iter_mut().zip(reader.tile.column(j)) {
                        out[j % LANES] = T::from(value);
                    }
                }
                for (j, low) in reader.low_parts() {
                    has_low_parts.store(true, Relaxed);
                    for (out, &low) in out[j / LANES][tile * height..].iter_mut().zip(low) {
                        out[j % LANES] = out[j % LANES] + T::from(low);
                    }
                }
            }
            Ok(())
        },
    )?;
    if has_low_parts.into_inner() && !T::IS_DOUBLE_DOUBLE {
        return Ok(None);
    }
    for_each_bundle(&mut bundles, levels, |bundle| with_simd!(|_| bundle.start(levels)))?;
    Ok(Some(bundles))
}

fn for_each_bundle<T: Real>(
    bundles: &mut [Bundle<T>],
    levels: &Levels,
    work: impl Fn(&mut Bundle<T>) + Sync,
) -> Result<()> {
    let cycles = 10 * levels.rows * levels.effects.len() * bundles.len();
    let open = bundles.iter_mut();
    threads::for_each(
        open,
        cycles,
        || Ok(()),
        |(), bundle| {
            if bundle.is_done.contains(&false) {
                work(bundle);
            }
            Ok(())
        },
    )?;
    threads::check()
}

/// What the first sums show of each column, and how little may be left of it to count as nothing.
fn describe<T: Real>(bundles: &[Bundle<T>], levels: &Levels, rounding: &[f64]) -> Vec<Column> {
    let weight = levels.total_weight();
    let column = |(j, &rounding): (usize, &f64)| {
        let (bundle, lane) = (&bundles[j / LANES], j % LANES);
        let sum: f64 = bundle.sums[levels.groups()].iter().map(|sums| sums[lane].to_f64()).sum();
        let total_squares = (bundle.squares[lane] - sum / weight * sum).abs();
        let mean = bundle.shift[lane] + sum / weight;
        let raw_squares = total_squares + weight * mean * mean;
        let input_error = rounding * raw_squares.sqrt();
        let explained_by_rounding =
            (INPUT_ROUNDINGS * input_error).powi(2).min(MOST_ROUNDING_SHARE * total_squares);
        Column {
            total_squares,
            raw_squares,
            input_error,
            negligible_squares: explained_by_rounding.max(ABSORBED_SHARE * total_squares),
        }
    };
    rounding.iter().enumerate().map(column).collect()
}

/// What the effects leave of `[X y]`, unless the data needs more digits than `T` has.
pub(crate) fn absorb<T: Real>(data: &Data, levels: &Levels) -> Result<Option<Within>> {
    if !data.x.is_dense() {
        memory::check_matrix::<T>(levels.rows, data.width())?;
    }
    let mut units = Units::plain(data.width());
    let Some(mut bundles) = load::<T>(data, &units, levels)? else { return Ok(None) };
    let mut columns = describe(&bundles, levels, &data.rounding());
    let weight = levels.total_weight();
    if !columns.iter().all(|own| Units::is_ordinary((own.raw_squares / weight).sqrt())) {
        units = Units { weight: 0, ..scan::units(data)? };
        if !units.is_plain() {
            drop(bundles);
            let Some(scaled) = load::<T>(data, &units, levels)? else { return Ok(None) };
            bundles = scaled;
            columns = describe(&bundles, levels, &data.rounding());
        }
    }
    if columns.iter().any(|own| own.negligible_squares > NOTABLE_ROUNDING * own.total_squares) {
        columns = describe(&bundles, levels, &scan::rounding(data)?);
    }
    let system = (levels.effects.len() > 1).then(|| System::new(levels)).transpose()?;
    let negligible = |j: usize| columns.get(j).map_or(0.0, |own| own.negligible_squares);
    let error_share = take_rounds(&mut bundles, levels, system.as_ref(), negligible)?;
    Within::new(bundles, columns, units, levels, error_share).map(Some)
}

/// Returns the largest bound on an error's sum of squares, as a share of its column's.
fn take_rounds<T: Real>(
    bundles: &mut [Bundle<T>],
    levels: &Levels,
    system: Option<&System>,
    negligible: impl Fn(usize) -> f64,
) -> Result<f64> {
    let least_eigenvalue = system.map_or(1.0, System::least_eigenvalue);
    let goal = if T::IS_DOUBLE_DOUBLE { EffectsGoal::PRECISE } else { EffectsGoal::FLOAT };
    let goal_share = (goal.bound * least_eigenvalue).clamp(goal.least_gradient, goal.most_gradient);
    let diagonal = system.map_or(&[][..], |system| &system.diagonal);
    let mut conjugate = system.map(Conjugate::new);
    let mut error_share = 0.0_f64;
    for round in 0..=MOST_ROUNDS {
        for_each_bundle(bundles, levels, |bundle| with_simd!(|_| bundle.reduce(levels, system)))?;
        let mut solves = Vec::new();
        for (index, bundle) in bundles.iter_mut().enumerate() {
            if !bundle.is_done.contains(&false) {
                continue;
            }
            let right_side = &bundle.steps[..diagonal.len()];
            let gradient = scaled_squares(right_side, diagonal);
            let mut worst_share = 0.0_f64;
            let mut goals = Lanes::default();
            for lane in 0..LANES {
                let squares = bundle.squares[lane];
                let size = gradient[lane] + bundle.group_error[lane];
                let is_absorbed = squares <= negligible(index * LANES + lane);
                let has_stalled = size > bundle.gradient[lane] / 4.0 || round == MOST_ROUNDS;
                bundle.is_done[lane] =
                    round > 0 && (is_absorbed || size <= goal_share * squares || has_stalled);
                bundle.gradient[lane] = size;
                if !is_absorbed {
                    let bound = bundle.group_error[lane] + gradient[lane] / least_eigenvalue;
                    worst_share = worst_share.max(bound / squares);
                }
                // What is left can be far less than these squares, so aim below the goal.
                let left = if round == 0 { squares / 100.0 } else { squares / 4.0 };
                goals[lane] = (goal_share * left).max(ROUND_REDUCTION * size);
            }
            if bundle.is_done.contains(&false) {
                solves.push(Solve::new(memory::collect(right_side.iter().copied())?, goals)?);
            } else {
                error_share = error_share.max(worst_share);
            }
        }
        if solves.is_empty() {
            break;
        }
        conjugate.iter_mut().try_for_each(|conjugate| conjugate.run(&mut solves))?;
        let open = bundles.iter_mut().filter(|bundle| bundle.is_done.contains(&false));
        for (bundle, solve) in open.zip(solves) {
            bundle.steps[..diagonal.len()].copy_from_slice(&solve.solution);
        }
        for_each_bundle(bundles, levels, |bundle| {
            with_simd!(|_| {
                if let Some(system) = system {
                    let (values, means) = bundle.steps.split_at_mut(system.size);
                    system.correct_means(values, means);
                }
                bundle.subtract(levels);
            })
        })?;
    }
    Ok(error_share)
}
