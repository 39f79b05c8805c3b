"""What PostgreSQL 19 has added, and a device could get wrong without any error."""

import psycopg
import pytest

from cache import begin_snapshot, check, check_cached, make_table, warm
from offload import (
    assert_offloaded,
    assert_same_answer,
    counting,
    nodes,
    offloading,
    plan,
    rows,
    value,
)
from scratch import pg_config

pytestmark = pytest.mark.skipif(
    pg_config("--version").split()[1] < "19", reason="needs PostgreSQL 19"
)


@pytest.fixture
def sales(session):
    session.execute(
        """CREATE TABLE shops (id int PRIMARY KEY, town int NOT NULL);
           CREATE TABLE towns (id int PRIMARY KEY, land int NOT NULL);
           CREATE TABLE lands (id int PRIMARY KEY, name text);
           CREATE TABLE sales (id int NOT NULL, shop int NOT NULL, amount int, note text);
           INSERT INTO shops SELECT g, g % 20 FROM generate_series(0, 99) g;
           INSERT INTO towns SELECT g, g % 5 FROM generate_series(0, 19) g;
           INSERT INTO lands SELECT g, 'land ' || g FROM generate_series(0, 4) g;
           INSERT INTO sales SELECT g, g % 110, nullif(g % 3, 0) * g, 'a "' || g % 7
             FROM generate_series(1, 20000) g;
           ANALYZE"""
    )
    return session


@pytest.mark.parametrize(
    "call",
    [
        "lag(amount)",
        "lead(amount, 2, 0)",
        "first_value(amount)",
        "last_value(amount)",
        "nth_value(amount, 2)",
    ],
)
def test_ignore_nulls_stays_native(sales, call):
    query = f"SELECT id, {call} {{}} NULLS OVER (PARTITION BY shop ORDER BY id) FROM sales"
    ignoring, respecting = query.format("IGNORE"), query.format("RESPECT")
    for _ in range(3):  # Neither may get the plan that is kept for the other.
        assert_offloaded(sales, respecting)
        assert_same_answer(sales, ignoring)
    assert sorted(rows(sales, ignoring), key=str) != sorted(rows(sales, respecting), key=str)
    reasons = sales.execute("SELECT * FROM gpu.why_not(%s)", [ignoring]).fetchall()
    assert "IGNORE NULLS" in str(reasons)


@pytest.mark.parametrize("call", ["rank() IGNORE", "row_number() RESPECT", "ntile(2) RESPECT"])
def test_a_treatment_of_nulls_that_is_an_error(sales, call):
    def outcome(mode):
        with offloading(sales, mode):
            try:
                return rows(sales, f"SELECT {call} NULLS OVER (ORDER BY id) FROM sales ORDER BY 1")
            except psycopg.Error as error:
                return error.diag.message_primary

    assert outcome("always") == outcome("off")


BY_LAND = """SELECT name, sum(amount), avg(amount), count(amount)
             FROM sales JOIN shops ON shop = shops.id JOIN towns ON town = towns.id
               JOIN lands ON land = lands.id
             WHERE sales.id > {} GROUP BY name"""


def test_eager_aggregation(sales):
    sales.execute("SET max_parallel_workers_per_gather = 0")
    with offloading(sales, "off"):
        native = plan(sales, BY_LAND.format(0))
    assert any(node.get("Partial Mode") == "Partial" for node in nodes(native))
    for least in range(5):  # The later ones follow the join order of the first.
        assert_offloaded(sales, BY_LAND.format(least))
    assert value(sales, "SHOW enable_eager_aggregate") == "on"


def test_eager_aggregation_in_a_fallback(sales):
    """No fragment runs at this level of isolation."""
    sales.execute("SET default_transaction_isolation = serializable")
    for least in range(5):
        assert assert_same_answer(sales, BY_LAND.format(least)).fallbacks == 1


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(id) FROM sales WHERE shop NOT IN (SELECT id FROM shops)",
        "SELECT count(*) FROM sales WHERE amount NOT IN (SELECT id FROM shops)",
        "SELECT count(*) FROM shops WHERE id NOT IN (SELECT amount FROM sales)",
        "SELECT count(*) FROM sales LEFT JOIN shops ON shop = shops.id WHERE town IS NULL",
        "SELECT sum(town) FROM shops WHERE id IN (SELECT shop FROM sales WHERE amount > 39900)",
        "SELECT coalesce(town, -1), count(town) FROM sales LEFT JOIN shops"
        " ON shop IS NOT DISTINCT FROM shops.id GROUP BY 1",
        "SELECT json_array(SELECT id FROM shops WHERE id < 0)::text, count(*) FROM sales",
        "SELECT corr(0.1, amount), regr_r2(0.1, amount), regr_slope(amount, 0.1) FROM sales",
    ],
)
def test_what_the_planner_now_simplifies(sales, query):
    assert_offloaded(sales, query)


def test_oid8_is_unsigned(session):
    session.execute(
        """CREATE TABLE t AS SELECT (g % 9 * 2000000000000000000::numeric)::text::oid8 AS k
           FROM generate_series(1, 1000) g"""
    )
    assert_same_answer(session, "SELECT k, count(*) FROM t GROUP BY k ORDER BY k", ordered=True)
    assert_same_answer(session, "SELECT min(k), max(k), count(*) FROM t WHERE k > '5'")


@pytest.mark.parametrize("options", ["FORMAT json", "FORMAT json, FORCE_ARRAY"])
def test_copy_as_json(sales, options):
    statement = f"COPY (SELECT * FROM sales ORDER BY id) TO STDOUT ({options})"

    def copied(mode):
        with (
            offloading(sales, mode),
            counting(sales) as stats,
            sales.cursor() as cursor,
            cursor.copy(statement) as copy,
        ):
            messages = [bytes(message) for message in copy]
        assert stats.device_runs == (mode == "always")
        return messages

    assert copied("always") == copied("off")


@pytest.mark.parametrize("lock", ["", "FOR UPDATE"])
def test_on_conflict_do_select(sales, lock):
    statement = f"""INSERT INTO shops SELECT shop, count(*) FROM sales GROUP BY shop
                    ON CONFLICT (id) DO SELECT {lock} WHERE shops.town > 3 RETURNING *"""

    def returned(mode):
        with (
            offloading(sales, mode),
            counting(sales) as stats,
            sales.transaction(force_rollback=True),
        ):
            found = sorted(rows(sales, statement))
        assert stats.device_runs == (mode == "always")
        return found

    assert returned("always") == returned("off")


@pytest.mark.parametrize(
    "command", ["REPACK t", "REPACK t USING INDEX t_pkey", "REPACK (CONCURRENTLY) t"]
)
def test_repack(session, connect, command):
    make_table(session)
    session.execute("ALTER TABLE t ADD PRIMARY KEY (id); DELETE FROM t WHERE id % 3 = 0")
    warm(session)
    earlier = connect()
    begin_snapshot(earlier)
    session.execute(command)
    warm(session)
    check(earlier)  # To which the table is empty after CONCURRENTLY.
    session.execute("UPDATE t SET v = -v WHERE id = 7")
    check(session)
    check(earlier)


def test_a_scan_that_sets_the_visibility_map_leaves_the_cache_alone(session):
    session.execute("CREATE EXTENSION pg_visibility")
    make_table(session, fillfactor=100)
    all_visible = "SELECT all_visible FROM pg_visibility_map_summary('t')"
    with offloading(session, "always"):
        session.execute("SELECT count(*), sum(id), sum(v) FROM t")
    assert value(session, all_visible) == 0
    check_cached(session)
    assert value(session, all_visible) > 0
    check_cached(session)
    session.execute("DELETE FROM t WHERE id = 7")
    check(session)


@pytest.mark.parametrize(
    "setting",
    [
        "advice = 'JOIN_ORDER(lands towns shops sales) MERGE_JOIN_PLAIN(sales)'",
        "always_store_advice_details = on",
    ],
)
def test_plan_advice(sales, setting):
    sales.execute(f"LOAD 'pg_plan_advice'; SET pg_plan_advice.{setting}")
    for least in range(3):
        assert_offloaded(sales, BY_LAND.format(least))
    assert_offloaded(sales, "SELECT md5(note), random() < 2 FROM sales JOIN shops ON shop = town")
    for mode in "off", "auto", "always":
        with offloading(sales, mode):
            shown = rows(sales, f"EXPLAIN (PLAN_ADVICE) {BY_LAND.format(0)}")
        assert "Generated Plan Advice" in str(shown)


def test_stashed_advice_holds_for_a_join_that_was_offloaded(sales):
    sales.execute("LOAD 'pg_plan_advice'; LOAD 'pg_stash_advice'; CREATE EXTENSION pg_stash_advice")
    query = BY_LAND.format(0)
    sales.execute("SET compute_query_id = on")
    assert_offloaded(sales, query)
    identifier = value(sales, f"EXPLAIN (VERBOSE, FORMAT JSON) {query}")[0]["Query Identifier"]
    sales.execute(
        f"""SELECT pg_create_advice_stash('own');
            SELECT pg_set_stashed_advice('own', {identifier},
                                         'JOIN_ORDER(lands sales towns shops)');
            SET pg_stash_advice.stash_name = own"""
    )

    def feedback(mode):
        with offloading(sales, mode):
            return [line for (line,) in rows(sales, f"EXPLAIN {query}") if "JOIN_ORDER" in line]

    assert feedback("always") == feedback("off") != []
