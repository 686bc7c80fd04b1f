"""Regenerate the figures and the scoreboard."""

import shutil
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jaxlb.cli import process

DOCS = Path(__file__).resolve().parent.parent / "docs"


def main(
    results: Annotated[list[str] | None, Argument(help="Results by name. By default, all.")] = None,
    quick: Annotated[bool, Option("--quick", help="Small sizes, for a lecture.")] = False,
    full: Annotated[bool, Option("--full", help="Fine grids and many runs.")] = False,
    redraw: Annotated[bool, Option("--redraw", help="Draw from the stored rows, and run nothing.")] = False,
    out: Annotated[Path, Option(help="Where figures, rows and the scoreboard go.")] = Path("figures"),
    publish: Annotated[
        bool, Option("--publish", help="Copy the figures and the scoreboard into docs/.")
    ] = False,
) -> None:
    """Measure each result, draw it and judge its claims. The same command again resumes.

    Exits with 1 if a claim fails.
    """
    from atlas import render, scoreboard
    from atlas.entry import Size

    if quick and full:
        raise ValueError("give --quick or --full, not both")
    if publish and (results or quick):
        raise ValueError(
            "--publish replaces the manual's whole scoreboard, so it takes no names and no --quick"
        )
    size: Size = "quick" if quick else "full" if full else "default"
    entries, judged = [render.find(name) for name in results or render.NAMES], []
    with process.resumable(out):
        for entry in entries:
            began = time.perf_counter()
            verdicts = render.render(entry, out, size, redraw)
            judged.append((entry, verdicts))
            print(f"{entry.title}: {out / entry.name}.png, {time.perf_counter() - began:.0f} s", flush=True)
            for verdict in verdicts:
                print(
                    f"  {'held  ' if verdict.held else 'FAILED'} {verdict.claim}\n         {verdict.measured}"
                )

    board = out / (f"scoreboard-{'-'.join(results)}.md" if results else "scoreboard.md")
    board.write_text(scoreboard.markdown(judged, size), encoding="utf-8")
    print(f"Wrote {board}")
    if publish:
        (DOCS / "figures").mkdir(exist_ok=True)
        shutil.copy(board, DOCS)
        for picture in out.glob("*.png"):
            shutil.copy(picture, DOCS / "figures")
    raise typer.Exit(0 if all(verdict.held for _, verdicts in judged for verdict in verdicts) else 1)


if __name__ == "__main__":
    process.script(main)
