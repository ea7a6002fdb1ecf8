"""Whether every λ was solved, and what to tell the user if not."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats
from ._options import Options
from ._warnings import ConvergenceWarning

NOT_CONVERGED = 1


class Words(NamedTuple):
    """What the user's interface calls things, and its advice for each solver."""

    penalty: str
    tolerance: str
    advice: dict[str, str]


WORDS = Words(
    penalty="lambda",
    tolerance="eps",
    advice={
        "auto": "Raise maxit or eps, or try options=en_options_aug_lars().",
        "lars": "Raise eps, or try the default solver.",
        "dal": "Raise maxit, or try the default solver.",
    },
)


class Outcome(NamedTuple):
    status: int
    message: str


def outcome(
    lambdas: Floats,
    converged: NDArray[np.bool_],
    optimality: Floats,
    options: Options,
    words: Words = WORDS,
) -> Outcome:
    if converged.all():
        return Outcome(0, f"Every {words.penalty} was solved.")
    return Outcome(
        NOT_CONVERGED,
        f"{(~converged).sum()} of {len(lambdas)} {words.penalty}s did not converge, first "
        f"{words.penalty} = {lambdas[~converged].max():.6g}; the worst optimality is "
        f"{optimality.max():.2g}, above {words.tolerance} = {options.eps:g}. "
        f"{words.advice[options.solver]}",
    )


def warn_if_unsolved(status: int, message: str, stacklevel: int) -> None:
    if status:
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)
