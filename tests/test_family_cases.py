"""Small, hard problems for every family. ELNET_RS_SEEDS sets how many seeds to try."""

import functools
import os
import warnings

import elnet_rs as en
import family_cases
import numpy as np
import pytest
import scipy.sparse as sp
from family_calls import arguments
from helpers import SOLVERS
from sklearn.linear_model import QuantileRegressor

FORMS = {"dense": np.asarray, "sparse": sp.csc_array}
DIVERGES = 3

cases = functools.lru_cache(1)(family_cases.cases)
RUNS = [
    (seed, name, form, solver)
    for seed in range(int(os.environ.get("ELNET_RS_SEEDS", 1)))
    for name, case in cases(0).items()
    for form in FORMS
    for solver in SOLVERS
    if solver == "auto" or (case.problem.feature_groups is None and not case.problem.joins_outputs)
]


@pytest.mark.parametrize(("seed", "name", "form", "solver"), RUNS)
def test_no_error_is_silent(seed, name, form, solver):
    case = cases(seed)[name]
    problem = case.problem
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = en.elnet(
            FORMS[form](problem.x),
            problem.y,
            problem.alpha,
            lambdas=case.lambdas,
            options=SOLVERS[solver](),
            **arguments(problem),
        )

    assert case.silent_error(fit.coefficients, fit.converged, fit.deviance_ratio) is None
    assert np.isfinite(fit.coefficients).all()
    assert (fit.status == 0) == fit.converged.all()
    assert [each.category for each in caught] == [en.ConvergenceWarning] * (fit.status != 0)
    if case.solvable.all():
        assert fit.status != DIVERGES, fit.message
    if name.endswith("wide_path"):
        assert (fit.deviance_ratio < 1).all()
    # Blocks have no QR route, so on nearly collinear columns they may report a failure.
    if solver == "auto" and not (problem.joins_outputs and "twins" in name):
        assert list(fit.converged) == list(case.solvable), fit.message
        if not case.solvable.all():
            assert fit.status == DIVERGES
            assert family_cases.named_columns(fit.message) == set(case.diverging)


def test_huber_with_a_tiny_delta_is_least_absolute_deviations():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 5))
    y = x[:, 0] + rng.standard_t(2, 300)
    fit = en.elnet(x, y, 1, family=en.Huber(1e-6), lambdas=0.05 * 1e-6)
    median = QuantileRegressor(alpha=0.05 / 2).fit(x, y)
    assert fit.status == 0
    assert np.abs(fit.coefficients[:, 0] - np.r_[median.intercept_, median.coef_]).max() < 1e-4
