"""Solutions along λ, as the core returns them."""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, Indices
from ._models import Models

# Slopes, or earlier solutions with their λ.
type Start = Floats | tuple[Floats, Models] | None


class Path(NamedTuple):
    """Each field but the last has one entry per λ. Most are the `ElnetFit` attribute of that name."""

    models: Models
    lambdas: Floats
    optimality: Floats
    # Bounds on the objective less its minimum, over the variance of y.
    gaps: Floats
    statuses: NDArray[np.uint8]
    r_squared: Floats
    n_steps: Indices
    n_inner_steps: Indices
    correction_share: Floats
    relaxed: NDArray[np.bool_]
    # The columns whose slopes grow without bound, at some λ whose status says so.
    diverging: list[int]

    @staticmethod
    def from_core(path: dict[str, Any]) -> Path:
        size, models = len(path["lambdas"]), Models._make(path["models"])
        return Path._make(
            (models, *_solved(path), np.zeros(size), np.zeros(size, bool), path["diverging"])
        )

    @staticmethod
    def joined(parts: list[Path]) -> Path:
        models, *per_lambda, diverging = zip(*parts, strict=True)
        arrays, columns = map(np.concatenate, per_lambda), sorted(set().union(*diverging))
        return Path._make([Models.joined(list(models)), *arrays, columns])

    def first(self, count: int) -> Path:
        arrays = (values[:count] for values in self[1:-1])
        return Path._make([self.models.first(count), *arrays, self.diverging])

    def onward(self) -> Start:
        """The start for a path that goes on from this one: its last two solutions."""
        last = list(range(len(self.lambdas)))[-2:]
        return self.lambdas[last], self.models.take(last)


# The fields that are the core's arrays as they come.
_solved = itemgetter(*Path._fields[1:-3])
