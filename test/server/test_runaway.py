"""Work that PostgreSQL would not have done is bounded, and holds nobody back."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from cache import check
from offload import (
    assert_offloaded,
    assert_same_answer,
    nodes,
    offloading,
    plan,
    plan_to_run,
    rows,
    value,
    wait_for_replay,
    wait_until,
)

DEFAULTS = {"pg_gpu.upkeep_share": 10, "pg_gpu.learn": "on"}
# It takes microseconds for the short texts of org 0, and milliseconds for each of the others.
SLOW_PATTERN = r"regexp_like(body, '(.+)(.+)\2\1x?$')"
TICKETS = """CREATE TABLE tickets AS SELECT i AS id, i % 1000 AS org, CASE WHEN i % 1000 = 0
             THEN i::text ELSE repeat(md5(i::text), 2) END AS body
             FROM generate_series(1, 200000) i; ANALYZE tickets"""
# The planner takes the first condition for one that many rows pass.
MISJUDGED = f"SELECT count(*) FROM tickets WHERE org < (SELECT 1) AND {SLOW_PATTERN}"
# A segment takes seconds, but each page only milliseconds.
DOCUMENTS = """CREATE TABLE docs AS SELECT g AS id, repeat(md5(g::text), 20) AS body
               FROM generate_series(1, 20000) g; ANALYZE docs"""
STEADY = "SELECT count(*) FROM docs WHERE regexp_replace(body, '[a-f]', '', 'g') LIKE '%00%'"
LOADERS = "FROM pg_stat_activity WHERE backend_type = 'pg_gpu loader'"


def derived_shares(session):
    with offloading(session, "off"):
        found = session.execute(
            "SELECT current_share FROM gpu.cache WHERE encoding LIKE 'derived%'"
        )
        return [share for (share,) in found]


def wait_for_loaders_to_end(session):
    wait_until(lambda: not value(session, f"SELECT count(*) {LOADERS}"), "the loaders to end", 10)


def test_a_pattern_behind_a_selective_condition_is_tried_on_its_rows_only(session):
    session.execute(TICKETS)
    query = f"SELECT count(*) FROM tickets WHERE org < 1 AND {SLOW_PATTERN}"
    assert_offloaded(session, query)
    with offloading(session, "always"):
        assert plan(session, query)["Backend Values"] == 200
    assert derived_shares(session) == []


def test_a_background_load_gives_up_a_pattern_that_the_query_would_not_reach(make_cluster):
    with make_cluster(DEFAULTS).connect() as session:
        session.execute(f"{TICKETS}; SELECT gpu.set_cost('heap_read', 'pages', 1e5)")
        session.execute("SELECT gpu.freeze_costs()")
        wait_until(lambda: rows(session, MISJUDGED) and rows(session, "TABLE gpu.loads"), "a load")
        wait_for_loaders_to_end(session)
        # It now knows what that would take.
        for _ in range(15):
            rows(session, MISJUDGED)
            assert rows(session, "TABLE gpu.loads") == []
            time.sleep(0.1)
        assert derived_shares(session) == []


@pytest.fixture
def eager(make_cluster):
    """A session whose costs make a query load its derived column by itself."""
    with make_cluster(DEFAULTS).connect() as session:
        session.execute(TICKETS)
        for feature in "pages", "rows", "values":
            session.execute("SELECT gpu.set_cost('heap_read', %s, 1e-6)", [feature])
        session.execute("SELECT gpu.set_cost('native', 'text_operations', 1e-6)")
        session.execute("SELECT gpu.freeze_costs(); SET statement_timeout = '20s'")
        yield session


def misses_deadline(session, query):
    reasons = [node.get("Native By Choice") for node in nodes(plan(session, query))]
    return "the device missed its deadline" in reasons


@pytest.mark.parametrize("bound", ["$1", "(SELECT $1)"], ids=["whole", "partial"])
def test_a_query_that_loads_such_a_pattern_ends_natively_at_its_deadline(eager, bound):
    query = MISJUDGED.replace("(SELECT 1)", bound)
    eager.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE q (int) AS {query}")
    with offloading(eager, "off"):
        expected = rows(eager, "EXECUTE q(1)")
    missed = "SELECT missed_deadlines FROM gpu.stats"
    missed_before = value(eager, missed)
    with eager.transaction():
        wait_until(lambda: misses_deadline(eager, "EXECUTE q(1)"), "a try on the device")
        assert value(eager, missed) == missed_before + 1
        assert rows(eager, "EXECUTE q(1)") == expected
    wait_for_loaders_to_end(eager)


def test_a_load_whose_pace_is_hopeless_ends_long_before_the_deadline(eager):
    """The deadline would come after the timeout."""
    eager.execute("SET max_parallel_workers_per_gather = 0")
    eager.execute("SELECT gpu.set_cost('native', 'nodes', 6e9)")
    query = MISJUDGED.replace("(SELECT 1)", "$1")
    eager.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE q (int) AS {query}")
    assert misses_deadline(eager, "EXECUTE q(1)")
    wait_for_loaders_to_end(eager)


def test_a_function_that_catches_the_deadlines_cancel_does_not_change_the_answer(eager):
    eager.execute(
        """CREATE TABLE sink (n bigint);
           CREATE FUNCTION patient(seconds float8) RETURNS int LANGUAGE plpgsql STABLE AS $$
           BEGIN
             PERFORM pg_sleep(seconds);
             RETURN 1;
           EXCEPTION WHEN query_canceled THEN RETURN -1;
           END $$"""
    )
    eager.execute("SELECT gpu.prewarm('tickets')")
    query = """INSERT INTO sink SELECT sum(CASE WHEN id = 1 THEN patient({}) ELSE org END)
               FROM tickets RETURNING n"""
    runs = "SELECT device_runs FROM gpu.stats"
    wait_until(lambda: rows(eager, query.format(0)) and value(eager, runs), "a part on the device")
    assert rows(eager, query.format(2)) == [("99900000",)]


def test_a_timeout_is_not_taken_for_the_deadline(eager):
    eager.execute("SELECT gpu.set_cost('native', 'nodes', 1e10); SET statement_timeout = '300ms'")
    with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
        rows(eager, MISJUDGED)


def test_the_deadline_ends_one_endless_call_for_the_engine(eager):
    """An index spares the native plan the row whose call would take hours."""
    eager.execute(
        """UPDATE tickets
           SET body = CASE id WHEN 200000 THEN repeat('ab', 3000) || 'c' ELSE 'aaaa' END;
           CREATE INDEX ON tickets (id); ANALYZE tickets"""
    )
    eager.execute("SELECT gpu.prewarm('tickets'), gpu.set_cost('native', 'fetched_rows', 1e5)")
    query = f"SELECT count(*) FROM tickets WHERE {SLOW_PATTERN} AND id < 3000"
    wait_until(lambda: misses_deadline(eager, query), "a try on the device")
    assert rows(eager, query) == [("2999",)]


def test_a_parameter_that_no_row_needs_ends_at_the_deadline_and_teaches(make_cluster):
    with make_cluster(DEFAULTS).connect() as session:
        session.execute(
            f"""{TICKETS}; SET statement_timeout = '20s';
                CREATE FUNCTION slow() RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE
                AS 'BEGIN PERFORM pg_sleep(60); RETURN 1; END'"""
        )
        session.execute("SELECT gpu.prewarm('tickets')")
        query = "SELECT sum(CASE WHEN id < 0 THEN slow() ELSE org END) FROM tickets"
        wait_until(lambda: misses_deadline(session, query), "a try on the device")
        assert rows(session, query) == [("99900000",)]
        assert sum(misses_deadline(session, query) for _ in range(10)) < 5


def test_a_formula_that_does_not_fit_is_not_computed_for_longer_than_the_native_plan(eager):
    eager.execute("SELECT gpu.prewarm('tickets'), gpu.set_cost('compute', 'values', 1e5)")
    eager.execute("SELECT gpu.set_cost('scan', 'operations', 1e-6)")
    # The squares of these quotients have too many digits for a device.
    query = "SELECT stddev(id / (org + 1.0)) FROM tickets"
    top = plan(eager, query)
    assert top["Native By Choice"] == "the device missed its deadline"
    assert top.get("Backend Values", 0) == 0
    assert_same_answer(eager, query)


def test_a_part_of_a_statement_gives_up_calls_that_take_too_long(eager):
    eager.execute("CREATE TABLE sink (n bigint)")
    eager.execute("SELECT gpu.prewarm('tickets')")
    query = """INSERT INTO sink SELECT count(*) FROM tickets
               WHERE length(md5(repeat(org::text, {}))) = 32 AND id <= 2000 RETURNING n"""
    runs = "SELECT device_runs FROM gpu.stats"
    wait_until(lambda: rows(eager, query.format(1)) and value(eager, runs), "a part on the device")
    wait_until(lambda: misses_deadline(eager, query.format(50000)), "a try on the device")


def test_a_part_under_a_limit_gives_up_a_join_that_the_native_plan_would_leave_early(eager):
    """It has 10^12 pairs, which are too many for a GPU too."""
    eager.execute("CREATE TABLE t AS SELECT generate_series(1, 2000000) AS id; ANALYZE t")
    eager.execute("SELECT gpu.prewarm('t'), gpu.set_cost('native', 'nodes', 1e8)")
    query = """SELECT a.id, gen_random_uuid() FROM t a JOIN t b ON a.id % 3 = b.id % 3
               WHERE (a.id + b.id) % 1000 = 7 AND a.id * b.id::bigint % 97 = 5 LIMIT 10"""
    wait_until(lambda: misses_deadline(eager, query), "a try on the device")
    assert len(rows(eager, query)) == 10


def test_no_derived_column_is_computed_for_a_value_that_no_cancel_would_end(session):
    session.execute(
        """CREATE TABLE t AS SELECT g AS id, CASE g WHEN 7 THEN repeat('=', 9000000)
           ELSE md5(g::text) END AS body FROM generate_series(1, 9000) g;
           ANALYZE t; SET statement_timeout = '20s'"""
    )
    pattern = "%" + "=" * 5000 + "end%"  # Too long for an automaton.
    assert_offloaded(session, f"SELECT count(*) FROM t WHERE id > 7 AND body ILIKE '{pattern}'")
    assert derived_shares(session) == [1]


def test_upkeep_drops_a_derived_column_that_has_become_slow_and_keeps_the_rest(make_cluster):
    with make_cluster(DEFAULTS).connect() as session:
        session.execute(
            "CREATE TABLE t AS SELECT g AS id, g AS v, g::text AS body"
            " FROM generate_series(1, 9000) g; ANALYZE t"
        )
        assert_offloaded(session, f"SELECT sum(id + v) FROM t WHERE {SLOW_PATTERN}")
        assert_offloaded(session, "SELECT count(*) FROM t WHERE md5(body) LIKE 'a%'")
        assert derived_shares(session) == [1, 1]
        session.execute(
            "INSERT INTO t SELECT g, g, repeat(md5(g::text), 3) FROM generate_series(1, 99999) g"
        )
        current = "SELECT count(*) FROM gpu.cache WHERE current_share = 1"
        wait_until(lambda: value(session, current) == 3, "the other columns", 20)
        wait_for_loaders_to_end(session)
        assert check(session).pages_from_heap == 0


def start_slow_load(session):
    """Has a background worker, rather than the query, compute STEADY's derived column."""
    session.execute("SELECT gpu.set_cost('native', 'function_calls', 1e6), gpu.freeze_costs()")
    # With cores to spare, the first run would start the load, which could end before the run does.
    session.execute("SELECT gpu.set_cost('heap_read', 'pages', 1e10)")
    rows(session, STEADY)
    assert rows(session, "TABLE gpu.loads") == derived_shares(session) == []
    session.execute("SELECT gpu.set_cost('heap_read', 'pages', 1e7)")

    def is_loading():
        plan_to_run(session, STEADY)
        return rows(session, "TABLE gpu.loads")

    wait_until(is_loading, "a load")


def test_a_long_load_holds_back_neither_vacuum_nor_an_index(make_cluster):
    with make_cluster({"pg_gpu.learn": "on"}).connect() as session:
        session.execute(f"{DOCUMENTS}; CREATE TABLE other AS SELECT generate_series(1, 9999) n")
        start_slow_load(session)
        session.execute("DELETE FROM other")
        session.execute("CREATE INDEX CONCURRENTLY ON other (n)")
        session.execute("VACUUM other")
        assert value(session, "SELECT pg_relation_size('other')") == 0
        assert rows(session, "TABLE gpu.loads") != []
        wait_until(lambda: derived_shares(session) == [1], "the load's end")
        assert assert_offloaded(session, STEADY).pages_from_heap == 0


@pytest.mark.parametrize("has_other_columns", [False, True])
def test_rows_that_change_between_a_loads_snapshots_are_exact(make_cluster, has_other_columns):
    server = make_cluster({"pg_gpu.learn": "on"})
    with server.connect() as session, server.connect() as writer:
        session.execute(DOCUMENTS)
        if has_other_columns:
            session.execute("SELECT gpu.prewarm('docs', '{id}')")
        with server.connect() as old:
            old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM docs")
            start_slow_load(session)
            writer.execute("DELETE FROM docs WHERE id % 1000 = 0")
            wait_until(lambda: derived_shares(session), "the load's end")
            for reader in old, session:
                assert_offloaded(reader, STEADY.replace("count(*)", "sum(id)"))


def test_a_load_gives_way_to_replay(make_cluster):
    primary = make_cluster({"pg_gpu.learn": "on"})
    with primary.connect() as writer:
        writer.execute(f"{DOCUMENTS}; CREATE TABLE other AS SELECT generate_series(1, 9999) n")
        standby = make_cluster({"max_standby_streaming_delay": -1}, primary=primary)
        with standby.connect() as session:
            start_slow_load(session)
            writer.execute("DELETE FROM other")
            writer.execute("VACUUM other")
            wait_for_replay(writer, session)
            assert rows(session, "TABLE gpu.loads") != []


@pytest.mark.parametrize("offload", ["auto", "always"])
def test_a_conflict_with_replay_ends_the_statement_and_not_the_session(make_cluster, offload):
    """It comes while the backend computes a parameter, in a subtransaction."""
    primary = make_cluster()
    with primary.connect() as writer:
        writer.execute(
            f"""{TICKETS}; CREATE TABLE other AS SELECT generate_series(1, 999) n;
                CREATE FUNCTION slow() RETURNS int LANGUAGE plpgsql STABLE
                AS 'BEGIN PERFORM pg_sleep(60); RETURN 1; END'"""
        )
        standby = make_cluster({"max_standby_streaming_delay": 0}, primary=primary)
        with standby.connect() as session, standby.connect() as watcher:
            session.execute("SELECT gpu.prewarm('tickets'), gpu.set_cost('native', 'nodes', 1e11)")
            session.execute(f"SELECT gpu.freeze_costs(); SET pg_gpu.offload = {offload}")
            query = "SELECT sum(CASE WHEN id < 0 THEN slow() ELSE org END) FROM tickets"
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(rows, session, query)
                sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
                wait_until(lambda: value(watcher, sleepers), "the parameter")
                writer.execute("DELETE FROM other")
                writer.execute("VACUUM (TRUNCATE off) other")
                with pytest.raises(psycopg.errors.SerializationFailure, match="canceling"):
                    running.result()
            assert value(session, "SELECT 1") == 1
