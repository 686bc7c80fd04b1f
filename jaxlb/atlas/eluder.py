"""The eluder dimension of a needle's features, against that of its true class."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxlb.atlas import drawing
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Computed
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import Verdict
from jaxlb.kernels import eluder
from jaxlb.plots import style
from jaxlb.plots.layout import Sheet
from jaxlb.problems import bandit

DIM = 32
EPSILON = 0.25  # the coherence of the code that has DIM² vectors
SCALE = 0.5  # α, the scale of the eluder dimension
ROUNDING = 1e-9  # the error meets ε exactly
LABELS = {
    "true": "the true class: one needle among K",
    "linear": "the features' class, ‖θ‖ ≤ 1",
    "control": "control: K rewards that are exactly linear",
}


def _needle(actions: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """A needle instance's features, and its class with a row per secret."""
    problem = bandit.instance(jax.random.key(0), actions, dim, EPSILON, "needle")
    assert problem.reward_if
    every = jnp.arange(actions)
    return np.asarray(problem.table), np.asarray(problem.reward_if(every[:, None], every[None]))


def _chains(count: int, runs: int) -> pd.DataFrame:
    """Each draw keeps K of the instance's actions, in a random order, with their K secrets."""
    frame, needles = _needle(DIM**2, DIM)
    lines = []
    for draw in range(runs):
        kept = np.random.default_rng([count, draw]).permutation(len(frame))[:count]
        features = frame[kept]
        functions = needles[np.ix_(kept, kept)]
        fits = features @ features.T
        lines.append(
            {
                "actions": count,
                "draw": draw,
                "error": np.abs(fits - functions).max(),
                "true": int(eluder.finite(functions, SCALE).length),
                "linear": int(eluder.linear(features, SCALE).length),
                "control": int(eluder.finite(fits, SCALE).length),
            }
        )
    return pd.DataFrame(lines)


_COUNTS = BySize(
    quick=[32, 128, 512],
    default=[32, 64, 128, 256, 512],
    full=[32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024],
)
MEASUREMENTS = [Computed("chains", _chains, each=_COUNTS, threaded=True, runs=BySize(2, 20, 20))]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(1, column)
    (ax,) = sheet.axes
    by_count = evidence.table("chains").groupby("actions")
    counts = np.array(list(by_count.groups))
    for series, (kind, label) in enumerate(LABELS.items()):
        lengths = by_count[kind]
        style.measured(ax, counts, lengths.median(), lengths.min(), lengths.max(), label=label, series=series)
    style.formula(ax, counts, counts - 1, label="K − 1")
    upper = np.full(len(counts), eluder.linear_upper_bound(DIM, SCALE))
    style.formula(ax, counts, upper, label="upper bound for the features' class", series=1)
    ax.set_xscale("log", base=2)
    ax.set_yscale("log", base=2)
    ax.set(xlabel="actions K", ylabel="greedy chain (actions)")
    ax.set_title(
        f"d = {DIM}, ε = {EPSILON}, α = {SCALE}; median and range of {by_count.size().min():,} draws"
    )
    return sheet


def judge(evidence: Evidence) -> Iterator[Verdict]:
    table = evidence.table("chains").sort_values("actions", ascending=False)  # of ties, the first is shown
    most = table["actions"].max()
    upper = eluder.linear_upper_bound(DIM, SCALE)

    chain = Quantity.exact_at_each(table, table["true"], "its chain at K = {actions:,}")
    yield chain.equals(table["actions"] - 1, "The true class has eluder dimension K − 1")

    error = Quantity.exact(table["error"].max(), "the largest error")
    yield error.at_most(EPSILON, f"The features fit that class within ε = {EPSILON}", slack=ROUNDING)

    lengths = table[["linear", "control"]].to_numpy()
    chain = Quantity.exact(lengths.max(), f"the longest chain found up to K = {most:,}")
    claim = f"The features' class has eluder dimension at most {upper} at d = {DIM}, whatever K"
    yield chain.at_most(upper, claim)

    largest = table[table["actions"] == most]
    chain = Quantity.exact_at_each(largest, largest["true"], "its chain at K = {actions:,}")
    yield chain.above(upper, "So the true class has a larger eluder dimension than its features")


def sketch() -> Sheet:
    features, functions = _needle(48, 16)
    sheet = Sheet(count=2, shared=False, height=1.7, width=style.COLUMN)
    matrices = {"true rewards": functions, "linear fits": features @ features.T}
    for ax, (title, matrix) in zip(sheet.axes, matrices.items(), strict=True):
        image = ax.imshow(matrix, cmap="cividis", vmin=-EPSILON, vmax=1, interpolation="nearest")
        ax.set(title=title, xlabel="action", ylabel="secret", xticks=[0, 16, 32], yticks=[0, 16, 32])
        ax.label_outer()
    sheet.figure.colorbar(image, ticks=[-EPSILON, EPSILON, 1], shrink=0.8, label="reward")
    return sheet


ENTRY = Entry(
    name="eluder",
    title="The eluder dimension (Russo and Van Roy) of the features and of the true class",
    finding="Accurate features do not pass on their small eluder dimension",
    note="The dimension is Russo and Van Roy's, and the example Van Roy and Dong's. Each chain is "
    "a floor on its class's dimension. The control is exactly linear.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
    sketch=sketch,
)
