"""Whether every λ was solved, and what to tell the user if not."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats
from ._options import Options
from ._warnings import ConvergenceWarning

NOT_CONVERGED = 1
_ADVICE = {
    "auto": "Raise maxit or eps, or try options=en_options_aug_lars().",
    "lars": "Raise eps, or try the default solver.",
    "dal": "Raise maxit, or try the default solver.",
}


class Outcome(NamedTuple):
    status: int
    message: str


def outcome(
    lambdas: Floats, converged: NDArray[np.bool_], optimality: Floats, options: Options
) -> Outcome:
    if converged.all():
        return Outcome(0, "Every lambda was solved.")
    return Outcome(
        NOT_CONVERGED,
        f"{(~converged).sum()} of {len(lambdas)} lambdas did not converge, first lambda = "
        f"{lambdas[~converged].max():.6g}; the worst optimality is {optimality.max():.2g}, "
        f"above eps = {options.eps:g}. {_ADVICE[options.solver]}",
    )


def warn_if_unsolved(status: int, message: str, stacklevel: int) -> None:
    if status:
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)
