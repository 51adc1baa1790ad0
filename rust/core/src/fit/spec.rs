//! What to fit.

use crate::numeric::real::PerColumn;
use crate::table::Rows;
use crate::{Result, require};

/// The model, and the covariance that it should have.
#[derive(Clone, Copy, Debug)]
pub struct Spec<'a> {
    pub intercept: bool,
    /// The ridge penalty on the sum of the squared slopes: one for all targets, or one for each.
    pub alphas: &'a [f64],
    /// Whether slopes must not be negative.
    pub positive: bool,
    /// Whether a feature that depends on those before it is omitted. Otherwise the slopes are those
    /// of least norm.
    pub omits_dependent: bool,
    /// The robust covariance to give the fit, in place of the classical one.
    pub sandwich: Option<Sandwich<'a>>,
}

/// The robust covariances. They differ in the scores that make up their meat.
#[derive(Clone, Copy, Debug)]
pub enum Sandwich<'a> {
    /// Each row's residual as it is.
    Hc0,
    /// The same, with the variance times n / (n − k).
    Hc1,
    /// Each squared residual divided by one minus its leverage.
    Hc2,
    /// Each residual divided by one minus its leverage.
    Hc3,
    /// For each way of clustering, each row's cluster, or a negative code for an absent row.
    Cluster(&'a [&'a [i32]]),
    /// Nearby periods' scores with Bartlett's weights, and the variance times n / (n − k).
    NeweyWest(Timeline<'a>),
    /// For each row and target, the weighted residual to use, in the fit's units.
    Given(&'a [f64]),
}

/// When the rows were observed, and how far apart two may be and still share noise.
#[derive(Clone, Copy, Debug)]
pub struct Timeline<'a> {
    /// The rows that are present, in the order of time.
    pub rows: Rows<'a>,
    /// The period of each of those, unless they follow each other with no gap.
    pub periods: Option<&'a [i64]>,
    pub max_lag: i64,
}

impl Default for Spec<'_> {
    fn default() -> Self {
        Self {
            intercept: true,
            alphas: &[0.0],
            positive: false,
            omits_dependent: false,
            sandwich: None,
        }
    }
}

/// The targets that have one penalty, and so share one system of equations.
#[derive(Clone, Debug)]
pub(crate) struct Objective {
    pub intercept: bool,
    pub alpha: f64,
    pub targets: PerColumn<usize>,
    pub omits_dependent: bool,
}

impl Objective {
    pub fn new(intercept: bool, alpha: f64, targets: usize) -> Self {
        Self { intercept, alpha, targets: (0..targets).collect(), omits_dependent: false }
    }
}

pub(crate) fn check_shape(rows: usize, features: usize, targets: usize) -> Result<()> {
    require!(rows > 0, "X has no rows; at least 1 is required");
    require!(features > 0, "X has no columns; at least 1 is required");
    require!(targets > 0, "y has no columns; at least 1 is required");
    Ok(())
}

pub(crate) fn check_present(rows: u64) -> Result<()> {
    require!(rows > 0, "there are no rows to fit, or every sample_weight is zero");
    Ok(())
}

impl Spec<'_> {
    /// An objective for each distinct penalty, the largest first.
    pub(crate) fn objectives(&self, targets: usize) -> Result<smallvec::SmallVec<[Objective; 1]>> {
        let count = self.alphas.len();
        require!(
            count == 1 || count == targets,
            "alpha has {count} values, but y has {targets} targets"
        );
        for alpha in self.alphas {
            let is_sound = (0.0..f64::INFINITY).contains(alpha);
            require!(is_sound, "alpha must be finite and at least 0, not {alpha}");
        }
        if let [alpha] = *self.alphas {
            let objective = Objective::new(self.intercept, alpha, targets);
            return Ok([Objective { omits_dependent: self.omits_dependent, ..objective }].into());
        }
        let mut order = Vec::from_iter(0..targets);
        order.sort_by(|&a, &b| self.alphas[b].total_cmp(&self.alphas[a]));
        let objective = |targets: &[usize]| Objective {
            intercept: self.intercept,
            alpha: self.alphas[targets[0]],
            targets: targets.into(),
            omits_dependent: self.omits_dependent,
        };
        Ok(order.chunk_by(|&a, &b| self.alphas[a] == self.alphas[b]).map(objective).collect())
    }
}
