"""Writes a sample of everything that users can pickle, in the current format version.

Run it once per new format version, as `PYTHONPATH=tests python tests/data/make_stored.py`. Samples
of older versions stay as they are: every release must open them.
"""

import pickle
import warnings

import elnet_rs as en
import numpy as np
import pandas as pd
from elnet_rs._stored import FORMAT_VERSION
from elnet_rs.sklearn import ElasticNet, ElasticNetCV
from helpers import FIXTURES, simulate

warnings.simplefilter("ignore", en.GridWarning)
x, y = simulate(30, 4)
frame = pd.DataFrame(x, columns=list("abcd"))
fit = en.elnet(frame, y, 0.5, lambdas=[1, 0.1], xtest=frame[:2])
sample = {
    "x": x,
    "y": y,
    "fit": fit,
    "model": fit.model(0.1),
    "knots": en.lars_path(frame, y),
    "cv": en.elnet_cv(frame, y, [0.5, 1], cv=3, nlambda=10),
    "estimator": ElasticNet(0.1, solver=en.en_options_dal()).fit(frame, y),
    "cv_estimator": ElasticNetCV(alphas=10, cv=3).fit(frame, y),
}
table = frame.assign(e=pd.Categorical(np.resize(["p", "q", "r"], 30)))
classes = np.array(["low", "mid", "high"])[np.argsort(np.argsort(y)) // 10]
times = np.column_stack([np.exp(-y / 4), np.arange(30) % 4 > 0])
few = {"lambdas": [0.2, 0.05]}
kinds = {
    "binomial": en.elnet_cv(
        table, classes == "low", [0.5, 1], family="binomial", cv=3, relax=True, measure="auc", **few
    ),
    "tweedie": en.elnet(
        table, y**2, 0.5, family=en.Tweedie(1.5), feature_groups="categories", **few
    ),
    "multinomial": en.elnet(table, classes, 0.5, family="multinomial", **few),
    "responses": en.elnet(table, pd.DataFrame({"u": y, "v": y**2}), 0.5, **few),
    "cox": en.elnet(table, times, 0.5, family="cox", strata=["s", "t"] * 15, offset=x[:, 0], **few),
}
kinds["cox_model"] = kinds["cox"].model(0.05)
# With what each predicted when it was stored.
sample["kinds"] = {name: (each, each.predict(table, offset=0)) for name, each in kinds.items()}
sample["survival"] = kinds["cox_model"].survival(table, [0.3, 1], "t", 0)
sample["family"] = en.Huber(2.0)
with (FIXTURES / f"stored_v{FORMAT_VERSION}.pickle").open("xb") as file:
    pickle.dump(sample, file, protocol=4)
