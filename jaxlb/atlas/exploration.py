"""Six agents' regret on RiverSwim and deep sea, at the theory's scale and at a tuned one."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from jaxlb.atlas import drawing
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Sweep
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import Verdict
from jaxlb.core.columns import REGRET, mean_of, with_interval
from jaxlb.plots.layout import Sheet
from jaxlb.reports import estimates, labels

CONTROL = "epsilon-greedy"
TITLES = {"river-swim": "RiverSwim, S = 6, H = 20", "deep-sea": "Deep sea, H = 10"}
# The scale of each agent's bonus or noise, picked coarsely on these same MDPs.
TUNED = {"ucbvi": 0.03, "psrl": 0.3, "optimistic-q": 0.003, "lsvi-ucb": 0.6, "rlsvi": 0.1}
OPTIMISTIC_TABULAR = ["ucbvi", "optimistic-q"]
# By default ucbvi pools the counts of all levels where they are alike, as on RiverSwim.
UNPOOLED: dict[str, object] = {"learner": "ucbvi", "settings": {"pool": False}}
_FIRST_DRAWN = 2  # episodes, which is the first checkpoint that has one before it


def _agents(names: list[str]) -> list[dict[str, object]]:
    """Each agent at both scales, ucbvi with its levels apart, and the control."""
    agents: list[dict[str, object]] = [
        {"learner": name, "settings": {"scale": [1, TUNED[name]]}} for name in names
    ]
    return [*agents, UNPOOLED, {"learner": CONTROL}]


_POINTS = BySize(_agents(OPTIMISTIC_TABULAR), _agents(list(TUNED)), _agents(list(TUNED)))
MEASUREMENTS = [Sweep("sweep", "mdp", runs=BySize(20, 50, 150), points=_POINTS, instance=list(TITLES))]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(4, column, across=2)
    rates = _regret_an_episode(evidence)
    runs = labels.runs(evidence.summary("sweep")["runs"])
    for (instance, title), upper, lower in zip(TITLES.items(), sheet.axes[:2], sheet.axes[2:], strict=True):
        own = rates[rates["instance"] == instance]
        lower.sharey(upper)
        _panel(upper, own, dict.fromkeys(TUNED, 1), f"{title}: the theory's scale, c = 1\n{runs}")
        _panel(lower, own, TUNED, f"{title}: tuned scales\n{runs}")
    return sheet


def _regret_an_episode(evidence: Evidence) -> pd.DataFrame:
    """The mean regret of the episodes since the last checkpoint, with its interval.

    On cumulative axes, agents that have learnt crowd together at the bottom, or else all start as one line.
    """
    point = ["instance", "learner", "scale", "pool"]
    tables = []
    for values, own in evidence.curves("sweep", per_run=True).groupby(point, dropna=False):
        totals = own.pivot(index="time", columns="run", values=REGRET)
        rates = totals.diff().div(totals.index.diff(), axis=0).loc[_FIRST_DRAWN:]
        numbers = dict(zip(with_interval(REGRET), estimates.averages(rates.to_numpy()), strict=True))
        tables.append(pd.DataFrame(dict(zip(point, values, strict=True)) | {"time": rates.index} | numbers))
    return pd.concat(tables)


def _panel(ax: Axes, rates: pd.DataFrame, scales: dict[str, float], title: str) -> None:
    for series, (name, scale) in enumerate(scales.items()):
        own = rates[(rates["learner"] == name) & (rates["scale"] == scale)]
        drawing.regret_over_time(ax, own[~_is_unpooled(own)], name, series)
    unpooled = rates[_is_unpooled(rates) & (rates["scale"] == scales["ucbvi"])]
    drawing.regret_over_time(ax, unpooled, "ucbvi, pool = false (at c = 1 only)", len(scales))
    control = rates[rates["learner"] == CONTROL]
    drawing.regret_over_time(ax, control, f"{CONTROL} (control)", drawing.GREY)
    ax.set(xscale="log", xlabel="episodes", ylabel="mean regret an episode", title=title)


def _is_unpooled(table: pd.DataFrame) -> pd.Series:
    return table["pool"].isin([False])  # the default is missing


def judge(evidence: Evidence) -> Iterator[Verdict]:
    table = evidence.estimates("sweep")
    control = table[table["learner"] == CONTROL]
    table["control"] = table["instance"].map(control.set_index("instance")[mean_of(REGRET)])
    words = "the regret of {learner} on {instance}"

    tuned = table[table["scale"] == table["learner"].map(TUNED)]
    regret = Quantity.estimated(tuned, mean_of(REGRET), words)
    claim = "At a tuned scale, every agent has under half the regret of the control"
    yield regret.below(tuned["control"] / 2, claim)

    untuned = table[(table["scale"] == 1) & table["learner"].isin(OPTIMISTIC_TABULAR)]
    is_pooled = (
        (untuned["learner"] == "ucbvi") & (untuned["instance"] == "river-swim") & ~_is_unpooled(untuned)
    )
    apart = untuned[~is_pooled]
    regret = Quantity.estimated(apart, mean_of(REGRET), words)
    claim = "At the theory's scale, optimistic-q and ucbvi with pool = false are no better than the control"
    yield regret.equals(apart["control"], claim, slack=0.02)

    pooled = untuned[is_pooled]
    regret = Quantity.estimated(pooled, mean_of(REGRET), words)
    claim = "Pooling its levels, as by default, ucbvi has under half the control's regret even at that scale"
    yield regret.below(pooled["control"] / 2, claim)

    deep = tuned.query("instance == 'deep-sea' and learner == 'ucbvi'")
    mistakes = Quantity.estimated(deep, mean_of("mistakes"), "the mistakes of ucbvi")
    paths = 2.0 ** deep["horizon"]
    yield mistakes.below(paths / 10, "Optimism solves deep sea with far fewer mistakes than its 2^H paths")

    words = "the value of its last recommendation, where V* = 0.99"
    value = Quantity.estimated(control.query("instance == 'deep-sea'"), mean_of("value"), words)
    yield value.below(0.1, "Control for deep sea: exploring by chance does not solve it")


ENTRY = Entry(
    name="exploration",
    title="Six exploring agents on two easy MDPs",
    finding="Directed exploration beats chance, but tabular optimism does better below the theory's bonus",
    note="RiverSwim is after Strehl and Littman, and deep sea after Osband and others. These MDPs "
    "are easy, and no floor is drawn. The control explores by chance. The tuned scales are "
    f"{', '.join(f'{scale:g} for {name}' for name, scale in TUNED.items())}.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
)
