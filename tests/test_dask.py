"""Dask input against the same data in memory."""

import sys

import dask
import dask.array as da
import dask.dataframe as dd
import elnet_rs as en
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from helpers import assert_close, run_python, simulate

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
    with pytest.raises(ValueError, match="cv must be a number or a fold label"):
        en.elnet_cv(x, Y, 1, cv=None)


NAMES = list("abcdef")
KEYED = FRAME.assign(key=np.arange(500) * 7 % 20)
SHUFFLES = {
    "set_index": lambda lazy: lazy.set_index("key"),
    "sort_values": lambda lazy: lazy.sort_values("key"),
    "shuffle": lambda lazy: lazy.shuffle("key"),
    "drop_duplicates": lambda lazy: lazy.drop_duplicates("w"),
    "merge": lambda lazy: lazy.merge(keys(), on="key", broadcast=False),
    "broadcast merge": lambda lazy: lazy.merge(keys(), on="key", broadcast=True),
}


def keys():
    return dd.from_pandas(pd.DataFrame({"key": np.arange(20)}), npartitions=2)


def assert_paired_or_refused(lazy):
    x, eager = lazy[NAMES], en.elnet_cv(X, Y, 1, weights=WEIGHTS, cv=LABELS, nlambda=5)
    for y in (lazy.y, lazy.y.repartition(npartitions=2)):
        cv = en.elnet_cv(x, y, 1, weights=lazy.w, cv=lazy.fold, nlambda=5)
        assert_close(cv.cv_mean, eager.cv_mean, 1e-8)
        assert_same_fit(cv.path, eager.path)
    unshuffled = dd.from_pandas(FRAME, npartitions=lazy.npartitions)
    for arguments in (
        {"x": x, "y": Y},
        {"x": X, "y": lazy.y},
        {"x": x, "y": unshuffled.y},
        {"x": x, "y": lazy.y, "weights": WEIGHTS},
        {"x": x, "y": lazy.y, "cv": LABELS},
        {"x": X, "y": Y, "groups": lazy.fold},
        {"x": x.to_dask_array(lengths=True), "y": lazy.y.to_dask_array(lengths=True)},
    ):
        with pytest.raises(ValueError, match=r"same Dask shuffle.* a column of the same frame"):
            en.elnet_cv(alpha=1, **arguments)
    both = lazy[[*NAMES, "y"]].to_dask_array(lengths=True)
    assert_same_fit(en.elnet(both[:, :6], both[:, 6], 1), en.elnet(X, Y, 1))


@pytest.mark.parametrize("method", ["disk", "tasks"])
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_shuffled_frames(shuffle, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        assert_paired_or_refused(SHUFFLES[shuffle](dd.from_pandas(KEYED, npartitions=4)))


def test_shuffled_frames_on_a_cluster():
    settings = {"threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(n_workers=2, host="127.0.0.1", **settings) as cluster, Client(cluster):
        for shuffle in ("set_index", "merge"):
            assert_paired_or_refused(SHUFFLES[shuffle](dd.from_pandas(KEYED, npartitions=4)))


def test_two_shuffles_are_not_one():
    lazy = dd.from_pandas(KEYED, npartitions=4)
    x, y = lazy[[*NAMES, "key"]].set_index("key"), lazy[["y", "key"]].set_index("key").y
    with pytest.raises(ValueError, match="same Dask shuffle"):
        en.elnet(x, y, 1)


def test_an_array_in_a_given_order_is_not_shuffled():
    order = np.random.default_rng(0).permutation(500)
    assert_same_fit(en.elnet(da.from_array(X, (90, 6))[order], Y[order], 1), en.elnet(X, Y, 1))


def test_files_whose_columns_differ_in_order(tmp_path):
    FRAME[:200].to_csv(tmp_path / "0.csv", index=False)
    FRAME[200:].iloc[:, ::-1].to_csv(tmp_path / "1.csv", index=False)
    lazy = dd.read_csv(tmp_path / "*.csv")
    x, expected = lazy.drop(columns=["y", "w", "fold"]), en.elnet(X, Y, 1, xtest=X)
    # Each file's rows are numbered from 0, which says nothing against numbering them throughout.
    for y in (lazy.y, FRAME.y, dd.from_pandas(FRAME.y, chunksize=200), dd.from_pandas(FRAME.y, 2)):
        assert_same_fit(en.elnet(x, y, 1), expected)
    for fit in (expected, en.elnet(FRAME[NAMES], Y, 1)):
        assert_close(fit.predict(x), expected.predictions, 1e-8)


def test_other_partitions(tmp_path):
    dd.from_pandas(FRAME, npartitions=12).to_parquet(tmp_path)
    stored, expected = dd.read_parquet(tmp_path), en.elnet(X, Y, 1, weights=WEIGHTS, nlambda=5)
    for x in (
        stored[NAMES],
        stored[NAMES].values,
        dd.from_pandas(FRAME[NAMES], 3),
        da.from_array(X, 170),
    ):
        for y, weights in (
            (stored.y, WEIGHTS.tolist()),
            (dd.from_pandas(FRAME.y, chunksize=240), dd.from_pandas(FRAME[["w"]], 3)),
            (da.from_array(Y, 230), stored.w.values),
        ):
            assert_same_fit(en.elnet(x, y, 1, weights=weights, nlambda=5), expected)


@pytest.mark.parametrize("partitions", [1, 3, 4])
@pytest.mark.parametrize("name", ["y", "weights", "cv"])
def test_rows_in_another_order_are_refused(name, partitions):
    lazy, swapped = dd.from_pandas(FRAME, npartitions=4), FRAME.iloc[np.r_[:300, 499:299:-1]]
    for other in (swapped, dd.from_pandas(swapped, npartitions=partitions, sort=False)):
        with pytest.raises(ValueError, match=f"indexes of . and {name} disagree, first at row 300"):
            en.elnet_cv(**{"x": lazy[NAMES], "y": lazy.y, name: other.fold}, alpha=1)


def test_rows_left_out_of_x_alone_are_missed():
    lazy = dd.from_pandas(FRAME, npartitions=5)
    with pytest.raises(ValueError, match="y has length 500, but x has 400 rows"):
        en.elnet(lazy[lazy.w > 0.4][NAMES], lazy.y, 1)


def test_the_stray_cell_is_found_in_a_later_block():
    text = FRAME.astype({"c": str})
    text.loc[333, "c"] = "?"
    lazy = dd.from_pandas(text, npartitions=9)
    with pytest.raises(TypeError, match=r"x has '\?' at row 333, column 2 \('c'\)"):
        en.elnet(lazy[NAMES], lazy.y, 1)


@pytest.mark.parametrize("folds", [4, LABELS, da.from_array(LABELS, 70)])
def test_a_budget_that_just_holds_the_folds(folds):
    x, tight = da.from_array(X, (70, 6)), en.en_options_auto(memory_budget=4 * 8 * 7**2)
    cv = en.elnet_cv(x, Y, [0.5, 1], weights=WEIGHTS, cv=folds, options=tight)
    expected = en.elnet_cv(X, Y, [0.5, 1], weights=WEIGHTS, cv=4 if np.isscalar(folds) else LABELS)
    assert_close(cv.cv_mean, expected.cv_mean, 1e-8)
    assert_same_fit(cv.path, expected.path)

    spoiled = X.copy()
    spoiled[[333, 334, 335], [4, 1, 0]] = np.nan
    with pytest.raises(ValueError, match="NaN at row 333, column 4"):
        en.elnet_cv(da.from_array(spoiled, (70, 6)), Y, 1, cv=folds, options=tight)
    with pytest.raises(MemoryError, match="6 columns for each of 4 folds"):
        en.elnet_cv(x, Y, 1, cv=folds, options=en.en_options_auto(memory_budget=3 * 8 * 6**2))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_cross_validation_keeps_to_the_memory_budget():
    """The folds' moments take 49 MiB of the 64, and the rows would take 146."""
    growth = run_python(
        """
        import re, pathlib, dask.array as da

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

        def cross_validate(n, p):
            x = da.random.default_rng(0).normal(size=(n, p), chunks=(500, p))
            options = en.en_options_auto(memory_budget=2**26)
            en.elnet_cv(x, x[:, 0], 1, lambdas=[1, 0.1], options=options)

        cross_validate(1000, 10)
        before = peak()
        cross_validate(24_000, 800)
        print((peak() - before) / 1024)
        """
    )
    assert float(growth) < 2 * 64
