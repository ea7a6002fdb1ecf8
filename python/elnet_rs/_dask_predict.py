"""Predictions for a Dask array or frame, block by block."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _blocks, _labels
from ._arrays import Floats, Names
from ._blocks import is_lazy
from ._errors import InputError, to_report
from ._extras import require


def stack_blocks(
    x: Any,
    predict: Callable[[Any, Names | None, str], Floats],
    names: Names | None,
    arguments: tuple[str, str],
    offset: Any,
) -> tuple[Floats, Any]:
    """The predictions for each block of rows of `x`, stacked, and `offset` from the same pass."""
    argument, offset_name = arguments
    x, delayed = _blocks.as_matrix(x), require("dask", "dask").delayed
    if names is None and (labels := _blocks.column_labels(x)) is not None:
        # The fit has no names, but the blocks must still agree with each other.
        names = _labels.names_of(labels, argument)
    lazy = _blocks.partitions({argument: x, offset_name: None if np.isscalar(offset) else offset})
    tasks = [delayed(_attempt)(predict, block, names, argument) for block in lazy[argument].blocks]
    results, pieces = _blocks.compute(tasks, lazy[offset_name].blocks if is_lazy(offset) else [])
    fault, first = None, 0
    for n_rows, result in results:
        if isinstance(result, InputError):
            fault = to_report(fault, result.moved_down(first))
        first += n_rows
    if fault is not None:
        raise fault
    links = np.asfortranarray(np.vstack([result for _, result in results]))
    return links, np.concatenate(pieces) if pieces else offset


def _attempt(predict: Callable[..., Floats], block: Any, *more: Any) -> tuple[int, Any]:
    try:
        return block.shape[0], predict(block, *more)
    except InputError as fault:
        return block.shape[0], fault.with_traceback(None)
