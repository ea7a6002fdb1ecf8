"""x, y and weights, in whatever form they come, as the core's views of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _frames
from ._arrays import Floats, Names, is_sparse, library, real_array, reworded, vector

# The core reads these in place, widening as it goes.
_NATIVE = frozenset(map(np.dtype, ["f8", "f4", "i1", "u1", "i2", "i4", "i8"]))


@dataclass(frozen=True)
class Table:
    """A matrix of predictors, with what its frame said of it."""

    matrix: _core.Matrix
    names: Names | None = None
    backend: str | None = None
    index: Any = None
    # Whether the names were text to begin with, and not pandas' column numbers.
    labelled: bool = False


def table(x: Any, argument: str = "x", *, wanted: Names | None = None, width: int = 1) -> Table:
    """Reads `x`; of a frame, just the `wanted` columns, in that order.

    A vector is one column, unless a `width` above 1 makes it one row.
    """
    index = pandas_index(x)
    if library(x) in ("pandas", "polars") and hasattr(x, "to_frame"):
        if width == 1 and x.name not in (None, ""):
            x = x.to_frame()
        elif index is not None and wanted and width > 1 and index.isin(wanted).any():
            x = x.to_frame().T
    if hasattr(x, "iloc") and x.ndim == 2 and x.columns.has_duplicates:
        # Narwhals would reject repeated names too, but in its own words.
        _frames.names_of(x.columns.tolist(), argument)
    names, backend, labelled = None, None, False
    if (frame := _frames.as_frame(x)) is not None:
        names, backend = _frames.names_of(frame.columns, argument), frame.implementation.value
        labelled = bool(names) and isinstance(frame.columns[0], str)
        if wanted is not None and wanted != names:
            frame, names = frame[:, _frames.positions(wanted, names, argument)], wanted
        x = _frames.values(frame, names, argument)
    with reworded(names, argument):
        matrix = _sparse(x, width) if is_sparse(x) else _dense(real_array(x, "x"), width)
    return Table(matrix, names, backend, index, labelled)


def _as_matrix(x: Any, width: int) -> Any:
    if x.ndim not in (1, 2):
        raise ValueError(f"x must be a matrix or a vector, but has shape {x.shape}")
    return x if x.ndim == 2 else x.reshape((-1, 1) if width == 1 else (1, -1))


def _dense(array: NDArray[Any], width: int) -> _core.Matrix:
    array = _as_matrix(array, width)
    if array.dtype == np.bool_:
        array = array.view(np.uint8)
    in_place = array.flags.aligned and not any(stride % array.itemsize for stride in array.strides)
    if array.dtype not in _NATIVE or not in_place:
        array = array.astype(np.float64)
    return _core.Matrix.dense(array)


def _sparse(x: Any, width: int) -> _core.Matrix:
    x = _as_matrix(x, width)
    if x.format != "csc":
        x = _checked(x).tocsc()
    small = x.indptr.dtype == x.indices.dtype == np.int32
    indptr, indices = (
        np.require(a, np.int32 if small else np.int64, ["C", "A"]) for a in (x.indptr, x.indices)
    )
    if len(indptr) != x.shape[1] + 1:
        raise ValueError(f"x is malformed: it has {len(indptr)} pointers for {x.shape[1]} columns")
    values = np.require(real_array(x.data, "x", ("stored entry",)), np.float64, ["C", "A"])
    return _core.Matrix.csc(x.shape[0], indptr, indices, values)


def _checked(x: Any) -> Any:
    """A twin of `x` whose indices are in range: SciPy's conversions trust them blindly."""
    try:
        if x.format in ("csr", "bsr"):
            x = type(x)((x.data, x.indices, x.indptr), shape=x.shape)
            if (np.diff(x.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
            x.check_format(full_check=True)
        elif x.format == "coo":
            x = type(x)((x.data, (x.row, x.col)), shape=x.shape)
    except ValueError as error:
        raise ValueError(f"x is a malformed sparse matrix: {error}") from None
    return x


def pandas_index(value: Any) -> Any:
    return value.index if hasattr(value, "iloc") else None


def require_same_index(**indexes: Any) -> None:
    """Rows are matched by position, which pandas users do not expect if their indexes differ."""
    present = [(name, index) for name, index in indexes.items() if index is not None]
    for (first, ours), (other, theirs) in pairwise(present):
        if len(ours) == len(theirs) and not ours.equals(theirs):
            pairs = enumerate(zip(ours, theirs, strict=True))
            for row, (a, b) in ((row, pair) for row, pair in pairs if pair[0] != pair[1]):
                raise ValueError(
                    f"the indexes of {first} and {other} disagree, first at row {row} ({a!r} and "
                    f"{b!r}): align them, or pass {other}.to_numpy() to match rows by position"
                )


@dataclass(frozen=True)
class Rows:
    """Training data in memory."""

    x: Table
    y: Floats
    weights: Floats | None
    data: _core.Data


def rows(x: Any, y: Any, weights: Any) -> Rows:
    predictors = x if isinstance(x, Table) else table(x)
    if y is None:
        raise TypeError("y is None, but must hold one number per row of x")
    require_same_index(x=predictors.index, y=pandas_index(y), weights=pandas_index(weights))
    y, weights = vector(y, "y"), None if weights is None else vector(weights, "weights")
    return Rows(predictors, y, weights, _core.Data(predictors.matrix, y, weights))


def per_column(value: Any, name: str, default: float, p: int, names: Names | None) -> Floats | None:
    """One number for all columns, one each, or numbers by column name (a dict or a Series)."""
    if value is None:
        return None
    labels = pandas_index(value)
    if names and labels is not None and value.ndim == 1 and labels.astype(str).isin(names).any():
        value = value.to_dict()
    if isinstance(value, Mapping):
        columns = _frames.positions(tuple(map(str, value)), names or default_names(p), f"{name}: x")
        filled = np.full(p, default)
        filled[columns] = vector(list(value.values()), name, "entry")
        return filled
    values = vector(value, name, "column")
    return np.full(p, values[0]) if np.ndim(value) == 0 else values


def default_names(p: int) -> Names:
    return tuple(f"x{j}" for j in range(p))
