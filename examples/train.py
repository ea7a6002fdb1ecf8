"""Trains a classifier on a raw table and writes model.json, which examples/serve.rs predicts from."""

from pathlib import Path

import elnet_rs as en
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
plans = pd.Categorical(rng.choice(["basic", "family", "student"], 500))
x = pd.DataFrame({"age": rng.integers(18, 80, 500), "plan": plans})
leaves = rng.logistic(size=500) < (45 - x.age) / 15 + (x.plan == "student") - (x.plan == "family")

model = en.elnet_cv(x, leaves, alpha=0.5, family="binomial").model()
Path("model.json").write_text(model.to_json(), encoding="utf-8")
print(repr(float(model.predict({"age": 41, "plan": "family"})[0])))
