"""A pytest plugin that runs scikit-learn's installed tests on plumbfit's classes and functions.

`make test-scikit-learn` uses it. No test is copied: each module is collected from the installed
package, and the names in it are then pointed at plumbfit. A test is kept if it uses one of them.
"""

import inspect
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
import sklearn.linear_model
import sklearn.metrics
import tomllib

import plumbfit
import plumbfit.metrics

ESTIMATORS = ["LinearRegression", "Ridge", "RidgeCV", "Lasso", "ElasticNet", "LassoCV"]
ESTIMATORS += ["ElasticNetCV", "lasso_path", "enet_path"]
SWAPS = [(sklearn.linear_model, plumbfit, name) for name in ESTIMATORS]
SWAPS += [(sklearn.metrics, plumbfit.metrics, name) for name in plumbfit.metrics.__all__]
NAMES = re.compile(rf"\b({'|'.join(name for *_, name in SWAPS)})\b")
DIFFERENCES = tomllib.loads(Path(__file__).with_name("differences.toml").read_text("utf-8"))


def pytest_configure() -> None:
    # The test modules import from these packages, so the swap comes before they are collected.
    for theirs, ours, name in SWAPS:
        setattr(theirs, name, getattr(ours, name))


def _uses_plumbfit(item: Any) -> bool:
    """Whether the test's own code or its parameters name something that was swapped."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    source = inspect.getsource(item.function)
    body = source[source.index(f"def {item.function.__name__}") :]
    body = re.sub(r'(?s)""".*?"""|#[^\n]*', "", body)
    return bool(NAMES.search(body) or NAMES.search(repr(parameters)))


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = filter(_uses_plumbfit, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, Any]:
    report = yield
    for own in DIFFERENCES["difference"] if report.failed and call.excinfo else ():
        if item.originalname in own["tests"] and re.search(own["error"], str(call.excinfo.value)):
            report.outcome, report.wasxfail = "skipped", own["reason"]
    return report
