"""Each Python module imports only from those before it, so that there can be no cycle."""

import ast
from pathlib import Path

import elnet_rs
import pytest

LAYERS = {
    "basics": ["_extras", "_warnings", "_checks", "_stored", "_options", "_progress", "_core"],
    "values": ["_families", "_errors", "_arrays", "_interrupts", "_labels", "_frames", "_levels"],
    "tables": ["_features", "_blocks", "_input", "_records", "_encoding", "_per_column"],
    "rows": ["_response", "_rows", "_splits", "_dask", "_dask_predict"],
    "models": ["_models", "_predict", "_path", "_status", "_relax"],
    "settings": ["_settings", "_chosen", "_grid", "_own_measure", "_measures", "_curve"],
    "data": ["_depth", "_folds", "_source"],
    "solving": ["_correction", "_setup", "_trials", "_pilot"],
    "results": ["_axes", "_plot", "_linear", "_deployed", "_results", "_lars_result", "_report"],
    "fitting": ["_arguments", "_fit", "_refit"],
    "public": ["_cv_result", "_cv", "_stability_result", "_stability", "__init__"],
    "adapting": ["sklearn._input", "sklearn._parameters", "sklearn._solving", "sklearn._base"],
    "least squares": ["sklearn._paths", "sklearn._linear", "sklearn._linear_cv"],
    "other losses": ["sklearn._glm", "sklearn._logistic", "sklearn._logistic_cv"],
    "estimators": ["sklearn.__init__"],
}
ORDER = [module for layer in LAYERS.values() for module in layer]
PACKAGE = Path(elnet_rs.__file__).parent
FILES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): file
    for file in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")])
}


def imported(source, importer="__init__"):
    """The package's modules that `source` imports, in functions and for type checkers too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = ["elnet_rs", *importer.split(".")][: -node.level]
            base = ".".join(filter(None, [*parents, node.module]))
            paths = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, *parts in (f"{path}.__init__".split(".") for path in paths):
            if package == "elnet_rs":
                guesses = parts[0], ".".join(parts[:2]), f"{parts[0]}.__init__", "__init__"
                yield next(module for module in guesses if module in ORDER)


def test_every_module_has_a_place():
    assert sorted(FILES) == sorted(ORDER)


@pytest.mark.parametrize("module", FILES)
def test_imports_follow_the_order(module):
    earlier = ORDER[: ORDER.index(module)]
    assert set(imported(FILES[module].read_text(encoding="utf-8"), module)) <= set(earlier)


@pytest.mark.parametrize(
    ("source", "module"),
    [
        ("from . import _cv", "_cv"),
        ("from . import elnet", "__init__"),
        ("import elnet_rs", "__init__"),
        ("from .sklearn import Lasso", "sklearn.__init__"),
        ("from .sklearn._base import Estimator", "sklearn._base"),
        ("import numpy, elnet_rs._cv", "_cv"),
        ("def f():\n from elnet_rs._cv import elnet_cv", "_cv"),
        ("if TYPE_CHECKING:\n from ._cv import elnet_cv", "_cv"),
    ],
)
def test_each_form_of_import_is_seen(source, module):
    assert list(imported(source)) == [module]
