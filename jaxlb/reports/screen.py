"""A sweep's report for a terminal: within one screen, or in full."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from jaxlb.reports import differences, labels, rates, tables, text
from jaxlb.reports.cases import Case, Contender
from jaxlb.reports.statistic import Statistics
from jaxlb.reports.tables import TextColumn, TextTable
from jaxlb.store.manifest import Manifest

WIDTH = 120  # characters
HEIGHT = 44  # lines, which leaves room for the command and the prompt in a terminal of 48
MOST_COLUMNS_NAMED = 4  # of those that are left out, which is about a line
WHERE_THE_REST_IS = "`jaxlb summary FOLDER --full`, or `report(full=True)`, prints everything."


@dataclass(frozen=True)
class Block:
    """A paragraph of the report.

    Attributes:
        head, foot: Lines that are always shown.
        body: Lines of which the first are kept on a short screen.
        weight: How many lines it keeps for each one that a block of weight 1 does.
    """

    head: Sequence[str] = ()
    body: Sequence[str] = ()
    foot: Sequence[str] = ()
    weight: int = 1

    def lines(self, room: int | None = None) -> list[str]:
        body = list(self.body)
        kept = len(body) if room is None else max(1, room * self.weight)
        if len(body) > kept + 1:  # or the line that says so would save nothing
            body[kept:] = [f"... and {len(body) - kept:,} more"]
        return [*self.head, *body, *self.foot]


def report(
    statistics: Statistics,
    cases: Sequence[Case],
    rows: pd.DataFrame,
    omissions: str,
    baseline: Contender | None,
    full: bool,
) -> str:
    manifest = statistics.manifest
    naming: tables.Naming = labels.in_full if full else labels.told_apart
    fits = rates.fits(statistics, cases)
    compared = differences.paired(manifest, cases, baseline)
    whole = tables.points(statistics, cases, naming)
    points = whole if full else _narrowed(whole)
    others = [tables.rates(cases, fits, naming), tables.paired(statistics, cases, compared, naming)]

    accounted = omissions or f"Used: all {len(rows):,} of the sweep's runs."
    blocks = [
        Block(body="\n".join(manifest.reading).splitlines(), weight=2),
        Block(head=[points.heading]),
        replace(_block(replace(points, heading="")), foot=(), weight=3),
        Block(head=[accounted], body=points.all_notes, weight=2),
        _failures(manifest, rows),
        *(_block(table if full else _narrowed(table)) for table in others),
        _headed(text.skipped(manifest)),
        _headed(text.origins(rows)),
    ]
    if full:
        return _joined(blocks)

    shown = {column.heading for column in points.columns}
    dropped = [column for column in whole.columns if column.heading not in shown and not column.says_nothing]
    not_shown = labels.listed([column.heading for column in dropped], MOST_COLUMNS_NAMED)
    ending = [f"Not shown: {not_shown}.", WHERE_THE_REST_IS] if dropped else [WHERE_THE_REST_IS]
    return _within_a_screen([*blocks, Block(head=ending)])


def _narrowed(table: TextTable) -> TextTable:
    def width(column: TextColumn) -> int:
        return text.width(column.heading, column.cells) + len(text.GAP)

    return tables.narrowed(table, width, WIDTH + len(text.GAP))


def _block(table: TextTable) -> Block:
    if not len(table):
        return Block(foot=table.all_notes)
    header, *lines = text.aligned([(column.heading, column.cells) for column in table.columns])
    return Block(head=[*filter(None, [table.heading]), header], body=lines, foot=table.all_notes)


def _headed(paragraph: str) -> Block:
    lines = paragraph.splitlines()
    return Block(head=lines[:1], body=lines[1:])


def _failures(manifest: Manifest, rows: pd.DataFrame) -> Block:
    """Why runs failed. Format 1 does not say."""
    reasons = manifest.named("failure")
    if not reasons or not rows["failed"].any():
        return Block()
    counts = rows[rows["failed"]].value_counts(["learner", *reasons], sort=False)
    lines = [f"  {count:,} of {learner}: {reason}" for (learner, reason), count in counts.items()]
    return Block(head=["Failed runs:"], body=lines)


def _within_a_screen(blocks: Sequence[Block]) -> str:
    """Each block keeps as many of its first lines as fit. A line that is too wide goes on in the next."""
    for room in range(HEIGHT, -1, -1):
        shown = _joined(blocks, room)
        if shown.count("\n") < HEIGHT:
            break
    return shown


def _joined(blocks: Sequence[Block], room: int | None = None) -> str:
    paragraphs = []
    for block in blocks:
        lines = [text.printable(line) for line in block.lines(room)]
        if room is not None:
            lines = [part for line in lines for part in _wrapped(line)]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(filter(None, paragraphs))


def _wrapped(line: str) -> list[str]:
    if len(line) <= WIDTH:
        return [line]
    return textwrap.wrap(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False)
