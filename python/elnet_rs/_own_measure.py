"""A user's function as the measure of a cross-validation."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Floats
from ._checks import number
from ._families import Family
from ._rows import Rows

# To learn a callable's direction: enough rows that noise cannot pass for a good prediction, and the
# noise left in the good one, since a measure may take the logarithm of its error.
_PROBE_ROWS = 100
_PROBE_NOISE = 1e-3


@dataclass(frozen=True)
class HeldOut:
    """One fold's test rows, with their predicted means: λ is the last axis."""

    y: Floats
    weights: Floats | None
    predictions: Floats


class OwnMeasure:
    def __init__(self, function: Callable[..., Any]) -> None:
        if hasattr(function, "_score_func"):
            raise TypeError(
                "measure must be a function of (y_true, y_pred), not a scorer of estimators: "
                "pass the metric itself"
            )
        self._function = function
        # What turns it into a loss: -1 for a score.
        self.sign = 1

    def prepare(self, rows: Rows, family: Family) -> None:
        """Finds the sign, by showing the function a good and a noisy prediction of y."""
        if family._classifies and _takes_labels(self._function):
            # A fold's test rows may lack a class.
            labels = np.arange(max(rows.response.n_outputs, 2))
            self._function = functools.partial(self._function, labels=labels)
        if not len(y := rows.y if rows.weights is None else rows.y[rows.weights > 0]):
            return
        y, ideal, noisy = _probe(y[np.arange(max(len(y), _PROBE_ROWS)) % len(y)], family)
        predictions = np.stack([ideal + _PROBE_NOISE * (noisy - ideal), noisy], axis=-1)
        probe = HeldOut(y, None if rows.weights is None else np.ones(len(y)), predictions)
        try:
            good, bad = self([probe])
        except ValueError as error:
            if not family._classifies:
                raise
            raise ValueError(
                f"measure gets probabilities, not classes, and failed on them: {error}. For the "
                "share misclassified, use measure='error'"
            ) from error
        if not (good < bad or good > bad):
            raise ValueError(
                f"measure cannot tell good predictions from noise: it gives {good:g} for the one "
                f"and {bad:g} for the other. It must be a loss or a score of (y_true, y_pred)"
            )
        self.sign = -1 if good > bad else 1

    def __call__(self, folds: list[HeldOut]) -> Floats:
        """Per λ, the function of the rows of all `folds`. Each call gets arrays of its own."""
        weights = [fold.weights for fold in folds if fold.weights is not None]
        values = []
        for columns in zip(*(np.moveaxis(fold.predictions, -1, 0) for fold in folds), strict=True):
            extra = {"sample_weight": np.concatenate(weights)} if weights else {}
            y = np.concatenate([fold.y for fold in folds])
            value = self._function(y, np.concatenate(columns), **extra)
            values.append(number(np.asarray(value)[()], "the result of measure(y_true, y_pred)"))
        return np.array(values)


def _takes_labels(function: Callable[..., float]) -> bool:
    """Whether it can be told all the classes, as scikit-learn's metrics can, and has not been."""
    try:
        return inspect.signature(function).parameters["labels"].default is None
    except KeyError, ValueError:
        return False


def _probe(y: Floats, family: Family) -> tuple[Floats, Floats, Floats]:
    """y, its ideal prediction, and noise within the same range, outside which a measure may fail."""
    rng, ideal = np.random.default_rng(0), y
    if family.name == "multinomial":
        ideal = np.eye(int(y.max()) + 1)[y.astype(np.intp)]
        return y, ideal, rng.dirichlet(np.ones(ideal.shape[1]), len(y))
    if family.name == "cox":
        ideal = 2 - np.argsort(np.argsort(y[:, -2])) / len(y)
    elif (low := y.min()) == y.max():
        y = ideal = np.linspace(low, low + max(abs(low), 1), y.size).reshape(y.shape)
    return y, ideal, rng.uniform(ideal.min(), ideal.max(), ideal.shape)
