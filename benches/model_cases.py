"""Benchmark problems for the other losses and for groups, with an outside check of answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cases
import numpy as np
import scipy.sparse as sp
from contestants import TWEEDIE_POWER
from scipy.special import expit, softmax


@dataclass(frozen=True)
class Problem:
    x: Any
    # Class numbers for "multinomial", (time, event) for "cox", n × K for several responses.
    y: Any
    family: str
    alpha: float
    offset: Any = None
    # A group number per column, in runs.
    groups: Any = None
    # Whether a column's K slopes enter and leave together.
    grouped: bool = False
    lambdas: Any = None

    @property
    def outputs(self) -> int:
        if self.family == "multinomial":
            return int(self.y.max()) + 1
        return self.y.shape[1] if self.family == "gaussian" and self.y.ndim == 2 else 1

    @property
    def model(self) -> dict[str, Any]:
        """What a contestant must know besides x, y, α and λ."""
        return {name: getattr(self, name) for name in ("family", "grouped", "offset", "groups")}

    def suits(self, solver: str) -> bool:
        """Whether the solver fits this very problem; glum is too slow to race on many columns."""
        return {
            "elnet_rs": True,
            "glmnet": self.groups is None and self.family != "tweedie",
            "adelie": self.family not in ("gamma", "tweedie")
            and (self.outputs == 1 or (self.grouped and self.alpha == 1)),
            "glum": self.family in ("binomial", "poisson", "gamma", "tweedie")
            and self.groups is None
            and self.x.shape[1] < 1000,
        }.get(solver, False)

    def kkt(self, coefficients: Any) -> float:
        """The worst KKT violation of (p + 1) × K × L coefficients, over its threshold."""
        coefficients = coefficients.reshape(len(coefficients), self.outputs, -1)
        worst = []
        for lam, fit in zip(self.lambdas, np.moveaxis(coefficients, -1, 0), strict=True):
            slopes, residuals = fit[1:], self._residuals(fit[0] + self.x @ fit[1:])
            size, weight = self._blocks(slopes)
            l1 = lam * self.alpha * weight
            pull = self.x.T @ residuals - lam * (1 - self.alpha) * weight * slopes
            moving = self._blocks(pull - l1 * slopes / np.where(size > 0, size, 1))[0]
            resting = np.maximum(self._blocks(pull)[0] - l1, 0)
            worst.append((np.where(size > 0, moving, resting) / l1).max())
            worst.append(np.abs(residuals.sum(0)).max() / np.min(l1))
        return float(np.max(worst))

    def lambda_max(self) -> float:
        eta = np.zeros((len(self.y), 1)) + self._null_intercepts()
        size, weight = self._blocks(self.x.T @ self._residuals(eta))
        return float((size / weight).max() / self.alpha)

    def _null_intercepts(self) -> Any:
        match self.family:
            case "gaussian":
                return self.y.mean(0)
            case "binomial":
                return np.log(self.y.mean() / (1 - self.y.mean()))
            case "multinomial":
                return np.log(np.bincount(self.y.astype(int)))
            case "cox":
                return 0.0
        # Only Poisson cases have an offset.
        return np.log(self.y.mean() / (1 if self.offset is None else np.exp(self.offset).mean()))

    def _residuals(self, eta: Any) -> Any:
        """Minus the derivative of the mean loss in η, which is n × K and lacks the offset."""
        y = self.y.reshape(len(eta), -1)
        eta = eta if self.offset is None else eta + self.offset[:, None]
        match self.family:
            case "gaussian":
                rows = y - eta
            case "binomial":
                rows = y - expit(eta)
            case "multinomial":
                rows = (y == np.arange(eta.shape[1])) - softmax(eta, axis=1)
            case "cox":
                rows = efron_residuals(y[:, 0], y[:, 1], eta[:, 0])[:, None]
            case _:
                power = {"poisson": 1, "gamma": 2, "tweedie": TWEEDIE_POWER}[self.family]
                rows = np.exp((1 - power) * eta) * (y - np.exp(eta))
        return rows / len(eta)

    def _blocks(self, values: Any) -> tuple[Any, Any]:
        """For p × K values: the length of each entry's block, and that block's weight."""
        if self.groups is not None:
            lengths = np.sqrt(np.bincount(self.groups, (values**2).sum(1)))
            return lengths[self.groups, None], np.sqrt(np.bincount(self.groups))[self.groups, None]
        return np.linalg.norm(values, axis=1, keepdims=True) if self.grouped else abs(values), 1.0


def efron_residuals(time: Any, event: Any, eta: Any) -> Any:
    at, risk = np.unique(time, return_inverse=True)[1], np.exp(eta - eta.max())
    # One entry for each event: its time, and the share of the events tied with it that have gone.
    when, tied = np.sort(at[event > 0]), np.bincount(at, event)
    gone = (np.arange(len(when)) - np.searchsorted(when, when)) / tied[when]
    alive = np.bincount(at, risk)[::-1].cumsum()[::-1]
    step = 1 / (alive[when] - gone * np.bincount(at, risk * event)[when])
    whole, spared = (np.bincount(when, part, len(tied)) for part in (step, gone * step))
    return event - risk * (whole.cumsum()[at] - event * spared[at])


@dataclass(frozen=True)
class Case:
    raw: Callable[[], Problem]

    def build(self) -> Problem:
        """Standardises x in place (sparse x is only scaled), and lays out glmnet's 100 λ."""
        problem = self.raw()
        x, (n, p) = problem.x, problem.x.shape
        if sp.issparse(x):
            sd = np.sqrt(np.ravel(x.power(2).mean(0)) - np.ravel(x.mean(0)) ** 2)
            x = (x @ sp.diags(1 / sd)).tocsc().sorted_indices()
        else:
            x = np.asfortranarray(x)
            for column in x.T:
                column[:] = (column - column.mean()) / column.std()
        problem = replace(problem, x=x)
        grid = np.geomspace(1, 1e-2 if n < p else 1e-4, 100)
        return replace(problem, lambdas=problem.lambda_max() * grid)


def simulated(family: str, n: int, p: int, rho: float, seed: int, kind: str = "equi") -> Problem:
    x, signal = cases.gaussian(n, p, rho, seed, kind=kind)
    rng, eta = np.random.default_rng(seed), (signal - signal.mean()) / signal.std()
    y = {
        "binomial": lambda: 1.0 * (rng.random(n) < expit(2 * eta)),
        "poisson": lambda: 1.0 * rng.poisson(np.exp(0.7 * eta)),
        "cox": lambda: np.c_[rng.exponential(np.exp(-eta)), rng.random(n) < 0.7],
    }[family]()
    return Problem(x, y, family, 0.5)


def in_groups(n: int, p: int, size: int, seed: int) -> Problem:
    """Eight groups of neighbouring columns matter."""
    x, rng = cases.gaussian(n, p, 0.5, seed, kind="ar")[0], np.random.default_rng(seed)
    signal = x[:, : 8 * size] @ rng.standard_normal(8 * size)
    y = signal / signal.std() + rng.standard_normal(n) / 3
    return Problem(x, y, "gaussian", 1.0, groups=np.arange(p) // size)


def real(
    family: str,
    alpha: float,
    file: Path,
    recode: Callable[[Any], Any] = np.asarray,
    groups: bool = False,
    grouped: bool = False,
) -> Problem:
    x, y = cases.load(file)
    with np.load(file) as parts:
        labels = np.unique(parts["groups"], return_inverse=True)[1] if groups else None
    return Problem(x, 1.0 * recode(y), family, alpha, groups=labels, grouped=grouped)


def claims(family: str, file: Path) -> Problem:
    """Counts with their exposure, the sizes of the claims that there were, or the cost of all."""
    x, counts = cases.load(file)
    with np.load(file) as parts:
        exposure, cost = parts["exposure"], parts["cost"] / 1000
    if family == "poisson":
        return Problem(x, counts, family, 0.5, offset=np.log(exposure))
    rows = cost > 0 if family == "gamma" else slice(None)
    return Problem(x[rows], cost[rows], family, 0.5)


# name: (the file that it needs, if any; how to make it). Times are shifted, as glmnet refuses 0.
Recipes = dict[str, tuple[str | None, Callable[..., Problem]]]
LOSSES: Recipes = {
    "leukemia-bin": ("leukemia", partial(real, "binomial", 1.0)),
    "spam": ("spam", partial(real, "binomial", 0.5)),
    "adult": ("adult", partial(real, "binomial", 1.0)),
    "we8there-bin": ("we8there", partial(real, "binomial", 0.5, recode=lambda stars: stars > 3)),
    "reviews-bin": ("reviews", partial(real, "binomial", 0.5)),
    "wide-bin": (None, partial(simulated, "binomial", 200, 50000, 0.5, 21)),
    "tall-bin": (None, partial(simulated, "binomial", 100000, 200, 0.5, 22)),
    "square-bin": (None, partial(simulated, "binomial", 2000, 5000, 0.5, 23, "ar")),
    "car-poisson": ("car", partial(claims, "poisson")),
    "wide-poisson": (None, partial(simulated, "poisson", 500, 5000, 0.3, 24)),
    "car-gamma": ("car", partial(claims, "gamma")),
    "car-tweedie": ("car", partial(claims, "tweedie")),
}
STRUCTURES: Recipes = {
    "chop": ("chop", partial(real, "cox", 0.5, recode=partial(np.add, [1e-3, 0]))),
    "flchain": ("flchain", partial(real, "cox", 1.0, recode=partial(np.add, [1, 0]))),
    "khan": ("khan", partial(real, "multinomial", 0.5)),
    "dna": ("dna", partial(real, "multinomial", 1.0)),
    "dna-grouped": ("dna", partial(real, "multinomial", 1.0, grouped=True)),
    "yeast": ("yeast", partial(real, "gaussian", 1.0, grouped=True)),
    "bardet": ("bardet", partial(real, "gaussian", 1.0, groups=True)),
    "adult-groups": ("adult", partial(real, "binomial", 1.0, groups=True)),
    "wide-groups": (None, partial(in_groups, 500, 10000, 10, 25)),
}


def available(folder: Path | None, recipes: Recipes = LOSSES | STRUCTURES) -> dict[str, Case]:
    """The simulated cases, and the real ones whose file is in `folder`."""
    found = {}
    for name, (stem, make) in recipes.items():
        if stem is None:
            found[name] = Case(make)
        elif folder and (file := folder / f"{stem}.npz").exists():
            found[name] = Case(partial(make, file))
    return found
