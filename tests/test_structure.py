"""The modules of the package depend on each other in one direction, through declared names."""

import ast
import graphlib
import pickle
from importlib.util import resolve_name

import pytest
from support import ROOT, run_python

from plumbfit._old_pickles import MOVED

SOURCE = ROOT / "python"
PATHS = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(SOURCE.rglob("*.py"))
}
TREES = {module: ast.parse(path.read_text("utf-8")) for module, path in PATHS.items()}


def imported_by(module, tree):
    """The modules that it imports anywhere: at the top, in a function, or only for types."""
    package = ".".join(PATHS[module].parent.relative_to(SOURCE).parts)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                name = f"{source}.{alias.name}"
                yield name if name in PATHS or name == "plumbfit._plumbfit" else source


def find_circle(trees):
    graph = {module: set(imported_by(module, tree)) for module, tree in trees.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_no_imports_form_a_circle():
    assert find_circle(TREES) is None


def test_a_circle_through_a_function_is_found():
    arrays = "plumbfit._inputs.conversion.arrays"
    assert arrays in find_circle(
        {**TREES, arrays: ast.parse("def f(): from .frames import Source")}
    )


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import plumbfit", "sklearn scipy narwhals plumbfit._estimators"),
        ("import plumbfit.metrics, plumbfit.cinema", "sklearn scipy narwhals pandas"),
        ("from plumbfit import Moments, fit_groups", "sklearn pandas"),
        ("from plumbfit import LinearRegression, diagnose", "formulaic"),
    ],
)
def test_heavy_libraries_load_on_first_use(code, unwanted):
    loaded = run_python(f"import sys; {code}; print(*sys.modules)").split()
    assert not set(unwanted.split()) & set(loaded)


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def foreign_private_names(tree):
    """Private members that a module uses on other objects than `self`, and does not define."""
    # Those of NamedTuple, pandas, Dask and sys, and the extension module.
    own = {"_asdict", "_replace", "_mgr", "_name", "_getframe", "_plumbfit"}
    used = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            own.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            own.add(node.id)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
            used.add(node.attr)
        elif isinstance(node, ast.ImportFrom) and node.module:
            used.update(alias.name for alias in node.names)
    return set(filter(is_private, used - own))


def test_no_module_uses_the_private_members_of_another():
    found = {module: foreign_private_names(tree) for module, tree in TREES.items()}
    assert {module: names for module, names in found.items() if names} == {}
    assert foreign_private_names(ast.parse("model._core_fit")) == {"_core_fit"}


def test_every_class_that_moved_can_be_unpickled_by_its_old_name():
    for module, classes in MOVED.items():
        for name in classes:
            assert isinstance(pickle.loads(f"cplumbfit.{module}\n{name}\n.".encode()), type)


def test_an_old_pickle_loads_before_plumbfit_is_imported():
    path = ROOT / "tests" / "fixtures" / "pickles1" / "frame-with-clusters.pickle"
    code = f"import pickle; print(pickle.load(open({str(path)!r}, 'rb')).summary().n_clusters)"
    assert run_python(code) == "9"
