"""Data frames in and out."""

import decimal
import importlib.util
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Names, holds_categories, is_missing, is_sparse, real_array
from ._errors import InputTypeError, reworded


def as_frame(value: Any) -> Any | None:
    """`value` as an eager narwhals frame, if it is a frame of any library."""
    if isinstance(value, (np.ndarray, list, tuple)) or is_sparse(value):
        return None
    import narwhals as nw

    frame = nw.from_native(value, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def take(frame: Any, columns: list[int]) -> Any:
    """Some columns of a narwhals frame, by position: it selects by label only if that is text."""
    return (
        as_frame(frame.to_native().iloc[:, columns])
        if frame.implementation.is_pandas()
        else frame[:, columns]
    )


def column(frame: Any, j: int) -> Any:
    """One column of a narwhals frame, as its own library has it."""
    if frame.implementation.is_pandas():
        return frame.to_native().iloc[:, j]
    return frame[:, j].to_native()


def categorical_columns(frame: Any) -> list[int]:
    is_pandas = frame.implementation.is_pandas()
    dtypes = frame.to_native().dtypes.tolist() if is_pandas else frame.schema.dtypes()
    return [j for j, dtype in enumerate(dtypes) if holds_categories(dtype)]


def values(frame: Any, names: Names, argument: str) -> Any:
    """The numbers of a narwhals frame: an array or, if every column is sparse, a sparse matrix."""
    if frame.implementation.is_pandas():
        return _pandas_values(frame.to_native(), names, argument)
    import narwhals as nw

    schema = frame.schema
    dtypes = schema.dtypes()
    loose = [j for j, dtype in enumerate(dtypes) if not (dtype.is_numeric() or dtype == nw.Boolean)]
    for j in loose:
        if dtypes[j] not in (nw.String, nw.Object):
            raise _not_numeric(argument, names[j], dtypes[j])
    # NumPy has no such types, and one that is common to them and the others may lose digits.
    wide = [name for name, dtype in schema.items() if dtype in (nw.Decimal, nw.Int128, nw.UInt128)]
    floats = [frame.get_column(name).cast(nw.Float64) for name in wide]
    if loose:
        cells = _read_cells([frame[:, j].to_numpy() for j in loose], loose, names, argument)
        floats += [
            nw.new_series(frame.columns[j], column, backend=frame.implementation)
            for j, column in zip(loose, cells.T, strict=True)
        ]
    return (frame.with_columns(floats) if floats else frame).to_numpy()


def _pandas_values(frame: Any, names: Names, argument: str) -> Any:
    """Narwhals does not know pandas' sparse columns, and is slow on thousands of any others."""
    dtypes = frame.dtypes.tolist()
    distinct = set(dtypes)
    if any(dtype.kind not in "biuf" for dtype in distinct):
        loose = [j for j, dtype in enumerate(dtypes) if dtype.kind not in "biuf"]
        for j in loose:
            if dtypes[j].type not in (np.object_, str, decimal.Decimal):
                raise _not_numeric(argument, names[j], dtypes[j])
        columns = [frame.iloc[:, j].to_numpy(dtype=object) for j in loose]
        cells, frame = _read_cells(columns, loose, names, argument), frame.copy(deep=False)
        frame.isetitem(loose, cells)
        return _pandas_values(frame, names, argument)
    if all(isinstance(dtype, np.dtype) for dtype in distinct):
        return frame.to_numpy(dtype=np.result_type(np.int8, *distinct))
    fills = [getattr(dtype, "fill_value", None) for dtype in distinct]
    if all(not is_missing(fill) and fill == 0 for fill in fills):
        import pandas as pd

        # To pandas, Booleans and numbers have only `object` in common.
        return (frame.astype(pd.SparseDtype(float, 0)) if len(fills) > 1 else frame).sparse.to_coo()
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def _read_cells(
    columns: list[NDArray[Any]], places: list[int], names: Names, argument: str
) -> NDArray[Any]:
    """The numbers in `columns`, whose type allows other things too, and which lie at `places`."""
    with reworded(names):
        try:
            return real_array(np.column_stack(columns), argument)
        except InputTypeError as error:
            error.amend(column=places[error.column or 0])
            raise


def _not_numeric(argument: str, name: str, dtype: Any) -> InputTypeError:
    return InputTypeError(
        argument,
        f"has the column {name!r} of type {dtype}",
        ", but must hold real numbers: drop it, or encode it as numbers",
    )


def build(columns: dict[str, NDArray[Any] | list[str]], backend: str | None) -> Any:
    """A frame of the library that the data came from; otherwise of pandas or Polars."""
    import narwhals as nw

    for name in (backend, "pandas", "polars"):
        if name and importlib.util.find_spec(name):
            return nw.from_dict(columns, backend=nw.Implementation.from_string(name)).to_native()  # type: ignore[arg-type]
    raise ImportError("to_frame() needs pandas or Polars: run pip install pandas")
