"""What pg_gpu says of itself agrees with what it did."""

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


@pytest.fixture
def shop(make_cluster):
    """A server of its own, whose costs stand still and favour the device."""
    with make_cluster().connect() as session:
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


def test_each_costly_native_run_has_a_reason(shop):
    for _ in range(6):
        shop.execute(NATIVE)
    shop.execute("SELECT count(*) FROM (SELECT FROM sales FOR SHARE) s")
    shop.execute("SELECT note FROM sales WHERE id = 5; SELECT pg_sleep(0.01)")
    with shop.transaction():
        shop.execute(f"SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; {REPORT}")
    reasons = value(shop, "SELECT native_reasons FROM gpu.statements")
    reasons.pop("its reading was expected to take under 2 ms", None)  # On a busy machine.
    assert reasons == {
        REASON: 6,
        "it locks rows, with FOR UPDATE or the like": 1,
        "the transaction is SERIALIZABLE": 1,
    }


def test_a_saving_is_estimated_until_the_native_plan_has_run(shop):
    saving = "SELECT saved_ms > 0, saved_is_estimate FROM gpu.statements"
    shop.execute(REPORT)
    assert rows(shop, saving) == [("t", "t")]
    shop.execute("SELECT gpu.freeze_costs(false); SET pg_gpu.learn = on")

    def is_measured():
        with offloading(shop, "off"):  # On a busy machine, a run's time may not count.
            shop.execute(f"{REPORT}; SELECT gpu.reset_statements()")
        with offloading(shop, "always"):
            shop.execute(REPORT)
        return not value(shop, "SELECT saved_is_estimate FROM gpu.statements")

    wait_until(is_measured, "a measured saving", 10)
    assert value(shop, "SELECT device_runs FROM gpu.statements") == 1


def test_advice(shop):
    assert advice(shop)["time saved"]["milliseconds"] is None
    shop.execute(REPORT)
    shop.execute(NATIVE)
    found = advice(shop)
    assert found["time saved"]["finding"].startswith("1 of 2 costly runs were offloaded")
    assert (found["stays native"]["finding"], found["stays native"]["advice"]) == (NATIVE, REASON)
    cached = value(shop, "SELECT sum(bytes) FROM gpu.cache")
    assert found["memory"]["bytes"] == value(shop, "SELECT cache_used FROM gpu.devices") == cached
    assert ("gpu" in found) == (value(shop, "SELECT kind FROM gpu.devices") == "host")


def test_advice_names_what_keeps_a_part_native(shop):
    for _ in range(3):
        shop.execute("SELECT count(*) FROM sales WHERE id % 9 = 0 GROUP BY unmarked(kind)")
    [reason] = [row["advice"] for topic, row in advice(shop).items() if topic.endswith(" native")]
    assert reason == "aggregation: unmarked(integer) is not declared PARALLEL SAFE"


def test_changed_pages_need_no_more_memory(shop):
    shop.execute(f"{REPORT}; UPDATE sales SET kind = 1")
    assert advice(shop)["memory"]["bytes"] == value(shop, "SELECT cache_used FROM gpu.devices")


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
    texts = rows(shop, "SELECT query FROM gpu.read_workload()")
    assert texts != []
    assert "secret" not in str(texts)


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
