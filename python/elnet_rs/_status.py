"""Whether every λ was solved, and what to tell the user if not."""

import enum
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, Names
from ._labels import name_at
from ._options import Options
from ._warnings import ConvergenceWarning


class Status(enum.IntEnum):
    """The core's verdict on one λ. The worse ones are greater."""

    SOLVED = 0
    ITERATION_LIMIT = 1
    STALLED = 2
    ILL_CONDITIONED = 3
    DIVERGES = 4


# The `status` of a result.
NOT_CONVERGED, ILL_CONDITIONED, DIVERGES = 1, 2, 3
_MOST_NAMED = 20


class Words(NamedTuple):
    """What the user's interface calls things."""

    penalty: str = "lambda"
    tolerance: str = "eps"
    iterations: str = "maxit"


WORDS = Words()


class Outcome(NamedTuple):
    status: int
    message: str


def outcome(
    lambdas: Floats,
    statuses: NDArray[np.uint8],
    optimality: Floats,
    options: Options,
    words: Words = WORDS,
    diverging: Sequence[int] = (),
    names: Names | None = None,
) -> Outcome:
    """`diverging` is that of a `Path`, whose columns may have `names`."""
    penalty, tolerance, iterations = words
    if not np.count_nonzero(statuses):
        return Outcome(0, f"Every {penalty} was solved.")
    worst, unsolved = statuses.max(), statuses != Status.SOLVED
    which = (
        f"{unsolved.sum()} of {len(lambdas)} {penalty}s did not converge, first {penalty} = "
        f"{lambdas[unsolved].max():.6g}"
    )
    if worst == Status.DIVERGES:
        listed = ", ".join(repr(name_at(names, j)) for j in diverging[:_MOST_NAMED])
        more = f" and {len(diverging) - _MOST_NAMED} more" * (len(diverging) > _MOST_NAMED)
        return Outcome(
            DIVERGES,
            f"{which}: there is no minimum, for the slopes{listed and ' of '}{listed}{more} "
            "diverge. Such columns separate the classes, or mark rows without any events or "
            f"counts. Penalise them, with a {penalty} and factors above 0, or drop them.",
        )
    if worst == Status.ILL_CONDITIONED:
        return Outcome(
            ILL_CONDITIONED,
            f"{which}: the columns are so nearly collinear that the minimum could not be found. "
            f"Replace such columns by their differences, use a larger {penalty}, or raise the "
            "options' memory_budget.",
        )
    if Status.ITERATION_LIMIT in statuses:
        advice = f"Raise {iterations} or {tolerance}."
    elif options.solver == "auto":
        advice = f"Raise {tolerance}."
    else:
        advice = f"Try the default solver, or raise {tolerance}."
    return Outcome(
        NOT_CONVERGED,
        f"{which}; the worst optimality is {optimality.max():.2g}, above {tolerance} = "
        f"{options.eps:g}. {advice}",
    )


def warn_if_unsolved(status: int, message: str, stacklevel: int) -> None:
    if status:
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)
