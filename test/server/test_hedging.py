"""Under `auto`, a native plan that may end early gets a head start before the device runs."""

import psycopg
import pytest

from offload import counting, offloading, plan, rows, value, wait_until

pytestmark = pytest.mark.older_server

LATEST = "SELECT id, note FROM sales WHERE amount * kind > {} ORDER BY id DESC LIMIT 10"
OFTEN = LATEST.format(3)
RUNNING_TOTAL = "SELECT id, sum(amount) OVER (ORDER BY id) FROM sales"
WON = "the native plan was tried first, and was quick"
LEAKS = "resource was not closed", "leak", "still referenced"


@pytest.fixture(autouse=True)
def sales(cluster, session):
    """With weights that make the choice certain: the native plan is predicted to be slow."""
    session.execute(
        "CREATE TABLE sales AS SELECT g AS id, g % 7 AS kind, (g % 1000)::numeric AS amount,"
        " md5(g::text) AS note FROM generate_series(1, 400000) g"
    )
    session.execute("ALTER TABLE sales ADD PRIMARY KEY (id)")
    session.execute("VACUUM ANALYZE sales")
    session.execute("SELECT gpu.prewarm('sales')")
    session.execute("SELECT gpu.reset_costs(), gpu.freeze_costs()")
    session.execute("SELECT gpu.set_cost('native', 'nodes', 1e11)")
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    yield
    with cluster.connect() as other:
        other.execute("SELECT gpu.reset_costs(), gpu.freeze_costs(false)")
    assert [notice for notice in notices if any(leak in notice for leak in LEAKS)] == []


def hedge_for(session, ms):
    session.execute("SELECT gpu.set_cost('hand_back', 'calls', %s)", [ms * 1e6])


def long_hedge(session):
    hedge_for(session, 20_000)


def short_hedge(session):
    hedge_for(session, 0.001)
    for model, weights in session.execute("SELECT model, nanoseconds FROM gpu.cost_model"):
        for feature in weights if model != "native" else []:
            session.execute("SELECT gpu.set_cost(%s, %s, 1e-3)", [model, feature])


def natively(session, query):
    with offloading(session, "off"):
        return rows(session, query)


def test_a_quick_native_plan_answers(session):
    long_hedge(session)
    top = plan(session, OFTEN)
    assert top["Native By Choice"] == WON
    assert top["Plans"][0]["Actual Rows"] == 10
    with counting(session) as stats:
        assert rows(session, OFTEN) == natively(session, OFTEN)
    assert (stats.device_runs, stats.fallbacks) == (0, 0)


@pytest.mark.parametrize("threshold", [5990, 10**9])
def test_a_slow_one_is_given_up_for_the_device(session, threshold):
    short_hedge(session)
    query = f"SELECT id, note FROM sales WHERE amount * kind > {threshold} ORDER BY id LIMIT 500"
    expected = natively(session, query)
    with session.transaction(), counting(session) as stats:
        for _ in range(20):
            assert rows(session, query) == expected
    assert (stats.device_runs, stats.fallbacks) == (20, 0)
    assert plan(session, query)["Hedge Time"] > 0


def test_a_scan_that_is_sure_to_be_long_gets_none(session):
    short_hedge(session)
    top = plan(session, "SELECT kind, sum(amount) FROM sales GROUP BY kind")
    assert top["Device"] != "none"
    assert "Hedge Time" not in top


@pytest.mark.parametrize("kind", ["NO SCROLL", "NO SCROLL CURSOR WITH HOLD"])
def test_a_cursor_goes_on_from_the_rows_that_were_held(session, kind):
    long_hedge(session)
    session.execute("SET work_mem = '64kB'")
    declaration = kind if "CURSOR" in kind else f"{kind} CURSOR"
    with counting(session) as stats, session.transaction():
        session.execute(f"DECLARE totals {declaration} FOR {RUNNING_TOTAL}")
        with session.transaction():
            fetched = rows(session, "FETCH 5000 totals")
            raise psycopg.Rollback
        hedges = "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'pg_gpu hedge'"
        assert value(session, hedges) == 1
        with session.transaction():
            fetched += rows(session, "FETCH 7 totals")
        if "HOLD" not in kind:
            fetched += rows(session, "FETCH ALL totals")
    if "HOLD" in kind:
        fetched += rows(session, "FETCH ALL totals")
    assert fetched == natively(session, RUNNING_TOTAL)
    assert stats.device_runs == 0


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK", "CLOSE totals; COMMIT", "SELECT 1 / 0"])
def test_an_abandoned_cursor_lets_go_of_everything(session, end):
    long_hedge(session)
    session.execute(f"BEGIN; DECLARE totals NO SCROLL CURSOR FOR {RUNNING_TOTAL}")
    assert len(rows(session, "FETCH 10 totals")) == 10
    try:
        session.execute(end)
    except psycopg.errors.DivisionByZero:
        session.execute("ROLLBACK")
    session.execute("DROP TABLE sales")


def test_select_into_reads_one_row(session):
    session.execute(
        """CREATE FUNCTION first_over(threshold numeric) RETURNS int LANGUAGE plpgsql AS $$
           DECLARE found_id int;
           BEGIN
             SELECT id INTO found_id FROM sales WHERE amount * kind > threshold ORDER BY id;
             RETURN found_id;
           END $$"""
    )
    for choose, threshold, device_runs in (long_hedge, 3, 0), (short_hedge, 10**9, 1):
        choose(session)
        query = f"SELECT first_over({threshold})"
        with counting(session) as stats:
            answer = rows(session, query)
        assert answer == natively(session, query)
        assert stats.device_runs == device_runs


def test_a_loop_that_always_reads_to_the_end_moves_to_the_device(session):
    hedge_for(session, 5)
    session.execute("SELECT gpu.freeze_costs(false)")
    session.execute(
        """CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql AS $$
           DECLARE sale record; total bigint := 0;
           BEGIN
             FOR sale IN SELECT id FROM sales WHERE amount * kind > 5900 OR id < 100 LOOP
               total := total + sale.id;
             END LOOP;
             RETURN total;
           END $$"""
    )
    expected = natively(session, "SELECT total()")

    def runs_on_device():
        with counting(session) as stats:
            assert rows(session, "SELECT total()") == expected
        return stats.device_runs

    wait_until(runs_on_device, "a run on the device")


def test_an_error_comes_with_the_row_that_has_it(session):
    long_hedge(session)
    query = "SELECT id, sum(100 / (id - 25)) OVER (ORDER BY id) FROM sales"
    session.execute(f"BEGIN; DECLARE totals NO SCROLL CURSOR FOR {query}")
    assert len(rows(session, "FETCH 10 totals")) == 10
    with pytest.raises(psycopg.errors.DivisionByZero):
        rows(session, "FETCH 20 totals")
    session.execute("ROLLBACK")
    with pytest.raises(psycopg.errors.DivisionByZero):
        rows(session, "SELECT id FROM sales WHERE 100 / (id - 5) < 0 ORDER BY id LIMIT 10")


@pytest.mark.parametrize(("choose", "device_runs"), [(long_hedge, 0), (short_hedge, 1)])
def test_each_notice_comes_once(session, choose, device_runs):
    session.execute(
        """CREATE FUNCTION loud(n int) RETURNS int STABLE LANGUAGE plpgsql
           AS $$ BEGIN RAISE NOTICE 'row %', n; RETURN n; END $$"""
    )
    query = """SELECT loud(id) FROM
               (SELECT id FROM sales WHERE id < 4 OR amount * kind < 0 ORDER BY id LIMIT 50) few"""
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    choose(session)
    with counting(session) as stats:
        assert rows(session, query) == [("1",), ("2",), ("3",)]
    assert notices == ["row 1", "row 2", "row 3"]
    assert stats.device_runs == device_runs


def test_a_function_that_catches_the_hedges_cancel_does_not_change_the_answer(session):
    session.execute(
        """CREATE FUNCTION patient(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$
           BEGIN
             PERFORM pg_sleep(0.1);
             RETURN n;
           EXCEPTION WHEN query_canceled THEN RETURN -1;
           END $$"""
    )
    short_hedge(session)
    hedge_for(session, 30)  # By then the function has begun.
    query = "SELECT patient(id) FROM (SELECT id FROM sales ORDER BY id LIMIT 2) first"
    assert plan(session, query)["Hedge Time"] > 0
    assert rows(session, query) == [("1",), ("2",)]


def test_a_timeout_ends_the_statement_and_not_only_its_hedge(session):
    long_hedge(session)
    session.execute("SET statement_timeout = 200")
    with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
        rows(session, "SELECT a.id FROM sales a, sales b WHERE a.amount * b.kind < 0 LIMIT 1")


def test_a_privilege_that_was_revoked_after_the_cursor_opened_is_not_missed(connect, session):
    long_hedge(session)
    session.execute("CREATE ROLE hedging_reader; GRANT SELECT ON sales TO hedging_reader")
    try:
        session.execute("BEGIN; SET LOCAL ROLE hedging_reader")
        session.execute(f"DECLARE totals NO SCROLL CURSOR FOR {RUNNING_TOTAL}")
        connect().execute("REVOKE SELECT ON sales FROM hedging_reader")
        session.execute("SELECT FROM pg_description LIMIT 1")  # Takes note of that.
        assert len(rows(session, "FETCH 10 totals")) == 10
    finally:
        session.execute("ROLLBACK")
        session.execute("DROP OWNED BY hedging_reader; DROP ROLE hedging_reader")


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT nextval('numbers') FROM sales WHERE amount * kind > 3 ORDER BY id DESC LIMIT 10",
        f"INSERT INTO copied {OFTEN}",
    ],
)
def test_what_must_not_run_twice_stays_native(session, statement):
    session.execute("CREATE SEQUENCE numbers; CREATE TABLE copied (id int, note text)")
    short_hedge(session)
    with counting(session) as stats:
        assert session.execute(statement).rowcount == 10
    assert stats.device_runs == 0
    assert value(session, "SELECT nextval('numbers')") == (11 if "nextval" in statement else 1)
