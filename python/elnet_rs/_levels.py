"""Labels of any type as numbers: classes, strata, folds, and the levels of a categorical column."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _frames, _labels
from ._arrays import Indices, is_categorical, is_missing, is_sparse, library, record_fields
from ._errors import InputTypeError, InputValueError

# A label as JSON can hold it.
type Level = bool | int | float | str


class Coded(NamedTuple):
    """The distinct labels, in category or else sorted order, and each row's index into them."""

    values: NDArray[Any]
    codes: Indices


def distinct(labels: Any, name: str, n: int) -> Coded:
    """Reads one label for each of `n` rows. Categories that no row has are left out."""
    if (frame := _frames.as_frame(labels)) is not None and frame.shape[1] == 1:
        labels = _frames.column(frame, 0)
    elif len(fields := record_fields(labels) or {}) == 1:
        [labels] = fields.values()
    elif is_sparse(labels) and labels.shape in ((n,), (n, 1)):
        labels = labels.toarray()
    declared = _declared(labels)
    array = _as_array(labels) if declared is None else declared.codes
    array = array[:, 0] if array.shape == (n, 1) else array
    if array.shape != (n,):
        raise InputValueError(
            name, f"must have one label for each of {n} rows, but has shape {array.shape}"
        )
    if declared is not None:
        _refuse_missing(array < 0, name)
        seen = np.bincount(array, minlength=len(declared.values)) > 0
        return Coded(declared.values[seen], (np.cumsum(seen, dtype=np.intp) - 1)[array])
    _refuse_missing(np.ravel(np.ma.getmask(labels)), name)
    if array.dtype == object:
        return _of_objects(array, name)
    _refuse_missing(array != array, name)
    return Coded(*np.unique(array, return_inverse=True))


def _declared(labels: Any) -> Coded | None:
    """The categories of a column of that type, with the code -1 where a value is missing."""
    if not is_categorical(labels):
        return None
    if library(labels) == "polars":
        if type(labels.dtype).__name__ != "Enum":
            # The order of a `Categorical` is lexical, whatever its codes are.
            import polars as pl

            labels = labels.cast(pl.String)
            labels = labels.cast(pl.Enum(labels.drop_nulls().unique().sort()))
        codes = labels.to_physical().cast(int).fill_null(-1).to_numpy()
        return Coded(labels.dtype.categories.to_numpy(), np.asarray(codes, np.intp))
    if library(labels) == "pandas" and not hasattr(labels.dtype, "pyarrow_dtype"):
        categorical = getattr(labels, "array", labels)
        return Coded(np.asarray(categorical.categories), np.asarray(categorical.codes, np.intp))
    import pyarrow as pa

    arrow = labels if library(labels) == "pyarrow" else pa.array(labels)
    arrow = arrow.combine_chunks() if isinstance(arrow, pa.ChunkedArray) else arrow
    values = arrow.dictionary.to_numpy(zero_copy_only=False)
    codes = np.asarray(arrow.indices.cast(pa.int64()).fill_null(-1), np.intp)
    if arrow.type.ordered:
        return Coded(values, codes)
    # An unordered dictionary lists its values as the rows happened to bring them.
    values, ranks = distinct(values, "the dictionary", len(values))
    return Coded(values, np.append(ranks, -1)[codes])


def _as_array(labels: Any) -> NDArray[Any]:
    if not isinstance(labels, (list, tuple)):
        return np.asarray(labels)
    kinds = set(map(type, labels))
    # NumPy would make rows of tuples, and text of whatever stands beside text.
    if any(issubclass(kind, (tuple, str, bytes)) for kind in kinds) and kinds != {str}:
        return np.fromiter(labels, object)
    return np.asarray(labels)


def _of_objects(array: NDArray[Any], name: str) -> Coded:
    try:
        seen = dict.fromkeys(array)
    except TypeError as error:
        raise InputTypeError(name, "must hold labels", f", but has an {error}") from None
    if any(map(is_absent, seen)):
        _refuse_missing(np.fromiter(map(is_absent, array), bool), name)
    try:
        values = sorted(seen)
    except TypeError:
        # Labels of mixed type have no order, but their names do.
        values = sorted(seen, key=_labels.name_of)
    ranks = {value: k for k, value in enumerate(values)}
    return Coded(np.fromiter(values, object), np.fromiter(map(ranks.get, array), np.intp))


def is_absent(label: Any) -> bool:
    return is_missing(label) or bool(label != label)


def _refuse_missing(missing: NDArray[Any], name: str) -> None:
    if missing.any():
        raise InputValueError(name, "has a missing label", row=int(missing.argmax()))


def portable(label: Any) -> Level:
    """`label` itself if JSON can hold it, and otherwise its name."""
    value = _labels.plain(label)
    fits = (
        type(value) in (bool, str)
        or (type(value) is int and abs(value) < 2**63)
        or (type(value) is float and math.isfinite(value))
    )
    return value if fits else _labels.name_of(value)


def places(labels: Iterable[Any], known: Sequence[Level]) -> Indices:
    """For each of `labels`, where one of the same value is among `known`, or -1."""
    at = {level: k for k, level in enumerate(known)}

    def place(label: Any) -> int:
        if (exact := at.get(portable(label))) is not None:
            return exact
        return next((at[k] for k in map(portable, _labels.equals(label)) if k in at), -1)

    return np.fromiter(map(place, labels), np.intp)


def among(
    labels: Any, known: Sequence[Level], name: str, n: int, unseen_remark: str | None
) -> Indices:
    """Each row's index into `known`. Any other label is -1, or an error that ends in the remark."""
    values, codes = distinct(labels, name, n)
    found: Indices = places(values, known)[codes]
    if unseen_remark is not None and (found < 0).any():
        row = int(found.argmin())
        finding = f"has the unseen level {portable(values[codes[row]])!r}"
        raise InputValueError(name, finding, unseen_remark, row=row)
    return found
