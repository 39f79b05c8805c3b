"""What pg_gpu says of itself agrees with what it did."""

import re
from collections import Counter

import pytest

from offload import counting, offloading, plan, rows, value, wait_until

pytestmark = pytest.mark.older_server

SALES = """
CREATE TABLE sales AS SELECT g AS id, g % 7 AS kind, md5(g::text) AS note
FROM generate_series(1, 200000) g;
ALTER TABLE sales ADD PRIMARY KEY (id); ANALYZE sales;
CREATE FUNCTION unmarked(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN n; END'"""
REPORT = "SELECT kind, sum(id) FROM sales GROUP BY kind"
NATIVE = "SELECT count(*) FROM sales WHERE unmarked(kind) = 1"
REASON = "scan of sales: unmarked(integer) is not declared PARALLEL SAFE"
PARTLY = "SELECT count(*) FROM sales WHERE id % 9 = 0 GROUP BY unmarked(kind)"
PART_REASON = "aggregation: unmarked(integer) is not declared PARALLEL SAFE"
READ = "SELECT sum(bytes) FROM gpu.cache WHERE column_name IN ('id', 'kind')"
SLOW_LOADING = "SELECT gpu.set_cost('heap_read', 'rows', 1e5)"


@pytest.fixture
def server(make_cluster):
    return make_cluster()


@pytest.fixture
def shop(server):
    """A session of a server whose costs stand still and favour the device."""
    with server.connect() as session:
        session.execute(SALES)
        session.execute(
            """SET max_parallel_workers_per_gather = 0;
               SELECT gpu.prewarm('sales'), gpu.set_cost('native', 'scanned_rows', 1e4),
                      gpu.freeze_costs(), gpu.reset_statements()"""
        )
        yield session


def advice(session):
    found = session.execute("SELECT * FROM gpu.advise()")
    names = [column.name for column in found.description]
    return {row[0]: dict(zip(names, row, strict=True)) for row in found}


def told(session, query):
    return [reason for _, reason in session.execute("SELECT * FROM gpu.why_not(%s)", [query])]


def explained_reason(session, query):
    return value(session, f"EXPLAIN (FORMAT JSON) {query}")[0].get("Native Reason")


def texts(session):
    return [text for (text,) in session.execute("SELECT query FROM gpu.statements")]


def counted_reasons(session):
    """Without that of short statements, which a busy machine may make slow."""
    counts = Counter()
    for (reasons,) in session.execute("SELECT native_reasons FROM gpu.statements"):
        counts.update(reasons)
    return {reason: runs for reason, runs in counts.items() if "under 2 ms" not in reason}


def test_why_not_agrees_with_each_run(shop):
    for query, is_offloaded in [
        (REPORT, True),
        (NATIVE, False),
        ("SELECT note FROM sales WHERE id = 5", False),
        ("SELECT count(*) FROM (SELECT FROM sales FOR SHARE) s", False),
        ("DELETE FROM sales WHERE kind + id < 0", True),
    ]:
        for _ in range(5):
            reasons = shop.execute("SELECT * FROM gpu.why_not(%s)", [query]).fetchall()
            with counting(shop) as stats:
                shop.execute(query)
            assert (reasons == [], stats.device_runs == 1) == (is_offloaded, is_offloaded), query


def test_why_not_tells_of_a_hedge(shop):
    query = "SELECT id FROM sales WHERE kind + id > 5 LIMIT 20000"
    [(reason,)] = rows(shop, f"SELECT reason FROM gpu.why_not('{query}')")
    assert reason.startswith("its native plan runs first")
    assert explained_reason(shop, query).startswith("its native plan runs first")


def test_explain_gives_the_reason_of_a_costly_statement(shop):
    assert explained_reason(shop, NATIVE) == REASON
    assert explained_reason(shop, PARTLY) == PART_REASON
    for query in REPORT, "SELECT * FROM sales WHERE id = 5 FOR UPDATE":
        assert explained_reason(shop, query) is None
    assert "Native Reason" not in str(rows(shop, f"EXPLAIN (COSTS off) {NATIVE}"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("SELECT gpu.evict('sales')", "the columns of sales are not cached yet"),
        ("UPDATE sales SET kind = 1 WHERE id % 10 = 0", "many pages of sales have changed"),
        ("ALTER TABLE sales SET UNLOGGED", "sales cannot be cached, since it is unlogged"),
        ("SELECT gpu.set_placement('sales', 'excluded')", "since its placement keeps it out"),
    ],
)
def test_all_three_say_why_the_cache_lacks_a_table(shop, change, words):
    shop.execute(f"SET pg_gpu.offload = off; {change}; RESET pg_gpu.offload")
    shop.execute("TABLE gpu.cache")  # Which follows the WAL.
    shop.execute(SLOW_LOADING)
    [reason] = told(shop, REPORT)
    assert words in reason
    assert explained_reason(shop, REPORT) == reason
    shop.execute(REPORT)
    assert counted_reasons(shop) == {reason: 1}


def test_why_not_knows_a_statement_that_has_always_been_short(shop):
    query = "SELECT sum(kind) FROM sales WHERE id < {}"
    assert told(shop, query.format(999999)) == []
    shop.execute("SELECT gpu.set_cost('native', 'nodes', 1)")
    for _ in range(70):
        shop.execute(query.format(2))
    [reason] = told(shop, query.format(999999))
    shop.execute(query.format(999999))
    assert value(shop, "SELECT sum(device_runs) FROM gpu.statements") == 0
    assert reason in str(rows(shop, "SELECT native_reasons FROM gpu.statements"))


def test_a_session_keeps_the_reasons_of_many_plans(shop):
    shop.execute(f"PREPARE early AS {NATIVE}; EXECUTE early")
    shop.execute(
        """SET pg_gpu.offload = always;
           DO $$ BEGIN FOR i IN 1 .. 600 LOOP
             EXECUTE format('EXPLAIN SELECT FROM sales s%s WHERE unmarked(kind) = 1', i);
           END LOOP; END $$; RESET pg_gpu.offload; SELECT gpu.reset_statements()"""
    )
    shop.execute("EXECUTE early")
    shop.execute('SELECT count(*) FROM sales "späť" WHERE unmarked(id) = 1')
    counted = counted_reasons(shop)
    assert counted.pop(REASON) == 1
    assert "späť" in str(rows(shop, "SELECT query FROM gpu.statements"))
    assert ["PARALLEL SAFE" in reason for reason in counted] == [True]


def test_each_costly_native_run_has_a_reason(shop):
    for _ in range(6):
        shop.execute(NATIVE)
    shop.execute("SELECT count(*) FROM (SELECT FROM sales FOR SHARE) s")
    shop.execute("SELECT note FROM sales WHERE id = 5; SELECT pg_sleep(0.01)")
    with shop.transaction():
        shop.execute(f"SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; {REPORT}")
    sample = "SELECT max(note) FROM sales TABLESAMPLE SYSTEM (100)"
    [of_sample] = told(shop, sample)
    shop.execute(sample)
    assert counted_reasons(shop) == {
        REASON: 6,
        of_sample: 1,
        "it locks rows, with FOR UPDATE or the like": 1,
        "the transaction is SERIALIZABLE": 1,
    }


def test_statements_are_told_apart_with_and_without_query_ids(shop):
    listed = """SELECT query, offloaded_runs, native_runs, queryid IS NULL, planid IS NULL
                FROM gpu.statements ORDER BY 1"""
    other = REPORT.replace("sum", "max")
    for has_ids, lacks_ids in ("f", "t"), ("t", "f"):
        shop.execute(f"SET compute_query_id = '{'on' if has_ids == 't' else 'off'}'")
        shop.execute("SELECT gpu.reset_statements()")
        for query in REPORT, NATIVE, other, REPORT.replace(" FROM", "\n    FROM"):
            shop.execute(query)
        assert rows(shop, listed) == [
            (NATIVE, "0", "1", lacks_ids, has_ids),
            (other, "1", "0", lacks_ids, has_ids),
            (REPORT, "2", "0", lacks_ids, has_ids),
        ]


@pytest.mark.parametrize("has_ids", ["on", "off"])
def test_each_statement_of_a_function_has_its_own_row(shop, has_ids):
    shop.execute(
        f"""SET compute_query_id = {has_ids};
            CREATE FUNCTION both_reports() RETURNS void LANGUAGE plpgsql
            AS 'BEGIN EXECUTE $${REPORT}$$; EXECUTE $${NATIVE}$$; END'"""
    )
    shop.execute("SELECT both_reports()")
    listed = "SELECT query, device_runs, offloaded_runs, native_runs FROM gpu.statements ORDER BY 1"
    assert rows(shop, listed) == [(NATIVE, "0", "0", "1"), (REPORT, "1", "1", "0")]
    # That of the call, as pg_stat_statements has it by default.
    assert value(shop, "SELECT count(DISTINCT queryid) FROM gpu.statements") == (has_ids == "on")


def test_a_native_run_replaces_the_estimates_of_earlier_savings(shop):
    saving = "SELECT offloaded_runs, saved_is_estimate, saved_ms + offloaded_ms FROM gpu.statements"
    for _ in range(2):
        shop.execute(REPORT)
    [(runs, is_estimate, predicted_ms)] = shop.execute(saving)
    assert (runs, is_estimate) == (2, True)
    assert advice(shop)["time saved"]["is_estimate"]
    shop.execute("SELECT gpu.freeze_costs(false); SET pg_gpu.learn = on; SET pg_gpu.offload = off")
    shop.execute(f"EXPLAIN ANALYZE {REPORT}")  # Whose own clock makes it slow.
    assert shop.execute(saving).fetchone()[1]

    def is_measured():  # On a busy machine, a run's time may not count.
        shop.execute(REPORT)
        return not shop.execute(saving).fetchone()[1]

    wait_until(is_measured, "a measured saving", 10)
    [(runs, _, measured_ms)] = shop.execute(saving)
    assert runs == 2
    assert 0 < measured_ms != predicted_ms
    assert not advice(shop)["time saved"]["is_estimate"]


def test_a_wild_prediction_is_not_taken_for_a_saving(shop):
    shop.execute("SELECT gpu.set_cost('native', 'transitions', 1e8)")
    predicted_ms = value(shop, f"EXPLAIN (FORMAT JSON) {REPORT}")[0]["Predicted Native Time"]
    shop.execute(REPORT)
    assert 0 < advice(shop)["time saved"]["milliseconds"] < predicted_ms / 100


def test_a_fallback_is_time_lost(shop):
    with offloading(shop, "always"):
        shop.execute("SELECT sum(id * 1e30 * 1e30) FROM sales")
    [(fallbacks, native_runs, lost_ms, saved_ms)] = shop.execute(
        "SELECT fallbacks, native_runs, lost_ms, saved_ms FROM gpu.statements"
    )
    assert (fallbacks, native_runs) == (1, 1)
    assert lost_ms > 0
    assert saved_ms == pytest.approx(-lost_ms)


def test_advice(shop):
    assert advice(shop)["time saved"]["milliseconds"] is None
    shop.execute(REPORT)
    shop.execute(NATIVE)
    found = advice(shop)
    assert found["time saved"]["finding"].startswith("1 of 2 costly runs were offloaded")
    assert (found["stays native"]["finding"], found["stays native"]["advice"]) == (NATIVE, REASON)
    assert value(shop, "SELECT cache_used = (SELECT sum(bytes) FROM gpu.cache) FROM gpu.devices")
    assert (found["memory"]["bytes"], found["memory"]["is_estimate"]) == (value(shop, READ), False)
    assert ("gpu" in found) == (value(shop, "SELECT kind FROM gpu.devices") == "host")


@pytest.mark.parametrize("offload", ["auto", "always"])
def test_advice_names_what_keeps_a_part_native(shop, offload):
    with offloading(shop, offload):
        for _ in range(3):
            shop.execute(PARTLY)
    [reason] = [row["advice"] for topic, row in advice(shop).items() if topic.endswith(" native")]
    assert reason == PART_REASON


def test_advice_judges_a_statement_by_its_latest_run(shop):
    shop.execute(REPORT)
    shop.execute(f"SELECT gpu.evict('sales'); {SLOW_LOADING}")
    shop.execute(REPORT)
    found = advice(shop)
    assert "not cached yet" in found["stays native"]["advice"]
    assert value(shop, "SELECT gpu.prewarm('sales')") > 0
    shop.execute(REPORT)
    assert "stays native" not in advice(shop)


def test_a_gpu_would_not_have_saved_a_cold_run(shop):
    shop.execute(f"SELECT gpu.evict('sales'); {SLOW_LOADING}")
    shop.execute(REPORT)
    assert value(shop, "SELECT native_runs FROM gpu.statements") == 1
    if value(shop, "SELECT kind FROM gpu.devices") == "host":
        gpu = advice(shop)["gpu"]
        assert (gpu["milliseconds"], gpu["advice"]) == (0, "A GPU would bring these runs little.")


def test_changed_pages_and_dropped_tables_need_no_memory(shop):
    shop.execute(REPORT)
    with offloading(shop, "off"):
        shop.execute("UPDATE sales SET kind = 1 WHERE id % 2 = 0")
    assert advice(shop)["memory"]["bytes"] == value(shop, READ)
    shop.execute("DROP TABLE sales")
    assert advice(shop)["memory"]["bytes"] == 0


def test_the_advised_limit_makes_room_for_the_working_set(make_cluster):
    query = "SELECT kind, max(id), max(length(note)) FROM sales WHERE note > '0' GROUP BY kind"
    small = {"pg_gpu.host_memory_limit": "4MB", "pg_gpu.host_mimic_gpu": "off"}
    cluster = make_cluster({**small, "pg_gpu.device": "host"})
    with cluster.connect() as session:
        session.execute(f"{SALES}; SELECT gpu.set_cost('native', 'scanned_rows', 1e4)")
        session.execute(SLOW_LOADING)
        for _ in range(4):
            session.execute(query)
        assert "raise pg_gpu.host_memory_limit" in told(session, query)[-1]
        memory = advice(session)["memory"]
    assert memory["is_estimate"]
    assert memory["milliseconds"] > 0
    [limit] = re.findall(r"Set pg_gpu.host_memory_limit to (\w+)", memory["advice"])
    cluster.restart({"pg_gpu.host_memory_limit": limit})
    with cluster.connect() as session, offloading(session, "always"):
        session.execute(query)
        with counting(session) as stats:
            session.execute(query)
        enough = advice(session)["memory"]
    assert (stats.device_runs, stats.pages_from_heap) == (1, 0)
    assert enough["advice"] == "A larger cache would bring nothing."
    assert memory["bytes"] == pytest.approx(enough["bytes"], rel=0.25)


def test_advice_tells_of_runs_that_did_not_fit(shop):
    shop.execute("SET pg_gpu.offload = always; SET pg_gpu.piece_size = 0")
    shop.execute(REPORT)
    assert "working memory" not in advice(shop)
    shop.execute(f"SET pg_gpu.piece_size = '64kB'; {REPORT}")
    assert "Raise pg_gpu.memory_limit" in advice(shop)["working memory"]["advice"]


def test_why_not_knows_cursors_and_copy(shop):
    reasons = "SELECT reason FROM gpu.why_not('{}')"
    cursor = reasons.format("DECLARE c CURSOR FOR SELECT id FROM sales WHERE kind = 1")
    assert rows(shop, cursor) == [("WHERE CURRENT OF could use the cursor",)]
    assert rows(shop, reasons.format(f"COPY ({REPORT}) TO STDOUT")) == []


def test_a_role_gets_advice_on_its_own_statements(shop):
    shop.execute(NATIVE)
    shop.execute("CREATE ROLE guest; SET ROLE guest")
    assert list(advice(shop)) == ["time saved"]


def test_a_role_sees_no_text_of_anothers(shop):
    shop.execute(
        f"""CREATE ROLE guest; GRANT SELECT ON sales TO guest;
            CREATE MATERIALIZED VIEW mine AS {NATIVE}; ALTER TABLE mine OWNER TO guest"""
    )
    shop.execute("SELECT 'secret'; REFRESH MATERIALIZED VIEW mine")
    shop.execute(f"SET ROLE guest; EXPLAIN ANALYZE {NATIVE}; RESET ROLE; SELECT 'secret'")
    shop.execute("SET ROLE guest")
    assert texts(shop) != []
    assert "secret" not in str(texts(shop))


def test_logins_that_share_a_role_do_not_see_each_others_texts(server, shop):
    shop.execute(
        """CREATE ROLE analysts; GRANT SELECT ON sales TO analysts;
           CREATE ROLE ann LOGIN IN ROLE analysts; CREATE ROLE ben LOGIN IN ROLE analysts"""
    )
    query = f"{NATIVE} AND note <> 'secret'"
    with server.connect(user="ann") as ann, server.connect(user="ben") as ben:
        ann.execute("SET ROLE analysts")
        ann.execute(query)
        assert texts(ann) == texts(shop) == [query]
        assert texts(ben) == [None]
        ben.execute("SET ROLE analysts")
        ben.execute(query.replace("secret", "public"))
        assert "secret" not in str((rows(ben, "TABLE gpu.statements"), advice(ben)))
        assert texts(ann) == [query]


def test_only_a_monitor_sees_texts_that_ran_as_their_owner(shop):
    shop.execute(
        f"""CREATE ROLE guest; GRANT SELECT ON sales TO guest;
            CREATE FUNCTION owned() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
            AS 'BEGIN RETURN ({NATIVE}); END'; ALTER FUNCTION owned OWNER TO guest"""
    )
    shop.execute("SELECT owned()")
    [text] = texts(shop)
    assert NATIVE in text
    shop.execute("SET ROLE guest")
    assert texts(shop) == [None]


@pytest.mark.parametrize("padding", [0, 100000])
@pytest.mark.parametrize("position", ["{0}; {1}", "{1}; {0}", "{0}; {1}; {0}"])
def test_a_text_is_that_of_its_own_statement(shop, position, padding):
    other = f"SELECT 'secret{' ' * padding}'"
    query = f"{NATIVE} AND note <> 'a;b'"
    for own in query, f"EXPLAIN ANALYZE {query}", f"CREATE TABLE made AS {query}":
        shop.execute("SELECT gpu.reset_statements()")
        shop.execute(position.format(other, own))
        assert texts(shop) == [own]
    shop.execute("SELECT gpu.reset_statements(); BEGIN")
    shop.execute(position.format(other, f"DECLARE c CURSOR FOR {query}"))
    shop.execute("FETCH ALL FROM c; COMMIT")
    [text] = texts(shop)
    assert "secret" not in str(text)


@pytest.mark.parametrize("shift", ["", "x", "xx"])
def test_a_long_text_is_cut_between_characters(shop, shift):
    query = f"{NATIVE} AND note <> '{shift}{'€' * 50000}'"
    shop.execute(query)
    [text] = texts(shop)
    assert text.endswith("€")
    assert query.startswith(text)


@pytest.mark.parametrize("explain", ["", "EXPLAIN"])
def test_why_not_passes_over_a_rules_notify(session, explain):
    session.execute("CREATE TABLE t (a int); CREATE RULE n AS ON INSERT TO t DO ALSO NOTIFY t")
    found = rows(session, f"SELECT part FROM gpu.why_not('{explain} INSERT INTO t VALUES (1)')")
    assert found == [("statement",)]


def test_derived_columns_and_backend_calls_are_named(shop):
    query = "SELECT count(*) FROM sales WHERE initcap(note) LIKE 'A%' AND gcd(id, 6) = 2"
    with offloading(shop, "always"):
        assert plan(shop, query)["Backend Computes"] == ["gcd"]
    named = "SELECT expression FROM gpu.cache WHERE encoding LIKE 'derived%'"
    assert rows(shop, named) == [("initcap(note)",)]
    shop.execute("CREATE ROLE guest; GRANT SELECT ON sales TO guest; SET ROLE guest")
    assert rows(shop, named) == [(None,)]
