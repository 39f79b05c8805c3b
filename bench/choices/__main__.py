"""Runs a mix of queries on a new server under `auto`, and compares it with both forced choices."""

import argparse
import random
import time
from pathlib import Path

from choices import application
from choices.mix import Entry, Times, application_entries, entries, load
from choices.report import LEARNING_ROUNDS, draw, print_errors, print_times
from choices.slowdown import loaded, report_adaptation, stopped_mostly
from driver.progress import Progress
from driver.server import CORES, LOADING, forget_earlier_runs, tuned_settings
from driver.service import prewarm
from scratch import Cluster, run_as_command, temporary_folder

MEASURED_ROUNDS = 3
# As pg_gpu's second planning takes it.
FIXED_UNIT_MS = 0.0025


def predict_with_fixed_costs(entry: Entry) -> None:
    [([plan],)] = entry.sessions["off"].execute(f"EXPLAIN (FORMAT json) {entry.text}".encode())
    entry.fixed = Times(plan["Plan"]["Total Cost"] * FIXED_UNIT_MS, entry.predict().device)


def run_auto(entry: Entry, mix: list[Entry]) -> None:
    predicted = entry.predict() if entry.is_predictable and len(set(entry.on_device)) < 2 else None
    ms, on_device = entry.run("auto")
    if predicted and on_device not in entry.on_device:
        place = "device" if on_device else "native"
        setattr(entry.learned, place, getattr(predicted, place))
        if any(other.text == entry.text and on_device in other.on_device for other in mix):
            entry.seen_at_other_size.add(place)
    entry.auto_ms.append(ms)
    entry.on_device.append(on_device)


def wait_for_background(cluster: Cluster, database: str) -> None:
    """Until nothing has been loaded or compiled for a second."""
    loaders = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_gpu loader'"
    kernels = Path(str(cluster.settings["pg_gpu.kernel_cache"]))
    compiled = -1
    while compiled != (compiled := len(list(kernels.iterdir()))) or int(
        cluster.psql(loaders, database)
    ):
        time.sleep(1)


def measure(runs: list[tuple[Entry, str]], mix: list[Entry]) -> None:
    """All mixed up, since a machine's speed drifts, and a query repeated at once is faster."""
    for entry, offload in runs:
        if offload == "always":
            entry.run(offload)  # It may compile.
    for number in range(MEASURED_ROUNDS):
        for entry, offload in random.Random(number).sample(runs, len(runs)):
            if offload == "auto":
                run_auto(entry, mix)
            else:
                before = entry.total_executed_ms()
                entry.forced_ms.setdefault(offload, []).append(entry.run(offload)[0])
                entry.executed_ms.setdefault(offload, []).append(entry.total_executed_ms() - before)


def run_mix(cluster: Cluster, mix: list[Entry], options: argparse.Namespace) -> None:
    with Progress("Running the mix") as progress:
        for entry in mix:
            if entry.is_predictable:
                predict_with_fixed_costs(entry)
            entry.run("off")  # Fills the buffers.
        for number in range(LEARNING_ROUNDS):
            progress.update(f"round {number + 1}")
            for entry in random.Random(number).sample(mix, len(mix)):
                run_auto(entry, mix)
            if not options.no_rest:
                wait_for_background(cluster, mix[0].database)
        progress.update("measuring")
        # Forcing the others would cache and compile for `auto`, so they come last.
        prepared = [(entry, "always") for entry in mix if any(entry.on_device)]
        others = [(entry, "always") for entry in mix if not any(entry.on_device)]
        measure([(entry, offload) for entry in mix for offload in ("auto", "off")] + prepared, mix)
        measure(others, mix)
    print_times(mix)
    print_errors(mix)
    print(cluster.psql("SELECT * FROM gpu.cost_model", mix[0].database))
    engine = int(cluster.psql("SELECT engine_pid FROM gpu.devices", mix[0].database))
    report_adaptation(mix, loaded(options.load) if options.load else stopped_mostly(engine))
    if options.chart:
        draw(mix, options.chart)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/benchmark-choices", description=__doc__)
    add = parser.add_argument
    add("--tpch", type=float, nargs="*", default=[0.05, 0.5], help="scales (0.05 0.5)")
    add("--events", type=float, nargs="*", default=[0.1, 1], help="scales (0.1 1)")
    add("--work", type=Path, help="a folder in which the data is kept for later runs")
    add("--device", default="auto", help="pg_gpu.device (auto)")
    add("--prewarm", action="store_true", help="cache all tables before the first runs")
    add("--no-rest", action="store_true", help="leave no idle time between the rounds")
    add("--load", help="a command that prints a line, and then slows the GPU")
    add("--chart", type=Path, help="a file for a chart of predicted against measured times")
    options = parser.parse_args()
    parts = [("tpch", scale) for scale in options.tpch]
    parts += [("events", scale) for scale in options.events]
    tuned = tuned_settings(512 + int(2048 * sum(scale for _, scale in parts)))
    with (
        temporary_folder() as kernels,
        Cluster({**tuned, **LOADING}, folder=options.work, locale="C") as cluster,
    ):
        for workload, scale in parts:
            load(cluster, workload, scale, CORES)
        application.load(cluster)
        cluster.stop()
        forget_earlier_runs(cluster)
        cluster.settings = {**tuned, "timezone": "UTC"}
        cluster.settings |= {"shared_preload_libraries": "pg_gpu,pg_stat_statements"}
        cluster.settings |= {"pg_gpu.kernel_cache": kernels, "pg_gpu.device": options.device}
        cluster.start()
        mix = [entry for workload, scale in parts for entry in entries(cluster, workload, scale)]
        mix += application_entries(cluster)
        cluster.wait_for_engine(mix[0].database)
        for database in {entry.database for entry in mix} if options.prewarm else ():
            prewarm(cluster, database)
        run_mix(cluster, mix, options)
    return True


if __name__ == "__main__":
    run_as_command(main)
