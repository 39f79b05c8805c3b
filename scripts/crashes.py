"""Notices in a scratch server's log that one of its processes, or the engine, has died."""

import re
import time

import psycopg

from scratch import Cluster, Connection, ProgramError

# The server goes on after a crash, and errors of queries stay out of its log.
SURVIVING = {"restart_after_crash": "on", "log_min_messages": "log"}

# With the lines that continue the message, which name the failed statement.
_CRASH = re.compile(
    r"(?:server process|client backend|background worker).* was terminated by .*"
    r"(?:\n.*DETAIL: .*(?:\n\t.*)*)?"
    r"|pg_gpu engine (?:stopped, and will be restarted|could not start).*"
    r"|PANIC: .*"
)


class CrashWatch:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._seen = 0

    def new_crashes(self) -> list[str]:
        crashes = _CRASH.findall(self._cluster.log())[self._seen :]
        self._seen += len(crashes)
        return crashes


def connect_after_recovery(cluster: Cluster, database: str) -> Connection:
    time.sleep(0.5)  # The postmaster may not have seen the crash yet.
    deadline = time.monotonic() + 60
    while True:
        try:
            return cluster.connect(database)
        except psycopg.OperationalError:
            if time.monotonic() > deadline:
                raise ProgramError(f"the server stays down:\n{cluster.log()[-2000:]}") from None
            time.sleep(0.2)
