"""Times reports under `auto` and natively, while orders are entered, paid for and delivered."""

import argparse
from pathlib import Path

from driver.progress import Progress
from driver.server import LOADING, tuned_settings
from driver.service import prewarm
from mixed.chart import draw
from mixed.load import MEGABYTES_AT_SCALE_1, load, sizes_at
from mixed.measure import compile_reports, measure
from mixed.report import print_phase
from scratch import Cluster, run_as_command

SERVING = {
    "shared_preload_libraries": "pg_gpu",
    "autovacuum": "on",
    "synchronous_commit": "off",
    "wal_keep_size": "1GB",
    "max_wal_size": "4GB",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark-mixed", description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=1, help="1 is about 500,000 order lines (1)")
    add("--rates", type=int, nargs="+", default=[0, 200, 1000], help="transactions/s (0 200 1000)")
    add("--seconds", type=float, default=20, help="how long the reports run at each rate (20)")
    add("--device", default="auto", help="pg_gpu.device (auto)")
    add("--chart", type=Path, help="an SVG file for a chart of the times over time")
    options = parser.parse_args()
    if options.scale <= 0 or options.seconds <= 0 or min(options.rates) < 0:
        parser.error("the scale and the seconds must be positive, and no rate negative")
    if options.chart and not options.chart.parent.is_dir():
        parser.error(f"there is no folder {options.chart.parent}")
    return options


def main() -> bool:
    options = parse_options()
    sizes = sizes_at(options.scale)
    tuned = tuned_settings(512 + int(options.scale * MEGABYTES_AT_SCALE_1))
    with Cluster({**tuned, **LOADING}, locale="C") as cluster:
        with Progress("Loading"):
            load(cluster, sizes)
        cluster.stop()
        cluster.settings = {**tuned, **SERVING, "pg_gpu.device": options.device}
        cluster.start()
        cluster.psql("CREATE EXTENSION pg_gpu")
        cluster.wait_for_engine()
        with Progress("Caching and compiling"):
            prewarm(cluster, "postgres")
            compile_reports(cluster)
        device = cluster.psql("SELECT name FROM gpu.devices").strip()
        print(f"Scale {options.scale:g} on {device}")
        phases = []
        for rate in options.rates:
            phases.append(measure(cluster, sizes, rate, options.seconds))
            print_phase(phases[-1])
    if options.chart:
        draw(phases, options.chart)
    return all(check.is_equal for phase in phases for check in phase.checks.values())


if __name__ == "__main__":
    run_as_command(main)
