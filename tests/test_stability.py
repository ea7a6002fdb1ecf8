"""Stability selection, against paths fitted on the same halves one by one."""

import dataclasses
import pickle

import dask.array as da
import elnet_rs as en
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from elnet_rs._splits import Shuffle
from helpers import simulate
from matplotlib import pyplot

X, Y = simulate(120, 40, rho=0.1)
NAMES = [f"gene{j}" for j in range(40)]
SIGNAL = (Y - Y.mean()) / Y.std()


def by_hand(x, y, alpha, q, pairs, weights=None, **settings):
    free = np.asarray(settings.get("penalty_factor", np.ones(x.shape[1]))) == 0
    settings |= {"nlambda": 200, "lambda_min_ratio": 1e-4, "standardize": True, "correction": False}
    counts = np.zeros(x.shape[1])
    for pair, half in np.ndindex(pairs, 2):
        rows = Shuffle(2, pairs, 0).labels(pair, len(y)) == half
        shares = None if weights is None else weights[rows]
        used = en.elnet(x[rows], y[rows], alpha, weights=shares, **settings).coefficients[1:] != 0
        counts += used[:, np.argmax(used[~free].sum(axis=0) > q) - 1]
    return counts / (2 * pairs)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"weights": np.linspace(0, 3, 120), "lower": 0},
        # The bound leaves some of the unpenalised columns without a slope.
        {"penalty_factor": np.r_[np.ones(34), np.inf, np.zeros(5)], "upper": 0},
    ],
)
def test_shares_are_those_of_separate_fits(form, settings):
    result = en.stability(form(X), Y, 0.8, q=5, pairs=4, **settings)
    assert (result.shares == by_hand(X, Y, 0.8, 5, 4, **settings)).all()


def test_the_defaults_find_the_true_columns():
    result = en.stability(pd.DataFrame(X, columns=NAMES), Y, 1)
    assert (result.q, result.threshold, result.pairs, result.status) == (4, 0.75, 50, 0)
    assert result.bound == 16 / 20
    assert result.selected.tolist() == [0, 1, 2]
    assert result.selected_names == NAMES[:3]
    assert 3.5 < result.shares.sum() <= 4
    assert "3 of 40 columns reach 0.75: gene0, gene1, gene2" in repr(result)


@pytest.mark.parametrize(
    ("p", "threshold", "q"), [(20, 0.6, 2), (19, 0.6, 1), (36, 1, 6), (1, 0.75, 1)]
)
def test_the_default_q_is_the_largest_with_a_bound_of_one(p, threshold, q):
    assert en.stability(X[:, :p], Y, 1, threshold=threshold, pairs=1).q == q


@pytest.mark.parametrize(
    ("family", "y"),
    [
        ("gaussian", np.column_stack([Y, -Y + X[:, 0]])),
        ("binomial", np.where(SIGNAL > 0, "ill", "well")),
        ("multinomial", np.digitize(SIGNAL, [-0.5, 0.5])),
        (en.Multinomial(grouped=True), np.digitize(SIGNAL, [-0.5, 0.5])),
        ("poisson", np.exp(SIGNAL).round()),
        ("gamma", np.exp(SIGNAL)),
        (en.Tweedie(1.5), np.exp(SIGNAL).round()),
        ("huber", Y + 100 * (np.arange(120) % 15 == 0)),
        ("cox", np.column_stack([np.exp(-SIGNAL), np.arange(120) % 4 > 0])),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else str(value),
)
def test_every_family(family, y):
    result = en.stability(X, y, 1, family=family, pairs=10, feature_names=NAMES)
    assert {*NAMES[:2]} <= set(result.selected_names) <= {*NAMES[:3]}
    assert 3.5 < result.shares.sum() <= 4 + 1e-12


def test_halves_share_out_a_rare_class():
    y = np.argsort(np.argsort(Y)) >= 118
    assert en.stability(X, y, 1, family="binomial", pairs=20).status == 0


def test_an_offset_is_not_left_for_the_columns_to_explain():
    offset = 2 * X[:, 0] / X[:, 0].std()
    assert en.stability(X, Y, 1, offset=offset, pairs=10).selected.tolist() == [1, 2]


def test_the_members_of_a_group_are_selected_together():
    labels = np.arange(40) % 20
    result = en.stability(X, Y, 1, q=6, pairs=5, feature_groups=labels)
    assert (result.shares[:20] == result.shares[20:]).all()
    assert result.shares[20] == 1


def test_only_penalised_columns_count():
    result = en.stability(X, Y, 1, q=3, pairs=2, penalty_factor={"x9": 0, "x0": np.inf})
    assert result.bound == 9 / 19
    assert (result.shares[9], result.shares[0]) == (1, 0)


def test_the_seed_alone_decides_the_halves():
    def shares(**settings):
        return en.stability(X, Y, 1, q=8, pairs=20, **settings).shares.tolist()

    assert shares(threads=1) == shares(threads=2) != shares(seed=1)


def test_groups_stay_in_one_half():
    # Each half is one site, whatever the seed, and each site has a column of its own.
    site = np.arange(120) % 2
    y = np.where(site, X[:, 5], X[:, 7])
    result = en.stability(X, y, 1, q=1, pairs=3, groups=site)
    assert result.shares[[5, 7]].tolist() == [0.5, 0.5]


def test_dask_gives_the_same_shares():
    lazy = en.stability(da.from_array(X, (50, 40)), da.from_array(Y, 50), 1, pairs=3)
    assert (lazy.shares == en.stability(X, Y, 1, pairs=3).shares).all()


def test_the_result_is_immutable_and_picklable():
    result = en.stability(X, Y, 1, pairs=2)
    stored = pickle.dumps(result)
    copy = pickle.loads(stored)
    assert b"elnet_rs._" not in stored
    assert repr(copy) == repr(result) and (copy.shares == result.shares).all()
    assert not copy.shares.flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        copy.threshold = 0.9


def test_the_frame_and_the_plot_rank_the_columns():
    result = en.stability(pl.DataFrame(X[:, ::-1], NAMES), Y, 1, pairs=5)
    frame = result.to_frame()
    assert frame["share"].to_list() == sorted(result.shares, reverse=True)
    assert set(frame.filter("selected")["feature"]) == set(result.selected_names) == {*NAMES[-3:]}
    ax = result.plot(labels=6)
    assert [label.get_text() for label in ax.get_yticklabels()] == frame["feature"][:6].to_list()
    assert [bar.get_width() for bar in ax.patches] == frame["share"][:6].to_list()
    pyplot.close(ax.figure)


def test_an_unsolved_half_warns_once():
    with pytest.warns(en.ConvergenceWarning) as caught:
        result = en.stability(X, Y, 1, q=30, pairs=2, options=en.en_options_dal(maxit=1))
    assert [warning.filename for warning in caught] == [__file__]
    assert result.status == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 0}, "alpha must be above 0"),
        ({"threshold": 0.5}, "threshold must be above 0.5"),
        ({"threshold": np.nan}, "threshold must be above 0.5"),
        ({"q": 0}, "q must be at least 1"),
        ({"q": 41}, "q must be at most 40"),
        ({"pairs": 0}, "pairs must be at least 1"),
        ({"penalty_factor": 0}, "nothing to select"),
        ({"penalty_factor": -1}, "penalty_factor"),
        ({"x": X[:1], "y": Y[:1]}, "needs two halves, but x has only 1 row"),
        ({"groups": np.zeros(120)}, "needs two halves, but there are only 1 group"),
    ],
)
def test_bad_input_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        en.stability(**{"x": X, "y": Y, "alpha": 1} | settings)
