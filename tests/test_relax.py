"""The relaxed lasso, alone and in cross-validation."""

import elnet_rs as en
import numpy as np
import pytest
from helpers import FAMILIES, assert_close, simulate, simulate_family

pytestmark = pytest.mark.filterwarnings("ignore::elnet_rs.GridWarning")


def test_it_moves_towards_least_squares_on_the_support():
    x, y = simulate()
    plain, half = (en.elnet(x, y, 0.7, nlambda=9, correction=False, relax=r) for r in (0, 0.5))
    design = np.c_[np.ones(len(x)), x]
    for k, coefficients in enumerate(plain.coefficients.T):
        target, used = np.zeros(9), coefficients != 0
        target[used] = np.linalg.lstsq(design[:, used], y, rcond=None)[0]
        assert_close(half.coefficients[:, k], (coefficients + target) / 2)
    assert_close(half.r_squared, 1 - (half.residuals**2).mean(axis=0) / y.var())
    assert half.relaxed.all()
    assert not plain.relaxed.any()


def test_a_support_that_separates_keeps_its_penalty():
    x, y = simulate(20, 40)
    plain, relaxed = (en.elnet(x, y > 3, 1, nlambda=9, family="binomial", relax=r) for r in (0, 1))
    assert relaxed.status == 0
    assert not relaxed.relaxed[-1]
    assert_close(relaxed.coefficients[:, -1], plain.coefficients[:, -1], 0)


@pytest.mark.parametrize("name", FAMILIES)
def test_cross_validation_tries_each_share(name):
    x, y, keywords = simulate_family(name)
    keywords |= {"cv": 3, "nlambda": 6, "lambda_min_ratio": 0.05}
    cv = en.elnet_cv(x, y, [0.5, 1], relax=True, **keywords)
    frame = cv.to_frame()
    assert list(frame.relax.unique()) == [0, 0.25, 0.5, 0.75, 1]
    best = frame.loc[frame.cv_mean.idxmin()]
    assert (cv.alpha_opt, cv.relax_opt, cv.cv_mean.min()) == (best.alpha, best.relax, best.cv_mean)
    for share in (0, 0.75):
        alone = en.elnet_cv(x, y, 1, relax=share, **keywords)
        assert_close(frame.cv_mean[(frame.alpha == 1) & (frame.relax == share)], alone.cv_mean)
    held_out = alone.folds == 0
    others = alone.refit(x[~held_out], y[~held_out]).model()
    assert_close(alone.oof_predictions[held_out], others.predict(x[held_out]))
    assert_close(cv.refit(x, y).coefficients[..., 0], cv.coef())


def test_a_grid_in_chunks_has_the_curves_of_a_fixed_one():
    x, y = simulate(150, 300)
    cv = en.elnet_cv(x, y, 1, relax=[0, 1], cv=3)
    fixed = en.elnet_cv(x, y, 1, relax=[0, 1], cv=3, lambdas=cv.lambdas)
    assert len(cv.lambdas) < 100
    assert_close(cv.to_frame().cv_mean, fixed.to_frame().cv_mean, 1e-5)
    assert_close(cv.oof_predictions, fixed.oof_predictions, 1e-5)


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (en.elnet, {"relax": True}, "one share"),
        (en.elnet, {"relax": [0, 1]}, "one share"),
        (en.elnet, {"relax": 1.5}, "relax must be from 0"),
        (en.elnet, {"relax": 1, "correction": True}, "without feature_groups or relax"),
        (en.elnet_cv, {"relax": []}, "relax must be from 0"),
    ],
)
def test_bad_shares(function, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(*simulate(), 1, **keywords)
