"""Small, hard problems. ELNET_RS_SEEDS sets how many seeds to try."""

import os

import elnet_rs as en
import hard_cases
import numpy as np
import pytest
import scipy.sparse as sp

SEEDS = range(int(os.environ.get("ELNET_RS_SEEDS", 5)))
FORMS = {"rows": np.ascontiguousarray, "columns": np.asfortranarray, "sparse": sp.csc_array}


def settings(case):
    names = ("weights", "intercept", "penalty_factor", "lower", "upper")
    return {name: getattr(case, name) for name in names}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", FORMS)
def test_the_judge_finds_no_fault(seed, form, options):
    for case in hard_cases.cases(seed):
        x = FORMS[form](case.x)
        fit = en.elnet(
            x,
            case.y,
            case.alpha,
            lambdas=case.lambdas,
            correction=False,
            options=options,
            **settings(case),
        )
        assert hard_cases.fault(case, fit.coefficients) is None
        assert fit.status == 0


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.filterwarnings("ignore::elnet_rs.CorrectionWarning")
@pytest.mark.parametrize("standardize", [False, "x", True])
def test_corrected_fits_on_the_automatic_grid_are_finite(seed, standardize, options):
    for case in hard_cases.cases(seed):
        fit = en.elnet(
            case.x,
            case.y,
            case.alpha,
            nlambda=20,
            standardize=standardize,
            options=options,
            **settings(case),
        )
        for values in (fit.lambdas, fit.coefficients, fit.residuals, fit.r_squared):
            assert np.isfinite(values).all(), case.name
        assert fit.status == 0, case.name


def test_the_judge_does_find_faults():
    case = next(hard_cases.cases(0))
    fit = en.elnet(case.x, case.y, case.alpha, lambdas=case.lambdas * 1.001, correction=False)
    assert "violates KKT" in hard_cases.fault(case, fit.coefficients)
