"""Raw tables as matrices, with a dummy for each level of a categorical column."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import _features, _frames, _input, _labels, _levels, _records
from ._arrays import Indices, Names, is_categorical, is_sparse, real_array
from ._errors import InputTypeError, InputValueError
from ._features import Feature, Levels
from ._input import Table

# Dense columns are the faster ones, unless nearly all of a large matrix would be zeros.
_DENSE_COLUMNS_PER_FEATURE = 5
_DENSE_ENTRIES = 2**20
_UNSEEN = ". To predict as if it had none of the known levels, call predict with unseen='zero'"
_CASTS = {
    "pandas": 'x.astype(dict.fromkeys(x.select_dtypes(exclude=["number", "bool"]), "category"))',
    "polars": "x.with_columns(pl.col(pl.String).cast(pl.Categorical))",
    "pyarrow": "pa.table({name: x[name].dictionary_encode() if x[name].type == pa.string() "
    "else x[name] for name in x.column_names})",
}


def training(x: Any, feature_names: Any = None, categorical: Collection[str] = ()) -> Table:
    """Reads `x` for a fit. If any are named, just those columns are `categorical`."""
    if hasattr(x, "to_frame") and is_categorical(x):
        x = x.to_frame()
    if (frame := _input.frame_of(x, "x")) is None:
        table = x if isinstance(x, Table) else _input.table(x)
    else:
        with _advising_a_cast(frame):
            table = _of_frame(frame, categorical)
    if feature_names is None:
        return table
    names = given_names(feature_names, table.matrix.shape[1], table.names)
    return dataclasses.replace(table, names=names)


def given_names(feature_names: Any, p: int, own: Names | None) -> Names:
    """The user's names for `p` columns, which may have their `own`."""
    if isinstance(feature_names, (str, set, frozenset)) or not hasattr(feature_names, "__iter__"):
        raise TypeError(
            f"feature_names must hold a name per column, in order, not {feature_names!r}"
        )
    names = _labels.names_of(feature_names, "feature_names")
    if own not in (None, names):
        raise ValueError("feature_names is for arrays: x is a frame, so rename its columns")
    if len(names) != p:
        raise ValueError(f"feature_names has length {len(names)}, but x has {p} columns")
    return names


def _of_frame(frame: Any, categorical: Collection[str]) -> Table:
    names = _labels.names_of(frame.columns, "x")
    found = [j for j, name in enumerate(names) if name in categorical]
    found = found or _frames.categorical_columns(frame)
    if not found or not len(frame):
        return _input.table(frame.to_native())
    features, codes = [Feature(name) for name in names], {}
    for j in found:
        with _in_column(j, names[j]):
            values, codes[j] = _levels.distinct(_frames.column(frame, j), "x", len(frame))
        features[j] = Feature(names[j], tuple(map(_levels.portable, values)))
    numbers = _numbers_of(frame, features, range(len(names)), "x")
    return _assembled(len(frame), features, numbers, codes, "x", frame)


@contextmanager
def _advising_a_cast(frame: Any) -> Iterator[None]:
    try:
        yield
    except InputTypeError as error:
        if error.column is not None and (cast := _CASTS.get(frame.implementation.value)):
            error.amend(remark=f"{error.remark}. If its text is categories, say so: x = {cast}")
        raise


@contextmanager
def _in_column(column: int, name: str) -> Iterator[None]:
    try:
        yield
    except (InputValueError, InputTypeError) as error:
        error.amend(column=column, column_name=name)
        raise


def as_record(x: Any, names: Names, levels: Levels) -> Any:
    """One row of a pandas frame, or records whose fields name columns, as dicts. Or else `x`."""
    is_series, fields = hasattr(x, "iloc") and x.ndim == 1, _records.field_names(x)
    if not (is_series or fields):
        return x
    raw = tuple(feature.name for feature in _features.behind(names, levels))
    if is_series and _input.is_labelled_row(x, raw):
        return dict(zip(_labels.names_among(x.index.tolist(), raw, "x"), x, strict=True))
    return _records.as_dicts(x) if _labels.mention(fields, raw) else x


def has_names(x: Any) -> bool:
    return _records.are_records(x) or hasattr(type(x), "columns")


def matching(
    x: Any,
    names: Names | None,
    levels: Levels,
    width: int,
    argument: str = "x",
    unseen: str = "error",
) -> Table:
    """Reads new rows for a fit that has these columns. An array must hold the dummies itself."""
    if names and (levels or _records.field_names(x)):
        x = as_record(x, names, levels)
    if levels and hasattr(x, "to_frame") and not has_names(x):
        x = x.to_frame()
    if _records.are_records(x) or (levels and has_names(x)):
        features = _features.behind(names or _labels.default_names(width), levels)
        return by_name(x, features, argument, unseen)
    return _input.table(x, argument, wanted=names, width=width)


def by_name(x: Any, features: Sequence[Feature], argument: str, unseen: str) -> Table:
    """Just these `features` of a frame or of records. The other columns may hold anything."""
    wanted, frame = tuple(feature.name for feature in features), None
    if _records.are_records(x):
        n, columns = _records.columns(x, wanted, argument)
        numeric = [j for j, feature in enumerate(features) if feature.levels is None]
        numbers = np.empty((n, len(numeric)), order="F")
        for k, j in enumerate(numeric):
            with _in_column(j, wanted[j]):
                numbers[:, k] = real_array(columns[j], argument, ("row",))
    else:
        frame = _input.frame_of(x, argument)
        assert frame is not None
        available = _labels.names_among(frame.columns, wanted, argument)
        n, places = len(frame), _labels.positions(wanted, available, argument)
        numbers = _numbers_of(frame, features, places, argument)
        columns = [
            None if feature.levels is None else _frames.column(frame, place)
            for feature, place in zip(features, places, strict=True)
        ]
    codes, remark = {}, _UNSEEN if unseen == "error" else None
    for j, (name, levels) in enumerate(features):
        if levels is not None:
            with _in_column(j, name):
                codes[j] = _levels.among(columns[j], levels, argument, n, remark)
    return _assembled(n, features, numbers, codes, argument, frame)


def _numbers_of(frame: Any, features: Sequence[Feature], at: Sequence[int], argument: str) -> Any:
    """The numeric ones among `features`, which are the columns `at` of `frame`."""
    numeric = [j for j, feature in enumerate(features) if feature.levels is None]
    if not numeric:
        return np.empty((len(frame), 0))
    names = tuple(features[j].name for j in numeric)
    try:
        numbers = _frames.values(_frames.take(frame, [at[j] for j in numeric]), names, argument)
    except InputTypeError as error:
        if error.column is not None:
            error.amend(column=at[numeric[error.column]])
        raise
    return numbers if is_sparse(numbers) else real_array(numbers, argument)


def _assembled(
    n: int,
    features: Sequence[Feature],
    numbers: Any,
    codes: dict[int, Indices],
    argument: str,
    frame: Any,
) -> Table:
    """`codes` are by the place of each categorical feature, and -1 leaves all its dummies 0."""
    names = _features.names_of(features, argument)
    is_small = len(names) <= _DENSE_COLUMNS_PER_FEATURE * len(features)
    if not codes:
        values = numbers
    elif not is_sparse(numbers) and (is_small or n * len(names) <= _DENSE_ENTRIES):
        values = _dense(n, features, numbers, codes)
    else:
        values = _sparse(n, features, numbers, codes)
    return dataclasses.replace(
        _input.table(values, argument),
        names=names,
        levels=_features.levels_of(features),
        backend=None if frame is None else frame.implementation.value,
        index=None if frame is None else _labels.pandas_index(frame.to_native()),
    )


def _dense(n: int, features: Sequence[Feature], numbers: Any, codes: dict[int, Indices]) -> Any:
    *firsts, width = np.cumsum([0, *(feature.width for feature in features)])
    values = np.zeros((n, width), np.result_type(numbers.dtype, np.int8), order="F")
    values[:, [first for j, first in enumerate(firsts) if j not in codes]] = numbers
    for j, column in codes.items():
        rows = np.flatnonzero(column >= 0)
        values[rows, firsts[j] + column[rows]] = 1
    return values


def _sparse(n: int, features: Sequence[Feature], numbers: Any, codes: dict[int, Indices]) -> Any:
    from scipy import sparse

    numbers = sparse.csc_array(numbers) if is_sparse(numbers) else numbers
    blocks, numeric = [], iter(range(numbers.shape[1]))
    for j, feature in enumerate(features):
        if j in codes:
            rows: Any = np.flatnonzero(codes[j] >= 0).astype(np.int32 if n < 2**31 else np.int64)
            entries = np.ones(len(rows)), (rows, codes[j][rows].astype(rows.dtype))
            blocks.append(sparse.csc_array(entries, shape=(n, feature.width)))
        else:
            blocks.append(sparse.csc_array(numbers[:, [next(numeric)]].astype(np.float64)))
    return sparse.hstack(blocks, format="csc")
