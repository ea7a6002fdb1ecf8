"""Choosing λ and α by cross-validation."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ._arrays import vector
from ._checks import mix
from ._chosen import require_own_scaling
from ._curve import choose, still_falling
from ._cv_result import ElnetCV
from ._fit import warm_start
from ._grid import Grid
from ._measures import Measure
from ._options import Options
from ._report import Report, warn
from ._results import ElnetFit
from ._settings import Settings
from ._setup import Setup
from ._source import read
from ._splits import Shuffle
from ._trials import Trial, overall, run_trials
from ._warnings import GridWarning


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
    correction: bool | Literal["full"] = False,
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

    Unless `lambdas` or `lambda_min_ratio` is given, the error curve decides how deep the grid goes:
    past the end of `elnet`'s while the error is still falling, and not as far once a model of 100
    slopes or more clearly overfits.

    Args:
        x: n × p predictors, in any form that `elnet` takes.
        y: The response.
        alpha: One mix or several, which are tried on the same folds.
        cv: A number of shuffled folds, a fold label per row, a scikit-learn splitter, or a list
            of `(train, test)` index pairs.
        repeats: How many times to shuffle, if `cv` is a number.
        groups: A label per row; rows with the same label stay in one fold.
        measure: `"rmse"`, `"mse"`, `"mae"`, or a function `(y_true, y_pred)`, which gets copies
            (and with `weights`, also `sample_weight=`). One that rates good predictions above
            noisy ones is a score, and is maximised. Errors are pooled over rows, with their
            weights, before any root is taken.
        seed: The seed of the shuffle; `None` for a fresh one.
    """
    settings = Settings.among(locals())
    alphas = [mix(value) for value in vector(alpha, "alpha", "position").tolist()]
    if not alphas:
        raise ValueError("alpha is empty, but must have at least one value")
    grid, scoring = Grid.checked(lambdas, nlambda, lambda_min_ratio), Measure(measure)
    require_own_scaling(lambdas, settings, "elnet_cv", alphas)
    setup = Setup(read(x, y, weights, settings.options.memory_budget), settings)
    report, guess = Report(setup, xtest), warm_start(start, setup.data)
    shuffle = Shuffle.checked(cv, repeats, seed)

    def work() -> tuple[ElnetCV, Trial, int]:
        folds = setup.data.folds(cv, shuffle, groups, scoring)
        problem, trials = run_trials(setup, folds, alphas, grid, scoring, guess)
        curves = [trial.curve for trial in trials]
        choices = [choose(curve.lambdas, curve.mean, curve.standard_error) for curve in curves]
        least = [curve.mean[best] for curve, (best, _) in zip(curves, choices, strict=True)]
        winner = int(np.argmin(least))
        trial, (best, sparser) = trials[winner], choices[winner]

        path = setup.finish(problem, trial.whole(), trial.lambdas * (1 - trial.alpha))
        status, message = overall(trials, settings.options)
        result = ElnetCV(
            path=report.fit(ElnetFit, problem, path, trial.asked, alpha=trial.alpha),
            alphas=np.array(alphas),
            lambda_opt=float(trial.lambdas[best]),
            lambda_1se=float(trial.lambdas[sparser]),
            measure=scoring.name,
            maximised=scoring.sign < 0,
            oof_predictions=folds.out_of_fold(trial.fold_models(best), setup.runtime),
            folds=folds.labels(),
            status=status,
            message=message,
            _winner=winner,
            _curves=tuple(
                (np.array(curve.lambdas), scoring.sign * curve.mean, *curve[2:]) for curve in curves
            ),
            _settings=settings.keywords(setup.data.n_columns, setup.data.names),
        )
        return result, trial, best

    result, trial, best = setup.run(work)
    warn(result.path, result.status, result.message)
    if not (grid.is_open and trial.ended) and still_falling(trial.lambdas, trial.curve.mean, best):
        cause = (
            "Use a smaller lambda_min_ratio, or smaller lambdas"
            if trial.ended
            else "Raise max_nonzero"
        )
        warnings.warn(
            f"the best lambda ({result.lambda_opt:.4g}) is the grid's last, and {scoring.name} is still "
            f"improving there. {cause}",
            GridWarning,
            stacklevel=2,
        )
    return result
