"""Draws the reports' times over time."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from mixed.measure import Phase


def draw(phases: list[Phase], path: Path) -> None:
    """The phases lie end to end, without the native runs between them."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    left = 0.0
    for phase in phases:
        starts = [run.started for runs in phase.runs.values() for run in runs]
        shift, right = left - min(starts), left + max(starts) - min(starts)
        for number, (name, runs) in enumerate(phase.runs.items()):
            colour, label = f"C{number}", name if phase is phases[0] else None
            seconds, times = [run.started + shift for run in runs], [run.ms for run in runs]
            axes.plot(seconds, times, color=colour, linewidth=0.8, label=label)
            axes.hlines(phase.native_ms[name], left, right, colour, "dotted", linewidth=1)
        axes.axvline(left, color="grey", linewidth=0.5)
        rate = f"{phase.achieved_rate:.0f} transactions/s"
        axes.text(left, 1.01, rate, transform=axes.get_xaxis_transform(), va="bottom")
        left = right
    axes.set(xlabel="Seconds", ylabel="Milliseconds", yscale="log", xlim=(0, left))
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False, title="Dotted: PostgreSQL")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)
