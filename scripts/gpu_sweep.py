"""The fine (ε, d) grid with thousands of runs per point, on every local GPU."""

from pathlib import Path
from typing import Annotated

from typer import Option

import jaxlb
from jaxlb.cli import process


def main(
    runs: Annotated[int, Option(help="Runs per point.")] = 4096,
    out: Annotated[Path, Option(help="The results folder. The same command again resumes it.")] = Path(
        "runs/gpu"
    ),
    device: Annotated[str, Option(help="gpu, or cpu to try the script without one.")] = "gpu",
    dim: Annotated[list[int] | None, Option(help="Only this dimension. May be repeated.")] = None,
) -> None:
    """Sweep max-width, greedy and version-space over the plane, and draw their maps."""
    with process.resumable(out):
        from jaxlb.atlas.phase_diagram import ACTIONS, DIMS, EPSILONS
        from jaxlb.plots import style

        results = jaxlb.sweep(
            "bandit",
            actions=ACTIONS,
            dim=dim or DIMS.full,
            epsilon=EPSILONS.full,
            learner=["max-width", "greedy", "version-space"],
            runs=runs,
            out=out,
            device=device,
            progress=True,
        )
    style.save(results.plot(maps=True).figure, out / "plane.png")
    print(f"Wrote {len(results.runs):,} rows to {out}, and {out / 'plane.png'}.")


if __name__ == "__main__":
    process.script(main)
