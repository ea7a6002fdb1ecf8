"""Array-like input as NumPy arrays of real numbers. Finiteness is for the core to check."""

import decimal
import numbers
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Names: TypeAlias = tuple[str, ...]


def library(value: Any) -> str:
    """The top-level package that defines the type of `value`."""
    return type(value).__module__.partition(".")[0]


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def is_missing(value: Any) -> bool:
    return value is None or value is np.ma.masked or type(value).__name__ == "NAType"


def real_array(value: Any, name: str, axes: Sequence[str] = ("row", "column")) -> NDArray[Any]:
    """`value` as an array of Booleans, integers or floats, with NaN where a value is missing."""
    if is_sparse(value):
        value = value.toarray()
    if str(getattr(value, "dtype", None).__class__.__name__).startswith(("Categorical", "Enum")):
        raise TypeError(f"{name} holds categories, but must hold numbers")
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        return np.where(value.mask, np.nan, real_array(value.filled(0), name, axes))
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        place = _place(np.unravel_index(np.argmax(array.imag != 0), array.shape), axes)
        raise ValueError(f"{name} must be real, but is not{place}. Complex data not supported")
    if array.dtype.kind in "mMV":
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold numbers")
    return _from_objects(np.asarray(value, dtype=object), name, axes)


def _from_objects(cells: NDArray[Any], name: str, axes: Sequence[str]) -> Floats:
    array = np.empty(cells.shape)
    for at, cell in np.ndenumerate(cells):
        if isinstance(cell, (numbers.Real, np.bool_, decimal.Decimal)):
            array[at] = float(cell)
        elif is_missing(cell):
            array[at] = np.nan
        else:
            raise TypeError(
                f"{name} has {cell!r:.60}{_place(at, axes)}, but this argument must be free of "
                "strings and other objects: only numbers will do"
            )
    return array


def _place(at: Sequence[Any], axes: Sequence[str]) -> str:
    where = ", ".join(f"{axis} {index}" for axis, index in zip(axes, at, strict=False))
    return where and f" at {where}"


def vector(value: Any, name: str, axis: str = "row") -> Floats:
    """One number per row (or per `axis`), given as a vector or as a single column."""
    array = real_array(value, name, (axis,))
    if array.ndim > 2 or (array.ndim == 2 and 1 not in array.shape):
        raise ValueError(f"{name} must be a vector or one column, but has shape {array.shape}")
    return np.require(array.reshape(-1), np.float64, ["C", "A"])


@contextmanager
def reworded(names: Names | None, argument: str = "x") -> Iterator[None]:
    """Lets errors that speak of x and of columns by number use the caller's names instead."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if len(error.args) == 1 and isinstance(message := error.args[0], str):
            message = re.sub(r"^x\b", argument, message)
            if names is not None:
                message = re.sub(
                    r"\bcolumn (\d+)\b(?! \()",
                    lambda match: f"{match[0]} ({names[int(match[1])]!r})",
                    message,
                    count=1,
                )
            error.args = (message,)
        raise
