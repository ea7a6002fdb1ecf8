"""Fitting and scoring every fold, at each α."""

from dataclasses import dataclass, field, replace

import numpy as np

from . import _core
from ._arrays import Floats
from ._folds import Folds, Place
from ._grid import Grid
from ._measures import Measure, Score
from ._models import Models
from ._options import Options
from ._path import Path, Start
from ._setup import Job, Setup
from ._status import Outcome, outcome


@dataclass
class Trial:
    """One α: its path on all rows, and what each fold made of the same λ."""

    alpha: float
    lambdas: Floats
    asked: int
    path: Path | None = None
    scores: dict[int, list[Score]] = field(default_factory=dict)
    fits: list[tuple[Place, Models]] = field(default_factory=list)
    optimality: list[Floats] = field(default_factory=list)

    def whole(self) -> Path:
        assert self.path is not None
        return self.path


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
    trials = list[Trial]()
    for whole, batch in folds.batches(setup.builder):
        if not trials:
            if normalise and grid.lambdas is not None:
                grid = replace(grid, lambdas=grid.lambdas * whole.mean_weight)
            problem = whole
            trials = [_begin(setup, Job(whole, a, grid.of(whole, a), start)) for a in alphas]
            setup.progress.total = sum(len(trial.lambdas) for trial in trials) * (len(folds) + 1)
        for trial in trials:
            problems = [fold.problem for fold in batch] + [problem] * (trial.path is None)
            scales = [
                each.mean_weight / problem.mean_weight if normalise else 1 for each in problems
            ]
            paths = setup.paths(
                [
                    Job(each, trial.alpha, trial.lambdas * scale)
                    for each, scale in zip(problems, scales, strict=True)
                ]
            )
            trial.path = trial.path or paths.pop()
            for fold, path in zip(batch, paths, strict=True):
                models = setup.finish(fold.problem, path, path.lambdas * (1 - trial.alpha)).models
                score = folds.score(fold, models, setup.runtime)
                trial.optimality.append(path.optimality)
                trial.scores.setdefault(fold.place.repeat, []).append(score)
                trial.fits.append((fold.place, models))
    return problem, trials


def _begin(setup: Setup, job: Job) -> Trial:
    if setup.settings.max_nonzero is None and job.start is None:
        return Trial(job.alpha, job.lambdas, len(job.lambdas))
    # The path on all rows decides where the grid ends, so it cannot run beside the folds.
    path = setup.path(job)
    return Trial(job.alpha, path.lambdas, len(job.lambdas), path)


def overall(trials: list[Trial], options: Options) -> Outcome:
    """The status and message over every fold and α."""
    lambdas = np.concatenate([trial.lambdas for trial in trials])
    worst = np.concatenate(
        [np.max([*trial.optimality, trial.whole().optimality], axis=0) for trial in trials]
    )
    return outcome(lambdas, worst <= options.eps, worst, options)
