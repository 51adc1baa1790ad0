//! The words that choose among the core's variants, parsed as the arguments are read.

use plumbfit_core::fit::{Sandwich, Timeline};
use plumbfit_core::inference::hypothesis::Omitted;
use plumbfit_core::metrics::Metric;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn choose<T: Copy>(word: &Bound<'_, PyAny>, what: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let word = word.extract::<&str>()?;
    let found = choices.iter().find(|(name, _)| *name == word).map(|&(_, choice)| choice);
    found.ok_or_else(|| PyValueError::new_err(format!("unknown {what} {word:?}")))
}

pub fn metric(word: &Bound<'_, PyAny>) -> PyResult<Metric> {
    let choices = [
        ("mae", Metric::MeanAbsolute),
        ("mse", Metric::MeanSquared),
        ("rmse", Metric::RootMeanSquared),
        ("r2", Metric::R2),
    ];
    choose(word, "metric", &choices)
}

pub fn omitted(word: &Bound<'_, PyAny>) -> PyResult<Omitted> {
    choose(word, "omitted", &[("absent", Omitted::Absent), ("unknown", Omitted::Unknown)])
}

#[derive(Clone, Copy)]
pub enum CovType {
    Classical,
    Hc0,
    Hc1,
    Hc2,
    Hc3,
    Cluster,
    NeweyWest,
}

impl CovType {
    pub fn parse(word: &Bound<'_, PyAny>) -> PyResult<Self> {
        let choices = [
            ("classical", Self::Classical),
            ("HC0", Self::Hc0),
            ("HC1", Self::Hc1),
            ("HC2", Self::Hc2),
            ("HC3", Self::Hc3),
            ("cluster", Self::Cluster),
            ("HAC", Self::NeweyWest),
        ];
        choose(word, "covariance", &choices)
    }

    pub fn sandwich<'a>(
        self,
        clusters: &'a [&'a [i32]],
        timeline: Timeline<'a>,
    ) -> Option<Sandwich<'a>> {
        match self {
            Self::Classical => None,
            Self::Hc0 => Some(Sandwich::Hc0),
            Self::Hc1 => Some(Sandwich::Hc1),
            Self::Hc2 => Some(Sandwich::Hc2),
            Self::Hc3 => Some(Sandwich::Hc3),
            Self::Cluster => Some(Sandwich::Cluster(clusters)),
            Self::NeweyWest => Some(Sandwich::NeweyWest(timeline)),
        }
    }
}

#[derive(Clone, Copy)]
pub enum IntervalKind {
    /// For a new observation.
    Prediction,
    /// For the mean.
    Confidence,
}

impl IntervalKind {
    pub fn parse(word: &Bound<'_, PyAny>) -> PyResult<Self> {
        choose(
            word,
            "interval",
            &[("prediction", Self::Prediction), ("confidence", Self::Confidence)],
        )
    }
}

#[derive(Clone, Copy)]
pub enum BlockKind {
    Dense,
    Pieces,
    Split,
    Category,
    Slopes,
    Sparse,
}

impl BlockKind {
    pub fn parse(word: &Bound<'_, PyAny>) -> PyResult<Self> {
        let choices = [
            ("dense", Self::Dense),
            ("pieces", Self::Pieces),
            ("split", Self::Split),
            ("category", Self::Category),
            ("slopes", Self::Slopes),
            ("sparse", Self::Sparse),
        ];
        choose(word, "block", &choices)
    }
}
