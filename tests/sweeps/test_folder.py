import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxlb
import toy

SWEEP = {"bits": [3, 4], "runs": 30, "batch_size": 20}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def made(tmp_path):
    return jaxlb.sweep(toy.boxes, **SWEEP, out=tmp_path).runs


@pytest.mark.parametrize(
    ("experiment", "change", "message"),
    [
        (toy.boxes, {"seed": 1}, "its seed is 0, not 1"),
        (replace(toy.boxes, name="other"), {}, "its experiment is boxes"),
        (replace(toy.boxes, fingerprint="new"), {}, "data have changed"),
        (toy.boxes, {"learner": replace(toy.walk, act=lambda *_: (0, True))}, "learner walk has been edited"),
    ],
)
def test_a_different_sweep_is_refused_and_the_folder_untouched(made, tmp_path, experiment, change, message):
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        jaxlb.sweep(experiment, **SWEEP | change, out=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:200] + bytes([b[200] ^ 1]) + b[201:]],
    ids=["emptied", "truncated", "one bit"],
)
def test_a_damaged_part_is_named_set_aside_and_computed_again(made, tmp_path, damage):
    part = min(tmp_path.glob("runs/*"))
    part.write_bytes(broken := damage(part.read_bytes()))
    with pytest.warns(UserWarning, match=part.name):
        assert len(jaxlb.load(tmp_path).runs) == len(made) - 20
    with pytest.warns(UserWarning, match=part.name):
        assert_frame_equal(jaxlb.sweep(toy.boxes, **SWEEP, out=tmp_path).runs, made)
    assert (tmp_path / "damaged" / part.name).read_bytes() == broken


def test_only_a_complete_prefix_of_runs_is_summarised(made, tmp_path):
    (middle,) = [part for part in tmp_path.glob("runs/*") if pd.read_parquet(part)["run"].min() == 10]
    middle.unlink()
    summary = jaxlb.load(tmp_path).summary()
    assert summary["runs"].tolist() == [10, 10]
    assert summary["mean"].tolist() == made.query("run < 10").groupby("bits")["samples"].mean().tolist()


def test_a_newer_format_is_refused(made, tmp_path):
    file = tmp_path / "sweep.json"
    file.write_text(json.dumps({"format": json.loads(file.read_text())["format"] + 1}))
    for action in (lambda: jaxlb.load(tmp_path), lambda: jaxlb.sweep(toy.boxes, **SWEEP, out=tmp_path)):
        with pytest.raises(ValueError, match="newer than this jaxlb"):
            action()


def test_resuming_under_another_version_warns_and_the_summary_says_so(made, tmp_path, monkeypatch):
    monkeypatch.setattr(jaxlb, "__version__", "99")
    with pytest.warns(UserWarning, match="resumed under jaxlb 99"):
        results = jaxlb.sweep(toy.boxes, **SWEEP | {"runs": 31}, out=tmp_path)
    assert "several origins" in results.report()


def test_a_measure_that_only_later_points_have_reaches_every_part(tmp_path):
    def problem(secret, point, shared):
        extra = {"extra": 0.5} if point["learner"] == "scan" else {}
        return replace(
            toy.problem(secret, point, shared), score=lambda box: {"success": box == secret} | extra
        )

    experiment = replace(toy.boxes, problem=problem)
    for learner in ("walk", "scan"):
        jaxlb.sweep(experiment, learner=learner, budget=4, runs=3, out=tmp_path)
    assert all("extra" in pd.read_parquet(part) for part in tmp_path.glob("runs/*"))
    assert jaxlb.load(tmp_path).runs["extra"].fillna(0).tolist() == [0.5] * 3 + [0] * 3


STORED = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("name", ["bandit", "offline"])
def test_folders_of_format_1_open_whole(name):
    """Never regenerate these folders: every later version must open them."""
    results = jaxlb.load(STORED / name)
    rows = pd.read_parquet(STORED / name / "runs")
    assert_frame_equal(results.runs, rows.sort_values(list(rows.columns), ignore_index=True))
    expected = pd.read_csv(STORED / f"{name}.csv")
    assert_frame_equal(results.summary()[expected.columns], expected, check_dtype=False)
    assert results.plot().has_data()


def test_a_folder_of_format_1_is_extended(tmp_path, recwarn):
    shutil.copytree(STORED / "bandit", tmp_path, dirs_exist_ok=True)
    options = {"dim": 4, "epsilon": [0.01, 0.04, 0.3], "learner": "greedy", "runs": 50}
    extended = jaxlb.sweep("bandit", **options, out=tmp_path).runs.query("learner == 'greedy'")
    assert extended["samples"].tolist() == jaxlb.sweep("bandit", **options).runs["samples"].tolist()
