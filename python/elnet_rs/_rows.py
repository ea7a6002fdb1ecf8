"""Training data in memory: x with everything that has a value per row, as the core's view of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _blocks, _core, _encoding, _input, _labels, _levels, _response
from ._arrays import Floats, Indices, vector
from ._errors import InputValueError
from ._families import GAUSSIAN, Family


@dataclass(frozen=True)
class Rows:
    x: _input.Table
    response: _response.Response
    weights: Floats | None
    # n × K
    offset: Floats | None
    # What the strata are called.
    strata: NDArray[Any] | None
    data: _core.Data

    @property
    def y(self) -> Floats:
        return self.response.values

    def require_every_kind(self, training: Indices | None = None, where: str = "") -> None:
        """Checks that each class, or an event, has weight in the `training` rows (default: all)."""
        kinds, classes = self.response.kinds, self.response.outcomes
        if kinds is None:
            return
        counted = kinds if self.weights is None else np.where(self.weights > 0, kinds, -1)
        counted = counted if training is None else counted[training]
        counts = np.bincount(counted + 1, minlength=1 + (2 if classes is None else len(classes)))[
            1:
        ]
        if classes is None and not counts[1]:
            raise InputValueError("y", "has no events of positive weight", where)
        if classes is not None and not counts.all():
            label = _levels.portable(classes[counts.argmin()])
            raise InputValueError("y", f"has no row of the class {label!r} with any weight", where)


def read(
    x: Any,
    y: Any,
    weights: Any = None,
    offset: Any = None,
    strata: Any = None,
    *,
    family: Family = GAUSSIAN,
    feature_names: Any = None,
) -> Rows:
    """`x` may be a `Table`."""
    constant = offset if isinstance(offset, (int, float, np.generic)) else None
    x, y, weights, offset, strata = _blocks.in_memory(
        x=x, y=y, weights=weights, offset=offset if constant is None else None, strata=strata
    )
    table = _encoding.training(x, feature_names)
    others = {"y": y, "weights": weights, "offset": offset, "strata": strata}
    indexes = {name: each.index for name, each in others.items() if hasattr(each, "iloc")}
    _labels.require_same_index({"x": table.index, **indexes})

    n = table.matrix.shape[0]
    response = _response.read(y, family, n)
    weights = None if weights is None else vector(_input.per_row(weights, "weights"), "weights")
    if (offset := offset if constant is None else constant) is not None:
        offset = _response.offsets(offset, n, response.n_outputs)
    labels, codes = (None, None) if strata is None else _levels.distinct(strata, "strata", n)
    columns = response.values if response.values.ndim == 2 else response.values[:, None]
    data = _core.Data(table.matrix, columns, weights, offset, codes)
    rows = Rows(table, response, weights, offset, labels, data)
    if family._classifies:
        rows.require_every_kind()
    return rows
