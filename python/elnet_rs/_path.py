"""Solutions along λ, as the core returns them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, Indices
from ._models import Models

# Slopes, or earlier solutions with their λ.
Start: TypeAlias = Floats | tuple[Floats, Models] | None


class Path(NamedTuple):
    """Each field has one entry per λ. Most are the `ElnetFit` attribute of that name."""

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

    @staticmethod
    def from_core(path: dict[str, Any]) -> "Path":
        solved = (path[name] for name in Path._fields[1:-1])
        return Path._make([Models(*path["models"]), *solved, np.zeros(len(path["lambdas"]))])

    @staticmethod
    def joined(parts: "list[Path]") -> "Path":
        models, *per_lambda = zip(*parts, strict=True)
        return Path(Models.joined(list(models)), *map(np.concatenate, per_lambda))

    def first(self, count: int) -> "Path":
        return Path._make([self.models.first(count), *(values[:count] for values in self[1:])])

    def onward(self) -> Start:
        """The start for a path that goes on from this one: its last two solutions."""
        last = list(range(len(self.lambdas)))[-2:]
        return self.lambdas[last], self.models.take(last)
