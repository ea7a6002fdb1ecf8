"""Tables of numbers, in whatever form they come, as the core's views of them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _frames, _labels
from ._arrays import Names, is_sparse, library, real_array, record_fields
from ._errors import InputValueError, reworded
from ._features import Levels

# The core reads these in place, widening as it goes.
_NATIVE = frozenset(map(np.dtype, ["f8", "f4", "i1", "u1", "i2", "i4", "i8"]))


@dataclass(slots=True)
class Table:
    """A matrix of predictors, with what its frame said of it."""

    matrix: _core.Matrix
    # The array or sparse matrix that `matrix` was made from.
    values: Any
    names: Names | None = None
    backend: str | None = None
    index: Any = None
    # Of the categorical columns, whose dummies `names` lists.
    levels: Levels = field(default_factory=dict)


def table(
    x: Any, argument: str = "x", *, wanted: Names | None = None, width: int | None = None
) -> Table:
    """Reads `x`; for a fit with `width` columns, just those `wanted`, in that order.

    A vector is one column, unless a `width` above 1 makes it one row.
    """
    names = backend = index = None
    if not (isinstance(x, np.ndarray) or is_sparse(x)):
        if wanted and is_labelled_row(x, wanted):
            available = _labels.names_among(x.index.tolist(), wanted, argument)
            x, names = x.to_numpy()[None, _labels.positions(wanted, available, argument)], wanted
        else:
            index = _labels.pandas_index(x)
            if _is_series(x) and width in (None, 1) and str(x.name) not in ("None", ""):
                x = x.to_frame()
            x, names, backend = _unframed(x, argument, wanted)
    with reworded(names, argument):
        x = x if is_sparse(x) else real_array(x, "x")
        if x.ndim not in (1, 2):
            raise InputValueError("x", f"must be a matrix or a vector, but has shape {x.shape}")
        x = x if x.ndim == 2 else x.reshape((-1, 1) if width in (None, 1) else (1, -1))
        if width not in (None, x.shape[1]):
            raise InputValueError("x", f"has {x.shape[1]} columns, but the fit has {width}")
        return Table(_sparse(x) if is_sparse(x) else _dense(x), x, names, backend, index)


def row_index(value: Any) -> Any:
    """The pandas index of a table, a frame, a Series or a dict of Series, if it has one."""
    if isinstance(value, Table):
        return value.index
    columns = value.values() if type(value) is dict else [value]
    return next((each.index for each in columns if hasattr(each, "iloc")), None)


def _is_series(value: Any) -> bool:
    return library(value) in ("pandas", "polars") and hasattr(value, "to_frame")


def is_labelled_row(x: Any, wanted: Names) -> bool:
    """Whether `x` is a pandas Series that runs along the columns, and has labels for them."""
    if not (hasattr(x, "iloc") and x.ndim == 1):
        return False
    if len(wanted) > 1:
        return _labels.are_labels(x.index, wanted)
    # It may be the one column, whose rows are numbered, and one number may be that column's label.
    could_be_rows = _labels.mention([x.name], wanted) or (x.index.dtype.kind in "iu" and len(x) > 1)
    return not could_be_rows and _labels.mention(x.index, wanted)


def frame_of(x: Any, argument: str) -> Any | None:
    """`x` as a narwhals frame, if it is a frame."""
    if isinstance(x, (np.ndarray, Table)):
        return None
    if hasattr(x, "iloc") and x.ndim == 2 and x.columns.has_duplicates:
        # Narwhals would reject repeated names too, but in its own words.
        _labels.names_of(x.columns.tolist(), argument)
    return _frames.as_frame(x)


def _unframed(x: Any, argument: str, wanted: Names | None) -> tuple[Any, Names | None, str | None]:
    """The values, names and library of a frame. Anything else stays as it is."""
    if (frame := frame_of(x, argument)) is None:
        return x, None, None
    names = _labels.names_among(frame.columns, wanted or (), argument)
    if wanted is not None and wanted != names:
        frame, names = _frames.take(frame, _labels.positions(wanted, names, argument)), wanted
    return _frames.values(frame, names, argument), names, frame.implementation.value


def _dense(array: NDArray[Any]) -> _core.Matrix:
    if array.dtype == np.bool_:
        array = array.view(np.uint8)
        # To NumPy any byte but 0 is true, and masks from C or from images often hold 255.
        if array.max(initial=0) > 1:
            array = np.minimum(array, 1)
    in_place = array.flags.aligned and not math.gcd(*array.strides) % array.itemsize
    if array.dtype not in _NATIVE or not in_place:
        array = array.astype(np.float64)
    return _core.Matrix.dense(array)


def _sparse(x: Any) -> _core.Matrix:
    if x.format != "csc" or x.dtype != np.float64:
        x = _checked(x).tocsc()
    if x.dtype != np.float64 and not x.has_canonical_format:
        # The core would add repeated entries in float64, where true + true is not true.
        x = x.copy()
        x.sum_duplicates()
    small = x.indptr.dtype == x.indices.dtype == np.int32
    indptr, indices = (
        np.require(a, np.int32 if small else np.int64, ["C", "A"]) for a in (x.indptr, x.indices)
    )
    if len(indptr) != x.shape[1] + 1:
        raise _malformed(f"it has {len(indptr)} pointers for {x.shape[1]} columns")
    values = np.require(real_array(x.data, "x", ("stored entry",)), np.float64, ["C", "A"])
    return _core.Matrix.csc(x.shape[0], indptr, indices, values)


def _checked(x: Any) -> Any:
    """A twin of `x` whose indices are in range: SciPy's conversions trust them blindly."""
    try:
        if x.format in ("csc", "csr", "bsr"):
            x = type(x)((x.data, x.indices, x.indptr), shape=x.shape)
            if (np.diff(x.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
            x.check_format(full_check=True)
        elif x.format == "coo":
            x = type(x)((x.data, (x.row, x.col)), shape=x.shape)
    except ValueError as error:
        raise _malformed(str(error)) from None
    return x


def _malformed(why: str) -> InputValueError:
    return InputValueError("x", "is a malformed sparse matrix", f": {why}")


def per_row(value: Any, name: str) -> NDArray[Any]:
    """Frames are read as x is, and so is a Polars Series, whose types NumPy may not have."""
    if type(value) is np.ndarray and value.dtype.names is None:
        return real_array(value, name, ("row",))
    if library(value) == "polars" and _is_series(value) and value.dtype.is_numeric():
        return per_row(value.to_frame(), name)[:, 0]
    if (fields := record_fields(value)) is not None:
        return np.column_stack([real_array(each, name, ("row",)) for each in fields.values()])
    if hasattr(type(value), "columns"):
        value = _unframed(value, name, None)[0]
    return real_array(value, name, ("row",))
