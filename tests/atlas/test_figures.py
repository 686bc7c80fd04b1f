"""Every result at its smallest size. Each is measured once, and its tests then share that folder."""

import math
import re
import shutil

import numpy as np
import pytest
from filelock import FileLock
from matplotlib.text import Text

import boxes
from breakages import BREAKAGES
from jaxlb.atlas import linearity, neural, offline, phase_diagram, phase_transitions, render
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import Sweep, measure
from jaxlb.plots import style
from jaxlb.runtime import precision
from spoilers import REFUTED_BY_NO_ESTIMATE, SPOILERS, Spoiled

# Small sweeps for the claims that the quick size leaves out.
FURTHER = {
    "offline": [
        Sweep("test", "offline", runs=100, learner="likelihood-ratio", dim=offline.DIM, horizon=[4, 20]),
        offline.at_its_budget("likelihood-ratio", runs=300),
    ],
    "linearity": [
        Sweep("tabular", "mdp", runs=30, states=[16, 128], **linearity._TABULAR),
        Sweep("tree", "tree", runs=60, features="value", horizon=[3, 8], budget=1024, **linearity._AGENT),
    ],
    "neural": [
        neural._sweep(neural.ONE_HOT, "mdp", "dqn", [{"states": [16, 128], "budget": 512}], 40, one_hot=True)
    ],
}
FIGURES = [(name, False) for name in render.NAMES]
FIGURES += [(name, True) for name in render.NAMES if render.find(name).companion]


def published(name):
    """Whether each of a result's claims held, as the manual's scoreboard has it."""
    lines = (render.DOCS / "scoreboard.md").read_text().splitlines()
    rows = [line.removeprefix("| ").removesuffix(" |").split(" | ") for line in lines]
    return {cells[1].replace("\\", ""): cells[-1] == "yes" for cells in rows if cells[0] == name}


def verdict_on(words, entry, evidence):
    (verdict,) = [each for each in entry.judge(evidence) if words in each.claim]
    return verdict


@pytest.fixture(scope="session")
def measured(tmp_path_factory, worker_id):
    """Gives a result's entry and its folder. All workers share the folders, so none measures twice."""
    root = tmp_path_factory.getbasetemp()
    out = (root if worker_id == "master" else root.parent) / "atlas"
    out.mkdir(exist_ok=True)

    def measure_once(name):
        entry = render.find(name)
        folder = render.rows(entry, out, "quick")
        done = out / f"{name}.done"
        with FileLock(out / f"{name}.lock"), precision.pinned():
            if not done.exists():
                measure([*entry.measurements, *FURTHER.get(name, [])], folder, "quick")
                done.touch()
        return entry, folder

    return measure_once


@pytest.mark.parametrize("name", render.NAMES)
def test_the_claims_and_their_verdicts_are_the_scoreboards(measured, name):
    entry, folder = measured(name)
    assert {each.claim: each.held for each in entry.judge(Evidence(folder))} == published(name)


@pytest.mark.parametrize("name", render.NAMES)
def test_every_claim_on_the_scoreboard_has_a_spoiler_of_its_own(name):
    matches = [[claim for claim in published(name) if words in claim] for words in SPOILERS[name]]
    assert matches == [[claim] for claim in published(name)]


@pytest.mark.parametrize(("name", "words"), [(name, words) for name in SPOILERS for words in SPOILERS[name]])
def test_a_claim_fails_on_spoiled_data(measured, name, words):
    entry, folder = measured(name)
    verdict = verdict_on(words, entry, Spoiled(folder, SPOILERS[name][words]))
    assert not verdict.held, verdict.test
    # A missing estimate fails any claim, and so would show nothing of this one.
    assert math.isfinite(verdict.estimate.value) != (words in REFUTED_BY_NO_ESTIMATE), verdict.test


@pytest.mark.parametrize("name", BREAKAGES)
def test_a_claim_notices_a_broken_experiment(measured, name, tmp_path, monkeypatch):
    entry, folder = measured(name)
    breakage, words = BREAKAGES[name]
    copy = shutil.copytree(folder, tmp_path / "rows")
    breakage(monkeypatch, copy)
    measure(entry.measurements, copy, "quick")
    assert not verdict_on(words, entry, Evidence(copy)).held


@pytest.mark.parametrize("column", [False, True], ids=["wide", "column"])
@pytest.mark.parametrize(("name", "is_companion"), FIGURES)
def test_a_figure_fits_and_says_what_it_shows(measured, name, is_companion, column):
    entry, folder = measured(name)
    figure = render.figure(entry.companion if is_companion else entry, Evidence(folder), column)
    assert len([ax for ax in figure.axes if ax.get_label() != "<colorbar>"]) <= 4
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    assert boxes.faults(figure) == []
    assert min(text.get_size() for text in texts) >= 6.5
    assert figure.get_figwidth() in ([style.COLUMN] if column else [style.COLUMN, style.PAGE])
    assert figure.get_suptitle()
    assert re.search(r"\d\s(runs|draws)", " ".join(text.get_text() for text in texts))
    assert {"floor", "control"} <= set(re.findall(r"\w+", figure.get_supxlabel()))


@pytest.mark.parametrize("name", [name for name in render.NAMES if render.find(name).sketch])
def test_a_sketch_fits(name):
    with style.styled():
        sheet = render.find(name).sketch()
        sheet.finish()
    assert boxes.faults(sheet.figure) == []


def test_the_transitions_lie_in_order(measured):
    _, folder = measured("phase-diagram")
    evidence = Evidence(folder)
    cells = phase_transitions.cells(evidence.summary(phase_diagram.SWEEP), evidence.runs(phase_diagram.SWEEP))
    z = phase_transitions.transitions(cells).query("actions == 256 and dim == 16").set_index("task")["z"]
    order = [
        0.06,
        z[phase_transitions.CERTIFY],
        0.13,
        0.5,
        z[phase_transitions.FIND],
        2,
        z["version-space"],
        3.5,
    ]
    assert (np.diff(order) > 0).all()
    assert set(cells.query("actions == 256")["budget"]) == {256}, "one budget for all"
    assert "version-space" in phase_diagram.describe(folder)
