"""Each learner at its best settings: chosen on the later half of the runs, and reported on the earlier half.

The best of several estimates is also the luckiest. Reported from the same runs, it would look too good, and
its interval would miss too often.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from jaxlb.reports import labels, settings
from jaxlb.reports.cases import Case, Contender
from jaxlb.reports.ranking import Ranking
from jaxlb.store import shards
from jaxlb.store.manifest import Identity, Manifest, encode_settings


@dataclass(frozen=True)
class Tuning:
    """Which settings were chosen, and the sentence that says how. By default none were."""

    names: tuple[str, ...] = ()
    note: str = ""

    def untuned(self, contender: Contender) -> Contender:
        """The learner at its other settings."""
        others = {name: value for name, value in contender.settings.items() if name not in self.names}
        return Contender(contender.learner, encode_settings(others)) if self.names else contender

    def set_apart(self, case: Case) -> Case:
        """The case with its tuned settings moved to `tuned`, so that a learner is the same at every point."""
        if not self.names:
            return case
        tuned = {name: value for name, value in case.contender.settings.items() if name in self.names}
        others = self.untuned(case.contender).stored_settings
        return replace(case, values=case.values | {"settings": others}, tuned=tuned)


UNTUNED = Tuning()


class Choice(NamedTuple):
    manifest: Manifest  # of the chosen points, with the runs to report
    mask: np.ndarray  # of those rows
    tuning: Tuning


def choose(
    manifest: Manifest,
    rows: pd.DataFrame,
    cases: Mapping[Identity, Case],
    columns: Collection[str],
    ranking: Ranking,
    earlier: Tuning,
) -> Choice:
    """At each point, keep each learner's best values of the settings in these columns."""
    tuning = Tuning(tuple(dict.fromkeys([*earlier.names, *_setting_names(manifest, columns)])))
    candidates: dict[object, list[Identity]] = {}
    for key, case in cases.items():
        _require_plain_runs(case)
        candidates.setdefault(tuple(tuning.set_apart(case).chosen().items()), []).append(key)

    if any(manifest.case_key(point) not in cases for point in manifest.points):
        raise ValueError(
            "some points have no runs yet, and one of them may be the best; finish the sweep first"
        )
    if all(len(keys) == 1 for keys in candidates.values()):
        raise ValueError(f"no learner has several values of {' or '.join(columns)} at one point and budget")

    undecided = 0
    first_to_choose_on: dict[Identity, int] = {}  # for each case that is kept
    for keys in candidates.values():
        count = min(cases[key].runs for key in keys)
        first = int(shards.first(manifest.shards, count)[count // 2])
        ranks = {key: ranking.key(_after(cases[key], first)) for key in keys}
        best = min(keys, key=ranks.__getitem__)
        undecided += ranks[best].is_unknown and list(ranks.values()).count(ranks[best]) > 1
        first_to_choose_on[best] = first

    kept = [point for point in manifest.points if manifest.case_key(point) in first_to_choose_on]
    points = [
        msgspec.structs.replace(each, runs=first_to_choose_on[manifest.case_key(each)]) for each in kept
    ]
    reported = [
        runs.rows[runs["run"] < first]
        for key, first in first_to_choose_on.items()
        for runs in cases[key].every_runs
    ]
    mask = rows.index.isin(np.concatenate(reported))
    note = (
        f"At each point, each learner has its best {' and '.join(tuning.names)}, by the "
        f"{ranking.statistic.words}. Half of the runs made that choice, and the figures are from the others."
    )
    if undecided:
        note += f" In {labels.counted(undecided, 'case')} it was unknown at every value, so the first stayed."
    narrower = msgspec.structs.replace(manifest, points=tuple(points))
    return Choice(narrower, mask, replace(tuning, note=note))


def with_choices(names: Mapping[str, str], cases: Sequence[Case]) -> dict[str, str]:
    """The learners' names for a legend, each with what was chosen for it."""
    shown = dict(names)
    for learner in {case.contender.learner for case in cases if case.tuned}:
        first, *others = [case.tuned for case in cases if case.contender.learner == learner]
        parts = []
        for name, value in first.items():
            is_steady = all(each.get(name) == value for each in others)
            parts.append(labels.assignments({name: value}) if is_steady else f"best {name}")
        shown[learner] = f"{names.get(learner, learner)} ({', '.join(parts)})"
    return shown


def _setting_names(manifest: Manifest, columns: Collection[str]) -> list[str]:
    named = settings.names(manifest)
    known = {name: name for name in named.values()} | named
    if not columns or set(columns) - known.keys():
        asked = f", and {min(set(columns) - known.keys())!r} is none" if columns else ""
        raise ValueError(
            f"best takes settings of the learners{asked}; they have {', '.join(named) or 'none'}"
        )
    return [known[column] for column in columns]


def _require_plain_runs(case: Case) -> None:
    """A search and a sweep to a precision have looked at every run already, so none is left to hold out."""
    name = case.contender.learner
    if case.searched:
        raise ValueError(
            f"the budget of {name} was searched for on all of its runs. For best, sweep with --budget"
        )
    if case.precision:
        raise ValueError(f"all the runs of {name} decided when to stop. For best, sweep without --precision")
    if case.runs < 2:
        raise ValueError(
            f"best needs at least 2 runs a point, one to choose on and one to report, but {name} has 1"
        )


def _after(case: Case, first: int) -> Case:
    return replace(case, picks=[[runs.after(first) for runs in pick] for pick in case.picks])
