"""Settings bound to their data: the only way from a fit to the core's solvers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import _core, _per_column, _relax
from ._arrays import Floats
from ._correction import corrected
from ._path import Path, Start
from ._progress import Progress
from ._settings import Settings
from ._source import Source


class Job(NamedTuple):
    problem: _core.Problem
    alpha: float
    lambdas: Floats
    start: Start = None


class Setup:
    """What one call holds while it runs."""

    def __init__(self, data: Source, settings: Settings) -> None:
        self.data, self.settings = data, settings.for_outputs(data.n_outputs)
        self.is_plain = settings.is_plain(data.n_outputs)
        self.groups = _per_column.groups(settings.feature_groups, data.columns)
        self.progress = Progress(settings.progress)
        budget = settings.options.memory_budget
        self.runtime = _core.Runtime(settings.threads or 0, budget, self.progress)
        self.builder = settings.builder(data.columns, self.groups, self.runtime)

    def run[Result](self, work: Callable[[], Result]) -> Result:
        """Does `work`; and again, on precise moments, if the data's own turn out to be too rough."""
        with self.progress:
            try:
                return work()
            except _core.NeedsPreciseMoments:
                self.data.precise = True
            return work()

    def problem(self) -> _core.Problem:
        return self.data.problem(self.builder)

    def paths(self, jobs: Sequence[Job], max_nonzero: int | None = None) -> list[Path]:
        """The uncorrected paths of `jobs`, solved side by side."""
        paths = list(map(Path.from_core, _core.paths(jobs, self.settings.options, max_nonzero)))
        self.progress.add(sum(len(path.lambdas) for path in paths))
        return paths

    def path(self, job: Job) -> Path:
        """The uncorrected path of `job`, as far as `max_nonzero` lets it go."""
        [path] = self.paths([job], self.settings.max_nonzero)
        return self.require_any(path)

    def knots(
        self, problem: _core.Problem, ridge: float
    ) -> tuple[Path, list[tuple[int, int, bool]]]:
        """The uncorrected knots of LARS, and its events."""
        knots, events = problem.lars_path(ridge, self.settings.options, self.settings.max_nonzero)
        path = Path.from_core(knots)
        self.progress.add(len(path.lambdas))
        return self.require_any(path), events

    def finish(
        self, problem: _core.Problem, path: Path, ridges: Floats, relax: float = 0.0
    ) -> Path:
        """`path` as the user gets it: corrected if that was asked for, or relaxed by a share."""
        correction, eps = self.settings.correction, self.settings.options.eps
        if relax:
            return _relax.relaxed(problem, path, relax, eps)
        return corrected(problem, path, ridges, correction == "full", eps) if correction else path

    def require_any(self, path: Path) -> Path:
        if not len(path.lambdas):
            raise ValueError(
                f"even the largest lambda has more than max_nonzero={self.settings.max_nonzero} "
                "non-zero slopes"
            )
        return path
