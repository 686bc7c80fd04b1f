"""`jaxlb diagnose`: what the theorems say about your own features, logs and MDPs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Ask what the theorems say about your own features, logs or MDP.", no_args_is_help=True
)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


Names = list[str] | None
FormatOption = Annotated[Format, Option("--format", help="How to print the report.")]
Out = Annotated[Path | None, Option(help="Draw the report too, as .png, .pdf or .svg.")]
Reward = Annotated[str | None, Option(help="The column of rewards.", show_default="reward")]
Ignore = Annotated[Names, Option(help="A column to leave out. Repeat it for more.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, . or , where the table does not settle it.")]
Seed = Annotated[int, Option(help="Seeds every random choice.")]


@app.command()
def features(
    table: Annotated[Path, Argument(help="CSV, Parquet or NPZ, with a row per action.")],
    reward: Reward = None,
    stderr: Annotated[str | None, Option(help="The column of the rewards' standard errors.")] = None,
    column: Annotated[
        Names, Option(help="A feature. Repeat it for more.", show_default="every other numeric column")
    ] = None,
    ignore: Ignore = None,
    intercept: Annotated[bool, Option(help="Add a constant feature.")] = True,
    regret: Annotated[bool, Option(help="Run the learners on the table.")] = True,
    learner: Annotated[Names, Option(help="Which to run, with commas between.", show_default="all")] = None,
    tolerance: Annotated[
        float | None,
        Option(help="How near the best is enough, in the reward's units.", show_default="5% of range"),
    ] = None,
    trials: Annotated[int | None, Option(help="Trials in a run.", show_default="64 to 512")] = None,
    runs: Annotated[int | None, Option(help="Runs of each learner.", show_default="4 to 32")] = None,
    sample: Annotated[int, Option(help="The most rows that one run plays on.")] = 4096,
    decimal: Decimal = None,
    seed: Seed = 0,
    form: FormatOption = Format.TABLE,
    out: Out = None,
) -> None:
    """Regret, the least uniform error and the eluder dimension of a table's features."""
    _require_figure(out)
    from jaxlb import diagnose

    report = diagnose.features(
        table,
        reward,
        stderr=stderr,
        columns=column or (),
        ignore=ignore or (),
        intercept=intercept,
        decimal=decimal,
        regret=regret,
        learners=[name.strip() for names in learner or () for name in names.split(",")],
        tolerance=tolerance,
        trials=trials,
        runs=runs,
        sample=sample,
        seed=seed,
    )
    _show(report, form, out)


@app.command()
def logs(
    table: Annotated[
        Path,
        Argument(
            help="CSV, Parquet or NPZ, with a row per transition: level, reward, each NAME and next_NAME."
        ),
    ],
    start: Annotated[
        str | None,
        Option(
            help="The target policy's mean features at the start: 1,0,0 or NAME=1,OTHER=0.5 or logged.",
            show_default="the columns start_NAME",
        ),
    ] = None,
    error: Annotated[float, Option(help="The error for which to count the rows needed.")] = 0.1,
    confidence: Annotated[float, Option(help="Of the interval, and of that count.")] = 0.95,
    reward: Reward = None,
    level: Annotated[str | None, Option(help="The column of levels.", show_default="level")] = None,
    episode: Annotated[str | None, Option(help="The column of episodes.", show_default="episode")] = None,
    ignore: Ignore = None,
    resamples: Annotated[int | None, Option(help="Of the bootstrap.", show_default="200 to 2000")] = None,
    decimal: Decimal = None,
    seed: Seed = 0,
    form: FormatOption = Format.TABLE,
    out: Out = None,
) -> None:
    """LSPE's estimate from offline transitions, and how far each level amplifies noise."""
    _require_figure(out)
    from jaxlb import diagnose

    report = diagnose.logs(
        table,
        start=_start(start),
        error=error,
        confidence=confidence,
        reward=reward,
        level=level,
        episode=episode,
        ignore=ignore or (),
        decimal=decimal,
        resamples=resamples,
        seed=seed,
    )
    _show(report, form, out)


@app.command()
def mdp(
    source: Annotated[
        str,
        Argument(
            help="An NPZ file with transitions, rewards and initial, or a Gymnasium id such as FrozenLake-v1."
        ),
    ],
    horizon: Annotated[
        int | None, Option(help="Steps in an episode.", show_default="the file's, or the time limit")
    ] = None,
    features: Annotated[Path | None, Option(help="An NPZ file with an array named features.")] = None,
    all_states: Annotated[bool, Option("--all-states", help="Check unreachable states too.")] = False,
    rewards_by: Annotated[
        str | None, Option(help="How rewards with three axes are laid out: level or next-state.")
    ] = None,
    seed: Seed = 0,
    form: FormatOption = Format.TABLE,
) -> None:
    """The optimal value of an MDP, its least gap, and how linear its values are in its features."""
    from jaxlb import diagnose

    report = diagnose.mdp(
        source, horizon=horizon, features=features, all_states=all_states, rewards_by=rewards_by, seed=seed
    )
    _show(report, form)


def _start(text: str | None) -> Any:
    if text is None or text == "logged":
        return text
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        if all(equals for _, equals, _ in parts):
            return {name: float(value) for name, _, value in parts}
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(
            f"start must be like 1,0,0 or NAME=1,OTHER=0.5, or be logged, not {text!r}"
        ) from None


def _require_figure(out: Path | None) -> None:
    """Refuse a figure's name before the work, not after it."""
    if out is not None:
        from jaxlb.reports import style

        style.require_format(out)


def _show(report: Any, form: Format, out: Path | None = None) -> None:
    text = {Format.TABLE: report.__repr__, Format.JSON: report.to_json, Format.CSV: report.to_csv}[form]()
    typer.echo(text)
    if out is not None:
        from jaxlb.reports import style

        style.save(report.plot(), out)
