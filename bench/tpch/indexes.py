"""The primary keys, and the indexes that PostgreSQL needs to finish the correlated subqueries."""

from concurrent.futures import ThreadPoolExecutor

from driver.progress import Progress
from driver.server import index_names
from scratch import Cluster

PRIMARY_KEYS = {
    "lineitem": "l_orderkey, l_linenumber",
    "orders": "o_orderkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "part": "p_partkey",
    "customer": "c_custkey",
    "supplier": "s_suppkey",
    "nation": "n_nationkey",
    "region": "r_regionkey",
}
FOREIGN_KEYS = {
    "lineitem": "l_partkey, l_suppkey",
    "orders": "o_custkey",
    "partsupp": "ps_suppkey",
}


def add_indexes(cluster: Cluster, database: str, foreign_keys: bool = True) -> None:
    """Builds those that are missing, all at once: CREATE INDEX shares its lock, unlike ADD KEY."""
    present = index_names(cluster, database)
    scripts = [
        f"DROP INDEX IF EXISTS {table}_unique;"
        f"CREATE UNIQUE INDEX {table}_unique ON {table} ({columns});"
        f"ALTER TABLE {table} ADD CONSTRAINT {table}_pkey PRIMARY KEY USING INDEX {table}_unique"
        for table, columns in PRIMARY_KEYS.items()
        if f"{table}_pkey" not in present
    ]
    scripts += [
        f"CREATE INDEX {table}_fkey ON {table} ({columns})"
        for table, columns in FOREIGN_KEYS.items()
        if foreign_keys and f"{table}_fkey" not in present
    ]
    if scripts:
        with Progress("Indexing"), ThreadPoolExecutor(len(scripts)) as pool:
            list(pool.map(lambda script: cluster.psql(script, database), scripts))
