"""Training data in memory: x with everything that has a value per row, as the core's view of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _blocks, _core, _encoding, _input, _labels, _levels, _response
from ._arrays import Floats, Indices, vector
from ._errors import InputValueError
from ._families import GAUSSIAN, Family

# What needs neither computing nor comparing with the others.
_WITHOUT_LABELS = frozenset([np.ndarray, type(None)])


class Given(NamedTuple):
    """The arguments that hold data, as the user passed them. `x` may be a `Table` already."""

    x: Any
    y: Any
    weights: Any = None
    offset: Any = None
    strata: Any = None
    feature_names: Any = None
    # The classes or responses of an earlier fit, whose order is to be kept.
    outcomes: NDArray[Any] | None = None

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> Given:
        """Those among the `locals()` of a public function."""
        return Given._make(map(arguments.get, Given._fields))

    def extras(self) -> dict[str, Any]:
        """What has a value per row, besides x and y, and was passed."""
        per_row = {"weights": self.weights, "offset": self.offset, "strata": self.strata}
        return {name: value for name, value in per_row.items() if value is not None}


class Rows(NamedTuple):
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
        # If no row has any weight, that is the fault to report, and the core does.
        if kinds is None or not (self.weights is None or self.weights.any()):
            return
        counted = kinds if self.weights is None else np.where(self.weights > 0, kinds, -1)
        counted = counted if training is None else counted[training]
        counts = np.bincount(
            counted[counted >= 0], minlength=2 if classes is None else len(classes)
        )
        if classes is None and not counts[1]:
            raise InputValueError("y", "has no events of positive weight", where)
        if classes is not None and not counts.all():
            label = _levels.portable(classes[counts.argmin()])
            raise InputValueError("y", f"has no row of the class {label!r} with any weight", where)


def read(given: Given, family: Family = GAUSSIAN) -> Rows:
    if not _WITHOUT_LABELS.issuperset(map(type, given)):
        given = given._replace(**_paired({"x": given.x, "y": given.y, **given.extras()}))
    table = _encoding.training(given.x, given.feature_names)
    n, (_, y, weights, offset, strata, _, outcomes) = table.matrix.shape[0], given
    response = _response.read(y, family, n, outcomes)
    weights = None if weights is None else vector(_input.per_row(weights, "weights"), "weights")
    if offset is not None:
        offset = _response.by_outcome(offset, response.outcomes, response.n_outputs, "offset")
        offset = _response.offsets(offset, n, response.n_outputs)
    labels, codes = (None, None) if strata is None else _levels.distinct(strata, "strata", n)
    columns = response.values if response.values.ndim == 2 else response.values[:, None]
    data = _core.Data(table.matrix, columns, weights, offset, codes)
    rows = Rows(table, response, weights, offset, labels, data)
    if family._classifies:
        rows.require_every_kind()
    return rows


def _paired(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that have rows: in memory, and with indexes that agree."""
    if np.isscalar(arguments.get("offset")):
        del arguments["offset"]
    arguments = dict(zip(arguments, _blocks.in_memory(**arguments), strict=True))
    _labels.require_same_index({name: _input.row_index(each) for name, each in arguments.items()})
    return arguments
