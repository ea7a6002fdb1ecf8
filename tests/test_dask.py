"""Dask input against the same data in memory."""

import dask.array as da
import dask.dataframe as dd
import elnet_rs as en
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from helpers import assert_close, simulate

X, Y = simulate(500, 6)
WEIGHTS, LABELS = np.linspace(0, 2, 500), np.arange(500) % 4
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(y=Y, w=WEIGHTS, fold=LABELS)


def assert_same_fit(lazy, eager):
    assert_close(lazy.lambdas, eager.lambdas, 1e-8)
    assert_close(lazy.coefficients[1:], eager.coefficients[1:], 1e-8)
    assert_close(lazy.intercepts, eager.intercepts, 1e-8)
    assert_close(lazy.r_squared, eager.r_squared, 1e-8)
    assert lazy.residuals is None


def test_a_local_cluster_matches_memory_with_large_means(options):
    x, y = X + 1e6, Y - 1e6
    lazy = {
        "x": da.from_array(x, (70, 4)),
        "y": da.from_array(y, 111),
        "weights": da.from_array(WEIGHTS, 500),
    }
    eager = {"x": x, "y": y, "weights": WEIGHTS}
    settings = {
        "alpha": 0.6,
        "nlambda": 20,
        "standardize": True,
        "correction": True,
        "options": options,
    }
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        assert_same_fit(en.elnet(**lazy, **settings), en.elnet(**eager, **settings))
        for folds, more in (
            (da.from_array(LABELS, 90), {"cv": LABELS}),
            (5, {"cv": 5, "repeats": 2}),
        ):
            cv, expected = (
                en.elnet_cv(**lazy, **settings, **more | {"cv": folds}),
                en.elnet_cv(**eager, **settings, **more),
            )
            assert_close(cv.cv_mean, expected.cv_mean, 1e-8)
            assert_close(cv.cv_se, expected.cv_se, 1e-8)
            assert_same_fit(cv.path, expected.path)


@pytest.mark.parametrize(
    "settings",
    [{}, {"intercept": False}, {"lambdas": [0.1, 0]}, {"lower": 0, "penalty_factor": {"b": 0}}],
)
def test_frames(settings):
    # The filter leaves the first partition empty, and the lengths of all unknown.
    lazy, eager = dd.from_pandas(FRAME, npartitions=7).query("w > 0.4"), FRAME.query("w > 0.4")
    names = list("abcdef")
    expected = en.elnet(eager[names], eager.y, 0.5, weights=eager.w, xtest=eager, **settings)
    for y in (lazy.y, eager.y.to_numpy()):
        fit = en.elnet(lazy[names], y, 0.5, weights=lazy.w, xtest=lazy, **settings)
        assert_same_fit(fit, expected)
        assert_close(fit.predictions, expected.predictions, 1e-8)
        assert fit.feature_names == tuple(names)
    cv, expected = (en.elnet_cv(frame[names], frame.y, 1, cv=frame.fold) for frame in (lazy, eager))
    assert_close(cv.cv_mean, expected.cv_mean, 1e-8)
    assert en.elnet_cv(lazy[names], lazy.y, 1).cv_mean.min() == pytest.approx(1, abs=0.15)


def test_each_block_is_read_once():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    x = da.from_array(X, (100, 6)).map_blocks(read, meta=X[:0])
    en.elnet_cv(x, x[:, 0] - 2 * x[:, 1] + da.from_array(Y, 100), [0.5, 1], repeats=2)
    assert reads == [100] * 5


def test_a_bad_value_gets_the_same_error_as_in_memory():
    frame = FRAME.copy()
    frame.loc[333, "c"] = frame.loc[444, "a"] = np.nan
    names, lazy = list("abcdef"), dd.from_pandas(frame, npartitions=9)
    model = en.elnet(FRAME[names], Y, 1, lambdas=0.1).model()
    for call in (
        lambda data: en.elnet(data[names], data.y, 1),
        lambda data: en.elnet_cv(data[names], data.y, 1),
        lambda data: en.elnet(data[["b"]], data.c, 1),
        lambda data: en.elnet(data[["b"]], data.y, 1, weights=1 - data.w),
        lambda data: en.elnet(data[["b"]], data.y, 1, weights=0 * data.w),
        model.predict,
    ):
        with pytest.raises(ValueError) as expected:
            call(frame)
        with pytest.raises(ValueError) as caught:
            call(lazy)
        assert str(caught.value) == str(expected.value)


def test_refusals():
    with pytest.raises(MemoryError, match="200,000 columns"):
        en.elnet(da.zeros((10**9, 200_000), chunks=(10**7, -1)), da.zeros(10**9), 1)
    x = da.from_array(X, 100)
    with pytest.raises(ValueError, match="y has length 499, but x has 500 rows"):
        en.elnet(x, Y[1:], 1)
    with pytest.raises(ValueError, match="measure must be 'rmse' or 'mse'"):
        en.elnet_cv(x, Y, 1, measure="mae")
    with pytest.raises(ValueError, match="without groups"):
        en.elnet_cv(x, Y, 1, groups=LABELS)
