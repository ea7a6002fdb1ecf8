"""The losses that a fit can minimise. The core holds their mathematics; here they have names."""

import dataclasses
import functools
import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from ._checks import flag, number
from ._stored import Stored


@dataclass(frozen=True, repr=False)
class Family(Stored):
    """A loss, as `fit.family` reports it. One without parameters is asked for by its name alone.

    Attributes:
        name: `"gaussian"`, `"binomial"`, `"poisson"`, `"gamma"`, `"tweedie"`, `"huber"`,
            `"multinomial"` or `"cox"`.
    """

    name: str

    @functools.cached_property
    def _json(self) -> str:
        """The form that the core reads."""
        return json.dumps(dataclasses.asdict(self))

    @property
    def _is_binary(self) -> bool:
        return self.name in _BINARY

    @property
    def _classifies(self) -> bool:
        return self._is_binary or self.name == "multinomial"

    @property
    def _has_units(self) -> bool:
        """Whether the linear predictor is the mean itself, in the units of y."""
        return self.name in ("gaussian", "huber")

    def __repr__(self) -> str:
        _, *parameters = dataclasses.asdict(self).items()
        listed = ", ".join(f"{name}={value!r}" for name, value in parameters)
        return f"{type(self).__name__}({listed or repr(self.name)})"


@dataclass(frozen=True, repr=False)
class Tweedie(Family):
    """Tweedie's compound Poisson loss with the log link, for amounts that are often exactly 0.

    Attributes:
        power: That of the mean in the variance: above 1 (Poisson) and below 2 (Gamma).
    """

    name: str = field(default="tweedie", init=False)
    power: float

    def __post_init__(self) -> None:
        if not 1 < number(self.power, "power") < 2:
            raise ValueError(
                f"power must lie between 1 and 2, not {self.power}. For those two, use "
                "family='poisson' and family='gamma'"
            )
        vars(self)["power"] = float(self.power)


@dataclass(frozen=True, repr=False)
class Huber(Family):
    """Huber's loss: squared error for small residuals, and absolute error for outliers.

    Attributes:
        delta: The residual at which the one turns into the other, in the units of y. By default it
            is 1.345 times a robust spread of held-out residuals, from a short cross-validation;
            `fit.family.delta` reports it.
    """

    name: str = field(default="huber", init=False)
    delta: float | None = None

    def __post_init__(self) -> None:
        if self.delta is None:
            return
        if not 0 < number(self.delta, "delta") < math.inf:
            raise ValueError(f"delta must be positive and finite, not {self.delta}")
        vars(self)["delta"] = float(self.delta)


@dataclass(frozen=True, repr=False)
class Multinomial(Family):
    """The loss of several classes, each with slopes of its own.

    Attributes:
        grouped: Whether a column's slopes for all classes enter and leave together.
    """

    name: str = field(default="multinomial", init=False)
    grouped: bool = False

    def __post_init__(self) -> None:
        vars(self)["grouped"] = flag(self.grouped, "grouped")


@dataclass(frozen=True, repr=False)
class Cox(Family):
    """Cox's proportional hazards, for times that may be censored.

    Attributes:
        ties: How events at the same time are treated, in the fit, its score and its baseline.
    """

    name: str = field(default="cox", init=False)
    ties: Literal["efron", "breslow"] = "efron"

    def __post_init__(self) -> None:
        if not (isinstance(self.ties, str) and self.ties in ("efron", "breslow")):
            raise ValueError(f"ties must be 'efron' or 'breslow', not {self.ties!r}")


# A family that the core has learnt needs one line here: its class, if it has parameters.
_KINDS: dict[str, type[Any] | None] = {
    "gaussian": None,
    "binomial": None,
    "poisson": None,
    "gamma": None,
    "tweedie": Tweedie,
    "huber": Huber,
    "multinomial": Multinomial,
    "cox": Cox,
}
_BINARY = {"binomial"}


@functools.lru_cache(64)
def from_json(text: str) -> Family:
    parameters = json.loads(text)
    kind = _KINDS[name := parameters.pop("name")]
    return Family(name) if kind is None else kind(**parameters)


@functools.cache
def _named(name: str) -> Family:
    try:
        return from_json(json.dumps({"name": name}))
    except TypeError:
        kind: Any = _KINDS[name]
        needed = ", ".join(each.name for each in dataclasses.fields(kind)[1:])
        raise ValueError(
            f"family={name!r} has no default {needed}: pass elnet_rs.{kind.__name__}({needed})"
        ) from None


def resolve(family: Any) -> Family:
    """The user's `family`, as an object."""
    if isinstance(family, Family) and type(family) is not Family:
        return family
    name = family.name if isinstance(family, Family) else family
    if not (isinstance(name, str) and name in _KINDS):
        raise ValueError(
            f"family must be one of {tuple(_KINDS)}, or an object such as elnet_rs.Tweedie(1.5), "
            f"not {family!r}"
        )
    return _named(name)


GAUSSIAN = resolve("gaussian")
