"""Texts that all differ, in a cache with room for them and in one without."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from driver.measure import time_in_session
from driver.server import CORES
from driver.workload import for_each_stream
from scratch import Cluster

TABLE = "CREATE TABLE note (id int, author int, body text)"
ROWS = """
INSERT INTO note
SELECT n, n % 1000, 'Order ' || n || ': ' || array_to_string(ARRAY(
           SELECT words[1 + (hashint4extended(n, i) & 65535) % cardinality(words)]
           FROM generate_series(1, 5 + n % 7) i), ' ')
FROM (SELECT generate_series(:first, :last) AS n) numbers,
     string_to_array('the parcel was delivered late to another address and a refund is requested '
                     'customer called about missing invoice please check with our warehouse if '
                     'this item can be returned before next week driver left it at reception',
                     ' ') words
"""
STATEMENTS = {
    "search": "SELECT count(*) FROM note WHERE body LIKE '%refund%warehouse%'",
    "filtered": "SELECT sum(length(body)) FROM note WHERE author < 10",
    "latest": "SELECT body FROM note ORDER BY id DESC LIMIT 10",
    "all": "SELECT author, sum(length(body)) FROM note GROUP BY 1",
}
CACHED = """SELECT encoding, bytes >> 20, device_bytes >> 20 FROM gpu.cache
            WHERE column_name = 'body' AND encoding !~ 'derived'"""


def _measure(cluster: Cluster, offload: str, runs: int) -> list[set[frozenset[object]]]:
    answers = []
    with cluster.connect() as session:
        session.execute(f"SET pg_gpu.offload = {offload}".encode())
        for name, text in STATEMENTS.items():
            _, best, given = time_in_session(session, text, runs)
            answers.append(given)
            print(f"  {name:10}{best:9.1f}", flush=True)
    return answers


def compression(cluster: Cluster, options: argparse.Namespace) -> bool:
    cluster.psql(TABLE)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(cluster.psql, for_each_stream(ROWS, options.rows, CORES)))
    cluster.psql("VACUUM ANALYZE note; SELECT gpu.prewarm('note')")
    print("PostgreSQL")
    expected = _measure(cluster, "off", 1)
    print("With room; encoding, MB, MB on the device:", cluster.psql(CACHED).strip())
    with_room = _measure(cluster, "auto", options.rounds)

    # The cache gets half of a GPU's limit, or three quarters of the host's.
    share_mb = int(cluster.psql("SELECT sum(bytes)::bigint >> 20 FROM gpu.cache")) * 6 // 10
    has_gpu = cluster.psql("SELECT kind FROM gpu.devices").strip() != "host"
    setting, mb = ("memory", 2 * share_mb) if has_gpu else ("host_memory", share_mb * 4 // 3)
    cluster.stop()
    cluster.settings = {**cluster.settings, f"pg_gpu.{setting}_limit": f"{mb}MB"}
    cluster.start()
    cluster.wait_for_engine()
    cluster.psql("SELECT gpu.prewarm('note')")
    without_room = _measure(cluster, "auto", options.rounds)
    print(f"Those were with a cache of {share_mb} MB:", cluster.psql(CACHED).strip())
    return expected == with_room == without_room
