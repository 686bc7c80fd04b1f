"""Which plot a sweep gets: curves along a parameter, curves over time, or maps. Each shows one statistic."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from matplotlib.axes import Axes

from jaxlb.plots import along, layout, over_time, plane, series, style
from jaxlb.plots.layout import Dress, Sheet
from jaxlb.plots.series import Panel
from jaxlb.plots.theory import Theory
from jaxlb.reports import differences, labels, settings
from jaxlb.reports.cases import Case, Contender, Values
from jaxlb.reports.over_time import histories
from jaxlb.reports.statistic import Statistic, Statistics
from jaxlb.store.manifest import Manifest
from jaxlb.store.store import CurveReader

USERS_FRAME = 6  # how many calls lie between a warning in `_panels` and the user's call of `Results.plot`


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to show, and where. `Results.plot` documents each."""

    ax: Axes | None = None
    statistic: str | None = None
    x: str | None = None
    baseline: Contender | None = None
    panels: Sequence[str] | None = None
    maps: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    dress: Dress = field(default_factory=Dress)


@style.styled()
def draw(
    statistics: Statistics,
    cases: Sequence[Case],
    read: CurveReader | None,
    boundaries: plane.Boundaries,
    request: Request,
) -> Axes:
    manifest = statistics.manifest
    _check(manifest, cases, request)
    statistic = statistics.named(request.statistic) if request.statistic else statistics.usual(cases)
    curved = [case for case in cases if case.curved]
    is_regret = statistic is statistics.regret
    has_history = statistic.name == "correct" or (is_regret and len(curved) <= over_time.MOST_CURVES)
    if read and curved and has_history and not (request.x or request.baseline or request.maps):
        return _over_time(manifest, curved, statistic, read, request)

    if request.baseline:
        statistic, cases = _against(statistics, statistic, cases, request.baseline, request.names)
    x = series.axis(manifest, cases, request.x) if request.x else series.horizontal(manifest, cases)
    shown = _renamed(series.lifted(manifest, cases, [*(request.panels or ()), x]), request.names)
    may_be_maps = not (request.x or request.panels is not None or is_regret)
    maps = plane.maps(manifest, shown, x, request.maps) if may_be_maps or request.maps else None
    if request.maps and not maps:
        raise ValueError(f"these points do not fill a plane of {x} and {manifest.plot.plane or 'anything'}")
    if maps and (len(maps.cases) == 1 or request.ax is None or request.maps):
        return plane.draw(
            Sheet(request.ax, len(maps.cases), request.dress), manifest, maps, statistic, boundaries
        )
    return _along(statistics, shown, statistic, x, request)


def _check(manifest: Manifest, cases: Sequence[Case], request: Request) -> None:
    if not cases:
        raise ValueError("there are no finished runs to plot yet")
    if unknown := set(request.panels or ()) - {*manifest.named("parameter"), *settings.names(manifest)}:
        raise ValueError(f"panels must name parameters or settings, not {min(unknown)!r}")
    if unknown := request.names.keys() - manifest.learners.keys():
        raise ValueError(
            f"there is no learner {min(unknown)!r} to label; there are {', '.join(manifest.learners)}"
        )


def _against(
    statistics: Statistics,
    statistic: Statistic,
    cases: Sequence[Case],
    baseline: Contender,
    names: Mapping[str, str],
) -> tuple[Statistic, Sequence[Case]]:
    telling = labels.telling_settings([baseline, *(case.contender for case in cases)])
    versus = labels.learner(names.get(baseline.learner, baseline.learner), telling[baseline])
    compared = differences.paired(statistics.manifest, cases, baseline)
    if not compared:
        raise ValueError(f"no other learner has runs at the points of {versus}")
    difference = differences.of(statistics, statistic)
    return replace(difference, words=f"{difference.words}, minus {versus}"), compared


def _over_time(
    manifest: Manifest, cases: Sequence[Case], statistic: Statistic, read: CurveReader, request: Request
) -> Axes:
    shown = _renamed(series.lifted(manifest, cases, request.panels or ()), request.names)
    panels, common = _panels([[case] for case in shown], "", request)
    sheet = Sheet(request.ax, len(panels), request.dress)
    theory = Theory()
    for ax, panel in zip(sheet.axes, panels, strict=True):
        own = histories([curve.cases[0] for curve in panel.curves], read, manifest.level)
        over_time.draw(ax, panel.curves, own, statistic.is_chance, manifest.level, theory)
    over_time.scale(sheet.axes, statistic.is_chance)
    units = " or ".join(sorted({case.unit for case in shown}))
    title = labels.title(manifest.experiment, common, shown)
    return sheet.finish(units, statistic.words, title, [panel.title for panel in panels])


def _along(
    statistics: Statistics, cases: Sequence[Case], statistic: Statistic, x: str, request: Request
) -> Axes:
    manifest = statistics.manifest
    if x in series.WHO:
        cases = series.ticked(cases, x)
    panels, common = _panels(series.joined(cases, x), x, request)
    skipped = [point.values for point in manifest.skipped if x != "settings" and x in point.values]
    drawn = [case.values for panel in panels for curve in panel.curves for case in curve.cases]
    places = series.places(values[x] for values in drawn + skipped)
    if not places:
        raise ValueError(f"none of these learners has a value of {x}")

    sheet = Sheet(request.ax, len(panels), request.dress)
    theory = Theory()
    readings = []
    for ax, panel in zip(sheet.axes, panels, strict=True):
        readings += along.draw(ax, panel.curves, statistic, statistics.level, x, places, theory)
        if request.baseline:
            ax.axhline(0, color="0.6", lw=0.6, zorder=0)
        here = [point for point in skipped if _belongs(point, panel) and point[x] in places]
        along.cross(ax, sorted({places[point[x]] for point in here}))
    along.scale_x(sheet.axes[0], places, _is_logarithmic(manifest, x))
    along.scale_y(sheet.axes, statistic)
    title = labels.title(manifest.experiment, common, cases)
    return sheet.finish(x, statistic.label(readings), title, [panel.title for panel in panels])


def _panels(curves: list[list[Case]], x: str, request: Request) -> tuple[list[Panel], Values]:
    panels, common = series.arrange(curves, x, request.panels)
    if len(panels) == 1 or layout.is_alone(request.ax):
        return panels, common
    warnings.warn(
        f"{len(curves)} curves share these axes; select fewer, or pass no axes", stacklevel=USERS_FRAME
    )
    return series.arrange(curves, x, ())


def _is_logarithmic(manifest: Manifest, x: str) -> bool | None:
    """A parameter with a law gets the scale on which that law is straight. A setting has no scale."""
    for rate in manifest.rates:
        if rate.parameter == x:
            return rate.law == "power"
    return manifest.plot.scales[x] == "log" if x in manifest.plot.scales else None


def _belongs(point: Values, panel: Panel) -> bool:
    return all(point.get(name, value) == value for name, value in panel.values.items())


def _renamed(cases: Sequence[Case], names: Mapping[str, str]) -> list[Case]:
    def renamed(case: Case) -> Case:
        learner = case.values["learner"]
        return replace(case, values=case.values | {"learner": names.get(learner, learner)})

    return [renamed(case) for case in cases]
