"""y and the offset, in whatever form they come, as the numbers that a family's loss takes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _frames, _input, _labels, _levels
from ._arrays import Floats, Indices, is_categorical, library, real_array, record_fields, vector
from ._errors import InputTypeError, InputValueError, LengthError
from ._families import Family

_COX_COLUMNS = "must have the columns (time, event) or (start, stop, event) for Cox's model"
_IF_CLASSES = ". If y holds classes, pass family='binomial' or 'multinomial'"


class Response(NamedTuple):
    # A vector, unless y has several columns. Classes are numbered from 0.
    values: Floats
    n_outputs: int = 1
    # The classes, or the names of several responses.
    outcomes: NDArray[Any] | None = None
    # Per row, what folds should share out evenly: its class, or whether it ends in an event.
    kinds: Indices | None = None


def read(y: Any, family: Family, n: int, earlier: NDArray[Any] | None = None) -> Response:
    """Classes or responses that an `earlier` fit had too come in its order."""
    if y is None:
        raise InputTypeError("y", "is None", ", but must hold one number per row of x")
    if family._is_binary:
        return _two_classes(y, n, earlier)
    if family.name == "multinomial":
        return _several_classes(y, n, earlier)
    if family.name == "cox":
        return _survival_times(y, n)
    y = y if earlier is None else by_outcome(y, earlier, len(earlier), "y")
    try:
        array = _input.per_row(y, "y")
    except InputTypeError as error:
        if type(error) is InputTypeError:
            error.amend(remark=error.remark + _IF_CLASSES)
        raise
    if family.name != "gaussian" or not has_several_columns(array.shape, n):
        return Response(vector(array, "y"))
    return Response(np.require(array, np.float64, "A"), array.shape[1], response_names(y))


def has_several_columns(shape: tuple[Any, ...], n: int | None) -> bool:
    """A matrix of one row is a vector lying down, unless x has one row too."""
    return len(shape) == 2 and shape[1] > 1 and (n == 1 or shape[0] != 1)


def response_names(y: Any) -> NDArray[Any] | None:
    labels = _column_labels(y)
    return None if labels is None else np.array(_labels.names_of(labels, "y"), object)


def _column_labels(value: Any) -> list[Any] | None:
    if hasattr(type(value), "collect_schema"):
        return list(value.collect_schema())
    if hasattr(type(value), "columns"):
        return list(value.column_names if library(value) == "pyarrow" else value.columns)
    return list(record_fields(value) or ()) or None


def by_outcome(value: Any, outcomes: NDArray[Any] | None, n_outputs: int, name: str) -> Any:
    """A frame, or one row of it, in the order of the classes or responses that it names, if any."""
    if outcomes is None or n_outputs == 1:
        return value
    is_row = library(value) == "pandas" and value.shape == (n_outputs,)
    labels = list(_labels.pandas_index(value)) if is_row else _column_labels(value)
    wanted = tuple(map(_labels.name_of, outcomes))
    if labels is None or not _labels.mention(labels, wanted):
        return value
    available = _labels.names_among(labels, wanted, name)
    if _labels.is_numbering(labels) and set(available) != set(wanted):
        return value
    places = _labels.positions(wanted, available, name)
    if is_row:
        return value.to_numpy()[places]
    if hasattr(value, "iloc"):
        return value.iloc[:, places]
    labels = [labels[k] for k in places]
    return value[labels] if isinstance(value, np.ndarray) else value.select(labels)


def _classes(y: Any, n: int, earlier: NDArray[Any] | None, instead: str) -> _levels.Coded:
    shape: Any = getattr(y, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        raise InputValueError("y", f"has {shape[1]} columns", f", but must have one. {instead}")
    classes, codes = coded = _levels.distinct(y, "y", n)
    if earlier is None:
        return coded
    places = _levels.places(classes, [_levels.portable(label) for label in earlier])
    order = np.argsort(places)
    return coded if -1 in places else _levels.Coded(classes[order], np.argsort(order)[codes])


def _two_classes(y: Any, n: int, earlier: NDArray[Any] | None) -> Response:
    instead = "For counts of two outcomes, pass the share of successes, with the trials as weights"
    classes, codes = _classes(y, n, earlier, instead)
    numbers = None if is_categorical(y) else _as_numbers(classes)
    is_share = numbers is not None and ((numbers >= 0) & (numbers <= 1)).all()
    if numbers is not None and is_share and (numbers % 1).any():
        return Response(numbers[codes], 1, np.arange(2))
    _require_two(classes)
    if len(classes) > 2:
        raise InputValueError(
            "y",
            f"has {len(classes)} different values ({_listed(classes)})",
            ", but the binomial family takes two labels, or shares from 0 to 1. For more classes "
            "use family='multinomial'",
        )
    return Response(codes.astype(np.float64), 1, classes, codes)


def _several_classes(y: Any, n: int, earlier: NDArray[Any] | None) -> Response:
    instead = "For counts of each class, give each count a row, with its label and that weight"
    classes, codes = _classes(y, n, earlier, instead)
    _require_two(classes)
    if classes.dtype.kind == "f" and (classes % 1).any() and len(classes) > max(n // 2, 2):
        raise InputValueError(
            "y", f"has {len(classes)} different numbers in {n} rows", ", so these are no classes"
        )
    return Response(codes.astype(np.float64), len(classes), classes, codes)


def _as_numbers(labels: NDArray[Any]) -> Floats | None:
    try:
        numbers = real_array(labels, "y").astype(np.float64)
    except TypeError, ValueError:
        return None
    if np.isinf(numbers).any():
        raise InputValueError("y", "has an infinite value", ", which is no class and no share")
    return numbers


def _require_two(classes: NDArray[Any]) -> None:
    if len(classes) < 2:
        finding = f"has one class only ({_listed(classes)})" if len(classes) else "has no rows"
        raise InputValueError("y", finding, ", but a classifier needs two")


def _listed(labels: NDArray[Any]) -> str:
    shown = [repr(_levels.portable(label)) for label in labels[:4]]
    return ", ".join(shown + ["..."] * (len(labels) > 4))


def _survival_times(y: Any, n: int) -> Response:
    columns: list[Any]
    if (fields := record_fields(y)) is not None:
        columns = list(fields.values())
    elif (frame := _frames.as_frame(y)) is not None:
        columns = [_frames.column(frame, j) for j in range(frame.shape[1])]
    elif (array := real_array(y, "y")).ndim == 2 and (len(array) == n or array.shape[1] != n):
        columns = list(array.T)
    else:
        raise InputValueError("y", _COX_COLUMNS, f", but has shape {array.shape}")
    if len(columns) not in (2, 3):
        raise InputValueError("y", _COX_COLUMNS, f", but has {len(columns)}")
    # Only the event can be Boolean, and scikit-survival's records have it first.
    arrays = sorted((_input.per_row(each, "y") for each in columns), key=lambda a: a.dtype == bool)
    values = np.array(arrays, np.float64).T
    return Response(values, kinds=(values[:, -1] == 1).astype(np.intp))


def offsets(offset: Any, n: int, n_outputs: int, name: str = "offset") -> Floats:
    """n × K, from one number, or from one for each row and output."""
    array = _input.per_row(offset, name)
    if array.ndim == 0:
        array = np.full((n, n_outputs), array)
    elif n_outputs == 1:
        array = vector(array, name)[:, None]
    elif n == 1 and array.ndim == 1:
        array = array[None]
    if array.ndim != 2 or array.shape[1] != n_outputs:
        finding = f"must have a column for each of {n_outputs} classes or responses"
        raise InputValueError(name, finding, f", but has shape {array.shape}")
    if len(array) != n:
        raise LengthError(name, len(array), n)
    if not (finite := np.isfinite(array)).all():
        row, output = np.argwhere(~finite)[0].tolist()
        finding = f"has the value {array[row, output]}".replace("nan", "NaN")
        raise InputValueError(name, finding, ", but values must be finite and not missing", row)
    return np.require(array, np.float64, "A")
