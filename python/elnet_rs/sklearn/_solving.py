"""Running the core for an estimator, and speaking of it in scikit-learn's words."""

import contextlib
import inspect
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import exceptions

from .. import _warnings
from .._arrays import Floats
from .._errors import reworded
from .._models import Models
from .._path import Path
from .._rows import Given
from .._settings import Settings
from .._setup import Setup
from .._source import InMemory
from .._status import Outcome, Words, outcome
from ._input import Training

WORDS = Words(penalty="alpha", tolerance="tol", iterations="max_iter")


class ConvergenceWarning(_warnings.ConvergenceWarning, exceptions.ConvergenceWarning):
    """What the estimators raise, so that a filter for either library's warning applies."""


@contextlib.contextmanager
def solving(given: Training, settings: Settings) -> Iterator[Setup]:
    """The way to the solvers. Errors raised inside name the arguments of `fit`."""
    with reworded(None, "X", weights="sample_weight", start="coef_init"):
        data = InMemory(Given(given.x, given.y, given.weights), settings.family, given.table)
        setup = Setup(data, settings)
        with setup.progress:
            yield setup


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the line that called this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_if_unsolved(outcome: Outcome) -> None:
    if outcome.status:
        warn(outcome.message, ConvergenceWarning)


def check_paths(penalties: Floats, paths: list[Path], setup: Setup) -> None:
    """Warns, once, if any of `paths` was not solved at one of the `penalties` that they share."""
    if not any(path.statuses.any() for path in paths):
        return
    statuses = np.max([path.statuses for path in paths], axis=0)
    optimality = np.max([path.optimality for path in paths], axis=0)
    diverging = sorted(set().union(*(path.diverging for path in paths)))
    options, names = setup.settings.options, setup.data.names
    warn_if_unsolved(outcome(penalties, statuses, optimality, options, WORDS, diverging, names))


def coefficients(models: Models) -> Floats:
    """Models × outputs × (p + 1), with the intercepts first."""
    return models.dense().T.reshape(models.n_models, models.n_outputs, models.n_columns + 1)


def as_start(slopes: Any) -> Floats:
    """Slopes in the shape of `coef_`, as the core takes a guess."""
    return np.array(slopes, float).ravel(order="F")


def steps(path: Path) -> list[int]:
    """scikit-learn's checks want at least one, even where the answer needed none."""
    return [max(count, 1) for count in path.n_steps.tolist()]


def spread(given: Training, centred: bool) -> float:
    """The weighted mean square of y, summed over its columns: the unit of a path's `gaps`."""
    y, weights = np.asarray(given.y, float), given.weights
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    return float(np.einsum("i,i...", shares, (y - shares @ y if centred else y) ** 2).sum())
