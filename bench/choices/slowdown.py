"""Slows the device, and sees how soon the choices follow."""

import multiprocessing
import os
import random
import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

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
def stopped_mostly(engine: int) -> Iterator[None]:
    """Leaves it a fifth of the time, as four others on its device would."""
    throttle = multiprocessing.Process(target=_throttle, args=[engine], daemon=True)
    throttle.start()
    try:
        yield
    finally:
        throttle.kill()
        throttle.join()
        os.kill(engine, signal.SIGCONT)


@contextmanager
def loaded(command: str) -> Iterator[None]:
    """The command prints a line once it is at work."""
    with subprocess.Popen(shlex.split(command), stdout=subprocess.PIPE) as load:
        try:
            assert load.stdout is not None
            load.stdout.readline()
            yield
        finally:
            load.kill()


def report_adaptation(mix: list[Entry], slowed: AbstractContextManager[None]) -> None:
    """On the queries that gain under threefold, and so should leave, and as many that gain more."""
    gaining = sorted(
        (entry for entry in mix if entry.on_device[-1] and entry.forced.native > 5),
        key=lambda entry: entry.forced.native / entry.forced.device,
    )
    leaving = sum(entry.forced.native < 3 * entry.forced.device for entry in gaining)
    chosen = gaining[: max(2 * leaving, 10)]
    order = random.Random(1).choices(chosen, k=QUERIES)
    host_runs = "SELECT host_runs FROM gpu.stats"
    [(host_runs_before,)] = mix[0].session.execute(host_runs)
    with slowed:
        times = [entry.run("auto")[0] for entry in order]
        slow = {id(entry): entry.run("always")[0] for entry in chosen}
    [(on_host,)] = mix[0].session.execute(host_runs)
    factor = statistics.median(slow[id(entry)] / entry.forced.device for entry in chosen)
    print(f"\nWith the device {factor:.1f} times slower, {len(chosen)} queries in random order")
    print(
        f"  {on_host - host_runs_before} runs on the host beside a GPU, {host_runs_before} before"
    )
    for first in range(0, QUERIES, 25):
        part = order[first : first + 25]
        best = sum(min(entry.forced.native, slow[id(entry)]) for entry in part)
        staying = sum(slow[id(entry)] for entry in part)
        print(
            f"  runs {first + 1} to {first + 25}: {sum(times[first : first + 25]) / best:.2f} times"
            f" the better choices; on the device they would take {staying / best:.2f}"
        )
