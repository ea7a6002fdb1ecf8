"""Errors on held-out rows, and how they are pooled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Floats

NAMES = ("rmse", "mse", "mae")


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

    def score(self, rows: HeldOut) -> Score:
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        if not weights.any():
            return Score(0.0, np.zeros(rows.predictions.shape[1]))
        if self._function is not None:
            return Score(weights.sum(), self._call(self._function, rows), rows)
        errors = np.abs(rows.predictions - rows.y[:, None])
        # A row of weight 0 may hold anything, even values whose squares overflow.
        errors[weights == 0] = 0
        losses = (
            np.einsum("i,ij,ij->j", weights, errors, errors)
            if self.is_squared
            else np.einsum("i,ij->j", weights, errors)
        )
        return Score(weights.sum(), losses / weights.sum())

    def summarise(self, repeats: list[list[Score]]) -> tuple[Floats, Floats]:
        """Per λ: the pooled error, and the standard error over folds, averaged over repeats."""
        repeats = [[score for score in scores if score.weight > 0] for scores in repeats]
        if not all(repeats):
            raise ValueError("the held-out rows all have weight 0")
        pooled = np.average(
            [self._pool(scores) for scores in repeats],
            axis=0,
            weights=[sum(score.weight for score in scores) for scores in repeats],
        )
        return self._finish(pooled), np.mean(
            [self._standard_error(scores) for scores in repeats], axis=0
        )

    def _finish(self, losses: Floats) -> Floats:
        return np.sqrt(losses) if self._root else losses

    def _pool(self, scores: list[Score]) -> Floats:
        if self._function is None:
            return _mean(np.array([score.losses for score in scores]), scores)
        folds = [score.rows for score in scores if score.rows is not None]
        weights = [fold.weights for fold in folds if fold.weights is not None]
        y, predictions = (
            np.concatenate([f.y for f in folds]),
            np.vstack([f.predictions for f in folds]),
        )
        return self._call(
            self._function, HeldOut(y, np.concatenate(weights) if weights else None, predictions)
        )

    def _standard_error(self, scores: list[Score]) -> Floats:
        errors = self._finish(np.array([score.losses for score in scores]))
        # In units of the largest error, so that the square of a squared error cannot overflow.
        unit = np.maximum(np.abs(errors).max(axis=0), np.finfo(float).tiny)
        variance = _mean(((errors - _mean(errors, scores)) / unit) ** 2, scores)
        standard_error: Floats = unit * np.sqrt(variance / max(len(scores) - 1, 1))
        return standard_error

    @staticmethod
    def _call(function: Callable[..., Any], rows: HeldOut) -> Floats:
        extra = {} if rows.weights is None else {"sample_weight": rows.weights}
        values = np.array(
            [function(rows.y, column, **extra) for column in rows.predictions.T], float
        )
        if values.ndim != 1:
            raise ValueError(
                "measure(y_true, y_pred) must return one number, the smaller the better"
            )
        return values


def _mean(values: Floats, scores: list[Score]) -> Floats:
    mean: Floats = np.average(values, axis=0, weights=[score.weight for score in scores])
    return mean
