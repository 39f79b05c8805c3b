"""The web log's queries that follow a collation, under C and under others."""

import argparse

from driver.measure import time_in_session
from driver.server import CORES
from scratch import Cluster
from weblog.workload import COLLATED, VIEWS_AT_SCALE_1, Weblog

WEBLOG = Weblog("weblog_c", "C")
# All read the same cached columns.
VIEW = """
CREATE SCHEMA "{0}";
CREATE VIEW "{0}".views AS
SELECT id, visitor_id, country, status, load_ms,
       url COLLATE "{0}", title COLLATE "{0}", search COLLATE "{0}"
FROM public.views
"""


def collations(cluster: Cluster, options: argparse.Namespace) -> bool:
    """A first run sorts the texts, and the later ones must give its answer from a cached order."""
    scale = options.rows / VIEWS_AT_SCALE_1
    WEBLOG.load(cluster, "postgres", scale, CORES)
    names = ["C", *options.collations]
    cluster.psql(";".join(["SELECT gpu.prewarm('views')", *map(VIEW.format, names)]))
    print(f"{'first, best':12}", *(f"{name:>25}" for name in names))
    are_right = True
    with cluster.connect() as session:
        session.execute("SET pg_gpu.offload = always")
        for number in sorted(COLLATED):
            cells, bests = [], []
            for name in names:
                session.execute(f'SET search_path = "{name}"'.encode())
                first, best, agree = time_in_session(
                    session, WEBLOG.query(number, scale).text, options.rounds
                )
                bests.append(best)
                cells.append(f"{first:9.1f}{best:9.1f}{best / bests[0]:6.2f}x")
                are_right = are_right and len(agree) == 1
            print(f"Q{number:<11}", *cells, flush=True)
    return are_right
