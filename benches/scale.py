"""Memory, growth with size, data larger than memory, and the time that Ctrl-C takes. Linux only."""

import multiprocessing
import re
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cases
import elnet_rs as en
import numpy as np
from contestants import best_time
from features import Cases, Lines, run_sections, times

MB = 1e6


def resident(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory(fit: Callable[[], en.ElnetFit]) -> int:
    """The bytes that a fit needs, above what was resident before."""
    # The library's own code is read from disk on first use.
    en.elnet(np.eye(3), [1, 2, 3], 1)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    assert fit().status == 0
    return resident("VmHWM") - before


def measure(
    make: Callable[[], cases.Raw], order: str | None, settings: dict[str, Any]
) -> tuple[float, int, int]:
    """The seconds of a fit, its peak memory above what was resident before, and x's size as float64."""
    x, y = make()
    x = np.asarray(x, order=order) if order else x
    fit = partial(en.elnet, x, y, correction=False, residuals=False, threads=1, **settings)
    peak = peak_memory(fit)
    return best_time(fit)[0], peak, 8 * x.shape[0] * x.shape[1]


def genotypes() -> cases.Raw:
    rng = np.random.default_rng(6)
    x = rng.integers(0, 3, (2000, 200_000), np.int8)
    signal = x[:, ::10_000] @ rng.standard_normal(20)
    return x, signal + signal.std() / 3 * rng.standard_normal(2000)


def memory(_: Cases) -> Lines:
    """Peak resident memory above the input, for 100 λ with `residuals=False`."""
    yield ["x", "seconds", "peak, MB", "of x as float64", "time and memory over the first size"]
    for name, sizes, seed, ratio in (
        ("wide", [(200, 50_000), (200, 500_000)], 1, 1e-2),
        ("tall", [(100_000, 200), (1_000_000, 200)], 2, 1e-4),
    ):
        for order in "FC":
            settings = {"alpha": 0.5, "lambda_min_ratio": ratio}
            runs = [
                in_fresh_process(
                    measure, partial(cases.gaussian, *size, 0.5, seed), order, settings
                )
                for size in sizes
            ]
            for (n, p), (seconds, peak, size) in zip(sizes, runs, strict=True):
                growth = (
                    f"{times(seconds / runs[0][0])}, {times(peak / runs[0][1])}"
                    if size > runs[0][2]
                    else ""
                )
                yield [
                    f"{name}, {n} × {p}, order {order}",
                    f"{seconds:.3g}",
                    f"{peak / MB:.0f}",
                    f"{peak / size:.1%}",
                    growth,
                ]
    text = partial(cases.sparse_random, 100_000, 1_000_000, 1e-4, 7)
    for name, make, settings in (
        ("int8, 2000 × 200000, default grid", genotypes, {"alpha": 0.5}),
        (
            "sparse, 100000 × 1000000, 10⁷ entries, `max_nonzero=5000`",
            text,
            {"alpha": 1, "max_nonzero": 5000},
        ),
    ):
        seconds, peak, size = in_fresh_process(measure, make, None, settings)
        yield [name, f"{seconds:.3g}", f"{peak / MB:.0f}", f"{peak / size:.1%}", ""]


def counted_block(seed: int, rows: int, columns: int) -> Any:
    from dask.distributed import get_worker

    get_worker().log_event("blocks", seed)
    return np.random.default_rng(seed).random((rows, columns))


def larger_than_memory(_: Cases) -> Lines:
    """A generated Dask array a quarter larger than this machine's memory, on two workers."""
    import dask
    import dask.array as da
    import psutil
    from dask.distributed import Client, LocalCluster

    rows, p = 125_000, 100
    blocks = int(1.25 * psutil.virtual_memory().total / (8 * rows * p)) + 1
    x = da.concatenate(
        [
            da.from_delayed(dask.delayed(counted_block)(k, rows, p), (rows, p), float)
            for k in range(blocks)
        ]
    )
    slopes = np.r_[3.0, -2.0, 1.0, np.zeros(p - 3)]
    y = (x[:, :3] * slopes[:3]).sum(axis=1) + da.random.default_rng(10**6).standard_normal(
        len(x), chunks=rows
    )
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        began = time.perf_counter()
        fit = en.elnet(x, y, 1)
        seconds = time.perf_counter() - began
        reads, peak = len(client.get_events("blocks")), max(client.run(resident, "VmHWM").values())
    yield [
        "x",
        "GB",
        "seconds",
        "reads per block",
        "peak per worker, MB",
        "largest error in a slope",
    ]
    error = np.abs(fit.coefficients[1:, -1] - slopes).max()
    yield [
        f"{len(x)} × {p}",
        f"{x.nbytes / 1e9:.1f}",
        f"{seconds:.0f}",
        f"{reads / blocks:g}",
        f"{peak / MB:.0f}",
        f"{error:.1g}",
    ]


def interrupts(_: Cases) -> Lines:
    """The longest wait from Ctrl-C to `KeyboardInterrupt`, over five moments in each job."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng = np.random.default_rng(0)
    tall, wide = (
        rng.integers(-9, 9, shape, np.int8) for shape in ((200_000, 3000), (3000, 20_000))
    )
    sparse = cases.sparse_random(100_000, 300_000, 1e-4, 0)[0]
    yield ["job", "seconds"]
    for name, function, x, settings in (
        ("Gram product", en.elnet, tall, {}),
        ("path", en.elnet, wide, {"nlambda": 1000}),
        ("LARS", en.elnet, wide, {"options": en.en_options_aug_lars()}),
        ("DAL", en.elnet, wide, {"options": en.en_options_dal()}),
        ("sparse path", en.elnet, sparse, {}),
        ("cross-validation", en.elnet_cv, wide, {}),
        # Last, because an interrupted factorisation runs on in its own thread.
        ("least squares", en.elnet, wide, {"lambdas": 0}),
    ):
        waits = []
        for delay in (0.1, 0.4, 0.9, 1.5, 2.2):
            y, timer = (
                rng.standard_normal(x.shape[0]),
                threading.Timer(delay, signal.raise_signal, [signal.SIGINT]),
            )
            timer.start()
            began = time.perf_counter()
            try:
                function(x, y, 0.5, **settings)
                timer.cancel()
            except KeyboardInterrupt:
                waits.append(time.perf_counter() - began - delay)
        yield [name, f"{max(waits):.2f}"]


if __name__ == "__main__":
    run_sections([memory, larger_than_memory, interrupts], __doc__)
