//! The row of results that a group or a window gets.

use crate::Result;
use crate::fit::Fit;
use crate::numeric::real::scaled;
use crate::runtime::shared::Shared;

/// Why a record holds what it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    TooFewRows,
    /// Some coefficients are not determined, and are NaN. After any later status all are.
    Dependent,
    /// Beyond the promised condition number, with fewer than the promised digits.
    Inaccurate,
    /// A coefficient is beyond the range of `f64`.
    OutOfRange,
    /// A row holds an infinity.
    Infinite,
}

/// The names of the statuses, in the order of their numbers.
pub const STATUS_NAMES: [&str; 6] =
    ["ok", "too_few_rows", "dependent", "inaccurate", "out_of_range", "infinite"];

/// A record starts with its number of rows and that of its status. For each target in turn it then
/// has the slopes and the intercept, their standard errors, and R². A window's has three more: its
/// last row's fitted value and residual, and the forecast of that row by the window before.
#[derive(Clone, Copy)]
pub struct Layout {
    pub features: usize,
    pub targets: usize,
    pub is_window: bool,
}

pub const HEADER: usize = 2;

impl Layout {
    /// The number of values for each target.
    #[inline(always)]
    pub fn target_length(self) -> usize {
        2 * (self.features + 1) + if self.is_window { 4 } else { 1 }
    }

    #[inline(always)]
    pub fn length(self) -> usize {
        HEADER + self.targets * self.target_length()
    }
}

/// Where the results of one group or window go.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    layout: Layout,
    values: Shared<'a>,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn new(layout: Layout, all: Shared<'a>, index: usize) -> Self {
        Self { layout, values: all.part(index * layout.length(), layout.length()) }
    }

    #[inline(always)]
    fn of_target(self, target: usize) -> Shared<'a> {
        let length = self.layout.target_length();
        self.values.part(HEADER + target * length, length)
    }

    /// Targets are written one at a time, and the worst of their statuses stands.
    #[inline(always)]
    pub fn set_status(self, target: usize, rows: u64, status: Status) {
        let before = if target == 0 { 0.0 } else { self.values.get(1) };
        self.values.set(0, rows as f64);
        self.values.set(1, before.max(f64::from(status as u8)));
    }

    /// Sets a slope, or with `j` as the number of features the intercept.
    #[inline(always)]
    pub fn set_estimate(self, target: usize, j: usize, value: f64, standard_error: f64) {
        self.of_target(target).set(j, value);
        self.set_standard_error(target, j, standard_error);
    }

    #[inline(always)]
    pub fn set_standard_error(self, target: usize, j: usize, value: f64) {
        self.of_target(target).set(self.layout.features + 1 + j, value);
    }

    #[inline(always)]
    pub fn set_r2(self, target: usize, r2: f64) {
        self.of_target(target).set(2 * self.layout.features + 2, r2);
    }

    #[inline(always)]
    pub fn set_fitted(self, target: usize, fitted: f64, residual: f64) {
        self.of_target(target).set(2 * self.layout.features + 3, fitted);
        self.of_target(target).set(2 * self.layout.features + 4, residual);
    }

    #[inline(always)]
    pub fn set_forecast(self, target: usize, forecast: f64) {
        self.of_target(target).set(2 * self.layout.features + 5, forecast);
    }

    /// Blanks a target's results, but for a forecast, which is another window's.
    pub fn set_failure(self, target: usize, rows: u64, status: Status) {
        let length = self.layout.target_length() - usize::from(self.layout.is_window);
        self.of_target(target).part(0, length).fill(f64::NAN);
        self.set_status(target, rows, status);
    }

    /// Writes a fit's targets from `first` on, and returns whether it had any estimates to give.
    pub fn set_fit(self, first: usize, fit: &Fit, alpha: f64) -> Result<bool> {
        let model = &fit.coefficients;
        let p = fit.features();
        let rows = fit.sample.rows;
        let identified = &fit.rank.identified;
        let is_short = rows < (p + usize::from(model.has_intercept)) as u64;
        if is_short && !identified[..p].contains(&true) {
            (0..fit.targets()).for_each(|t| self.set_failure(first + t, rows, Status::TooFewRows));
            return Ok(false);
        }
        let status = match fit.is_accurate()? {
            false => Status::Inaccurate,
            true if fit.rank.independent < p => Status::Dependent,
            true => Status::Ok,
        };
        for t in 0..fit.targets() {
            for j in 0..=p {
                let value = if j < p { model.slope(t, j) } else { model.intercept(t) };
                let is_given = identified[j] || j == p && !model.has_intercept;
                let error = if alpha > 0.0 { f64::NAN } else { fit.standard_error(t, j) };
                self.set_estimate(first + t, j, if is_given { value } else { f64::NAN }, error);
            }
            // The fit counts the penalty as residual.
            let unit = -model.target_exponent(t) - model.units.weight / 2;
            let sizes = (0..p).map(|j| scaled(model.slope(t, j) * alpha.sqrt(), unit).powi(2));
            let penalty =
                if alpha > 0.0 { sizes.sum::<f64>() / fit.squares[t].total() } else { 0.0 };
            self.set_r2(first + t, fit.r2(t) + penalty);
            self.set_status(first + t, rows, status);
        }
        Ok(true)
    }
}
