"""Large NumPy operations in pieces, since Ctrl-C gets in only between two of them."""

import math
from collections.abc import Iterator

from ._arrays import Floats

# Some tens of milliseconds of work, page faults included.
_ENTRIES = 2**22


def column_blocks(matrix: Floats) -> Iterator[Floats]:
    """Views of a few entries of the last axis at a time."""
    width = max(_ENTRIES // max(math.prod(matrix.shape[:-1]), 1), 1)
    for first in range(0, matrix.shape[-1], width):
        yield matrix[..., first : first + width]
