"""The driver. PG_CONFIG names a server with pg_gpu installed; scripts/benchmark makes one."""

import json
import re
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from scratch import Cluster, ProgramError, isolate_process, pg_config, temporary_folder
from tpch.indexes import index_names
from tpch.measure import load_duckdb, time_in_duckdb, time_in_psql
from tpch.options import parse_options
from tpch.progress import Progress
from tpch.report import Result, as_json, as_table
from tpch.server import CORES, DATABASE, MEMORY_MB, loaded_server
from tpch.workload import query_text


def main(options: Namespace) -> bool:
    results = [Result(number, query_text(number, options.scale)) for number in options.queries]
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts: dict[str, Any] = {
        "scale": options.scale,
        "hardware": {"cpu": cpu and cpu[1], "cores": CORES, "memory_mb": MEMORY_MB},
        "versions": {},
    }
    work = options.work and options.work / f"scale-{options.scale:g}"
    if work:
        work.mkdir(parents=True, exist_ok=True)
    if options.systems != ["duckdb"]:
        run_server(options, work, results, facts)
    if "duckdb" in options.systems:
        run_duckdb(options, work, results, facts)

    show(options, results, facts)
    if options.json:
        options.json.write_text(json.dumps(facts | as_json(results, options.systems), indent=1))
    return all(result.is_sound() for result in results)


def run_server(
    options: Namespace, work: Path | None, results: list[Result], facts: dict[str, Any]
) -> None:
    settings = {"statement_timeout": f"{options.timeout}s"}
    if "pg_gpu" in options.systems:
        settings |= {"shared_preload_libraries": "pg_gpu", "pg_gpu.device": options.device}
    settings |= options.set
    version = pg_config("--version")
    folder = work and work / f"postgres-{re.findall('[0-9]+', version)[0]}"

    # An empty kernel cache, so that a first run includes compiling.
    with temporary_folder() as kernels:
        settings.setdefault("pg_gpu.kernel_cache", str(kernels))
        with loaded_server(
            folder, options.scale, options.indexes, options.streams, settings
        ) as cluster:
            facts["versions"]["postgres"] = version
            facts["settings"] = {name: str(value) for name, value in cluster.settings.items()}
            facts["indexes"] = index_names(cluster, DATABASE)
            if "pg_gpu" in options.systems:
                run_pg_gpu(options, cluster, results, facts)
            if "postgres" in options.systems:
                time_queries(cluster, results, "postgres", options.postgres_runs or options.runs)
            if options.then:
                environment = cluster.environment(DATABASE)
                subprocess.run(options.then, shell=True, env=environment, check=False)


def run_pg_gpu(
    options: Namespace, cluster: Cluster, results: list[Result], facts: dict[str, Any]
) -> None:
    # A kept folder may hold the objects of an older build.
    cluster.psql("DROP EXTENSION IF EXISTS pg_gpu; CREATE EXTENSION pg_gpu", DATABASE)
    version = "SELECT extversion FROM pg_extension WHERE extname = 'pg_gpu'"
    facts["versions"]["pg_gpu"] = cluster.psql(version, DATABASE).strip()
    facts["offload"] = options.offload
    cluster.wait_for_engine(DATABASE)
    time_queries(cluster, results, "pg_gpu", options.runs, options.offload)

    for result in results:
        if (options.plans or result.number in options.show_plans) and not result.errors:
            explain = f"EXPLAIN (ANALYZE, COSTS OFF, BUFFERS OFF) {result.query}"
            script = f"SET pg_gpu.offload = {options.offload}; {explain}"
            cluster.psql(script, DATABASE)  # Kernels that count rows have to be compiled first.
            result.plan = cluster.psql(script, DATABASE)
    devices = cluster.psql("SELECT json_agg(d) FROM gpu.devices AS d", DATABASE)
    facts["hardware"]["devices"] = json.loads(devices)


def time_queries(
    cluster: Cluster, results: list[Result], system: str, runs: int, offload: str | None = None
) -> None:
    with Progress(f"Timing {system}") as progress:
        for result in results:
            progress.update(f"Q{result.number}")
            try:
                measured = time_in_psql(cluster, DATABASE, result.query, runs, offload)
                result.measured[system] = measured
            except ProgramError as error:
                result.errors[system] = f"{error}\nThe server's log ends:\n{cluster.log()[-1000:]}"


def run_duckdb(
    options: Namespace, work: Path | None, results: list[Result], facts: dict[str, Any]
) -> None:
    with temporary_folder() as temporary:
        database = load_duckdb((work or temporary) / "parquet", options.scale)
    with database, Progress("Timing duckdb") as progress:
        [(facts["versions"]["duckdb"],)] = database.execute("SELECT version()").fetchall()
        for result in results:
            progress.update(f"Q{result.number}")
            result.measured["duckdb"] = time_in_duckdb(database, result.query, options.runs)


def show(options: Namespace, results: list[Result], facts: dict[str, Any]) -> None:
    for result in results:
        if result.plan and result.number in options.show_plans:
            print(f"\nThe plan of Q{result.number}:\n{result.plan}", end="")
        for system, error in result.errors.items():
            print(f"\nQ{result.number} on {system}: {error}")
    print(f"\nTPC-H at scale {options.scale:g}, best warm run; {CORES} cores")
    for device in facts["hardware"].get("devices", []):
        print(f"Device: {device['name']} ({device['kind']})")
    print(as_table(results, options.systems))


if __name__ == "__main__":
    isolate_process()
    try:
        sys.exit(0 if main(parse_options()) else 1)
    except (ProgramError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
