"""Interrupts, forks, threads and memory, each in a process of its own."""

import sys

import pytest
from helpers import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork and limits")

WORKS = "print(en.elnet(np.eye(3), [3, 3, 1], 1, lambdas=0.1, intercept=False).coef(0.1).round(9))"
ANSWER = "[0.  2.7 2.7 0.7]"
# The y and the keywords of each other kind of fit that has loops of its own.
OTHER_FITS = {
    "binomial": "y > 0, family='binomial', relax=1",
    "multinomial": "np.digitize(y, [-1, 0, 1]), family='multinomial'",
    "cox": "np.c_[np.exp(y), y < 1], family='cox'",
    "responses": "np.c_[y, y**2, y[::-1]]",
    "groups": "y, feature_groups=np.arange(x.shape[1]) // 4",
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("shape", "call"),
    [
        *(((1000, 3000), f"en.elnet(x, {y}, alpha=0.5, nlambda=5000") for y in OTHER_FITS.values()),
        ((200_000, 3000), "en.elnet(x, y, 0.5"),
        ((2000, 8000), "en.elnet(x, y, 0.5, nlambda=5000"),
        ((2000, 8000), "en.elnet(x, y, 0.5, options=en.en_options_aug_lars()"),
        ((2000, 8000), "en.elnet(x, y, 0.5, options=en.en_options_dal(), nlambda=1000"),
        ((2000, 8000), "en.elnet_cv(x, y, 0.5, nlambda=1000"),
        ((3000, 4000), "en.elnet(x, y, 0.5, lambdas=0"),
    ],
)
def test_ctrl_c_stops_a_long_fit_and_the_next_one_works(shape, call, threads):
    """Python also handles a signal once a call is over, so it takes two to show that the core polls.

    The delay is in processor time, which a busy machine does not stretch.
    """
    code = f"""
        import signal, threading, time

        def press(after, handler):
            global pressed
            pressed = time.process_time() + after * {threads}
            signal.signal(signal.SIGINT, handler)
            threading.Timer(after, signal.raise_signal, [signal.SIGINT]).start()

        def first(*_):
            delays.append(time.process_time() - pressed)
            press(0.1, signal.default_int_handler)

        rng, delays = np.random.default_rng(0), []
        x, y = rng.integers(-9, 9, {shape}, np.int8), rng.normal(size={shape[0]})
        press(0.3, first)
        try:
            {call}, threads={threads})
        except KeyboardInterrupt:
            delays.append(time.process_time() - pressed)
            print("interrupted" if max(delays) < 0.5 * {threads} else delays)
        {WORKS}
    """
    assert run_python(code) == f"interrupted\n{ANSWER}"


@linux_only
def test_ctrl_c_gets_in_while_two_million_rows_of_residuals_are_filled():
    code = """
        import signal, time
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=(2_000_000, 3)), rng.normal(size=2_000_000)
        handled = [time.process_time()]
        signal.signal(signal.SIGALRM, lambda *_: handled.append(time.process_time()))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        fit = en.elnet(x, y, 0.5, threads=1)
        signal.setitimer(signal.ITIMER_REAL, 0)
        waits = np.diff([*handled, time.process_time()])
        print(waits.max(), waits.sum())
    """
    longest, whole = map(float, run_python(code).split())
    # The second bound holds a fast machine to the same standard.
    assert longest < min(0.5, whole / 4)


@linux_only
def test_a_forked_child_can_fit_after_a_threaded_fit():
    code = """
        import os, signal
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=(50_000, 50)), rng.normal(size=50_000)
        fit = lambda: en.elnet(x, y, 1, threads=2, residuals=False).coefficients
        expected = fit()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(0 if (fit() == expected).all() else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code) == "0"


def test_four_threads_fit_at_once():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        rng = np.random.default_rng(0)
        x, ys = rng.normal(size=(200, 3000)), rng.normal(size=(12, 200))
        fit = lambda y: en.elnet(x, y, 0.9, nlambda=30).coefficients
        with ThreadPoolExecutor(4) as pool:
            print(np.array_equal(list(pool.map(fit, ys)), [fit(y) for y in ys]))
    """
    assert run_python(code) == "True"


@linux_only
@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((9000, 5000), "lambdas=1e-9"),
        ((100, 3_000_000), "lambdas=0.01"),
        ((300_000, 2), "nlambda=1000"),
        ((20, 200_000), "nlambda=1000, alpha=0, correction=False"),
        ((3000, 9000), "lambdas=0"),
    ],
)
def test_an_oversized_job_raises_memory_error_and_the_interpreter_lives(shape, settings):
    code = f"""
        import psutil, resource
        rng = np.random.default_rng(0)
        x, y = rng.integers(-9, 9, {shape}, np.int8), rng.normal(size={shape[0]})
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (250 << 20), -1))
        try:
            en.elnet(x, y, **dict(alpha=1) | dict({settings}))
        except MemoryError as error:
            print("GiB" in str(error))
        {WORKS}
    """
    assert run_python(code) == f"True\n{ANSWER}"


@linux_only
def test_least_squares_is_right_or_raises_memory_error_under_every_cap():
    code = """
        import os, psutil, resource, signal
        rng = np.random.default_rng(0)
        x, slopes = rng.normal(size=(3000, 400)), rng.normal(size=400)
        y = (x * slopes).sum(axis=1)
        for headroom in range(2, 120, 3):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                cap = psutil.Process().memory_info().vms + (headroom << 20)
                resource.setrlimit(resource.RLIMIT_AS, (cap, -1))
                try:
                    error = abs(en.elnet(x, y, 1, lambdas=0).coef(0)[1:] - slopes).max()
                    os._exit(0 if error < 1e-10 else 1)
                except MemoryError:
                    os._exit(100)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert set(run_python(code).split()) == {"0", "100"}


@linux_only
def test_ten_thousand_fits_do_not_grow_the_process():
    code = """
        import psutil
        rng = np.random.default_rng(0)
        sizes = []
        for fits in (500, 10_000):
            for _ in range(fits):
                en.elnet(rng.normal(size=(30, 10)), rng.normal(size=30), 0.9, nlambda=10)
            sizes.append(psutil.Process().memory_info().rss)
        print(sizes[1] - sizes[0])
    """
    assert int(run_python(code)) < 1 << 20


@linux_only
@pytest.mark.parametrize("name", OTHER_FITS)
def test_other_fits_work_or_raise_memory_error_under_every_cap(name):
    code = f"""
        import os, psutil, resource, signal
        rng = np.random.default_rng(0)
        x, y = rng.integers(-9, 9, (30_000, 8), np.int8), rng.normal(size=30_000)
        for headroom in (1, 3, 6, 10, 15, 25, 40, 400):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                cap = psutil.Process().memory_info().vms + (headroom << 20)
                resource.setrlimit(resource.RLIMIT_AS, (cap, -1))
                try:
                    os._exit(en.elnet(x, {OTHER_FITS[name]}, alpha=0.9, lambdas=0.01).status)
                except MemoryError:
                    os._exit(100)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert set(run_python(code).split()) == {"0", "100"}
