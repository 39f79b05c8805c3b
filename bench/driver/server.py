"""A server tuned for this machine, with the data loaded."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from driver.workload import Workload
from scratch import Cluster, Settings

CORES = len(os.sched_getaffinity(0))
MEMORY_MB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20

# For the load alone: the queries run under the default wal_level.
LOADING = {
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "full_page_writes": "off",
    "wal_init_zero": "off",
    "wal_buffers": "64MB",
    "max_wal_size": "4GB",
    "max_connections": 100 + 2 * CORES,
    "maintenance_work_mem": f"{min(MEMORY_MB // 32, 4096)}MB",
    "max_parallel_maintenance_workers": CORES // 2,
}


def tuned_settings(data_mb: int) -> Settings:
    """Room for all the data where memory allows, every core for one query, and no JIT delay."""
    return {
        "shared_buffers": f"{min(MEMORY_MB // 4, 128 + data_mb)}MB",
        "effective_cache_size": f"{MEMORY_MB * 3 // 4}MB",
        "work_mem": f"{min(MEMORY_MB // (16 * CORES), 1024)}MB",
        "random_page_cost": 1.1,
        "max_worker_processes": 2 * CORES + 8,
        "max_parallel_workers": 2 * CORES,
        "max_parallel_workers_per_gather": CORES,
        "jit": "off",
        "autovacuum": "off",
    }


def index_names(cluster: Cluster, database: str) -> list[str]:
    query = "SELECT indexname FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"
    return cluster.psql(query, database).split()


def engine_peak_mb(cluster: Cluster, database: str) -> int:
    """The most host memory that the engine has had at once."""
    engine = cluster.psql("SELECT engine_pid FROM gpu.devices", database).strip()
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{engine}/status").read_text())[0]) >> 10


def create_once(cluster: Cluster, database: str, fill: Callable[[str], object]) -> None:
    """Under another name until it is whole, as a kept folder may hold a load that was cut off."""
    if database not in cluster.psql("SELECT datname FROM pg_database").split():
        cluster.psql("DROP DATABASE IF EXISTS loading; CREATE DATABASE loading")
        fill("loading")
        cluster.psql(f"ALTER DATABASE loading RENAME TO {database}")


def load_once(
    cluster: Cluster, workload: Workload, database: str, scale: float, streams: int
) -> None:
    create_once(cluster, database, lambda name: workload.load(cluster, name, scale, streams))


def without_extension(cluster: Cluster) -> Cluster:
    return Cluster({**cluster.settings, "shared_preload_libraries": ""}, locale="C")


def forget_earlier_runs(cluster: Cluster) -> None:
    """A kept folder must give a first run neither learned costs nor derived columns."""
    for learned in "pg_gpu_costs", "pg_gpu_host_costs", "pg_gpu.warm":
        (cluster.data / learned).unlink(missing_ok=True)


@contextmanager
def loaded_server(
    workload: Workload,
    folder: Path | None,
    scale: float,
    indexes: str,
    streams: int,
    settings: Settings,
) -> Iterator[Cluster]:
    """Loads what `folder` lacks, and restarts with `settings`."""
    tuned = tuned_settings(int(scale * workload.megabytes_at_scale_1))
    with Cluster({**tuned, **LOADING}, folder=folder, locale="C") as cluster:
        load_once(cluster, workload, workload.name, scale, streams)
        if indexes != "none":
            workload.add_indexes(cluster, workload.name, foreign_keys=indexes == "all")
        cluster.stop()
        forget_earlier_runs(cluster)
        cluster.settings = {**tuned, **settings}
        cluster.start()
        yield cluster
