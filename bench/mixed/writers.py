"""Runs the order-entry transactions in pgbench."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from driver.server import CORES
from mixed.load import FOLDER, Sizes
from scratch import Cluster, Connection, ProgramError

# A delivery takes ten orders, so the open orders stay about as many.
WEIGHTS = {"new_order": 50, "payment": 45, "delivery": 5}
CLIENTS = max(CORES // 2, 4)
START_SECONDS = 1


def transactions_so_far(session: Connection) -> int:
    """By their ids, which reports do not take. The statistics views lag by seconds."""
    [(xmax,)] = session.execute("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")
    return int(xmax)


@contextmanager
def writing(cluster: Cluster, sizes: Sizes, rate: int) -> Iterator[None]:
    """Asks for `rate` transactions a second while the block lasts. A failed writer raises."""
    if rate == 0:
        yield
        return
    arguments = ["--no-vacuum", "--protocol=prepared", "--verbose-errors", "--time=1000000"]
    arguments += [f"--rate={rate}", f"--client={CLIENTS}", f"--jobs={CLIENTS}"]
    arguments += [f"--define={name}={value}" for name, value in sizes.items()]
    arguments += [f"--file={FOLDER}/transactions/{name}.sql@{n}" for name, n in WEIGHTS.items()]
    with cluster.background("pgbench", *arguments) as pgbench:
        time.sleep(START_SECONDS)
        yield
        has_ended = pgbench.poll() is not None
        pgbench.kill()
        printed = pgbench.communicate()[0]
        if has_ended or "error" in printed:
            raise ProgramError(f"pgbench failed:\n{printed[-2000:]}")
