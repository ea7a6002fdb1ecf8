"""Every solver against answers from elsewhere."""

import dataclasses
import json

import cases
import elnet_rs as en
import numpy as np
import pytest
from helpers import DATA, FIXTURES, assert_close, data_set, simulate
from scipy.linalg import hadamard

PENSE = json.loads((FIXTURES / "pense_manual.json").read_text())
GLMNET = json.loads((FIXTURES / "glmnet.json").read_text())
GLMNET_EXCEPTIONS = json.loads((FIXTURES / "glmnet_exceptions.json").read_text())


@pytest.mark.parametrize(
    ("z", "lam", "alpha", "expected"),
    [
        ([1.2, -0.6, 0.2], 0.5, 0, [0.8, -0.4, 0.1333]),
        ([1.2, -0.6, 0.2], 0.5, 1, [0.7, -0.1, 0]),
        ([1.2, -0.6, 0.2], 0.5, 0.4, [0.7692, -0.3077, 0]),
        ([0.3], 0.5, 0.4, [0.0769]),
        ([0.3], 0.5, 0.6, [0]),
        ([0.3], 0.5, 0.9, [0]),
        ([1.2, -0.3], 0.4, 0, [0.8571, -0.2143]),
        ([1.2, -0.3], 0.4, 1, [0.8, 0]),
        ([1.5, -0.9, 0.2], 0.5, 0.4, [1, -0.5385, 0]),
        ([0.45], 0.6, 0.75, [0]),
        ([0.9, -0.7], 0.8, 0.5, [0.3571, -0.2143]),
    ],
)
@pytest.mark.parametrize("rotated", [False, True])
def test_orthogonal_design_is_soft_thresholded(z, lam, alpha, expected, rotated, options):
    x = hadamard(8)[:, 1:].astype(float)
    if rotated:
        x = x @ np.linalg.qr(np.random.default_rng(0).normal(size=(7, 7)))[0]
    x = x[:, : len(z)]
    slopes = en.elnet(x, 5 + x @ z, alpha, lambdas=lam, correction=False, options=options).coef(
        lam
    )[1:]
    np.testing.assert_allclose(slopes, expected, atol=5e-5)
    assert ((slopes == 0) == (np.array(expected) == 0)).all()


@pytest.mark.parametrize("run", PENSE["runs"])
def test_pense(run, options):
    fit = en.elnet(
        PENSE["x"],
        PENSE["y"],
        run["alpha"],
        lambdas=run["lambdas"],
        weights=PENSE["weights"] if run["weighted"] else None,
        intercept=run["intercept"],
        xtest=PENSE["xtest"],
        correction=False,
        options=options,
    )
    np.testing.assert_allclose(fit.coefficients, run["coefficients"], atol=1e-3)
    assert_close(fit.predictions, run["predictions"], 1e-3)


@pytest.mark.parametrize(
    ("problem", "run"), [(each, run) for each in GLMNET for run in each["runs"]]
)
def test_glmnet(problem, run, options):
    settings = {name: np.array(problem[name]) for name in run["uses"]}
    for rescaled in {"weights", "penalty_factor"} & set(settings):
        settings[rescaled] /= settings[rescaled].mean()
    fit = en.elnet(
        problem["x"],
        problem["y"],
        run["alpha"],
        lambdas=problem["lambdas"],
        intercept=run["intercept"],
        standardize=True,
        correction=False,
        options=options,
        **settings,
    )
    np.testing.assert_allclose(fit.coefficients, run["coefficients"], atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", GLMNET_EXCEPTIONS)
def test_exceptions_to_the_glmnet_recipe(name, options):
    case = {key: np.array(value)[()] for key, value in GLMNET_EXCEPTIONS[name].items()}
    x, y, alpha, lambdas, given = map(case.get, ("x", "y", "alpha", "lambdas", "penalty_factor"))
    weights = case["weights"] / case["weights"].mean()

    def error(alpha, lambdas, factors):
        fit = en.elnet(
            x,
            y,
            alpha,
            lambdas=lambdas,
            weights=weights,
            penalty_factor=factors,
            intercept=case["intercept"],
            standardize=case["standardize"],
            correction=False,
            options=options,
        )
        return np.abs(fit.coefficients - case["coefficients"]).max()

    assert error(alpha, lambdas, given / given[np.isfinite(given)].mean()) > 1e-3
    factors = given / np.where(np.isinf(given), 1, given).mean()
    factors[np.ptp(x, axis=0) == 0] = np.inf
    if not case["standardize"]:
        centre = np.average(y, weights=weights) if case["intercept"] else 0
        c = alpha + (1 - alpha) / np.sqrt(np.average((y - centre) ** 2, weights=weights))
        alpha, lambdas = alpha / c, c * lambdas
    assert error(alpha, lambdas, factors) < 1e-6


def test_longley_to_nine_digits(options):
    data = data_set("longley")
    coefficients = en.elnet(data["x"], data["y"], 0.5, lambdas=0, options=options).coef(0)
    year = 1 + list(data["names"]).index("Year")
    np.testing.assert_allclose(
        coefficients[[0, year]], [-3482.258634596, 1.829151464614], rtol=1e-10
    )


@pytest.mark.parametrize(
    ("alpha", "lam", "correction", "error", "selected"),
    [
        (0.5, 0, True, 0.586, None),
        (0, 1, False, 0.566, None),
        (1, 0.1966725598, True, 0.499, ["lcavol", "lweight", "lbph", "svi", "pgg45"]),
        (0.000429227486, 1000.4294118, True, 0.381, ["lcavol", "lweight", "svi", "lcp", "pgg45"]),
    ],
)
def test_prostate_table_of_zou_and_hastie(alpha, lam, correction, error, selected, options):
    data = data_set("prostate_2005")
    x, y, train = data["x"], data["y"], data["train"].astype(bool)
    fit = en.elnet(
        x[train],
        y[train],
        alpha,
        lambdas=lam,
        standardize="x",
        correction=correction,
        xtest=x[~train],
        options=options,
    )
    assert round(np.mean((fit.predictions[:, 0] - y[~train]) ** 2), 3) == error
    assert list(data["names"][fit.coef(lam)[1:] != 0]) == (selected or list(data["names"]))
    if lam > 1000:
        published = [0.3641682, 0.3214101, 0, 0, 0.5702720, 0.1125436, 0, 0.0036877]
        np.testing.assert_allclose(fit.coef(lam)[1:], published, atol=1e-6)


@pytest.mark.parametrize("shape", [(60, 8), (20, 70), (250, 600)])
def test_ridge_and_least_squares_match_the_svd(shape, options):
    x, y = simulate(*shape)
    x[:, 0] *= 1e3
    u, d, vt = np.linalg.svd(x - x.mean(0), full_matrices=False)
    keep, lambdas = d > 1e-10 * d[0], [10, 0.1, 1e-4, 0]
    expected = [
        vt[keep].T @ (d[keep] / (d[keep] ** 2 + len(y) * lam) * (u.T @ y)[keep]) for lam in lambdas
    ]
    fit = en.elnet(x, y, 0, lambdas=lambdas, correction=False, options=options)
    assert_close(
        fit.coefficients[1:], np.transpose(expected), 1e-6 if options.solver == "dal" else 1e-8
    )


@pytest.mark.parametrize("name", [*cases.SIMULATED, *cases.REAL])
def test_benchmark_case_is_solved_at_every_lambda(name, options):
    if name in cases.REAL:
        data_set(cases.REAL[name][0])
    if options.solver != "auto" and name in ("polygenic", "sparse", "we8there"):
        pytest.skip("takes too long for a test: `make bench-features` checks it")
    problem = cases.available(DATA)[name].build()
    if options.solver != "auto" and name == "reviews":
        # The rest of this path takes them most of a minute.
        problem = dataclasses.replace(problem, lambdas=problem.lambdas[:72])
    fit = en.elnet(
        problem.x,
        problem.y,
        problem.alpha,
        lambdas=problem.lambdas,
        correction=False,
        residuals=False,
        options=options,
    )
    assert fit.status == 0
    assert problem.kkt(fit.coefficients[1:]) <= 1e-6
