"""Each Python module imports only from those before it, so that there can be no cycle."""

import ast
from pathlib import Path

import elnet_rs
import pytest

LAYERS = {
    "basics": ["_extras", "_warnings", "_checks", "_stored", "_options", "_progress", "_core"],
    "values": ["_families", "_errors", "_arrays", "_interrupts", "_labels", "_frames", "_levels"],
    "tables": ["_features", "_blocks", "_input", "_records", "_encoding", "_per_column"],
    "rows": ["_response", "_rows", "_splits", "_dask"],
    "models": ["_models", "_predict", "_path", "_status", "_relax"],
    "settings": ["_settings", "_chosen", "_grid", "_measures", "_curve"],
    "data": ["_depth", "_folds", "_source"],
    "solving": ["_correction", "_setup", "_trials", "_pilot"],
    "results": ["_plot", "_linear", "_deployed", "_results", "_report"],
    "public": [
        "_fit",
        "_cv_result",
        "_cv",
        "_stability_result",
        "_stability",
        "_estimator_input",
        "sklearn",
        "__init__",
    ],
}
ORDER = [module for layer in LAYERS.values() for module in layer]
PACKAGE = Path(elnet_rs.__file__).parent
FILES = sorted([*PACKAGE.glob("*.py"), *PACKAGE.glob("*.pyi")])


def imported(source):
    """The package's modules that `source` imports, in functions and for type checkers too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(filter(None, ["elnet_rs" * node.level, node.module]))
            paths = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, module, *_ in (f"{path}.__init__".split(".") for path in paths):
            if package == "elnet_rs":
                yield module if module in ORDER else "__init__"


def test_every_module_has_a_place():
    assert sorted(file.stem for file in FILES) == sorted(ORDER)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_imports_follow_the_order(file):
    earlier = ORDER[: ORDER.index(file.stem)]
    assert set(imported(file.read_text(encoding="utf-8"))) <= set(earlier)


@pytest.mark.parametrize(
    ("source", "module"),
    [
        ("from . import _cv", "_cv"),
        ("from . import elnet", "__init__"),
        ("import elnet_rs", "__init__"),
        ("import numpy, elnet_rs._cv", "_cv"),
        ("def f():\n from elnet_rs._cv import elnet_cv", "_cv"),
        ("if TYPE_CHECKING:\n from ._cv import elnet_cv", "_cv"),
    ],
)
def test_each_form_of_import_is_seen(source, module):
    assert list(imported(source)) == [module]
