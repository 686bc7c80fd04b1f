"""The three tables of a sweep: its points, its fitted rates, and the differences between its learners."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxlb.reports import complexity
from jaxlb.reports.cases import Case, along, named

STATISTICS = ("complexity", "mean")
SHARES = ("success", "wrong", "censored", "failed")


def points(manifest: Mapping[str, Any], cases: Sequence[Case], level: float) -> pd.DataFrame:
    """A line per case. Over the adversary's picks, every figure is the worst."""
    lines, measures = [], named(manifest, "measure")
    for case in cases:
        picks = complexity.reported(case, level)
        line = case.values | {"runs": case.runs, "unit": case.unit}
        line |= zip(_with_interval("complexity"), complexity.complexity(case, level), strict=True)
        line |= zip(_with_interval("mean"), complexity.mean(case, level), strict=True)
        line["success"] = min(runs["success"].mean() for runs in picks)
        line["wrong"] = max((runs["stopped"] & ~runs["success"]).mean() for runs in picks)
        line["censored"] = max((~runs["stopped"] & ~runs["failed"]).mean() for runs in picks)
        line["failed"] = max(runs["failed"].mean() for runs in picks)
        for name in measures:
            values = [runs[name][~runs["failed"]].astype(float) for runs in picks]
            line[f"mean_{name}"] = np.max([each.mean() if len(each) else np.nan for each in values])
        lines.append(line | {name: bound["value"] for name, bound in case.bounds_at(level).items()})
    first = [
        *named(manifest, "parameter"),
        "runs",
        "unit",
        *_with_interval("complexity"),
        *_with_interval("mean"),
    ]
    return pd.DataFrame(lines) if lines else pd.DataFrame(columns=[*first, *SHARES])


def rates(
    manifest: Mapping[str, Any],
    cases: Sequence[Case],
    level: float,
    statistic: str,
    over: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """Least-squares fits of the log of a statistic, along each parameter that the experiment has a law for.

    Censored points are left out, and `fitted_from` and `fitted_to` give the range that is left.
    """
    lines = []
    for rate in manifest["rates"]:
        name, exponential = rate["parameter"], rate["law"] == "exponential"
        first, last = over or rate["over"] or (-np.inf, np.inf)
        for curve in along(cases, name):
            used = "complexity" if curve[0].searched else statistic
            kept = [
                case
                for case in curve
                if first <= case.values[name] <= last
                and (exponential or case.values[name] > 0)
                and 0 < _value(case, used, level) < np.inf
            ]
            x = np.array([case.values[name] for case in kept], float)
            if len(set(x)) < 2:
                continue
            scaled = x if exponential else np.log(x)
            weights = (scaled - scaled.mean()) / ((scaled - scaled.mean()) ** 2).sum()
            slope = weights @ np.log([_value(case, used, level) for case in kept])
            with np.errstate(all="ignore"):
                draws = weights @ np.log(_draws(kept, used, level))
            fit = np.array([slope, *complexity.percentile_interval(draws)])
            fixed = {
                key: value
                for key, value in kept[0].values.items()
                if all(c.values[key] == value for c in kept)
            }
            line = fixed | rate | {"statistic": used, "fitted_from": x[0], "fitted_to": x[-1]}
            lines.append(
                line | dict(zip(_with_interval("rate"), np.exp(fit) if exponential else fit, strict=True))
            )
    columns = ["parameter", "law", "statistic", *_with_interval("rate"), "fitted_from", "fitted_to"]
    return pd.DataFrame(lines, columns=[*named(manifest, "parameter"), *columns])


def differences(manifest: Mapping[str, Any], cases: Sequence[Case], level: float) -> pd.DataFrame:
    """Each user's learner less each other learner, on the same instances. Without one, each less the first.

    A difference of means is given only where no run of either was censored or failed.
    """
    rivals: dict[Any, list[Case]] = {}
    for case in cases:
        shared = tuple((name, value) for name, value in case.values.items() if name not in _OWN)
        rivals.setdefault(shared, []).append(case)

    lines = []
    for shared, group in rivals.items():
        own = [bool(manifest["learners"][case.values["learner"]]["source"]) for case in group]
        for (i, one), (j, other) in itertools.permutations(enumerate(group), 2):
            wanted = own[i] and (not own[j] or j < i) if any(own) else _is_first(other, group)
            if not wanted or not _comparable(one, other):
                continue
            line = dict(shared) | {name: one.values[name] for name in _OWN}
            line |= {"versus": other.values["learner"], "versus_settings": other.values["settings"]}
            line["runs"] = runs = min(one.runs, other.runs)
            for statistic in STATISTICS:
                line |= zip(
                    _with_interval(f"{statistic}_difference"),
                    _difference(one, other, statistic, level, runs),
                    strict=True,
                )
            lines.append(line)
    last = [name for statistic in STATISTICS for name in _with_interval(f"{statistic}_difference")]
    return pd.DataFrame(
        lines, columns=[*named(manifest, "parameter"), "versus", "versus_settings", "runs", *last]
    )


_OWN = ("budget", "learner", "settings")


def _comparable(one: Case, other: Case) -> bool:
    """Whether they are different learners, at the same budget if both were given one."""
    given = "budget" not in one.derived | other.derived
    same_learner = all(one.values[name] == other.values[name] for name in ("learner", "settings"))
    return not same_learner and (not given or one.values["budget"] == other.values["budget"])


def _is_first(other: Case, group: Sequence[Case]) -> bool:
    return all(other.values[name] == group[0].values[name] for name in ("learner", "settings"))


def _difference(one: Case, other: Case, statistic: str, level: float, runs: int) -> tuple[float, ...]:
    if statistic == "mean" and not all(not case.searched and _all_stopped(case) for case in (one, other)):
        return np.nan, np.nan, np.nan
    whole = [complexity.resampled(case, statistic, level, np.arange(runs)[None])[0] for case in (one, other)]
    with np.errstate(invalid="ignore"):
        draws = np.subtract(*_draws([one, other], statistic, level))
        return float(whole[0] - whole[1]), *complexity.percentile_interval(draws)


def _all_stopped(case: Case) -> bool:
    return all(runs["stopped"].all() for pick in case.picks for runs in pick)


def _value(case: Case, statistic: str, level: float) -> float:
    if statistic == "complexity":
        return complexity.complexity(case, level).value
    return complexity.mean(case, level).value if _all_stopped(case) else np.inf


def _draws(cases: Sequence[Case], statistic: str, level: float) -> np.ndarray:
    """[case, draw]. Runs share keys across points, so all cases are resampled with the same indices."""
    blocks = complexity.resamples(min(case.runs for case in cases))
    return np.hstack(
        [[complexity.resampled(case, statistic, level, block) for case in cases] for block in blocks]
    )


def _with_interval(name: str) -> tuple[str, str, str]:
    return name, f"{name}_low", f"{name}_high"
