"""Writes a sample of everything that users can pickle, in the current format version.

Run it once per new format version, as `PYTHONPATH=tests python tests/data/make_stored.py`. Samples
of older versions stay as they are: every release must open them.
"""

import pickle

import elnet_rs as en
import pandas as pd
from elnet_rs._stored import FORMAT_VERSION
from elnet_rs.sklearn import ElasticNet, ElasticNetCV
from helpers import FIXTURES, simulate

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
with (FIXTURES / f"stored_v{FORMAT_VERSION}.pickle").open("xb") as file:
    pickle.dump(sample, file, protocol=4)
