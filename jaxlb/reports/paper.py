"""Tables for a paper, in LaTeX with booktabs or in Markdown. Users' text stays text."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace

from jaxlb.reports.latex_text import escaped
from jaxlb.reports.tables import Need, TextColumn, TextTable, narrowed

Setter = Callable[[str], str]  # from a cell to its text in some format

# Widths are in characters.
_NARROWEST_HEADING = 12
_BETWEEN_COLUMNS = 2
_PAGE = 84  # about the 5.5 inches of a conference's page, at 10 points
_NUMBER = re.compile(r"(> )?([-+]?(?:∞|\d+(?:,\d{3})*(?:\.\d+)?))(?:e([-+]\d+))?")
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|$&~#]")


def latex(table: TextTable, notes: Sequence[str]) -> str:
    """A `tabular`. The notes, which are for its caption, go before it as comments."""

    def row(cells: Sequence[str]) -> str:
        joined = " & ".join(cells)
        if joined.startswith(("[", "*")):
            joined = "{}" + joined  # or the \\ before it would take that as its argument
        return joined + r" \\"

    sides = ["r" if column.figures else "l" for column in table.columns]
    header = [_latex_heading(column, side) for column, side in zip(table.columns, sides, strict=True)]
    lines = _lines(table, _latex_figures, escaped, bold=lambda cell: rf"{{\bfseries\boldmath {cell}}}")
    comments = [f"% {escaped(note)}" for note in ("It needs the package booktabs.", *notes)]
    body = [r"\toprule", *_latex_subject(table), row(header), r"\midrule", *map(row, lines), r"\bottomrule"]
    return "\n".join([*comments, f"\\begin{{tabular}}{{{''.join(sides)}}}", *body, r"\end{tabular}"])


def markdown(table: TextTable, notes: Sequence[str]) -> str:
    """A pipe table, and then the notes as a paragraph."""
    header = [_markdown_text(column.heading) for column in table.columns]
    lines = _lines(table, _markdown_figures, _markdown_text, bold=lambda cell: f"**{cell}**")
    rule = ["---:" if column.figures else "---" for column in table.columns]
    rows = [f"| {' | '.join(row)} |" for row in (header, rule, *lines)]
    subject = [f"{table.subject}."] if table.subject else []
    return "\n".join([*rows, "", *map(_markdown_text, [*subject, *notes])]).rstrip()


def within_a_page(table: TextTable) -> TextTable:
    """Without the least needed columns, if LaTeX would set them in the margin. A note names them."""

    def width(column: TextColumn) -> int:
        return max(min(len(column.heading), _NARROWEST_HEADING), *map(len, column.cells)) + _BETWEEN_COLUMNS

    shown = narrowed(table, width, _PAGE)
    dropped = [column.heading for column in table.columns if column not in shown.columns]
    note = [f"Left out for width, unless asked for as columns: {', '.join(dropped)}."] if dropped else []
    return replace(shown, notes=[*shown.notes, *note])


def _lines(table: TextTable, figures: Setter, text: Setter, bold: Setter) -> list[Sequence[str]]:
    """The column, and not the look of a cell, says whether it is a number."""
    columns = []
    for column in table.columns:
        cells = map(figures if column.figures else text, column.cells)
        columns.append([bold(cell) if place in column.bold else cell for place, cell in enumerate(cells)])
    return list(zip(*columns, strict=True))


def _latex_heading(column: TextColumn, side: str) -> str:
    """A heading that is wider than its cells goes on several lines, so that the table fits a page."""
    room = max(_NARROWEST_HEADING, *map(len, column.cells))
    lines = textwrap.wrap(column.heading, room, break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2:
        return escaped(column.heading)
    stacked = r" \\{} ".join(map(escaped, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"


def _latex_subject(table: TextTable) -> list[str]:
    """A heading over all the columns but the keys."""
    if not table.subject:
        return []
    keys = sum(column.need == Need.KEY for column in table.columns)
    count = len(table.columns)
    spanning = rf"\multicolumn{{{count - keys}}}{{c}}{{{escaped(table.subject)}}}"
    return [rf"{' & ' * keys}{spanning} \\", rf"\cmidrule(l){{{keys + 1}-{count}}}"]


FORMATS = {"latex": latex, "markdown": markdown}


def _latex_figures(cell: str) -> str:
    """Numbers are set as mathematics only where they need it."""

    def typeset(number: re.Match[str]) -> str:
        beyond, digits, power = number.groups(default="")
        if not beyond and not power and digits[0].isdigit():
            return digits
        digits = digits.replace(",", "{,}").replace("∞", r"\infty")
        scale = f" \\times 10^{{{int(power)}}}" if power else ""
        return f"${beyond}{digits}{scale}$"

    if cell == "-":
        return "--"
    return _NUMBER.sub(typeset, cell).replace("%", r"\%")


def _markdown_figures(cell: str) -> str:
    return cell.replace("*", r"\*")


def _markdown_text(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split()))
