//! Fits with fixed effects, instruments, or both.

use super::ladder::{climb, must_climb};
use super::{Fit, Objective, Precision, Reduction, Sandwich, Spec, check_present, check_shape};
use crate::effects::{Components, Graph, Levels, Leverage, absorb};
use crate::inference::recipe::Recipe;
use crate::numeric::real::Real;
use crate::numeric::thresholds::{EFFECTS_PROMISE, WEAK_SIGNAL_SHARE};
use crate::solvers::instruments::{self, Instruments, Stages};
use crate::solvers::normal;
use crate::table::Data;
use crate::{Result, require};
use std::cell::Cell;

/// The pairs of effects are each examined, and a level's effect is kept in a byte.
const MOST_EFFECTS: usize = 64;

/// What a model has beside its features.
#[derive(Clone, Copy, Default)]
pub struct Structure<'a> {
    /// For each effect, each row's level. An absent row may have a negative one.
    pub effects: &'a [&'a [i32]],
    pub instruments: Option<Instruments>,
}

/// The fixed effects of a fit.
pub struct Effects {
    /// By target, effect and level. A level with no row has no meaningful value.
    pub values: Vec<Vec<Vec<f64>>>,
    /// By effect and level, the share of the total weight.
    pub shares: Vec<Vec<f64>>,
    /// For the pairs of effects whose levels are not all connected.
    pub components: Vec<Components>,
    /// Whether the effects leave nothing of each feature.
    pub is_absorbed: Vec<bool>,
}

pub struct StructuralFit {
    /// Its features are those of the data, without any excluded instruments.
    pub fit: Fit,
    pub effects: Option<Effects>,
    pub stages: Option<Stages>,
}

/// Fits the rows by least squares, or by two stages of it. Dependent features are omitted, and
/// effects take the place of an intercept.
pub fn fit_structural(data: &Data, spec: &Spec, structure: &Structure) -> Result<StructuralFit> {
    check_shape(data.rows.len(), 1, data.targets())?;
    require!(spec.alphas == [0.0] && !spec.positive, "effects and instruments take no penalty");
    let count = structure.effects.len();
    require!(count <= MOST_EFFECTS, "there are {count} effects, but the most is {MOST_EFFECTS}");
    let row_precision = Cell::new(Precision::Float);
    let mut recipe = Recipe {
        sandwich: spec.sandwich,
        absorbed_parameters: 0,
        nested_parameters: 0,
        leverage: None,
        row_precision: &row_precision,
    };
    if count == 0 {
        return fit_columns(data, spec.intercept, structure, &recipe);
    }
    let levels = Levels::new(structure.effects, data)?;
    check_present(levels.used(0) as u64)?;
    let mut graph = Graph::new(&levels)?;
    recipe.absorbed_parameters = graph.parameters(|_| true);
    if let Some(Sandwich::Cluster(ways)) = spec.sandwich {
        recipe.nested_parameters = graph.nested_parameters(&levels, ways)?;
    }
    let needs_leverage = matches!(spec.sandwich, Some(Sandwich::Hc2 | Sandwich::Hc3));
    let leverage = needs_leverage.then(|| Leverage::new(&levels)).transpose()?;
    recipe.leverage = leverage.as_ref();
    let mut result =
        climb!(Precision::Float, |T| fit_within::<T>(data, structure, (&levels, &graph), &recipe))?;
    graph.pairs.retain(|components| components.count > 1);
    if let Some(effects) = &mut result.effects {
        effects.components = graph.pairs;
    }
    Ok(result)
}

/// Fits columns that have no effects left in them.
fn fit_columns(
    data: &Data,
    intercept: bool,
    structure: &Structure,
    recipe: &Recipe,
) -> Result<StructuralFit> {
    let (mut fit, stages) = match structure.instruments {
        Some(counts) => {
            let (fit, stages) = instruments::fit(data, intercept, counts, recipe)?;
            (fit, Some(stages))
        }
        None => {
            let objective = Objective::new(intercept, 0.0, data.targets());
            let fit = normal::fit_rows(data, &[Objective { omits_dependent: true, ..objective }])?;
            (recipe.apply(fit, data)?, None)
        }
    };
    // The fit of two stages is of another target, whose sum of squares is not that of y.
    let plain = stages.as_ref().map_or(&fit, |stages| &stages.least_squares);
    let norms: Vec<f64> = (0..fit.targets()).map(|target| plain.total_norm(target)).collect();
    fit.reduction = Some(Box::new(Reduction {
        absorbed_parameters: recipe.absorbed_parameters,
        is_instrumented: stages.is_some(),
        total_norms: norms.clone(),
        within_norms: norms,
    }));
    Ok(StructuralFit { fit, effects: None, stages })
}

/// The error that the slopes have from columns whose own errors have this share of their squares.
fn slope_error(fit: &Fit, error_share: f64) -> Result<f64> {
    let moments = fit.summary()?;
    let variances = &fit.bread()?.variances;
    let inflation: f64 =
        (0..fit.features()).map(|j| variances[j] * moments.squares(j, false)).sum();
    let signals = fit.squares.iter().map(|sums| sums.explained / sums.total());
    let signal = signals.fold(1.0, f64::min).max(WEAK_SIGNAL_SHARE);
    Ok(inflation * error_share / signal.sqrt())
}

fn fit_within<T: Real>(
    data: &Data,
    structure: &Structure,
    (levels, graph): (&Levels, &Graph),
    recipe: &Recipe,
) -> Result<Option<StructuralFit>> {
    let Some(within) = absorb::<T>(data, levels)? else { return Ok(None) };
    let p = data.features();
    let (x, y) = (within.table(0..p)?, within.table(p..data.width())?);
    let mut result = fit_columns(&Data::new(&x, &y, data.weights)?, false, structure, recipe)?;
    let first_stage = result.stages.iter().map(|stages| &stages.first);
    let mut error = 0.0_f64;
    for fit in first_stage.chain([&result.fit]) {
        error = error.max(slope_error(fit, within.error_share)?);
    }
    let suits_float = recipe.row_precision.get() < Precision::DoubleDouble;
    if must_climb::<T>(suits_float && error <= EFFECTS_PROMISE) {
        return Ok(None);
    }
    let fit = &mut result.fit;
    fit.accuracy.error = fit.accuracy.error.max(error);
    fit.accuracy.promised_error = EFFECTS_PROMISE;
    if let Some(reduction) = &mut fit.reduction {
        reduction.total_norms = within.total_norms[p..].to_vec();
    }
    if let Some(Stages { first, .. }) = &mut result.stages {
        let norms = within.total_norms[fit.features() - first.targets()..fit.features()].to_vec();
        first.reduction = Some(Box::new(Reduction {
            absorbed_parameters: recipe.absorbed_parameters,
            is_instrumented: false,
            within_norms: (0..first.targets()).map(|target| first.total_norm(target)).collect(),
            total_norms: norms,
        }));
    }
    let values = |target| within.effects((levels, graph), &fit.coefficients, target, p + target);
    let total_weight = levels.total_weight();
    let shares = |slots: std::ops::Range<usize>| {
        levels.weights[slots].iter().map(|weight| weight / total_weight).collect()
    };
    result.effects = Some(Effects {
        values: (0..fit.targets()).map(values).collect::<Result<_>>()?,
        shares: levels.effects.iter().map(|effect| shares(effect.slots.clone())).collect(),
        components: Vec::new(),
        is_absorbed: within.is_absorbed[..fit.features()].to_vec(),
    });
    Ok(Some(result))
}
