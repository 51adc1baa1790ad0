"""The modules of the package depend on each other in one direction, through declared names."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest
from support import ROOT, run_python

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
    ],
)
def test_heavy_libraries_load_on_first_use(code, unwanted):
    loaded = run_python(f"import sys; {code}; print(*sys.modules)").split()
    assert not set(unwanted.split()) & set(loaded)
