"""Solves WCSP files, such as toulbar2's own instances, and compares the optima with its."""

from pathlib import Path

import psycopg

from scratch import Cluster
from solver.problems import toulbar2_optimum


def compare_instances(files: list[Path]) -> bool:
    agreements = []
    with Cluster({"shared_preload_libraries": "pg_gpu"}) as cluster, cluster.connect() as session:
        session.execute("CREATE EXTENSION pg_gpu")
        for file in files:
            name, text = file.name, file.read_text()
            try:
                session.execute("DROP TABLE IF EXISTS u")
                session.execute("CREATE TABLE u AS SELECT * FROM gpu.read_wcsp(%s)", [text])
                [(ours,)] = session.execute("SELECT min(total) FROM gpu.optimize('u', true)")
            except (psycopg.DataError, psycopg.errors.ProgramLimitExceeded) as error:
                print(f"{name}: {error.diag.message_primary}")
                continue
            theirs = toulbar2_optimum(text)
            print(f"{name}: {ours}; toulbar2 finds {theirs}")
            if theirs is not None:
                agreements.append(ours == theirs)
    print(f"{sum(agreements)} of {len(agreements)} optima agree")
    return bool(agreements) and all(agreements)
