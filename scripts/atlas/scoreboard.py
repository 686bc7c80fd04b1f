"""The scoreboard: each claim beside its measurement."""

from collections.abc import Sequence

from atlas.entry import Entry, Size, Verdict


def markdown(judged: Sequence[tuple[Entry, Sequence[Verdict]]], size: Size) -> str:
    flag = "" if size == "default" else f" --{size}"
    lines = [
        "# Scoreboard",
        "",
        f"Written by `scripts/run python scripts/reproduce.py{flag}`. Brackets hold 95% intervals.",
        "",
        "| Result | Claim | Measured | How loose the bound is | Held |",
        "|---|---|---|---|---|",
    ]
    for entry, verdicts in judged:
        for verdict in verdicts:
            cells = entry.name, verdict.claim, verdict.measured, verdict.looseness
            escaped = (cell.replace("|", r"\|").replace("*", r"\*") for cell in cells)
            lines.append(f"| {' | '.join(escaped)} | {'yes' if verdict.held else '**NO**'} |")
    return "\n".join(lines) + "\n"
