"""Lemma 1 and Lemma 5.13: the coherence that m vectors can have in d dimensions."""

import math
from collections.abc import Iterator

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxlb.atlas import drawing
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Computed
from jaxlb.atlas.quantity import Quantity, shares
from jaxlb.atlas.verdict import Verdict
from jaxlb.kernels import frames
from jaxlb.plots import style
from jaxlb.plots.layout import Sheet

ROUNDING = 1e-12  # a frame may meet Welch's bound exactly


def promised(count: int, dim: ArrayLike) -> np.ndarray:
    """The coherence that both lemmas promise: d = 8·ln(m)/ε², solved for ε."""
    return np.sqrt(8 * math.log(count) / np.asarray(dim))


def _coherences(dim: int, count: int, runs: int, starts: int) -> pd.DataFrame:
    """Of some random frames, of the optimiser's from some starts, and of a code's if one fits."""
    keys = jax.random.split(jax.random.key(dim), runs)
    code = frames.from_code(count, dim)
    by_kind = {
        "random": [frames.random(key, count, dim) for key in keys],
        "optimized": [frames.optimized(key, count, dim) for key in keys[:starts]],
        "code": [] if code is None else [code],
    }
    return pd.DataFrame(
        {"vectors": count, "dim": dim, "kind": kind, "coherence": float(frames.coherence(frame))}
        for kind, drawn in by_kind.items()
        for frame in drawn
    )


MEASUREMENTS = [
    Computed(
        "dim",
        _coherences,
        each=BySize([8, 16, 32, 64], [8, 16, 32, 64, 128, 192], [8, 16, 32, 64, 128, 256, 512]),
        count=BySize(144, 256, 1024),
        runs=BySize(20, 100, 400),
        starts=BySize(1, 2, 5),
    )
]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(1, column)
    (ax,) = sheet.axes
    table = evidence.table("dim")
    count = int(table["vectors"].max())

    signs = table.query("kind == 'random'").groupby("dim")["coherence"]
    median = signs.median()
    label = f"random signs: the median and 95% of {signs.size().min():,} draws"
    style.measured(ax, median.index, median, signs.quantile(0.025), signs.quantile(0.975), label=label)
    best = table.query("kind == 'optimized'").groupby("dim")["coherence"].min()
    style.measured(ax, best.index, best, label="best that the optimiser found", series=1)
    codes = table.query("kind == 'code'").sort_values("dim")
    style.measured(ax, codes["dim"], codes["coherence"], label="best code that fits", series=2)

    dims = np.geomspace(table["dim"].min(), table["dim"].max(), 60).round().astype(int)
    welch = [frames.welch_bound(count, dim) for dim in dims]
    style.formula(ax, dims, welch, label="Welch bound: none is lower")
    style.formula(ax, dims, promised(count, dims), label="promised by the lemma", series=1)
    style.formula(ax, dims, np.full(len(dims), 1 / 6), label="1/6, which the gap MDP needs", series=2)
    ax.set(xscale="log", yscale="log", xlabel="dimension d", ylabel="coherence (largest |cosine|)")
    ax.set(title=f"{count:,} unit vectors", yticks=[0.05, 0.1, 0.2, 0.5, 1, 2])
    drawing.ticks_at(ax, table["dim"])
    return sheet


def judge(evidence: Evidence) -> Iterator[Verdict]:
    table = evidence.table("dim").sort_values("dim")
    count = int(table["vectors"].max())

    table["promised"] = promised(count, table["dim"])
    table["missed"] = table["coherence"] > table["promised"]
    signs = table.query("kind == 'random' and promised < 1")  # any frame keeps a promise of 1 or more
    words = "the share of {runs:,} draws above it, with m = {vectors:,}"
    missed = Quantity.estimated(shares(signs, "missed", ["vectors"]), "share", words)
    claim = "random signs have coherence at most √(8 ln m / d), but for a chance of 1/m² (Lemmas 1 and 5.13)"
    yield missed.at_most(1 / count**2, claim)

    welch = [frames.welch_bound(count, dim) for dim in table["dim"]]
    words = f"the nearest of {len(table):,} frames, at d = {{dim}}"
    coherence = Quantity.exact_at_each(table, table["coherence"], words)
    yield coherence.at_least(welch, "No frame has a coherence below the Welch bound", slack=ROUNDING)


def sketch() -> Sheet:
    vectors = np.asarray(frames.kerdock(16, 48))
    sheet = Sheet(count=2, shared=False, height=2.1, widths=(1, 3), width=style.COLUMN)
    left, right = sheet.axes
    left.imshow(vectors, cmap="gray", vmin=-0.5, vmax=0.35, interpolation="nearest")
    left.set(title="Kerdock", xlabel="entry", ylabel="vector", xticks=[0, 15], yticks=[0, 16, 32])
    image = right.imshow(vectors @ vectors.T, cmap="cividis", vmax=0.4, interpolation="nearest")
    right.set(title="inner products", xlabel="vector", xticks=[0, 16, 32], yticks=[])
    sheet.figure.colorbar(image, ticks=[-0.25, 0, 0.25], shrink=0.8, extend="max")
    return sheet


ENTRY = Entry(
    name="frames",
    title="Near-orthogonal vectors (Van Roy and Dong, Lemma 1)",
    finding="Few dimensions hold many nearly orthogonal vectors, far more than the lemma promises",
    note="The lemma is Van Roy and Dong's Lemma 1, and 5.13 in Shen and Xu's slides. Welch's bound"
    " is the floor, and random signs are the control.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
    sketch=sketch,
)
