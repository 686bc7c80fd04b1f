"""Regenerate the figures and the scoreboard."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jaxlb.cli import process


def main(
    results: Annotated[list[str] | None, Argument(help="Results by name. By default, all.")] = None,
    quick: Annotated[bool, Option("--quick", help="Small sizes, for a lecture.")] = False,
    full: Annotated[bool, Option("--full", help="Fine grids and many runs; see below.")] = False,
    redraw: Annotated[bool, Option("--redraw", help="Draw from the stored rows, and run nothing.")] = False,
    out: Annotated[Path, Option(help="Where figures, rows and the scoreboard go.")] = Path("figures"),
    publish: Annotated[bool, Option("--publish", help="Copy the figures and scoreboard to docs/.")] = False,
    runs: Annotated[int, Option(min=0, help="At least so many at each random point.")] = 0,
) -> None:
    """Measure each result, draw it and judge its claims. The same command again resumes.

    Exits with 1 if a claim fails. Several of the --full sizes are meant for a GPU. docs/benchmarks.md says
    which, and gives each result's cost on a CPU.
    """
    from jaxlb.atlas import render

    if quick and full:
        raise ValueError("give --quick or --full, not both")
    size: render.Size = "default"
    if quick:
        size = "quick"
    if full:
        size = "full"
    with process.resumable(out):
        held = render.reproduce(results or [], size, out, redraw, publish, runs)
    raise typer.Exit(0 if held else 1)
