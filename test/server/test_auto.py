"""How `auto` chooses, and starts to use the device by itself."""

import pytest

from offload import counting, nodes, offloading, plan, rows, value, wait_until

pytestmark = pytest.mark.older_server

REPORT = "SELECT kind, sum(amount) FROM sales GROUP BY kind ORDER BY kind"


@pytest.fixture(autouse=True)
def sales(session):
    session.execute(
        "CREATE TABLE sales AS SELECT g AS id, g % 7 AS kind, g % 1000 AS amount,"
        ' md5(g::text) COLLATE "en-x-icu" AS note, (g % 7)::text COLLATE "en-x-icu" AS label'
        " FROM generate_series(1, 200000) g"
    )
    session.execute("ALTER TABLE sales ADD PRIMARY KEY (id)")
    session.execute("VACUUM ANALYZE sales")


def is_offloaded(session, query):
    return any("Custom Plan Provider" in node for node in nodes(plan(session, query, "COSTS off")))


def run_until_on_device(session, query, run=rows):
    """Asserts that each run on the way is right, and that none is a fallback."""
    with offloading(session, "off"):
        expected = rows(session, query)
    # Unlike counting(), this leaves the setting alone, whose change would renew prepared plans.
    stats = "SELECT device_runs, fallbacks FROM gpu.stats"
    runs, fallbacks = session.execute(stats).fetchone()

    def ran_on_device():
        assert run(session, query) == expected
        return session.execute(stats).fetchone()[0] > runs

    wait_until(ran_on_device, "a run on the device")
    assert session.execute(stats).fetchone()[1] == fallbacks


def test_cold_table_is_read_natively_and_cached_for_later(session):
    assert not is_offloaded(session, REPORT)
    run_until_on_device(session, REPORT)


@pytest.mark.parametrize("into", ["", "CREATE TABLE report AS "])
def test_cold_table_is_loaded_by_a_first_query_that_would_take_as_long_natively(make_cluster, into):
    with make_cluster().connect() as session:
        session.execute(
            """CREATE TABLE sales AS SELECT g % 7 AS kind, g AS amount
               FROM generate_series(1, 200000) g; ANALYZE sales;
               SELECT gpu.set_cost('native', 'scanned_rows', 1e5),
                      gpu.set_cost('heap_read', 'rows', 5e4)"""
        )
        with counting(session) as first:
            session.execute(into + REPORT)
        with counting(session) as second:
            answer = rows(session, REPORT)
        with offloading(session, "off"):
            assert answer == rows(session, "TABLE report" if into else REPORT)
    assert (first.device_runs, first.pages_from_cache) == (1, 0)
    assert (second.device_runs, second.pages_from_heap) == (1, 0)


@pytest.mark.parametrize("query", [REPORT, f"SELECT count(DISTINCT sum) FROM ({REPORT}) report"])
def test_prepared_statement_moves_to_the_device(session, query):
    session.execute(f"PREPARE report AS {query}")
    run_until_on_device(session, "EXECUTE report")


@pytest.mark.parametrize("batch", [2, 100])
def test_statement_read_through_a_cursor_moves_to_the_device(session, batch):
    def fetch_in_batches(session, query):
        with session.transaction():
            session.execute(f"DECLARE report NO SCROLL CURSOR FOR {query}")
            return rows(session, f"FETCH {batch} report") + rows(session, "FETCH ALL report")

    run_until_on_device(session, REPORT, fetch_in_batches)


def test_prepared_plan_declines_when_its_columns_are_gone(session):
    session.execute(f"PREPARE report AS {REPORT}")
    run_until_on_device(session, "EXECUTE report")
    session.execute("SELECT gpu.evict('sales')")
    top = plan(session, "EXECUTE report")
    assert top["Native By Choice"].startswith("the columns of sales are not cached yet")
    assert "Fallback" not in top


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM sales WHERE note < 'b'",
        "SELECT note FROM sales ORDER BY note LIMIT 3",
        "SELECT min(note) FROM sales",
    ],
)
def test_takes_the_order_of_many_texts(session, query):
    session.execute("SELECT gpu.prewarm('sales')")
    assert is_offloaded(session, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM sales WHERE id = 5",
        "SELECT sum(amount) FROM sales WHERE id BETWEEN 5 AND 50",
        "SELECT * FROM sales",
        "SELECT id FROM sales WHERE kind = 1 LIMIT 3",
        "SELECT id FROM sales ORDER BY id DESC LIMIT 3",
        # Too many values to rank, under a collation that has no weights.
        """SELECT count(*) FROM sales WHERE note < 'b' COLLATE "hu-x-icu" """,
        'SELECT note FROM sales ORDER BY note COLLATE "hu-x-icu" LIMIT 3',
        'SELECT min(note COLLATE "hu-x-icu") FROM sales',
    ],
)
def test_leaves_what_would_not_gain(session, query):
    session.execute("SELECT gpu.prewarm('sales')")
    assert is_offloaded(session, "SELECT count(*) FROM sales WHERE label < '3'")
    assert not is_offloaded(session, query)


def test_gives_up_on_a_fragment_that_keeps_falling_back(session):
    query = "SELECT sum(amount * 1e30 * 1e30) FROM sales"
    session.execute("SELECT gpu.prewarm('sales')")
    assert is_offloaded(session, query)
    with offloading(session, "always"), counting(session) as stats:
        assert value(session, query) == value(session, query)
    assert stats.fallbacks == 2
    assert not is_offloaded(session, query)


def test_serializable_transaction_is_planned_natively(session):
    session.execute("SELECT gpu.prewarm('sales')")
    assert is_offloaded(session, REPORT)
    session.execute("SET default_transaction_isolation = serializable")
    assert not is_offloaded(session, REPORT)


def test_nothing_is_offloaded_without_the_extension(session):
    session.execute("SET pg_gpu.offload = always")
    assert is_offloaded(session, REPORT)
    session.execute("DROP EXTENSION pg_gpu")
    assert not is_offloaded(session, REPORT)
