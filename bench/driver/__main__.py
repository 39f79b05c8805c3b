"""The driver. PG_CONFIG names a server with pg_gpu installed; scripts/benchmark makes one."""

import json
import re
import subprocess
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from driver import service
from driver.chart import draw
from driver.constants import time_other_constants
from driver.duckdb_data import load_duckdb, write_missing_files
from driver.measure import (
    Measurement,
    compile_kernels,
    first_error,
    run_in_psql,
    run_natively,
    time_in_duckdb,
)
from driver.options import parse_options
from driver.profile import profile
from driver.progress import Progress
from driver.report import Result, as_json, as_profile_table, as_table
from driver.server import CORES, MEMORY_MB, engine_peak_mb, index_names, loaded_server
from scratch import Cluster, pg_config, run_as_command, temporary_folder


def main(options: Namespace) -> bool:
    workload = options.workload
    results = [Result(workload.query(number, options.scale)) for number in options.queries]
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts: dict[str, Any] = {
        "workload": workload.name,
        "scale": options.scale,
        "hardware": {"cpu": cpu and cpu[1], "cores": CORES, "memory_mb": MEMORY_MB},
        "versions": {},
    }
    work = options.work and options.work / f"{workload.folder_prefix}scale-{options.scale:g}"
    if work:
        work.mkdir(parents=True, exist_ok=True)
    with temporary_folder() as temporary:
        files = (work or temporary) / "parquet"
        if options.systems != ["duckdb"] or (workload.generated_by_postgres and not files.exists()):
            run_server(options, work, files, results, facts)
        if "duckdb" in options.systems:
            run_duckdb(options, files, results, facts)

    show(options, results, facts)
    if options.json:
        options.json.write_text(json.dumps(facts | as_json(results, options.systems), indent=1))
    if options.chart:
        draw(
            results, options.systems, f"{workload.title} at scale {options.scale:g}", options.chart
        )
    return all(result.is_sound() for result in results)


def run_server(
    options: Namespace, work: Path | None, files: Path, results: list[Result], facts: dict[str, Any]
) -> None:
    workload = options.workload
    settings = {"statement_timeout": f"{options.timeout}s"}
    if "pg_gpu" in options.systems:
        settings |= {"shared_preload_libraries": "pg_gpu", "pg_gpu.device": options.device}
    settings |= options.set
    version = pg_config("--version")
    folder = work and work / f"postgres-{re.findall('[0-9]+', version)[0]}"

    # An empty kernel cache, as a first run is to have.
    with temporary_folder() as kernels:
        settings.setdefault("pg_gpu.kernel_cache", str(kernels))
        with loaded_server(
            workload, folder, options.scale, options.indexes, options.streams, settings
        ) as cluster:
            facts["versions"]["postgres"] = version
            facts["settings"] = {name: str(value) for name, value in cluster.settings.items()}
            facts["indexes"] = index_names(cluster, workload.name)
            if "pg_gpu" in options.systems:
                run_pg_gpu(options, cluster, results, facts)
            if "postgres" in options.systems and options.postgres_timeout:
                time_postgres_once(cluster, workload.name, results, options.postgres_timeout)
            elif "postgres" in options.systems:
                runs = options.postgres_runs or options.runs
                time_queries(cluster, workload.name, results, "postgres", runs, {})
            if "duckdb" in options.systems and workload.generated_by_postgres:
                write_missing_files(workload, files, options.scale, cluster)
            if options.then:
                environment = cluster.environment(workload.name)
                subprocess.run(options.then, shell=True, env=environment, check=False)


def run_pg_gpu(
    options: Namespace, cluster: Cluster, results: list[Result], facts: dict[str, Any]
) -> None:
    database = options.workload.name
    # A kept folder may hold the objects of an older build.
    cluster.psql("DROP EXTENSION IF EXISTS pg_gpu; CREATE EXTENSION pg_gpu", database)
    version = "SELECT extversion FROM pg_extension WHERE extname = 'pg_gpu'"
    facts["versions"]["pg_gpu"] = cluster.psql(version, database).strip()
    facts["offload"] = options.offload
    cluster.wait_for_engine(database)
    if options.prewarm:
        with Progress("Caching the tables"):
            service.prewarm(cluster, database)
    settings = {"offload": options.offload, "compile": options.compile}
    waits = options.compile == "auto" and not options.no_wait
    time_queries(cluster, database, results, "pg_gpu", options.runs, settings, waits)
    if options.vary:
        with Progress("Timing other constants"):
            texts = [result.query.text for result in results if not result.errors]
            facts["other_constants"] = time_other_constants(cluster, database, texts, settings)

    for result in results:
        if (options.plans or result.query.number in options.show_plans) and not result.errors:
            explain = f"EXPLAIN (ANALYZE, COSTS OFF, BUFFERS OFF) {result.query.text}"
            script = f"SET pg_gpu.offload = {options.offload}; {explain}"
            result.plan = cluster.psql(script, database)
        if options.profile and not result.errors:
            result.profile = profile(cluster, database, result.query.text, options.copy_rate)
    devices = cluster.psql("SELECT json_agg(d) FROM gpu.devices AS d", database)
    facts["hardware"]["devices"] = json.loads(devices)
    facts["engine_peak_mb"] = engine_peak_mb(cluster, database)
    if options.service:
        queries = [result.query.text for result in results]
        on_gpu = facts["hardware"]["devices"][0]["kind"] == "cuda"
        with Progress("Timing clients, a small table and a load"):
            facts["service"] = {
                "queries_per_second": service.queries_per_second(cluster, database, queries),
                "short_query_ms": service.time_short_query(cluster, database, on_gpu),
                "load": asdict(service.time_load(cluster, database, queries, CORES)),
            }


def time_queries(
    cluster: Cluster,
    database: str,
    results: list[Result],
    system: str,
    runs: int,
    settings: dict[str, str],
    waits_for_kernels: bool = False,
) -> None:
    """All first runs come first, in one session, so that none finds another query's kernels."""
    with Progress(f"Timing {system}") as progress:
        texts = [result.query.text for result in results]
        firsts = run_in_psql(cluster, database, texts, settings)
        if waits_for_kernels:
            progress.update("compiling")
            sound = [text for text, first in zip(texts, firsts, strict=True) if not first.error]
            compile_kernels(cluster, database, sound, settings)
        for result, text, first in zip(results, texts, firsts, strict=True):
            progress.update(f"Q{result.query.number}")
            timed = [first]
            if not first.error:
                timed += run_in_psql(cluster, database, [text] * runs, settings)
            if error := first_error(timed):
                result.errors[system] = f"{error}\nThe server's log ends:\n{cluster.log()[-1000:]}"
            else:
                result.measured[system] = Measurement(timed)


def time_postgres_once(
    cluster: Cluster, database: str, results: list[Result], seconds: int
) -> None:
    with Progress("Timing postgres"):
        runs = run_natively(cluster, database, [result.query.text for result in results], seconds)
    for result, run in zip(results, runs, strict=True):
        if "statement timeout" in run.error:
            result.given_up_ms["postgres"] = seconds * 1000
        elif run.error:
            result.errors["postgres"] = run.error
        else:
            result.measured["postgres"] = Measurement([run])


def run_duckdb(
    options: Namespace, files: Path, results: list[Result], facts: dict[str, Any]
) -> None:
    write_missing_files(options.workload, files, options.scale, None)
    database = load_duckdb(options.workload, files)
    with database, Progress("Timing duckdb") as progress:
        [(facts["versions"]["duckdb"],)] = database.execute("SELECT version()").fetchall()
        for result in results:
            progress.update(f"Q{result.query.number}")
            if result.query.runs_in_duckdb:
                result.measured["duckdb"] = time_in_duckdb(
                    database, result.query.text, options.runs
                )


def show(options: Namespace, results: list[Result], facts: dict[str, Any]) -> None:
    for result in results:
        if result.plan and result.query.number in options.show_plans:
            print(f"\nThe plan of Q{result.query.number}:\n{result.plan}", end="")
        for system, error in result.errors.items():
            print(f"\nQ{result.query.number} on {system}: {error}")
    print(f"\n{options.workload.title} at scale {options.scale:g}, best warm run; {CORES} cores")
    for device in facts["hardware"].get("devices", []):
        print(f"Device: {device['name']} ({device['kind']})")
        print(f"The engine's peak of host memory: {facts['engine_peak_mb']} MB")
    print(as_table(results, options.systems))
    if late := [f"Q{result.query.number}" for result in results if result.given_up_ms]:
        print(f"PostgreSQL passed its timeout, and counts with that, for {', '.join(late)}.")
    if options.profile:
        print(f"\n{as_profile_table(results)}")
    if options.vary and "pg_gpu" in options.systems:
        print(f"with other constants: {facts['other_constants']}")
    for name, figures in facts.get("service", {}).items():
        print(f"{name}: {figures}")


if __name__ == "__main__":
    run_as_command(lambda: main(parse_options()))
