"""The adaptive lasso (Zou, 2006): a first fit sets each column's penalty for a second.

The second cross-validation reuses rows that chose the factors, so its error is optimistic. Judge the
final model on other rows.
"""

import elnet_rs as en
import numpy as np

rng = np.random.default_rng(1)
x = rng.standard_normal((150, 40))
y = x[:, :4] @ [3, -2, 1.5, 1] + rng.standard_normal(150)

lasso = en.elnet_cv(x, y, alpha=1)
with np.errstate(divide="ignore"):
    factors = 1 / np.abs(lasso.coef()[1:] * x.std(axis=0))  # inf leaves a column out
adaptive = en.elnet_cv(x, y, alpha=1, penalty_factor=factors)

selected = np.flatnonzero(adaptive.coef("1se")[1:])
print("true columns:  ", np.arange(4))
print("lasso:         ", np.flatnonzero(lasso.coef()[1:]))
print("adaptive lasso:", selected)
