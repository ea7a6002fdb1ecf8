"""Invariances that the mathematics promises."""

import elnet_rs as en
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import SOLVERS, assert_close, random_settings, simulate
from hypothesis import given
from hypothesis import strategies as st

LAMBDAS = np.array([1, 0.2, 0.03])


@st.composite
def problems(draw, alphas=(0, 0.1, 0.7)):
    """x, y, a random generator, and a function that fits them. With α < 1 the slopes are unique."""
    n, p, seed = draw(st.integers(6, 40)), draw(st.integers(1, 50)), draw(st.integers(0, 10**6))
    alpha, options = (
        draw(st.sampled_from(alphas)),
        SOLVERS[draw(st.sampled_from(list(SOLVERS)))](eps=1e-10),
    )

    def fit(x, y, lambdas=LAMBDAS, **settings):
        return en.elnet(
            x, y, alpha, lambdas=lambdas, options=options, **{"correction": False} | settings
        ).coefficients

    return *simulate(n, p, seed), np.random.default_rng(seed), fit


@given(problems())
def test_permuting_rows_and_columns(problem):
    x, y, rng, fit = problem
    rows, columns = rng.permutation(len(y)), rng.permutation(x.shape[1])
    assert_close(fit(x[rows][:, columns], y[rows]), fit(x, y)[np.r_[0, columns + 1]])


@given(problems())
def test_shifting_x_and_y_moves_only_the_intercept(problem):
    x, y, rng, fit = problem
    shift, expected = rng.normal(0, 1e4, x.shape[1]), fit(x, y)
    shifted = fit(x + shift, y - 500)
    assert_close(shifted[1:], expected[1:])
    assert_close(shifted[0], expected[0] - 500 - shift @ expected[1:])


@given(problems(alphas=[1]), st.sampled_from([1e-9, 0.3, 1e7]))
def test_the_lasso_scales_with_y_and_lambda(problem, scale):
    x, y, _, fit = problem
    assert_close(fit(x, scale * y, scale * LAMBDAS), scale * fit(x, y))


@given(problems())
def test_a_standardised_fit_does_not_depend_on_units(problem):
    x, y, rng, fit = problem
    units = 10 ** rng.uniform(-8, 8, x.shape[1])
    rescaled = fit(x * units, 1e3 * y, 1e3 * LAMBDAS, standardize=True)
    assert_close(rescaled * np.r_[1, units][:, None] / 1e3, fit(x, y, standardize=True))


@given(problems(), st.sampled_from([1, 3]))
def test_whole_weights_repeat_rows_and_zero_weights_drop_them(problem, most):
    x, y, rng, fit = problem
    times = np.r_[1, 1, 0, rng.integers(0, most + 1, len(y) - 3)]
    repeated = fit(x.repeat(times, axis=0), y.repeat(times), LAMBDAS * len(y) / times.sum())
    assert_close(fit(x, y, weights=times), repeated)


@given(problems())
def test_a_path_equals_its_single_fits(problem):
    x, y, rng, fit = problem
    settings = random_settings(rng, *x.shape)
    assert_close(np.hstack([fit(x, y, lam, **settings) for lam in LAMBDAS]), fit(x, y, **settings))


@pytest.mark.filterwarnings("ignore::elnet_rs.CorrectionWarning")
@given(problems(), st.booleans())
def test_sparse_equals_dense(problem, standardize):
    x, y, rng, fit = problem
    x = x * (rng.random(x.shape) < 0.3)
    settings = random_settings(rng, *x.shape) | {"standardize": standardize, "correction": True}
    x[:, 0] = (1e9 if settings.get("intercept", True) else 10) + rng.normal(size=len(y))
    dense, sparse = fit(x, y, **settings), fit(sp.csr_array(x), y, **settings)
    assert_close(sparse[1:], dense[1:])
    assert_close(sparse[0], dense[0])


@pytest.mark.parametrize("shape", [(40000, 40), (400, 6000), (3000, 1100)])
@pytest.mark.parametrize("order", "CF")
def test_one_thread_agrees_with_two_to_the_last_bit(shape, order):
    x, y = simulate(*shape)
    fits = [
        en.elnet(
            np.asarray(x, order=order), y, 0.8, nlambda=15, lambda_min_ratio=3e-3, threads=threads
        )
        for threads in (1, 2)
    ]
    assert (fits[0].coefficients == fits[1].coefficients).all()
    assert (fits[0].residuals == fits[1].residuals).all()
