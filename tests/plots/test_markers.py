"""No curve hides another, and a user's learner is on top."""

from dataclasses import replace
from importlib import import_module
from itertools import combinations

import numpy as np
import pytest

import jaxlb
import toy
from jaxlb.plots import style


def curves(ax):
    return [line for line in ax.lines if line.get_gid() == style.MEASURED]


def marker_pixels(line):
    spots = line.get_transform().transform(line.get_xydata())
    return spots if line.get_markevery() is None else spots[line.get_markevery()]


@pytest.mark.parametrize("names", [("mine", "a", "z"), ("z", "mine", "a")])
def test_the_learner_that_is_listed_first_is_on_top(names, tmp_path):
    jaxlb.sweep(
        toy.boxes, bits=[2, 4], learner=[replace(toy.walk, name=name) for name in names], out=tmp_path
    )
    from_the_top = sorted(curves(jaxlb.load(tmp_path).plot()), key=lambda line: -line.get_zorder())
    assert tuple(line.get_label() for line in from_the_top) == names
    assert len({line.get_zorder() for line in from_the_top}) == 3


@pytest.mark.parametrize(
    ("experiment", "learner", "points"),
    [
        (toy.boxes, toy.walk, {"bits": range(2, 9)}),
        (toy.boxes, toy.walk, {"bits": [2, 5]}),
        (toy.tosses, toy.late, {}),
    ],
)
def test_equal_curves_each_keep_markers_of_one_size_that_lie_apart(experiment, learner, points):
    ax = jaxlb.sweep(
        experiment, learner=[replace(learner, name=name) for name in "abc"], runs=20, **points
    ).plot()
    lines = curves(ax)
    assert len({line.get_markersize() for line in lines}) == 1
    radius = lines[0].get_markersize() / 2 * ax.figure.dpi / 72
    for one, other in combinations(map(marker_pixels, lines), 2):
        assert np.linalg.norm(one[:, None] - other, axis=-1).min() >= radius


def test_points_that_no_line_joins_are_all_drawn():
    learners = [toy.stride, replace(toy.stride, name="a")]
    ax = jaxlb.sweep(toy.boxes, learner=learners, settings={"note": ["x", "y"]}, runs=20).plot(x="note")
    one, other = map(marker_pixels, curves(ax))
    assert len(one) == len(other) == 2
    assert (np.linalg.norm(one - other, axis=1) > 3).all()


def test_regret_has_linear_axes_unless_the_curves_end_too_far_apart():
    def scales(blind):
        ax = jaxlb.sweep(toy.tosses, settings={"blind": [blind, 1000]}, budget=1000, runs=20).plot()
        return ax.get_xscale(), ax.get_yscale()

    assert scales(200) == ("linear", "linear")
    assert scales(2)[0] == "log"


def test_the_legend_explains_an_interval_without_an_end():
    ax = jaxlb.sweep(toy.boxes, bits=[2, 4], runs=10).plot()
    assert "an interval with no upper end" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_gpu_script_draws_a_map_for_each_learner_even_of_one_dimension(tmp_path, monkeypatch):
    saved = []
    monkeypatch.setattr(style, "save", lambda figure, path: saved.append(figure))
    import_module("gpu_sweep").main(runs=2, out=tmp_path, device="cpu", dim=[4])
    maps = [ax for ax in saved[0].axes if ax.get_label() != "<colorbar>"]
    assert [ax.get_title(loc="left").split()[0] for ax in maps] == ["max-width", "greedy", "version-space"]
    assert all(type(ax.collections[0]).__name__ == "QuadMesh" for ax in maps)
