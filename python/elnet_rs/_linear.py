"""What a path and a single model share: coefficients, and the names that go with them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _families
from ._arrays import Names
from ._families import Family
from ._features import Levels
from ._labels import default_names
from ._levels import Level, portable
from ._models import Models
from ._predict import Predictor
from ._stored import Stored

INTERCEPT = "(intercept)"


@dataclass(frozen=True, eq=False, repr=False)
class _Linear(Stored):
    """Linear models on named columns."""

    _models: tuple[Any, ...]
    _names: Names | None
    _backend: str | None
    # As JSON.
    _family: str
    _levels: Levels
    # The classes, or the names of several responses.
    _outcomes: NDArray[Any] | None
    _needs_offset: bool
    # For Cox's model: the names of the strata, and the baseline hazards as the core gives them.
    _strata: tuple[Level, ...]
    _baseline: tuple[Any, ...] | None

    @property
    def _all(self) -> Models:
        return Models(*self._models)

    @property
    def family(self) -> Family:
        """The loss, with its parameters: `family.name`, or Huber's `family.delta`."""
        return _families.from_json(self._family)

    @cached_property
    def feature_names(self) -> Names:
        """The names of the columns of x: those of its frame, or else `x0`, `x1`, ...

        A categorical column has one for each level, as `column=level`.
        """
        return self._names or default_names(self._all.n_columns)

    @property
    def levels(self) -> dict[str, tuple[Level, ...]]:
        """The levels of each categorical column. Those that are no numbers are kept as text."""
        return dict(self._levels)

    @property
    def classes(self) -> NDArray[Any] | None:
        """A classifier's labels, in order; a binomial model predicts the second one's probability."""
        if not self.family._classifies:
            return None
        return np.arange(max(self._all.n_outputs, 2)) if self._outcomes is None else self._outcomes

    @property
    def response_names(self) -> Names | None:
        """The names of several responses: those of y's frame, or else `y0`, `y1`, ..."""
        return None if self.family._classifies or self._all.n_outputs == 1 else self._output_names

    @property
    def _output_names(self) -> Names:
        outcomes = self.classes if self.family._classifies else self._outcomes
        if outcomes is None:
            return tuple(f"y{k}" for k in range(self._all.n_outputs))
        return tuple(str(portable(outcome)) for outcome in outcomes)

    @property
    def _output_labels(self) -> list[Level]:
        """For a frame's column, which takes one type: classes as they came if they can be."""
        labels = [] if self.classes is None else [portable(label) for label in self.classes]
        return labels if len(set(map(type, labels))) == 1 else list(self._output_names)

    @property
    def _output_kind(self) -> str:
        return "class" if self.family._classifies else "response"

    def _predictor(self, models: Models, is_deployed: bool = False) -> Predictor:
        return Predictor(
            models,
            self.family,
            self._names,
            self._levels,
            self._needs_offset,
            self.classes if self.family._classifies else self._outcomes,
            is_deployed,
        )

    def _kind(self) -> str:
        """The family and its outputs in words, or nothing for one Gaussian response."""
        family, outputs = self.family, self._all.n_outputs
        if family == _families.GAUSSIAN:
            return f"{outputs} responses" if outputs > 1 else ""
        name = family.name if type(family) is Family else repr(family)
        return f"{name}, {outputs} classes" if outputs > 1 else name
