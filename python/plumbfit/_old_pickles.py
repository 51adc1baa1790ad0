"""Keeps old pickles loading. A pickle names each class by its module, and some have moved."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# For each module that is gone, where its classes are now.
MOVED = {
    "_base": {"Context": "_fit_info.FitInfo"},
    "_basis": {
        "BasisSelection": "_selection.basis_size.BasisSelection",
        "GaussianBasis": "_estimators.basis.GaussianBasis",
    },
    "_descent": {"GradientDescentRegressor": "_estimators.descent.GradientDescentRegressor"},
    "_influence": {"Influence": "_inference.influence.Influence"},
    "_inputs.coding": {"Column": "_inputs.terms.coding.Column"},
    "_inputs.schema": {"Schema": "_inputs.terms.schema.Schema"},
    "_linear": {"LinearRegression": "_estimators.linear.LinearRegression"},
    "_many": {"Fits": "_batch.results.Fits"},
    "_ridge": {"Ridge": "_estimators.ridge.Ridge", "RidgeCV": "_estimators.ridge_cv.RidgeCV"},
    "_summary": {
        "Summaries": "_inference.summary.Summaries",
        "Summary": "_inference.summary.Summary",
    },
    "_validation": {"CrossValidation": "_selection.cross_validation.CrossValidation"},
}

# The attributes of estimators that have been renamed.
OLD_ATTRIBUTES = {
    "_solution": "_core_fit",
    "_context": "_stored_info",
    "_waiting": "_pending_moments",
}


class _MovedModule(ModuleType):
    """Stands in for a module that is gone. It imports nothing until a class is asked for."""

    def __getattr__(self, name: str) -> Any:
        classes = MOVED[self.__name__.removeprefix("plumbfit.")]
        if name not in classes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, _, new_name = classes[name].rpartition(".")
        return getattr(import_module(f"plumbfit.{module}"), new_name)


sys.modules.update({f"plumbfit.{old}": _MovedModule(f"plumbfit.{old}") for old in MOVED})
