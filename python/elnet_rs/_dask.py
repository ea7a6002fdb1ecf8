"""Dask arrays and frames: one pass reduces each block to moments, which merge in a tree."""

import functools
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from . import _core, _frames, _input
from ._arrays import Floats, Names, is_sparse, library, reworded
from ._extras import require
from ._splits import Shuffle, distinct, require_two_folds

_FAN_IN = 4


def is_lazy(value: Any) -> bool:
    return library(value) in ("dask", "dask_expr")


class Summary(NamedTuple):
    """Consecutive rows, reduced: the moments of each (repeat, fold), or the first fault in them."""

    n_rows: int
    moments: dict[tuple[int, Any], _core.Moments]
    fault: Exception | None = None


class Blocks:
    """Training data in Dask blocks of whole rows."""

    def __init__(self, x: Any, y: Any, weights: Any, memory_budget: int) -> None:
        self._dask = require("dask", "dask")
        self._x = x = _whole_rows(x)
        self._y, self._weights, self._budget = y, weights, memory_budget
        self.names: Names | None = (
            _frames.names_of(x.columns, "x") if hasattr(x, "columns") else None
        )
        self.n_columns: int = len(self.names) if self.names is not None else x.shape[1]
        if 8 * self.n_columns**2 > memory_budget:
            raise MemoryError(
                f"Dask input is reduced to a Gram matrix, and that of {self.n_columns:,} columns "
                f"({8 * self.n_columns**2 / 2**30:.3g} GiB) is over the memory budget "
                f"({memory_budget / 2**30:.3g} GiB). Raise the options' memory_budget, or pass x as "
                "a NumPy, memory-mapped or sparse array"
            )

    def moments(self) -> _core.Moments:
        return self._reduce(None).moments[0, 0]

    def fold_moments(self, cv: Any, groups: Any) -> list[list[_core.Moments]]:
        """For each repeat, the moments of each fold. `cv` is a `Shuffle`, or a label per row."""
        if groups is not None or hasattr(cv, "split"):
            raise ValueError(
                "with Dask input, cv must be a number or a fold label per row, without groups"
            )
        summary = self._reduce(cv)
        repeats: dict[int, list[_core.Moments]] = {}
        for repeat, label in sorted(summary.moments):
            repeats.setdefault(repeat, []).append(summary.moments[repeat, label])
        require_two_folds(len(repeats[0]))
        return list(repeats.values())

    def _reduce(self, cv: Any) -> Summary:
        delayed = self._dask.delayed
        companions = {
            "y": self._y,
            "weights": self._weights,
            "cv": None if isinstance(cv, Shuffle) else cv,
        }
        present = [value for value in companions.values() if value is not None]
        sizes = _row_counts(self._x)
        if sizes is None and not all(_same_partitions(self._x, value) for value in present):
            sizes = _count_rows(self._x)
        parts = [
            _parts(self._x),
            *(self._aligned(value, name, sizes) for name, value in companions.items()),
        ]
        if isinstance(cv, Shuffle):
            parts[-1] = [
                functools.partial(_shuffled, cv, *place) for place in _places(sizes, len(parts[0]))
            ]

        level = [delayed(_summarise)(*block, self._budget) for block in zip(*parts, strict=True)]
        while len(level) > 1:
            level = [
                delayed(_merge)(*level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)
            ]
        # Optimising would fuse x's tasks into both x and a y that derives from it, and read x twice.
        summary: Summary = level[0].compute(optimize_graph=False)
        if summary.fault is not None:
            raise summary.fault
        if not summary.n_rows:
            raise ValueError("x has no rows")
        return summary

    def _aligned(self, value: Any, name: str, sizes: tuple[int, ...] | None) -> list[Any]:
        """`value` cut into the same blocks of rows as x."""
        if value is None:
            return [None] * self._x.npartitions
        if sizes is None:
            return _parts(_whole_rows(value))
        if not is_lazy(value):
            value = value if hasattr(value, "shape") else np.asarray(value)
            _require_length(name, len(value), sum(sizes))
            ends = np.cumsum([0, *sizes]).tolist()
            return [getattr(value, "iloc", value)[a:b] for a, b in pairwise(ends)]
        if hasattr(value, "to_dask_array"):
            value = value.to_dask_array(lengths=True)
        elif _row_counts(value) is None:
            value = value.copy().compute_chunk_sizes()
        _require_length(name, value.shape[0], sum(sizes))
        return _parts(_whole_rows(value).rechunk({0: sizes}))


def stack_blocks(x: Any, function: Callable[..., Floats], *arguments: Any) -> Floats:
    """`function` of each block of rows of `x`, stacked."""
    dask = require("dask", "dask")
    tasks = [
        dask.delayed(_attempt)(function, block, *arguments) for block in _parts(_whole_rows(x))
    ]
    results = dask.compute(*tasks)
    for k, result in enumerate(results):
        if isinstance(result, Exception):
            raise _moved_down(result, sum(map(len, results[:k])))
    return np.vstack(results)


def _whole_rows(value: Any) -> Any:
    if not hasattr(value, "chunks"):
        return value.to_frame() if value.ndim == 1 else value
    if value.ndim not in (1, 2):
        raise ValueError(f"a Dask array must be a matrix or a vector, but has shape {value.shape}")
    return value[:, None] if value.ndim == 1 else value.rechunk({1: -1})


def _parts(value: Any) -> list[Any]:
    parts = value.to_delayed(optimize_graph=False)
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _row_counts(value: Any) -> tuple[int, ...] | None:
    """The rows in each block, if they are known without reading it."""
    known = hasattr(value, "chunks") and not np.isnan(value.chunks[0]).any()
    return tuple(value.chunks[0]) if known else None


def _count_rows(x: Any) -> tuple[int, ...]:
    dask = require("dask", "dask")
    return tuple(dask.compute(*(part.shape[0] for part in _parts(x))))


def _same_partitions(x: Any, value: Any) -> bool:
    """Columns of one frame come in the same blocks, whose sizes need not be known."""
    return is_lazy(value) and _row_counts(value) is None and value.npartitions == x.npartitions


def _require_length(name: str, found: int, expected: int) -> None:
    if found != expected:
        raise ValueError(f"{name} has length {found}, but x has {expected} rows")


def _places(sizes: tuple[int, ...] | None, blocks: int) -> list[tuple[int, int]]:
    """Each block's first row and the number of all rows; if those are unknown, far-apart stand-ins."""
    if sizes is None:
        return [(block << 32, blocks << 32) for block in range(blocks)]
    return [(first, sum(sizes)) for first in np.cumsum([0, *sizes[:-1]]).tolist()]


def _shuffled(shuffle: Shuffle, first: int, total: int, n: int) -> list[Any]:
    return [shuffle.labels(repeat, total, first, first + n) for repeat in range(shuffle.repeats)]


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Returns a block's fault instead of raising it, so that the first of all can be found."""
    try:
        return function(*arguments)
    except (ValueError, TypeError) as error:
        return error


def _moved_down(fault: Exception, rows: int) -> Exception:
    message = re.sub(
        r"\bat row (\d+)", lambda match: f"at row {int(match[1]) + rows}", str(fault), count=1
    )
    return TypeError(message) if isinstance(fault, TypeError) else ValueError(message)


def _summarise(x: Any, y: Any, weights: Any, cv: Any, memory_budget: int) -> Summary:
    n = x.shape[0]
    result = _attempt(_moments, x, y, weights, cv, memory_budget) if n else {}
    return Summary(n, {}, result) if isinstance(result, Exception) else Summary(n, result)


def _moments(
    x: Any, y: Any, weights: Any, cv: Any, memory_budget: int
) -> dict[tuple[int, Any], _core.Moments]:
    rows = _input.rows(x.toarray() if is_sparse(x) else x, y, weights)
    n = len(rows.y)
    repeats = cv(n) if callable(cv) else [np.zeros(n, np.int8) if cv is None else cv]
    # The scheduler runs one block per core.
    runtime = _core.Runtime(1, memory_budget, None)
    moments = {}
    for repeat, labels in enumerate(repeats):
        values, codes = distinct(labels, "cv", n)
        with reworded(rows.x.names):
            groups = rows.data.moments(codes, runtime)
        moments.update(
            {(repeat, value): group for value, group in zip(values.tolist(), groups, strict=True)}
        )
    return moments


def _merge(*summaries: Summary) -> Summary:
    n_rows, merged = 0, dict[tuple[int, Any], _core.Moments]()
    for summary in summaries:
        if summary.fault is not None:
            return Summary(0, {}, _moved_down(summary.fault, n_rows))
        n_rows += summary.n_rows
        for key, moments in summary.moments.items():
            merged[key] = merged[key].merged(moments) if key in merged else moments
    return Summary(n_rows, merged)
