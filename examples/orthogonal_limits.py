"""On an orthogonal design, ridge shrinks every slope by one factor and the lasso soft-thresholds."""

import elnet_rs as en
import numpy as np
from scipy.linalg import hadamard

x = hadamard(8)[:, 1:4]  # centred columns, with XᵀX/n = I
z, lam = np.array([1.2, -0.6, 0.2]), 0.5  # z holds the least squares slopes

slopes = {}
for alpha in (0, 0.4, 1):
    slopes[alpha] = en.elnet(x, x @ z, alpha, lambdas=lam, correction=False).coef(lam)[1:]
    formula = np.sign(z) * np.maximum(np.abs(z) - lam * alpha, 0) / (1 + lam * (1 - alpha))
    print(f"alpha = {alpha:<4} fitted {slopes[alpha].round(4)}  formula {formula.round(4)}")
