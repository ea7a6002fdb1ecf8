"""The curve decides how deep a cross-validation's grid goes."""

import re
import warnings

import dask.array as da
import elnet_rs as en
import numpy as np
import pytest
import scipy.sparse as sp
from elnet_rs._depth import Depth
from elnet_rs.sklearn import ElasticNetCV
from helpers import assert_close, data_set
from sklearn import linear_model, metrics, model_selection

pytestmark = pytest.mark.filterwarnings("error")


def overfitting(n=150, p=400):
    """A few slopes in much noise: the error rises well before the grid's end."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, p))
    return x, x[:, :5].sum(axis=1) + 2 * rng.normal(size=n)


def nearly_exact(n=60, p=8, noise=1e-8):
    """The error still falls at the grid's end."""
    rng = np.random.default_rng(2)
    x = rng.normal(size=(n, p))
    return x, x @ rng.normal(size=p) + noise * rng.normal(size=n)


def deepest_grid(x, y, alpha, nlambda=100):
    first, second = en.elnet(
        x, y, alpha, nlambda=nlambda, standardize=True, correction=False
    ).lambdas[:2]
    lambdas = first * (second / first) ** np.arange(3 * nlambda)
    return lambdas[lambdas >= 0.999999e-14 * first]


def plain_rule(full, size):
    """How many λ of the cross-validation `full` the rule keeps, taking one at a time."""
    lambdas, error = full.lambdas, full.cv_mean
    for k in range(len(lambdas)):
        best = error[: k + 1].argmin()
        if (
            full.alpha_opt > 0
            and full.path.n_nonzero[k] >= 100
            and lambdas[k] < lambdas[best] / 2
            and error[k] > max(error[k - 1], error[best] + full.cv_se[best])
        ):
            return k + 1
        if k + 1 >= size:
            decade_ago = error[np.flatnonzero(lambdas >= 9.999999 * lambdas[k])[-1]]
            if not (best == k and error[k] < 0.999 * decade_ago):
                return k + 1
    return len(lambdas)


def assert_follows_the_rule(x, y, alpha, form=np.asarray, nlambda=40, **settings):
    """Returns the number of λ."""
    cv = en.elnet_cv(form(x), y, alpha, nlambda=nlambda, **settings)
    lambdas = deepest_grid(x, y, alpha, nlambda)[: len(cv.lambdas) + 3]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", en.GridWarning)
        full = en.elnet_cv(form(x), y, alpha, lambdas=lambdas, **settings)
    kept = plain_rule(full, nlambda)
    np.testing.assert_allclose(cv.lambdas, lambdas[:kept], rtol=1e-9)
    # A fit is certified down to rounding, which shows in the errors of a nearly exact one.
    rounding = 1e-12 * y.std()
    np.testing.assert_allclose(cv.cv_mean, full.cv_mean[:kept], rtol=1e-5, atol=rounding)
    np.testing.assert_allclose(cv.cv_se, full.cv_se[:kept], rtol=1e-4, atol=rounding)
    assert_close(cv.path.coefficients, full.path.coefficients[:, :kept], 1e-5)
    if cv.oof_predictions is not None:
        assert_close(cv.oof_predictions, full.oof_predictions, 1e-5)
    return kept


SETTINGS = {
    "plain": {},
    # The budget has no room for a dense copy of `overfitting`'s x.
    "sparse": {"form": sp.csc_array, "options": en.en_options_auto(memory_budget=8 * 150 * 399)},
    "repeats": {"cv": 4, "repeats": 3},
    "many folds": {"cv": model_selection.KFold(35)},
    "corrected": {"correction": True},
    "callable": {"measure": metrics.mean_absolute_error, "cv": 3},
    "lars": {"options": en.en_options_aug_lars(), "cv": 3},
    "dal": {"options": en.en_options_dal(), "cv": 3},
    "roomy limit": {"max_nonzero": 300},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_an_overfitting_curve_ends_early(name):
    assert assert_follows_the_rule(*overfitting(), 0.5, **SETTINGS[name]) < 30


@pytest.mark.parametrize("name", SETTINGS)
def test_a_falling_curve_goes_on(name):
    assert assert_follows_the_rule(*nearly_exact(), 0.5, **SETTINGS[name]) > 45


@pytest.mark.parametrize("step", [1, 3, 1000])
@pytest.mark.parametrize("data", [overfitting, nearly_exact])
def test_chunks_do_not_matter(data, step, monkeypatch):
    monkeypatch.setattr(Depth, "first_stop", lambda self, sparse: max(sparse, 1))
    monkeypatch.setattr(
        Depth, "next_stop", lambda self, curve: min(len(curve.mean) + step, len(self.lambdas))
    )
    assert assert_follows_the_rule(*data(), 0.5, cv=4) != 40


def test_leave_one_out():
    x, y = overfitting(70, 200)
    assert assert_follows_the_rule(x, y, 0.05, cv=model_selection.LeaveOneOut(), nlambda=20) <= 20
    assert assert_follows_the_rule(*nearly_exact(), 1, cv=model_selection.LeaveOneOut()) > 45


@pytest.mark.parametrize("repeats", [1, 2])
def test_dask(repeats):
    settings = {"form": lambda x: da.from_array(x, chunks=(100, -1)), "cv": 4, "repeats": repeats}
    assert assert_follows_the_rule(*overfitting(300, 150), 0.5, **settings) < 30
    assert assert_follows_the_rule(*nearly_exact(2000, 3, 1e-3), 0, nlambda=40, **settings) >= 40


def test_ridge_and_small_models_never_end_early():
    assert assert_follows_the_rule(*overfitting(), 0) == 40
    assert assert_follows_the_rule(*overfitting(80, 99), 0.5) == 40


def test_the_extension_has_an_end():
    cv = en.elnet_cv(*nearly_exact(noise=0), 1)
    assert 1e-14 < cv.lambdas[-1] / cv.lambdas[0] * (1 + 1e-9) < 1e-11
    assert cv.status == 0


@pytest.mark.parametrize("data", [overfitting, nearly_exact])
def test_the_shortest_grids(data):
    assert len(en.elnet_cv(*data(), 0.5, nlambda=1).lambdas) == 1
    assert len(en.elnet_cv(*data(), 0.5, nlambda=2).lambdas) == 3


def test_a_grid_that_the_user_fixed_keeps_its_size():
    assert len(en.elnet_cv(*overfitting(), 0.5, nlambda=30, lambda_min_ratio=1e-3).lambdas) == 30
    with pytest.warns(en.GridWarning, match="lambda_min_ratio"):
        assert len(en.elnet_cv(*nearly_exact(), 0.5, lambda_min_ratio=1e-6).lambdas) == 100


@pytest.mark.parametrize("limit", [60, 100, 110])
def test_max_nonzero_may_end_the_grid_first(limit):
    x, y = overfitting()
    free, cv = (en.elnet_cv(x, y, 0.3, cv=4, max_nonzero=most) for most in (None, limit))
    kept = np.argmax(np.append(free.path.n_nonzero, 10**6) > limit)
    assert_close(cv.cv_mean, free.cv_mean[:kept])
    assert ("max_nonzero" in cv.path.message) == (kept < len(free.lambdas))
    assert "max_nonzero" not in free.path.message


def test_each_alpha_has_its_own_depth_and_the_bar_fills(capsys):
    x, y = overfitting()
    settings = {"cv": 4, "nlambda": 40}
    cv = en.elnet_cv(x, y, [0, 0.2, 1], progress=True, **settings)
    singles = [en.elnet_cv(x, y, alpha, **settings).cv_mean for alpha in cv.alphas]
    assert len(set(map(len, singles))) > 1
    assert list(cv.to_frame()["cv_mean"]) == list(np.concatenate(singles))
    done, total = re.findall(r"(\d+)/(\d+)", capsys.readouterr().err)[-1]
    assert done == total


def test_errors_keep_their_digits_when_columns_cancel():
    x, y = overfitting(600, 12)
    settings = {"penalty_factor": np.arange(12) > 0, "nlambda": 20}
    got, expected = (
        en.elnet_cv(x, y + 1e8 * x[:, 0], 1, measure=measure, **settings).cv_mean
        for measure in ("mse", lambda truth, predicted: np.mean((truth - predicted) ** 2))
    )
    np.testing.assert_allclose(got, expected, rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1e-4])
def test_the_estimator_extends_its_grid_near_ridge(l1_ratio):
    x, y = nearly_exact(500, 100, 0.5)
    model = ElasticNetCV(l1_ratio=l1_ratio).fit(x, y)
    ridges = linear_model.RidgeCV(np.geomspace(1e-4, 1e3, 50)).fit(x, y)
    assert len(model.alphas_) == len(model.mse_path_) > 100
    assert np.ptp(np.diff(np.log(model.alphas_))) < 1e-9
    assert_close(model.coef_, ridges.coef_, 0.01)


def test_the_estimator_keeps_scikit_learns_grid_at_other_ratios():
    x, y = nearly_exact(500, 100, 0.5)
    model, ridge = (ElasticNetCV(l1_ratio=ratio).fit(x, y) for ratio in ([0.5, 0], 0))
    theirs = linear_model.ElasticNetCV(tol=1e-10).fit(x, y)
    assert_close(model.alphas_[0, :100], theirs.alphas_)
    assert_close(model.mse_path_[0, :100], theirs.mse_path_)
    assert (model.alphas_[0, 100:] == model.alphas_[0, 99]).all()
    assert_close(model.mse_path_[1], ridge.mse_path_)


GENES = ["bardet", "eyedata", "leukemia", "riboflavin", "wheat"]
SPECTRA = ["gasoline", "glass"]
TABLES = ["ames", "diabetes", "diabetes64", "diamonds", "hitters", "longley", "prostate_2005"]


@pytest.mark.parametrize("name", GENES + SPECTRA + TABLES)
def test_the_bare_call_is_as_good_as_a_much_deeper_grid(name):
    data = data_set(name)
    cv = en.elnet_cv(data["x"], data["y"], 0.5, residuals=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        deep = en.elnet_cv(data["x"], data["y"], 0.5, lambda_min_ratio=1e-11, residuals=False)
    assert cv.cv_mean.min() <= 1.01 * deep.cv_mean.min()
