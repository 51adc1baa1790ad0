//! [`Fit`] as named lists of numbers. `docs/file-format.md` describes the fields.

use super::{Accuracy, Coefficients, Fit, Precision, Rank, Reduction, Sample, Solver, Squares};
use crate::inference::covariance::{Bread, Covariance, Robust};
use crate::moments::Moments;
use crate::named_values::NamedValues;
use crate::numeric::real::Dd;
use crate::runtime::memory;
use crate::{Result, require};
use std::sync::Arc;

const MOST_ROWS: u64 = 1 << 53;

impl Fit {
    /// Everything but the moments, which have a state of their own.
    pub fn to_state(&self) -> Result<NamedValues> {
        let covariance = self.covariance.as_ref().map_or(0, |own| own.bread.high.len());
        let meat = self.robust().map_or(0, |own| own.meat.len());
        let numbers = self.coefficients.slopes.len() + 2 * self.features() + covariance + meat;
        memory::probe(numbers * size_of::<Dd>())?;
        let mut state = NamedValues::default();
        let Self { coefficients, sample, rank, accuracy, .. } = self;
        state.put("solver", [self.solver as u8 as f64]);
        state.put("features", [self.features() as f64]);
        state.put("targets", [self.targets() as f64]);
        state.put("has_intercept", [coefficients.has_intercept.into()]);
        state.put_units(&coefficients.units);
        state.put_double_doubles("center", &coefficients.center);
        state.put_double_doubles("slopes", &coefficients.slopes);
        state.put("rows", [sample.rows as f64]);
        state.put_double_doubles("weight", &[sample.weight]);
        state.put("log_weight", [sample.log_weight]);
        state.put("rank", [rank.independent as f64]);
        state.put("identified", rank.identified.iter().map(|&flag| flag.into()));
        state.put("spans_constant", [rank.spans_constant.into()]);
        state.put("omits_dependent", [rank.omits_dependent.into()]);
        state.put("rounding_squares", self.squares.iter().map(|sums| sums.rounding));
        state.put("residual_freedom", [self.residual_freedom as f64]);
        state.put("squares", self.squares.iter().flat_map(|sums| [sums.residual, sums.explained]));
        state.put("precision", [accuracy.precision as u8 as f64]);
        state.put("error", [accuracy.error]);
        state.put("promised_error", [accuracy.promised_error]);
        state.put("variance_error", [accuracy.variance_error]);
        if let Some(reduction) = &self.reduction {
            state.put("absorbed_parameters", [reduction.absorbed_parameters as f64]);
            state.put("is_instrumented", [reduction.is_instrumented.into()]);
            state.put("total_norms", reduction.total_norms.iter().copied());
            state.put("within_norms", reduction.within_norms.iter().copied());
        }
        if let Some(Covariance { bread, robust, test_freedom }) = &self.covariance {
            state.put("test_freedom", [*test_freedom as f64]);
            state.put("factor", bread.high.iter().copied());
            if bread.low.iter().any(|&low| low != 0.0) {
                state.put("factor_low", bread.low.iter().copied());
            }
            state.put("variances", bread.variances.iter().copied());
            state.put("tolerances", bread.tolerances.iter().copied());
            state.put("perturbation", [bread.perturbation]);
            state.put("row_error", [bread.row_error]);
            if let Some(robust) = robust {
                state.put_double_doubles("robust_meat", &robust.meat);
                state.put("robust_noise", robust.noise.iter().copied());
                state.put("robust_variances", robust.variances.iter().copied());
                state.put("robust_f", robust.f_statistics.iter().copied());
            }
        }
        Ok(state)
    }

    pub fn from_state(state: &NamedValues, moments: Option<Arc<Moments>>) -> Result<Self> {
        let p = state.count("features", i32::MAX as u64)? as usize;
        let targets = state.count("targets", i32::MAX as u64)? as usize;
        require!(targets > 0, "the model has no targets");
        require!(
            moments.as_ref().is_none_or(|own| (own.features(), own.targets()) == (p, targets)),
            "the moments and the solution differ in their columns"
        );
        let squares = state.any_values("squares", 2 * targets)?.as_chunks().0.iter();
        let squares = squares.zip(state.any_values("rounding_squares", targets)?);
        let identified = state.values("identified", p + 1)?.iter();
        let fit = Self {
            solver: state.choice("solver", &Solver::ALL)?,
            coefficients: Coefficients {
                features: p,
                has_intercept: state.choice("has_intercept", &[false, true])?,
                units: state.units(p + targets)?,
                center: state.double_doubles("center", p + targets)?,
                slopes: state.double_doubles("slopes", p * targets)?,
            },
            sample: Sample {
                rows: state.count("rows", MOST_ROWS)?,
                weight: state.double_doubles("weight", 1)?[0],
                log_weight: state.number("log_weight")?,
            },
            rank: Rank {
                independent: state.count("rank", p as u64)? as usize,
                identified: identified.map(|&flag| flag != 0.0).collect(),
                spans_constant: state.choice("spans_constant", &[false, true])?,
                omits_dependent: state.choice("omits_dependent", &[false, true])?,
            },
            residual_freedom: state.count("residual_freedom", MOST_ROWS)?,
            squares: squares
                .map(|(&[residual, explained], &rounding)| Squares {
                    residual,
                    explained,
                    rounding,
                })
                .collect(),
            accuracy: Accuracy {
                precision: state.choice("precision", &Precision::ALL)?,
                error: state.any_values("error", 1)?[0],
                promised_error: state.number("promised_error")?,
                variance_error: state.any_values("variance_error", 1)?[0],
            },
            covariance: None,
            deferred: None,
            moments,
            reduction: state
                .has("total_norms")
                .then(|| read_reduction(state, targets))
                .transpose()?,
        };
        let covariance = state.has("factor").then(|| read_covariance(state, &fit)).transpose()?;
        Ok(Self { covariance, ..fit })
    }
}

fn read_reduction(state: &NamedValues, targets: usize) -> Result<Box<Reduction>> {
    Ok(Box::new(Reduction {
        absorbed_parameters: state.count("absorbed_parameters", MOST_ROWS)?,
        is_instrumented: state.choice("is_instrumented", &[false, true])?,
        total_norms: state.any_values("total_norms", targets)?.to_vec(),
        within_norms: state.any_values("within_norms", targets)?.to_vec(),
    }))
}

fn read_covariance(state: &NamedValues, fit: &Fit) -> Result<Covariance> {
    let p = fit.features();
    let targets = fit.targets();
    let length = p * (p + 1) / 2;
    let low = if state.has("factor_low") { state.values("factor_low", length)? } else { &[] };
    let bread = Bread {
        size: p,
        high: state.values("factor", length)?.to_vec(),
        low: low.to_vec(),
        variances: state.any_values("variances", p + 1)?.to_vec(),
        tolerances: state.values("tolerances", p - fit.rank.independent)?.to_vec(),
        perturbation: state.number("perturbation")?,
        row_error: state.any_values("row_error", 1)?[0],
    };
    let read_robust = || -> Result<Robust> {
        let meat_length = fit.parameters().pow(2).saturating_mul(targets);
        Ok(Robust {
            meat: state.any_double_doubles("robust_meat", meat_length)?,
            noise: state.any_values("robust_noise", targets)?.to_vec(),
            variances: state.any_values("robust_variances", targets * (p + 1))?.to_vec(),
            f_statistics: state.any_values("robust_f", targets)?.to_vec(),
        })
    };
    Ok(Covariance {
        bread: Arc::new(bread),
        robust: state.has("robust_meat").then(read_robust).transpose()?,
        test_freedom: state.count("test_freedom", MOST_ROWS)?,
    })
}
