"""For each threat, a figure with the worst case of each model."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphsiege.analysis.audit.finding import Finding
from graphsiege.analysis.audit.results import Results
from graphsiege.analysis.audit.threats import THREATS
from graphsiege.analysis.figures import MARKERS, Drawing, drawing

AUDITED_COLOUR, GUIDE_COLOUR = "#D55E00", "0.45"
DEFENSE_COLOURS = ("#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


def draw_curves(results: Results, metric: str, folder: Path) -> list[Drawing]:
    drawings = []
    shown = [*results.findings, *(finding for remedy in results.remedies for finding in remedy.findings)]
    scores = [100 * score for finding in shown for _, score in finding.curve]
    for finding in results.findings:
        path = folder / f"{finding.threat}.png"
        with drawing(path, (4.2, 3.6)) as figure:
            axes = figure.subplots()
            _draw_models(axes, results, finding)
            _draw_guides(axes, results, finding)
            # All threats share one scale, so that they can be compared at a glance.
            axes.set_ylim(min(scores) - 1.5 * finding.points, max(scores) + finding.points / 2)
            axes.set_xlim(left=0)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.set(xlabel=f"{THREATS[finding.threat].unit}s", ylabel=f"{metric} (%)")
            axes.set_title(finding.threat.replace("_", " ").capitalize(), loc="left", fontweight="bold")
            figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
        drawings.append(Drawing(finding.threat, f"The worst case of each model under {finding.threat}", path))
    return drawings


def _draw_models(axes: Axes, results: Results, audited: Finding) -> None:
    _draw_curve(axes, audited, color=AUDITED_COLOUR, marker="o", linewidth=2.2, zorder=3)
    for number, remedy in enumerate(results.remedies):
        finding = next((finding for finding in remedy.findings if finding.threat == audited.threat), None)
        colour = DEFENSE_COLOURS[number % len(DEFENSE_COLOURS)]
        if remedy.name == results.audit.control:
            floor = finding.worst() if finding else remedy.clean
            axes.axhline(100 * floor.score, color="black", linewidth=1.2, label=f"{remedy.name} (the floor)")
        elif finding and finding.done:
            marker = MARKERS[1 + number % (len(MARKERS) - 1)]
            _draw_curve(axes, finding, color=colour, marker=marker, linewidth=1.2, linestyle="-.")


def _draw_curve(axes: Axes, finding: Finding, **style: object) -> None:
    amounts, scores = zip(*finding.curve, strict=True)
    percents = [100 * score for score in scores]
    axes.plot(amounts, percents, markersize=4, clip_on=False, label=finding.clean.model, **style)  # type: ignore[arg-type]


def _draw_guides(axes: Axes, results: Results, finding: Finding) -> None:
    clean = finding.clean
    worse = -finding.points if clean.higher_is_better else finding.points
    lost = f"{finding.points:g} points lost"
    axes.axhline(100 * clean.score + worse, color=GUIDE_COLOUR, linestyle="--", linewidth=1, label=lost)
    if threshold := results.audit.min_edits:
        axes.axvline(threshold, color=GUIDE_COLOUR, linestyle=":", linewidth=1.2, label="min_edits")
