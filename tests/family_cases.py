"""Small, hard problems for every family, and the search for silent errors in their fits."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from family_judge import Judge, Problem
from hard_cases import DEEP
from scipy.optimize import minimize
from scipy.special import expit

EXCESS = 1e-7  # objective allowed above the minimum, as a share of the null deviance per row
SHORT = (0.5, 1e-1, 1e-3)  # shares of the λ at which the first slope enters
DEEPEST = (0.5, 1e-2, 1e-4, 1e-7, 1e-10)

MODELS = {
    "binomial": {"family": "binomial"},
    "poisson": {"family": "poisson"},
    "gamma": {"family": "gamma"},
    "tweedie": {"family": "tweedie"},
    "huber": {"family": "huber"},
    "multinomial": {"family": "multinomial"},
    "grouped_multinomial": {"family": "multinomial", "grouped": True},
    "multi_task": {"family": "gaussian"},
    "efron": {"family": "cox"},
    "breslow": {"family": "cox", "ties": "breslow"},
}
CLASSIFIERS = ("binomial", "multinomial", "grouped_multinomial")
COX = ("efron", "breslow")
ONE_OUTPUT = ("gaussian", "binomial", "poisson", "gamma", "tweedie", "huber", "efron")


@dataclass(frozen=True, eq=False)
class Case:
    problem: Problem
    shares: tuple = SHORT
    # Columns whose slopes run off to infinity wherever they are unpenalised.
    diverging: tuple = ()
    # Whether the gradient is too weak a test, so that the objective is compared too.
    flat: bool = False

    @cached_property
    def judge(self):
        return Judge(self.problem)

    @cached_property
    def lambdas(self):
        """`shares` of λ_max, ignoring bounds and the fit of unpenalised columns."""
        judge = self.judge
        pull = judge.length(judge.pull(judge.loss(judge.eta(judge.null))[1])).max(1)
        penalised = judge.factor[:, 0] > 0
        top = (pull[penalised] / judge.factor[penalised, 0]).max() / max(self.problem.alpha, 0.01)
        return float(top) * np.array(self.shares, float)

    @cached_property
    def solvable(self):
        """Per λ, whether a minimiser exists."""
        factors = self.judge.factor[list(self.diverging), 0]
        return np.array([not self.diverging or (lam * factors).any() for lam in self.lambdas])

    @cached_property
    def minima(self):
        return [least_objective(self.judge, lam) for lam in self.lambdas]

    def silent_error(self, coefficients, converged, deviance_ratio):
        """What is wrong at a λ that is marked as converged; None if nothing."""
        judge = self.judge
        for at in np.flatnonzero(converged):
            lam, fit = self.lambdas[at], coefficients[..., at]
            where = f"at {self.shares[at]:g} of lambda_max"
            if not self.solvable[at]:
                return f"{where}: there is no minimiser"
            if fault := judge.fault(lam, fit):
                return f"{where}: {fault}"
            if self.flat:
                excess = (judge.objective(lam, fit) - self.minima[at]) * judge.n
                if not (excess := excess / judge.null_deviance) <= EXCESS:
                    return f"{where}: the objective is {excess:.2g} above its minimum"
            if not abs(deviance_ratio[at] - (true := judge.deviance_ratio(fit))) <= 1e-6:
                return f"{where}: the deviance ratio is {true:.8f}, not {deviance_ratio[at]:.8f}"
        return None


def named_columns(message):
    return {int(j) for j in re.findall(r"\bx(\d+)\b", message)}


def least_objective(judge, lam):
    """By BFGS, in variables whose columns are orthonormal. No result can lie below the minimum."""
    (n, p), k = judge.x.shape, judge.k
    basis = np.eye(p + 1, dtype=np.longdouble)
    basis[1:, 1:] = np.linalg.inv(np.linalg.qr(judge.centred.astype(float) / np.sqrt(n), "r"))
    basis[0, 1:] = -judge.x.mean(0) @ basis[1:, 1:] * judge.intercept

    def objective(variables):
        coefficients = judge.null + basis @ variables.reshape(p + 1, k)
        gradient = basis.T @ judge.gradient(lam, coefficients)
        return float(judge.objective(lam, coefficients)), gradient.astype(float).ravel()

    return minimize(objective, np.zeros((p + 1) * k), jac=True, tol=1e-6).fun


def cases(seed=0):
    """By name: the same kinds of problem for every seed, with different sizes and numbers."""
    kinds = (
        (_columns, MODELS),
        (_scales, MODELS),
        (_rows, MODELS),
        (_separation, CLASSIFIERS),
        (_empty_level, (*CLASSIFIERS, "poisson", "tweedie", *COX)),
        (_rare, ("binomial", "poisson", "tweedie", "efron")),
        (_extreme_y, ("poisson", "gamma", "tweedie", "huber", "multi_task")),
        (_groups, ONE_OUTPUT),
        (_classes, CLASSIFIERS[1:]),
        (_survival, COX),
    )
    return {
        f"{model}-{name}": case
        for i, (kind, models) in enumerate(kinds)
        for j, model in enumerate(models)
        for name, case in kind(np.random.default_rng([seed, i, j]), model)
    }


def _x(rng, n, p):
    """About n × p, correlated. Multiples of 2**-20, so that sums of columns are exact."""
    n -= int(rng.integers(n // 5 + 1))
    return np.round((rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))) * 2**20) / 2**20


def _problem(rng, model, x, alpha=0.5, eta=None, **more):
    """y is drawn from the model, by default with a mild signal in the first three columns."""
    settings, n = MODELS.get(model, {"family": model}), len(x)
    eta = x[:, :3] @ [0.6, -0.5, 0.3] if eta is None else eta
    etas = np.c_[eta, -eta, 0 * eta]
    match settings["family"]:
        case "binomial":
            y = np.r_[0, 1, rng.random(n - 2) < expit(eta[2:])]
        case "poisson":
            y = rng.poisson(np.exp(eta)) + (np.arange(n) == 1)
        case "gamma":
            y = rng.gamma(2, np.exp(eta) / 2)
        case "tweedie":
            y = rng.gamma(rng.poisson(np.exp(eta / 2)) + (np.arange(n) == 1), np.exp(eta / 2))
        case "huber":
            y = eta + rng.standard_t(1.5, n)
        case "multinomial":
            y = np.r_[0, 1, 2, (etas / 2 + rng.gumbel(size=(n, 3))).argmax(1)[3:]]
        case "gaussian":
            y = (
                etas + rng.normal(size=(n, 3))
                if model == "multi_task"
                else eta + rng.normal(size=n)
            )
        case "cox":
            event = (rng.random(n) < 0.7) | (np.arange(n) == 1)
            y = np.c_[np.floor(10 * rng.exponential(np.exp(-eta))), event]
    return Problem(x, y, alpha, **settings, **more)


def _free(p, *columns):
    return 1.0 * ~np.isin(np.arange(p), columns)


def _columns(rng, model):
    x = _x(rng, 70, 5)
    base = _problem(rng, model, x, 1)
    yield "duplicated_columns", Case(replace(base, x=np.c_[x, x[:, :2], -x[:, 0]]), DEEP)
    dependent = np.c_[x, x[:, 0] - x[:, 1], np.full(len(x), 2.5), np.zeros(len(x))]
    yield "dependent_and_constant_columns", Case(replace(base, x=dependent), (0.5, 1e-3, 0))
    yield "deep_and_tall", Case(base, DEEPEST)
    yield "deep_and_wide", Case(_problem(rng, model, _x(rng, 20, 40), 0.9), DEEPEST)
    a, b, other = _x(rng, 80, 3).T
    for gap in (1e-5, 1e-9):
        twins = np.c_[a, a + gap * b, other]
        problem = _problem(rng, model, twins, 1, eta=0.3 * a - 0.6 * b + 0.3 * other)
        yield f"near_twins_{gap:g}", Case(problem, (1e-3 * gap, 0), flat=True)


def _scales(rng, model):
    x = _x(rng, 50, 6)
    base = _problem(rng, model, x, 1)
    yield "tiny_x", Case(replace(base, x=x * 1e-100))
    yield "huge_x", Case(replace(base, x=x * 1e100, alpha=0.5))
    mixed = x * 10.0 ** rng.permutation([-100, -30, 0, 8, 50, 100])
    yield "mixed_scales", Case(replace(base, x=mixed, alpha=0.5, standardize=True))
    yield "large_means", Case(replace(base, x=x + 1e6 * rng.uniform(-1, 1, 6)))


def _rows(rng, model):
    x = _x(rng, 60, 6)
    base, n = _problem(rng, model, x), len(x)
    ignored = np.arange(n) % 4 == 3
    # Where the weight is 0, η is far beyond the range of exp. The last column varies only there.
    wild = np.c_[x * np.where(ignored, 1e12, 1)[:, None], 0.7 + ignored]
    yield "zero_weights", Case(replace(base, x=wild, weights=rng.uniform(0.2, 3, n) * ~ignored))
    yield "uneven_weights", Case(replace(base, weights=10 ** rng.uniform(-4, 4, n)))
    shape = (n, 3) if base.joins_outputs or base.family == "multinomial" else n
    yield "offsets_of_30_unrelated_to_y", Case(replace(base, offset=rng.choice([-30.0, 30], shape)))
    for level in (-30.0, 30.0):
        yield f"offsets_near_{level:g}", Case(replace(base, offset=rng.normal(level, 0.5, shape)))
    if base.family in ("poisson", "gamma", "tweedie"):
        offset = rng.choice([-30.0, 30], n)
        yield "offsets_of_30_in_y", Case(replace(base, y=base.y * np.exp(offset), offset=offset))


def _separation(rng, model):
    x = _x(rng, 50, 5)
    base = _problem(rng, model, x, 1)
    y = base.y
    x = np.c_[x[:, :2], np.where(y == 0, -1, 1) * rng.uniform(0.1, 2, len(y)), x[:, 3:]]
    split = replace(base, x=x)
    yield "separable", Case(split, DEEPEST)
    yield "separable_ridge", Case(replace(split, alpha=0), DEEPEST)
    yield "separable_at_zero", Case(replace(split, x=x[:, 2:3]), (0.1, 0), diverging=(0,))
    yield "separable_unpenalised", Case(replace(split, penalty_factor=_free(5, 2)), diverging=(2,))
    # Neither column separates alone: rows 0 and 1, of two classes, are far out on opposite sides,
    # and so are two others the other way round.
    noise, others = 30 * rng.normal(size=len(y)), [np.flatnonzero(y == k)[-1] for k in (0, 1)]
    noise[[0, 1, *others]] = 100, -100, -100, 100
    pair = replace(split, x=np.c_[x[:, :2], x[:, 2] + noise, noise], penalty_factor=_free(4, 2, 3))
    yield "separable_by_a_pair", Case(pair, diverging=(2, 3))
    if not base.grouped:
        box = {"lower": np.full(5, -8.0), "upper": np.full(5, 8.0)}
        yield "separable_within_bounds", Case(replace(split, **box), (0.1, 1e-6, 0))
    # Every class has a row on either side of the border, but only just.
    labels = np.unique(y)
    near = np.r_[x[:, 2], np.repeat([-1e-4, 1e-4], len(labels))][:, None]
    overlapping = replace(split, x=near, y=np.r_[y, labels, labels])
    yield "nearly_separable", Case(overlapping, (1e-3, 0), flat=True)


def _empty_level(rng, model):
    """Column 3 marks rows without events, claims or members of class 1."""
    x = _x(rng, 100, 3)
    base = _problem(rng, model, x)
    y, level = base.y.copy(), np.arange(len(x)) >= len(x) - 8
    if base.family == "cox":
        y[level] = np.median(y[:, 0]), 0
    else:
        y[level] = 2 * (np.arange(8) % 2) if base.family == "multinomial" else 0
    empty = replace(base, x=np.c_[x, level], y=y)
    yield "empty_level", Case(empty, (0.1, 1e-5, 1e-10, 0), diverging=(3,))
    unpenalised = replace(empty, penalty_factor=_free(4, 0, 3))
    yield "empty_level_unpenalised", Case(unpenalised, diverging=(3,))
    if base.family != "multinomial":
        bounded = replace(unpenalised, lower=np.r_[np.full(3, -np.inf), -6])
        yield "empty_level_bounded", Case(bounded, (0.1, 0))


def _rare(rng, model):
    x = rng.normal(size=(10_000, 4)) * (rng.random((10_000, 4)) < [0.6, 0.1, 0.1, 0.1])
    y = np.zeros(len(x))
    y[np.argsort(x[:, 0] + rng.normal(size=len(x)))[-3:]] = 1
    y = np.c_[rng.random(len(x)), y] if model in COX else y
    yield "three_in_10000", Case(Problem(x, y, 0.5, **MODELS[model]), (0.5, 1e-4))


def _extreme_y(rng, model):
    x = _x(rng, 50, 6)
    base = _problem(rng, model, x, 1)
    for scale in (1e-100, 1e100):
        yield f"y_times_{scale:g}", Case(replace(base, y=base.y * scale, delta=scale))
    outlying = base.y.astype(float)
    outlying[2] = 1e9
    yield "one_y_of_1e9", Case(replace(base, y=outlying), DEEP)
    if model in ("poisson", "tweedie"):
        counts = rng.poisson(1e9 * np.exp(x[:, :3] @ [0.6, -0.5, 0.3]))
        yield "counts_of_1e9", Case(replace(base, y=counts), (*DEEPEST, 0))


def _groups(rng, model):
    def grouped(x, groups, alpha=1, **more):
        order, problem = rng.permutation(x.shape[1]), _problem(rng, model, x, alpha, **more)
        return Case(replace(problem, x=x[:, order], feature_groups=np.array(groups)[order]), DEEP)

    x = _x(rng, 50, 6)
    n, pairs = len(x), [0, 0, 1, 1, 2, 2]
    dummies = np.eye(4)[rng.permutation(n) % 4]
    dependent = np.c_[x, x[:, 0] + x[:, 1], x[:, 0], dummies]
    yield "group_of_dependent_columns", grouped(dependent, [*pairs, 0, 0, 3, 3, 3, 3])
    yield "duplicated_group", grouped(np.c_[x, x[:, :2]], [*pairs, 3, 3])
    constant = np.c_[x, np.full(n, 2.5), np.zeros(n), np.ones(n)]
    for standardize in (False, "x"):
        case = grouped(constant, [*pairs, 0, 3, 3], 0.8, standardize=standardize)
        yield f"groups_with_constant_columns_{standardize}", case
    yield "group_wider_than_n", grouped(_x(rng, 20, 36), [0] * 30 + [1, 1, 1, 2, 2, 3])
    yield "one_huge_group", grouped(_x(rng, 30, 600), [0] * 600)
    uneven = np.c_[x[:, :3], x[:, 3:] * [1e-6, 1e4, 1]]
    yield "group_of_uneven_scales", grouped(uneven, [0, 1, 2, 0, 1, 2])


def _classes(rng, model):
    base = _problem(rng, model, _x(rng, 50, 6), 1)
    yield "class_of_two_rows", Case(replace(base, y=np.r_[base.y[:-2], 3, 3]), DEEP)
    yield "two_classes", Case(replace(base, y=base.y % 2), DEEP)
    x = _x(rng, 150, 5)
    y = np.argsort(np.argsort(x[:, 0] + rng.normal(size=len(x)))) * 30 // len(x)
    yield "thirty_classes", Case(replace(base, x=x, y=y))


def _survival(rng, model):
    base = _problem(rng, model, _x(rng, 60, 5))
    (time, event), n = base.y.T, len(base.y)
    at_once = np.c_[np.where(event, 5, time), event]
    yield "all_events_at_one_time", Case(replace(base, y=at_once), DEEP)
    strata = np.r_[0, 0, rng.integers(3, size=n - 3), 3]
    silent = replace(base, y=np.c_[time, event * (strata != 2)], strata=strata)
    yield "stratum_without_events", Case(silent, (*DEEP, 0))
    start = np.floor(time * rng.random(n))
    yield "start_and_stop", Case(replace(silent, y=np.c_[start, time + 1, event]), DEEP)
    # Rows that enter late dwarf the others, which a running difference of sums would lose.
    late = np.arange(n) % 2
    spells = np.c_[1e4 * late, 1e4 * late + time + 1, event]
    yield "late_entries_of_huge_risk", Case(replace(base, y=spells, offset=60.0 * late))
    wide = _problem(rng, model, _x(rng, 30, 100), 1)
    yield "wide_path", Case(wide, tuple(np.geomspace(1, 1e-6, 13)))
