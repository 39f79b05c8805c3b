"""The figures and the chart of a mix that has run."""

import statistics
from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from choices.mix import Entry

LEARNING_ROUNDS = 6


def settled_ms(entry: Entry) -> float:
    return statistics.median(entry.auto_ms[LEARNING_ROUNDS:])


def print_times(mix: list[Entry]) -> None:
    heads = "".join(f"{head:>9}" for head in ("native", "device", "first", "settled"))
    print(f"\n{'':23}{heads}  where it ran; foreseen over executed")
    for entry in mix:
        times = entry.forced.native, entry.forced.device, entry.auto_ms[0], settled_ms(entry)
        places = "".join("D" if on_device else "." for on_device in entry.on_device)
        learned, executed = entry.learned, entry.executed
        errors = (
            f"{learned.native / executed.native:.2f} {learned.device / executed.device:.2f}"
            if entry.is_predictable
            else ""
        )
        columns = "".join(f"{time:9.1f}" for time in times)
        print(f"{entry.database:12}{entry.name:11}{columns}  {places}  {errors}")

    def totals(name: str, part: list[Entry]) -> None:
        auto = sum(map(settled_ms, part))
        best = sum(min(entry.forced.native, entry.forced.device) for entry in part)
        native = sum(entry.forced.native for entry in part)
        overall = sum(statistics.mean(entry.auto_ms) for entry in part)
        print(
            f"{name}: auto {auto:.0f} ms, {auto / best:.2f} times the better forced choices"
            f" ({overall / best:.2f} with first runs);"
            f" PostgreSQL takes {native / auto:.1f} times as long"
        )

    for database in sorted({entry.database for entry in mix}):
        totals(database, [entry for entry in mix if entry.database == database])
    totals("all", mix)
    single_runs: dict[str, Callable[[Entry], float]] = {
        "first": lambda entry: entry.auto_ms[0],
        "settled": settled_ms,
        "slowest": lambda entry: max(entry.auto_ms),
        "for comparison, slowest native": lambda entry: max(entry.forced_ms["off"]),
    }
    for name, time_of in single_runs.items():
        slow = [
            f"{entry.database} {entry.name} ({time_of(entry) / entry.forced.native:.1f})"
            for entry in mix
            if time_of(entry) > 1.5 * entry.forced.native + 5
        ]
        print(f"{name} runs over 1.5 times the native time plus 5 ms: {len(slow)} {slow}")


def predictions(mix: list[Entry], costs: str, place: str) -> list[tuple[float, float]]:
    """Pairs of measured and predicted milliseconds."""
    return [
        (getattr(entry.executed, place), getattr(getattr(entry, costs), place))
        for entry in mix
        if getattr(entry.learned, place)
    ]


def print_errors(mix: list[Entry]) -> None:
    for place in "native", "device":
        seen = [entry for entry in mix if place in entry.seen_at_other_size]
        new = [entry for entry in mix if place not in entry.seen_at_other_size]
        for name, part in ("all", mix), ("new queries", new), ("new sizes", seen):
            for costs in "fixed", "learned":
                errors = [abs(said / was - 1) for was, said in predictions(part, costs, place)]
                median = statistics.median(errors or [0])
                print(
                    f"median error, {place}, {name}, {costs} costs: {median:.0%} of {len(errors)}"
                )


def draw(mix: list[Entry], path: Path) -> None:
    figure = Figure(figsize=(8, 4), layout="constrained")
    for axes, costs in zip(figure.subplots(1, 2, sharey=True), ("fixed", "learned"), strict=True):
        for place, colour in ("native", "#33658a"), ("device", "#2a7f62"):
            pairs = predictions(mix, costs, place)
            marker = "x" if place == "native" else "o"
            axes.plot(*zip(*pairs, strict=True), marker, markersize=4, color=colour, label=place)
        axes.axline((10, 10), (100, 100), color="grey", linewidth=0.5)
        axes.set(title=f"{costs.title()} costs", xscale="log", yscale="log")
        axes.set(xlabel="Measured, ms", ylabel="Predicted, ms")
        axes.label_outer()
        axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)
