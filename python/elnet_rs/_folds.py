"""The folds of a cross-validation: their problems, and their errors on the rows held out."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from . import _core
from ._arrays import Floats, Indices, Names
from ._errors import reworded
from ._measures import Measure, Score
from ._models import Models
from ._predict import means
from ._rows import Rows
from ._splits import Split

# Folds that are prepared at one time: each holds vectors of length n and p, or a Gram matrix.
_BATCH = 32
# Prepared with the others, a fold has a copy of its moments, a Gram matrix, and the solver's two.
_MATRICES_PER_FOLD = 4


class Place(NamedTuple):
    repeat: int
    fold: int


class Fold(NamedTuple):
    place: Place
    problem: _core.Problem
    held_out: _core.Moments | None


# The problem on all rows, with some of the folds.
type Batch = tuple[_core.Problem, list[Fold]]


class Folds(Protocol):
    def __len__(self) -> int:
        """The number of folds, over all repeats."""

    def batches(self, builder: _core.Builder) -> Iterator[Batch]:
        """Every fold, a few at a time."""

    def score(self, fold: Fold, models: Models, runtime: _core.Runtime) -> Score:
        """The error of each of `models` on the rows that `fold` holds out."""

    def out_of_fold(
        self, fits: Iterable[tuple[Place, Models]], runtime: _core.Runtime
    ) -> Floats | None:
        """Each row's mean prediction over the folds that held it out, given one model of each."""

    def labels(self) -> Indices | None:
        """Each row's fold (-1 for none), with a column per repeat if there are several."""


@dataclass(frozen=True)
class RowFolds:
    """Folds of rows in memory."""

    rows: Rows
    repeats: list[list[Split]]
    measure: Measure

    def __len__(self) -> int:
        return sum(map(len, self.repeats))

    def batches(self, builder: _core.Builder) -> Iterator[Batch]:
        for repeat, splits in enumerate(self.repeats):
            for first in range(0, len(splits), _BATCH):
                batch = [split.for_core() for split in splits[first : first + _BATCH]]
                with reworded(self.rows.x.names):
                    whole, folds = builder.build_folds(self.rows.data, batch)
                yield whole, [Fold(Place(repeat, k), *fold) for k, fold in enumerate(folds, first)]

    def score(self, fold: Fold, models: Models, runtime: _core.Runtime) -> Score:
        held_out = fold.held_out if self.measure.is_squared else None
        if held_out is not None and (score := _from_moments(held_out, models, runtime)):
            return score
        return self.measure.score(self.rows, self._split(fold.place), models, runtime)

    def out_of_fold(self, fits: Iterable[tuple[Place, Models]], runtime: _core.Runtime) -> Floats:
        n, outputs = len(self.rows.y), self.rows.response.n_outputs
        sums, counts = np.zeros((n, outputs)), np.zeros((n, 1))
        for place, model in fits:
            test = self._split(place).test
            sums[test] += means(self.rows, test, model, self.measure.family, runtime).reshape(
                -1, outputs
            )
            counts[test] += 1
        predictions: Floats = np.divide(
            sums, counts, out=np.full_like(sums, np.nan), where=counts > 0
        )
        return predictions if outputs > 1 else predictions[:, 0]

    def labels(self) -> Indices:
        labels = np.full((len(self.repeats), len(self.rows.y)), -1, np.intp)
        for row, splits in zip(labels, self.repeats, strict=True):
            for k, split in enumerate(splits):
                row[split.test] = k
        return labels[0] if len(labels) == 1 else labels.T

    def _split(self, place: Place) -> Split:
        return self.repeats[place.repeat][place.fold]


@dataclass(frozen=True)
class MomentFolds:
    """Folds of which only the moments are kept, so that there is nothing to report per row."""

    names: Names | None
    repeats: list[list[_core.Moments]]
    # How many moments or Gram matrices the memory budget holds.
    room: int

    def __len__(self) -> int:
        return sum(map(len, self.repeats))

    def batches(self, builder: _core.Builder) -> Iterator[Batch]:
        for repeat, groups in enumerate(self.repeats):
            if len(self) + _MATRICES_PER_FOLD * len(groups) <= self.room:
                with reworded(self.names):
                    whole, folds = builder.build_folds_from_moments(groups)
                yield whole, [Fold(Place(repeat, k), *fold) for k, fold in enumerate(folds)]
                continue
            whole = self._problem(builder, groups)
            for k, held_out in enumerate(groups):
                others = groups[:k] + groups[k + 1 :]
                yield whole, [Fold(Place(repeat, k), self._problem(builder, others), held_out)]

    def _problem(self, builder: _core.Builder, groups: list[_core.Moments]) -> _core.Problem:
        with reworded(self.names):
            return builder.build_from_moments(functools.reduce(_core.Moments.merged, groups))

    def score(self, fold: Fold, models: Models, runtime: _core.Runtime) -> Score:
        assert fold.held_out is not None
        if score := _from_moments(fold.held_out, models, runtime):
            return score
        raise _core.NeedsPreciseMoments

    def out_of_fold(self, fits: Iterable[tuple[Place, Models]], runtime: _core.Runtime) -> None:
        return None

    def labels(self) -> None:
        return None


def _from_moments(held_out: _core.Moments, models: Models, runtime: _core.Runtime) -> Score | None:
    """`None` if the errors, which are differences, have drowned in rounding."""
    weight, errors = held_out.weight, held_out.squared_errors(models, runtime)
    return None if errors is None else Score(weight, errors / (weight or 1.0))
