"""The host device beside a GPU, or beside a host device that mimics one."""

import pytest

from cache import wait_until_current
from offload import assert_offloaded, counting, offloading, plan, rows, value

REPORT = "SELECT label, sum(amount), max(note) FROM sales GROUP BY label ORDER BY label"


def make_sales(session, count=60000):
    session.execute(
        "CREATE TABLE sales AS SELECT g AS id, (g % 1000 / 4.0)::numeric(8, 2) AS amount,"
        """ md5(g::text) COLLATE "C" AS note, nullif(g % 7, 3)::text COLLATE "en-x-icu" AS label"""
        f" FROM generate_series(1, {count}) g"
    )
    session.execute("VACUUM ANALYZE sales")
    session.execute("SELECT gpu.prewarm('sales')")


def assert_on_host(session, query):
    stats = assert_offloaded(session, query)
    assert stats.host_runs == stats.device_runs


def test_it_follows_the_gpus_columns_through_writes_and_reloads(session):
    make_sales(session)
    session.execute("SET pg_gpu.use_host = always")
    assert_on_host(session, REPORT)
    assert_on_host(
        session,
        "SELECT a.note, b.label FROM sales a JOIN sales b ON a.id = b.id + 1 AND a.label < b.label"
        " WHERE a.note LIKE '%abc%'",
    )
    for turn in range(3):
        session.execute(
            f"UPDATE sales SET label = 'new {turn}', note = 'z{turn}' WHERE id % 5000 = {turn}"
        )
        assert_on_host(session, REPORT)
        session.execute("SELECT gpu.evict('sales'), gpu.prewarm('sales')")
        assert_on_host(session, REPORT)
    with offloading(session, "always"):
        assert plan(session, REPORT)["Device"] == "host"
    session.execute("SET pg_gpu.use_host = off")
    assert assert_offloaded(session, REPORT).host_runs == 0


def test_it_sees_the_texts_that_patches_add(make_cluster):
    settings = {"pg_gpu.upkeep_share": 100, "pg_gpu.use_host": "always"}
    with make_cluster(settings).connect() as session:
        make_sales(session)
        for key in range(1, 5):
            session.execute(f"UPDATE sales SET note = 'new {key}' WHERE id = {key}")
            wait_until_current(session, "sales")
            assert_on_host(session, "SELECT id, note FROM sales WHERE id < 9")


def test_the_gpu_runs_what_the_host_has_no_room_for(make_cluster):
    server = make_cluster({"pg_gpu.host_memory_limit": "8MB", "pg_gpu.use_host": "always"})
    with server.connect() as session:
        make_sales(session, 200000)
        assert assert_offloaded(session, REPORT).host_runs == 0
        assert_on_host(session, "SELECT sum(amount) FROM sales")


@pytest.mark.parametrize("shape", ["{}", "SELECT *, random() < 2 FROM ({}) report"])
def test_auto_chooses_among_all_three_places(make_cluster, shape):
    settings = {"pg_gpu.kernel_cache": "own_kernels", "pg_gpu.host_optimize": "on"}
    server = make_cluster({**settings, "pg_gpu.use_host": "auto"})
    with server.connect() as session:
        make_sales(session, 300000)
        query = shape.format("SELECT id % 7, sum(amount) FROM sales GROUP BY 1 ORDER BY 1")
        with offloading(session, "off"):
            expected = rows(session, query)
        assert_offloaded(session, query)

        def place():
            with counting(session) as stats:
                assert rows(session, query) == expected
            assert stats.fallbacks == 0
            return "host" if stats.host_runs else "gpu" if stats.device_runs else "native"

        def make_a_row_cost(on_gpu, on_host):
            change = "SELECT gpu.set_cost(%s, 'rows', %s)"
            session.execute(change, ["scan", on_gpu])
            session.execute(change, ["host_scan", on_host])

        session.execute("SET pg_gpu.learn = on")
        session.execute("SELECT gpu.freeze_costs()")
        session.execute("SELECT gpu.set_cost('native', 'scanned_rows', 1e4)")
        make_a_row_cost(1, 1000)
        assert place() == "gpu"
        make_a_row_cost(100, 1)
        assert place() == "host"
        [times] = value(session, f"EXPLAIN (FORMAT json) {query}")
        assert times["Predicted Host Time"] < times["Predicted Device Time"]
        make_a_row_cost(1e6, 1)
        assert place() == "host"
        make_a_row_cost(1e6, 1e6)
        assert place() == "native"


def test_it_learns_costs_of_its_own(make_cluster):
    server = make_cluster({"pg_gpu.learn": "on", "pg_gpu.use_host": "always"})
    samples = "SELECT samples FROM gpu.cost_model WHERE model = '{}'"
    with server.connect() as session:
        make_sales(session, 1000)
        assert_on_host(session, "SELECT id, rank() OVER (ORDER BY amount) FROM sales")
        assert value(session, samples.format("host_window")) == 1
        assert value(session, samples.format("window")) == 0
    server.restart()
    server.wait_for_engine()
    with server.connect() as session:
        assert value(session, samples.format("host_window")) == 1
