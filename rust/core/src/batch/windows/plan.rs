//! Which rows each window has, and what they weigh.

use crate::batch::record::Status;
use crate::numeric::real::{Dd, Real};
use crate::numeric::thresholds::LONGEST_DECAY;
use crate::runtime::memory;
use crate::table::{Data, Rows, Table, scan};
use crate::{Result, require};

/// What is asked for. Lengths are in rows, unless there is a time.
#[derive(Clone, Copy)]
pub struct Windows<'a> {
    /// `None` takes all the rows so far.
    pub length: Option<Dd>,
    pub half_life: Option<f64>,
    pub time: Option<&'a Table<'a>>,
    /// Whether the time is in seconds that are whole nanoseconds. Lengths are then in those.
    pub is_calendar: bool,
    /// A window that spans fewer rows than this, present or not, is not fitted.
    pub least_span: usize,
    /// Nor is one with fewer rows present than this.
    pub least_rows: u64,
    /// For each row, whether it is absent for holding an infinity; or nothing if none is.
    pub is_infinite: &'a [bool],
    pub intercept: bool,
    pub alpha: f64,
}

/// One row of a series, and the window that ends with it.
#[derive(Clone, Copy)]
pub struct Step {
    /// The place of the window's first row, and the number of those present.
    pub start: u32,
    pub rows: u32,
    /// Anything but `Ok` is final.
    pub status: Status,
    /// Decay is growth of the later weights, which are `weight · 2^exponent`. So no weight ever
    /// changes, and an exponent of its own keeps each within range.
    pub weight: f64,
    pub exponent: i64,
    /// A weight of 1 given now would be 2 to this power, times that.
    pub newest: f64,
}

/// Each row's time, as a number that subtracts exactly.
pub fn times(windows: &Windows) -> Result<Option<Vec<Dd>>> {
    let Some(time) = windows.time else { return Ok(None) };
    require!(time.columns() == 1, "time must be one column");
    let mut times = memory::with_capacity(time.rows())?;
    scan::each_tile(&Data::new(time, &Table::new(time.rows()), None)?, |rows, reader| {
        for i in 0..rows.len() {
            let mut own = [Dd::ZERO];
            reader.copy_row(i, &mut own);
            require!(own[0].hi.is_finite(), "time is missing or infinite at row {}", rows.get(i));
            times.push(own[0]);
        }
        Ok(())
    })?;
    with_simd!(|_| for time in times.iter_mut().filter(|_| windows.is_calendar) {
        let ticks = *time * Dd::from(1e9);
        let whole = ticks.hi.round_ties_even();
        *time = Dd::sum(whole, ((ticks.hi - whole) + ticks.lo).round_ties_even());
    });
    Ok(Some(times))
}

/// The power of two that weights have grown by, counted from an origin in time.
struct Growth {
    per_time: Dd,
    origin: Dd,
    /// The power at the origin, and that of the last row that was present.
    base: i64,
    last: i64,
}

impl Growth {
    /// The power at a time, less the last one.
    #[inline(always)]
    fn since_last(&self, time: Dd) -> f64 {
        ((time - self.origin) * self.per_time + Dd::from((self.base - self.last) as f64)).hi
    }

    /// Moves on to a present row, and returns what its power has beyond the whole number.
    #[inline(always)]
    fn advance(&mut self, time: Dd) -> f64 {
        let growth = self.since_last(time);
        if growth <= LONGEST_DECAY {
            self.last += growth.floor() as i64;
            return self.since_last(time);
        }
        self.last += LONGEST_DECAY as i64;
        (self.origin, self.base) = (time, self.last);
        0.0
    }
}

/// Appends the steps of one series. `weights` and `times` are by row of the table.
#[inline(always)]
pub fn add_steps(
    steps: &mut Vec<Step>,
    windows: &Windows,
    rows: Rows,
    weights: Option<&[f64]>,
    times: Option<&[Dd]>,
) -> Result<()> {
    let first = steps.len();
    let time_at =
        |place: usize| times.map_or(Dd::from(place as f64), |times| times[rows.get(place)]);
    let mut growth = windows.half_life.filter(|_| !rows.is_empty()).map(|half_life| Growth {
        per_time: Dd::from(1.0) / Dd::from(half_life.clamp(1e-100, 1e100)),
        origin: time_at(0),
        base: 0,
        last: 0,
    });
    let (mut start, mut present, mut end_of_infinite) = (0, 0, 0);
    for place in 0..rows.len() {
        let row = rows.get(place);
        let time = time_at(place);
        if times.is_some() && place > 0 {
            require!(
                (time - time_at(place - 1)).hi >= 0.0,
                "time runs backwards at row {row}, which is earlier than row {}. Sort the rows by time, \
                 and pass any groups",
                rows.get(place - 1)
            );
        }
        if let Some(length) = windows.length {
            let mut edge = time - length;
            // Fractions compare as they would in `f64`, where 0.3 − 0.1 is as the user finds it.
            if !windows.is_calendar && edge.hi.abs() < (1_u64 << 53) as f64 {
                edge.lo = 0.0;
            }
            while start < place && (time_at(start) - edge).hi <= 0.0 {
                present -= u32::from(steps[first + start].weight > 0.0);
                start += 1;
            }
        }
        let mut weight = weights.map_or(1.0, |weights| weights[row]);
        present += u32::from(weight > 0.0);
        let mut newest = 0.0;
        match &mut growth {
            Some(growth) if weight > 0.0 => {
                newest = growth.advance(time);
                weight *= (newest - 1.0).exp2();
                newest -= 1.0;
            }
            Some(growth) => newest = growth.since_last(time) - 1.0,
            None => {}
        }
        if windows.is_infinite.get(row) == Some(&true) {
            end_of_infinite = place + 1;
        }
        let is_short =
            place + 1 - start < windows.least_span || u64::from(present) < windows.least_rows;
        let status = match () {
            () if end_of_infinite > start => Status::Infinite,
            () if is_short || present == 0 => Status::TooFewRows,
            () => Status::Ok,
        };
        let exponent = growth.as_ref().map_or(0, |own| own.last);
        steps.push(Step { start: start as u32, rows: present, status, weight, exponent, newest });
    }
    Ok(())
}
