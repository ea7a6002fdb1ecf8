"""Which baseline measurements predict the progress of diabetes? (Data: Efron et al., 2004.)"""

import elnet_rs as en
from sklearn.datasets import load_diabetes

data = load_diabetes(scaled=False)
x, y = data.data, data.target

cv = en.elnet_cv(x, y, alpha=[0.1, 0.5, 1])
print(f"Diabetes: {x.shape[0]} patients, {x.shape[1]} measurements\n\n{cv}\n\n{cv.path}\n")

print(f"{'':12}{'least error':>12}{'1-SE rule':>12}")
for name, *values in zip(
    ["(intercept)", *data.feature_names], cv.coef("opt"), cv.coef("1se"), strict=True
):
    print(f"{name:12}" + "".join(f"{value:12.3f}" if value else f"{'.':>12}" for value in values))

print(f"\nFirst three patients: predicted {cv.predict(x[:3]).round()}, observed {y[:3]}")
