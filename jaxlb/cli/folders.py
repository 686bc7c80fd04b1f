"""The commands that read results folders: `summary`, `plot` and `merge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import jaxlb

if TYPE_CHECKING:
    from jaxlb.api.results import Results

Folder = Annotated[Path, Argument(help="A results folder.")]
Level = Annotated[float | None, Option(help="The share of runs that must succeed. By default the sweep's.")]
Where = Annotated[
    list[str] | None, Option(metavar="NAME=VALUES", help="Keep these values of a parameter or a setting.")
]
Against = Annotated[
    list[str] | None,
    Option(metavar="LEARNER", help="The baseline for differences. Repeat it for SETTING=VALUE."),
]
Best = Annotated[
    list[str] | None,
    Option(metavar="SETTING", help="Keep each learner at its best value, chosen on half of the runs."),
]
Highest = Annotated[
    bool | None,
    Option("--highest/--lowest", help="Which is best, if the statistic is a measure of your own."),
]
Label = Annotated[list[str] | None, Option(metavar="NAME=TEXT", help="The text to show for a name.")]
TableName = Literal["points", "comparison", "rates", "differences", "curves"]
Style = Literal["table", "csv", "json", "latex", "markdown"]


def summary(
    folder: Folder,
    level: Level = None,
    style: Annotated[Style, Option("--format", help="How to print it.")] = "table",
    table: Annotated[TableName | None, Option(help="Which one, for any format but table.")] = None,
    where: Where = None,
    against: Against = None,
    column: Annotated[list[str] | None, Option(help="The columns to show, in latex or markdown.")] = None,
    full: Annotated[bool, Option("--full", help="Print every line and column, and not one screen.")] = False,
    label: Label = None,
    best: Best = None,
    statistic: Annotated[str | None, Option(help="What --best chooses by, and the comparison shows.")] = None,
    highest: Highest = None,
) -> None:
    """Print sample complexities, rates and differences, with intervals."""
    from jaxlb.cli import flag_values
    from jaxlb.reports import text

    table = table or ("differences" if against else "points")
    for_a_paper = {"--column": column, "--label": label, "--table comparison": table == "comparison"}
    if style not in ("latex", "markdown") and (
        given := [flag for flag, value in for_a_paper.items() if value]
    ):
        raise ValueError(f"{given[0]} goes with --format latex or markdown")
    if statistic and not best and table != "comparison":
        raise ValueError("--statistic goes with --best or --table comparison")
    results = selected(folder, where)
    if best:
        results = results.best(*flag_values.names(best), statistic=statistic, level=level, highest=highest)
    baseline = flag_values.baseline(against or [], results.description)
    if style == "table":
        typer.echo(naming(folder, results.report(level, against=baseline, full=full)))
        return
    if style in ("latex", "markdown"):
        typeset = results.table(
            style,
            table,
            level=level,
            against=baseline,
            columns=flag_values.names(column) if column else None,
            labels=dict(flag_values.assignment("--label", each) for each in label or ()),
            statistic=statistic if table == "comparison" else None,
            highest=highest,
        )
        typer.echo(typeset)
    else:
        makers = {
            "points": lambda: results.summary(level),
            "rates": lambda: results.rates(level),
            "differences": lambda: results.differences(level, against=baseline),
            "curves": results.curves,
        }
        frame = makers[table]()
        typer.echo(text.csv(frame) if style == "csv" else text.as_json(frame))
    for note in filter(None, [text.origins(results.runs), results.omissions()]):
        typer.echo(note, err=True)


def plot(
    folder: Folder,
    out: Annotated[Path | None, Option(help="A .png, .pdf or .svg. By default FOLDER/plot.png.")] = None,
    level: Level = None,
    statistic: Annotated[
        str | None, Option(help="complexity, mean, a share such as wrong, or a measure.")
    ] = None,
    x: Annotated[str | None, Option("--x", help="Draw curves against this parameter or setting.")] = None,
    where: Where = None,
    against: Against = None,
    panels: Annotated[str | None, Option(help="What gets a panel for each value, or none.")] = None,
    maps: Annotated[bool, Option("--maps", help="Draw maps even of a narrow plane.")] = False,
    best: Best = None,
    highest: Highest = None,
    label: Label = None,
    xlabel: Annotated[str | None, Option(help="The horizontal axis's label.")] = None,
    ylabel: Annotated[str | None, Option(help="The vertical axis's label.")] = None,
    title: Annotated[str | None, Option(help='The title, or "" for none.')] = None,
    legend: Annotated[str, Option(help='below, right, none, or inside, as in "upper left".')] = "below",
    size: Annotated[str | None, Option(metavar="WxH", help="In inches, such as 3.25x2.4.")] = None,
) -> None:
    """Draw the measurements beside the theory."""
    from jaxlb.cli import flag_values
    from jaxlb.plots import style

    out = out or folder / "plot.png"
    style.require_format(out)
    inches = None if size is None else flag_values.inches(size)
    panel_names = None
    if panels is not None:
        panel_names = [] if panels == "none" else panels.split(",")
    results = selected(folder, where)
    if best:
        results = results.best(*flag_values.names(best), statistic=statistic, level=level, highest=highest)
    axes = results.plot(
        level=level,
        statistic=statistic,
        x=x,
        against=flag_values.baseline(against or [], results.description),
        panels=panel_names,
        maps=maps,
        labels=dict(flag_values.assignment("--label", each) for each in label or ()),
        xlabel=xlabel,
        ylabel=ylabel,
        title=title,
        legend=legend,
        size=inches,
    )
    style.save(axes.figure, out, crop=not inches)
    typer.echo(f"Wrote {out}")


def merge(
    folders: Annotated[list[Path], Argument(help="Results folders, which are only read.")],
    out: Annotated[Path, Option(help="The folder to write. The same command again goes on.")],
) -> None:
    """Join results folders, such as the shards of a job array.

    Exits with 1 if runs are missing. All that the folders hold is kept even then.
    """
    from jaxlb.cli import process
    from jaxlb.store import merging

    with process.resumable(out):
        gaps = merging.merge([path.expanduser() for path in folders], out.expanduser())
        merged = jaxlb.load(out)
    typer.echo(f"{out} holds {len(merged.runs):,} runs. `jaxlb summary {out}` prints the results.")
    if omissions := merged.omissions():
        typer.echo(omissions)
    if gaps:
        typer.echo(f"error: {merging.incomplete(out, gaps)}", err=True)
        raise typer.Exit(1)


def naming(folder: Path, report: str) -> str:
    """A report whose last line, on where the rest is, can be run as it stands."""
    return report.replace("jaxlb summary FOLDER", f"jaxlb summary {folder}")


def selected(folder: Path, where: list[str] | None) -> "Results":
    from jaxlb.cli import flag_values

    results = jaxlb.load(folder)
    return results.select(**flag_values.conditions(where, results.description)) if where else results
