"""The two problems on the help page of pense's `elnet`. Saves pense_manual.png."""

import time

import elnet_rs as en
import matplotlib.pyplot as plt
import numpy as np

rng = np.random.default_rng(12345)


def simulate(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    x = 1 + rng.standard_normal((n, p))
    return x, x[:, :4] @ [2, 3, 4, 5] + rng.standard_normal(n)


(x, y), (x_test, y_test) = simulate(30, 15), simulate(300, 15)
fit = en.elnet(x, y, alpha=0.6, xtest=x_test)
rmspe = np.sqrt(np.mean((fit.predictions - y_test[:, None]) ** 2, axis=0))
print(f"least test RMSPE: {rmspe.min():.3f}, at lambda = {fit.lambdas[rmspe.argmin()]:.3g}")

figure, ax = plt.subplots(layout="constrained")
ax.semilogx(fit.lambdas, rmspe)
ax.set(xlabel="Penalty λ", ylabel="Test RMSPE")
figure.savefig("pense_manual.png")

x, y = simulate(100, 1500)
fits = {}
for name, options in (("DAL", en.en_options_dal()), ("LARS", en.en_options_aug_lars())):
    began = time.perf_counter()
    fits[name] = en.elnet(x, y, alpha=0.6, options=options)
    print(f"{name}: 100 lambdas in {1e3 * (time.perf_counter() - began):.1f} ms")
difference = np.abs(fits["DAL"].coefficients - fits["LARS"].coefficients).max()
print(f"their coefficients differ by at most {difference:.0e}")
