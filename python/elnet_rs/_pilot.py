"""Huber's δ, from a short cross-validation.

The spread of y itself includes the signal, and a δ from it lets outliers pass. That of training
residuals goes to 0 with λ. So δ comes from held-out residuals, which depend on δ in turn.
"""

from dataclasses import replace

import numpy as np

from ._arrays import Floats
from ._curve import choose
from ._families import Huber
from ._grid import Grid
from ._measures import Measure
from ._options import en_options_auto
from ._relax import NOT_RELAXED
from ._settings import Settings
from ._setup import Setup
from ._source import InMemory
from ._splits import Shuffle
from ._trials import run_trials

# This δ keeps 95% of the efficiency of least squares under normal errors.
_DELTA_PER_SPREAD = 1.345
# The normal standard deviation, over the median and the mean absolute deviation.
_SPREAD_PER_MEDIAN, _SPREAD_PER_MEAN = 1.4826, 1.2533
_FOLDS = 5
_GRID = Grid(None, 16, None, is_plain=False)
# Without noise δ would fall to rounding level, where the loss has no curvature left to solve by.
_LEAST_SHARE = 1e-4
# δ has settled once it moves by less than this share, which is about its own sampling error.
_SETTLED = 0.05
_MOST_ROUNDS = 8
# The pilot's fits only have to rank λ and to give a spread.
_EPS, _MAXIT = 1e-4, 100


def huber(data: InMemory, settings: Settings, alpha: float) -> Huber:
    """The family with the δ that suits `data`."""
    rows = data.rows
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    counted = np.flatnonzero(weights)
    if not len(counted):
        # The core will say what is wrong with these rows.
        return Huber(1.0)

    def delta_of(fitted: Floats | float) -> float:
        return _DELTA_PER_SPREAD * _spread((rows.y - fitted)[counted], weights[counted])

    delta = delta_of(0.0 if rows.offset is None else rows.offset[:, 0])
    if not delta or len(counted) < _FOLDS:
        return Huber(delta or 1.0)
    labels = Shuffle(_FOLDS, 1, 0).stratified_labels(0, (weights == 0).astype(np.intp))
    pilot = replace(
        settings,
        standardize=True,
        correction=False,
        relax=NOT_RELAXED,
        max_nonzero=None,
        options=en_options_auto(_EPS, _MAXIT, memory_budget=settings.options.memory_budget),
    )
    least = _LEAST_SHARE * delta
    for _ in range(_MOST_ROUNDS):
        before = delta
        fitted = _held_out(data, replace(pilot, family=Huber(delta)), alpha, labels)
        delta = max(delta_of(fitted), least)
        if delta == least or abs(delta - before) <= _SETTLED * before:
            break
    return Huber(delta)


def _held_out(data: InMemory, settings: Settings, alpha: float, labels: object) -> Floats:
    """Each row's prediction by the other folds, at the λ with the least absolute error."""
    setup, measure = Setup(data, settings), Measure("mae", settings.family)
    folds = data.folds(labels, None, None, measure)
    _, [trial] = setup.run(lambda: run_trials(setup, folds, [alpha], _GRID, measure))
    best, _ = choose(trial.lambdas, trial.curve.mean, trial.curve.standard_error)
    return folds.out_of_fold(trial.fold_models(best), setup.runtime)


def _spread(values: Floats, weights: Floats) -> float:
    deviations = np.abs(values - _median(values, weights))
    # If over half of the values are equal, their median deviation is 0.
    return _SPREAD_PER_MEDIAN * _median(deviations, weights) or _SPREAD_PER_MEAN * float(
        np.average(deviations, weights=weights)
    )


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    middle = [below.searchsorted(below[-1] / 2, "left"), below.searchsorted(below[-1] / 2, "right")]
    return float(values[order.take(middle, mode="clip")].mean())
