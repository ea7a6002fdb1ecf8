"""Fitting and scoring the folds of a cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from . import _core, _dask, _input, _splits
from ._arrays import Floats, Indices, reworded
from ._fit import warm_start
from ._grid import Grid
from ._measures import HeldOut, Measure, Score
from ._models import Models
from ._setup import Setup

# Folds that are prepared at one time: each holds vectors of length n and p, or a Gram matrix.
_BATCH = 32
# Errors from moments are differences. Below this share of the largest, rows are more accurate.
_CANCELLATION = 1e-7


class Fold(NamedTuple):
    repeat: int
    problem: _core.Problem
    held_out: _core.Moments | None
    test: Indices | None


@dataclass
class Trial:
    """One α: its path on all rows, and what each fold made of the same λ."""

    alpha: float
    lambdas: Floats
    asked: int
    path: dict[str, Any] | None = None
    scores: dict[int, list[Score]] = field(default_factory=dict)
    # Each fold's test rows and models, for the out-of-fold predictions.
    fits: list[tuple[Indices, Models]] = field(default_factory=list)
    optimality: list[Floats] = field(default_factory=list)

    def whole(self) -> dict[str, Any]:
        assert self.path is not None
        return self.path


class Folds:
    """The folds of `setup`'s data, prepared a batch at a time."""

    def __init__(self, setup: Setup, x: Any, cv: Any, repeats: Any, groups: Any, seed: Any) -> None:
        self.setup = setup
        shuffle = _splits.Shuffle.checked(cv, repeats, seed)
        self.splits: list[list[_splits.Split]] = []
        self._groups: list[list[_core.Moments]] = []
        if isinstance(setup.data, _input.Rows):
            self.splits = _splits.rounds(cv, shuffle, groups, x, setup.data)
        else:
            with reworded(setup.names):
                self._groups = setup.data.fold_moments(shuffle or cv, groups)
        self.count = sum(map(len, self.splits)) + sum(map(len, self._groups))

    def batches(self) -> Iterator[tuple[_core.Problem, list[Fold]]]:
        """The problem on all rows, with some of the folds."""
        builder, data = self.setup.builder, self.setup.data
        for repeat, groups in enumerate(self._groups):
            with reworded(self.setup.names):
                whole, folds = builder.build_folds_from_moments(groups)
            yield whole, [Fold(repeat, problem, held_out, None) for problem, held_out in folds]
        if isinstance(data, _dask.Blocks):
            return
        for repeat, splits in enumerate(self.splits):
            for first in range(0, len(splits), _BATCH):
                batch = splits[first : first + _BATCH]
                with reworded(self.setup.names):
                    whole, folds = builder.build_folds(data.data, batch)
                yield (
                    whole,
                    [
                        Fold(repeat, *fold, split.test)
                        for fold, split in zip(folds, batch, strict=True)
                    ],
                )

    def run(
        self,
        alphas: list[float],
        grid: Grid,
        measure: Measure,
        start: Any = None,
        normalise: bool = False,
    ) -> tuple[_core.Problem, list[Trial]]:
        """Fits and scores every fold at each α. `normalise` treats each fold's weights as if they
        summed to its n, by scaling λ instead."""
        setup, trials = self.setup, list[Trial]()
        for whole, folds in self.batches():
            if not trials:
                if normalise and grid.lambdas is not None:
                    grid = replace(grid, lambdas=grid.lambdas * whole.mean_weight)
                problem, trials = (
                    whole,
                    [self._trial(whole, alpha, grid, start) for alpha in alphas],
                )
                setup.progress.total = sum(len(trial.lambdas) for trial in trials) * (
                    self.count + 1
                )
            for trial in trials:
                problems = [fold.problem for fold in folds] + [problem] * (trial.path is None)
                scales = [
                    each.mean_weight / problem.mean_weight if normalise else 1.0
                    for each in problems
                ]
                jobs = [
                    (each, trial.alpha, trial.lambdas * scale, None)
                    for each, scale in zip(problems, scales, strict=True)
                ]
                paths = _core.paths(jobs, setup.options, None)
                setup.progress.add(len(jobs) * len(trial.lambdas))
                trial.path = trial.path or paths.pop()
                for fold, path in zip(folds, paths, strict=True):
                    self._record(trial, fold, path, measure)
        return problem, trials

    def _trial(self, problem: _core.Problem, alpha: float, grid: Grid, start: Any) -> Trial:
        setup, lambdas = self.setup, grid.of(problem, alpha)
        if setup.max_nonzero is None and start is None:
            return Trial(alpha, lambdas, len(lambdas))
        # The path on all rows decides where the grid ends, so it cannot run beside the folds.
        job = problem, alpha, lambdas, warm_start(start, problem.shape[1])
        [path] = _core.paths([job], setup.options, setup.max_nonzero)
        setup.progress.add(len(path["lambdas"]))
        setup.require_any(path)
        return Trial(alpha, path["lambdas"], len(lambdas), path)

    def _record(self, trial: Trial, fold: Fold, path: dict[str, Any], measure: Measure) -> None:
        path = self.setup.finish(fold.problem, path, path["lambdas"] * (1 - trial.alpha))
        models = Models(*path["models"])
        trial.optimality.append(path["optimality"])
        trial.scores.setdefault(fold.repeat, []).append(self._score(fold, models, measure))
        if fold.test is not None:
            trial.fits.append((fold.test, models))

    def _score(self, fold: Fold, models: Models, measure: Measure) -> Score:
        data, runtime = self.setup.data, self.setup.runtime
        if fold.held_out is not None and measure.is_squared:
            weight, errors = fold.held_out.weight, fold.held_out.squared_errors(models, runtime)
            if fold.test is None or errors.min() >= _CANCELLATION * errors.max():
                return Score(weight, errors / (weight or 1.0))
        assert isinstance(data, _input.Rows) and fold.test is not None
        weights = None if data.weights is None else data.weights[fold.test]
        return measure.score(
            HeldOut(data.y[fold.test], weights, models.apply(data.x.matrix, runtime, fold.test))
        )

    def out_of_fold(self, trial: Trial, k: int) -> Floats | None:
        """Each row's mean prediction at the k-th λ, over the folds that held it out."""
        data = self.setup.data
        if not isinstance(data, _input.Rows):
            return None
        sums, counts = np.zeros((2, len(data.y)))
        for test, models in trial.fits:
            sums[test] += models.take([k]).apply(data.x.matrix, self.setup.runtime, test)[:, 0]
            counts[test] += 1
        predictions: Floats = np.divide(
            sums, counts, out=np.full(len(sums), np.nan), where=counts > 0
        )
        return predictions

    def labels(self) -> Indices | None:
        """Each row's fold (-1 for none), with a column per repeat if there are several."""
        if not isinstance(self.setup.data, _input.Rows):
            return None
        labels = np.full((len(self.splits), len(self.setup.data.y)), -1, np.intp)
        for row, splits in zip(labels, self.splits, strict=True):
            for k, split in enumerate(splits):
                row[split.test] = k
        return labels[0] if len(labels) == 1 else labels.T


def choose(lambdas: Floats, mean: Floats, standard_error: Floats) -> tuple[int, int]:
    """Where the error is least, and the largest λ within one standard error of that."""
    if np.isnan(mean).all():
        raise ValueError("measure gave NaN at every λ")

    def largest_within(limit: float) -> int:
        return int(np.where(mean <= limit, lambdas, -1).argmax())

    best = largest_within(np.nanmin(mean))
    return best, largest_within(mean[best] + np.nan_to_num(standard_error[best]))
