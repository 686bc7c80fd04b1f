from dataclasses import replace
from importlib import import_module

import pandas as pd
import pytest
import typer

import jaxlb
from commands import run
from jaxlb.atlas import drawing, render
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.measuring import Computed, Sweep
from jaxlb.atlas.quantity import Quantity
from jaxlb.cli import reproduce
from jaxlb.reports.estimates import Estimate


@pytest.fixture
def measured(monkeypatch):
    """Make every name an entry whose claim holds only if it is called "true". Lists what gets computed."""
    computed = []

    def compute(name):
        computed.append(name)
        return pd.DataFrame({"bound": [2 if name == "true" else 4]})

    def judge(evidence):
        size = Quantity.single(Estimate(1, 0, 2), "its size")
        yield size.at_least(evidence.table("rows")["bound"], "a | claim")

    def find(name):
        return Entry(
            name=name,
            title=name,
            finding="A finding",
            note="A note.",
            measurements=[Computed("rows", compute, name=name)],
            draw=lambda evidence, column: drawing.panels(1, column),
            judge=judge,
        )

    monkeypatch.setattr(render, "find", find)
    return computed


def status(*names, **options):
    with pytest.raises(typer.Exit) as end:
        reproduce.main(list(names), **options)
    return end.value.exit_code


def test_a_failed_claim_is_marked_and_exits_with_1(measured, tmp_path):
    assert status("true", out=tmp_path) == 0
    assert status("true", "false", out=tmp_path) == 1
    assert measured == ["true", "false"], "stored rows are not computed again"
    board = (tmp_path / "scoreboard-true-false.md").read_text()
    assert r"| false | a \| claim | its size | 1 [0, 2] | ≥ 4 | 0.25 | **NO** |" in board


def test_redrawing_runs_nothing(measured, tmp_path):
    with pytest.raises(ValueError, match="no rows to redraw"):
        status("true", out=tmp_path, redraw=True)
    status("true", out=tmp_path)
    (tmp_path / "true.pdf").unlink()
    assert status("true", out=tmp_path, redraw=True) == 0
    assert (tmp_path / "true.pdf").exists()
    assert measured == ["true"]


def test_a_wide_figure_also_comes_a_column_wide_and_a_sketch_beside_it(measured, tmp_path):
    entry = replace(
        render.find("true"),
        draw=lambda evidence, column: drawing.panels(2, column),
        sketch=lambda: drawing.panels(1, column=False),
    )
    render.render(entry, tmp_path, "default")
    stems = ["true", "true-column", "true-construction"]
    expected = {stem + ending for stem in stems for ending in (".png", ".pdf")}
    assert {path.name for path in tmp_path.glob("*.p*")} == expected


def test_the_command_and_the_script_take_the_same_flags(measured, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("reproduce", "true", "--quick").status == 0
    assert (tmp_path / "figures" / "true.png").exists()
    assert "not both" in run("reproduce", "--quick", "--full").err
    assert import_module("reproduce").main is reproduce.main


def test_publishing_takes_a_thousand_runs_and_says_so(measured, tmp_path, monkeypatch):
    plain = render.find("true")
    swept = replace(plain, measurements=[*plain.measurements, Sweep("sweep", "bandit", runs=2)])
    asked = []
    monkeypatch.setattr(jaxlb, "sweep", lambda experiment, runs, out: asked.append(runs))
    monkeypatch.setattr(render, "find", lambda name: swept)
    monkeypatch.setattr(render, "NAMES", ["true"])
    monkeypatch.setattr(render, "DOCS", tmp_path)
    (tmp_path / "scoreboard.md").touch()
    (tmp_path / "figures").mkdir()
    assert status(out=tmp_path / "out", runs=7) == 0
    assert status(out=tmp_path / "out", publish=True) == 0
    assert asked == [7, 1000]
    assert "--runs 1000" in (tmp_path / "scoreboard.md").read_text()
