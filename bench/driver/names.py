"""Order and string functions over many distinct names, under en-US and under C."""

import argparse

from driver.measure import run_in_psql
from scratch import Cluster

TABLE = """
CREATE TABLE {table} AS
SELECT n AS id, n % 5 AS team, ('Desk ' || n % 1000) COLLATE "{collation}" AS desk,
       initcap(translate(substr(md5(n::text), 1, 7), '0123456789', 'aeioéklmnr') || ' '
               || translate(substr(md5(n::text), 8, 6 + n % 9), '0123456789', 'aeiöustmnr'))
           COLLATE "{collation}" AS name
FROM generate_series(1, 600000) n;
VACUUM ANALYZE {table};
SELECT gpu.prewarm('{table}')
"""
STATEMENTS = {
    "top-N": "SELECT id FROM {} ORDER BY name LIMIT 50",
    "extremes": "SELECT team, max(name) FROM {} GROUP BY 1 ORDER BY 1",
    "range": "SELECT count(*) FROM {} WHERE name >= 'K' AND name < 'n'",
    "two columns": "SELECT count(*) FROM {} WHERE strpos(name, upper(substr(desk, 1, 1))) > 5",
    "sort": "SELECT id FROM {} ORDER BY name OFFSET 599990",
    "rank": """SELECT sum(id * rank)
               FROM (SELECT id, rank() OVER (PARTITION BY team ORDER BY name) FROM {}) ranked""",
}


def names(cluster: Cluster, options: argparse.Namespace) -> bool:
    for table, collation in ("en_us", "en-US-x-icu"), ("c", "C"):
        cluster.psql(TABLE.format(table=table, collation=collation))

    def best(text: str, offload: str) -> tuple[float, str]:
        settings = {"offload": offload, "compile": "always"}
        runs = run_in_psql(cluster, "postgres", [text] * (1 + options.rounds), settings)
        return min(run.ms for run in runs[1:]), runs[-1].printed

    are_right = True
    print(f"{'':12}{'native':>8}{'auto':>8}{'auto, C':>9}")
    for name, text in STATEMENTS.items():
        (native, expected), (auto, answer) = (
            best(text.format("en_us"), offload) for offload in ("off", "auto")
        )
        print(f"{name:12}{native:8.1f}{auto:8.1f}{best(text.format('c'), 'auto')[0]:9.1f}")
        are_right = are_right and answer == expected
    return are_right
