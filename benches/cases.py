"""Benchmark problems. Every solver gets the same standardised data and the same λ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

Raw = tuple[Any, Any]


def gaussian(n: int, p: int, rho: float, seed: int, k: int = 20, kind: str = "equi") -> Raw:
    """Equicorrelated or autoregressive columns, of which k matter."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((p, n)).T
    if kind == "equi":
        x *= np.sqrt(1 - rho)
        x += np.sqrt(rho) * rng.standard_normal((n, 1))
    else:
        for j in range(1, p):
            x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    slopes = np.zeros(p)
    slopes[rng.choice(p, k, replace=False)] = rng.choice([-1, 1], k) * np.exp(-np.arange(k) / 10)
    signal = x @ slopes
    return x, signal + signal.std() / 3 * rng.standard_normal(n)


def polygenic(n: int, p: int, seed: int) -> Raw:
    """Linked 0/1/2 markers with many faint effects: the path ends with about n columns active."""
    rng = np.random.default_rng(seed)
    x = np.digitize(gaussian(n, p, 0.95, seed, kind="ar")[0], [-0.3, 0.9]).astype(float)
    signal = x @ rng.standard_normal(p)
    return x, signal + 1.5 * signal.std() * rng.standard_normal(n)


def manual() -> Raw:
    """The shape and signal of the large example on the help page of pense's `elnet`."""
    rng = np.random.default_rng(12345)
    x = 1 + rng.standard_normal((100, 1500))
    return x, x[:, :4] @ [2, 3, 4, 5] + rng.standard_normal(100)


def sparse_random(n: int, p: int, density: float, seed: int) -> Raw:
    rng = np.random.default_rng(seed)
    entries = int(n * p * density)
    values = rng.standard_normal(entries)
    x = sp.csc_matrix(
        (values, (rng.integers(n, size=entries), rng.integers(p, size=entries))), (n, p)
    )
    slopes = np.zeros(p)
    slopes[rng.choice(p, 100, replace=False)] = rng.standard_normal(100)
    signal = x @ slopes
    return x, signal + signal.std() / 3 * rng.standard_normal(n)


def _noisy(x: Any, slopes: Any, rng: np.random.Generator, noise: float = 0.7) -> Raw:
    signal = x @ slopes
    return x, signal + noise * signal.std() * rng.standard_normal(len(signal))


def zipf_counts(n: int, p: int, length: int, seed: int, topics: int = 20) -> Raw:
    """Word counts of documents of about `length` words, half from a topic and half from all."""
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(n), 1 + rng.lognormal(np.log(length), 0.6, n).astype(int))
    frequencies = 1 / np.arange(3, p + 3)
    ranks = rng.choice(p, len(rows), p=frequencies / frequencies.sum())
    vocabularies = np.array([rng.permutation(p) for _ in range(topics)])
    topical = vocabularies[rng.integers(topics, size=n)[rows], ranks]
    words = np.where(rng.random(len(rows)) < 0.5, topical, ranks)
    x = sp.csc_matrix((np.ones(len(rows)), (rows, words)), (n, p))
    return _noisy(x, rng.standard_normal(p) * (rng.random(p) < 0.05), rng)


def tf_idf(n: int, p: int, length: int, seed: int) -> Raw:
    """The same, weighted by rarity, with rows of unit length."""
    rng = np.random.default_rng(seed)
    counts = zipf_counts(n, p, length, seed)[0]
    x = counts @ sp.diags(1 + np.log((1 + n) / (1 + np.diff(counts.indptr))))
    x = (sp.diags(1 / np.sqrt(np.asarray(x.power(2).sum(1)).ravel())) @ x).tocsc()
    return _noisy(x, rng.standard_normal(p) * (rng.random(p) < 0.05), rng)


def one_hot(n: int, levels: tuple[int, ...], seed: int) -> Raw:
    """Factors with uneven levels, and the interactions of neighbours: many exact dependences."""
    rng = np.random.default_rng(seed)
    codes = [rng.choice(k, n, p=rng.dirichlet(np.full(k, 2.0))) for k in levels]
    codes += [a * k + b for a, b, k in zip(codes, codes[1:], levels[1:], strict=False)]
    x = sp.hstack([sp.csc_matrix((np.ones(n), (np.arange(n), code))) for code in codes]).tocsc()
    return _noisy(x, rng.standard_normal(x.shape[1]) * (rng.random(x.shape[1]) < 0.3), rng)


def banded(n: int, p: int, width: int, seed: int) -> Raw:
    """Each row reaches `width` neighbouring columns, with positive entries."""
    rng = np.random.default_rng(seed)
    columns = (np.arange(n) * (p - width + 1) // n)[:, None] + np.arange(width)
    rows = np.repeat(np.arange(n), width)
    x = sp.csc_matrix((rng.random(n * width), (rows, columns.ravel())), (n, p))
    return _noisy(x, rng.standard_normal(p) * (rng.random(p) < 0.2), rng, 0.3)


def survey(n: int, p: int, seed: int) -> Raw:
    """A least-squares adjustment: each row ties five unknowns, mostly near each other."""
    rng = np.random.default_rng(seed)
    columns = (rng.integers(p, size=(n, 1)) + (4 * rng.standard_t(2, (n, 5))).astype(int)) % p
    values = rng.standard_normal((n, 5))
    values -= 0.9 * values.mean(1, keepdims=True)
    x = sp.csc_matrix((values.ravel(), (np.repeat(np.arange(n), 5), columns.ravel())), (n, p))
    return _noisy(x, rng.standard_normal(p), rng, 0.1)


def load(file: Path) -> Raw:
    """An .npz file with `y`, and either `x` or the CSC parts `data`, `indices`, `indptr`, `shape`."""
    with np.load(file) as parts:
        if "indptr" in parts:
            csc = (parts["data"].astype(float), parts["indices"], parts["indptr"])
            return sp.csc_matrix(csc, tuple(parts["shape"])), parts["y"]
        return parts["x"].astype(float), parts["y"]


@dataclass(frozen=True)
class Problem:
    x: Any
    y: Any
    alpha: float
    lambdas: Any

    def kkt(self, slopes: Any) -> float:
        """The worst KKT violation of p × L `slopes` over λα, computed without any solver."""
        residuals = self.y[:, None] - self.x @ slopes
        residuals -= residuals.mean(0)
        l1, l2 = self.lambdas * self.alpha, self.lambdas * (1 - self.alpha)
        pull = self.x.T @ residuals / len(self.y) - l2 * slopes
        off = np.where(
            slopes != 0, np.abs(pull - l1 * np.sign(slopes)), np.maximum(np.abs(pull) - l1, 0)
        )
        return float((off.max(0) / (l1 if self.alpha else 1)).max())


@dataclass(frozen=True)
class Case:
    raw: Callable[[], Raw]
    alpha: float
    # The last λ over the first; by default, glmnet's.
    ratio: float | None = None

    def build(self) -> Problem:
        """Standardises the data (sparse x is scaled but not centred), and lays out 100 λ."""
        x, y = self.raw()
        n, p = x.shape
        y = (y - y.mean()) / y.std()
        if sp.issparse(x):
            mean = np.asarray(x.mean(0)).ravel()
            sd = np.sqrt(np.asarray(x.power(2).mean(0)).ravel() - mean**2)
            x = (x[:, sd > 0] @ sp.diags(1 / sd[sd > 0])).tocsc()
            x.sort_indices()
        else:
            x = x[:, x.std(0) > 0]
            x = np.asfortranarray((x - x.mean(0)) / x.std(0))
        top = np.abs(x.T @ y).max() / n / max(self.alpha, 1e-3)
        return Problem(
            x, y, self.alpha, top * np.geomspace(1, self.ratio or (1e-2 if n < p else 1e-4), 100)
        )


SIMULATED = {
    "manual": Case(manual, 0.6, 1e-6),
    "wide": Case(partial(gaussian, 200, 50000, 0.5, 1), 0.5),
    "tall": Case(partial(gaussian, 100000, 200, 0.5, 2), 0.5),
    "square": Case(partial(gaussian, 2000, 5000, 0.5, 3, kind="ar"), 0.5),
    "polygenic": Case(partial(polygenic, 1500, 8000, 5), 0.5),
    "sparse": Case(partial(sparse_random, 10000, 50000, 1e-3, 4), 1.0),
}
# Further sparse designs, raced when named.
SPARSE = {
    "zipf": Case(partial(zipf_counts, 4000, 12000, 80, 21), 0.5),
    "zipf-short": Case(partial(zipf_counts, 5000, 4000, 15, 22), 0.5),
    "tf-idf": Case(partial(tf_idf, 3000, 20000, 120, 23), 1.0),
    "one-hot": Case(partial(one_hot, 20000, (12, 40, 25, 8, 60), 24), 0.5),
    "banded": Case(partial(banded, 8000, 3000, 10, 25), 0.5),
    "survey": Case(partial(survey, 1850, 712, 26), 0.5),
    "fairly-full": Case(partial(zipf_counts, 529, 1000, 105, 27), 0.5),
}
# name: (file, α)
REAL = {
    "diabetes64": ("diabetes64", 0.5),
    "riboflavin": ("riboflavin", 0.5),
    "riboflavin-a.1": ("riboflavin", 0.1),
    "leukemia": ("leukemia", 1.0),
    "gasoline": ("gasoline", 0.5),
    "wheat": ("wheat", 0.5),
    "ames": ("ames", 0.5),
    "diamonds": ("diamonds", 1.0),
    "we8there": ("we8there", 0.5),
    "reviews": ("reviews", 0.5),
}


def available(folder: Path | None, others: bool = False) -> dict[str, Case]:
    """The simulated cases and the real ones in `folder`.

    With `others`, also the further sparse designs, and the folder's other files at α = 0.5.
    """
    files = {file.stem: file for file in sorted(folder.glob("*.npz"))} if folder else {}
    named = {**{stem: (stem, 0.5) for stem in files if others}, **REAL}
    real = {
        name: Case(partial(load, files[stem]), alpha)
        for name, (stem, alpha) in named.items()
        if stem in files
    }
    return {**SIMULATED, **(SPARSE if others else {}), **real}
