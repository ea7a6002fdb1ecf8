"""A progress bar that costs nothing until it is shown."""

import sys
import time
from typing import Any

DELAY = 2.0


class Progress:
    """Counts solved λ across the core's calls, each of which reports its own count."""

    def __init__(self, wanted: bool | None) -> None:
        self._total: int | None = None
        self._wanted = wanted
        self._began = time.monotonic()
        self._done = 0
        self._bar: Any = None

    def __call__(self, solved: int) -> None:
        if self._wanted is None and time.monotonic() - self._began >= DELAY:
            self._wanted = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        if not self._wanted:
            return
        if self._bar is None:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                total=self._total, initial=self._done + solved, desc="elnet", unit=" lambda"
            )
        self._bar.total = self._total
        self._bar.update(max(self._done + solved - self._bar.n, 0))

    def add(self, solved: int) -> None:
        """Records the count of a call that has ended."""
        self._done += solved
        self(0)

    def expect(self, more: int) -> None:
        """Says how many λ are thought to be left."""
        self._total = self._done + more
        if self._bar is not None:
            self(0)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
