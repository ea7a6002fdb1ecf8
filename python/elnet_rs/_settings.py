"""The settings that every kind of fit shares, apart from its rows and its λ."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from . import _core, _families, _per_column, _relax
from ._arrays import Floats
from ._checks import count, flag
from ._families import GAUSSIAN, Family
from ._options import DEFAULT, Options, resolve
from ._per_column import Columns, Groups

PER_COLUMN = {"penalty_factor": 1.0, "lower": -np.inf, "upper": np.inf}


# Never changed, but not frozen: that would cost a twentieth of a small fit's time.
@dataclass(eq=False)
class Settings:
    """The keywords of `elnet` of the same names, checked. The defaults are the plain problem."""

    intercept: bool = True
    standardize: bool | Literal["x"] = False
    # `None` leaves it to `for_outputs`.
    correction: bool | Literal["full"] | None = False
    penalty_factor: Any = None
    lower: Any = None
    upper: Any = None
    options: Options = DEFAULT
    max_nonzero: int | None = None
    residuals: bool = False
    threads: int | None = None
    progress: bool | None = False
    family: Family = GAUSSIAN
    feature_groups: Any = None
    # The shares to try.
    relax: tuple[float, ...] = _relax.NOT_RELAXED

    def __post_init__(self) -> None:
        self.options, self.family = resolve(self.options), _families.resolve(self.family)
        self.intercept = flag(self.intercept, "intercept")
        self.standardize = flag(self.standardize, "standardize", "x")
        self.residuals = flag(self.residuals, "residuals")
        self.relax = _relax.shares(self.relax)
        if self.correction is not None:
            self.correction = flag(self.correction, "correction", "full")
        if self.max_nonzero is not None:
            self.max_nonzero = count(self.max_nonzero, "max_nonzero", 0)
        if self.progress is not None:
            self.progress = flag(self.progress, "progress")
        if self.threads is not None:
            self.threads = count(self.threads, "threads", 1)

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> Settings:
        """The settings among the `locals()` of a public function."""
        return Settings(*map(arguments.get, _DEFAULTS, _DEFAULTS.values(), strict=False))

    def is_plain(self, n_outputs: int) -> bool:
        """Whether the problem is that of one Gaussian response, without groups."""
        return self.family is GAUSSIAN and n_outputs == 1 and self.feature_groups is None

    def for_outputs(self, n_outputs: int) -> Settings:
        """These settings with the correction decided, which takes knowing y."""
        applies = self.is_plain(n_outputs) and not any(self.relax)
        if self.correction and not applies:
            raise ValueError(
                "correction applies to one Gaussian response, without feature_groups or relax: "
                "leave it out"
            )
        if self.correction is not None:
            return self
        # `replace` would check everything again, which takes a tenth of a small fit's time.
        decided = object.__new__(Settings)
        vars(decided).update(vars(self), correction=applies)
        return decided

    def builder(
        self, columns: Columns, groups: Groups | None, runtime: _core.Runtime
    ) -> _core.Builder:
        """The core's form of these settings. `groups` are `feature_groups`, read already."""
        factors, lower, upper = self.per_column(columns).values()
        standardize = bool(self.standardize), self.standardize is True
        family = None if self.family is GAUSSIAN else self.family._json
        codes = None if groups is None else _per_column.group_codes(groups)
        return _core.Builder(
            self.intercept, standardize, factors, lower, upper, runtime, family, codes
        )

    def keywords(self, columns: Columns, groups: Groups | None) -> dict[str, Any]:
        """These settings as keywords of `elnet`, holding none of the user's own arrays."""
        given: dict[str, Any] = {**self.per_column(columns), "feature_groups": groups}
        return vars(self) | {
            name: None if values is None else _per_column.lasting(values, columns)
            for name, values in given.items()
        }

    def per_column(self, columns: Columns) -> dict[str, Floats | None]:
        """The factors and the bounds, with one number for each column of x."""
        return {
            name: _per_column.numbers(getattr(self, name), name, default, columns)
            for name, default in PER_COLUMN.items()
        }


_DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(Settings)}
