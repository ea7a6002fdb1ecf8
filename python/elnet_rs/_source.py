"""Training data behind one protocol, whether its rows are in memory or in Dask blocks."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _core, _dask, _rows, _splits
from ._arrays import Floats, Names
from ._blocks import is_lazy
from ._errors import reworded
from ._families import GAUSSIAN, Cox, Family, Multinomial
from ._folds import Folds, MomentFolds, RowFolds
from ._input import Table
from ._interrupts import column_blocks
from ._measures import Measure
from ._models import Models
from ._per_column import Columns
from ._predict import means
from ._rows import Given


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


def read(given: Given, family: Family, memory_budget: int) -> Source:
    if given.strata is not None and not isinstance(family, Cox):
        raise ValueError(f"strata are for Cox's model only, not for the {family.name} family")
    if not is_lazy(given.x):
        return InMemory(given, family)
    if family != GAUSSIAN:
        raise ValueError(
            f"Dask input serves the gaussian family only, since the {family.name} family must read "
            "the rows many times. Pass x.compute(), or a memory-mapped or sparse array"
        )
    return InBlocks(_dask.Blocks(given, memory_budget), tuple(given.extras()))


class InMemory:
    precise = True

    def __init__(self, given: Given, family: Family, table: Table | None = None) -> None:
        """`table` is x, if that has been read already. Splitters get x as it came."""
        self._x, self._family = given.x, family
        self.rows = _rows.read(given if table is None else given._replace(x=table), family)
        table, response = self.rows.x, self.rows.response
        self.names, self.backend, self.n_columns = table.names, table.backend, table.matrix.shape[1]
        self.columns = Columns(self.n_columns, self.names, table.levels)
        self.n_outputs, self.outcomes = response.n_outputs, response.outcomes
        self.strata, self.given = self.rows.strata, tuple(given.extras())

    def problem(self, builder: _core.Builder) -> _core.Problem:
        with reworded(self.names):
            return builder.build(self.rows.data)

    def residuals(self, problem: _core.Problem, models: Models, runtime: _core.Runtime) -> Floats:
        if isinstance(self._family, Cox):
            return problem.martingale_residuals(models)
        y: NDArray[Any] = self.rows.y
        residuals = means(self.rows, None, models, self._family, runtime)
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
