"""Errors in the input that keep their argument, row and column as fields.

Code that knows more than the place that raised one (the argument's public name, the names of the
columns, where a block of rows begins) amends the fields, and the message follows.
"""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, repr=False)
class InputError(Exception):
    """Users catch its subclasses as the `ValueError` or `TypeError` that they are."""

    argument: str

    def __post_init__(self) -> None:
        self.args = (self.message(),)

    def message(self) -> str:
        raise NotImplementedError

    def amend(self, **fields: Any) -> None:
        vars(self).update(fields)
        self.args = (self.message(),)

    def moved_down(self, rows: int) -> InputError:
        """A copy, for a block that has `rows` rows before it."""
        moved = copy.copy(self)
        if (row := vars(self).get("row")) is not None:
            moved.amend(row=row + rows)
        return moved

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), dataclasses.astuple(self), vars(self)


@dataclass(eq=False, repr=False)
class _Located(InputError):
    """Reads as: x | has the value NaN | at row 7, column 2 ('c') | , but must be finite."""

    finding: str
    remark: str = ""
    row: int | None = None
    column: int | None = None
    column_name: str | None = None

    def message(self) -> str:
        axes = {"row": self.row, "column": self.column}
        place = ", ".join(f"{axis} {at}" for axis, at in axes.items() if at is not None)
        name = "" if self.column_name is None else f" ({self.column_name!r})"
        return f"{self.argument} {self.finding}{place and ' at '}{place}{name}{self.remark}"


class InputValueError(_Located, ValueError):
    """A value that is not allowed where it stands."""


class InputTypeError(_Located, TypeError):
    """Something other than a number."""


class NumberAsTextError(InputTypeError):
    """Text such as "1.5". Any other bad cell says more: it may be what made text of the column."""


def to_report(earlier: InputError | None, later: InputError) -> InputError:
    """Which of the faults in two blocks of rows the user should see."""
    says_more = isinstance(earlier, NumberAsTextError) and type(later) is InputTypeError
    return later if earlier is None or says_more else earlier


@dataclass(eq=False, repr=False)
class LengthError(InputError, ValueError):
    """An argument that is not as long as x has rows, or columns."""

    found: int
    expected: int
    unit: str = "rows"
    reference: str = "x"

    def message(self) -> str:
        return (
            f"{self.argument} has length {self.found}, "
            f"but {self.reference} has {self.expected} {self.unit}"
        )


@dataclass(eq=False, repr=False)
class RowLabelError(InputError, ValueError):
    """Two arguments whose pandas indexes disagree."""

    reference: str
    row: int
    labels: str

    def message(self) -> str:
        return (
            f"the indexes of {self.reference} and {self.argument} disagree, first at row "
            f"{self.row} ({self.labels}): align them, or pass {self.argument}.values to match rows "
            "by position"
        )


class reworded:
    """Lets errors that speak of x, and of its columns by number, use the caller's names instead.

    `others` renames other arguments. This is a class because a generator would take a tenth of the
    time of predicting one row.
    """

    def __init__(self, names: Sequence[str] | None, x: str = "x", **others: str) -> None:
        self._names, self._arguments = names, {"x": x, **others}

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, InputError):
            return
        fields = vars(error)
        for field in fields.keys() & {"argument", "reference"}:
            error.amend(**{field: self._arguments.get(fields[field], fields[field])})
        if self._names and fields.get("column") is not None and fields["column_name"] is None:
            error.amend(column_name=self._names[fields["column"]])
