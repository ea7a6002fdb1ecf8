"""Nearly and exactly dependent columns. ELNET_RS_SEEDS sets how many seeds to try."""

import os
import warnings
from dataclasses import replace

import collinear_cases
import dask.array as da
import elnet_rs as en
import numpy as np
import pytest
import scipy.sparse as sp
from elnet_rs.sklearn import ElasticNet
from helpers import SOLVERS, assert_close, assert_optimal, simulate
from scipy.linalg import hadamard

SEEDS = range(int(os.environ.get("ELNET_RS_SEEDS", 1)))
FORMS = {
    "dense": np.asarray,
    "sparse": sp.csc_array,
    "dask": lambda x: da.from_array(x, chunks=(len(x) // 3 + 1, -1)),
}


def solve(case, form="dense", options=None):
    return en.elnet(
        FORMS[form](case.x),
        case.y,
        case.alpha,
        lambdas=case.lambdas,
        penalty_factor=case.penalty_factor,
        correction=False,
        options=options,
    )


def timestamps(n=300):
    """Start and end times in epoch seconds, where y follows the few seconds between them."""
    rng = np.random.default_rng(0)
    start, took, other = 1.7e9 + 3e7 * rng.random(n), rng.exponential(1, n), rng.normal(size=n)
    return np.c_[start, start + took, other], 10 * took + other + rng.normal(size=n)


def least_squares(x, y):
    """The intercept and the slopes of least norm, from the SVD."""
    slopes = np.linalg.lstsq(x - x.mean(0), y - y.mean(), rcond=1e-12)[0]
    return np.r_[y.mean() - x.mean(0) @ slopes, slopes]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", FORMS)
def test_the_default_solver_finds_the_minimum(seed, form):
    for case in collinear_cases.cases(seed):
        fit = solve(case, form)
        assert collinear_cases.fault(case, fit.coefficients, fit.r_squared) is None
        assert fit.status == 0, case.name


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("solver", ["lars", "dal"])
def test_a_named_solver_is_right_or_says_that_it_is_not(seed, solver):
    for case in collinear_cases.cases(seed):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit = solve(case, options=SOLVERS[solver]())
        solved = fit.converged
        claimed = replace(case, lambdas=case.lambdas[solved])
        answers = fit.coefficients[:, solved], fit.r_squared[solved]
        assert collinear_cases.fault(claimed, *answers) is None
        assert len(caught) == (fit.status != 0) == (not solved.all()), case.name


def test_the_judge_does_find_faults():
    case = next(collinear_cases.cases(0))
    fit = solve(case)
    assert "above its minimum" in collinear_cases.fault(
        case, fit.coefficients * 1.01, fit.r_squared
    )
    assert "R² is" in collinear_cases.fault(case, fit.coefficients, fit.r_squared - 1e-3)


def test_columns_beyond_float64_get_status_2():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    with pytest.warns(en.ConvergenceWarning, match="collinear"):
        fit = en.elnet(np.c_[a, a + 1e-13 * b], b + noise, 1, lambdas=0)
    assert (fit.status, list(fit.converged)) == (2, [False])


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_the_certificate_holds_on_tall_one_hot_columns(form):
    rng = np.random.default_rng(0)
    x = np.eye(6)[rng.integers(6, size=200_000)]
    y = x @ rng.normal(size=6) + rng.normal(size=len(x))
    fit = en.elnet(FORMS[form](x), y, 1, lambdas=[1e-3, 1e-8, 1e-10], correction=False)
    assert_optimal(fit, x, y)


@pytest.mark.parametrize("form", FORMS)
def test_a_total_of_two_columns_is_an_exact_dependence(form, options):
    x, y = simulate(200, 3)
    x = np.c_[x, x[:, 0] + x[:, 1]]
    fit = en.elnet(FORMS[form](x), y, 1, lambdas=[0.1, 1e-6, 0], options=options)
    assert_optimal(fit, x, y)
    assert_close(fit.coef(0), least_squares(x, y), 1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("correction", [False, True])
def test_unpenalised_dummies_have_least_norm_in_any_order(form, correction, options):
    rng = np.random.default_rng(0)
    others, y = simulate(120, 3)
    level = rng.choice(4, 120, p=[0.1, 0.2, 0.3, 0.4])
    x, y = np.c_[np.eye(4)[level], others], y + level
    found = []
    for order in (np.arange(7), np.arange(7)[::-1], rng.permutation(7)):
        settings = {"penalty_factor": order >= 4, "correction": correction, "options": options}
        model = en.elnet(FORMS[form](x[:, order]), y, 0.5, lambdas=0.1, **settings).coef(0.1)
        slopes = model[1:][np.argsort(order)]
        expected = least_squares(x[:, :4], y - others @ slopes[4:])
        assert_close(np.r_[model[0], slopes[:4]], expected)
        found.append(slopes)
    assert_close(found[1:], [found[0]] * 2)


def test_the_correction_refits_a_nearly_collinear_trend():
    rng = np.random.default_rng(0)
    year, other = rng.integers(1990, 2025, 300).astype(float), rng.normal(size=300)
    y = np.cos((year - 1990) / 7) + other + 0.1 * rng.normal(size=300)
    x = np.c_[year[:, None] ** np.arange(1, 5), other]
    fit = en.elnet(x, y, 0.5, lambdas=0.3, penalty_factor=[0, 0, 0, 0, 1], correction="full")
    rest = y - fit.coef(0.3)[-1] * other
    best = rest - np.polynomial.Chebyshev.fit(year, rest, 4)(year)
    assert fit.status == 0
    assert_close(fit.residuals[:, 0], best, 1e-4)
    assert_close(fit.r_squared, [1 - best.var() / y.var()])


def test_a_refit_that_fails_is_reported():
    """Only the corrected slope of the last column leaves the twins something to explain."""
    a, b, c = hadamard(16)[:, 1:4].T
    x, settings = np.c_[a, a + 2.0**-43 * b, b + c], {"lambdas": 1, "penalty_factor": [0, 0, 1]}
    # Beside the twins, the ridge slope of the last column is 1/2, and its factor 3/2.
    y = b / 2 + c
    assert en.elnet(x, y, 0, correction=False, **settings).status == 0
    with pytest.warns(en.ConvergenceWarning, match="collinear"):
        assert en.elnet(x, y, 0, correction="full", **settings).status == 2


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore::elnet_rs.GridWarning")
def test_cv_errors_are_those_of_the_minimisers(form):
    x, y = timestamps()
    folds, lambdas = np.arange(len(y)) % 3, [1, 1e-3]
    # The same ridge problem on a well-conditioned basis: x @ slopes is z @ (mix @ slopes).
    z = np.c_[x[:, 0] - x[0, 0], x[:, 1] - x[:, 0], x[:, 2]]
    unmix = np.linalg.inv([[1, 1, 0], [0, 1, 0], [0, 0, 1]])
    errors = np.empty((len(lambdas), len(y)))
    for test in (folds == k for k in range(3)):
        centred, rest, n = z - z[~test].mean(0), y - y[~test].mean(), (~test).sum()
        for k, lam in enumerate(lambdas):
            stacked = np.r_[centred[~test], np.sqrt(n * lam) * unmix]
            slopes = np.linalg.lstsq(stacked, np.r_[rest[~test], 0, 0, 0], rcond=None)[0]
            errors[k, test] = (rest - centred @ slopes)[test] ** 2
    cv = en.elnet_cv(
        FORMS[form](x), y, 0, lambdas=lambdas, cv=folds, measure="mse", standardize=False
    )
    np.testing.assert_allclose(cv.cv_mean, errors.mean(axis=1), rtol=1e-5)


@pytest.mark.parametrize("max_iter", [1, 1000])
@pytest.mark.filterwarnings("ignore::elnet_rs.ConvergenceWarning")
def test_the_dual_gap_bounds_the_excess_objective(max_iter):
    for case in collinear_cases.cases(0):
        if case.penalty_factor is not None:
            continue
        lam = case.lambdas[1]
        model = ElasticNet(lam, l1_ratio=case.alpha, max_iter=max_iter).fit(case.x, case.y)
        excess = collinear_cases.excess_objective(case, lam, model.coef_)
        assert excess <= model.dual_gap_ / case.y.var() + 1e-14, case.name
        assert max_iter == 1 or model.dual_gap_ <= 1e-7 * case.y.var(), case.name
