"""Under `auto`, planning for a device is spared where it is in vain, and only there."""

import psycopg
import pytest

from offload import counting, offloading, rows, value, wait_until

pytestmark = pytest.mark.older_server

SETTINGS = {
    "shared_preload_libraries": "pg_gpu,pg_stat_statements",
    "pg_stat_statements.track_planning": "on",
    "pg_gpu.learn": "on",
}
STATS = "SELECT device_runs FROM gpu.stats"


@pytest.fixture
def shop(make_cluster):
    with make_cluster(SETTINGS).connect() as session:
        session.execute(
            """CREATE EXTENSION pg_stat_statements;
               CREATE TABLE sales AS SELECT g AS id, g % 7 AS kind, (g % 1000)::numeric AS amount,
                 md5(g::text) AS note FROM generate_series(1, 400000) g;
               ALTER TABLE sales ADD PRIMARY KEY (id);
               CREATE TABLE kinds AS SELECT g AS id FROM generate_series(0, 6000) g; ANALYZE"""
        )
        session.execute("SELECT gpu.prewarm('sales'), gpu.prewarm('kinds')")
        yield session


def plannings(session):
    return value(session, "SELECT sum(plans) FROM pg_stat_statements WHERE query LIKE 'PREPARE%'")


def run_until_on_device(session, query, expected):
    """Leaves the settings alone, whose change would renew prepared plans."""
    before = value(session, STATS)

    def ran_on_device():
        assert sorted(rows(session, query)) == sorted(expected)
        return value(session, STATS) > before

    wait_until(ran_on_device, "a run on the device")


def test_a_prepared_statement_is_planned_once_while_it_is_serializable(shop):
    shop.execute("PREPARE report AS SELECT kind, sum(amount) FROM sales GROUP BY 1 ORDER BY 1")
    shop.execute("SET default_transaction_isolation = serializable")
    answers = [rows(shop, "EXECUTE report") for _ in range(10)]
    assert plannings(shop) == 1
    shop.execute("RESET default_transaction_isolation")
    run_until_on_device(shop, "EXECUTE report", answers[0])


def test_one_that_is_quicker_than_predicted_keeps_its_plan_when_nothing_is_learned(shop):
    shop.execute("SELECT gpu.set_cost('native', 'nodes', 1e7), gpu.freeze_costs()")
    shop.execute("SET default_transaction_isolation = serializable")
    shop.execute("PREPARE few AS SELECT count(*) FROM kinds WHERE id < 5")
    for _ in range(20):
        assert value(shop, "EXECUTE few") == 5
    assert plannings(shop) == 1


def test_a_partial_plan_comes_back_after_a_client_has_stopped_early(shop):
    shop.execute("SELECT gpu.freeze_costs(); SET max_parallel_workers_per_gather = 0")
    query = """SELECT id FROM (SELECT id FROM sales WHERE amount * kind > 5990 OFFSET 0) large
               WHERE random() < 2"""
    expected = rows(shop, query)
    run_until_on_device(shop, query, expected)
    shop.execute(f"DO $$ DECLARE one int; BEGIN {query} INTO one; END $$")
    assert ("its native plan may end early",) in rows(
        shop, f"SELECT reason FROM gpu.why_not('{query}')"
    )
    run_until_on_device(shop, query, expected)


def test_closing_a_cursor_needs_no_catalog(session):
    """Its collation is gone by the commit."""
    session.execute(
        """CREATE COLLATION passing (provider = icu, locale = 'de');
           CREATE TABLE names AS SELECT md5(g::text) AS name FROM generate_series(1, 50000) g"""
    )
    with session.transaction():
        session.execute(
            """DECLARE c NO SCROLL CURSOR FOR SELECT name FROM names UNION ALL
               (SELECT name COLLATE "default" FROM
                 (SELECT name COLLATE passing AS name FROM names ORDER BY 1 OFFSET 0) sorted)"""
        )
        assert len(rows(session, "FETCH 45000 c")) == 45000
        session.execute("DROP COLLATION passing")


def test_a_cursor_may_be_closed_in_a_failed_savepoint(session):
    session.execute("CREATE TABLE numbers AS SELECT generate_series(1, 50000) AS n")
    session.execute("BEGIN; DECLARE c CURSOR FOR SELECT n FROM numbers ORDER BY n; FETCH 1 c")
    with pytest.raises(psycopg.errors.DivisionByZero):
        session.execute("SAVEPOINT s; SELECT 1 / 0")
    assert session.pgconn.close_portal(b"c").status == psycopg.pq.ExecStatus.COMMAND_OK
    session.execute("ROLLBACK")


def test_one_that_keeps_falling_back_is_planned_ever_more_seldom(shop):
    joins = " ".join(f"JOIN kinds k{n} USING (id)" for n in range(7))
    shop.execute(f"PREPARE report AS SELECT sum(id * 1e30 * 1e30) FROM kinds {joins}")
    with offloading(shop, "always"), counting(shop) as stats:
        assert rows(shop, "EXECUTE report") == rows(shop, "EXECUTE report")
    assert stats.fallbacks == 2
    for _ in range(100):
        rows(shop, "EXECUTE report")
    assert plannings(shop) < 50


@pytest.mark.parametrize("is_prepared", [False, True])
def test_a_statement_that_was_always_short_is_noticed_when_it_is_not(shop, is_prepared):
    text = "SELECT sum(amount) FROM sales WHERE id BETWEEN 1 AND {}"
    if is_prepared:
        shop.execute(f"PREPARE total (int) AS {text.format('$1')}")
        shop.execute("SET plan_cache_mode = force_custom_plan")
        text = "EXECUTE total({})"
    for last in range(10, 110):
        assert rows(shop, text.format(last)) == [(str(last * (last + 1) // 2),)]
    run_until_on_device(shop, text.format(400000), [("199800000",)])


def test_so_is_one_whose_plan_stays_cheap(shop):
    text = "SELECT id FROM sales WHERE amount * kind > {} ORDER BY id LIMIT 1"
    for _ in range(100):
        assert rows(shop, text.format(0)) == [("1",)]
    run_until_on_device(shop, text.format(10**9), [])


def test_a_search_derives_a_column_only_for_a_word_that_comes_again(shop):
    shop.execute("SELECT gpu.freeze_costs()")
    search = "SELECT count(*) FROM sales WHERE regexp_count(note, '{}') > 0"
    derived = "SELECT count(*) FROM gpu.cache WHERE encoding LIKE 'derived%'"
    loaders = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_gpu loader'"
    for word in range(100, 112):
        rows(shop, search.format(word))
    wait_until(lambda: not value(shop, loaders), "the loaders to end")
    assert value(shop, derived) <= 1  # The first may have been taken for the only one.
    run_until_on_device(shop, search.format(999), rows(shop, search.format(999)))
