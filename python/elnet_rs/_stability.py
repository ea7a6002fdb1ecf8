"""Stability selection by complementary pairs of half samples."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._arguments import set_up
from ._checks import count, mix, number
from ._families import Family
from ._folds import Folds, RowFolds
from ._grid import Grid
from ._measures import Measure
from ._options import Options
from ._path import Path
from ._setup import Job, Setup
from ._splits import Shuffle
from ._stability_result import Stability
from ._status import outcome, warn_if_unsolved


def stability(
    x: Any,
    y: Any,
    alpha: float,
    *,
    q: int | None = None,
    threshold: float = 0.75,
    pairs: int = 50,
    groups: Any = None,
    seed: int | None = 0,
    standardize: bool | Literal["x"] = True,
    family: str | Family = "gaussian",
    offset: Any = None,
    strata: Any = None,
    feature_groups: Any = None,
    feature_names: Any = None,
    nlambda: int = 200,
    lambda_min_ratio: float = 1e-4,
    weights: Any = None,
    intercept: bool = True,
    options: Options | None = None,
    penalty_factor: Any = None,
    lower: Any = None,
    upper: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Stability:
    """Find the columns that are selected again and again, with a bound on the false ones.

    The rows are split at random into two halves, `pairs` times, sharing out each class, or the
    events, evenly. On each half the path is followed for as long as at most `q` penalised columns
    are in, and those in at its end count as selected. Of p penalised columns, at most q² / ((2 ·
    threshold − 1) · p) irrelevant ones are expected to reach the threshold (Meinshausen and
    Bühlmann 2010; Shah and Samworth 2013). That assumes that irrelevant columns are all equally
    likely to be selected, and no likelier than by guessing.

    The keywords not listed here are `elnet`'s, but `standardize` is on, as in `elnet_cv`. Each half
    has its own grid, which is finer than `elnet`'s so that it ends close to `q` columns.

    Args:
        x: n × p predictors, in any form that `elnet` takes.
        y: The response.
        alpha: The mix, above 0: ridge selects nothing.
        q: The most penalised columns that a half sample may select. The default is the largest
            whose bound is at most 1, but at least 1. Keep it well under n / 2, where a half
            sample is fitted exactly.
        threshold: The share of the half samples that must select a column; above 0.5.
        pairs: How many times to split the rows.
        groups: A label per row; rows with the same label stay in one half.
        seed: The seed of the splits; `None` for a fresh one.
    """
    arguments = dict(locals())
    if (alpha := mix(alpha)) == 0:
        raise ValueError("alpha must be above 0: ridge keeps every column, so it selects none")
    if not 0.5 < (threshold := number(threshold, "threshold")) <= 1:
        raise ValueError(f"threshold must be above 0.5 and at most 1, not {threshold}")
    grid = Grid.checked(None, nlambda, lambda_min_ratio)
    shuffle = Shuffle.checked(2, count(pairs, "pairs", 1), seed)
    setup = set_up(arguments, alpha)
    data, settings = setup.data, setup.settings

    factors = settings.per_column(data.columns)["penalty_factor"]
    factors = np.ones(data.n_columns) if factors is None else factors
    free, p = factors == 0, int(((factors > 0) & (factors < np.inf)).sum())
    if not p:
        raise ValueError(
            "there is nothing to select: no column has a finite penalty_factor above 0"
        )
    # Rounded, or a threshold of 0.6 would put 0.2 · 20 just under 4.
    room = round((2 * threshold - 1) * p, 9)
    most = max(math.isqrt(int(room)), 1) if q is None else count(q, "q", 1, p)

    def work() -> Stability:
        halves = _halves(setup, shuffle, groups)
        counts, ends, diverging = np.zeros(data.n_columns), [], set[int]()
        for _, batch in halves.batches(setup.builder):
            jobs = [Job(half.problem, alpha, grid.of(half.problem, alpha)) for half in batch]
            for path in setup.paths(jobs, most + int(free.sum())):
                if (last := _last_within(path, free, most)) >= 0:
                    counts[np.unique(path.models.take([last]).columns)] += 1
                    ends.append((path.lambdas[last], path.statuses[last], path.optimality[last]))
                    diverging.update(path.diverging)
        lambdas, statuses, optimality = np.reshape(ends, (-1, 3)).T
        status, message = outcome(
            lambdas,
            statuses.astype(np.uint8),
            optimality,
            settings.options,
            diverging=sorted(diverging),
            names=data.names,
        )
        return Stability(
            shares=counts / len(halves),
            threshold=threshold,
            q=most,
            bound=most**2 / ((2 * threshold - 1) * p),
            alpha=alpha,
            pairs=len(halves) // 2,
            status=status,
            message=message,
            _names=data.names,
            _backend=data.backend,
        )

    result = setup.run(work)
    warn_if_unsolved(result.status, result.message, stacklevel=2)
    return result


def _halves(setup: Setup, shuffle: Shuffle | None, groups: Any) -> Folds:
    """All halves in one repeat, so that more than two of them are solved side by side."""
    try:
        halves = setup.data.folds(2, shuffle, groups, Measure(None, setup.settings.family))
    except ValueError as error:
        # There is no `cv` here for the user to look at.
        error.args = (str(error).replace("cv asks for 2 folds", "stability needs two halves"),)
        raise
    if not isinstance(halves, RowFolds):
        return halves
    return replace(halves, repeats=[[half for pair in halves.repeats for half in pair]])


def _last_within(path: Path, free: NDArray[np.bool_], q: int) -> int:
    """The last λ before more than `q` penalised columns are in; -1 if there is none.

    The core's limit counts the unpenalised columns too, and some of those may have no slope.
    """
    last = len(path.lambdas) - 1
    while last >= 0 and (~free[np.unique(path.models.take([last]).columns)]).sum() > q:
        last -= 1
    return last
