"""What sets each solver apart, and that they agree."""

import itertools
from fractions import Fraction

import cases
import elnet_rs as en
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import SOLVERS, assert_close, assert_optimal, random_settings, simulate
from sklearn import datasets, linear_model


@pytest.mark.parametrize("seed", range(40))
def test_solvers_agree_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(5, 150, 2)
    x, y = simulate(n, p, seed, rho=rng.choice([0, 0.5, 0.95]))
    alpha, settings = rng.choice([0, 0.02, 0.5, 1]), random_settings(rng, n, p)
    choices = [make() for make in SOLVERS.values()] + [
        en.en_options_aug_lars(gram) for gram in (True, False)
    ]
    fits = [
        en.elnet(
            x,
            y,
            alpha,
            nlambda=15,
            lambda_min_ratio=1e-4,
            correction=False,
            options=options,
            **settings,
        )
        for options in choices
    ]
    weights = np.sqrt(settings.get("weights", np.ones(n)))[:, None]
    for fit in fits:
        assert_optimal(fit, x, y, **settings)
        assert_close(weights * fit.residuals, weights * fits[0].residuals, 1e-5)
    assert [fit.solver for fit in fits[:3]] == list(SOLVERS)


@pytest.mark.parametrize("alpha", [0.01, 0.5, 1])
def test_large_active_sets(alpha, options):
    x, y = simulate(260, 900, seed=1, rho=0.2)
    settings = {"penalty_factor": np.r_[0, 0, np.linspace(0.5, 2, 898)]}
    fit = en.elnet(
        x,
        y,
        alpha,
        nlambda=30,
        lambda_min_ratio=1e-4,
        correction=False,
        options=options,
        **settings,
    )
    assert fit.n_nonzero.max() > 240
    assert_optimal(fit, x, y, **settings)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("shape", "alpha"), list(itertools.product([(70, 20), (25, 80)], [0, 0.1, 1]))
)
@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
def test_without_a_memory_budget_the_solvers_go_matrix_free(solver, shape, alpha, form):
    x, y = simulate(*shape)
    fit = en.elnet(
        form(x),
        y,
        alpha,
        lambdas=[1, 0.1, 0.01, 0],
        correction=False,
        options=SOLVERS[solver](memory_budget=0),
    )
    assert_optimal(fit, x, y)


def test_lars_path_has_the_knots_of_scikit_learn():
    x, y = datasets.load_diabetes(return_X_y=True)
    knots, _, slopes = linear_model.lars_path(x, y - y.mean(), method="lasso")
    path = en.lars_path(x, y)
    assert_close(path.lambdas, knots, 1e-10)
    assert_close(path.coefficients[1:], slopes, 1e-10)
    # The order in Efron et al. (2004), counted from 1, where variable 7 leaves and comes back.
    order = [(event.column + 1) * (1 if event.action == "enter" else -1) for event in path.events]
    assert order == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1, -7, 7]
    assert [event.lam for event in path.events] == list(path.lambdas[:-1])


def test_lars_takes_ties_together():
    x, y = np.eye(3), [3, 3, 1]
    fit = en.elnet(x, y, 1, lambdas=0.1, intercept=False, options=en.en_options_aug_lars())
    assert_close(fit.coef(0.1), [0, 2.7, 2.7, 0.7], 1e-14)
    path = en.lars_path(x, y, intercept=False)
    assert_close(path.lambdas, [1, 1 / 3, 0], 1e-14)
    assert [(event.knot, event.column) for event in path.events] == [(0, 0), (0, 1), (1, 2)]


@pytest.mark.parametrize("seed", range(12))
def test_the_path_is_linear_between_knots(seed):
    rng = np.random.default_rng(seed)
    n, p, ridge = *rng.integers(8, 40, 2), rng.choice([0, 0.3])
    x, y = simulate(n, p, seed)
    settings = random_settings(rng, n, p)
    path = en.lars_path(x, y, ridge, **settings)
    assert path.status == 0
    assert (np.diff(path.lambdas) < 0).all()
    for k in range(0, len(path.lambdas) - 1, 3):
        l1 = path.lambdas[k : k + 2].mean()
        fit = en.elnet(
            x,
            y,
            l1 / (l1 + ridge),
            lambdas=l1 + ridge,
            correction=False,
            options=en.en_options_auto(1e-11),
            **settings,
        )
        assert_close(path.coefficients[:, k : k + 2].mean(axis=1), fit.coefficients[:, 0])


def test_knots_beside_a_column_of_nanoseconds():
    """That column is all but unpenalised, so the rest is the path of what it leaves unexplained."""
    z, y = simulate(200, 5)
    x = np.c_[1.7e18 + 2.6e15 * z[:, 0], z[:, 1:]]
    basis = np.linalg.qr(np.c_[np.ones(200), z[:, 0]])[0]
    rest_x, rest_y = (values - basis @ (basis.T @ values) for values in (z[:, 1:], y))
    knots, order, slopes = linear_model.lars_path(rest_x, rest_y, method="lasso")
    path = en.lars_path(x, y)
    assert path.status == 0
    assert [event.column for event in path.events] == [0, *(np.array(order) + 1)]
    assert_close(path.lambdas[1:], knots, 1e-9)
    assert_close(path.coefficients[2:, 1:], slopes, 1e-9)


def longest_path(p):
    """Mairal and Yu's (2012) lasso problem, whose path has (3^p + 1)/2 linear segments.

    Each new column is so short that it enters only below the last knot of the others.
    """
    x, last_knot = np.ones((1, 1), object), Fraction(1)
    for k in range(1, p):
        size = last_knot / (2 * k + 2)
        x = np.block([[x, np.full((k, 1), 2 * size)], [np.zeros((1, k), object), size]])
        inverse = np.zeros_like(x)
        for i in reversed(range(k + 1)):
            inverse[i] = (np.eye(k + 1, dtype=object)[i] - x[i] @ inverse) / Fraction(x[i, i])
        slopes = inverse.sum(axis=1)
        zeros = slopes / (inverse @ inverse.T @ np.sign(slopes))
        last_knot = min(zeros[zeros > 0])
    return x.astype(float), np.ones(p)


@pytest.mark.parametrize("p", [3, 6, 8])
def test_a_path_with_thousands_of_knots_loses_none(p):
    path = en.lars_path(*longest_path(p), intercept=False)
    assert (len(path.lambdas), path.status) == ((3**p + 1) // 2, 0)


def test_lars_path_stops_at_max_nonzero():
    x, y = simulate(30, 50)
    whole, short = en.lars_path(x, y), en.lars_path(x, y, max_nonzero=4)
    assert len(short.lambdas) == np.argmax(whole.n_nonzero > 4)


def test_lars_needs_no_steps_beyond_its_events():
    x, y = datasets.load_diabetes(return_X_y=True)
    fit = en.elnet(x, y, 1, nlambda=50, lambda_min_ratio=1e-4, options=en.en_options_aug_lars())
    # One segment per λ below λ_max, and one more for each of the 12 events.
    assert fit.n_steps.sum() == 49 + 12


def test_dal_converges_superlinearly():
    x, y = simulate(50, 20)
    errors = []
    for steps in range(4, 10):
        options = en.en_options_dal(maxit=steps, eps=1e-300, eta_start=1)
        with pytest.warns(en.ConvergenceWarning):
            errors.append(
                en.elnet(x, y, 1, lambdas=0.05, start=np.zeros(20), options=options).optimality[0]
            )
    ratios = np.divide(errors[1:], errors[:-1])
    assert (np.diff(ratios[-4:]) < 0).all()
    assert ratios[-1] < ratios[-4] / 4


@pytest.mark.parametrize("solver", ["auto", "dal"])
def test_a_warm_start_saves_steps(solver):
    x, y = simulate(40, 120)
    settings = {"correction": False, "options": SOLVERS[solver]()}
    nearby, cold = (en.elnet(x, y, 0.7, lambdas=lam, **settings) for lam in (0.021, 0.02))
    for start in (nearby, nearby.coef(0.021), nearby.coef(0.021)[1:], nearby.model()):
        warm = en.elnet(x, y, 0.7, lambdas=0.02, start=start, **settings)
        assert warm.n_steps.sum() < cold.n_steps.sum()
        assert_optimal(warm, x, y)


def test_a_bad_start_changes_nothing(options):
    x, y = simulate(30, 50)
    for scale in (1, 1e6, 1e300):
        start = scale * np.random.default_rng(0).normal(size=50)
        assert_optimal(en.elnet(x, y, 1, lambdas=[0.3, 0.01], start=start, options=options), x, y)


@pytest.mark.parametrize("solver", ["auto", "dal"])
def test_running_out_of_steps_is_reported_once(solver):
    x, y = simulate(40, 120, rho=0.8)
    with pytest.warns(
        en.ConvergenceWarning, match="did not converge, first lambda = .* Raise maxit"
    ) as caught:
        fit = en.elnet(x, y, 0.9, nlambda=12, correction=False, options=SOLVERS[solver](maxit=1))
    assert [str(warning.message) for warning in caught] == [fit.message]
    assert caught[0].filename == __file__
    assert (fit.status, len(fit.lambdas)) == (1, 12)
    assert (fit.converged == (fit.optimality <= 1e-7)).all()
    assert not fit.converged.all()
    assert fit.r_squared[-1] > 0.8


@pytest.mark.parametrize("alpha", [0.05, 0.5, 1])
@pytest.mark.parametrize("seed", range(4))
def test_large_sparse_problems_solved_many_lambdas_abreast(alpha, seed):
    rng = np.random.default_rng(seed)
    n, p = 900, 1500
    x = (rng.random((n, p)) < 0.006) * rng.normal(1, 1, (n, p))
    x[:, -5:] = x[:, :5]
    y, settings = x[:, :200].sum(axis=1) + rng.normal(size=n), random_settings(rng, n, p)
    fit = en.elnet(
        sp.csc_array(x), y, alpha, nlambda=60, lambda_min_ratio=3e-3, correction=False, **settings
    )
    assert_optimal(fit, x, y, **settings)


def test_an_unpenalised_slope_leaves_its_bound_among_more_active_columns_than_rows(options):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x, y = simulate(12, 200, seed)
        settings = {"penalty_factor": np.arange(200) > 4, "lower": -rng.uniform(0, 0.3, 200)}
        fit = en.elnet(x, y, 0.01, nlambda=10, correction=False, options=options, **settings)
        assert_optimal(fit, x, y, **settings)


def test_a_sparse_lasso_path_is_followed_until_it_interpolates():
    x, y = cases.sparse_random(500, 2500, 0.02, seed=0)
    fit = en.elnet(x, y, 1)
    assert fit.n_nonzero[-1] > 490
    assert cases.Problem(x, y, 1, fit.lambdas).kkt(fit.coefficients[1:]) < 1e-6
    # Conjugate gradients alone would take tens of thousands of rounds.
    assert fit.n_steps.sum() < 3000
