"""An outside judge of fits for every family, from the definitions alone and in extended precision.

`coefficients` always belong to one λ: p + 1 values or (p + 1) × K, with the intercepts in row 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from hard_cases import MAX_CANCELLATION, ROUNDING, TOLERANCE, _centred, _filled
from scipy.optimize import brentq, minimize

# Exponents stop here, far beyond any answer that could be right, so that squares stay finite.
LARGEST_EXPONENT = np.log(np.finfo(np.longdouble).max) / 3


@dataclass(frozen=True, eq=False)
class Problem:
    """The arguments of `elnet`, with x dense and the family's parameters spelled out."""

    x: Any
    y: Any
    alpha: float
    family: str = "gaussian"
    weights: Any = None
    offset: Any = None
    intercept: bool = True
    penalty_factor: Any = None
    lower: Any = None
    upper: Any = None
    standardize: Any = False
    feature_groups: Any = None  # a label per column
    strata: Any = None
    power: float = 1.5
    delta: float = 1.0
    grouped: bool = False
    ties: str = "efron"

    @property
    def joins_outputs(self):
        """Whether the K slopes of a column form a group."""
        return self.grouped or (self.family == "gaussian" and np.size(self.y) > len(self.y))


class Judge:
    def __init__(self, problem):
        self.problem, family = problem, problem.family
        self.n, p = np.shape(problem.x)
        w = _filled(problem.weights, 1, self.n)
        rows = w > 0
        self.w, self.x = w[rows], np.asarray(problem.x, np.longdouble)[rows]
        self.y = _response(problem)[rows]
        self.k = 1 if family == "cox" else self.y.shape[1]
        offset = np.zeros(self.n) if problem.offset is None else problem.offset
        self.offset = np.asarray(offset, np.longdouble).reshape(self.n, -1)[rows]
        self.intercept = problem.intercept and family != "cox"
        self.centred = _centred(self.x, self.w, self.intercept or family == "cox")[0]
        self.lower = _filled(problem.lower, -np.inf, p)[:, None]
        self.upper = _filled(problem.upper, np.inf, p)[:, None]
        if family == "cox":
            strata = np.zeros(self.n) if problem.strata is None else np.asarray(problem.strata)
            self.risk_sets = _risk_sets(self.y, self.w, strata[rows], problem.ties)

        # Each slope belongs to a block, whose length is penalised with a weight of `factor`.
        labels = np.arange(p) if problem.feature_groups is None else problem.feature_groups
        _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        scale = self._spread(self.x, True) if problem.standardize else np.ones(p)
        factor = _filled(problem.penalty_factor, 1, p) * np.sqrt(sizes[group])
        self.excluded = np.isinf(factor)
        self.factor = np.where(self.excluded | (scale == 0), 0, factor)[:, None]
        self.scale = np.where(scale > 0, scale, 1)[:, None]
        group = np.where(scale > 0, group, p + np.arange(p))
        self.block = self.k * group[:, None] + np.arange(self.k) * (not problem.joins_outputs)
        self.y_scale = 1
        if problem.standardize is True and family == "huber":
            self.y_scale = problem.delta / 1.345
        elif problem.standardize is True and family == "gaussian":
            spreads = self._spread(self.y - self.offset, self.intercept)
            self.y_scale = np.sqrt(np.mean(spreads**2)) or 1

    def fault(self, lam, coefficients):
        """What is wrong with the coefficients; None if nothing."""
        b0, slopes = self._split(coefficients)
        if not np.isfinite(coefficients).all():
            return "a coefficient is not finite"
        if ((slopes < self.lower) | (slopes > self.upper)).any():
            return "a slope is out of bounds"
        if slopes[self.excluded].any() or (b0.any() and not self.intercept):
            return "a coefficient that is left out is not 0"
        if not (error := self.kkt(lam, coefficients)) <= TOLERANCE:
            return f"the KKT error is {error:.3g}"
        if self.problem.family == "multinomial":
            unbounded = np.isinf(self.lower[:, 0]) & np.isinf(self.upper[:, 0])
            free = lam * self.factor[:, 0] == 0
            rows = np.r_[[b0], slopes[unbounded & free]]
            if (abs(rows.sum(1)) > TOLERANCE * abs(rows).sum(1) + ROUNDING).any():
                return "unpenalised coefficients do not sum to 0 over the classes"
            rows = slopes[unbounded & ~free]
            off_centre = abs(np.median(rows, axis=1)) > TOLERANCE * abs(rows).sum(1)
            if self.problem.alpha == 1 and not self.problem.grouped and off_centre.any():
                return "a column's slopes do not have median 0"
        return None

    def kkt(self, lam, coefficients):
        """The largest violation, less the rounding floor, over the yardstick of its block.

        Rounding moves a row's derivative by a share of its two terms, and by its curvature times a
        share of the terms of η. The floor is the most that this can move the gradient.
        """
        b0, slopes = self._split(coefficients)
        _, derivative, terms, curvature = self.loss(self.eta(coefficients))
        unit = self.null_size if self.problem.family in ("gaussian", "huber") else 1
        size = np.minimum(abs(b0) + abs(self.x) @ abs(slopes), MAX_CANCELLATION * unit)
        size = (size + abs(self.offset)).max(
            axis=None if self.problem.family == "cox" else 1, keepdims=True
        )
        noise = ROUNDING * self._size(terms + curvature * size).max()

        (l1, l2), b = self._penalties(lam), self.scale * slopes
        pull = self.pull(derivative) - l2 * b
        resting = self.length(b) == 0
        towards = np.where(resting, pull, b)
        reach = np.where(resting, np.minimum(l1, self.length(pull)), l1)
        off = pull - reach * _ratio(towards, self.length(towards))
        off = np.where(slopes <= self.lower * (1 - ROUNDING), np.maximum(off, 0), off)
        off = np.where(slopes >= self.upper * (1 - ROUNDING), np.minimum(off, 0), off)
        x_size = self.length(self._size(self.centred)[:, None] / self.scale + 0 * b)
        excess = self.length(off) - x_size * noise - ROUNDING * (l1 + l2 * self.length(b))
        yardstick = np.minimum(np.where(l1 > 0, l1, np.inf), x_size * self.null_size)
        excess, yardstick = excess[~self.excluded], yardstick[~self.excluded]

        if self.intercept:
            ones = np.sqrt(self.w.sum() / self.n)
            excess = np.append(excess, abs(self.w @ derivative).max() / self.n - ones * noise)
            yardstick = np.append(yardstick, l1[l1 > 0].min(initial=ones * self.null_size))
        wrong = ~(excess <= 0)
        with np.errstate(divide="ignore", over="ignore"):
            return float((excess[wrong] / yardstick[wrong]).max(initial=0))

    def objective(self, lam, coefficients):
        """Counted from the saturated model's loss, so that it is never negative."""
        (l1, l2), b = self._penalties(lam), self.scale * self._split(coefficients)[1]
        penalty = (l1 * _ratio(b**2, self.length(b)) + l2 * b**2 / 2).sum()
        return self.loss(self.eta(coefficients))[0] / self.n + penalty

    def gradient(self, lam, coefficients):
        """Of the objective, where it is smooth: (p + 1) × K."""
        (l1, l2), b = self._penalties(lam), self.scale * self._split(coefficients)[1]
        rows = self.w[:, None] * self.loss(self.eta(coefficients))[1] / self.n
        penalty = self.scale * (l1 * _ratio(b, self.length(b)) + l2 * b)
        return np.r_[[rows.sum(0) * self.intercept], self.x.T @ rows + penalty]

    def deviance_ratio(self, coefficients):
        deviance = 2 * self.loss(self.eta(coefficients))[0]
        return 1 - deviance / self.null_deviance if self.null_deviance > 0 else 0

    def eta(self, coefficients):
        b0, slopes = self._split(coefficients)
        return self.offset + b0 + self.x @ slopes

    def pull(self, derivative):
        """Minus the mean loss's gradient in the scaled slopes, on centred columns."""
        return -(self.centred.T * self.w) @ derivative / self.n / self.scale

    def length(self, values):
        """For p × K values, the length of each one's block."""
        squares = np.zeros(self.block.max() + 1, np.longdouble)
        np.add.at(squares, self.block, values**2)
        return np.sqrt(squares)[self.block]

    def loss(self, eta):
        """Half the deviance; then per row and unit weight its derivative in η, the size of the
        terms that make up the derivative, and its curvature."""
        y, family = self.y, self.problem.family
        if family == "cox":
            return _cox(eta[:, 0], self.w, y[:, -1], *self.risk_sets)
        if family in ("gaussian", "huber"):
            rows = _huber(y, eta, self.problem.delta if family == "huber" else np.inf)
        elif family == "binomial":
            both = _softmax(np.c_[y, 1 - y], np.c_[eta, 0 * eta])
            rows = both[0], *(part[:, :1] for part in both[1:])
        elif family == "multinomial":
            rows = _softmax(y, eta)
        else:
            rows = _tweedie(y, eta, {"poisson": 1, "gamma": 2}.get(family, self.problem.power))
        return (self.w @ rows[0]).sum(), *rows[1:]

    @cached_property
    def null(self):
        """The coefficients of the model of intercepts and offset."""
        null = np.zeros((self.x.shape[1] + 1, self.k), np.longdouble)
        null[0] = self._null_intercepts() if self.intercept else 0
        return null

    @cached_property
    def null_deviance(self):
        return 2 * self.loss(self.eta(self.null))[0]

    @cached_property
    def null_size(self):
        """The root mean square of the loss's derivative at the null model."""
        return np.sqrt(np.mean(self._size(self.loss(self.eta(self.null))[1]) ** 2))

    def _null_intercepts(self):
        y, w, offset, family = self.y, self.w, self.offset, self.problem.family

        def mean_loss(b0):
            value, derivative, *_ = self.loss(offset + b0)
            return float(value / w.sum()), (w @ derivative / w.sum()).astype(float)

        if family == "gaussian":
            return _centred(y - offset, w, True)[1]
        if family == "multinomial":
            b0 = minimize(mean_loss, np.log(w @ y).astype(float), jac=True, tol=1e-12).x
            return b0 - b0.mean()
        if family in ("huber", "binomial"):
            unit = self.problem.delta if family == "huber" else 100
            ends = float((y - offset).min() - unit), float((y - offset).max() + unit)
            return brentq(lambda b0: mean_loss(b0)[1][0], *ends, xtol=1e-16 * unit, maxiter=2000)
        q = {"poisson": 1, "gamma": 2}.get(family, self.problem.power)
        return np.log(w @ (y * _exp((1 - q) * offset)) / (w @ _exp((2 - q) * offset)))

    def _penalties(self, lam):
        alpha = self.problem.alpha
        return lam * alpha * self.factor, lam * (1 - alpha) * self.factor / self.y_scale

    def _split(self, coefficients):
        table = np.asarray(coefficients, np.longdouble).reshape(self.x.shape[1] + 1, self.k)
        return table[0], table[1:]

    def _size(self, columns):
        return np.sqrt(self.w @ columns**2 / self.n)

    def _spread(self, columns, centre):
        return np.sqrt(self.w @ _centred(columns, self.w, centre)[0] ** 2 / self.w.sum())


def _response(problem):
    y = np.asarray(problem.y)
    shares = y.dtype.kind in "biuf" and y.min() >= 0 and y.max() <= 1
    if problem.family == "multinomial":
        y = y[:, None] == np.unique(y)
    elif problem.family == "binomial" and not shares:
        y = y == np.unique(y)[1]
    return y.astype(np.longdouble).reshape(len(y), -1)


def _ratio(a, b):
    return a / np.where(b > 0, b, 1)


def _exp(a):
    return np.exp(np.minimum(a, LARGEST_EXPONENT))


def _log(a):
    """0 at 0, where every use multiplies it by 0."""
    return np.log(np.where(a > 0, a, 1))


def _log_shares(a):
    """The logarithm of each row's softmax."""
    a = a - a.max(1, keepdims=True)
    return a - np.log(np.exp(a).sum(1, keepdims=True))


def _huber(y, eta, delta):
    pull = np.clip(eta - y, -delta, delta)
    curved = abs(eta - y) <= 2 * delta  # wider than δ, as rounding may carry a row across
    return pull * (eta - y - pull / 2), pull, abs(pull) + curved * abs(y), curved


def _softmax(y, eta):
    logs = _log_shares(eta)
    share = np.exp(logs)
    return y * (_log(y) - logs), share - y, share + y, 2 * share * (1 - share)


def _tweedie(y, eta, q):
    """Poisson at q = 1, and Gamma at q = 2."""
    up, down = _exp((2 - q) * eta), y * _exp((1 - q) * eta)
    if q == 1:
        value = up - y - y * (eta - _log(y))
    elif q == 2:
        value = down - 1 + eta - _log(y)
    else:
        value = (up - y ** (2 - q)) / (2 - q) - (down - y ** (2 - q)) / (1 - q)
    return value, up - down, up + down, (2 - q) * up + (q - 1) * down


def _risk_sets(y, w, strata, ties):
    """For each event: the logarithm of each row's weight in its denominator, the mean weight of
    the events tied with it, and the logarithm of its denominator in the saturated model."""
    stop, event = y[:, -2], y[:, -1] > 0
    start = y[:, 0] if y.shape[1] == 3 else -np.inf
    time, same = stop[event, None], strata[event, None] == strata
    tied = same & event & (stop == time)
    count, total = tied.sum(1), tied @ w
    rank = np.tril(tied[:, event], -1).sum(1).astype(np.longdouble)
    gone = rank / count * (ties == "efron")
    weight = w * ((same & (start < time) & (time <= stop)) - gone[:, None] * tied)
    return np.where(weight > 0, _log(weight), -np.inf), total / count, np.log(total * (1 - gone))


def _cox(eta, w, event, log_weight, mass, saturated):
    logs, own = _log_shares(log_weight + eta), (np.arange(len(mass)), np.flatnonzero(event))
    share = np.exp(logs)
    log_denominator = log_weight[own] + eta[own[1]] - logs[own]
    value = mass @ (log_denominator - saturated) - (w * event) @ eta
    expected, curvature = mass @ share / w, 2 * mass @ (share * (1 - share)) / w
    return value, (expected - event)[:, None], (expected + event)[:, None], curvature[:, None]
