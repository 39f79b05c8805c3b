"""Splits a warm query's time into its parts, by EXPLAIN and pg_gpu.trace."""

import re
from dataclasses import dataclass

from scratch import Cluster

TRIES = 5
LAUNCH_MS = 0.0096  # To launch a kernel and wait for it, on an H100.


@dataclass(frozen=True)
class Profile:
    planning_ms: float
    engine_ms: float  # Generating code, and all else between launches.
    kernels_ms: float
    launches: int
    floor_ms: float  # For those launches to read what they need of every row, and nothing else.


def profile(cluster: Cluster, database: str, query: str, copy_gb_per_s: float) -> Profile:
    notices: list[str] = []
    with cluster.connect(database) as session:
        session.add_notice_handler(lambda notice: notices.append(notice.message_detail or ""))
        session.execute("SET pg_gpu.offload = always; SET pg_gpu.trace = on")
        explain = f"EXPLAIN (SUMMARY, FORMAT JSON) {query}".encode()
        plans = [session.execute(explain).fetchall()[0][0][0] for _ in range(TRIES)]
        profiles = []
        for _ in range(TRIES):
            notices.clear()
            session.execute(query.encode())
            planning_ms = min(plan["Planning Time"] for plan in plans)
            profiles.append(read_trace("\n".join(notices), planning_ms, copy_gb_per_s))
    return min(profiles, key=lambda each: each.engine_ms + each.kernels_ms)


def read_trace(trace: str, planning_ms: float, copy_gb_per_s: float) -> Profile:
    engine_ms = kernels_ms = floor_ms = 0.0
    launches = 0
    for engine, device, what in re.findall(r"^ *([\d.]+) +([\d.]+)  (.*)$", trace, re.M):
        if what == "in all":
            engine_ms += float(engine)
            kernels_ms += float(device)
            continue
        scan = re.match(r"scan (\d+) rows of (\d+)", what)
        read_ms = int(scan[1]) * int(scan[2]) / (copy_gb_per_s * 1e6) if scan else 0
        floor_ms += max(read_ms, LAUNCH_MS)
        launches += 1
    return Profile(planning_ms, engine_ms, kernels_ms, launches, floor_ms)
