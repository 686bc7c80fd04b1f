"""What a benchmark reports, and how it is timed."""

import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import jax
import psutil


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


def peak_memory() -> int:
    """The most bytes that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def peak_memory_of(code: str) -> int:
    """The most bytes that a new Python process holds while it runs some code, sampled every 10 ms."""
    child, peak = psutil.Popen([sys.executable, "-c", code]), 0
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.01)
    if child.returncode:
        raise RuntimeError(f"the measured process ended with status {child.returncode}")
    return peak
