"""Coordinate descent in lanes, on the sparse designs that it is for, judged from outside."""

import elnet_rs as en
import numpy as np
import pytest
import scipy.sparse as sp


def counts(rng, n=900, p=2500, length=40):
    """Word counts by Zipf's law. Rare words that share their only document are equal columns."""
    frequencies = 1 / np.arange(3, p + 3)
    words = rng.choice(p, n * length, p=frequencies / frequencies.sum())
    return sp.csc_matrix((np.ones(n * length), (np.repeat(np.arange(n), length), words)), (n, p))


def tf_idf(rng):
    x = counts(rng)
    return (x @ sp.diags(np.log((1 + x.shape[0]) / (1 + np.diff(x.indptr))))).tocsc()


def one_hot(rng, n=3000, levels=(8, 30, 20)):
    """Factors and their interactions: many exact dependences."""
    codes = [rng.integers(k, size=n) for k in levels]
    codes += [a * k + b for a, b, k in zip(codes, codes[1:], levels[1:], strict=False)]
    return sp.hstack([sp.csc_matrix((np.ones(n), (np.arange(n), code))) for code in codes]).tocsc()


def banded(rng, n=2000, p=900, width=8):
    columns = (np.arange(n) * (p - width + 1) // n)[:, None] + np.arange(width)
    return sp.csc_matrix((rng.random(n * width), (np.repeat(np.arange(n), width), columns.ravel())))


DESIGNS = pytest.mark.parametrize("design", [counts, tf_idf, one_hot, banded])


def data(design):
    rng = np.random.default_rng(0)
    x = design(rng)
    signal = x @ (rng.standard_normal(x.shape[1]) * (rng.random(x.shape[1]) < 0.2))
    return x, signal + 0.5 * signal.std() * rng.standard_normal(len(signal))


def path(x, y, alpha, **more):
    settings = {"nlambda": 50, "lambda_min_ratio": 3e-3, "correction": False, "threads": 1}
    return en.elnet(x, y, alpha, **settings | more)


def kkt_error(x, y, fit, weights=1.0, lower=-np.inf):
    """The worst violation over the threshold, by NumPy alone."""
    slopes = fit.coefficients[1:]
    l1, l2 = fit.lambdas * fit.alpha, fit.lambdas * (1 - fit.alpha)
    residuals = np.reshape(weights, (-1, 1)) * (y[:, None] - fit.intercepts - x @ slopes)
    gradient = x.T @ residuals / len(y) - l2 * slopes
    least = np.where(slopes <= lower, -np.inf, np.where(slopes > 0, l1, -l1))
    violations = gradient - np.clip(gradient, least, np.where(slopes < 0, -l1, l1))
    return max(np.abs(violations / l1).max(), np.abs(residuals.mean(0) / l1).max())


@DESIGNS
@pytest.mark.parametrize("alpha", [0.1, 1])
def test_every_lambda_meets_the_kkt_conditions(design, alpha):
    x, y = data(design)
    fit = path(x, y, alpha)
    assert fit.status == 0
    assert kkt_error(x, y, fit) < 1.1e-7


@DESIGNS
def test_weights_and_bounds(design):
    x, y = data(design)
    weights = np.random.default_rng(1).integers(3, size=len(y)).astype(float)
    fit = path(x, y, 0.5, weights=weights, lower=0)
    assert fit.status == 0
    assert fit.coefficients[1:].min() == 0
    assert kkt_error(x, y, fit, weights, lower=0) < 1.1e-7


@DESIGNS
def test_neither_storage_nor_threads_change_a_bit(design):
    x, y = data(design)
    expected = path(x, y, 0.5).coefficients
    np.testing.assert_array_equal(path(x.tocsr(), y, 0.5).coefficients, expected)
    np.testing.assert_array_equal(path(x, y, 0.5, threads=2).coefficients, expected)


def test_a_path_resumes_from_a_full_model():
    x, y = data(counts)
    whole = path(x, y, 0.5)
    settings = {"correction": False, "threads": 1}
    head = en.elnet(x, y, 0.5, lambdas=whole.lambdas[:40], **settings)
    tail = en.elnet(x, y, 0.5, lambdas=whole.lambdas[40:], start=head, **settings)
    assert kkt_error(x, y, tail) < 1.1e-7
    np.testing.assert_allclose(tail.residuals, whole.residuals[:, 40:], atol=1e-5 * y.std())


@pytest.mark.parametrize(("n", "p", "density"), [(40000, 60, 0.1), (3000, 150, 0.2)])
def test_the_gram_matrix_of_tall_sparse_x_gives_the_dense_answer(n, p, density):
    rng = np.random.default_rng(2)
    dense = rng.random((n, p)) * (rng.random((n, p)) < density)
    y = dense @ rng.standard_normal(p) + rng.standard_normal(n)
    expected = path(dense, y, 0.5).coefficients
    np.testing.assert_allclose(path(sp.csc_matrix(dense), y, 0.5).coefficients, expected, atol=1e-7)


@pytest.mark.parametrize(("n", "p"), [(80, 300), (600, 40)])
def test_full_sparse_x_is_solved_as_dense_x_is(n, p):
    rng = np.random.default_rng(3)
    dense = np.asfortranarray(rng.random((n, p)) * (rng.random((n, p)) < 0.5))
    y = dense[:, :5].sum(1) + rng.standard_normal(n)
    fit, expected = (path(x, y, 0.5) for x in (sp.csc_matrix(dense), dense))
    np.testing.assert_allclose(fit.coefficients, expected.coefficients, atol=1e-9)
    cv, expected = (en.elnet_cv(x, y, 0.5, cv=3) for x in (sp.csc_matrix(dense), dense))
    np.testing.assert_allclose(cv.cv_mean, expected.cv_mean)
