"""Every public name has a numpydoc docstring, with an example that runs."""

import doctest
import inspect
import re

import pytest
from matplotlib import pyplot

import plumbfit
from plumbfit import cinema, datasets, distributed, metrics, plot
from plumbfit._batch.groups import GroupFits
from plumbfit._batch.results import Fits
from plumbfit._estimators.formula import FormulaRegression
from plumbfit._inference.anova import Anova
from plumbfit._inference.diagnostics import Diagnostics
from plumbfit._inference.first_stage import FirstStage
from plumbfit._inference.influence import Influence
from plumbfit._inference.results import ChiSquareTest, FTest
from plumbfit._inference.summary import Estimate, Summaries, Summary
from plumbfit._selection.basis_size import BasisSelection
from plumbfit._selection.cross_validation import CrossValidation

RESULTS = (
    Anova,
    BasisSelection,
    ChiSquareTest,
    CrossValidation,
    FirstStage,
    Diagnostics,
    Estimate,
    Fits,
    GroupFits,
    FormulaRegression,
    FTest,
    Influence,
    Summaries,
    Summary,
)


def public_objects():
    """Exported functions and classes, the classes of results, and the members written here."""
    found = {result.__name__: result for result in RESULTS}
    for module in (plumbfit, cinema, datasets, distributed, metrics, plot):
        exported = {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
        found |= {name: value for name, value in exported.items() if callable(value)}
    classes = [value for value in found.values() if inspect.isclass(value)]
    for owner in {base for cls in classes for base in cls.__mro__}:
        for name in vars(owner):
            if name.startswith("_") or not owner.__module__.startswith("plumbfit"):
                continue
            member = getattr(owner, name)
            function = member.fget if isinstance(member, property) else member
            # scikit-learn adds methods of its own to each class.
            if callable(function) and function.__module__.startswith("plumbfit"):
                found[f"{owner.__name__}.{name}"] = member
    return dict(sorted(found.items()))


PUBLIC = public_objects()
CALLABLES = [name for name, value in PUBLIC.items() if not isinstance(value, property)]


def docstring_of(name):
    # `inspect.getdoc` would accept one that is inherited.
    return inspect.cleandoc(PUBLIC[name].__doc__ or "")


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n---|\Z)", text, re.M | re.S)
    return found[1] if found else ""


def test_methods_and_properties_are_found():
    assert {"LinearModel.predict", "StreamingModel.partial_fit", "Moments.means"} <= set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring(name):
    assert docstring_of(name)


@pytest.mark.parametrize("name", CALLABLES)
def test_parameters_and_results_are_described(name):
    value, text = PUBLIC[name], docstring_of(name)
    if inspect.isclass(value) and not hasattr(value, "get_params"):
        return  # Users do not call these.
    signature = inspect.signature(value)
    headings = re.findall(r"^\**\w[\w, ]*", section(text, "Parameters"), re.M)
    assert set(re.findall(r"\w+", " ".join(headings))) == set(signature.parameters) - {"self"}
    if not inspect.isclass(value) and signature.return_annotation is not None:
        assert section(text, "Returns")


@pytest.mark.parametrize("name", CALLABLES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = section(docstring_of(name), "Examples")
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert example.examples, "there is no example"
    failed, _ = doctest.DocTestRunner(verbose=False).run(example)
    pyplot.close("all")
    assert not failed
