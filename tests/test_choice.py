"""Traps in choosing a model: scores as measures, and a λ taken out of its scaling."""

import copy
import json
import pickle
import re

import dask.dataframe as dd
import elnet_rs as en
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, simulate
from sklearn import metrics

pytestmark = pytest.mark.filterwarnings("error")

X, Y = simulate()
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))


@pytest.mark.parametrize("weights", [None, np.linspace(0, 2, 60)])
def test_a_score_is_maximised(weights):
    settings = {"weights": weights, "nlambda": 20, "cv": 4}
    cv = en.elnet_cv(X, Y, [0, 1], measure=metrics.r2_score, **settings)
    by_error = en.elnet_cv(X, Y, [0, 1], measure="mse", **settings)
    variance = np.cov(Y, aweights=weights, ddof=0)
    assert (cv.maximised, by_error.maximised) == (True, False)
    assert (cv.alpha_opt, cv.lambda_opt) == (by_error.alpha_opt, by_error.lambda_opt)
    assert_close(cv.cv_mean, 1 - by_error.cv_mean / variance)
    best = cv.cv_mean.argmax()
    assert cv.lambda_1se == cv.lambdas[cv.cv_mean >= cv.cv_mean[best] - cv.cv_se[best]].max()


@pytest.mark.parametrize(
    ("measure", "maximised"),
    [
        (lambda a, b: -np.mean((a - b) ** 2), True),
        (lambda a, b: np.corrcoef(a, b)[0, 1] ** 2 if np.ptp(b) else 0, True),
        (lambda a, b: np.mean(np.abs(a - b) < 1), True),
        (lambda a, b: 1 / float(np.mean((a - b) ** 2)), True),
        (lambda a, b: np.log(np.mean((a - b) ** 2)), False),
        (lambda a, b: abs(np.mean(a - b)), False),
        (metrics.mean_poisson_deviance, False),
        (metrics.median_absolute_error, False),
    ],
)
def test_the_direction_of_a_callable(measure, maximised):
    cv = en.elnet_cv(X, Y + 30, 1, measure=measure, nlambda=5, cv=3)
    assert cv.maximised == maximised
    assert cv.lambda_opt == cv.lambdas[(np.argmax if maximised else np.argmin)(cv.cv_mean)]


def test_a_score_of_constant_y():
    assert en.elnet_cv(X, np.full(60, 2), 1, measure=metrics.r2_score, nlambda=3).maximised


def test_a_score_that_still_rises_at_the_end_of_a_fixed_grid_warns():
    with pytest.warns(en.GridWarning, match="r2_score"):
        en.elnet_cv(X, Y, 1, measure=metrics.r2_score, lambda_min_ratio=0.3, nlambda=5)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda a, b: 1.0, "cannot tell"),
        (lambda a, b: a.var(), "cannot tell"),
        (lambda a, b: np.nan, "cannot tell"),
        (lambda a, b: a - b, "one number"),
        (lambda a, b: None, "one number"),
    ],
)
def test_a_useless_measure_is_refused(measure, message):
    with pytest.raises((ValueError, TypeError), match=f"measure.*{message}"):
        en.elnet_cv(X, Y, 1, measure=measure)


def test_a_measure_may_overwrite_its_arguments():
    def in_place(truth, predicted, sample_weight):
        predicted -= truth
        truth[:] = 0
        sample_weight /= sample_weight.sum()
        return sample_weight @ predicted**2

    weights = np.linspace(1, 2, 60)
    got, expected = (en.elnet_cv(X, Y, 1, weights=weights, measure=m) for m in (in_place, "mse"))
    assert_close(got.cv_mean, expected.cv_mean)
    assert_close(got.cv_se, expected.cv_se)


@pytest.mark.parametrize("form", [lambda lam: lam, lambda lam: [1.0, lam], lambda lam: ((lam,),)])
@pytest.mark.parametrize(
    "settings", [{}, {"standardize": True}, {"standardize": "x", "correction": False}]
)
def test_a_chosen_lambda_is_refused_under_another_scaling(form, settings):
    cv = en.elnet_cv(X, Y, 0.5)
    with pytest.raises(ValueError, match="chosen under standardize=True") as caught:
        en.elnet(X, Y, 0.5, lambdas=form(cv.lambda_1se), **settings)
    shown = re.search(r"elnet\(.*?\)", str(caught.value))[0]
    assert_close(eval(shown, {"elnet": en.elnet, "x": X, "y": Y}).coef()[:, 0], cv.coef("1se"))
    assert en.elnet(X, Y, 0.5, lambdas=form(float(cv.lambda_1se)), **settings).status == 0


def test_a_chosen_lambda_is_a_float_that_keeps_its_scaling_when_copied():
    cv = en.elnet_cv(X, Y, 0.5, standardize="x")
    lam = cv.lambda_opt
    assert json.dumps(lam) == repr(lam) == repr(float(lam))
    for twin in (
        copy.deepcopy(lam),
        pickle.loads(pickle.dumps(lam, 0)),
        pickle.loads(pickle.dumps(cv)).lambda_opt,
    ):
        assert (twin, twin.standardize, twin.correction) == (lam, "x", False)
    with pytest.raises(ValueError, match="standardize='x'"):
        en.elnet_cv(X, Y, 0.5, lambdas=[lam])


@pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: dd.from_pandas(frame, npartitions=2)])
def test_refit_keeps_every_setting(form):
    factors = np.arange(8.0)
    settings = {
        "intercept": False,
        "standardize": "x",
        "penalty_factor": factors,
        "lower": {"b": -0.1},
        "upper": 0.7,
        "options": en.en_options_dal(),
    }
    weights = np.linspace(1, 2, 30)
    cv = en.elnet_cv(FRAME[:30], Y[:30], [0.3, 1], weights=weights, **settings)
    expected = en.elnet(
        FRAME[30:],
        Y[30:],
        cv.alpha_opt,
        lambdas=cv.lambda_1se,
        weights=weights,
        correction=False,
        **settings,
    )
    factors[:] = 1
    rows = form(FRAME[30:].iloc[:, ::-1].assign(extra=Y[30:]))
    for each in (cv, pickle.loads(pickle.dumps(cv))):
        fit = each.refit(rows, Y[30:], "1se", weights=weights)
        assert_close(fit.coefficients, expected.coefficients)
        assert (fit.solver, fit.feature_names) == ("dal", expected.feature_names)
    with pytest.raises(ValueError, match="needs weights"):
        cv.refit(rows, Y[30:])


def test_refit_needs_the_same_columns():
    cv = en.elnet_cv(FRAME, Y, 0.5)
    assert_close(cv.refit(X, Y).model().predict(X), cv.predict(X))
    with pytest.raises(ValueError, match="7 columns, but the fit has 8"):
        cv.refit(X[:, 1:], Y)
    with pytest.raises(ValueError, match="missing the column 'a'"):
        cv.refit(FRAME.iloc[:, 1:], Y)
