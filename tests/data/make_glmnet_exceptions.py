"""Writes glmnet_exceptions.json: R glmnet's answers where the plain recipe for them does not hold.

Run it as `make_glmnet.py` is run.
"""

import json

import contest
import numpy as np
from helpers import FIXTURES, simulate

x, y = (values.round(3) for values in simulate(25, 4))
weights, factors = np.linspace(0.5, 3, 25).round(2), np.array([0.5, 3, 2, 1.5])
CASES = {
    "unstandardised": {"standardize": False},
    "unstandardised without intercept": {"standardize": False, "intercept": False},
    "infinite factor": {"penalty_factor": np.array([0.5, np.inf, 2, 1.5])},
    "constant column": {"x": np.c_[x[:, :3], np.full(25, 2.0)], "intercept": False},
}
cases = {}
for name, changes in CASES.items():
    case = {
        "x": x,
        "y": y,
        "alpha": 0.4,
        "lambdas": [1.5, 0.4, 0.05],
        "weights": weights,
        "penalty_factor": factors,
        "standardize": True,
        "intercept": True,
    } | changes
    run = contest.run(contest.command("glmnet"), tight=True, **case)
    case["coefficients"] = run.answer.reshape(3, -1).T.round(10)
    cases[name] = {key: np.asarray(value).tolist() for key, value in case.items()}
(FIXTURES / "glmnet_exceptions.json").write_text(json.dumps(cases) + "\n")
