"""Results as text: tables for people, and CSV and JSON for programs."""

import json
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from jaxlb.reports import labels
from jaxlb.reports.cases import named
from jaxlb.reports.labels import number
from jaxlb.reports.summary import SHARES

MOST_SKIPS_LISTED = 20
Line = Mapping[Any, Any]


def table(lines: Sequence[Mapping[str, str]]) -> str:
    """Aligned columns, never cut or wrapped, so that no digit is lost in a narrow terminal."""
    names = list(lines[0])
    widths = [max(len(name), *(len(line[name]) for line in lines)) for name in names]
    rows = [names, *([line[name] for name in names] for line in lines)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        return (
            f"'{value}"
            if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
            else value
        )

    return (
        frame.astype(object)
        .map(inert)
        .rename(columns=inert)
        .to_csv(index=False, lineterminator="\n")
        .rstrip()
    )


def strict(value: Any) -> Any:
    """A value that strict JSON can hold: infinity is the text "inf", and a missing value is null."""
    if pd.isna(value):
        return None
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def as_json(frame: pd.DataFrame) -> str:
    """Strict JSON, with a record per line."""
    records = [{name: strict(value) for name, value in line.items()} for line in frame.to_dict("records")]
    return json.dumps(records, indent=1, allow_nan=False, ensure_ascii=False)


def points(manifest: Mapping[str, Any], summary: pd.DataFrame, level: float) -> str:
    if summary.empty:
        return f"{manifest['experiment']}: no finished runs yet."
    parameters = named(manifest, "parameter")
    varying, fixed = _split(summary, [*parameters, "runs", "unit"])
    extras = list(summary.columns[list(summary.columns).index(SHARES[-1]) + 1 :])
    lines = []
    for line in summary.to_dict("records"):
        beyond = f"> {number(line['budget'])}"
        value, low, high = (beyond if math.isinf(x) else number(x) for x in _triple(line, "complexity"))
        cells = _identity(line, varying) | {"complexity": value, "95% interval": f"[{low}, {high}]"}
        partial = "*" * bool(line["censored"] or line["failed"])
        cells["mean"] = "-" if math.isnan(line["mean"]) else number(line["mean"]) + partial
        cells |= {name: f"{100 * line[name]:.3g}%" for name in SHARES[1:]}
        lines.append(cells | {name: number(line[name]) for name in extras})

    heading = f"{manifest['experiment']}: {labels.assignments(fixed | {'seed': manifest['seed']})}"
    notes = [
        f"complexity: the {manifest['unit']} by which {100 * level:g}% of runs have stopped and are right."
    ]
    if any(line["complexity"].startswith(">") for line in lines):
        notes.append("> n: more than the budget of n. Censored runs used it up without stopping.")
    if any(line["mean"].endswith("*") for line in lines):
        notes.append("*: the mean of the runs that stopped, which leaves out the censored and the failed.")
    if picked := named(manifest, "adversary"):
        notes.append(f"The adversary picks {', '.join(picked)}; each figure is for its worst pick.")
    notes += [
        f"{name} knows {each['knows']}." for name, each in manifest["learners"].items() if each["knows"]
    ]
    return "\n\n".join([heading, table(lines), "\n".join(notes)])


def rates(manifest: Mapping[str, Any], fits: pd.DataFrame) -> str:
    varying = [name for name in _split(fits, named(manifest, "parameter"))[0] if name != "budget"]
    lines = []
    for line in fits.to_dict("records"):
        name, (rate, low, high) = line["parameter"], map(number, _triple(line, "rate"))
        law = f"{rate}^{name}" if line["law"] == "exponential" else f"{name}^{rate}"
        fitted = f"{name} = {number(line['fitted_from'])} to {number(line['fitted_to'])}"
        cells = {
            "fit": f"{line['statistic']} ∝ {law}",
            "95% interval": f"[{low}, {high}]",
            "fitted on": fitted,
        }
        lines.append(_identity(line, varying) | cells)
    return "Fitted rates\n" + table(lines) if lines else ""


def differences(manifest: Mapping[str, Any], pairs: pd.DataFrame) -> str:
    varying = _split(pairs, [name for name in named(manifest, "parameter") if name != "budget"])[0]
    lines = []
    for line in pairs.to_dict("records"):
        cells = _identity(line, varying) | {"less": labels.learner(line["versus"], line["versus_settings"])}
        for name in ("complexity", "mean"):
            value, low, high = _triple(line, f"{name}_difference")
            shown = f"{'+' * (value >= 0)}{number(value)} [{number(low)}, {number(high)}]"
            cells[f"{name} [95%]"] = shown if math.isfinite(value) else "-" if name == "mean" else "censored"
        lines.append(cells)
    return "Paired differences, on the same instances\n" + table(lines) if lines else ""


def skipped(manifest: Mapping[str, Any]) -> str:
    found = manifest["skipped"]
    lines = [
        f"  {labels.assignments(point['values'] | {'settings': None})}: {point['reason']}"
        for point in found[:MOST_SKIPS_LISTED]
    ]
    if len(found) > len(lines):
        lines.append(f"  ... and {len(found) - len(lines)} more, listed in sweep.json")
    return "\n".join([f"Skipped {len(found)} point(s):", *lines]) if found else ""


def origins(runs: pd.DataFrame) -> str:
    found = sorted(runs["origin"].unique())
    return f"These rows come from several origins: {'; '.join(found)}." if len(found) > 1 else ""


def checks(found: pd.DataFrame) -> str:
    parameters, parts = list(found.columns[: list(found.columns).index("check")]), []
    for values, group in found.groupby(parameters, sort=False):
        lines = [
            {
                "check": line["check"],
                "measured": f"{line['measured']:.6g}",
                "requirement": line["requirement"],
                "holds": "" if pd.isna(line["holds"]) else "yes" if line["holds"] else "NO",
            }
            for line in group.to_dict("records")
        ]
        heading = labels.assignments(dict(zip(parameters, values, strict=True)))
        parts.append(f"{heading}\n{textwrap.indent(table(lines), '  ')}")
    return "\n\n".join(parts)


def _split(frame: pd.DataFrame, names: Iterable[str]) -> tuple[list[str], dict[str, Any]]:
    """The columns that tell lines apart, and the values of the others."""
    others = [name for name in names if name not in ("learner", "settings")]
    fixed = {name: frame[name].tolist()[0] for name in others if frame[name].nunique(dropna=False) == 1}
    return [name for name in others if name not in fixed], fixed


def _identity(line: Line, varying: Sequence[str]) -> dict[str, str]:
    return {name: number(line[name]) for name in varying} | {
        "learner": labels.learner(line["learner"], line["settings"])
    }


def _triple(line: Line, name: str) -> tuple[float, float, float]:
    return line[name], line[f"{name}_low"], line[f"{name}_high"]
