"""What the server learns of costs, and keeps."""

import os
import signal

import psycopg
import pytest

from offload import (
    assert_offloaded,
    counting,
    freeze,
    nodes,
    offloading,
    plan,
    rows,
    value,
    wait_until,
)

REPORT = "SELECT kind, sum(amount) FROM sales GROUP BY kind ORDER BY kind"
WEIGHTS = "SELECT jsonb_object_agg(model, nanoseconds) FROM gpu.cost_model"


@pytest.fixture
def server(make_cluster):
    return make_cluster({"pg_gpu.learn": "on", "pg_gpu.host_optimize": "on"})


@pytest.fixture
def sales(server):
    with server.connect() as session:
        session.execute(
            "CREATE TABLE sales AS SELECT g AS id, g % 7 AS kind, (g % 1000)::numeric AS amount,"
            " g % 100 AS a, g % 100 AS b, g % 100 AS c FROM generate_series(1, 400000) g"
        )
        session.execute("VACUUM ANALYZE sales")
        session.execute("SELECT gpu.prewarm('sales')")
        yield session


def predicted(session, query):
    [whole] = value(session, f"EXPLAIN (FORMAT json) {query}")
    return whole["Predicted Native Time"], whole["Predicted Device Time"]


def runs_on_device(session, query):
    before = value(session, "SELECT device_runs FROM gpu.stats")
    rows(session, query)
    return value(session, "SELECT device_runs FROM gpu.stats") > before


def samples(session, model):
    return value(session, f"SELECT samples FROM gpu.cost_model WHERE model = '{model}'")


def test_both_predictions_are_shown_and_cost_is_a_reason(sales):
    native, device = predicted(sales, REPORT)
    assert native > device > 0
    sales.execute("SELECT gpu.set_cost('scan', 'rows', 1e4), gpu.freeze_costs()")
    native, device = predicted(sales, REPORT)
    assert device > native
    assert not any("Custom Plan Provider" in node for node in nodes(plan(sales, REPORT)))
    [(part, reason)] = sales.execute("SELECT * FROM gpu.why_not(%s)", [REPORT])
    assert (part, reason.split(":")[0]) == ("statement", "its native plan is cheaper")
    assert "Predicted" not in str(rows(sales, f"EXPLAIN (COSTS off) {REPORT}"))


def test_a_wrong_belief_about_the_device_is_corrected_by_a_trial(sales):
    assert_offloaded(sales, REPORT, ordered=True)
    sales.execute("SELECT gpu.reset_costs(), gpu.set_cost('scan', 'rows', 1e4)")
    sales.execute(f"PREPARE report AS {REPORT}")
    assert not runs_on_device(sales, "EXECUTE report")
    wait_until(lambda: all(runs_on_device(sales, "EXECUTE report") for _ in range(3)), "a trial")
    native, device = predicted(sales, REPORT)
    assert native > device


def test_a_native_plan_that_is_far_slower_than_its_cost_is_replaced(sales):
    query = "SELECT id FROM sales WHERE amount + 1 > 0 AND (amount * 2 < 0 OR a > b) LIMIT 1"
    assert not runs_on_device(sales, query)
    wait_until(lambda: runs_on_device(sales, query), "the device")


def test_the_native_plan_takes_over_from_a_late_device(sales):
    assert_offloaded(sales, REPORT, ordered=True)
    expected = rows(sales, REPORT)
    engine = value(sales, "SELECT engine_pid FROM gpu.devices")
    sales.execute("SELECT gpu.reset_costs(), gpu.set_cost('scan', 'rows', 1e-9)")
    assert runs_on_device(sales, REPORT)
    freeze(engine)
    try:
        top = plan(sales, REPORT)
    finally:
        os.kill(engine, signal.SIGCONT)
    assert top["Native By Choice"] == "the device missed its deadline"
    assert rows(sales, REPORT) == expected


def test_counted_and_sampled_rows_correct_later_plans(sales):
    sales.execute("CREATE TABLE few AS SELECT g AS id FROM generate_series(1, 9) g; ANALYZE few")
    sales.execute("SELECT gpu.prewarm('few')")
    correlated = "a < 10 AND b < 10 AND c < 10"
    chosen = f"SELECT id FROM sales WHERE {correlated}"
    counted = f"SELECT sum(amount) FROM sales JOIN ({chosen}) AS chosen USING (id)"
    sampled = f"SELECT sum(amount) FROM sales JOIN few ON few.id = kind WHERE {correlated}"
    for query in counted, sampled:

        def estimate(query=query):
            filtered = [node for node in nodes(plan(sales, query, "COSTS")) if "Filter" in node]
            return filtered[0]["Plan Rows"]

        assert estimate() < 1000
        wait_until(lambda query=query: rows(sales, query) and estimate() > 1000, "the feedback", 15)
        assert 35000 < estimate() < 45000


def test_days_are_taken_for_fewer_groups_than_their_times(session):
    session.execute(
        "CREATE TABLE visits AS SELECT timestamp '2020-01-01' + g * interval '1 min' AS at"
        " FROM generate_series(1, 20000) g; ANALYZE visits"
    )

    def groups(unit):
        query = f"SELECT date_trunc('{unit}', at), count(*) FROM visits GROUP BY 1"
        assert_offloaded(session, query)
        return plan(session, query, "COSTS")["Plan Rows"]

    assert (groups("day"), groups("minute")) == (100, 20000)


def test_models_learn_survive_a_restart_and_are_relearned_if_damaged(server, request):
    server.wait_for_engine()
    with server.connect() as idle:
        shipped = value(idle, WEIGHTS)
    sales = request.getfixturevalue("sales")
    assert value(sales, "SELECT gpu.calibrate()") >= 5
    with offloading(sales, "off"):
        rows(sales, REPORT)
    assert min(samples(sales, model) for model in ("scan", "join", "sort", "native")) > 0
    wait_until(lambda: value(sales, WEIGHTS)["native"] != shipped["native"], "a fit")
    sales.execute("SELECT gpu.freeze_costs()")
    learned = value(sales, WEIGHTS)
    assert learned["sort"] != shipped["sort"]
    before = samples(sales, "scan")
    with offloading(sales, "always"), counting(sales) as stats:
        rows(sales, REPORT)
    assert (stats.device_runs, samples(sales, "scan")) == (1, before)

    def weights_after_start():
        server.start()
        server.wait_for_engine()
        with server.connect() as session:
            found = value(session, WEIGHTS)
        server.stop()
        return found

    server.stop()
    assert weights_after_start() == learned
    file = server.data / "pg_gpu_costs"
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert weights_after_start() == shipped
    assert "will learn its costs anew" in server.log()


def test_only_a_privileged_role_changes_the_models(session, connect):
    session.execute("DROP ROLE IF EXISTS cost_reader; CREATE ROLE cost_reader LOGIN")
    reader = connect("cost_reader")
    assert value(reader, "SELECT count(*) FROM gpu.cost_model") > 10
    for call in "calibrate()", "freeze_costs()", "reset_costs()", "set_cost('scan', 'rows', 1)":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute(f"SELECT gpu.{call}")
    for arguments in "'scan', 'bytes', 1", "'scan', 'rows', 0", "'scan', 'rows', 'NaN'":
        with pytest.raises(psycopg.errors.InvalidParameterValue):
            session.execute(f"SELECT gpu.set_cost({arguments})")


def test_observing_a_plan_walks_each_subquery_once(session):
    """Each partition calls the next subquery, so there are 60^4 paths to the last one's scans."""
    session.execute("CREATE TABLE p (k int, v int) PARTITION BY LIST (k)")
    for i in range(60):
        session.execute(f"CREATE TABLE p{i} PARTITION OF p FOR VALUES IN ({i})")
    query = "SELECT max(v) FROM p p3 WHERE k = p2.k"
    for level in 2, 1:
        query = f"SELECT max(v) FROM p p{level} WHERE k = p{level - 1}.k AND v >= ({query})"
    session.execute("SET statement_timeout = '5s'; SET jit = off")
    session.execute(f"PREPARE nested AS SELECT count(*) FROM p p0 WHERE v >= ({query})")
    assert value(session, "EXECUTE nested") == 0


def test_observing_a_cursor_survives_the_drop_of_a_pruned_partition(session):
    session.execute(
        """CREATE TABLE r (at date, v int) PARTITION BY RANGE (at);
           CREATE TABLE old PARTITION OF r FOR VALUES FROM (MINVALUE) TO ('2001-01-01');
           CREATE TABLE new PARTITION OF r FOR VALUES FROM ('2001-01-01') TO (MAXVALUE);
           INSERT INTO r SELECT current_date, g FROM generate_series(1, 20000) g; ANALYZE r;
           SET pg_gpu.offload = off"""
    )
    session.execute("BEGIN; DECLARE c CURSOR FOR SELECT sum(v) FROM r WHERE at >= current_date - 1")
    session.execute("DROP TABLE old")
    assert value(session, "FETCH ALL c") == 200010000
