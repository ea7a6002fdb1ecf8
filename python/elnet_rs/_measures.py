"""Errors on held-out rows, and how they are pooled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import _core
from ._arrays import Floats
from ._families import GAUSSIAN, Family
from ._models import RUNTIME, Models
from ._own_measure import HeldOut, OwnMeasure
from ._predict import means
from ._rows import Rows
from ._splits import Split


class BuiltIn(NamedTuple):
    """A measure that the core computes: its name there, and what its result is multiplied by."""

    native: str
    factor: float = 1.0
    is_score: bool = False


_BUILT_IN = {
    "rmse": BuiltIn("squared_error"),
    "mse": BuiltIn("squared_error"),
    "mae": BuiltIn("absolute_error"),
    "deviance": BuiltIn("deviance"),
    "huber": BuiltIn("deviance", factor=0.5),
    "error": BuiltIn("misclassification"),
    "auc": BuiltIn("auc", is_score=True),
    "c_index": BuiltIn("c_index", is_score=True),
}
NAMES = tuple(_BUILT_IN)
_DEFAULTS = {"gaussian": "rmse", "huber": "huber"}


@dataclass(frozen=True)
class Score:
    """One fold's weight, and its mean loss per λ. A callable measure also needs the rows again."""

    weight: float
    losses: Floats
    rows: HeldOut | None = None


class Measure:
    def __init__(
        self, measure: str | Callable[..., float] | None, family: Family = GAUSSIAN
    ) -> None:
        measure = _DEFAULTS.get(family.name, "deviance") if measure is None else measure
        if not (callable(measure) or measure in NAMES):
            raise ValueError(f"measure must be one of {NAMES} or a callable, not {measure!r}")
        self.family = family
        self._own = OwnMeasure(measure) if callable(measure) else None
        self.name: str = getattr(measure, "__name__", "custom") if callable(measure) else measure
        # Whether the moments of the held-out rows suffice.
        self.is_squared = family == GAUSSIAN and measure in ("rmse", "mse", "deviance")
        self._root = measure == "rmse"
        # What turns the measure into a loss: -1 for a score.
        self.sign = -1 if not callable(measure) and _BUILT_IN[measure].is_score else 1

    def prepare(self, rows: Rows) -> None:
        """Checks that the measure suits these rows, and finds out whether a callable is a score."""
        if self._own is not None:
            self._own.prepare(rows, self.family)
            self.sign = self._own.sign
        elif not self.is_squared and not self._suits(self.name, rows):
            # The deviance suits every family, so if that fails too, y is to blame.
            self._on_no_rows("deviance", rows)
            suitable = tuple(name for name in NAMES if self._suits(name, rows))
            raise ValueError(
                f"measure={self.name!r} does not suit the {self.family.name} family: use one of "
                f"{suitable}"
            )

    def _suits(self, name: str, rows: Rows) -> bool:
        try:
            self._on_no_rows(name, rows)
        except ValueError:
            return False
        return name != "huber" or self.family.name == "huber"

    def _on_no_rows(self, name: str, rows: Rows) -> None:
        none, outputs = np.empty(0, np.intp), rows.response.n_outputs
        models = Models(
            np.empty(0), np.zeros(1, np.intp), none, np.empty(0), rows.x.matrix.shape[1], outputs
        )
        self._native(name, rows, Split(None, none), models, RUNTIME)

    def _native(
        self, name: str, rows: Rows, split: Split, models: Models, runtime: _core.Runtime
    ) -> Floats:
        native, factor, _ = _BUILT_IN[name]
        scores = rows.data.score(
            self.family._json, f'"{native}"', split.for_core(), models, runtime
        )
        return factor * scores

    def score(self, rows: Rows, split: Split, models: Models, runtime: _core.Runtime) -> Score:
        """That of `models` on the test rows. It has weight 0 where the measure is undefined."""
        test = split.test
        weights = None if rows.weights is None else rows.weights[test]
        weight = float(len(test) if weights is None else weights.sum())
        if weight and self._own is not None:
            held_out = HeldOut(
                rows.y[test], weights, means(rows, test, models, self.family, runtime)
            )
            return Score(weight, self._own([held_out]), held_out)
        if weight:
            losses = self._native(self.name, rows, split, models, runtime)
            if not np.isnan(losses).all():
                return Score(weight, losses)
        return Score(0.0, np.zeros(models.n_models))

    def summarise(self, repeats: list[list[Score]]) -> tuple[Floats, Floats]:
        """Per λ: the pooled loss, and the standard error over folds, averaged over repeats."""
        repeats = [[score for score in scores if score.weight > 0] for scores in repeats]
        if not all(repeats):
            undefined = f", or {self.name} finds no pair of them to rank in any fold"
            raise ValueError("the held-out rows all have weight 0" + undefined * (self.sign < 0))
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
        if self._own is None:
            return _mean(np.array([score.losses for score in scores]), scores)
        return self._own([score.rows for score in scores if score.rows is not None])

    def _standard_error(self, scores: list[Score]) -> Floats:
        errors = self._finish(np.array([score.losses for score in scores]))
        # In units of the largest error, so that the square of a squared error cannot overflow.
        unit = np.maximum(np.abs(errors).max(axis=0), np.finfo(float).tiny)
        # A deviance may be infinite.
        with np.errstate(invalid="ignore"):
            variance = _mean(((errors - _mean(errors, scores)) / unit) ** 2, scores)
        standard_error: Floats = unit * np.sqrt(variance / max(len(scores) - 1, 1))
        return standard_error


def _mean(values: Floats, scores: list[Score]) -> Floats:
    mean: Floats = np.average(values, axis=0, weights=[score.weight for score in scores])
    return mean
