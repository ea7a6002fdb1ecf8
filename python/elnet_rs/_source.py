"""Training data behind one protocol, whether its rows are in memory or in Dask blocks."""

import dataclasses
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _core, _dask, _encoding, _features, _frames, _input, _labels, _rows, _splits
from ._arrays import Floats, Names
from ._errors import reworded
from ._families import GAUSSIAN, Cox, Family, Multinomial
from ._folds import Folds, MomentFolds, RowFolds
from ._interrupts import column_blocks
from ._measures import Measure
from ._models import Models
from ._per_column import Columns
from ._predict import means


class Source(Protocol):
    # The columns of x, with a dummy for each level of a categorical one.
    names: Names | None
    n_columns: int
    columns: Columns
    # The linear predictors per row, and what the classes, responses and strata are called.
    n_outputs: int
    outcomes: NDArray[Any] | None
    strata: NDArray[Any] | None
    # The frame library that results are returned in.
    backend: str | None
    # The names of the per-row arguments that came with x and y.
    given: tuple[str, ...]
    # Whether what is read has all the digits of the rows. If not, it may be set to get them.
    precise: bool

    def problem(self, builder: _core.Builder) -> _core.Problem:
        """The problem on all rows."""

    def residuals(
        self, problem: _core.Problem, models: Models, runtime: _core.Runtime
    ) -> Floats | None:
        """n × L or n × K × L, or `None` if the rows are not kept."""

    def folds(
        self, cv: Any, shuffle: _splits.Shuffle | None, groups: Any, measure: Measure
    ) -> Folds:
        """The folds that `shuffle`, or else `cv`, describes, to be scored by `measure`."""


def read(
    x: Any,
    y: Any,
    weights: Any,
    memory_budget: int,
    *,
    family: Family = GAUSSIAN,
    offset: Any = None,
    strata: Any = None,
    feature_names: Any = None,
) -> Source:
    if strata is not None and not isinstance(family, Cox):
        raise ValueError(f"strata are for Cox's model only, not for the {family.name} family")
    if not _dask.is_lazy(x):
        return InMemory(
            x, y, weights, family=family, offset=offset, strata=strata, feature_names=feature_names
        )
    if family != GAUSSIAN:
        raise ValueError(
            f"Dask input serves the gaussian family only, since the {family.name} family must read "
            "the rows many times. Pass x.compute(), or a memory-mapped or sparse array"
        )
    blocks = _dask.Blocks(x, y, weights, offset, feature_names, memory_budget)
    return InBlocks(blocks, _given(weights=weights, offset=offset))


def same_columns(x: Any, columns: Columns) -> Any:
    """New rows `x`, with the columns of an earlier fit in its order, in a form that `read` takes.

    Categorical columns get the levels that these rows have.
    """
    width, names, levels = columns
    raw = tuple(feature.name for feature in _features.behind(names or (), levels))

    def places(labels: Any) -> list[int]:
        return _labels.positions(raw, _labels.names_among(list(labels), raw, "x"), "x")

    if _dask.is_lazy(x):
        if names is not None and hasattr(x, "columns"):
            return x[x.columns[places(x.columns)]]
        if (found := x.shape[1] if x.ndim > 1 else 1) != width:
            raise ValueError(f"x has {found} columns, but the fit has {width}")
        return x
    if levels and (frame := _input.frame_of(x, "x")) is not None:
        frame = _frames.take(frame, places(frame.columns))
        return _encoding.training(frame.to_native(), categorical=levels)
    table = _input.table(x, wanted=names, width=width)
    return dataclasses.replace(table, names=names or table.names, levels=levels)


def _given(**arguments: Any) -> tuple[str, ...]:
    return tuple(name for name, value in arguments.items() if value is not None)


class InMemory:
    precise = True

    def __init__(
        self,
        x: Any,
        y: Any,
        weights: Any,
        table: _input.Table | None = None,
        *,
        family: Family = GAUSSIAN,
        offset: Any = None,
        strata: Any = None,
        feature_names: Any = None,
    ) -> None:
        """`table` is `x`, if that has been read already. Splitters get `x` as it came."""
        self._x, self._family = x, family
        x = x if table is None else table
        self.rows = _rows.read(
            x, y, weights, offset, strata, family=family, feature_names=feature_names
        )
        table, response = self.rows.x, self.rows.response
        self.names, self.backend, self.n_columns = table.names, table.backend, table.matrix.shape[1]
        self.columns = Columns(self.n_columns, self.names, table.levels)
        self.n_outputs, self.outcomes = response.n_outputs, response.outcomes
        self.strata = self.rows.strata
        self.given = _given(weights=weights, offset=offset, strata=strata)

    def problem(self, builder: _core.Builder) -> _core.Problem:
        with reworded(self.names):
            return builder.build(self.rows.data)

    def residuals(self, problem: _core.Problem, models: Models, runtime: _core.Runtime) -> Floats:
        if isinstance(self._family, Cox):
            return problem.martingale_residuals(models)
        y = self.rows.y
        residuals = means(self.rows, np.arange(len(y)), models, self._family, runtime)
        if isinstance(self._family, Multinomial):
            y = np.equal.outer(y, np.arange(self.n_outputs))
        for block in column_blocks(residuals):
            np.subtract(y[..., None], block, out=block)
        return residuals

    def folds(
        self, cv: Any, shuffle: _splits.Shuffle | None, groups: Any, measure: Measure
    ) -> RowFolds:
        measure.prepare(self.rows)
        return RowFolds(self.rows, _splits.rounds(cv, shuffle, groups, self._x, self.rows), measure)


class InBlocks:
    backend: str | None = None
    strata: NDArray[Any] | None = None
    precise = False

    def __init__(self, blocks: _dask.Blocks, given: tuple[str, ...]) -> None:
        self._blocks, self.given = blocks, given
        self.names, self.n_columns = blocks.names, blocks.n_columns
        self.columns = Columns(blocks.n_columns, blocks.names, blocks.levels)
        self.n_outputs, self.outcomes = blocks.n_outputs, blocks.outcomes

    def problem(self, builder: _core.Builder) -> _core.Problem:
        with reworded(self.names):
            return builder.build_from_moments(self._blocks.moments(self.precise))

    def residuals(self, problem: _core.Problem, models: Models, runtime: _core.Runtime) -> None:
        return None

    def folds(
        self, cv: Any, shuffle: _splits.Shuffle | None, groups: Any, measure: Measure
    ) -> Folds:
        if not measure.is_squared:
            raise ValueError("Dask input keeps no rows, so measure must be 'rmse' or 'mse'")
        with reworded(self.names):
            repeats = self._blocks.fold_moments(shuffle or cv, groups, self.precise)
        return MomentFolds(self.names, repeats, self._blocks.room)
