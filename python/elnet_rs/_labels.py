"""Matching columns by their labels, and checking that the labels of rows agree.

A label may be of any type, but a fit keeps only its text, its name, which any program can read.
"""

import datetime
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import Names, is_missing
from ._errors import InputValueError, RowLabelError


def default_names(p: int) -> Names:
    return tuple(f"x{j}" for j in range(p))


def name_at(names: Names | None, j: int) -> str:
    """That of one column, without making the default names of all."""
    return names[j] if names else f"x{j}"


def names_of(labels: Iterable[Any], argument: str) -> Names:
    names = tuple(map(name_of, labels))
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise InputValueError(argument, f"has more than one column named {name!r}")
    return names


def name_of(label: Any) -> str:
    return str(plain(label) if isinstance(label, tuple) else label)


def plain(label: Any) -> Any:
    """Without NumPy's scalars, whose text within a tuple depends on NumPy's version."""
    if isinstance(label, tuple):
        return tuple(map(plain, label))
    if isinstance(label, np.datetime64):
        return label.astype("M8[us]").item()
    return label.item() if isinstance(label, np.generic) else label


def equals(label: Any) -> list[Any]:
    """`label`, and the same value in other types: 2019 is 2019.0, and a date is its midnight."""
    value = plain(label)
    if isinstance(value, tuple):
        return [*itertools.product(*map(equals, value))]
    if isinstance(value, int) and abs(value) <= 2**53:
        return [label, value, float(value)]
    if isinstance(value, float) and value.is_integer():
        return [label, value, int(value)]
    if isinstance(value, datetime.date):
        day = datetime.date(value.year, value.month, value.day)
        midnight = datetime.datetime.combine(day, datetime.time())
        if not isinstance(value, datetime.datetime) or value == midnight:
            return [label, day, midnight]
    return [label, value]


def names_among(labels: Sequence[Any], known: Names, argument: str) -> Names:
    """The names of `labels`, spelled as in `known` where that has a label of the same value."""
    names = names_of(labels, argument)
    if names == known or not (unmatched := set(known).difference(names)):
        return names
    respelled, matched = list(names), set(known) - unmatched
    for j, label in enumerate(labels):
        if not isinstance(label, str) and names[j] not in matched:
            spellings = map(str, equals(label))
            respelled[j] = next((name for name in spellings if name in unmatched), names[j])
    return names_of(respelled, argument)


def positions(wanted: Names, available: Names, argument: str) -> list[int]:
    """Where each of the `wanted` columns is."""
    place = {name: j for j, name in enumerate(available)}
    if missing := [name for name in wanted if name not in place]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        listed = ", ".join(map(repr, missing[:5]))
        raise InputValueError(
            argument, f"is missing the column{'s' * (len(missing) > 1)} {listed}{more}"
        )
    return [place[name] for name in wanted]


def mention(labels: Iterable[Any], names: Names) -> bool:
    """Whether any of `labels` stands for one of `names`."""
    spellings = (str(value) for label in labels for value in equals(label))
    return not set(names).isdisjoint(spellings)


def are_labels(index: Any, names: Names) -> bool:
    """Whether a pandas index is meant to be matched with `names`, and does not merely count."""
    return mention(index, names) or not is_numbering(index)


def is_numbering(labels: Any, first: int = 0) -> bool:
    """Whether `labels` are 0, 1, 2, ...: what pandas puts where nobody gave any."""
    array = np.asarray(labels) if hasattr(labels, "dtype") else np.fromiter(labels, object)
    whole = array.dtype.kind in "iu" or all(type(label) is int for label in array)
    return whole and np.array_equal(array, np.arange(first, first + len(array)))


def pandas_index(value: Any) -> Any:
    return value.index if hasattr(value, "iloc") else None


def require_same_index(indexes: Mapping[str, Any]) -> None:
    """Rows are matched by position, which pandas users do not expect if their indexes differ."""
    present = [(name, index) for name, index in indexes.items() if index is not None]
    for (first, ours), (other, theirs) in itertools.pairwise(present):
        if len(ours) == len(theirs) and not ours.equals(theirs):
            for row, (a, b) in enumerate(zip(ours, theirs, strict=True)):
                if _differ(a, b):
                    raise RowLabelError(other, first, row, f"{a!r} and {b!r}")


def _differ(a: Any, b: Any) -> bool:
    missing = [is_missing(label) or label != label for label in (a, b)]
    return not all(missing) if any(missing) else bool(a != b)
