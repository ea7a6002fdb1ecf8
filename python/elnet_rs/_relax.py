"""The relaxed lasso: solutions moved towards the unpenalised fits on their own columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import vector
from ._models import Models
from ._path import Path

NOT_RELAXED = (0.0,)
_EVERY_QUARTER = (0.0, 0.25, 0.5, 0.75, 1.0)


def shares(relax: Any) -> tuple[float, ...]:
    """The user's `relax`, as the shares to try, in rising order."""
    if isinstance(relax, (bool, np.bool_)):
        return _EVERY_QUARTER if relax else NOT_RELAXED
    if relax is NOT_RELAXED or (isinstance(relax, (int, float)) and relax == 0):
        return NOT_RELAXED
    values = vector(relax, "relax", "position").tolist()
    if not values or not all(0 <= share <= 1 for share in values):
        raise ValueError(f"relax must be from 0 (penalised) to 1 (unpenalised), not {relax!r}")
    return tuple(sorted(set(values)))


class Refits(NamedTuple):
    """Per λ, the unpenalised fit and whether there is one. If not, the solution stands in."""

    models: Models
    exists: NDArray[np.bool_]


def refits(jobs: Sequence[tuple[_core.Problem, Models]], eps: float) -> list[Refits]:
    """Those of several problems, solved side by side."""
    results = _core.refit_supports(jobs, eps)
    return [Refits(Models(*models), np.array(exists, bool)) for models, exists in results]


def relaxed(problem: _core.Problem, path: Path, share: float, eps: float) -> Path:
    [(target, exists)] = refits([(problem, path.models)], eps)
    models = path.models.towards(target, share)
    return path._replace(models=models, r_squared=problem.deviance_ratios(models), relaxed=exists)
