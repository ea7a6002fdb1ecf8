"""Columns out of raw records: a dict of values, a dict of columns, or a list of dicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _labels
from ._arrays import Names, is_sparse
from ._errors import InputValueError, LengthError


def are_records(x: Any) -> bool:
    # SciPy's DOK matrices are dicts.
    return (isinstance(x, Mapping) and not is_sparse(x)) or (
        isinstance(x, (list, tuple)) and len(x) > 0 and isinstance(x[0], Mapping)
    )


def field_names(x: Any) -> Names:
    """Those of a named tuple, of a list of them, or of NumPy's records."""
    if isinstance(x, (np.ndarray, np.void)):
        return x.dtype.names or ()
    record = x[0] if isinstance(x, list) and x else x
    fields = getattr(record, "_fields", ()) if isinstance(record, tuple) else ()
    # `itertuples` numbers the columns whose names are no identifiers, and so loses those.
    return () if any(name.startswith("_") for name in fields) else tuple(fields)


def as_dicts(x: Any) -> Any:
    """Records that have `field_names`."""
    if isinstance(x, list):
        return [as_dicts(record) for record in x]
    names = field_names(x)
    return dict(zip(names, x if isinstance(x, tuple) else map(x.__getitem__, names), strict=False))


def columns(x: Any, wanted: Names, argument: str) -> tuple[int, list[Any]]:
    """The number of rows, and the `wanted` columns."""
    if not isinstance(x, Mapping):
        rows = [_fields(record, wanted, argument, row) for row, record in enumerate(x)]
        return len(rows), [np.fromiter(cells, object) for cells in zip(*rows, strict=True)]
    found = _fields(x, wanted, argument, None)
    # If no column is wanted, the others must say how many rows there are.
    lengths = [len(value) if _is_column(value) else None for value in found or x.values()]
    if found and None in lengths and any(lengths):
        single, several = wanted[lengths.index(None)], wanted[[*map(bool, lengths)].index(True)]
        finding = f"has one value for {single!r} and a column for {several!r}"
        raise InputValueError(argument, finding, ", but must hold one record, or whole columns")
    if not lengths or None in lengths:
        return 1, [np.fromiter([value], object) for value in found]
    for name, value in zip(wanted, found, strict=True):
        if len(value) != len(found[0]):
            raise LengthError(repr(name), len(value), len(found[0]), "rows", repr(wanted[0]))
    indexes = {repr(name): _labels.pandas_index(c) for name, c in zip(wanted, found, strict=True)}
    _labels.require_same_index(indexes)
    return lengths[0] or 0, found


def _is_column(value: Any) -> bool:
    """A tuple is one label."""
    return isinstance(value, (list, range)) or len(getattr(value, "shape", ())) == 1


def _fields(record: Any, wanted: Names, argument: str, row: int | None) -> list[Any]:
    if not isinstance(record, Mapping):
        raise InputValueError(argument, f"has {record!r:.60}", ", among dicts", row=row)
    if all(name in record for name in wanted):
        return [record[name] for name in wanted]
    values, available = list(record.values()), _labels.names_among(list(record), wanted, argument)
    try:
        return [values[k] for k in _labels.positions(wanted, available, argument)]
    except InputValueError as error:
        error.amend(row=row)
        raise
