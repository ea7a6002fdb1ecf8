"""Choosing λ and α by cross-validation."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from . import _dask
from ._arrays import Floats, vector
from ._checks import mix
from ._cv_result import ElnetCV
from ._folds import Folds, Trial, choose
from ._grid import Grid
from ._measures import Measure
from ._options import Options
from ._results import ElnetFit
from ._setup import Setup
from ._warnings import GridWarning

# An error that falls by less than this share over the grid's last tenth has levelled off.
_LEVEL = 1e-3


def elnet_cv(
    x: Any,
    y: Any,
    alpha: Any,
    *,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    measure: str | Callable[..., float] = "rmse",
    seed: int | None = 0,
    standardize: bool | Literal["x"] = True,
    correction: bool = False,
    nlambda: int = 100,
    lambdas: Any = None,
    lambda_min_ratio: float | None = None,
    weights: Any = None,
    intercept: bool = True,
    options: Options | None = None,
    xtest: Any = None,
    penalty_factor: Any = None,
    lower: Any = None,
    upper: Any = None,
    max_nonzero: int | None = None,
    start: Any = None,
    residuals: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
) -> ElnetCV:
    """Choose λ, and α if several are given, by cross-validation.

    **Two defaults differ from `elnet`'s**, so that this call gives a good model on raw data:
    `standardize=True` and `correction=False`. The keywords not listed here are `elnet`'s;
    `xtest`, `residuals` and `start` concern the fit on all rows only.

    Centring, scaling, n and the correction come from the training rows of each fold.

    Args:
        x: n × p predictors, in any form that `elnet` takes.
        y: The response.
        alpha: One mix or several, which are tried on the same folds.
        cv: A number of shuffled folds, a fold label per row, a scikit-learn splitter, or a list
            of `(train, test)` index pairs.
        repeats: How many times to shuffle, if `cv` is a number.
        groups: A label per row; rows with the same label stay in one fold.
        measure: `"rmse"`, `"mse"`, `"mae"`, or a function `(y_true, y_pred)` that returns a loss
            (with `weights`, it also gets `sample_weight=`). Errors are pooled over rows, with
            their weights, before any root is taken.
        seed: The seed of the shuffle; `None` for a fresh one.
    """
    alphas = [mix(value) for value in vector(alpha, "alpha", "position").tolist()]
    if not alphas:
        raise ValueError("alpha is empty, but must have at least one value")
    grid, scoring = Grid.checked(lambdas, nlambda, lambda_min_ratio), Measure(measure)
    if _dask.is_lazy(x) and not scoring.is_squared:
        raise ValueError("Dask input keeps no rows, so measure must be 'rmse' or 'mse'")
    setup = Setup(
        x,
        y,
        weights=weights,
        intercept=intercept,
        standardize=standardize,
        penalty_factor=penalty_factor,
        lower=lower,
        upper=upper,
        options=options,
        correction=correction,
        max_nonzero=max_nonzero,
        threads=threads,
        progress=progress,
        xtest=xtest,
        residuals=residuals,
    )
    with setup.progress:
        folds = Folds(setup, x, cv, repeats, groups, seed)
        problem, trials = folds.run(alphas, grid, scoring, start)
        curves = [scoring.summarise(list(trial.scores.values())) for trial in trials]
        choices = [
            choose(trial.lambdas, *curve) for trial, curve in zip(trials, curves, strict=True)
        ]
        winner = int(
            np.argmin([mean[best] for (mean, _), (best, _) in zip(curves, choices, strict=True)])
        )
        trial, (best, sparser) = trials[winner], choices[winner]

        path = setup.finish(problem, trial.whole(), trial.lambdas * (1 - trial.alpha))
        fields = setup.fields(problem, path, trial.alpha, trial.asked)
        status, message = outcome(setup, trials)
        result = ElnetCV(
            path=ElnetFit(**fields),
            alphas=np.array(alphas),
            lambda_opt=float(trial.lambdas[best]),
            lambda_1se=float(trial.lambdas[sparser]),
            measure=scoring.name,
            oof_predictions=folds.out_of_fold(trial, best),
            folds=folds.labels(),
            status=status,
            message=message,
            _winner=winner,
            _curves=tuple(
                (np.array(trial.lambdas), *curve, np.diff(trial.whole()["models"][1]))
                for trial, curve in zip(trials, curves, strict=True)
            ),
        )
    setup.warn({**fields, "status": status, "message": message})
    if _still_falling(result.lambdas, result.cv_mean, best):
        cause = (
            "Raise max_nonzero"
            if len(trial.lambdas) < trial.asked
            else "Use a smaller lambda_min_ratio, or smaller lambdas"
        )
        warnings.warn(
            f"the best λ ({result.lambda_opt:.4g}) is the grid's last, and the error is still "
            f"falling there. {cause}",
            GridWarning,
            stacklevel=2,
        )
    return result


def outcome(setup: Setup, trials: list[Trial]) -> tuple[int, str]:
    """The status and message over every fold and α."""
    lambdas = np.concatenate([trial.lambdas for trial in trials])
    worst = np.concatenate(
        [np.max([*trial.optimality, trial.whole()["optimality"]], axis=0) for trial in trials]
    )
    return setup.outcome(lambdas, worst <= setup.options.eps, worst)


def _still_falling(lambdas: Floats, errors: Floats, best: int) -> bool:
    order = np.argsort(lambdas)
    if len(order) < 2 or not 0 < lambdas[best] == lambdas[order[0]]:
        return False
    earlier = errors[order[max(len(order) // 10, 1)]]
    return bool(earlier - errors[best] > _LEVEL * abs(earlier))
