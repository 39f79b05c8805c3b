"""Draws each query's time on each system."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from driver.report import Result

LOOKS = {
    "pg_gpu": ("pg_gpu", "#2a7f62"),
    "postgres": ("PostgreSQL", "#33658a"),
    "duckdb": ("DuckDB", "#e0a526"),
}


def draw(results: list[Result], systems: list[str], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.subplots()
    width = 0.8 / len(systems)
    for place, system in enumerate(systems):
        offset = (place - (len(systems) - 1) / 2) * width
        times = [result.best_ms(system) or 0 for result in results]
        label, colour = LOOKS[system]
        axes.bar([i + offset for i in range(len(results))], times, width, label=label, color=colour)
    axes.set_xticks(range(len(results)), [str(result.query.number) for result in results])
    axes.set(title=title, xlabel="Query", ylabel="Milliseconds", yscale="log")
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)
