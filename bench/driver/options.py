"""The driver's command line."""

import argparse
import math
from pathlib import Path

from driver.report import SYSTEMS
from driver.server import CORES
from events.workload import Events
from own.workload import Own
from tpcds.workload import Tpcds
from tpch.workload import Tpch
from weblog.workload import Weblog

WORKLOADS = {
    workload.name: workload
    for workload in (Tpch(), Events(), Weblog("weblog", "en-US-x-icu"), Weblog("weblog_c", "C"))
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description="Times a workload on pg_gpu, PostgreSQL and DuckDB, and compares the answers.",
    )
    add = parser.add_argument
    add(
        "workload",
        nargs="?",
        choices=[*WORKLOADS, "tpcds", "own"],
        default="tpch",
        help="(default: tpch)",
    )
    add("--outside", type=Path, help="for tpcds and own: the folder with the tables and queries")
    add("--scale", type=scale_factor, default=1.0, help="TPC-H's factor, or millions of rows (1)")
    add("--queries", type=query_list, help="such as 1,3,5,6 (default: all)")
    add("--skip", choices=SYSTEMS, action="append", default=[], help="a system to leave out")
    add("--runs", type=count, default=5, help="warm runs after the first (default: 5)")
    add("--no-wait", action="store_true", help="start them without waiting for the kernels")
    add("--vary", action="store_true", help="also time pg_gpu with other dates and numbers")
    add("--postgres-runs", type=count, help="the same, for PostgreSQL alone")
    add("--postgres-timeout", type=count, help="run PostgreSQL once, for at most so many seconds")
    add("--timeout", type=count, default=600, help="seconds for a statement (default: 600)")
    add("--device", default="auto", help="pg_gpu.device (default: auto)")
    add("--offload", choices=["always", "auto"], default="always", help="pg_gpu.offload")
    add("--compile", choices=["auto", "off"], default="auto", help="pg_gpu.compile")
    add("--set", type=setting, action="append", default=[], help="a server setting, as name=value")
    add("--indexes", choices=["all", "keys", "none"], default="all", help="keys: primary keys only")
    add("--streams", type=count, default=CORES, help="COPYs at once; 1 keeps the exact key order")
    add("--work", type=Path, help="a folder in which the data is kept for later runs")
    add("--json", type=Path, help="a file for the results")
    add("--chart", type=Path, help="a file for a chart of the times, such as times.svg")
    add("--prewarm", action="store_true", help="cache all tables before the first runs")
    add("--profile", action="store_true", help="split each of pg_gpu's times into its parts")
    add("--copy-rate", type=count, default=3019, help="the device's, in GB/s, for floors (3019)")
    add("--service", action="store_true", help="also time loading, a small table and 16 clients")
    add("--plans", action="store_true", help="put pg_gpu's EXPLAIN ANALYZE into the JSON")
    add("--show-plans", type=query_list, default=[], help="queries whose plans are printed")
    add("--then", metavar="COMMAND", help="run at the end, with the PG* variables set: psql, say")
    options = parser.parse_args()
    if options.workload == "tpcds" and not (
        options.outside and (options.outside / "schema").is_dir()
    ):
        parser.error("tpcds needs --outside, with a folder that has schema and queries")
    if options.workload == "own":
        if not options.outside:
            parser.error("own needs --outside, with a folder that has tables and queries")
        try:
            options.workload = Own(options.outside)
            if "duckdb" not in options.skip:
                options.workload.check_for_duckdb()
        except ValueError as error:
            parser.error(str(error))
    else:
        options.workload = WORKLOADS.get(options.workload) or Tpcds(options.outside)
    numbers = options.workload.query_numbers
    options.queries = options.queries or list(numbers)
    if not {*options.queries, *options.show_plans} <= set(numbers):
        parser.error(f"the queries are numbered from 1 to {numbers[-1]}")
    options.systems = [system for system in SYSTEMS if system not in options.skip]
    if not options.systems:
        parser.error("every system is skipped")
    for file in (options.json, options.chart):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent}")
    return options


def scale_factor(text: str) -> float:
    # Below this, TPC-H's generator repeats keys of partsupp.
    if not 0.01 <= (scale := float(text)) < math.inf:
        raise argparse.ArgumentTypeError("must be at least 0.01")
    return scale


def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def query_list(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value
