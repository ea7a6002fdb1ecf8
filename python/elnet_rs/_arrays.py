"""Array-like input as NumPy arrays of real numbers. Finiteness is for the core to check."""

import decimal
import math
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputTypeError, InputValueError, NumberAsTextError

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Names = tuple[str, ...]

_ONLY_NUMBERS = (
    ", but this argument must be free of strings and other objects: only numbers will do"
)


def as_indices(values: NDArray[np.integer[Any]]) -> Indices:
    """The core's type of index."""
    return np.asarray(values, np.intp)


def library(value: Any) -> str:
    """The top-level package that defines the type of `value`."""
    return type(value).__module__.partition(".")[0]


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def holds_categories(dtype: Any) -> bool:
    """For a type of pandas, Polars, Arrow or narwhals."""
    kind = type(getattr(dtype, "pyarrow_dtype", dtype)).__name__
    return kind in ("CategoricalDtype", "Categorical", "Enum", "DictionaryType")


def is_categorical(labels: Any) -> bool:
    kind = getattr(labels, "type" if library(labels) == "pyarrow" else "dtype", None)
    return holds_categories(kind)


def record_fields(value: Any) -> dict[str, NDArray[Any]] | None:
    """The columns of a record array, by name."""
    names = value.dtype.names if isinstance(value, np.ndarray) else None
    return None if names is None else {name: value[name] for name in names}


def is_missing(value: Any) -> bool:
    return _stands_for_missing(type(value))


def _stands_for_missing(kind: type) -> bool:
    return kind.__name__ in ("NoneType", "NAType", "MaskedConstant")


def _is_number(kind: type) -> bool:
    # NumPy's durations are a subclass of its integers.
    return kind is not np.timedelta64 and issubclass(
        kind, (numbers.Real, np.bool_, decimal.Decimal)
    )


def real_array(value: Any, name: str, axes: Sequence[str] = ("row", "column")) -> NDArray[Any]:
    """`value` as an array of Booleans, integers or floats, with NaN where a value is missing."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    if is_sparse(value):
        value = value.toarray()
    if is_categorical(value):
        raise InputTypeError(name, "holds categories", ", but must hold numbers")
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        return np.where(value.mask, np.nan, real_array(value.filled(0), name, axes))
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputValueError(name, "must have rows of equal length", f": {error}") from None
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        at = np.unravel_index(np.argmax(array.imag != 0), array.shape)
        finding, place = _placed("must be real, but is not", at, axes)
        raise InputValueError(name, finding, ". Complex data not supported", **place)
    if array.dtype.kind in "mMV":
        raise InputTypeError(name, f"has dtype {array.dtype}", ", but must hold numbers")
    return _from_objects(np.asarray(value, dtype=object), name, axes)


def _from_objects(cells: NDArray[Any], name: str, axes: Sequence[str]) -> Floats:
    others = {kind for kind in set(map(type, cells.flat)) if not _is_number(kind)}
    if refused := {kind for kind in others if not _stands_for_missing(kind)}:
        raise _no_number(cells, refused, name, axes)
    floats = (math.nan if type(cell) in others else cell for cell in cells.flat)
    try:
        return np.fromiter(floats, np.float64, cells.size).reshape(cells.shape)
    except OverflowError:
        raise InputValueError(name, "has a number that is too large for float64") from None


def _no_number(
    cells: NDArray[Any], refused: set[type], name: str, axes: Sequence[str]
) -> InputTypeError:
    """One stray "?" makes text of a whole column of a CSV file, and is the cell to show."""

    def suspects() -> Any:
        return (k for k, cell in enumerate(cells.flat) if type(cell) in refused)

    stray = next((k for k in suspects() if not _spells_a_number(cells.flat[k])), None)
    kind, k = (NumberAsTextError, next(suspects())) if stray is None else (InputTypeError, stray)
    finding, place = _placed(f"has {cells.flat[k]!r:.60}", np.unravel_index(k, cells.shape), axes)
    return kind(name, finding, _ONLY_NUMBERS, **place)


def _spells_a_number(cell: Any) -> bool:
    try:
        return isinstance(cell, (str, bytes)) and math.isfinite(float(cell))
    except ValueError:
        return False


def _placed(finding: str, at: Sequence[Any], axes: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The fields for a place. One along neither rows nor columns becomes part of the finding."""
    place = dict(zip(axes, map(int, at), strict=False))
    for axis in place.keys() - {"row", "column"}:
        finding += f" at {axis} {place.pop(axis)}"
    return finding, place


def vector(value: Any, name: str, axis: str = "row") -> Floats:
    """One number per row (or per `axis`), given as a vector or as a single column."""
    array = real_array(value, name, (axis,))
    if array.ndim > 2 or (array.ndim == 2 and 1 not in array.shape):
        raise InputValueError(name, f"must be a vector or one column, but has shape {array.shape}")
    flat = np.ascontiguousarray(array.ravel(), np.float64)
    return flat if flat.flags.aligned else flat.copy()
