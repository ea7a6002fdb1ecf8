"""Immutable results, and the versioned form in which they are pickled."""

import dataclasses
from typing import Any, Self

import numpy as np

# Raise this when the stored fields of any class change, and convert older states in `unpack`.
FORMAT_VERSION = 2
# By format and class, the fields that it added, with their values for an object stored before it.
_ADDED: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "_Linear": {
            "_family": '{"name": "gaussian"}',
            "_levels": {},
            "_outcomes": None,
            "_needs_offset": False,
            "_strata": (),
            "_baseline": None,
        },
        "ElnetFit": {"relax": 0.0, "_groups": None, "_marks": ()},
        "ElnetCV": {"maximised": False, "_settings": {}, "_shares": (0.0,), "_others": {}},
    },
}
_HOLDS_ARRAYS = (np.ndarray, tuple)


def pack(fields: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "fields": fields}


def unpack(state: dict[str, Any], kind: type = object) -> dict[str, Any]:
    """The fields of an object of that `kind`, in the current format."""
    if state["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"this object was stored in format {state['format_version']}, but this elnet_rs reads "
            f"formats up to {FORMAT_VERSION}: upgrade it"
        )
    fields = dict(state["fields"])
    for version in range(state["format_version"] + 1, FORMAT_VERSION + 1):
        for base in kind.__mro__:
            fields |= _ADDED[version].get(base.__name__, {})
    if state["format_version"] == 1 and "message" in fields:
        # Not every console can print its Greek.
        fields["message"] = fields["message"].replace(chr(0x3BB), "lambda")
    if state["format_version"] == 1 and "correction" in fields:
        # The correction always went the whole way.
        fields["correction_share"] = np.full(len(fields["lambdas"]), float(fields["correction"]))
        fields["relaxed"] = np.zeros(len(fields["lambdas"]), bool)
    return fields


def frozen(value: Any) -> Any:
    """`value`, with its arrays read-only, and aligned as the core needs: unpickled ones may not be."""
    if isinstance(value, np.ndarray):
        value = value if value.flags.aligned else value.copy(order="A")
        # By position, as the keyword `write` would double the time.
        value.setflags(False)
    elif isinstance(value, tuple) and value and isinstance(value[0], _HOLDS_ARRAYS):
        return tuple(map(frozen, value))
    return value


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Stored:
    """A frozen dataclass of plain values and read-only arrays. Only its fields are pickled."""

    @classmethod
    def _of(cls, fields: dict[str, Any]) -> Self:
        """From all of its fields. `__init__` sets them one by one, in a tenth of a small fit's time."""
        made = object.__new__(cls)
        vars(made).update(fields)
        made.__post_init__()
        return made

    def __post_init__(self) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if isinstance(value, _HOLDS_ARRAYS):
                fields[name] = frozen(value)

    def __getstate__(self) -> dict[str, Any]:
        return pack({field.name: getattr(self, field.name) for field in dataclasses.fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack(state, type(self)))
        self.__post_init__()
