"""The table that sets learners against problems, with one statistic in every cell."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from jaxlb.reports import differences, labels, summary, tables
from jaxlb.reports.cases import Case, Contender, Values, swept
from jaxlb.reports.ranking import Ranking
from jaxlb.reports.statistic import Statistics
from jaxlb.reports.tables import Need, TextColumn, TextTable
from jaxlb.store.manifest import StoredBound

FLOOR = "floor"
MARKING = (
    "Bold marks a learner whose paired intervals put it ahead of every other on that problem. "
    "Where none is bold, the runs do not show which is best."
)


class Sweep(NamedTuple):
    statistics: Statistics
    cases: Sequence[Case]


class _Problem(NamedTuple):
    """A point of a sweep, with what each learner did there."""

    sweep: str  # its name, if there are several
    values: Values  # those that tell it from the sweep's other points
    cells: dict[Contender, str]
    winner: Contender | None
    floor: float | None
    tuned: dict[Contender, Values]
    notes: list[str]


def table(
    sweeps: Mapping[str, Sweep], statistic: str | None, highest: bool | None, names: Mapping[str, str]
) -> TextTable:
    """The learners go across if they are no more than the problems, and otherwise down.

    Args:
        sweeps: By name. A lone sweep's name may be empty.
        names: Labels for the learners, and for the parameters and their values.
    """
    if not all(cases for _, cases in sweeps.values()):
        raise ValueError("there are no finished runs to compare yet")
    usual = {statistics.usual(cases).name for statistics, cases in sweeps.values()}
    statistic = statistic or (usual.pop() if len(usual) == 1 else "complexity")

    problems = []
    subjects = []
    notes = []
    for name, (statistics, cases) in sweeps.items():
        ranking = Ranking.by(statistics, statistics.named(statistic), highest)
        problems += _problems(name, cases, ranking)
        subjects.append(ranking.statistic.words)
        notes += _about(name, statistics, cases)
    learners = labels.told_apart([each for problem in problems for each in problem.cells], names)
    notes += [note for problem in problems for note in problem.notes]
    notes += _choices(problems, learners, names)

    arrange = _learners_across if len(learners) <= len(problems) else _learners_down
    subject = " or ".join(dict.fromkeys(subjects))
    return TextTable(
        "", arrange(problems, learners, names), [*notes, tables.BRACKETS, MARKING], subject=subject
    )


def _problems(sweep: str, cases: Sequence[Case], ranking: Ranking) -> list[_Problem]:
    groups = [rivals for each in differences.by_instance(cases) for rivals in _at_each_budget(each)]
    places = [
        rivals[0].values | {name: value for case in rivals for name, value in case.chosen().items()}
        for rivals in groups
    ]
    telling = swept(cases)
    if len({tuple(map(place.get, telling)) for place in places}) < len(places):  # as where accesses differ
        differing = places[0].keys() - tables.fixed_values(places).keys() - {"learner", "settings", "budget"}
        telling = [name for name in places[0] if name in telling or name in differing]

    problems = []
    for rivals, place in zip(groups, places, strict=True):
        column = tables.of_statistic(ranking.statistic, rivals, Need.SUBJECT)
        notes = [note.replace(f" in {column.heading}:", " means", 1) for note in column.notes]
        winner = ranking.winner(rivals)
        floor = _floor(rivals, ranking)
        problems.append(
            _Problem(
                sweep=sweep,
                values={name: place[name] for name in telling},
                cells={case.contender: cell for case, cell in zip(rivals, column.cells, strict=True)},
                winner=winner.contender if winner else None,
                floor=floor.value if floor else None,
                tuned={case.contender: case.tuned for case in rivals if case.tuned},
                notes=[*notes, f"{sweep or 'Floor'}: {floor.label or floor.name}."] if floor else notes,
            )
        )
    return problems


def _at_each_budget(cases: Sequence[Case]) -> list[list[Case]]:
    """Each budget that was given is a problem of its own. A learner with its default budget is in all."""
    given = [case for case in cases if "budget" not in case.derived]
    groups = []
    for budget in dict.fromkeys(case.values["budget"] for case in given):
        own = {case.contender: case for case in cases if "budget" in case.derived}
        own |= {case.contender: case for case in given if case.values["budget"] == budget}
        groups.append(list(own.values()))
    return groups or [list(cases)]


def _floor(rivals: Sequence[Case], ranking: Ranking) -> StoredBound | None:
    """The largest floor on this statistic that is shown beside all of the rivals."""
    largest = []
    for case in rivals:
        bounds = case.bounds_at(ranking.statistics.level).values()
        floors = [
            each for each in bounds if each.side == "lower" and FLOOR in each.name and each.value is not None
        ]
        floors = [each for each in floors if each.statistic == ranking.statistic.theory]
        if not floors:
            return None
        largest.append(max(floors, key=attrgetter("value")))
    return min(largest, key=attrgetter("value"))


def _choices(
    problems: Sequence[_Problem], learners: Mapping[Contender, str], names: Mapping[str, str]
) -> list[str]:
    """The settings that were chosen for each learner, problem by problem."""
    notes = []
    for contender, name in learners.items():
        chosen = {
            _title(each, names): labels.assignments(each.tuned[contender])
            for each in problems
            if contender in each.tuned
        }
        if len(set(chosen.values())) == 1:
            notes.append(f"Chosen for {name}: {chosen.popitem()[1]}.")
        elif chosen:
            each = "; ".join(f"{values} for {title}" for title, values in chosen.items())
            notes.append(f"Chosen for {name}: {each}.")
    return notes


def _about(sweep: str, statistics: Statistics, cases: Sequence[Case]) -> list[str]:
    """What a caption must say of a sweep: its fixed values and its runs."""
    manifest = statistics.manifest
    fixed = tables.fixed_values([summary.place(case, statistics.level) for case in cases])
    fixed = {name: value for name, value in fixed.items() if name not in ("runs", "unit")}
    runs = labels.runs(case.runs for case in cases)
    notes = [
        f"{sweep or manifest.experiment}: {labels.assignments(fixed | {'seed': manifest.seed})}, {runs}."
    ]
    if picked := manifest.named("adversary"):
        notes.append(f"The adversary picks {', '.join(picked)}; each figure is for its worst pick.")
    return [*notes, *labels.remarks(cases)]


def _learners_across(
    problems: Sequence[_Problem], learners: Mapping[Contender, str], names: Mapping[str, str]
) -> list[TextColumn]:
    if problems[0].sweep or not problems[0].values:
        shown = [TextColumn("problem", [_title(each, names) for each in problems], Need.KEY, figures=False)]
    else:
        shown = [
            tables.of_values(name, [each.values[name] for each in problems], Need.KEY)
            for name in problems[0].values
        ]
    for contender, name in learners.items():
        cells = [problem.cells.get(contender, "-") for problem in problems]
        bold = [place for place, problem in enumerate(problems) if problem.winner == contender]
        shown.append(TextColumn(name, cells, bold=bold, verbatim=True))
    if any(problem.floor is not None for problem in problems):
        shown.append(TextColumn(FLOOR, [labels.number(problem.floor) for problem in problems]))
    return shown


def _learners_down(
    problems: Sequence[_Problem], learners: Mapping[Contender, str], names: Mapping[str, str]
) -> list[TextColumn]:
    has_floor = any(problem.floor is not None for problem in problems)
    last_line = [names.get(FLOOR, FLOOR.capitalize())] if has_floor else []
    shown = [TextColumn("learner", [*learners.values(), *last_line], Need.KEY, figures=False)]
    for problem in problems:
        cells = [problem.cells.get(contender, "-") for contender in learners]
        cells += [labels.number(problem.floor)] if has_floor else []
        bold = [place for place, contender in enumerate(learners) if problem.winner == contender]
        shown.append(TextColumn(_title(problem, names), cells, bold=bold, verbatim=True))
    return shown


def _title(problem: _Problem, names: Mapping[str, str]) -> str:
    """A value that is text names the problem by itself, as an instance's does."""
    parts = [problem.sweep] if problem.sweep else []
    for name, value in problem.values.items():
        is_text = isinstance(value, str)
        parts.append(
            names.get(value, value) if is_text else f"{names.get(name, name)} = {labels.number(value)}"
        )
    return ", ".join(parts)
