"""The path functions."""

import numbers
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.utils._param_validation import (
    Hidden,
    Interval,
    StrOptions,
    validate_parameter_constraints,
)

from .._arrays import real_array
from .._settings import PER_COLUMN
from .._setup import Job
from ._input import training
from ._parameters import ADDED, GRID_SIZE, grid, settings
from ._solving import as_start, check_paths, coefficients, solving, spread, steps

# What `**params` may hold, with the defaults.
_PARAMS: dict[str, Any] = {
    "tol": 1e-4,
    "max_iter": 1000,
    "random_state": None,
    "selection": "cyclic",
    "solver": "auto",
    **dict.fromkeys(PER_COLUMN),
}
_CONSTRAINTS = {
    **ADDED,
    **linear_model.ElasticNet._parameter_constraints,
    "precompute": [StrOptions({"auto"}), "boolean", "array-like"],
    "eps": [Interval(numbers.Real, 0, None, closed="neither")],
    "n_alphas": [GRID_SIZE, Hidden(StrOptions({"deprecated"}))],
    "alphas": [GRID_SIZE, "array-like", None, Hidden(StrOptions({"warn"}))],
    "verbose": ["verbose"],
    "return_n_iter": ["boolean"],
}


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | str = "deprecated",
    alphas: Any = "warn",
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    standardize: bool | str = False,
    **params: Any,
) -> tuple[Any, ...]:
    """The elastic net along a path, without an intercept. A y of K columns is a multi-task fit.

    `precompute`, `Xy`, `copy_X` and `check_input` change nothing.

    Args:
        X: n × p predictors.
        y: The target, or n × K targets.
        l1_ratio: The mix: 0 is ridge and 1 the lasso.
        eps: The automatic grid's last `alpha` over its first.
        n_alphas: The older name of that grid's size.
        alphas: That size (by default 100), or the values to solve at.
        coef_init: Slopes to start from.
        verbose: Whether to show a progress bar.
        return_n_iter: Whether to return the counts of steps too.
        positive: Whether to keep the slopes non-negative.
        standardize: As for `elnet`.
        **params: `ElasticNet`'s `tol`, `max_iter`, `solver`, `penalty_factor`, `lower`, `upper`,
            `random_state` and `selection`.

    Returns:
        The L alphas in falling order, the p × L (or K × p × L) slopes, the bounds on the dual gaps
            and, with `return_n_iter`, the counts of steps.
    """
    return _path("enet_path", **locals())


def lasso_path(
    X: Any,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: int | str = "deprecated",
    alphas: Any = "warn",
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    standardize: bool | str = False,
    **params: Any,
) -> tuple[Any, ...]:
    """`enet_path` at `l1_ratio=1`."""
    return _path("lasso_path", l1_ratio=1.0, **locals())


def _path(name: str, X: Any, y: Any, params: dict[str, Any], **named: Any) -> tuple[Any, ...]:
    if unknown := sorted(params.keys() - _PARAMS.keys()):
        raise ValueError(f"{name} does not take {', '.join(unknown)}")
    asked: dict[str, Any] = _PARAMS | params | named | {"fit_intercept": False}
    validate_parameter_constraints(_CONSTRAINTS, asked, name)
    given, ratio = training(None, X, y, None), float(asked["l1_ratio"])
    if given.y.ndim > 1 and asked["positive"]:
        raise ValueError("positive=True is for one target, but y is a matrix")
    shape, start = (*given.y.shape[1:], given.table.matrix.shape[1]), asked["coef_init"]
    if start is not None and (start := real_array(start, "coef_init")).shape != shape:
        raise ValueError(f"coef_init must have the shape {shape}, not {start.shape}")

    with solving(given, settings(asked)) as setup:
        problem = setup.problem()
        alphas = grid(asked["alphas"], asked["eps"], asked["n_alphas"]).of(problem, ratio)
        setup.progress.expect(len(alphas))
        path = setup.path(Job(problem, ratio, alphas, None if start is None else as_start(start)))
    check_paths(alphas, [path], setup)

    slopes = np.moveaxis(coefficients(path.models)[..., 1:], 0, -1).reshape(*shape, -1)
    gaps = path.gaps * spread(given, centred=False)
    results = alphas, slopes.astype(given.dtype, copy=False), gaps, steps(path)
    return results if asked["return_n_iter"] else results[:3]
