"""Solves WCSP files, such as toulbar2's own instances, and compares the totals with its optima."""

import math
from pathlib import Path

import psycopg

from scratch import Cluster, Connection
from solver.problems import toulbar2_optimum

EXACT = "SELECT min(total), min(total) FROM gpu.optimize('u', true)"
APPROXIMATE = "SELECT min(bound), min(total) FROM gpu.optimize_approximately('u', true)"


def optimum_range(session: Connection, text: str, query: str) -> tuple[float, float] | str:
    """Between what the optimum lies, which is infinite if there is none; or why that is unknown."""
    try:
        session.execute("DROP TABLE IF EXISTS u")
        session.execute("CREATE TABLE u AS SELECT * FROM gpu.read_wcsp(%s)", [text])
        [(least, most)] = session.execute(query)
    except (psycopg.DataError, psycopg.errors.ProgramLimitExceeded) as error:
        message = str(error.diag.message_primary)
        return (math.inf, math.inf) if "the problem is infeasible" in message else message
    return int(least), int(most)


def compare_instances(files: list[Path]) -> bool:
    agreements = []
    with Cluster({"shared_preload_libraries": "pg_gpu"}) as cluster, cluster.connect() as session:
        session.execute("CREATE EXTENSION pg_gpu")
        for file in files:
            text = file.read_text()
            exact, rough = (optimum_range(session, text, query) for query in (EXACT, APPROXIMATE))
            ranges = [each for each in (exact, rough) if isinstance(each, tuple)]
            theirs = toulbar2_optimum(text) if ranges else None
            print(f"{file.name}\n  exactly: {exact}")
            if rough != exact:
                print(f"  approximately: {rough}")
            if theirs is not None:
                print(f"  toulbar2: {theirs}")
                agreements += [least <= theirs <= most for least, most in ranges]
    print(f"{sum(agreements)} of {len(agreements)} answers agree")
    return bool(agreements) and all(agreements)
