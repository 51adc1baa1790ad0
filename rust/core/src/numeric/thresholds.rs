//! Every limit that judges a number, with its reason. Sizes of tiles and tasks change only the
//! speed, and stay beside their kernels.

// The promise

/// The promised relative error of the standardised coefficients.
pub const PROMISE: f64 = 1e-12;
/// The promised relative error of standard errors and all else that is derived from a fit.
pub const DERIVED_PROMISE: f64 = 1e-8;
/// The promise for a stream that continues a fit, whose summary may have been summed in `f64`.
pub const CONTINUED_PROMISE: f64 = 1e-8;
/// The condition number up to which the promise holds.
pub const PROMISED_CONDITION: f64 = 1e9;
/// An error estimate up to this is put down to caution while the condition number is within that.
pub const NEAR_MISS: f64 = 100.0 * PROMISE;
/// Slopes whose squares are below this share of the target's are judged as if that large: slopes of
/// 0 have no relative error.
pub const WEAK_SIGNAL_SHARE: f64 = 1e-6;

/// The errors that a solution may have.
#[derive(Clone, Copy)]
pub struct Goal {
    pub relative: f64,
    /// Coefficients below this share of the whole standardised vector are judged as if that large.
    pub floor: f64,
    /// The same for the intercept.
    pub intercept_floor: f64,
    /// The relative error of the residual sum of squares.
    pub squares: f64,
}

impl Goal {
    /// The promise, with a margin. Squares get 9 digits, so that standard errors have 8.
    pub const VECTOR: Self =
        Self { relative: PROMISE / 2.0, floor: 0.1, intercept_floor: 1.0, squares: 1e-9 };
    /// The promise for a stream that continues a fit.
    pub const CONTINUED: Self = Self { relative: CONTINUED_PROMISE / 2.0, ..Self::VECTOR };
    /// As many digits in each coefficient on its own, down to a billionth of the whole vector.
    pub const EACH: Self =
        Self { relative: PROMISE / 2.0, floor: 1e-9, intercept_floor: 1e-9, squares: 1e-11 };
}

// The errors of sums

/// The error of a compensated sum over n rows is below this times √n times its offset.
pub const COMPENSATED_ROUNDOFF: f64 = 1e-28;
/// The error of a cross-product summed in `f64`, in roundoffs of the two columns' norms.
pub const FLOAT_SUM_ROUNDOFFS: f64 = 4.0;
/// If centring cancels more than this factor of a sum of squares, the pass is made again about
/// the means. That takes very uneven weights, or very bad luck with the sample.
pub const MAX_CANCELLATION: f64 = 32.0;
/// Sums in this range show that no term overflowed, and that none that matters underflowed.
pub const SAFE_RANGE: std::ops::Range<f64> = 1e-100..1e100;
/// A rough bound on the inverse's error that is below this costs no pass, and is not sharpened.
pub const NEGLIGIBLE_PERTURBATION: f64 = 3e-14;

// Climbing the ladder

/// The largest relative error of the inverse that `f64` may leave. Refinement mends coefficients
/// but not standard errors, which err by half of this. It means κ of about 5,000.
pub const FLOAT_PERTURBATION: f64 = DERIVED_PROMISE;
/// The same for ridge, which has no standard errors and only needs refinement to converge quickly.
pub const RIDGE_FLOAT_PERTURBATION: f64 = 1e-6;
/// Each pass gains six digits or more, so a goal that this many do not reach is out of reach.
pub const MAX_REFINEMENTS: usize = 3;
/// Up to this many values a second pass costs little, so every coefficient gets all its digits.
pub const SMALL_TABLE: usize = 1 << 15;
/// Up to this many features a summary is eliminated in double-double at once, which costs less
/// than refining.
pub const FEW_FEATURES: usize = 48;

// Choosing and stopping solvers

/// Up to this many features the p×p form is quick whatever the number of rows.
pub const ALWAYS_TALL_FEATURES: usize = 64;
/// A fit in the n×n form keeps its p×p summary too, for later rows, while it is this cheap.
pub const MOST_FEATURES_KEPT: usize = 256;
/// Up to this width, a table whose units defeat the n×n form takes the p×p form after all.
pub const MOST_FEATURES_RETRIED: usize = 3000;
/// A correlation with the residuals that is smaller than this is rounding.
pub const ROUNDING_CORRELATION: f64 = 1e-27;
/// One that is larger than this has a sure sign in `f64`, at any condition that `f64` is used for.
pub const CLEAR_CORRELATION: f64 = 1e-9;
/// The default bound on the relative error of each coefficient.
pub const DESCENT_TOLERANCE: f64 = 1e-8;
/// A column is set apart if it is this many times as large as those that the rows' products need.
pub const LARGE_COLUMN_RATIO: f64 = 1e4;
/// In the n×n form, the eigenvalue given to the intercept's direction is at least this share of a
/// row's squares, so that it stands above their rounding even if all rows are the same.
pub const LEAST_LIFT_SHARE: f64 = 1e-20;
/// And at least this, in case X is all zeros.
pub const LEAST_LIFT: f64 = 1e-100;
/// Descent has converged, even on slopes of 0, at an error variance of this share of y's squares.
pub const NEGLIGIBLE_DESCENT_ERROR: f64 = 1e-40;
/// Descent judges a smaller standardised coefficient as if it were this share of the whole vector.
pub const DESCENT_FLOOR: f64 = 1e-4;

// Dependent columns

/// A remainder must be this many times the arithmetic's noise to count as real.
pub const NOISE_MARGIN: f64 = 30.0;
/// A computed column may be off by this many roundings of each value that went into it.
pub const INPUT_ROUNDINGS: f64 = 4.0;
/// A remainder is put down to rounding only below this share of the column's own squares, so an
/// offset alone never makes a column dependent.
pub const MOST_ROUNDING_SHARE: f64 = 1e-4;
/// A remainder explains a target beyond chance if its likelihood ratio statistic passes this.
/// Chance alone does so less than once in a million times.
pub const BEYOND_CHANCE: f64 = 30.0;
/// A coefficient of a dependency starts from a whole number that is within this many errors.
pub const SNAP_ERRORS: f64 = 8.0;
/// A dependency's coefficients must be off by no more than this share of what it leaves.
pub const DEPENDENCY_ERROR: f64 = 1e-6;
/// A column takes part in a dependency if it explains this many times what is left over.
pub const REMAINDER_MARGIN: f64 = 16.0;
/// Rounding below this share of a column's squares hides nothing within the promised condition
/// number, so it is not worth a pass to learn whether the column is exact.
pub const NOTABLE_ROUNDING: f64 = 1e-22;
/// A new row breaks a dependency if its squared remainder is this many times what rounding leaves of
/// a training row of the same leverage.
pub const BROKEN_DEPENDENCY_MARGIN: f64 = 1e4;

// Perfect fits

/// Residuals whose squares are below this share of the target's are those of an exact fit. That
/// is a millionth of the target's last digit.
pub const NEGLIGIBLE_SQUARES: f64 = 1e-44;
/// Residuals whose squares are below this share are within a few last digits of the target's
/// spread. A double-double summary cannot measure them, and calls the fit perfect.
pub const UNRESOLVED_SQUARES: f64 = 1e-29;
/// Residuals are put down to the target's rounding only below this share of its squares.
pub const PERFECT_SHARE: f64 = 1e-8;
/// They are put down to the rounding of offsets that cancel in the target only below this share.
pub const CANCELLED_SHARE: f64 = 1e-18;
/// A summary must show a residual sum of squares to this, so that merging others leaves room.
pub const RESOLVED_SQUARES_ERROR: f64 = DERIVED_PROMISE / 100.0;
/// A target whose spread is below this share of its mean is constant: that is the mean's rounding.
pub const CONSTANT_TARGET_SHARE: f64 = 1e-21;

// Leverages, residuals and sandwiches

/// Past this sum of variance inflation factors, whitening a row in `f64` loses too many digits.
pub const FLOAT_ROW_INFLATION: f64 = 1e6;
/// Below this share of the target's squares, a residual taken in `f64` has too few digits.
pub const FLOAT_ROW_RESIDUAL: f64 = 1e-6;
/// One minus a leverage is taken by subtraction in `f64` only while it is at least this.
pub const FLOAT_SLACK: f64 = 0.01;
/// Below this, even in double-double, the rounding of offsets and outliers can show in it.
pub const PRECISE_SLACK: f64 = 1e-6;
/// A residual is quiet below this share of the target's spread, and `f64` leaves it few digits.
pub const QUIET_RESIDUAL: f64 = 1e-4;
/// More quiet residuals than this share of the rows are no accident.
pub const MOST_QUIET_ROWS: f64 = 0.05;
/// A sandwich variance below this share of the largest has cancelled too much for `f64`.
pub const FLOAT_VARIANCE_SHARE: f64 = 1e-6;
/// The same for double-double.
pub const PRECISE_VARIANCE_SHARE: f64 = 1e-23;
/// With more products than this, a pass in double-double takes over a tenth of a second.
pub const LARGE_SANDWICH: f64 = 1e8;
/// How closely sums over the rows must match the fit's for the rows to pass as its own.
pub const SAME_ROWS_TOLERANCE: f64 = 1e-6;
/// A restriction follows from the others if no more than this share of its factors is left over.
pub const REPEATED_RESTRICTION: f64 = 1e-14;
/// How far one base may shrink a coordinate. The eigenvalues' rounding is magnified this much.
pub const MAX_SHRINKAGE: f64 = 1e4;

// Leave-one-out where each fold fills gaps with its own means

/// The relative error that a row's error may have. Squaring doubles it, and it is only estimated.
pub const MOVED_ERROR_TOLERANCE: f64 = DERIVED_PROMISE / 10.0;
/// A fold's mean is found by subtraction, which gives every digit of an `f64` while the fold keeps
/// this share of the weight.
pub const LEAST_WEIGHT_SHARE: f64 = 1e-12;
/// A remainder is 0 below this many roundings of the sums. That is stricter than a refit, so a
/// column that a refit keeps is not dropped here.
pub const DEPENDENT_ROUNDINGS: f64 = 4.0;
/// The residuals' errors enter the remainder of a dependent column only as squares. Up to this
/// relative error, those are far below the rounding of the sums.
pub const MOST_DEPENDENT_NOISE: f64 = 1e-20;
/// A refit takes the columns in another order. Within this factor of the inputs' rounding, it may
/// judge the norm of a remainder differently.
pub const RANK_MARGIN: f64 = 4.0;
/// A refit's likelihood ratio statistic is a little above the one found here.
pub const WITHIN_CHANCE: f64 = BEYOND_CHANCE / 2.0;

// Iterating on sparse matrices

/// The share of its diagonal that is added to a system that may be singular: just above what
/// rounding does to its products.
pub const CONJUGATE_RIDGE: f64 = 1e-13;
/// The bound that the slopes' error must meet. It leaves room for the step to the least norm.
pub const ITERATED_ERROR: f64 = PROMISE / 4.0;
/// One round of conjugate gradients takes the residual down by no more than this. What it has
/// drifted from the true one is then still small beside it.
pub const ITERATED_REDUCTION: f64 = 1e-8;
/// A residual that has drifted by less than this share of its squares can be replaced with no restart.
pub const HARMLESS_DRIFT: f64 = 1e-4;
/// The most that a round's residual drifts, relative to its step, where no column has an offset.
pub const STEP_DRIFT: f64 = 100.0 * CONJUGATE_RIDGE;
/// With more columns than rows, a penalty of this share of a row's squares is a strong one.
pub const STRONG_RIDGE: f64 = 0.3;
/// A penalty below this share of the largest column's squares bounds the error too loosely.
pub const NOTABLE_RIDGE: f64 = 1e-9;
/// A probe whose entries were about 1 has vanished at this norm. The chance that it had so little of
/// some direction from the start is about as small.
pub const VANISHED_PROBE: f64 = 1e-7;
/// The goal for a null vector. Its error is magnified where the dependent columns' units differ.
pub const NULL_VECTOR_ERROR: f64 = 1e-18;
/// A null vector leaves no more than this share of its terms: a few roundings of each.
pub const NULL_REMAINDER: f64 = 1e-14;
/// A smaller share of a null vector is its error, or the inputs' rounding.
pub const NULL_ENTRY: f64 = 1e-11;

// Fixed effects

/// The relative error that slopes may have after effects are absorbed.
pub const EFFECTS_PROMISE: f64 = 1e-10;
/// The effects absorb a column if they leave less than this share of its squares. That is below the
/// last digit of a 64-bit integer.
pub const ABSORBED_SHARE: f64 = 1e-40;
/// One round of conjugate gradients in `f64` can reduce the gradient's squares by this much.
pub const ROUND_REDUCTION: f64 = 1e-26;
/// As [`CONJUGATE_RIDGE`], for the factor of the levels' system, whose rounding grows with the length
/// of its rows.
pub const EFFECTS_FACTOR_RIDGE: f64 = 1e-10;
/// A row with less than this share left of one minus its leverage is all that joins two sets of
/// levels, and has a leverage of 1.
pub const BRIDGE_SLACK: f64 = 1e-10;

/// When to stop taking effects out of a column. The first three are shares of what is left of its
/// sum of squares.
pub struct EffectsGoal {
    /// For the bound on the error.
    pub bound: f64,
    /// For the scaled gradient: it must be below the most, and need not be below the least, which
    /// is near its rounding. Residuals and effects err by about the root of it.
    pub most_gradient: f64,
    pub least_gradient: f64,
    /// The relative error to allow for in judging whether what is left of some columns is dependent.
    pub usual_error: f64,
}

impl EffectsGoal {
    pub const FLOAT: Self =
        Self { bound: 1e-14, most_gradient: 1e-24, least_gradient: 1e-29, usual_error: 1e-10 };
    pub const PRECISE: Self =
        Self { bound: 1e-36, most_gradient: 1e-52, least_gradient: 1e-56, usual_error: 1e-22 };
}

// Groups and windows

/// A row keeps a group's dependencies if it misses them by no more than this share of their terms.
/// That is above the rounding of `f32`.
pub const KEPT_DEPENDENCY: f64 = 1e-6;
/// Running sums are taken afresh once a sum of squares is below this share of its peak.
pub const LEAST_SHARE_OF_PEAK: f64 = 1e-4;
/// Sums below this, beside weights of about 1, have decayed to nothing. Their low parts are still
/// normal numbers.
pub const FADED_SQUARES: f64 = 1e-270;
/// A longer gap between two rows counts as this many half-lives. The earlier rows then weigh 1e-45,
/// which changes no digit, but still decide what the later ones leave open.
pub const LONGEST_DECAY: f64 = 150.0;

// The lasso

/// The relative error that the standardised slopes of a lasso or an elastic net may have.
pub const LASSO_PROMISE: f64 = 1e-10;
/// A user's alpha may be off by this share. One computed to sit on a knot then gives the zero.
pub const ALPHA_ROUNDING: f64 = 16.0 * f64::EPSILON;
/// A feature whose pull is this near its penalty, and is known as well, ties with the active ones.
pub const TRUSTED_TIE: f64 = 1e-9;
/// A remainder above this times the root of the roundoff is real, whatever its regression's noise.
pub const PLAIN_REMAINDER: f64 = 100.0;
/// A larger penalty, in a summary's units, leaves a slope nothing that the fit could show.
pub const LARGEST_PENALTY: f64 = 1e200;
/// The error of a plain product of a column with the residuals, relative to the sizes of its terms.
pub const SCREENING_ROUNDOFF: f64 = 1e-13;

// `solve` and `inv`

/// A smaller pivot of the equilibrated matrix calls for the full test of singularity.
pub const SUSPECT_PIVOT: f64 = 1e-7;
/// From this condition number on, changing the last bits of the entries can make a matrix singular.
pub const SINGULAR_CONDITION: f64 = 0.5 / f64::EPSILON;
/// After a step of refinement this small beside the solution, the next would be below rounding.
pub const LAST_STEP_SHARE: f64 = 1e-10;
