"""What users pickle opens again, in this release and in every later one."""

import dataclasses
import pickle

import elnet_rs as en
import joblib
import numpy as np
import pandas as pd
import pytest
from elnet_rs._stored import FORMAT_VERSION
from elnet_rs.sklearn import ElasticNet, ElasticNetCV
from helpers import FIXTURES, assert_close, simulate
from sklearn import linear_model


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("stored_v*.pickle")), ids=lambda f: f.stem)
def test_the_sample_of_each_format_opens_whole(file):
    stored = pickle.loads(file.read_bytes())
    x, y, fit, cv = (stored[name] for name in ("x", "y", "fit", "cv"))
    shuffled = pd.DataFrame(x, columns=list("abcd"))[list("dcab")]
    for result in (fit, cv, cv.path, stored["knots"], stored["model"]):
        assert {field.name for field in dataclasses.fields(result)} <= set(vars(result))
        assert repr(result).isascii()
        assert len(result.to_frame())

    def reference(lam, alpha, x=x):
        return (
            linear_model.ElasticNet(lam, l1_ratio=alpha, tol=1e-13, max_iter=10**6)
            .fit(x, y)
            .predict(x)
        )

    assert_close(fit.predict(shuffled), y[:, None] - fit.residuals, 1e-12)
    assert_close(stored["model"].predict(shuffled)[:2], fit.predictions[:, 1], 1e-12)
    assert_close(
        stored["knots"].predict(shuffled)[:, 2], reference(stored["knots"].events[2].lam, 1)
    )
    assert_close(np.sqrt(np.mean((y - cv.oof_predictions) ** 2)), cv.cv_mean.min())
    assert_close(stored["estimator"].predict(shuffled), reference(0.1, 0.5))
    assert stored["estimator"].solver == en.en_options_dal()
    assert_close(
        stored["cv_estimator"].predict(shuffled), reference(stored["cv_estimator"].alpha_, 0.5)
    )


def test_every_kind_of_model_in_format_2_predicts_as_it_did():
    stored = pickle.loads((FIXTURES / "stored_v2.pickle").read_bytes())
    table = pd.DataFrame(stored["x"], columns=list("abcd")).assign(e=["p", "q", "r"] * 10)
    for result, predictions in stored["kinds"].values():
        assert {field.name for field in dataclasses.fields(result)} <= set(vars(result))
        assert repr(result).isascii()
        assert len(result.to_frame())
        assert_close(result.predict(table, offset=0), predictions, 1e-12)
    cox = stored["kinds"]["cox_model"][0]
    assert_close(cox.survival(table, [0.3, 1], "t", 0), stored["survival"], 1e-12)
    assert list(stored["kinds"]["multinomial"][0].classes) == ["high", "low", "mid"]
    assert stored["family"] == en.Huber(2)


def test_a_cross_validation_of_format_1_gains_what_came_later():
    stored = pickle.loads((FIXTURES / "stored_v1.pickle").read_bytes())
    x, y, cv = stored["x"], stored["y"], stored["cv"]
    assert not cv.maximised
    assert (cv.family.name, cv.classes, cv.relax_opt) == ("gaussian", None, 0)
    assert (en.Model.from_json(cv.model().to_json()).predict(x) == cv.model().predict(x)).all()
    assert_close(cv.refit(x, y).coefficients[:, 0], cv.coef())
    with pytest.raises(ValueError, match="standardize=True"):
        en.elnet(x, y, cv.alpha_opt, lambdas=cv.lambda_opt)


def test_settings_that_format_1_did_not_keep_are_not_guessed():
    x, y = simulate()
    fields = en.elnet_cv(x, y, 0.5, lower=0).__getstate__()["fields"]
    del fields["maximised"], fields["_settings"]
    old = object.__new__(en.ElnetCV)
    old.__setstate__({"format_version": 1, "fields": fields})
    with pytest.raises(ValueError, match=r"without its lower.*lower=lower"):
        old.refit(x, y)


def everything():
    x, y = simulate()
    cv = en.elnet_cv(x, y, 0.5)
    return x, [
        cv,
        cv.path,
        cv.model(),
        en.lars_path(x, y),
        ElasticNet().fit(x, y),
        ElasticNetCV().fit(x, y),
    ]


def test_pickle_and_joblib(tmp_path):
    x, originals = everything()
    joblib.dump(originals, tmp_path / "all")
    for copies in (
        pickle.loads(pickle.dumps(originals)),
        joblib.load(tmp_path / "all"),
        joblib.load(tmp_path / "all", mmap_mode="r"),
    ):
        for original, copy in zip(originals, copies, strict=True):
            assert (copy.predict(x) == original.predict(x)).all()
            assert repr(copy) == repr(original)
        assert not copies[0].cv_mean.flags.writeable


def test_a_newer_format_is_refused():
    for original in everything()[1]:
        state = original.__getstate__()
        assert state["format_version"] == FORMAT_VERSION
        with pytest.raises(ValueError, match="upgrade"):
            object.__new__(type(original)).__setstate__(
                state | {"format_version": FORMAT_VERSION + 1}
            )


def test_a_model_holds_nothing_of_the_rows():
    sizes = [
        len(pickle.dumps(en.elnet(*simulate(n), 0.5, lambdas=[1, 1e-6]).model(1e-6)))
        for n in (20, 20000)
    ]
    assert sizes[0] == sizes[1] < 1000


def test_an_event_opens_under_the_name_that_the_first_release_stored():
    event = pickle.loads(b"celnet_rs._results\nEvent\n(I0\nF0.5\nI2\nVc\nVenter\ntR.")
    assert (event.name, event.action) == ("c", "enter")
