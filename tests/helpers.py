"""Problems and independent answers that the tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import elnet_rs as en
import hard_cases
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "data"
# Public data sets that the project cannot ship. Tests that need one skip without it.
DATA = Path(os.environ.get("ELNET_RS_DATA", ROOT / "data"))

SOLVERS = {"auto": en.en_options_auto, "lars": en.en_options_aug_lars, "dal": en.en_options_dal}


def data_set(name):
    if not (DATA / f"{name}.npz").exists():
        pytest.skip(f"needs {name}.npz in the folder ELNET_RS_DATA")
    with np.load(DATA / f"{name}.npz") as parts:
        return dict(parts)


def simulate(n=60, p=8, seed=0, rho=0.4):
    """Correlated columns with different means and scales, of which the first three matter."""
    rng = np.random.default_rng(seed)
    z = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    y = 3 + z[:, :3] @ [2.0, -1.5, 1.0][:p] + rng.normal(size=n)
    return z * rng.uniform(0.5, 3, p) + rng.normal(size=p), y


def random_settings(rng, n, p):
    """A random mix of weights, intercept, factors and bounds."""
    settings = {
        "weights": rng.uniform(0.1, 3, n) * (np.arange(n) % 7 != 3),
        "intercept": False,
        "penalty_factor": rng.uniform(0.3, 3, p) * (np.arange(p) != 1),
        "lower": -rng.uniform(0, 1, p) * (np.arange(p) % 4 != 2),
        "upper": np.where(np.arange(p) % 2, np.inf, rng.uniform(0.1, 1, p)),
    }
    return {name: value for name, value in settings.items() if rng.random() < 0.5}


def assert_optimal(fit, x, y, **settings):
    """Checks an uncorrected, unstandardised fit by the KKT conditions, in extended precision."""
    case = hard_cases.Case("fit", x, y, fit.alpha, fit.lambdas, **settings)
    assert hard_cases.fault(case, fit.coefficients) is None
    assert fit.status == 0


def assert_close(actual, expected, tolerance=1e-6):
    """Equal up to a share of the largest expected value."""
    expected = np.asarray(expected, float)
    assert np.shape(actual) == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def run_python(code, **environment):
    """Runs a script in a fresh interpreter, and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", "import numpy as np, elnet_rs as en\n" + textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def simulate_family(name, n=90, p=5, seed=0):
    """x, a y that suits the family, and its keywords. "responses" is the Gaussian with three."""
    x, y = simulate(n, p, seed)
    rng, eta = np.random.default_rng(seed + 1), (y - y.mean()) / y.std()
    responses = {
        "gaussian": y,
        "responses": np.column_stack([y, x[:, 3] - y, rng.normal(size=n)]),
        "binomial": np.where(eta + rng.logistic(size=n) / 2 > 0, "yes", "no"),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(3, np.exp(eta)),
        "tweedie": rng.poisson(np.exp(eta)) * rng.gamma(3, size=n),
        "huber": y + rng.standard_t(2, n),
        "multinomial": np.array(["b", "c", "a"])[
            np.digitize(eta + rng.normal(size=n), [-0.5, 0.5])
        ],
        "cox": np.column_stack([rng.exponential(np.exp(-eta)).round(1), rng.random(n) < 0.7]),
    }
    objects = {"responses": "gaussian", "tweedie": en.Tweedie(1.4), "huber": en.Huber(1.5)}
    return x, responses[name], {"family": objects.get(name, name)}


FAMILIES = [
    "gaussian",
    "responses",
    "binomial",
    "poisson",
    "gamma",
    "tweedie",
    "huber",
    "multinomial",
    "cox",
]
