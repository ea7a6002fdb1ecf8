"""Data frames in and out."""

import importlib.util
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Names, is_sparse


def as_frame(value: Any) -> Any | None:
    """`value` as an eager narwhals frame, if it is a frame of any library."""
    if isinstance(value, (np.ndarray, list, tuple)) or is_sparse(value):
        return None
    import narwhals as nw

    frame = nw.from_native(value, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def names_of(columns: Any, argument: str) -> Names:
    names = tuple(map(str, list(columns)))
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise ValueError(f"{argument} has more than one column named {name!r}")
    return names


def positions(wanted: Names, available: Names, argument: str) -> list[int]:
    """Where each of the `wanted` columns is."""
    place = {name: j for j, name in enumerate(available)}
    if missing := [name for name in wanted if name not in place]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        listed = ", ".join(map(repr, missing[:5]))
        raise ValueError(
            f"{argument} is missing the column{'s' * (len(missing) > 1)} {listed}{more}"
        )
    return [place[name] for name in wanted]


def values(frame: Any, names: Names, argument: str) -> Any:
    """The numbers of a narwhals frame: an array or, if every column is sparse, a sparse matrix."""
    if frame.implementation.is_pandas():
        return _pandas_values(frame.to_native(), names, argument)
    import narwhals as nw

    for name, dtype in zip(names, frame.schema.dtypes(), strict=True):
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise _not_numeric(argument, name, dtype)
    return frame.to_numpy()


def _pandas_values(frame: Any, names: Names, argument: str) -> Any:
    """Narwhals does not know pandas' sparse columns, and is slow on thousands of any others."""
    dtypes = frame.dtypes.tolist()
    distinct = set(dtypes)
    for dtype in sorted(distinct, key=dtypes.index):
        if dtype.kind not in "biuf" and dtype != np.dtype(object):
            raise _not_numeric(argument, names[dtypes.index(dtype)], dtype)
    if distinct and all(getattr(dtype, "fill_value", None) == 0 for dtype in distinct):
        return frame.sparse.to_coo()
    if np.dtype(object) in distinct:
        return frame.to_numpy(dtype=object)
    if all(isinstance(dtype, np.dtype) for dtype in distinct):
        return frame.to_numpy(dtype=np.result_type(np.int8, *distinct))
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def _not_numeric(argument: str, name: str, dtype: Any) -> TypeError:
    return TypeError(
        f"{argument} has the column {name!r} of type {dtype}, but must hold real numbers: "
        "drop it, or encode it (as with get_dummies or to_dummies)"
    )


def build(columns: dict[str, NDArray[Any] | list[str]], backend: str | None) -> Any:
    """A frame of the library that the data came from; otherwise of pandas or Polars."""
    import narwhals as nw

    for name in (backend, "pandas", "polars"):
        if name and importlib.util.find_spec(name):
            return nw.from_dict(columns, backend=nw.Implementation.from_string(name)).to_native()  # type: ignore[arg-type]
    raise ImportError("to_frame() needs pandas or Polars: run pip install pandas")
