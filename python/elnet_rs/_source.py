"""Training data behind one protocol, whether its rows are in memory or in Dask blocks."""

from typing import Any, Protocol

import numpy as np

from . import _core, _dask, _input, _labels, _splits
from ._arrays import Floats, Names
from ._errors import reworded
from ._folds import Folds, MomentFolds, RowFolds
from ._interrupts import column_blocks
from ._measures import Measure
from ._models import Models


class Source(Protocol):
    names: Names | None
    n_columns: int
    # The frame library that results are returned in.
    backend: str | None
    # The names of the per-row arguments that came with x and y.
    given: tuple[str, ...]
    # Whether what is read has all the digits of the rows. If not, it may be set to get them.
    precise: bool

    def problem(self, builder: _core.Builder) -> _core.Problem:
        """The problem on all rows."""

    def residuals(self, models: Models, runtime: _core.Runtime) -> Floats | None:
        """n × L, or `None` if the rows are not kept."""

    def folds(
        self, cv: Any, shuffle: _splits.Shuffle | None, groups: Any, measure: Measure
    ) -> Folds:
        """The folds that `shuffle`, or else `cv`, describes, to be scored by `measure`."""


def read(x: Any, y: Any, weights: Any, memory_budget: int) -> Source:
    if _dask.is_lazy(x):
        return InBlocks(x, y, weights, memory_budget)
    return InMemory(x, y, weights)


def same_columns(x: Any, names: Names | None, width: int) -> Any:
    """New rows `x`, with the columns of an earlier fit in its order, in a form that `read` takes."""
    if not _dask.is_lazy(x):
        x = _input.table(x, wanted=names, width=width)
        found = x.matrix.shape[1]
    else:
        if names is not None and hasattr(x, "columns"):
            x = x[
                x.columns[
                    _labels.positions(names, _labels.names_among(list(x.columns), names, "x"), "x")
                ]
            ]
        found = x.shape[1] if x.ndim > 1 else 1
    if found != width:
        raise ValueError(f"x has {found} columns, but the fit has {width}")
    return x


def _given(**arguments: Any) -> tuple[str, ...]:
    return tuple(name for name, value in arguments.items() if value is not None)


class InMemory:
    precise = True

    def __init__(self, x: Any, y: Any, weights: Any, table: _input.Table | None = None) -> None:
        """`table` is `x`, if that has been read already. Splitters get `x` as it came."""
        self._x, self.rows = x, _input.rows(x if table is None else table, y, weights)
        self.names, self.backend = self.rows.x.names, self.rows.x.backend
        self.n_columns = self.rows.x.matrix.shape[1]
        self.given = _given(weights=weights)

    def problem(self, builder: _core.Builder) -> _core.Problem:
        with reworded(self.names):
            return builder.build(self.rows.data)

    def residuals(self, models: Models, runtime: _core.Runtime) -> Floats:
        y = self.rows.y
        residuals = models.apply(self.rows.x.matrix, runtime, np.arange(len(y)))
        for block in column_blocks(residuals):
            np.subtract(y[:, None], block, out=block)
        return residuals

    def folds(
        self, cv: Any, shuffle: _splits.Shuffle | None, groups: Any, measure: Measure
    ) -> Folds:
        measure.orient(self.rows.y, self.rows.weights)
        return RowFolds(self.rows, _splits.rounds(cv, shuffle, groups, self._x, self.rows), measure)


class InBlocks:
    backend: str | None = None
    precise = False

    def __init__(self, x: Any, y: Any, weights: Any, memory_budget: int) -> None:
        self._blocks = _dask.Blocks(x, y, weights, memory_budget)
        self.names, self.n_columns = self._blocks.names, self._blocks.n_columns
        self.given = _given(weights=weights)

    def problem(self, builder: _core.Builder) -> _core.Problem:
        with reworded(self.names):
            return builder.build_from_moments(self._blocks.moments(self.precise))

    def residuals(self, models: Models, runtime: _core.Runtime) -> None:
        return None

    def folds(
        self, cv: Any, shuffle: _splits.Shuffle | None, groups: Any, measure: Measure
    ) -> Folds:
        if not measure.is_squared:
            raise ValueError("Dask input keeps no rows, so measure must be 'rmse' or 'mse'")
        with reworded(self.names):
            repeats = self._blocks.fold_moments(shuffle or cv, groups, self.precise)
        return MomentFolds(self.names, repeats, self._blocks.room)
