"""scikit-learn's parameters: what each may be, and the settings and grids that they stand for."""

import functools
import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_scalar

from .. import _core
from .._grid import Grid, penalties
from .._options import EPS, Options, en_options_aug_lars, en_options_auto, en_options_dal
from .._settings import PER_COLUMN, Settings

GRID_SIZE = Interval(numbers.Integral, 1, _core.MAX_LAMBDAS, closed="both")
# For the parameters that scikit-learn's class does not have.
ADDED = {
    "standardize": ["boolean", StrOptions({"x"})],
    "solver": [StrOptions({"auto", "lars", "dal"}), Options],
    "n_jobs": [numbers.Integral, None],
    "rule": [StrOptions({"opt", "1se"})],
    # Checked against the columns, in `fit`.
    **dict.fromkeys(PER_COLUMN, "no_validation"),
}


@functools.lru_cache
def defaults(init: Callable[..., None]) -> Mapping[str, Any]:
    """The parameters of an estimator's `__init__`, with their defaults."""
    _, *parameters = inspect.signature(init).parameters.values()
    return {each.name: each.default for each in parameters if each.kind != each.VAR_KEYWORD}


def constraints(init: Callable[..., None], theirs: Any, **own: Any) -> dict[str, Any]:
    """What each parameter of `init` may be: as for the class `theirs`, unless it is among `own`."""
    known = ADDED | theirs._parameter_constraints | own
    return {name: known[name] for name in defaults(init)}


def settings(parameters: Mapping[str, Any], **own: Any) -> Settings:
    """The settings that checked `parameters` ask for. Not every estimator has each of them."""
    per_column: dict[str, Any] = {name: parameters.get(name) for name in PER_COLUMN}
    if parameters.get("positive"):
        if per_column["lower"] is not None:
            raise ValueError("positive=True is lower=0: pass only one of the two")
        per_column["lower"] = 0.0
    jobs = parameters.get("n_jobs")
    return Settings(
        intercept=parameters["fit_intercept"],
        standardize=parameters["standardize"],
        options=_options(parameters.get("solver"), parameters["tol"], parameters["max_iter"]),
        threads=jobs if jobs and jobs > 0 else None,
        progress=bool(parameters.get("verbose")),
        **per_column,
        **own,
    )


def _options(solver: Any, tol: float, max_iter: int | None) -> Options:
    """The names of scikit-learn's own solvers all mean the default."""
    if isinstance(solver, Options):
        return solver
    # An answer that is exact anyway gains nothing from a looser tolerance.
    eps = min(max(float(tol), 1e-15), EPS)
    if solver == "lars":
        return en_options_aug_lars(eps=eps)
    limit = {} if max_iter is None else {"maxit": max(max_iter, 1)}
    return (en_options_dal if solver == "dal" else en_options_auto)(eps=eps, **limit)


def grid(alphas: Any, eps: float, n_alphas: Any = None) -> Grid:
    """The listed `alphas` in falling order, or else the recipe for a grid of the size asked for."""
    if not isinstance(alphas, numbers.Integral | str | None):
        for k, alpha in enumerate(alphas):
            check_scalar(alpha, f"alphas[{k}]", numbers.Real, min_val=0.0)
        return Grid(-np.sort(-penalties(alphas, "alphas")), 0, None)
    size = next(size for size in (n_alphas, alphas, 100) if isinstance(size, numbers.Integral))
    return Grid(None, int(size), float(eps), extends_near_ridge=True)
