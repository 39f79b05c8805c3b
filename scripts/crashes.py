"""Notices in a scratch server's log that one of its processes, or the engine, has died."""

import re
import time

import psycopg

from scratch import Cluster, Connection, ProgramError

# The server goes on after a crash, and failed statements stay out of its log.
SURVIVING = {"restart_after_crash": "on", "log_min_error_statement": "panic"}

# What an assertion build reports, with the stack. It can be in a process that is ending anyway.
_FAULT = (
    r"(?:TRAP: |==\d+==ERROR: AddressSanitizer|\S+:\d+:\d+: runtime error: )(?s:.*?)"
    r"(?:\nSUMMARY: .*|(?=\n\d{4}-\d\d-\d\d )|\Z)"
    r"|WARNING:  (?:problem in alloc set|detected write past chunk end|resource was not closed).*"
    r"|WARNING:  [\w ]* leak: .*"
)
# With the lines that continue the message, which name the failed statement.
_CRASH = re.compile(
    rf"{_FAULT}|(?:server process|client backend|background worker).* was terminated by .*"
    r"(?:\n.*DETAIL: .*(?:\n\t.*)*)?"
    r"|pg_gpu engine (?:stopped, and will be restarted|could not start).*"
    r"|PANIC: .*"
)


def faults_in(log: str) -> list[str]:
    """Failed assertions, sanitizers' reports, and the server's warnings of overruns and leaks."""
    return re.findall(_FAULT, log)


class CrashWatch:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._read = 0

    def new_crashes(self) -> list[str]:
        with self._cluster.log_file.open("rb") as log:
            log.seek(self._read)
            whole_lines = log.read().rpartition(b"\n")[0]
        self._read += len(whole_lines)
        return _CRASH.findall(whole_lines.decode(errors="replace"))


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
