"""Choosing λ and α by cross-validation."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from ._arguments import set_up, warm_start
from ._chosen import require_own_scaling
from ._curve import choose, still_falling
from ._cv_result import ElnetCV
from ._families import Family
from ._grid import Grid, mixes
from ._measures import Measure
from ._options import Options
from ._report import Report, warn
from ._results import ElnetFit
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
    measure: str | Callable[..., float] | None = None,
    seed: int | None = 0,
    standardize: bool | Literal["x"] = True,
    correction: bool | Literal["full"] | None = False,
    family: str | Family = "gaussian",
    offset: Any = None,
    offset_test: Any = None,
    strata: Any = None,
    feature_groups: Any = None,
    feature_names: Any = None,
    relax: Any = False,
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
    """Choose λ, and α and `relax` if several are given, by cross-validation.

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
            of `(train, test)` index pairs. Shuffled folds share out each class, or the events,
            evenly, unless there are `groups`.
        repeats: How many times to shuffle, if `cv` is a number.
        groups: A label per row; rows with the same label stay in one fold.
        measure: `"rmse"` (the default for the Gaussian family), `"mse"`, `"mae"`, `"huber"` (that
            family's own loss, and its default), `"deviance"` (the others' default), `"error"` (the
            share misclassified), `"auc"` or `"c_index"`. Errors are pooled over rows, with their
            weights, before any root is taken; the last two are averaged over folds, and maximised.
            Or a function `(y_true, y_pred)`, which gets copies (and with `weights`, also
            `sample_weight=`), with classes numbered from 0 and predictions as `predict` gives
            them. If it takes `labels=`, it gets all the classes, which a fold may not have. One
            that rates good predictions above noisy ones is a score, and is maximised.
        seed: The seed of the shuffle; `None` for a fresh one.
        relax: A share, a list of shares to choose from, or `True` for 0, ¼, ½, ¾ and 1.
    """
    arguments = dict(locals())
    alphas = mixes(alpha, "alpha")
    shuffle, setup = Shuffle.checked(cv, repeats, seed), set_up(arguments, max(alphas))
    settings = setup.settings
    grid = Grid.checked(lambdas, nlambda, lambda_min_ratio, setup.is_plain)
    scoring = Measure(measure, settings.family)
    require_own_scaling(lambdas, settings, "elnet_cv", alphas)
    report, guess = Report(setup, xtest, offset_test), warm_start(start, setup.data)

    def work() -> tuple[ElnetCV, _Choice]:
        folds = setup.data.folds(cv, shuffle, groups, scoring)
        problem, trials = run_trials(setup, folds, alphas, grid, scoring, guess)
        choices = list(map(_Choice.best_of, trials))
        winner = int(np.argmin([choice.error for choice in choices]))
        trial, share, best, sparser = chosen = choices[winner]

        def fit_of(choice: _Choice) -> ElnetFit:
            trial, share = choice.trial, choice.share
            path = setup.finish(problem, trial.whole(), trial.lambdas * (1 - trial.alpha), share)
            own: dict[str, Any] = {"alpha": trial.alpha, "relax": share}
            return report.fit(ElnetFit, problem, path, trial.asked, per_row=choice is chosen, **own)

        status, message = overall(trials, settings.options, names=setup.data.names)
        result = ElnetCV(
            path=fit_of(chosen),
            alphas=np.array(alphas),
            lambda_opt=float(trial.lambdas[best]),
            lambda_1se=float(trial.lambdas[sparser]),
            measure=scoring.name,
            maximised=scoring.sign < 0,
            oof_predictions=folds.out_of_fold(trial.fold_models(best, share), setup.runtime),
            folds=folds.labels(),
            status=status,
            message=message,
            _shares=settings.relax,
            _winner=winner * len(settings.relax) + settings.relax.index(share),
            _curves=tuple(
                (np.array(curve.lambdas), scoring.sign * curve.mean, *curve[2:])
                for each in trials
                for curve in each.curves.values()
            ),
            _others={
                each.trial.alpha: (fit_of(each), each.best, each.sparser)
                for each in choices
                if each.trial.alpha != trial.alpha
            },
            _settings=settings.keywords(setup.data.columns, setup.groups),
        )
        return result, chosen

    result, (trial, share, best, _) = setup.run(work)
    warn(result.path, result.status, result.message)
    errors = trial.curves[share].mean
    if not (grid.is_open and trial.ended) and still_falling(trial.lambdas, errors, best):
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


class _Choice(NamedTuple):
    """The best share of `relax` at one α, and the places of its two chosen λ."""

    trial: Trial
    share: float
    best: int
    sparser: int

    @property
    def error(self) -> float:
        return float(self.trial.curves[self.share].mean[self.best])

    @staticmethod
    def best_of(trial: Trial) -> _Choice:
        choices = (
            _Choice(trial, share, *choose(curve.lambdas, curve.mean, curve.standard_error))
            for share, curve in trial.curves.items()
        )
        return min(choices, key=lambda choice: choice.error)
