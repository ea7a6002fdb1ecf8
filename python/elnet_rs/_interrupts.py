"""Large NumPy operations in pieces, since Ctrl-C gets in only between two of them."""

import math

from ._arrays import Floats

# Some tens of milliseconds of work, page faults included.
_ENTRIES = 2**22


def column_blocks(matrix: Floats) -> list[Floats]:
    """Views of a few entries of the last axis at a time."""
    if matrix.size <= _ENTRIES:
        return [matrix]
    width = max(_ENTRIES // math.prod(matrix.shape[:-1]), 1)
    return [matrix[..., first : first + width] for first in range(0, matrix.shape[-1], width)]
