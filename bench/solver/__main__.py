"""Times gpu.optimize on three families of problems, beside one host core and toulbar2."""

import argparse
import random
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scratch import Cluster, Connection, Settings, run_as_command
from solver.problems import FAMILIES, as_wcsp, toulbar2_optimum

FIRST_SIZES = {"random": 15, "scale-free": 40, "grid": 6}
TOULBAR2_SECONDS = 10


@contextmanager
def server(settings: Settings) -> Iterator[Connection]:
    with Cluster({"shared_preload_libraries": "pg_gpu", **settings}) as cluster:
        cluster.psql("CREATE EXTENSION pg_gpu")
        cluster.wait_for_engine()
        with cluster.connect() as session:
            yield session


def store(session: Connection, wcsp: str) -> tuple[int, float, float]:
    """Returns the induced width, the largest table's entries, and the bytes of all."""
    session.execute("DROP TABLE IF EXISTS problem")
    session.execute("CREATE TABLE problem AS SELECT * FROM gpu.read_wcsp(%s)", [wcsp])
    [(width, entries, needed)] = session.execute(
        "SELECT induced_width, largest_table, memory_needed FROM gpu.problem_size('problem')"
    )
    return width, entries, needed


def solve(session: Connection, runs: int) -> tuple[int, float]:
    """The optimum, and the best time in milliseconds."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        [(total,)] = session.execute("SELECT min(total) FROM gpu.optimize('problem', true)")
        times.append((time.perf_counter() - started) * 1000)
    return int(total), min(times)


def growing(session: Connection, family: str, most_entries: float) -> Iterator[tuple[int, str]]:
    """The first size to reach each larger table, from a million entries on."""
    reached = 1e6
    for size in range(FIRST_SIZES[family], 400):
        draw = random.Random(size)
        wcsp = as_wcsp(FAMILIES[family](size, draw), draw)
        entries = store(session, wcsp)[1]
        if reached < entries <= most_entries:
            reached = 1.5 * entries
            yield size, wcsp
        if 2 * reached > most_entries or entries > 200 * most_entries:
            return


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/benchmark-solver", description=__doc__)
    parser.add_argument("--entries", type=float, default=3e8, help="in a table, at most (3e8)")
    parser.add_argument("--limit", default="512MB", help="pg_gpu.memory_limit, for the last column")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    options = parser.parse_args()
    is_sound = True
    with (
        server({}) as device,
        server({"pg_gpu.device": "host", "pg_gpu.host_threads": 1}) as core,
        server({"pg_gpu.memory_limit": options.limit}) as cramped,
    ):
        print("family size width entries MB | device ms, one core, ratio, toulbar2, limited device")
        for family in options.families:
            for size, wcsp in growing(device, family, options.entries):
                width, entries, needed = store(core, wcsp)
                store(cramped, wcsp)
                results = [solve(device, 4), solve(core, 1), solve(cramped, 1)]
                started = time.perf_counter()
                peer = shutil.which("toulbar2") and toulbar2_optimum(wcsp, TOULBAR2_SECONDS)
                peer_ms = f"{(time.perf_counter() - started) * 1000:.0f}" if peer else "-"
                optima, (on_device, on_core, limited) = zip(*results, strict=True)
                is_sound &= len({*optima, peer or optima[0]}) == 1
                print(
                    f"{family} {size} {width} {entries:.2g} {needed / 2**20:.0f} | {on_device:.1f}"
                    f" {on_core:.0f} {on_core / on_device:.0f} {peer_ms} {limited:.0f}"
                )
    print(f"all optima agree: {is_sound}")
    return is_sound


if __name__ == "__main__":
    run_as_command(main)
