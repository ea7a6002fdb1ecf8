"""x, y and weights, in whatever form they come, as the core's views of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _blocks, _core, _frames, _labels
from ._arrays import Floats, Names, is_sparse, library, real_array, vector
from ._errors import InputTypeError, InputValueError, reworded

# The core reads these in place, widening as it goes.
_NATIVE = frozenset(map(np.dtype, ["f8", "f4", "i1", "u1", "i2", "i4", "i8"]))


@dataclass(frozen=True)
class Table:
    """A matrix of predictors, with what its frame said of it."""

    matrix: _core.Matrix
    # The array or sparse matrix that `matrix` was made from.
    values: Any
    names: Names | None = None
    backend: str | None = None
    index: Any = None


def table(
    x: Any, argument: str = "x", *, wanted: Names | None = None, width: int | None = None
) -> Table:
    """Reads `x`; for a fit with `width` columns, just those `wanted`, in that order.

    A vector is one column, unless a `width` above 1 makes it one row.
    """
    names = backend = index = None
    if not isinstance(x, np.ndarray):
        if wanted and _is_labelled_row(x, wanted):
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


def _is_series(value: Any) -> bool:
    return library(value) in ("pandas", "polars") and hasattr(value, "to_frame")


def _is_labelled_row(x: Any, wanted: Names) -> bool:
    """Whether `x` is a pandas Series that runs along the columns, and has labels for them."""
    if not (hasattr(x, "iloc") and x.ndim == 1):
        return False
    if len(wanted) > 1:
        return _has_labels(x.index, wanted)
    # It may be the one column, whose rows are numbered, and one number may be that column's label.
    could_be_rows = _labels.mention([x.name], wanted) or (x.index.dtype.kind in "iu" and len(x) > 1)
    return not could_be_rows and _labels.mention(x.index, wanted)


def _has_labels(index: Any, names: Names) -> bool:
    return _labels.mention(index, names) or not _labels.is_numbering(index)


def _unframed(x: Any, argument: str, wanted: Names | None) -> tuple[Any, Names | None, str | None]:
    """The values, names and library of a frame. Anything else stays as it is."""
    if hasattr(x, "iloc") and x.ndim == 2 and x.columns.has_duplicates:
        # Narwhals would reject repeated names too, but in its own words.
        _labels.names_of(x.columns.tolist(), argument)
    if (frame := _frames.as_frame(x)) is None:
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
    in_place = array.flags.aligned and not any(stride % array.itemsize for stride in array.strides)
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


@dataclass(frozen=True)
class Rows:
    """Training data in memory."""

    x: Table
    y: Floats
    weights: Floats | None
    data: _core.Data


def rows(x: Any, y: Any, weights: Any) -> Rows:
    x, y, weights = _blocks.in_memory(x=x, y=y, weights=weights)
    predictors = x if isinstance(x, Table) else table(x)
    if y is None:
        raise InputTypeError("y", "is None", ", but must hold one number per row of x")
    indexes = {"y": _labels.pandas_index(y), "weights": _labels.pandas_index(weights)}
    _labels.require_same_index({"x": predictors.index, **indexes})
    y = vector(per_row(y, "y"), "y")
    weights = None if weights is None else vector(per_row(weights, "weights"), "weights")
    return Rows(predictors, y, weights, _core.Data(predictors.matrix, y[:, None], weights))


def per_row(value: Any, name: str) -> NDArray[Any]:
    """Frames are read as x is, and so is a Polars Series, whose types NumPy may not have."""
    if library(value) == "polars" and _is_series(value) and value.dtype.is_numeric():
        return per_row(value.to_frame(), name)[:, 0]
    if hasattr(type(value), "columns"):
        value = _unframed(value, name, None)[0]
    return real_array(value, name, ("row",))


def per_column(value: Any, name: str, default: float, p: int, names: Names | None) -> Floats | None:
    """One number for all columns, one each, or numbers by label, with `default` for the rest."""
    if value is None:
        return None
    if (labelled := _by_label(value, names, p)) is None:
        values = vector(value, name, "column")
        return np.full(p, values[0]) if np.ndim(value) == 0 else values
    return _spread(*labelled, name, default, names or _labels.default_names(p))


def slopes_among(coefficients: Any, name: str, p: int, names: Names | None) -> Floats:
    """The slopes of a vector that may also have an intercept: first, or under a label of its own."""
    if (labelled := _by_label(coefficients, names, p)) is None:
        values = vector(coefficients, name, "position")
        return values[1:] if len(values) == p + 1 else values
    (labels, entries), known = labelled, names or _labels.default_names(p)
    columns = set(known)
    is_slope = [label in columns for label in _labels.names_among(labels, known, name)]
    if is_slope.count(False) == 1:
        labels, entries = [*compress(labels, is_slope)], vector(entries, name, "entry")[is_slope]
    return _spread(labels, entries, name, 0.0, known)


def _spread(labels: list[Any], entries: Any, name: str, default: float, known: Names) -> Floats:
    columns = _labels.positions(_labels.names_among(labels, known, name), known, f"{name}: x")
    filled = np.full(len(known), default)
    filled[columns] = vector(entries, name, "entry")
    return filled


def _by_label(value: Any, names: Names | None, p: int) -> tuple[list[Any], Any] | None:
    """The labels and entries of a dict, a Series, or a frame of one row or one column."""
    if isinstance(value, Mapping):
        return list(value), list(value.values())
    if hasattr(type(value), "columns") and len(value) == 1 and value.shape[1] > 1:
        labels, entries = value.columns, value.to_numpy()[0]
    elif (labels := _labels.pandas_index(value)) is not None:
        entries = value
    else:
        return None
    # An array has no labels to match, unless they are the names that its fit gives it.
    usable = (
        _has_labels(labels, names) if names else _labels.mention(labels, _labels.default_names(p))
    )
    return (list(labels), entries) if usable else None
