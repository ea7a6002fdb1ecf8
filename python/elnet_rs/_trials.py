"""Fitting and scoring every fold at each α, in chunks of λ, until its curve says to stop."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _relax
from ._arrays import Floats, Names
from ._curve import Curve, lowest
from ._depth import FULL_MODEL, Depth
from ._folds import Batch, Fold, Folds, Place
from ._grid import LEAST_ALPHA, Grid
from ._measures import Measure, Score
from ._models import Models
from ._options import Options
from ._path import Path, Start
from ._setup import Job, Setup
from ._status import WORDS, Outcome, Words, outcome


class Trial:
    """One α: its path on all rows, and what each fold made of the same λ."""

    def __init__(
        self, setup: Setup, problem: _core.Problem, alpha: float, depth: Depth, start: Start
    ) -> None:
        self.alpha, self.depth = alpha, depth
        # A curve for each share of `relax`, and the best of them at each λ.
        self.curve = Curve(np.empty(0), np.empty(0), np.empty(0), np.empty(0, np.intp))
        self.curves = dict.fromkeys(setup.settings.relax, self.curve)
        # Whether the curve has ended the grid, which `max_nonzero` may do first.
        self.ended = False
        self._setup, self._problem, self._start = setup, problem, start
        # The chunk in hand runs from the end of the curve to here.
        self._stop = 0
        # Chunk by chunk: the path on all rows, and each fold's finished path, refits and scores.
        self._whole: list[Path] = []
        self._paths: dict[Place, list[Path]] = {}
        self._refits: dict[Place, list[Models]] = {}
        self._scores: dict[float, dict[Place, list[Score]]] = {share: {} for share in self.curves}
        # Each fold's last chunk, uncorrected, to go on from.
        self._last: dict[Place, Path] = {}

    @property
    def lambdas(self) -> Floats:
        return self.curve.lambdas

    @property
    def running(self) -> bool:
        return self._stop > len(self.lambdas)

    @property
    def asked(self) -> int:
        """How many λ there would be without `max_nonzero`, at least."""
        return len(self.lambdas) if self.ended else max(self.depth.size, len(self.lambdas) + 1)

    @property
    def scores(self) -> dict[int, list[Score]]:
        """The scores of the folds of each repeat, at the least share of `relax`."""
        return _by_repeat(
            {
                place: Score(chunks[0].weight, self._kept([chunk.losses for chunk in chunks]))
                for place, chunks in self._scores[min(self._scores)].items()
            }
        )

    def unsolved(self, n_folds: int) -> int:
        """How many solutions are still to come, if the grid keeps its size."""
        if not self.running:
            return 0
        end = max(self._stop, self.depth.size)
        return n_folds * (end - len(self.lambdas)) + end - self._whole_length()

    def whole(self) -> Path:
        """The uncorrected path on all rows."""
        return Path.joined(self._whole).first(len(self.lambdas))

    def fold_models(self, k: int, relax: float = 0.0) -> Iterator[tuple[Place, Models]]:
        """Each fold's model at the k-th λ."""
        for place, chunks in self._paths.items():
            model = Models.joined([chunk.models for chunk in chunks]).take([k])
            if relax:
                model = model.towards(Models.joined(self._refits[place]).take([k]), relax)
            yield place, model

    def diverging(self) -> set[int]:
        """The columns whose slopes diverge, on all rows or in any fold."""
        fits = [self._whole, *self._paths.values()]
        return {j for chunks in fits for chunk in chunks for j in chunk.diverging}

    def per_fit(self, field: str) -> list[NDArray[Any]]:
        """That field of `Path`, for all rows and for each fold."""
        fits = [self._whole, *self._paths.values()]
        return [self._kept([getattr(chunk, field) for chunk in chunks]) for chunks in fits]

    def begin(self, in_chunks: bool) -> None:
        """Plans the first chunk: the whole grid, unless `in_chunks` and it may end early."""
        stop = self.depth.size
        if in_chunks and self.depth.ends_early:
            stop = self.depth.first_stop(self._solve_whole(stop, FULL_MODEL - 1))
        self._plan(stop)
        if not self.running:
            self._setup.require_any(self._whole[-1])

    def fit(self, folds: Folds, batch: list[Fold], normalise: bool) -> None:
        """Solves and scores the chunk in hand for some of the folds."""
        setup, lambdas = self._setup, self.depth.lambdas[len(self.lambdas) : self._stop]
        jobs = []
        for place, problem, _ in batch:
            scale = problem.mean_weight / self._problem.mean_weight if normalise else 1.0
            start = self._last[place].onward() if place in self._last else None
            jobs.append(Job(problem, self.alpha, lambdas * scale, start))
        paths = setup.paths(jobs + self._whole_job(self._stop))
        self._whole += paths[len(batch) :]
        if any(self.curves):
            supports = [
                (fold.problem, path.models) for fold, path in zip(batch, paths, strict=False)
            ]
            refits = _relax.refits(supports, setup.settings.options.eps)
            for fold, refit in zip(batch, refits, strict=True):
                self._refits.setdefault(fold.place, []).append(refit.models)
        for fold, path in zip(batch, paths, strict=False):
            finished = setup.finish(fold.problem, path, path.lambdas * (1 - self.alpha))
            self._last[fold.place] = path
            self._paths.setdefault(fold.place, []).append(finished)
            for share, scores in self._scores.items():
                models = finished.models
                models = models.towards(self._refits[fold.place][-1], share) if share else models
                scores.setdefault(fold.place, []).append(folds.score(fold, models, setup.runtime))

    def conclude(self, measure: Measure) -> None:
        """Adds the chunk that every fold has solved to the curve, and plans the next, if any."""
        n_nonzero = np.concatenate([chunk.models.n_nonzero for chunk in self._whole])
        for share, so_far in self.curves.items():
            scores = _by_repeat({place: each[-1] for place, each in self._scores[share].items()})
            mean, standard_error = measure.summarise(list(scores.values()))
            self.curves[share] = Curve(
                self.depth.lambdas[: self._stop],
                np.concatenate([so_far.mean, mean]),
                np.concatenate([so_far.standard_error, standard_error]),
                n_nonzero[: self._stop],
            )
        curve = lowest(list(self.curves.values()))
        end = self.depth.end(curve)
        self.curve = curve.first(end)
        self.curves = {share: each.first(end) for share, each in self.curves.items()}
        if end is not None:
            self._stop, self.ended = end, True
        elif self._setup.settings.options.solver == "lars":
            # LARS follows the path from its top each time, so its chunks must grow.
            self._plan(max(self.depth.next_stop(curve), min(2 * self._stop, self.depth.size)))
        else:
            self._plan(self.depth.next_stop(curve))

    def _plan(self, stop: int) -> None:
        # Under a limit, the path on all rows says how far the folds go, so it cannot run beside them.
        limit = self._setup.settings.max_nonzero
        self._stop = stop if limit is None else self._solve_whole(stop, limit)

    def _solve_whole(self, stop: int, max_nonzero: int) -> int:
        """Takes the path on all rows towards `stop`, and says how far it got."""
        self._whole += self._setup.paths(self._whole_job(stop), max_nonzero)
        return self._whole_length()

    def _whole_job(self, stop: int) -> list[Job]:
        """What is left to solve on all rows, before `stop`."""
        lambdas = self.depth.lambdas[self._whole_length() : stop]
        solved = [chunk for chunk in self._whole if len(chunk.lambdas)]
        start = solved[-1].onward() if solved else self._start
        return [Job(self._problem, self.alpha, lambdas, start)] if len(lambdas) else []

    def _whole_length(self) -> int:
        return sum(len(chunk.lambdas) for chunk in self._whole)

    def _kept(self, chunks: list[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(chunks)[: len(self.lambdas)]


def run_trials(
    setup: Setup,
    folds: Folds,
    alphas: list[float],
    grid: Grid,
    measure: Measure,
    start: Start = None,
    normalise: bool = False,
) -> tuple[_core.Problem, list[Trial]]:
    """The problem on all rows, and a trial of each α.

    `normalise` treats each fold's weights as if they summed to its n, by scaling λ instead.
    """
    trials: list[Trial] = []
    kept: list[Batch] = []
    while not trials or any(trial.running for trial in trials):
        for whole, batch in kept or folds.batches(setup.builder):
            is_all = len(batch) == len(folds)
            if not trials:
                if normalise and grid.lambdas is not None:
                    grid = grid._replace(lambdas=grid.lambdas * whole.mean_weight)
                problem = whole
                for alpha in alphas:
                    trials.append(
                        Trial(setup, whole, alpha, _depth(setup, whole, alpha, grid), start)
                    )
                    # Several batches are built anew for each chunk. With Gram matrices, that costs
                    # more than any λ that an early end would save.
                    trials[-1].begin(in_chunks=is_all or batch[0].held_out is None)
                setup.progress.expect(sum(trial.unsolved(len(folds)) for trial in trials))
            kept = [(whole, batch)] if is_all else []
            for trial in trials:
                if trial.running:
                    trial.fit(folds, batch, normalise)
        for trial in trials:
            if trial.running:
                trial.conclude(measure)
        setup.progress.expect(sum(trial.unsolved(len(folds)) for trial in trials))
    return problem, trials


def overall(
    trials: list[Trial],
    options: Options,
    words: Words = WORDS,
    unit: float = 1.0,
    names: Names | None = None,
) -> Outcome:
    """The status and message over every fold and α, with λ in multiples of `unit`."""
    return outcome(
        np.concatenate([trial.lambdas for trial in trials]) / unit,
        np.concatenate([np.max(trial.per_fit("statuses"), axis=0) for trial in trials]),
        np.concatenate([np.max(trial.per_fit("optimality"), axis=0) for trial in trials]),
        options,
        words,
        sorted(set().union(*(trial.diverging() for trial in trials))),
        names,
    )


def _depth(setup: Setup, problem: _core.Problem, alpha: float, grid: Grid) -> Depth:
    extends = grid.is_open or (grid.extends_near_ridge and alpha < LEAST_ALPHA)
    lambdas = grid.of(problem, alpha, extended=extends)
    size = grid.size if grid.lambdas is None else len(lambdas)
    limit = setup.settings.max_nonzero
    can_fill = problem.shape[1] >= FULL_MODEL and (limit is None or limit >= FULL_MODEL)
    return Depth(lambdas, size, grid.is_open and size > 1 and alpha > 0 and can_fill)


def _by_repeat(scores: dict[Place, Score]) -> dict[int, list[Score]]:
    repeats: dict[int, list[Score]] = {}
    for place, score in scores.items():
        repeats.setdefault(place.repeat, []).append(score)
    return repeats
