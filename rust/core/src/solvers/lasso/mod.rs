//! The lasso and the elastic net: exact minimisers along a path of penalties, and folds' errors.
//!
//! One active-set solver does all the work, on cross-products: see `active_set`. A tall table gives
//! it the summary of all its columns (`summarized`). A wide one gives it summaries of a few columns
//! at a time, and the rest are only checked (`screened`).
//!
//! ```
//! use plumbfit_core::solvers::lasso::{self, Alphas, Settings};
//! use plumbfit_core::table::{Data, Dense, Table};
//!
//! let x = Table::from(Dense::from_rows(&[-1.0, 1.0], 1));
//! let settings =
//!     Settings { intercept: true, positive: false, l1_ratios: &[1.0], folds_only: false };
//! let paths = lasso::solve(&Data::new(&x, &x, None)?, &settings, Alphas::Given(&[0.25]), &[])?;
//! assert_eq!(paths.fit(0)?.coefficients.slope(0, 0), 0.75);
//! # Ok::<(), plumbfit_core::Error>(())
//! ```

mod active_set;
mod paths;
mod point;
mod products;
mod screened;
mod summarized;

pub use paths::{Alphas, Paths, Settings};
pub use point::{Point, Term};

use crate::Result;
use crate::fit::{Objective, check_present, check_shape};
use crate::moments::Moments;
use crate::numeric::real::Dd;
use crate::numeric::thresholds::MOST_FEATURES_KEPT;
use crate::runtime::memory;
use crate::selection::folds::Split;
use crate::table::Data;
use std::sync::Arc;

/// Whether most columns are better only checked. A path on a tall table soon needs most of them.
fn suits_screening(data: &Data, penalties: usize) -> bool {
    let p = data.features();
    let is_too_large = memory::check_matrix::<Dd>(p, data.width()).is_err();
    let is_stored = data.x.is_dense() || data.x.is_sparse();
    let is_brief = data.x.is_dense() && penalties == 1;
    p > MOST_FEATURES_KEPT
        && (p > data.rows.len() || data.x.is_sparse() || is_brief || is_stored && is_too_large)
}

/// The paths of all the rows, and of each split's training rows the errors on its test rows.
pub fn solve(data: &Data, settings: &Settings, alphas: Alphas, splits: &[Split]) -> Result<Paths> {
    check_shape(data.rows.len(), data.features(), data.targets())?;
    settings.check(alphas)?;
    splits.iter().try_for_each(|split| data.select(split.test).map(drop))?;
    if suits_screening(data, alphas.count(settings) * (splits.len() + 1)) {
        screened::solve(data, settings, alphas, splits)
    } else {
        summarized::solve(data, settings, alphas, splits)
    }
}

/// The features whose slopes are above 0 in ridge with no negative slope, as far as `f64` can tell.
pub(super) fn guess_positive_features(
    moments: &Moments,
    objective: &Objective,
    target: usize,
) -> Result<Vec<usize>> {
    let products = products::Products::<f64>::new(moments, objective.intercept)?;
    let l2 = Dd::from(objective.alpha).scaled(-moments.units.weight) / moments.weight;
    let mut active_set = active_set::ActiveSet::new(&products, target, true, &[]);
    let point = active_set.solve(point::Penalty { l1: Dd::default(), l2 })?;
    let mut features = Vec::from_iter(point.terms.iter().map(|term| term.column));
    features.sort_unstable();
    Ok(features)
}

/// The paths of a summary whose rows are no longer at hand.
pub fn solve_moments(moments: &Arc<Moments>, settings: &Settings, alphas: Alphas) -> Result<Paths> {
    check_shape(1, moments.features(), moments.targets())?;
    check_present(moments.rows())?;
    settings.check(alphas)?;
    summarized::solve_moments(moments, settings, alphas)
}
