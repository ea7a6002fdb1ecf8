"""Cross-validation against a plain loop of `elnet`."""

import elnet_rs as en
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_close, data_set, simulate
from sklearn import metrics, model_selection

pytestmark = pytest.mark.filterwarnings(
    "ignore::elnet_rs.GridWarning", "ignore::elnet_rs.CorrectionWarning"
)


def plain_loop(x, y, cv, pairs, weights=None, **settings):
    """Each fold's weights, and its errors at each λ."""
    for train, test in pairs:
        fit = en.elnet(
            x[train],
            y[train],
            cv.alpha_opt,
            lambdas=cv.lambdas,
            weights=None if weights is None else weights[train],
            **settings,
        )
        yield (
            np.ones(len(test)) if weights is None else weights[test],
            y[test, None] - fit.predict(x[test]),
        )


def pooled(folds, loss=np.square):
    weights, errors = zip(*folds, strict=True)
    return np.average(loss(np.vstack(errors)), 0, np.concatenate(weights))


def pairs_of(labels):
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]


@pytest.mark.parametrize(
    ("shape", "form"),
    [
        ((53, 7), np.asarray),
        ((23, 40), np.asarray),
        ((53, 7), sp.csr_array),
        ((23, 40), sp.csr_array),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("correction", [False, True])
def test_errors_equal_a_plain_loop(shape, form, weighted, standardize, correction, options):
    x, y = simulate(*shape)
    weights = np.linspace(0, 3, len(y)) if weighted else None
    settings = {
        "weights": weights,
        "standardize": standardize,
        "correction": correction,
        "options": options,
    }
    cv = en.elnet_cv(form(x), y, 0.6, cv=4, nlambda=12, lambda_min_ratio=1e-3, **settings)
    folds = list(plain_loop(x, y, cv, pairs_of(cv.folds), **settings))
    np.testing.assert_allclose(cv.cv_mean, np.sqrt(pooled(folds)), rtol=1e-6)

    best = cv.cv_mean.argmin()
    assert cv.lambda_opt == cv.lambdas[best]
    assert cv.lambda_1se == cv.lambdas[cv.cv_mean <= cv.cv_mean[best] + cv.cv_se[best]].max()
    held_out = np.concatenate([errors[:, best] for _, errors in folds])
    assert_close((y - cv.oof_predictions)[np.argsort(cv.folds, kind="stable")], held_out)
    assert_close(
        cv.path.coefficients, en.elnet(x, y, 0.6, lambdas=cv.lambdas, **settings).coefficients
    )


def test_standard_errors_are_averaged_over_repeats():
    x, y = simulate()
    cv = en.elnet_cv(x, y, 1, cv=5, repeats=3, nlambda=8, measure="mae", standardize=False)
    repeats = [list(plain_loop(x, y, cv, pairs_of(labels))) for labels in cv.folds.T]
    by_fold = np.array([[np.abs(errors).mean(0) for _, errors in folds] for folds in repeats])
    assert_close(cv.cv_mean, by_fold.mean((0, 1)))
    assert_close(cv.cv_se, (by_fold.std(1, ddof=1) / np.sqrt(5)).mean(0))
    assert (cv.folds[:, 0] != cv.folds[:, 1]).any()


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(4),
        model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        model_selection.TimeSeriesSplit(3),
        model_selection.ShuffleSplit(4, test_size=0.3, random_state=0),
        model_selection.LeaveOneOut(),
    ],
)
def test_splitters(splitter):
    x, y = simulate(45, 5)
    settings = {
        "standardize": True,
        "correction": False,
        "penalty_factor": [0, 1, 1, 2, 1],
        "lower": -0.5,
    }
    for given in (splitter, list(splitter.split(x))):
        cv = en.elnet_cv(x, y, 0.5, cv=given, nlambda=6, measure="mse", **settings)
        np.testing.assert_allclose(
            cv.cv_mean, pooled(plain_loop(x, y, cv, splitter.split(x), **settings)), rtol=1e-6
        )


def test_tiny_errors_keep_their_digits():
    x, _ = simulate(200, 4)
    y = x @ [1, 2, 3, 4.0]
    cv = en.elnet_cv(x, y, 1, lambdas=[1, 1e-7], standardize=False)
    np.testing.assert_allclose(
        cv.cv_mean, np.sqrt(pooled(plain_loop(x, y, cv, pairs_of(cv.folds)))), rtol=1e-6
    )


def test_labels_groups_and_seeds():
    x, y = simulate()
    labels = np.array(["north", "south", "east"])[np.arange(60) % 3]
    assert pairs_of(en.elnet_cv(x, y, 1, cv=list(labels)).folds)[0][1].tolist() == list(
        range(2, 60, 3)
    )

    groups = np.arange(60) // 4
    for cv in (5, model_selection.GroupKFold(5)):
        folds = en.elnet_cv(x, y, 1, cv=cv, groups=groups).folds
        assert (folds.reshape(15, 4) == folds[::4, None]).all()
        assert list(np.bincount(folds)) == [12] * 5

    first, again, other = (en.elnet_cv(x, y, 1, seed=seed).cv_mean for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_callable_measure_sees_the_pooled_rows():
    x, y = simulate()
    weights = np.linspace(1, 2, 60)
    cv = en.elnet_cv(x, y, 1, weights=weights, measure=metrics.root_mean_squared_error, nlambda=7)
    built_in = en.elnet_cv(x, y, 1, weights=weights, nlambda=7)
    assert_close(cv.cv_mean, built_in.cv_mean)
    assert_close(cv.cv_se, built_in.cv_se)


def test_several_alphas_share_the_folds():
    x, y = simulate(40, 60)
    alphas = [0, 0.5, 1]
    cv, singles = (
        en.elnet_cv(x, y, alphas, nlambda=20),
        [en.elnet_cv(x, y, alpha, nlambda=20) for alpha in alphas],
    )
    winner = min(singles, key=lambda single: single.cv_mean.min())
    assert (cv.alpha_opt, cv.lambda_opt) == (winner.alpha_opt, winner.lambda_opt)
    assert list(cv.to_frame()["cv_mean"]) == list(
        np.concatenate([single.cv_mean for single in singles])
    )
    assert (cv.predict(x, "1se") == cv.path.predict(x, cv.lambda_1se)).all()
    assert "lambda_1se" in repr(cv)


@pytest.mark.parametrize("shape", [(60, 5), (30, 50)])
def test_nothing_leaks_from_held_out_rows(shape):
    x, y = simulate(*shape)
    labels = np.arange(len(y)) % 3
    settings = {"cv": labels, "lambdas": 0.1, "correction": True}
    clean = en.elnet_cv(x, y, 0.5, **settings).oof_predictions
    x[0], y[labels == 0] = 1e12, -1e12
    assert_close(en.elnet_cv(x, y, 0.5, **settings).oof_predictions[3::3], clean[3::3], 1e-12)


def test_a_grid_that_ends_too_soon_warns():
    x, y = simulate()
    with pytest.warns(en.GridWarning, match="lambda_min_ratio"):
        en.elnet_cv(x, y, 1, lambda_min_ratio=0.3)
    with pytest.warns(en.GridWarning, match="max_nonzero"):
        assert en.elnet_cv(x, y, 1, max_nonzero=1).path.n_nonzero.max() == 1


def test_a_fold_that_does_not_converge_warns_once():
    x, y = simulate(40, 90)
    with pytest.warns(en.ConvergenceWarning) as caught:
        cv = en.elnet_cv(x, y, [0.5, 1], nlambda=9, options=en.en_options_dal(maxit=1))
    assert [warning.category for warning in caught].count(en.ConvergenceWarning) == 1
    assert cv.status == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cv": 1}, "cv must be at least 2"),
        ({"cv": 61}, "only 60 rows"),
        ({"cv": "loo"}, "cv must be a number of folds"),
        ({"cv": np.zeros(60)}, "two different fold labels"),
        ({"cv": [0, 1]}, "one label for each of 60 rows"),
        ({"cv": np.r_[np.nan, np.arange(59) % 2]}, "missing label at row 0"),
        ({"cv": [([0, 1], [99])]}, "rows that x does not have"),
        ({"cv": np.arange(60) % 2, "repeats": 2}, "repeats"),
        ({"groups": np.arange(60) % 2}, "only 2 groups"),
        ({"measure": "r2"}, "measure must be one of"),
        ({"measure": "auc"}, "does not suit the gaussian family"),
        ({"cv": np.arange(60) % 2, "weights": np.arange(60) % 2}, "fold 1, weights"),
    ],
)
def test_bad_folds(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        en.elnet_cv(*simulate(), 0.5, **settings)


# The least RMSE of cv.glmnet 5.0, at its defaults, on the folds `row % 10`.
@pytest.mark.parametrize(
    ("name", "alpha", "glmnet"),
    [
        ("ames", 0.5, 30113.7),
        ("ames", 0, 30153.3),
        ("hitters", 0.5, 340.805),
        ("hitters", 0, 341.676),
        ("gasoline", 0.5, 0.206425),
        ("gasoline", 0, 0.50405),
        ("wheat", 0.5, 0.87551),
        ("wheat", 0, 0.845978),
    ],
)
def test_the_bare_call_is_as_good_as_cv_glmnet_on_raw_data(name, alpha, glmnet):
    data = data_set(name)
    x, y = data["x"], data["y"]
    cv, rescaled = (
        en.elnet_cv(x, unit * y, alpha, cv=np.arange(len(y)) % 10) for unit in (1, 1000)
    )
    assert cv.cv_mean.min() <= 1.01 * glmnet
    assert ((cv.coef() != 0) == (rescaled.coef() != 0)).all()
