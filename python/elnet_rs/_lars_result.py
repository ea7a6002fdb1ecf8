"""What `lars_path` returns."""

from dataclasses import dataclass

from ._results import ElnetFit, Event


@dataclass(frozen=True, eq=False, repr=False)
class LarsPath(ElnetFit):
    """An `ElnetFit` whose `lambdas` are the knots of the path, as L1 weights (so `alpha` is 1).

    Attributes:
        ridge: The fixed ridge weight.
    """

    ridge: float
    _events: tuple[tuple[int, int, bool], ...]

    @property
    def events(self) -> list[Event]:
        """In order, each `(knot, lam, column, name, action)`.

        The action is `"enter"` when a slope starts to move, and `"leave"` when it comes to rest,
        at 0 or on a bound.
        """
        names = self.feature_names
        return [
            Event(knot, float(self.lambdas[knot]), j, names[j], "enter" if enters else "leave")
            for knot, j, enters in self._events
        ]

    def _penalty_at(self, lam: float) -> tuple[float, float]:
        return (lam / (lam + self.ridge) if self.ridge else 1.0), lam + self.ridge

    def _heading(self) -> str:
        return f"LARS knots, ridge = {self.ridge:g}"
