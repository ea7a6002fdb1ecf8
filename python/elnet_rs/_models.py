"""Linear models in the sparse form that the core reads and writes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Floats, Indices, as_indices
from ._options import MEMORY_BUDGET

RUNTIME = _core.Runtime(0, MEMORY_BUDGET, None)


class Models(NamedTuple):
    """L models of K outputs: L·K intercepts and p × L·K slopes as CSC parts, model by model.

    Arrays made from them end in an axis of L, after one of K if there are several outputs.
    """

    intercepts: Floats
    starts: Indices
    columns: Indices
    values: Floats
    n_columns: int
    n_outputs: int = 1

    @property
    def n_models(self) -> int:
        return len(self.intercepts) // self.n_outputs

    @property
    def n_nonzero(self) -> Indices:
        """Per model, the columns that have a slope for any output."""
        if self.n_outputs == 1:
            return self.starts[1:] - self.starts[:-1]
        spans = pairwise(self.starts[:: self.n_outputs])
        return np.array([len(np.unique(self.columns[a:b])) for a, b in spans], np.intp)

    def take(self, wanted: Indices | list[int]) -> Models:
        """Copies of some of the models."""
        outputs = range(self.n_outputs)
        return self._predictors([k * len(outputs) + each for k in wanted for each in outputs])

    def output(self, k: int) -> Models:
        """The k-th output of each model."""
        wanted = list(range(k, len(self.intercepts), self.n_outputs))
        return self._predictors(wanted)._replace(n_outputs=1)

    def _predictors(self, wanted: Sequence[Any]) -> Models:
        spans = [slice(self.starts[k], self.starts[k + 1]) for k in wanted]
        starts = np.cumsum([0, *(span.stop - span.start for span in spans)], dtype=np.intp)
        columns = np.concatenate([self.columns[:0], *(self.columns[span] for span in spans)])
        values = np.concatenate([self.values[:0], *(self.values[span] for span in spans)])
        return Models(self.intercepts[list(wanted)], starts, columns, values, *self[4:])

    def first(self, count: int) -> Models:
        """The first `count` models, holding nothing of the others."""
        return self if count == self.n_models else self.take(list(range(count)))

    @staticmethod
    def joined(parts: list[Models]) -> Models:
        """The models of all `parts`, in order."""
        if len(parts) == 1:
            return parts[0]
        counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        return parts[0]._replace(
            intercepts=np.concatenate([part.intercepts for part in parts]),
            starts=np.cumsum(counts, dtype=np.intp),
            columns=np.concatenate([part.columns for part in parts]),
            values=np.concatenate([part.values for part in parts]),
        )

    def moved(self, places: list[int], n_columns: int) -> Models:
        """The same models, for an x that has column j at `places[j]`, or lacks it if that is -1."""
        columns, owners = np.array(places, np.intp)[self.columns], self._owners()
        order = np.lexsort((columns, owners))
        kept = order[columns[order] >= 0]
        starts = owners[kept].searchsorted(np.arange(len(self.starts)))
        return self._replace(
            starts=starts, columns=columns[kept], values=self.values[kept], n_columns=n_columns
        )

    def towards(self, target: Models, share: float) -> Models:
        """Each model, moved by `share` of the way to its `target`."""
        if share in (0, 1):
            return target if share else self
        return Models(*_core.towards(self, target, share))

    def dense(self) -> Floats:
        """(p + 1) × L or (p + 1) × K × L, with the intercepts in row 0."""
        dense = np.zeros((self.n_columns + 1, len(self.intercepts)), order="F")
        dense[0] = self.intercepts
        dense[self.columns + 1, self._owners()] = self.values
        return self._by_output(dense)

    def apply(
        self,
        x: _core.Matrix,
        runtime: _core.Runtime = RUNTIME,
        rows: Indices | None = None,
        *,
        in_order: bool = False,
    ) -> Floats:
        """The linear predictors of `x`, or of `rows` of an x that has been checked already.

        They are in Fortran order, and without any offset. Sums `in_order` are slower for many
        models, but have the same bits everywhere.
        """
        out = np.empty((len(self.intercepts), x.shape[0] if rows is None else len(rows)))
        if in_order:
            x.predict_in_order(self, runtime, out.reshape(-1))
        else:
            x.predict(self, None if rows is None else as_indices(rows), runtime, out.reshape(-1))
        return self._by_output(out.T)

    def _owners(self) -> Indices:
        """The linear predictor of each slope."""
        return np.repeat(np.arange(len(self.intercepts)), np.diff(self.starts))

    def _by_output(self, columns: Floats) -> Floats:
        if self.n_outputs == 1:
            return columns
        return columns.reshape((len(columns), self.n_outputs, self.n_models), order="F")
