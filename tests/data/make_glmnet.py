"""Writes glmnet.json: R glmnet's answers, at a threshold of 1e-20, on small simulated data.

Run it as `PYTHONPATH=benches:tests python tests/data/make_glmnet.py`, after `make peers`.
"""

import json

import contest
import numpy as np
from helpers import FIXTURES, simulate

problems = []
for n, p in ((40, 8), (20, 30)):
    x, y = (values.round(3) for values in simulate(n, p, seed=p))
    rng = np.random.default_rng(n)
    extras = {
        "weights": rng.uniform(0.2, 3, n).round(2),
        "penalty_factor": np.r_[0, rng.uniform(0.5, 2, p - 1)].round(2),
        "lower": -rng.uniform(0.1, 0.6, p).round(2),
        "upper": rng.uniform(0.1, 0.6, p).round(2),
    }
    lambdas, runs = [1.5, 0.4, 0.05], []
    for alpha in (0, 0.4, 1):
        for used in ([], ["weights"], ["penalty_factor"], ["lower", "upper"], list(extras)):
            for intercept in (True, False) if len(used) in (0, 4) else (True,):
                settings = {"tight": True, "standardize": True, "intercept": intercept}
                given = {name: extras[name] for name in used}
                run = contest.run(
                    contest.command("glmnet"), x, alpha, y=y, lambdas=lambdas, **settings, **given
                )
                coefficients = run.answer.reshape(len(lambdas), -1).T.round(10).tolist()
                runs.append(
                    {
                        "alpha": alpha,
                        "intercept": intercept,
                        "uses": used,
                        "coefficients": coefficients,
                    }
                )
    arrays = {name: values.tolist() for name, values in {"x": x, "y": y, **extras}.items()}
    problems.append({**arrays, "lambdas": lambdas, "runs": runs})
(FIXTURES / "glmnet.json").write_text(json.dumps(problems) + "\n")
