//! The lasso on the summary of all the columns. Folds then cost no further pass over the rows.

use super::active_set::ActiveSet;
use super::paths::{Alphas, Paths, Settings};
use super::point::{Penalty, Point};
use super::products::Products;
use crate::Result;
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Precision, check_present};
use crate::moments::Moments;
use crate::numeric::real::{Real, scaled};
use crate::numeric::thresholds::{DERIVED_PROMISE, FEW_FEATURES, LASSO_PROMISE, SMALL_TABLE};
use crate::runtime::threads;
use crate::selection::folds::Split;
use crate::selection::summaries::FoldSummaries;
use crate::table::Data;
use std::sync::Arc;

/// Rough processor cycles of a path, for each pair of features.
const PATH_CYCLES: usize = 100;

/// The summary of some training rows, that of any test rows, and what comes of them.
struct Job {
    train: Arc<Moments>,
    test: Option<Arc<Moments>>,
    points: Vec<Point>,
    test_errors: Vec<f64>,
    error: f64,
    is_accurate: bool,
}

/// A point's root mean squared error on the summarised rows, and whether it has its digits.
fn test_error<T: Real>(test: &Products<T>, target: usize, point: &Point) -> (f64, bool) {
    let moments = test.moments;
    let column = moments.features + target;
    let exponents = &moments.units.columns;
    let exponent = exponents[column];
    let features: Vec<usize> = point.terms.iter().map(|term| term.column).collect();
    let mut slopes = Vec::with_capacity(features.len());
    let mut bias = moments.mean[column] - point.target_mean.scaled(point.exponent - exponent);
    with_simd!(|_| for term in &point.terms {
        let own = exponents[term.column];
        let slope = term.slope.scaled(own - exponent);
        bias = bias.add_product(-slope, moments.mean[term.column] - term.mean.scaled(-own));
        slopes.push(T::from_dd(slope));
    });
    let squares = test.residuals(column, &features, &slopes, &mut vec![T::ZERO; moments.features]);
    let mean_square = squares.to_f64().max(0.0) / moments.weight.hi + bias.hi * bias.hi;
    let error = test.squares_error(column, &features, &slopes) / moments.weight.hi;
    let is_accurate = moments.rows == 0 || error <= DERIVED_PROMISE * mean_square;
    (if moments.rows == 0 { f64::NAN } else { scaled(mean_square.sqrt(), exponent) }, is_accurate)
}

impl Job {
    fn new(train: Arc<Moments>, test: Option<Arc<Moments>>) -> Self {
        let (points, test_errors) = (Vec::new(), Vec::new());
        Self { train, test, points, test_errors, error: 0.0, is_accurate: true }
    }

    /// Stops early if `T` is not precise enough.
    fn run<T: Real>(&mut self, settings: &Settings, paths: &[Vec<Penalty>]) -> Result<()> {
        check_present(self.train.rows)?;
        let products = Products::<T>::new(&self.train, settings.intercept)?;
        let test = self.test.as_ref().map(|test| Products::<T>::new(test, true)).transpose()?;
        for target in 0..self.train.targets() {
            for penalties in paths {
                let mut active_set = ActiveSet::new(&products, target, settings.positive, &[]);
                for &penalty in penalties {
                    let point = active_set.solve(penalty)?;
                    self.error = self.error.max(point.error);
                    self.is_accurate &= point.error <= LASSO_PROMISE;
                    match test.as_ref().map(|test| test_error(test, target, &point)) {
                        Some((error, is_accurate)) => {
                            self.test_errors.push(error);
                            self.is_accurate &= is_accurate;
                        }
                        None => self.points.push(point),
                    }
                    if must_climb::<T>(self.is_accurate) {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }
}

/// Runs jobs a few at a time, so that only those few summaries are alive.
struct Queue<'a> {
    settings: &'a Settings<'a>,
    penalties: Vec<Vec<Penalty>>,
    waiting: Vec<Job>,
    paths: Paths,
    is_accurate: bool,
}

impl<'a> Queue<'a> {
    /// It starts with any job of all the rows.
    fn new(whole: Arc<Moments>, settings: &'a Settings, alphas: Alphas) -> Result<Self> {
        let alphas = alphas.resolved(settings, &whole)?;
        let penalties = settings.penalties(&alphas);
        let mut paths = Paths::new(alphas, whole.features, settings, &whole);
        paths.moments = Some(whole.clone());
        let waiting = if settings.folds_only { Vec::new() } else { vec![Job::new(whole, None)] };
        Ok(Self { settings, penalties, waiting, paths, is_accurate: true })
    }

    fn run<T: Real>(&mut self) -> Result<()> {
        if must_climb::<T>(self.is_accurate) {
            self.waiting.clear();
        }
        let cycles = PATH_CYCLES * (self.paths.features + 30).pow(2) * self.waiting.len();
        let run = |(): &mut (), job: &mut Job| job.run::<T>(self.settings, &self.penalties);
        threads::for_each(self.waiting.iter_mut(), cycles, || Ok(()), run)?;
        for job in self.waiting.drain(..) {
            self.is_accurate &= job.is_accurate;
            self.paths.points.extend(job.points);
            self.paths.test_errors.extend(job.test_errors);
            if job.test.is_some() {
                self.paths.fold_error = self.paths.fold_error.max(job.error);
            }
        }
        Ok(())
    }

    fn finish<T: Real>(mut self) -> Result<Option<Paths>> {
        self.run::<T>()?;
        Ok((!must_climb::<T>(self.is_accurate)).then_some(self.paths))
    }
}

fn attempt<T: Real>(
    data: &Data,
    settings: &Settings,
    alphas: Alphas,
    splits: &[Split],
) -> Result<Option<Paths>> {
    let folds = FoldSummaries::<T>::new(data, splits)?;
    let whole = folds.whole()?;
    check_present(whole.rows)?;
    let mut queue = Queue::new(Arc::new(whole), settings, alphas)?;
    folds.visit(|train, test| {
        queue.waiting.push(Job::new(train, Some(test)));
        if queue.waiting.len() >= threads::count() { queue.run::<T>() } else { Ok(()) }
    })?;
    queue.finish::<T>()
}

pub fn solve(data: &Data, settings: &Settings, alphas: Alphas, splits: &[Split]) -> Result<Paths> {
    // One small fit costs little more in double-double, and each slope then has all its digits.
    let is_small = data.rows.len() * data.width() <= SMALL_TABLE && data.features() <= FEW_FEATURES;
    let is_brief = is_small && alphas.count(settings) == 1;
    let start = if is_brief { Precision::DoubleDouble } else { Precision::Float };
    climb!(start, |T| attempt::<T>(data, settings, alphas, splits))
}

pub fn solve_moments(moments: &Arc<Moments>, settings: &Settings, alphas: Alphas) -> Result<Paths> {
    let is_small = moments.features <= FEW_FEATURES;
    let start = if is_small { Precision::DoubleDouble } else { Precision::Float };
    let mut paths =
        climb!(start, |T| Queue::new(moments.clone(), settings, alphas)?.finish::<T>())?;
    paths.is_continued = moments.was_summed_in_f64();
    Ok(paths)
}
