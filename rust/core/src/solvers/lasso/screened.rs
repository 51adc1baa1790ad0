//! The lasso on many columns, of which few matter.
//!
//! It is solved on the summary of a *working set* of columns, for a few penalties in a row. One
//! product then checks every other column's optimality condition at all of them. The points up to
//! the first that fails are final. The next working set has the active columns and those nearest to
//! entering. A column that the product cannot clear for its rounding joins too, so every close
//! decision is the active set's.

use super::active_set::ActiveSet;
use super::paths::{Alphas, Paths, Settings};
use super::point::{Penalty, Point, Term};
use super::products::Products;
use crate::Result;
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Coefficients, Fit, Precision, check_present};
use crate::inference::predict::predict;
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, scaled};
use crate::numeric::thresholds::{LASSO_PROMISE, SCREENING_ROUNDOFF};
use crate::runtime::{memory, threads};
use crate::selection::folds::Split;
use crate::table::operator::{Operator, VECTORS};
use crate::table::{Data, Rows, Selected, Table};

/// A working set has at least this many columns beside the active ones.
const LEAST_SPARE: usize = 96;

/// Some training rows, and any test rows.
struct Fold<'a> {
    train: Data<'a>,
    test: Option<Rows<'a>>,
    settings: &'a Settings<'a>,
    operator: &'a Operator<'a>,
    /// The summary of the training rows' targets.
    targets: Moments,
    /// Each row's weight, and for the operator's rows their shares of the training weight.
    weights: &'a [f64],
    shares: Vec<f64>,
    /// By row and target, the target less its training mean, in its summary's units.
    deviations: Vec<f64>,
}

/// The checks of all the columns at some points.
#[derive(Default)]
struct Checks {
    /// By point and column, `xᵀr/Σw` over the target's unit. It is signed only if slopes are.
    pulls: Vec<f64>,
    /// For each point, the error of a pull per magnitude of its column.
    errors: Vec<f64>,
    test_errors: Vec<f64>,
}

/// `(x − center)·slopes` by row and by row of slopes.
fn combinations(x: &Table, units: Units, center: &[Dd], slopes: Vec<Dd>) -> Result<Vec<f64>> {
    let features = x.columns();
    let count = units.columns.len() - features;
    let center = [center, &vec![Dd::ZERO; count]].concat();
    let model = Coefficients { features, has_intercept: true, units, center, slopes };
    let mut values = memory::zeros(x.rows() * count)?;
    predict(&Fit::predicting(model), x, &mut values)?;
    Ok(values)
}

impl<'a> Fold<'a> {
    fn new(
        train: Data<'a>,
        test: Option<Rows<'a>>,
        settings: &'a Settings<'a>,
        (operator, weights): (&'a Operator<'a>, &'a [f64]),
    ) -> Result<Self> {
        let targets = Moments::from_data(&Data { x: &Table::new(train.x.rows()), ..train })?;
        check_present(targets.rows)?;
        let mut uses = memory::zeros::<f64>(weights.len())?;
        (0..train.rows.len()).for_each(|i| uses[train.rows.get(i)] += 1.0);
        let share = |&row: &usize| {
            uses[row] * scaled(weights[row], -targets.units.weight) / targets.weight.hi
        };
        let shares = memory::collect(operator.rows.iter().map(share))?;
        let count = train.targets();
        let mut identity = memory::zeros::<Dd>(count * count)?;
        identity.iter_mut().step_by(count + 1).for_each(|own| *own = Dd::from(1.0));
        let mut units = targets.units.clone();
        units.columns.resize(2 * count, 0);
        let center = if settings.intercept { targets.mean.clone() } else { vec![Dd::ZERO; count] };
        let deviations = combinations(train.y, units, &center, identity)?;
        Ok(Self { train, test, settings, operator, targets, weights, shares, deviations })
    }

    /// Checks points whose terms are columns of `x`. With no point, it checks slopes of 0.
    fn check(&self, x: &Table, target: usize, points: &[Point], checks: &mut Checks) -> Result<()> {
        let count = points.len().max(1);
        let exponent = self.targets.units.columns[target];
        let mut center = memory::zeros(x.columns())?;
        let mut slopes = memory::zeros(count * x.columns())?;
        for (index, point) in points.iter().enumerate() {
            for &Term { column, slope, mean } in &point.terms {
                center[column] = mean;
                slopes[index * x.columns() + column] = slope.scaled(-exponent);
            }
        }
        let fitted = combinations(x, Units::plain(x.columns() + count), &center, slopes)?;
        let residual = |row: usize, index: usize| {
            self.deviations[row * self.targets.width + target] - fitted[row * count + index]
        };
        let mut vectors = memory::with_capacity(self.shares.len() * count)?;
        for (&row, &share) in self.operator.rows.iter().zip(&self.shares) {
            // A test row may be far out.
            vectors.extend(
                (0..count)
                    .map(|index| if share > 0.0 { share * residual(row, index) } else { 0.0 }),
            );
        }
        let length = count * self.train.features();
        memory::reserve(&mut checks.pulls, length)?;
        checks.pulls.resize(length, 0.0);
        self.operator.products(&vectors, &mut checks.pulls)?;
        if !self.settings.positive {
            checks.pulls.iter_mut().for_each(|pull| *pull = pull.abs());
        }
        let error = |index: usize| {
            let size: f64 = vectors.iter().skip(index).step_by(count).map(|own| own.abs()).sum();
            let of_fit =
                points.get(index).map(|own| scaled(own.fit_error, own.exponent - exponent));
            SCREENING_ROUNDOFF * size + of_fit.unwrap_or(0.0)
        };
        checks.errors = (0..count).map(error).collect();
        let test_error = |test: Rows, index: usize| {
            let (mut squares, mut total) = (0.0, 0.0);
            for row in (0..test.len()).map(|i| test.get(i)).filter(|&row| self.weights[row] > 0.0) {
                let weight = scaled(self.weights[row], -self.targets.units.weight);
                squares += weight * residual(row, index).powi(2);
                total += weight;
            }
            scaled((squares / total).sqrt(), exponent)
        };
        checks.test_errors =
            (0..count).filter_map(|index| Some(test_error(self.test?, index))).collect();
        Ok(())
    }

    /// The minimisers on some columns, unless `T` is not precise enough.
    fn restricted<T: Real>(
        &self,
        x: &Table,
        target: usize,
        start: &[(usize, Dd)],
        penalties: &[Penalty],
    ) -> Result<Option<Vec<Point>>> {
        let y = Selected::new(self.train.y, &[target])?;
        let moments = Moments::summed_in::<T>(&Data { x, y: &y.table()?, ..self.train })?;
        let products = Products::<T>::new(&moments, self.settings.intercept)?;
        let mut active_set = ActiveSet::new(&products, 0, self.settings.positive, start);
        let mut points = Vec::new();
        for &penalty in penalties {
            let point = active_set.solve(penalty)?;
            if must_climb::<T>(point.error <= LASSO_PROMISE) {
                // The working set may be too small by now, and that the only trouble.
                return Ok((!points.is_empty()).then_some(points));
            }
            points.push(point);
        }
        Ok(Some(points))
    }

    /// The minimiser at each penalty, and its error on any test rows.
    fn path(&self, target: usize, penalties: &[Penalty]) -> Result<(Vec<Point>, Vec<f64>)> {
        let p = self.train.features();
        let exponent = self.targets.units.columns[target];
        let mut checks = Checks::default();
        self.check(&Table::new(self.train.x.rows()), target, &[], &mut checks)?;
        let mut columns = working_set(Vec::new(), &checks.pulls, LEAST_SPARE);
        let mut start = Vec::new();
        let mut rounds = 0;
        let (mut path, mut test_errors) = (Vec::new(), Vec::new());
        while path.len() < penalties.len() {
            let batch = &penalties[path.len()..penalties.len().min(path.len() + VECTORS)];
            let selected = Selected::new(self.train.x, &columns)?;
            let x = selected.table()?;
            let placed = |term: &Term| (columns.partition_point(|&j| j < term.column), term.slope);
            let slopes: Vec<_> = start.iter().map(placed).collect();
            let mut points =
                climb!(Precision::Float, |T| self.restricted::<T>(&x, target, &slopes, batch))?;
            self.check(&x, target, &points, &mut checks)?;
            let terms = points.iter_mut().flat_map(|point| &mut point.terms);
            terms.for_each(|term| term.column = columns[term.column]);

            let last_pulls = &checks.pulls[(points.len() - 1) * p..];
            let mut needed = Vec::new();
            let mut has_failed = false;
            for (index, mut point) in points.into_iter().enumerate() {
                let l1 = scaled(batch[index].l1.hi, -exponent);
                let pulls = &checks.pulls[index * p..][..p];
                let margin = |j: usize| checks.errors[index] * self.operator.magnitudes[j];
                let is_outside = |j: &usize| columns.binary_search(j).is_err();
                let mut suspects: Vec<usize> =
                    (0..p).filter(|&j| pulls[j] + margin(j) > l1).filter(is_outside).collect();
                rounds += point.rounds;
                start.clone_from(&point.terms);
                needed = start.iter().map(|term| term.column).collect();
                if suspects.is_empty() {
                    point.rounds = std::mem::take(&mut rounds);
                    path.push(point);
                    test_errors.extend(checks.test_errors.get(index));
                    continue;
                }
                has_failed = true;
                let least_pull = |j: usize| pulls[j] - margin(j);
                suspects.sort_by(|&a, &b| least_pull(b).total_cmp(&least_pull(a)));
                // The objective must fall or the set must grow, or else this could go round.
                if least_pull(suspects[0]) <= l1 || point.error > LASSO_PROMISE {
                    needed.clone_from(&columns);
                }
                needed.extend(suspects.iter().take(needed.len().max(LEAST_SPARE)));
                break;
            }
            let spare = (start.len() * if has_failed { 2 } else { 1 }).max(LEAST_SPARE);
            columns = working_set(needed, last_pulls, start.len() + spare);
        }
        Ok((path, test_errors))
    }
}

/// The needed columns and those of the largest pulls, in order. Most of the columns cost little less
/// than all, which need no further round.
fn working_set(mut needed: Vec<usize>, pulls: &[f64], count: usize) -> Vec<usize> {
    let mut ranked = Vec::from_iter(0..pulls.len());
    let all_fit = memory::check_matrix::<Dd>(pulls.len(), pulls.len() + 1).is_ok();
    if count >= pulls.len() || all_fit && 2 * count.max(needed.len()) >= pulls.len() {
        return ranked;
    }
    ranked.select_nth_unstable_by(count, |&a, &b| pulls[b].total_cmp(&pulls[a]).then(a.cmp(&b)));
    needed.extend(&ranked[..count]);
    needed.sort_unstable();
    needed.dedup();
    needed
}

/// The alphas, from an exact summary of the columns that may have the largest pull.
fn resolved(whole: &Fold, alphas: Alphas) -> Result<Vec<f64>> {
    if let Alphas::Given(given) = alphas {
        return Ok(given.to_vec());
    }
    let mut columns = Vec::new();
    let mut checks = Checks::default();
    for target in 0..whole.train.targets() {
        whole.check(&Table::new(whole.train.x.rows()), target, &[], &mut checks)?;
        let bound = |j: usize, side: f64| {
            checks.pulls[j] + side * checks.errors[0] * whole.operator.magnitudes[j]
        };
        let all = 0..whole.train.features();
        let least = all.clone().map(|j| bound(j, -1.0)).fold(0.0, f64::max);
        columns.extend(all.filter(|&j| bound(j, 1.0) > least));
    }
    columns.sort_unstable();
    columns.dedup();
    let selected = Selected::new(whole.train.x, &columns)?;
    let moments = Moments::from_data(&Data { x: &selected.table()?, ..whole.train })?;
    alphas.resolved(whole.settings, &moments)
}

pub fn solve(data: &Data, settings: &Settings, alphas: Alphas, splits: &[Split]) -> Result<Paths> {
    data.weights.map(crate::table::scan::check_weights).transpose()?;
    let weights = data.all_weights()?;
    check_present(weights.iter().any(|&weight| weight > 0.0).into())?;
    let operator = Operator::new(data)?;
    let whole = Fold::new(*data, None, settings, (&operator, &weights))?;
    let alphas = resolved(&whole, alphas)?;
    let penalties = settings.penalties(&alphas);
    let paths_per_fold = data.targets() * penalties.len();
    let mut results = vec![(Vec::new(), Vec::new(), 0.0); (splits.len() + 1) * paths_per_fold];
    let cycles = if results.len() > 1 { usize::MAX } else { 0 };
    threads::for_each(
        results.iter_mut().enumerate(),
        cycles,
        || Ok(()),
        |(), (task, result)| {
            let target = task % paths_per_fold / penalties.len();
            let penalties = &penalties[task % penalties.len()];
            let Some(split) = (task / paths_per_fold).checked_sub(1).map(|fold| &splits[fold])
            else {
                if !settings.folds_only {
                    result.0 = whole.path(target, penalties)?.0;
                }
                return Ok(());
            };
            let rows = split.training_rows(data.x.rows())?;
            let train = data.select(Rows::List(&rows))?;
            let fold = Fold::new(train, Some(split.test), settings, (&operator, &weights))?;
            let (points, test_errors) = fold.path(target, penalties)?;
            *result =
                (Vec::new(), test_errors, points.iter().map(|own| own.error).fold(0.0, f64::max));
            Ok(())
        },
    )?;
    let mut paths = Paths::new(alphas, data.features(), settings, &whole.targets);
    for (points, test_errors, error) in results {
        paths.points.extend(points);
        paths.test_errors.extend(test_errors);
        paths.fold_error = paths.fold_error.max(error);
    }
    Ok(paths)
}
