"""Drawing the phase diagram: its maps, and its curves."""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from jaxlb.atlas import drawing
from jaxlb.atlas.phase_transitions import ACTIONS, CERTIFY, EXACT, FIND, GREEDY, VERSION_SPACE, transitions
from jaxlb.learners.bandit.confidence_set import largest_epsilon, trial_bound
from jaxlb.plots import plane, style
from jaxlb.plots.layout import Sheet
from jaxlb.problems import bandit
from jaxlb.problems.bandit import theory
from jaxlb.reports import labels

_KNOWS = {
    CERTIFY: "knows φ and ε",
    FIND: "knows φ and ε",
    EXACT: "knows φ and ε",
    VERSION_SPACE: "knows the class",
}
_CONDITIONS = ("easy: ε√d = 0.01", "T trials suffice", "hard: ε√d = " + labels.unbroken("√(8 ln K)"))
_TOLERANCE = 0.25  # the experiment's default
_BAND_GREY = "0.93"
_NEVER_GREY = "0.6"
_LAST_Z_TO_CERTIFY = 0.6  # far enough to show that no run certifies


def maps(table: pd.DataFrame, column: bool) -> Sheet:
    """The trials of four tasks over the plane."""
    on_plane = table[table["actions"] == ACTIONS]
    width = style.COLUMN if column else style.PAGE
    sheet = Sheet(count=len(_KNOWS), shared=False, columns=2, height=2.1 if column else 2.4, width=width)
    most = on_plane["complexity"].replace(np.inf, 1).max()
    norm = LogNorm(1, max(ACTIONS, most))
    first, *others = sheet.axes
    for ax in others:
        ax.sharex(first)
        ax.sharey(first)
    for ax, letter, (task, knows) in zip(sheet.axes, "abcd", _KNOWS.items(), strict=True):
        own = on_plane[on_plane["task"] == task]
        mesh = plane.paint(ax, own["epsilon"], own["dim"], own["complexity"], norm)
        ax.set(title=f"({letter}) {labels.unbroken(task)}\n{knows}", xlabel="misspecification ε")
        ax.set_xticks([0.001, 0.01, 0.1, 1], ["0.001", "0.01", "0.1", "1"])
    for ax in sheet.axes[::2]:
        ax.set_ylabel("dimension d")
    for ax in sheet.axes:
        _conditions(ax)
        ax.set_xlim(right=1)  # the rewards' top
    first.axvspan(_TOLERANCE / 2, 1, color=_NEVER_GREY, lw=0, zorder=1.5)

    between = "\n" if column else "; "
    label = f"trials for 90% success{between}K = {ACTIONS}, {labels.runs(on_plane['runs'])}"
    place = "top" if column else "right"
    sheet.figure.colorbar(mesh, ax=sheet.axes, label=label, aspect=35, pad=0.02, location=place)
    _keys(*sheet.axes[-2:])
    return sheet


def _keys(for_lines: Axes, for_cells: Axes) -> None:
    """What all the maps show is explained once, below the last two."""
    for series, condition in enumerate(_CONDITIONS):
        style.formula(for_lines, [], [], label=condition, series=series)
    nowhere = [np.nan, np.nan]
    for_cells.fill(nowhere, nowhere, label="over K trials", **plane.CENSORED)
    for_cells.fill(nowhere, nowhere, color=_NEVER_GREY, lw=0, label="ε ≥ 1/8: cannot certify")


def curves(table: pd.DataFrame, column: bool) -> Sheet:
    """The same cells against z, on which all dimensions fall together, and the transitions against K."""
    sheet = drawing.panels(4, column, across=2)
    certifying, greedy, informed, turning = sheet.axes
    on_plane = table[table["actions"] == ACTIONS]
    _certifying(certifying, on_plane)
    _searching(greedy, on_plane, GREEDY, "(b) greedy, which knows φ and the top reward")
    _searching(informed, on_plane, VERSION_SPACE, "(c) version-space, which knows the class")
    _against_actions(turning, table)
    return sheet


def _conditions(ax: Axes) -> None:
    """The lines of `_CONDITIONS`, in their order."""
    dims = np.geomspace(*ax.get_ylim(), 40)
    easy = theory.EASY_Z / np.sqrt(dims)
    enough = np.array([largest_epsilon(dim, _TOLERANCE) for dim in dims])
    hard = theory.hard_z(ACTIONS) / np.sqrt(dims)
    for series, epsilons in enumerate((easy, enough, hard)):
        plane.boundary(ax, epsilons, dims, series)


def _against_z(ax: Axes, on_plane: pd.DataFrame, task: str, name: str, per_feature: bool) -> np.ndarray:
    """A curve for each d that is a power of 2, on the grey band. Returns values of z that span them."""
    own = on_plane[(on_plane["task"] == task) & (np.log2(on_plane["dim"]) % 1 == 0)]
    for series, (dim, curve) in enumerate(own.groupby("dim")):
        drawing.along(ax, curve, "z", name, f"d = {dim}", series, per=dim if per_feature else 1)
    ax.axvspan(theory.EASY_Z, theory.hard_z(ACTIONS), color=_BAND_GREY, zorder=0, linewidth=0)
    z = np.geomspace(own["z"].min(), own["z"].max(), 100)
    ax.set(xscale="log", yscale="log", xlabel="z = ε√d", xlim=(z[0] / 1.3, z[-1] * 1.3))
    return z


def _certifying(ax: Axes, on_plane: pd.DataFrame) -> None:
    z = _against_z(ax, on_plane, CERTIFY, "complexity", per_feature=True)
    last_proved = min(largest_epsilon(dim, _TOLERANCE) * dim**0.5 for dim in set(on_plane["dim"]))
    proved = z[z <= last_proved]
    style.formula(
        ax, proved, [trial_bound(1, each) for each in proved], label="the bound T ÷ d, where it holds"
    )
    ax.set_xlim(right=_LAST_Z_TO_CERTIFY)
    title = f"(a) {CERTIFY}: K = {ACTIONS}, {labels.runs(on_plane['runs'])}"
    ax.set(title=title, ylabel="trials for 90% success ÷ d")


def _searching(ax: Axes, on_plane: pd.DataFrame, task: str, title: str) -> None:
    z = _against_z(ax, on_plane, task, "mean", per_feature=False)
    style.formula(ax, z, np.full(len(z), ACTIONS / 2), label="floor on needle, K/2")
    ax.set(title=title, ylabel="mean trials")


def _against_actions(ax: Axes, table: pd.DataFrame) -> None:
    turns = transitions(table)
    dim = turns.groupby("dim")["actions"].nunique().idxmax()
    turns = turns[turns["dim"] == dim]
    counts: Sequence[int] = sorted(set(turns["actions"]))

    actions = np.geomspace(counts[0] / 1.5, counts[-1] * 1.5, 50)
    hard = [theory.hard_z(count) for count in actions]
    ax.fill_between(actions, theory.EASY_Z, hard, color=_BAND_GREY, linewidth=0, label="grey band")
    style.formula(ax, actions, hard, label="√(8 ln K)", series=2)
    learners = {VERSION_SPACE: VERSION_SPACE, GREEDY: GREEDY, CERTIFY: "max-width"}
    for series, (task, label) in enumerate(learners.items()):
        drawing.along(ax, turns[turns["task"] == task], "actions", "z", label, series)
    ax.set(xscale="log", xlabel="actions K", ylabel="z at the transition", xlim=(actions[0], actions[-1]))
    runs = labels.runs(table.loc[(table["dim"] == dim) & table["task"].isin(learners), "runs"])
    ax.set_title(f"(d) transitions at d = {dim}: {runs}")
    drawing.ticks_at(ax, counts)


def sketch() -> Sheet:
    """The rewards of `masked` against their linear values, as ε grows."""
    sheet = Sheet(count=3, shared=False, height=2.0)
    epsilons = (0.05, 0.3, 0.85)
    for ax, epsilon in zip(sheet.axes, epsilons, strict=True):
        instance = bandit.instance(jax.random.key(1), 64, 8, epsilon)
        table = np.asarray(instance.table)
        rewards = np.asarray(instance.rewards)
        linear = table @ table[rewards.argmax()]
        ends = np.array([-1, 1])
        ax.fill_between(ends, ends - epsilon, ends + epsilon, color="0.9", lw=0, label="within ε of linear")
        ax.plot(linear, rewards, "o", color=style.COLOURS[0], markersize=2.5, label="an action")
        ax.plot(1, 1, "*", color=style.COLOURS[1], markersize=8, label="the secret")
        ax.set(title=f"ε = {epsilon}", xlabel="linear value φ·θ*", ylabel="reward", ylim=(-1.1, 1.15))
    return sheet
