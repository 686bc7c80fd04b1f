import pandas as pd
import pytest
import typer

import reproduce
from atlas import phase_diagram, render
from atlas.entry import Entry, Verdict, keep
from jaxlb.reports import style


@pytest.fixture
def measured(monkeypatch):
    """Make every name an entry whose claim holds only if it is called "true". Lists what gets computed."""
    computed = []

    def find(name):
        def measure(folder, size):
            keep(
                folder / "rows.parquet",
                lambda: computed.append(name) or pd.DataFrame({"held": [name == "true"]}),
            )

        def judge(folder):
            return [
                Verdict(
                    "a | claim", "1 [0, 2]", "tight", pd.read_parquet(folder / "rows.parquet")["held"].all()
                )
            ]

        return Entry(name, name, measure, lambda folder: style.figure()[0], judge)

    monkeypatch.setattr(render, "find", find)
    return computed


def status(*names, **options):
    with pytest.raises(typer.Exit) as end:
        reproduce.main(list(names), **options)
    return end.value.exit_code


def test_a_failed_claim_is_marked_and_exits_with_1(measured, tmp_path):
    assert (status("true", out=tmp_path), status("true", "false", out=tmp_path)) == (0, 1)
    assert measured == ["true", "false"], "stored rows are not computed again"
    board = (tmp_path / "scoreboard-true-false.md").read_text()
    assert r"| false | a \| claim | 1 [0, 2] | tight | **NO** |" in board


def test_redrawing_runs_nothing(measured, tmp_path):
    with pytest.raises(ValueError, match="no rows to redraw"):
        status("true", out=tmp_path, redraw=True)
    status("true", out=tmp_path)
    (tmp_path / "true.pdf").unlink()
    assert (
        status("true", out=tmp_path, redraw=True) == 0
        and (tmp_path / "true.pdf").exists()
        and measured == ["true"]
    )


def test_the_phase_diagram_is_measured_drawn_and_described(tmp_path):
    assert all(verdict.held for verdict in render.render(phase_diagram.ENTRY, tmp_path, "quick"))
    rows = render.rows(phase_diagram.ENTRY, tmp_path, "quick")
    found = phase_diagram.transitions(phase_diagram.cells(rows)).query("actions == 256 and dim == 16")
    z = dict(zip(found["task"], found["z"], strict=True))
    assert (
        0.06
        < z[phase_diagram.CERTIFY]
        < 0.13
        < 0.5
        < z[phase_diagram.FIND]
        < 1
        < 2
        < z["version-space"]
        < 3.5
    )
    assert "version-space" in phase_diagram.describe(rows) and (tmp_path / "phase-diagram.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", render.NAMES)
def test_every_result_holds_at_the_quick_size(name, tmp_path):
    assert all(verdict.held for verdict in render.render(render.find(name), tmp_path, "quick"))
