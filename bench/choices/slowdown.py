"""Slows the engine fivefold, and sees how soon the choices follow."""

import multiprocessing
import os
import random
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from choices.mix import Entry

QUERIES = 100
SLICE_SECONDS = 0.001


def _throttle(engine: int) -> None:
    while True:
        os.kill(engine, signal.SIGSTOP)
        time.sleep(4 * SLICE_SECONDS)
        os.kill(engine, signal.SIGCONT)
        time.sleep(SLICE_SECONDS)


@contextmanager
def slowed(engine: int) -> Iterator[None]:
    """Leaves it a fifth of the time, as four others on its device would."""
    throttle = multiprocessing.Process(target=_throttle, args=[engine], daemon=True)
    throttle.start()
    try:
        yield
    finally:
        throttle.kill()
        throttle.join()
        os.kill(engine, signal.SIGCONT)


def report_adaptation(mix: list[Entry], engine: int) -> None:
    """On the queries that gain under threefold, and so should leave, and as many that gain more."""
    gaining = sorted(
        (entry for entry in mix if entry.on_device[-1] and entry.forced.native > 5),
        key=lambda entry: entry.forced.native / entry.forced.device,
    )
    leaving = sum(entry.forced.native < 3 * entry.forced.device for entry in gaining)
    chosen = gaining[: max(2 * leaving, 10)]
    order = random.Random(1).choices(chosen, k=QUERIES)
    with slowed(engine):
        times = [entry.run("auto")[0] for entry in order]
        slow = {id(entry): entry.run("always")[0] for entry in chosen}
    print(f"\nWith the engine slowed, {len(chosen)} queries in random order")
    for first in range(0, QUERIES, 25):
        part = order[first : first + 25]
        best = sum(min(entry.forced.native, slow[id(entry)]) for entry in part)
        staying = sum(slow[id(entry)] for entry in part)
        print(
            f"  runs {first + 1} to {first + 25}: {sum(times[first : first + 25]) / best:.2f} times"
            f" the better choices; on the device they would take {staying / best:.2f}"
        )
