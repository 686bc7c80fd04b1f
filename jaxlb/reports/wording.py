"""A table in a paper's words: headings that need no key, the user's labels, and notes for the caption."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from jaxlb.reports import labels
from jaxlb.reports.cases import Case
from jaxlb.reports.tables import TextColumn, TextTable
from jaxlb.store.manifest import Manifest

_PARAMETERS = {"dim": "dimension", "epsilon": "ε"}
_DIGITS = 4  # to which `labels.number` rounds
_PLAIN_NUMBER = re.compile(r"(\d[\d,]*\d|\d)(?:\.(\d+))?")
_FIRST_WORD = re.compile(r"[a-z]{3}[a-z]*(?![^\s,:])")  # a symbol, such as z or ln(n), keeps its case


def worded(table: TextTable, names: Mapping[str, str]) -> TextTable:
    """The same table with headings in words. `names` has the user's, for any heading or any cell of text."""
    columns = [_worded(column, names) for column in table.columns]
    return replace(table, columns=columns, subject=_capitalised(table.subject))


def _worded(column: TextColumn, names: Mapping[str, str]) -> TextColumn:
    if column.figures:
        column = replace(column, cells=[_with_even_decimals(cell) for cell in column.cells])
    if column.verbatim:
        return column
    ours = column.words or _PARAMETERS.get(column.heading) or column.heading.replace("_", " ")
    users = [names[name] for name in (column.heading, *column.names) if name in names]
    heading = users[0] if users else _capitalised(ours)

    repeats_heading = f"{column.heading}: the {column.words}."
    mention = re.compile(rf"^(> n in |\* in |){re.escape(column.heading)}:")
    notes = [
        mention.sub(lambda found: f"{found[1]}“{heading}”:", note)
        for note in column.notes
        if note != repeats_heading
    ]
    is_of_values = not column.figures and column.heading not in ("learner", "less", "problem")
    cells = [names.get(cell, cell) for cell in column.cells] if is_of_values else column.cells
    return replace(column, heading=heading, cells=cells, notes=notes)


def _with_even_decimals(cell: str) -> str:
    """Give back the zeros that the numbers of an interval lost, so that 237 [234.8, 239.2] begins 237.0."""
    most = max((len(found[2] or "") for found in _PLAIN_NUMBER.finditer(cell)), default=0)

    def padded(found: re.Match[str]) -> str:
        whole, decimals = found.groups(default="")
        known = len((whole + decimals).lstrip("0"))
        decimals += "0" * min(most - len(decimals), _DIGITS - known)
        return f"{whole}.{decimals}" if decimals else whole

    return _PLAIN_NUMBER.sub(padded, cell) if "[" in cell and "e" not in cell else cell


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:] if _FIRST_WORD.match(words) else words


def about_learners(manifest: Manifest, cases: Sequence[Case], names: Mapping[str, str]) -> list[str]:
    """For each learner, the settings that its name in the table leaves out, and what it knows."""
    telling = labels.telling_settings(case.contender for case in cases)
    notes = {}
    for contender, shown in telling.items():
        name = names.get(contender.learner, contender.learner)
        unshown = labels.assignments(
            {key: value for key, value in contender.settings.items() if key not in shown}
        )
        knows = manifest.learners[contender.learner].knows
        sentences = [unshown and f"{name} has {unshown}.", knows and f"{name} knows {knows}."]
        notes[name] = " ".join(filter(None, sentences))
    return list(notes.values())


def require_known(names: Mapping[str, str], manifests: Iterable[Manifest], table: TextTable) -> None:
    """Refuse a label for something that the results do not have, which is most likely a slip."""
    known = {name for column in table.columns for name in (column.heading, *column.names)} | {"floor"}
    learners: dict[str, object] = {}
    for manifest in manifests:
        learners |= manifest.learners
        known |= {*manifest.columns, *(value for point in manifest.points for value in point.values.values())}
    if unknown := names.keys() - known:
        raise ValueError(
            f"there is no learner, column or value {min(unknown)!r} to label; "
            f"the learners are {', '.join(learners)}"
        )
