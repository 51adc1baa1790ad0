//! A fit for the window that ends at each row of each group.
//!
//! `plan` finds each window's rows and weights. `running` keeps their sums in double-double as rows
//! come and go, and `lanes` solves four windows at a time and bounds their errors. A window that
//! misses the promise there goes to `precise`, which takes anything. Every choice depends on the rows
//! so far alone, so no later row affects a result.

mod lanes;
mod plan;
mod precise;
mod quad;
mod running;

pub use plan::Windows;

use super::record::{Layout, Record, Status};
use crate::fit::check_shape;
use crate::numeric::Units;
use crate::runtime::shared::Shared;
use crate::runtime::{memory, threads};
use crate::table::labels::Grouping;
use crate::table::{Data, Rows, Selected, Table, scan};
use crate::{Result, require};
use plan::Step;
use std::ops::Range;
use std::sync::OnceLock;

/// A stretch starts by summing its first window afresh, so it has at least this many rows, and this
/// many times that window's.
const STRETCH_ROWS: usize = 2048;
const STRETCH_WINDOWS: usize = 4;
/// The products of targets with each other are wasted, so only this many are fitted together.
const TARGETS_AT_ONCE: usize = 8;

/// The rows of one group, in order.
#[derive(Clone, Copy)]
struct Series<'a> {
    /// With no weights, and with some of the targets.
    data: Data<'a>,
    first_target: usize,
    steps: &'a [Step],
    windows: &'a Windows<'a>,
    layout: Layout,
    records: Shared<'a>,
}

impl Series<'_> {
    #[inline(always)]
    fn record(&self, place: usize) -> Record<'_> {
        Record::new(self.layout, self.records, self.data.rows.get(place))
    }

    /// Blanks the results of a window for one of these targets, with its forecast of the next row.
    fn set_failure(&self, place: usize, target: usize, status: Status) {
        let target = self.first_target + target;
        self.record(place).set_failure(target, self.steps[place].rows.into(), status);
        if place + 1 < self.steps.len() {
            self.record(place + 1).set_forecast(target, f64::NAN);
        }
    }
}

/// Cuts a series into stretches that threads can take apart.
fn stretches(steps: &[Step], windows: &Windows) -> impl Iterator<Item = Range<usize>> {
    // Where no row leaves, summing afresh takes the very same steps, so the cuts change no bit.
    let even = windows.length.is_none().then(|| steps.len().div_ceil(threads::count()));
    let mut start = 0;
    std::iter::from_fn(move || {
        let window = start - steps.get(start)?.start as usize;
        let length = even.unwrap_or(STRETCH_WINDOWS * window).max(STRETCH_ROWS);
        let places = start..steps.len().min(start + length);
        start = places.end;
        Some(places)
    })
}

/// Writes a `Record` for each row. `codes` gives each row's group, or a negative number for none.
/// Rows whose weight is not 0 must be finite.
pub fn fit_rolling(
    data: &Data,
    groups: Option<(&[i32], usize)>,
    windows: &Windows,
    records: &mut [f64],
) -> Result<()> {
    let rows = data.rows.len();
    let p = data.features();
    check_shape(rows, p, data.targets())?;
    require!(rows <= u32::MAX as usize, "windows can have at most 2³² rows");
    memory::check_matrix::<[f64; 8]>(p, p)?;
    let lengths =
        [("groups", groups.map(|(codes, _)| codes.len())), ("time", windows.time.map(Table::rows))];
    for (name, length) in lengths {
        let length = length.unwrap_or(rows);
        require!(length == rows, "X has {rows} rows, but {name} has {length}");
    }
    let layout = Layout { features: p, targets: data.targets(), is_window: true };
    let records = Shared::new(records);
    let grouping = groups.map(|(codes, count)| Grouping::new(codes, count)).transpose()?;
    let all_series: Vec<Rows> = match (&grouping, groups) {
        (Some(grouping), Some((_, count))) => {
            memory::collect((0..count).map(|own| Rows::List(grouping.rows(own))))?
        }
        _ => vec![data.rows],
    };
    let ungrouped = (0..rows).filter(|&row| groups.is_some_and(|(codes, _)| codes[row] < 0));
    for row in ungrouped.clone() {
        (0..layout.targets)
            .for_each(|t| Record::new(layout, records, row).set_failure(t, 0, Status::TooFewRows));
    }
    for row in
        ungrouped.chain(all_series.iter().filter(|own| !own.is_empty()).map(|own| own.get(0)))
    {
        (0..layout.targets)
            .for_each(|t| Record::new(layout, records, row).set_forecast(t, f64::NAN));
    }

    let times = plan::times(windows)?;
    let weights = data.weights.map(|_| data.all_weights()).transpose()?;
    let mut steps = memory::with_capacity(rows)?;
    let mut tasks = Vec::new();
    for &own in &all_series {
        let first = steps.len();
        with_simd!(|_| plan::add_steps(
            &mut steps,
            windows,
            own,
            weights.as_deref(),
            times.as_deref()
        ))?;
        memory::reserve(&mut tasks, own.len().div_ceil(STRETCH_ROWS))?;
        tasks.extend(stretches(&steps[first..], windows).map(|places| (own, first, places)));
        threads::check()?;
    }

    let rounding = OnceLock::new();
    for first_target in (0..layout.targets).step_by(TARGETS_AT_ONCE) {
        let chosen =
            Vec::from_iter(first_target..layout.targets.min(first_target + TARGETS_AT_ONCE));
        let selected = Selected::new(data.y, &chosen)?;
        let y = selected.table()?;
        let part = Data { y: &y, weights: None, ..*data };
        let plain = Units::plain(part.width());
        let scratch = || running::Runner::new(&part, &plain, windows);
        let cycles = rows.saturating_mul(200 + p * p * p / 8);
        threads::for_each(tasks.iter(), cycles, scratch, |runner, (rows, first, places)| {
            let data_of_series = Data { rows: *rows, ..part };
            let steps = &steps[*first..][..rows.len()];
            let series =
                Series { data: data_of_series, first_target, steps, windows, layout, records };
            let missed = runner.run(&series, places.clone())?;
            if !missed.is_empty() && rounding.get().is_none() {
                let found = scan::rounding(data)?;
                rounding.get_or_init(|| found);
            }
            rounding
                .get()
                .map_or(Ok(()), |rounding| precise::fit_windows(&series, rounding, missed))
        })?;
    }
    Ok(())
}
