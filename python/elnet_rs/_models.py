"""Linear models in the sparse form that the core reads and writes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _dask, _input
from ._arrays import Floats, Indices, Names
from ._errors import reworded
from ._options import MEMORY_BUDGET

_RUNTIME = _core.Runtime(0, MEMORY_BUDGET, None)


def as_indices(values: NDArray[np.integer[Any]]) -> Indices:
    """The core's type of index, which NumPy 1 does not default to on Windows."""
    return np.asarray(values, np.intp)


class Models(NamedTuple):
    """L intercepts, and p × L slopes as CSC parts."""

    intercepts: Floats
    starts: Indices
    columns: Indices
    values: Floats
    n_columns: int
    n_outputs: int = 1

    @property
    def n_nonzero(self) -> Indices:
        return self.starts[1:] - self.starts[:-1]

    def take(self, wanted: Indices | list[int]) -> "Models":
        """Copies of some of the models."""
        spans = [slice(self.starts[k], self.starts[k + 1]) for k in wanted]
        starts = np.cumsum([0, *(span.stop - span.start for span in spans)], dtype=np.intp)
        columns = np.concatenate([self.columns[:0], *(self.columns[span] for span in spans)])
        values = np.concatenate([self.values[:0], *(self.values[span] for span in spans)])
        return Models(self.intercepts[wanted], starts, columns, values, self.n_columns)

    def first(self, count: int) -> "Models":
        """The first `count` models, holding nothing of the others."""
        return self if count == len(self.intercepts) else self.take(list(range(count)))

    @staticmethod
    def joined(parts: "list[Models]") -> "Models":
        """The models of all `parts`, in order."""
        if len(parts) == 1:
            return parts[0]
        counts = np.concatenate([[0], *(part.n_nonzero for part in parts)])
        return Models(
            np.concatenate([part.intercepts for part in parts]),
            np.cumsum(counts, dtype=np.intp),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
            parts[0].n_columns,
        )

    def moved(self, places: list[int]) -> "Models":
        """The same models, for an x that has column j at `places[j]`."""
        columns = np.array(places, np.intp)[self.columns]
        models = np.repeat(np.arange(len(self.intercepts)), self.n_nonzero)
        order = np.lexsort((columns, models))
        return self._replace(columns=columns[order], values=self.values[order])

    def dense(self) -> Floats:
        """(p + 1) × L, with the intercepts in row 0."""
        models = np.arange(len(self.intercepts))
        dense = np.zeros((self.n_columns + 1, len(models)), order="F")
        dense[0] = self.intercepts
        dense[self.columns + 1, np.repeat(models, self.n_nonzero)] = self.values
        return dense

    def apply(
        self, x: _core.Matrix, runtime: _core.Runtime = _RUNTIME, rows: Indices | None = None
    ) -> Floats:
        """The predictions for `x`, or for `rows` of an x that has been checked already."""
        out = np.empty((len(self.intercepts), x.shape[0] if rows is None else len(rows)))
        x.predict(self, None if rows is None else as_indices(rows), runtime, out.reshape(-1))
        return out.T

    def predict(
        self, x: Any, names: Names | None, argument: str = "x", runtime: _core.Runtime = _RUNTIME
    ) -> Floats:
        """The predictions for a user's `x`, whose columns are matched to `names` if it has any."""
        if _dask.is_lazy(x):
            return _dask.stack_blocks(x, self.predict, names, argument)
        table = x if isinstance(x, _input.Table) else self.table(x, names, argument)
        with reworded(table.names, argument):
            return self.apply(table.matrix, runtime)

    def table(self, x: Any, names: Names | None, argument: str) -> _input.Table:
        return _input.table(x, argument, wanted=names, width=self.n_columns)
