"""`max-width` on `masked` through `jaxlb.sweep`, beside the Numba baseline that solves every action."""

from collections.abc import Iterator
from typing import Any

import jaxlb
from benchmarks.timing import Timing, peak_memory, seconds
from jaxlb import machine

RUNS, BASELINE_RUNS = {16: 256, 64: 32}, {16: 32, 64: 4}
TARGETS = {(16, 0.2): 6, (16, 1.0): 5, (64, 0.2): 10, (64, 1.0): 5}


def pace(**options: Any) -> tuple[float, float]:
    """A bandit sweep's warm steps per second, and how much longer its first call took."""
    steps = []

    def work() -> None:
        steps.append(jaxlb.sweep("bandit", progress=False, **options).runs["samples"].sum())

    cold, *warm = (seconds(work) for _ in range(4))
    return steps[0] / min(warm), max(0, cold - min(warm))


def measure() -> Iterator[Timing]:
    ours = {(dim, z): pace(actions=1024, dim=dim, z=z, budget=3 * dim, runs=RUNS[dim]) for dim, z in TARGETS}
    peak = machine.readable(peak_memory())

    from benchmarks import baseline  # after the peak is read, since Numba is large

    for (dim, z), (rate, compiling) in ours.items():
        theirs = baseline.steps_per_second(dim, z, BASELINE_RUNS[dim])
        note = f"compile {compiling:.1f} s, peak memory {peak}"
        rates = f"{rate:,.0f} steps/s", f"Numba {theirs:,.0f} steps/s"
        yield Timing(f"d = {dim}, z = {z:g}", *rates, rate / theirs, TARGETS[dim, z], note=note)
