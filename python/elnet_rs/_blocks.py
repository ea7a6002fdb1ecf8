"""Dask arrays and frames as blocks of whole rows, with the same rows of what goes with them.

Graphs are never optimised here. That would fuse the tasks of a frame into both x and a y that
derives from it, which reads the frame twice and runs a shuffle twice, in two orders. It would also
join small partitions differently for each.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from . import _labels
from ._arrays import is_sparse, library
from ._errors import InputValueError, LengthError
from ._extras import require

# The tasks by which a frame's rows change partitions. Dask has no public way to ask for them.
_SHUFFLE = re.compile(r"(disk|task|simple|p2p)shuffle|hashjoin|broadcastjoin")


def is_lazy(value: Any) -> bool:
    return library(value) in ("dask", "dask_expr")


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "chunks")


def as_matrix(x: Any) -> Any:
    if x.ndim == 1:
        return x[:, None] if _is_array(x) else x.to_frame()
    return x


def column_labels(x: Any) -> list[Any] | None:
    return None if _is_array(x) else list(x.columns)


class Partition(NamedTuple):
    """Delayed blocks of rows."""

    blocks: list[Any]
    # The rows in each block, if they are known.
    sizes: tuple[int, ...] | None
    # Whether the index only numbers the rows: throughout, or afresh in each block, as for files.
    numbered: bool = False


def partition(value: Any, name: str) -> Partition:
    if value.ndim not in (1, 2):
        raise InputValueError(name, f"must be a matrix or a vector, but has shape {value.shape}")
    if not _is_array(value):
        return Partition(value.to_delayed(optimize_graph=False), None)
    value = value.rechunk({1: -1}) if value.ndim == 2 else value
    sizes = None if np.isnan(value.chunks[0]).any() else tuple(value.chunks[0])
    return Partition(list(value.to_delayed(optimize_graph=False).ravel()), sizes)


def compute(*tasks: Any, **scheduling: Any) -> Any:
    # Joined into one task, since `dask.compute` takes no notice of `optimize_graph` for several.
    joined = require("dask", "dask").delayed(list(tasks))
    return joined.compute(optimize_graph=False, **scheduling)


def partitions(arguments: Mapping[str, Any]) -> dict[str, Partition]:
    """Those of the Dask collections among `arguments`, once it is clear that their rows can be paired.

    A shuffle puts rows in another order each time that it runs, so all must come from the same one.
    """
    lazy = {name: partition(value, name) for name, value in arguments.items() if is_lazy(value)}
    shuffles = {
        name: _shuffles(lazy[name]) if name in lazy else set()
        for name, value in arguments.items()
        if value is not None
    }
    for (first, ours), (other, theirs) in pairwise(shuffles.items()):
        if ours != theirs:
            raise ValueError(
                f"{first} and {other} did not go through the same Dask shuffle (as in set_index, "
                "merge or sort_values), which leaves rows in no fixed order, so their rows cannot "
                f"be paired. Make {other} a column of the same frame as {first} before the shuffle, "
                "and pass columns of the result"
            )
    return lazy


def _shuffles(value: Partition) -> set[str]:
    tasks = {key[0] if isinstance(key, tuple) else key for key in value.blocks[0].dask}
    return {task for task in tasks if _SHUFFLE.search(str(task))}


def counted(lazy: Mapping[str, Partition]) -> dict[str, Partition]:
    """The same with all sizes known, which takes a pass over those that are not."""
    delayed = require("dask", "dask").delayed
    unknown = [name for name, value in lazy.items() if value.sizes is None]
    surveys = compute(*([delayed(_survey)(b) for b in lazy[name].blocks] for name in unknown))
    known = dict(lazy)
    for name, survey in zip(unknown, surveys, strict=True):
        sizes = tuple(size for size, _ in survey)
        firsts = accumulate(sizes, initial=0)
        numbered = all(
            start in (0, first) or not size
            for (size, start), first in zip(survey, firsts, strict=False)
        )
        known[name] = Partition(lazy[name].blocks, sizes, numbered)
    return known


def _survey(block: Any) -> tuple[int, int | None]:
    """The number of rows, and where the index starts if it counts upwards."""
    n, index = block.shape[0], _labels.pandas_index(block)
    counts = n and index is not None and index.dtype.kind in "iu"
    return n, int(index[0]) if counts and _labels.is_numbering(index, index[0]) else None


def cut_like(x: Partition, value: Any, name: str) -> list[Any]:
    """A counted `Partition`, or values in memory, cut into the same blocks as counted `x`."""
    assert x.sizes is not None
    delayed = require("dask", "dask").delayed
    if not isinstance(value, Partition):
        value = value if np.ndim(value) and hasattr(value, "shape") else np.atleast_1d(value)
        index = _labels.pandas_index(value)
        value = Partition(
            [value], value.shape[:1], index is not None and _labels.is_numbering(index)
        )
    if sum(value.sizes) != sum(x.sizes):
        raise LengthError(name, sum(value.sizes), sum(x.sizes))
    # Two ways to number the same rows do not disagree.
    keep_index = not (x.numbered and value.numbered)
    edges, blocks = np.cumsum([0, *value.sizes]), []
    for start, stop in pairwise(accumulate(x.sizes, initial=0)):
        first = min(int(edges.searchsorted(start, "right")), len(value.blocks)) - 1
        pieces = [
            (delayed(_rows) if is_lazy(value.blocks[k]) else _rows)(
                value.blocks[k], max(start - int(edges[k]), 0), stop - int(edges[k]), keep_index
            )
            for k in range(first, max(int(edges.searchsorted(stop)), first + 1))
            if k == first or value.sizes[k]
        ]
        blocks.append(pieces[0] if len(pieces) == 1 else delayed(_stacked)(pieces))
    return blocks


def _rows(block: Any, start: int, stop: int, keep_index: bool) -> Any:
    if not hasattr(block, "iloc"):
        return (block.toarray() if is_sparse(block) else block)[start:stop]
    return block.iloc[start:stop] if keep_index else block.iloc[start:stop].values


def _stacked(blocks: Sequence[Any]) -> Any:
    if hasattr(blocks[0], "iloc"):
        return require("pandas", "dask").concat(blocks)
    if is_sparse(blocks[0]):
        return require("scipy.sparse", "dask").vstack(blocks)
    return (np.ma if any(map(np.ma.isMaskedArray, blocks)) else np).concatenate(blocks)


def in_memory(**arguments: Any) -> list[Any]:
    """`arguments`, with any Dask collections among them computed together."""
    if any(map(is_lazy, arguments.values())):
        lazy = partitions(arguments)
        blocks = compute(*(value.blocks for value in lazy.values()))
        arguments.update(zip(lazy, map(_stacked, blocks), strict=True))
    return list(arguments.values())
