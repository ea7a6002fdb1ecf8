"""Errors on held-out rows, and how they are pooled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Floats
from ._checks import number
from ._interrupts import column_blocks

NAMES = ("rmse", "mse", "mae")
# To learn a callable's direction: enough rows that noise cannot pass for a good prediction, and the
# noise left in the good one, since a measure may take the logarithm of its error.
_PROBE_ROWS = 100
_PROBE_NOISE = 1e-3


@dataclass(frozen=True)
class HeldOut:
    """One fold's test rows, with a column of predictions per λ."""

    y: Floats
    weights: Floats | None
    predictions: Floats


@dataclass(frozen=True)
class Score:
    """One fold's weight, and its mean loss per λ. A callable measure also needs the rows again."""

    weight: float
    losses: Floats
    rows: HeldOut | None = None


class Measure:
    def __init__(self, measure: str | Callable[..., float]) -> None:
        if not (callable(measure) or measure in NAMES):
            raise ValueError(f"measure must be one of {NAMES} or a callable, not {measure!r}")
        self._function = measure if callable(measure) else None
        self.name: str = getattr(measure, "__name__", "custom") if callable(measure) else measure
        self.is_squared = measure in ("rmse", "mse")
        self._root = measure == "rmse"
        # What turns the measure into a loss: -1 for a score.
        self.sign = 1

    def orient(self, y: Floats, weights: Floats | None) -> None:
        """Finds out whether a callable is a score, from a good and a noisy prediction of `y`.

        Both stay within the range of y, outside which the callable may not be defined.
        """
        if self._function is None or not len(y := y if weights is None else y[weights > 0]):
            return
        y, low, high = np.resize(y, max(len(y), _PROBE_ROWS)), y.min(), y.max()
        if low == high:
            high += max(abs(high), 1)
            y = np.linspace(low, high, len(y))
        noisy = np.random.default_rng(0).uniform(low, high, len(y))
        predictions = np.column_stack([y + _PROBE_NOISE * (noisy - y), noisy])
        probe = HeldOut(y, None if weights is None else np.ones(len(y)), predictions)
        good, bad = _call(self._function, [probe])
        if not (good < bad or good > bad):
            raise ValueError(
                f"measure cannot tell good predictions from noise: it gives {good:g} for the one "
                f"and {bad:g} for the other. It must be a loss or a score of (y_true, y_pred)"
            )
        self.sign = -1 if good > bad else 1

    def score(self, rows: HeldOut) -> Score:
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        if not weights.any():
            return Score(0.0, np.zeros(rows.predictions.shape[1]))
        if self._function is not None:
            return Score(weights.sum(), _call(self._function, [rows]), rows)
        sums = []
        for block in column_blocks(rows.predictions):
            errors = np.abs(block - rows.y[:, None])
            # A row of weight 0 may hold anything, even values whose squares overflow.
            errors[weights == 0] = 0
            sums.append(
                np.einsum("i,ij,ij->j", weights, errors, errors)
                if self.is_squared
                else np.einsum("i,ij->j", weights, errors)
            )
        return Score(weights.sum(), np.concatenate(sums) / weights.sum())

    def summarise(self, repeats: list[list[Score]]) -> tuple[Floats, Floats]:
        """Per λ: the pooled loss, and the standard error over folds, averaged over repeats."""
        repeats = [[score for score in scores if score.weight > 0] for scores in repeats]
        if not all(repeats):
            raise ValueError("the held-out rows all have weight 0")
        pooled = np.average(
            [self._pool(scores) for scores in repeats],
            axis=0,
            weights=[sum(score.weight for score in scores) for scores in repeats],
        )
        return self.sign * self._finish(pooled), np.mean(
            [self._standard_error(scores) for scores in repeats], axis=0
        )

    def _finish(self, losses: Floats) -> Floats:
        return np.sqrt(losses) if self._root else losses

    def _pool(self, scores: list[Score]) -> Floats:
        if self._function is None:
            return _mean(np.array([score.losses for score in scores]), scores)
        return _call(self._function, [score.rows for score in scores if score.rows is not None])

    def _standard_error(self, scores: list[Score]) -> Floats:
        errors = self._finish(np.array([score.losses for score in scores]))
        # In units of the largest error, so that the square of a squared error cannot overflow.
        unit = np.maximum(np.abs(errors).max(axis=0), np.finfo(float).tiny)
        variance = _mean(((errors - _mean(errors, scores)) / unit) ** 2, scores)
        standard_error: Floats = unit * np.sqrt(variance / max(len(scores) - 1, 1))
        return standard_error


def _call(function: Callable[..., Any], folds: list[HeldOut]) -> Floats:
    """Per λ, `function` of the rows of all `folds`. Each call gets arrays of its own."""
    weights = [fold.weights for fold in folds if fold.weights is not None]
    values = []
    for columns in zip(*(fold.predictions.T for fold in folds), strict=True):
        extra = {"sample_weight": np.concatenate(weights)} if weights else {}
        value = function(np.concatenate([f.y for f in folds]), np.concatenate(columns), **extra)
        values.append(number(np.asarray(value)[()], "the result of measure(y_true, y_pred)"))
    return np.array(values)


def _mean(values: Floats, scores: list[Score]) -> Floats:
    mean: Floats = np.average(values, axis=0, weights=[score.weight for score in scores])
    return mean
