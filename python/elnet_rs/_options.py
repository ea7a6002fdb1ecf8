"""The choice of solver."""

import math
from dataclasses import dataclass
from typing import Literal

from ._checks import count, flag, number
from ._stored import Stored

SOLVERS = ("auto", "lars", "dal")
EPS = 1e-7
MEMORY_BUDGET = 2**30


@dataclass(frozen=True)
class Options(Stored):
    """A solver with its settings, as made by the `en_options_*` functions."""

    solver: Literal["auto", "lars", "dal"]
    eps: float
    memory_budget: int
    maxit: int = 1
    use_gram: bool | None = None
    eta_mult: float = 2.0
    eta_start: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.solver, str) and self.solver in SOLVERS):
            raise ValueError(f"solver must be one of {SOLVERS}, not {self.solver!r}")
        for name in ("eps", "eta_mult", "eta_start"):
            value = getattr(self, name)
            if (name, value) != ("eta_start", None) and not 0 < number(value, name) < math.inf:
                raise ValueError(f"{name} must be positive and finite, not {value}")
        if self.eta_mult < 1:
            raise ValueError(f"eta_mult must be at least 1, not {self.eta_mult}")
        if self.use_gram is not None:
            vars(self)["use_gram"] = flag(self.use_gram, "use_gram")
        vars(self)["maxit"] = count(self.maxit, "maxit", 1)
        vars(self)["memory_budget"] = count(self.memory_budget, "memory_budget", 0)


def en_options_auto(
    eps: float = EPS, maxit: int = 100_000, *, memory_budget: int = MEMORY_BUDGET
) -> Options:
    """The default solver: block active-set Newton, or coordinate descent where that costs less.

    Args:
        eps: A λ is solved when its `optimality` is at most this.
        maxit: The most Newton rounds for one λ.
        memory_budget: The largest Gram matrix, factor or copy of columns to build, in bytes.
            Beyond it the solver works from x alone.
    """
    return Options("auto", eps, memory_budget, maxit)


def en_options_aug_lars(
    use_gram: bool | Literal["auto"] = "auto",
    eps: float = EPS,
    *,
    memory_budget: int = MEMORY_BUDGET,
) -> Options:
    """Augmented LARS: finite, and needs neither a starting point nor an iteration limit.

    Args:
        use_gram: Whether to work from a Gram matrix (within the memory budget) or from the rows
            of x. `"auto"` decides by the shape of the problem.
        eps: A λ is solved when its `optimality` is at most this.
        memory_budget: As for `en_options_auto`.
    """
    choice = flag(use_gram, "use_gram", "auto")
    return Options("lars", eps, memory_budget, use_gram=None if choice == "auto" else choice)


def en_options_dal(
    maxit: int = 100,
    eps: float = EPS,
    eta_mult: float = 2,
    eta_start: float | None = None,
    *,
    memory_budget: int = MEMORY_BUDGET,
) -> Options:
    """The Dual Augmented Lagrangian method.

    Args:
        maxit: The most outer steps for one λ.
        eps: A λ is solved when its `optimality` is at most this.
        eta_mult: What the step size is multiplied by after each outer step.
        eta_start: The first step size at each λ. It has no units; the default is λ_max / λ.
        memory_budget: As for `en_options_auto`.
    """
    return Options("dal", eps, memory_budget, maxit, eta_mult=eta_mult, eta_start=eta_start)


DEFAULT = en_options_auto()


def resolve(options: Options | None) -> Options:
    if not (options is None or isinstance(options, Options)):
        raise TypeError(
            "options must come from en_options_auto(), en_options_aug_lars() or "
            f"en_options_dal(), not {options!r}"
        )
    return options or DEFAULT
