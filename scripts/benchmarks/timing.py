"""What a benchmark reports, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import jax


@dataclass(frozen=True)
class Timing:
    """One line of the report. `ratio` must be at least `target`, or at most if `ceiling` is set."""

    case: str
    ours: str
    baseline: str
    ratio: float
    target: float | None = None
    ceiling: bool = False
    note: str = ""

    @property
    def met(self) -> bool:
        return self.target is None or (
            self.ratio <= self.target if self.ceiling else self.ratio >= self.target
        )


def seconds(work: Callable[[], object]) -> float:
    """The time of one call, waiting for JAX to finish."""
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def warm_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of several calls, after one that compiles."""
    seconds(work)
    return min(seconds(work) for _ in range(repeats))
