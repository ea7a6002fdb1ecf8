"""A Python peer's answers for make_families.py: jobs as JSON in, one line of JSON out for each.

It runs in the peer's own environment. Weights have mean 1.
"""

import json
import sys

import numpy as np


def glum(job, x, y, w, offset, factor):
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    scale = spread(job, x, w)
    bounds = {f"{side}_bounds": np.array(job[side]) for side in ("lower", "upper") if side in job}
    for lam in job["lambdas"]:
        model = GeneralizedLinearRegressor(
            family=TweedieDistribution(job["power"]),
            link="log",
            alpha=lam,
            l1_ratio=job["alpha"],
            P1=factor * scale,
            P2=factor * scale**2,
            fit_intercept=job["intercept"],
            solver="irls-cd",
            gradient_tol=1e-11,
            max_iter=1000,
            **bounds,
        ).fit(x, y, sample_weight=w, offset=offset)
        yield np.r_[model.intercept_, model.coef_]


def cvxpy(job, x, y, w, offset, factor):
    import cvxpy as cp

    scale, alpha, delta = spread(job, x, w), job["alpha"], job["delta"]
    ridge = (1 - alpha) / (delta / 1.345 if job["standardize"] is True else 1)
    for lam in job["lambdas"]:
        b0, b = cp.Variable(), cp.Variable(x.shape[1])
        loss = w @ cp.huber(y - offset - b0 - x @ b, delta) / (2 * len(y))
        penalty = alpha * (factor * scale) @ cp.abs(b) + ridge / 2 * (factor * scale**2) @ b**2
        limits = [b >= job["lower"], b <= job["upper"]] if "lower" in job else []
        limits += [] if job["intercept"] else [b0 == 0]
        cp.Problem(cp.Minimize(loss + lam * penalty), limits).solve(
            solver="OSQP", eps_abs=1e-12, eps_rel=1e-12, max_iter=10**6
        )
        yield np.r_[b0.value, np.where(abs(b.value) < 1e-9, 0, b.value)]


def adelie(job, x, y, w, offset, factor):
    import adelie as ad

    # adelie takes each group as a run of columns, and does not standardise.
    order, scale = np.argsort(job["feature_groups"], kind="stable"), spread(job, x, w)
    labels = np.array(job["feature_groups"])[order]
    _, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    state = ad.grpnet(
        np.asfortranarray((x / scale)[:, order]),
        getattr(ad.glm, job["family"])(y, weights=w / w.sum()),
        groups=starts,
        alpha=job["alpha"],
        penalty=factor[order][starts] * np.sqrt(sizes),
        offsets=offset,
        lmda_path=np.array(job["lambdas"]),
        intercept=job["intercept"],
        tol=1e-24,
        irls_tol=1e-20,
        newton_tol=1e-14,
        max_iters=10**8,
        early_exit=False,
        progress_bar=False,
    )
    return np.c_[state.intercepts, state.betas.toarray()[:, np.argsort(order)] / scale]


def spread(job, x, w):
    return np.sqrt(np.diag(np.cov(x.T, aweights=w, ddof=0))) if job["standardize"] else 1


if __name__ == "__main__":
    for job in json.load(sys.stdin):
        x, y = np.array(job["x"]), np.array(job["y"], float)
        w, offset = job.get("weights", np.ones(len(y))), job.get("offset", np.zeros(len(y)))
        factor = job.get("penalty_factor", np.ones(x.shape[1]))
        path = globals()[sys.argv[1]](job, x, y, *map(np.array, (w, offset, factor)))
        print(json.dumps({"coefficients": np.ravel(list(path)).tolist()}))
