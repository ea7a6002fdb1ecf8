"""Where a cross-validation's grid ends, and how many λ to solve before looking again."""

import math
from dataclasses import dataclass

import numpy as np

from ._arrays import Floats
from ._curve import LEVEL, Curve

# With fewer slopes the curve can rise and then fall to a new minimum, and going on costs little.
FULL_MODEL = 100
# How far λ must be below the best before a rise is believed.
_PAST_BEST = 0.5
# The shortest chunk, in decades of λ: the least that can lie between a new best and the end.
_LEAST_CHUNK = -math.log10(_PAST_BEST)
# The first goes further, since models that have only just filled are cheap.
_FIRST_CHUNK = 0.5


@dataclass(frozen=True)
class Depth:
    """The rule for one α. Its answer at each λ depends on the curve up to there alone.

    Attributes:
        lambdas: Every λ that may be solved. They descend evenly, unless the rule has no say.
        size: How many of them are the grid proper; the rest are its extension.
        ends_early: Whether a rising error may end the grid.
    """

    lambdas: Floats
    size: int
    ends_early: bool

    def end(self, curve: Curve) -> int | None:
        """How many λ of `curve` to keep, or `None` if it must go on."""
        solved = len(curve.mean)
        if not self.ends_early and self.size == len(self.lambdas):
            return solved if solved == self.size else None
        at, mean = np.arange(solved), curve.mean
        least = np.fmin.accumulate(np.append(np.inf, mean))
        is_best = mean < least[:-1]

        decade_ago = mean[np.maximum(at - self._steps(1), 0)]
        with np.errstate(invalid="ignore"):
            gaining = is_best & (decade_ago - mean > LEVEL * np.abs(decade_ago))
        ends = (at >= self.size - 1) & ~gaining | (at == len(self.lambdas) - 1)
        if self.ends_early:
            best = np.maximum.accumulate(at * is_best)
            ends |= (
                (curve.n_nonzero >= FULL_MODEL)
                & (curve.lambdas < _PAST_BEST * curve.lambdas[best])
                & (mean > np.append(np.inf, mean[:-1]))
                & (mean > (mean + curve.standard_error)[best])
            )
        return int(ends.argmax()) + 1 if ends.any() else None

    def first_stop(self, sparse: int) -> int:
        """How far to solve at first, if the first `sparse` λ have no full model."""
        return min(sparse + self._steps(_FIRST_CHUNK), self.size)

    def next_stop(self, curve: Curve) -> int:
        """How far to solve, after a `curve` that must go on. This sets the cost, never the result."""
        solved, decade = len(curve.mean), self._steps(1)
        if solved >= self.size:
            return min(solved + max(decade, solved - self.size), len(self.lambdas))
        # The steps that the error needs to rise enough, at its fastest pace of the last decade.
        with np.errstate(all="ignore"):
            best = curve.mean.argmin()
            rise = curve.mean[best] + curve.standard_error[best] - curve.mean[-1]
            steps = rise / np.abs(np.diff(curve.mean[-decade - 1 :])).max(initial=0)
        return int(min(solved + np.fmax(steps, self._steps(_LEAST_CHUNK)), self.size))

    def _steps(self, decades: float) -> int:
        """The fewest steps in which λ falls by `decades`."""
        spacing = math.log10(self.lambdas[0] / self.lambdas[1])
        return math.ceil(round(decades / spacing, 6))
