"""Every feature with every other, at random: each draw is right by the judge, or is refused by name."""

import os
import warnings
from dataclasses import replace

import elnet_rs as en
import numpy as np
import pytest
import scipy.sparse as sp
from family_calls import arguments
from family_cases import MODELS, Case, _problem
from helpers import SOLVERS, assert_close

DRAWS = 150 * int(os.environ.get("ELNET_RS_SEEDS", 1))
STORAGE = [np.ascontiguousarray, np.asfortranarray, np.float32, sp.csc_array, sp.csr_array]


def draw(rng):
    def maybe(value, chance=0.3):
        return value if rng.random() < chance else None

    n, p = [(60, 5), (40, 70), (400, 12), (150, 120)][rng.integers(4)]
    x = rng.normal(0.5, 1, (n, p)) * (rng.random((n, p)) < rng.choice([0.1, 1]))
    x[:, :3] = rng.normal(size=(n, 3))
    model = rng.choice(["gaussian", *MODELS])
    problem = _problem(rng, model, np.float32(x).astype(float), rng.choice([0, 0.05, 0.5, 1]))
    outputs = 3 if model in ("multi_task", "multinomial", "grouped_multinomial") else 1
    groups = maybe(rng.integers(p // 2, size=p), 0.25)
    factors = rng.choice([0.5, 1, 3, np.inf], p, p=[0.3, 0.35, 0.3, 0.05])
    factors[: rng.integers(2) * (groups is None)] = 0
    factors[1] = 1
    return replace(
        problem,
        weights=maybe(rng.choice([0, 0.5, 1, 4], n) + (np.arange(n) < 3)),
        offset=maybe(rng.normal(0, 0.5, (n, outputs)).squeeze()),
        strata=maybe(rng.integers(2, size=n), 0.4 if problem.family == "cox" else 0.02),
        intercept=rng.random() < 0.8,
        penalty_factor=maybe(factors if groups is None else np.minimum(factors, 3)[groups]),
        lower=maybe(rng.choice([0, -0.1, -np.inf], p), 0.15),
        upper=maybe(rng.choice([0.2, np.inf], p), 0.15),
        standardize=[False, "x", True][rng.integers(3)],
        feature_groups=groups,
    )


def reasons_to_refuse(problem, solver):
    several = problem.family == "multinomial" or problem.joins_outputs
    has_groups = problem.feature_groups is not None
    has_blocks = has_groups or problem.joins_outputs
    bounds = [side for side in (problem.lower, problem.upper) if side is not None]
    reasons = {
        "strata": problem.strata is not None and problem.family != "cox",
        "bounds": has_blocks and any(np.isfinite(side).any() for side in bounds),
        "feature_groups": has_groups and several,
        "LARS and DAL": has_blocks and solver != "auto",
    }
    return "|".join(reason for reason, holds in reasons.items() if holds)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_random_combination(seed):
    rng = np.random.default_rng(seed)
    problem, solver = draw(rng), rng.choice(list(SOLVERS), p=[0.7, 0.15, 0.15])
    case = Case(problem, tuple(np.geomspace(1, 0.02, rng.choice([1, 4, 12]))[::-1] * 0.7))
    relax, folds = rng.choice([0, 0, 0.5, 1]), rng.choice([0, 0, 3])
    call = {"lambdas": case.lambdas, "options": SOLVERS[solver](), **arguments(problem)}
    x = STORAGE[rng.integers(len(STORAGE))](problem.x)

    def fit(**more):
        if not folds:
            return en.elnet(x, problem.y, problem.alpha, **call, **more)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", en.GridWarning)
            cv = en.elnet_cv(x, problem.y, problem.alpha, cv=folds, **call, **more)
        assert cv.cv_mean[list(cv.lambdas).index(cv.lambda_opt)] == cv.cv_mean.min()
        return cv.path

    if reasons := reasons_to_refuse(problem, solver):
        with pytest.raises(ValueError, match=reasons):
            fit(relax=relax)
        return
    plain = fit()
    assert plain.converged.all()
    assert case.silent_error(plain.coefficients, plain.converged, plain.deviance_ratio) is None
    if relax:
        check_relaxed(case, plain, fit(relax=relax), relax)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_on_wide_x_needs_no_steps_on_x_itself(model, intercept):
    rng = np.random.default_rng(0)
    x = rng.normal(0.5, rng.uniform(0.1, 10, 200), (40, 200))
    problem = replace(
        _problem(rng, model, x, 0),
        weights=rng.choice([0, 1e-30, 0.5, 1, 4], 40, p=[0.05, 0.05, 0.3, 0.3, 0.3]),
        penalty_factor=rng.choice([0.5, 1, 3, np.inf], 200, p=[0.3, 0.35, 0.3, 0.05]),
        intercept=intercept,
        standardize=intercept,
    )
    case = Case(problem, (1e-1, 1e-2, 1e-3))
    fit = en.elnet(x, problem.y, 0, lambdas=case.lambdas, **arguments(problem))
    assert fit.converged.all()
    assert case.silent_error(fit.coefficients, fit.converged, fit.deviance_ratio) is None
    # Looking at a guess counts as a step.
    assert fit.n_steps.max() <= 1


def check_relaxed(case, plain, relaxed, share):
    """Undoing the share must give the unpenalised fit on the columns of the plain one."""
    problem, p = case.problem, case.problem.x.shape[1]
    for at, is_relaxed in enumerate(relaxed.relaxed):
        start, found = plain.coefficients[..., at], relaxed.coefficients[..., at]
        assert abs(relaxed.deviance_ratio[at] - case.judge.deviance_ratio(found)) < 1e-6
        if not is_relaxed:
            assert_close(found, start, 1e-9)
            continue
        used = (
            start[1:].reshape(p, -1).any(1) | (case.judge.factor[:, 0] == 0) & ~case.judge.excluded
        )
        free = replace(problem, penalty_factor=np.where(used, 1, np.inf), feature_groups=None)
        end = start + (found - start) / share
        end[1:] = np.clip(end[1:].T, case.judge.lower.T, case.judge.upper.T).T.reshape(
            end[1:].shape
        )
        assert Case(free).judge.kkt(0, end) <= 1e-7
