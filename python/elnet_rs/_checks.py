"""Checks of single arguments."""

import numbers
from typing import Any

import numpy as np


def number(value: Any, name: str) -> float:
    """One real number. Its range is for the core to check."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be one number, not {value!r}")
    return float(value)


def count(value: Any, name: str, least: int, most: int = 2**62) -> int:
    """A whole number within limits."""
    if isinstance(value, bool) or not number(value, name).is_integer():
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= value <= most:
        limit = f"at least {least}" if value < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {limit}, not {value!r}")
    return int(value)


def flag(value: Any, name: str, *words: str) -> Any:
    """True, False or one of `words`."""
    if type(value) is bool or (isinstance(value, str) and value in words):
        return value
    if isinstance(value, (np.bool_, numbers.Integral)) and value in (0, 1):
        return bool(value)
    allowed = ", ".join([*map(repr, words), "True or False"])
    raise ValueError(f"{name} must be {allowed}, not {value!r}")


def word(value: Any, name: str, *words: str) -> str:
    """One of `words`."""
    if not (isinstance(value, str) and value in words):
        raise ValueError(f"{name} must be one of {words}, not {value!r}")
    return value


def mix(alpha: Any, name: str = "alpha") -> float:
    """The share of the lasso in the penalty."""
    if not 0 <= number(alpha, name) <= 1:
        raise ValueError(f"{name} must be between 0 (ridge) and 1 (lasso), not {alpha}")
    return float(alpha)
