"""What one role's statements can teach the server, and what they cannot."""

import time

import pytest

from cache import check, make_table, warm
from offload import assert_offloaded, offloading, rows, value, wait_until

REPORT = "SELECT kind, sum(amount) FROM sales GROUP BY kind"
MODELS = "SELECT model, samples, slowdown, nanoseconds FROM gpu.cost_model"


@pytest.fixture
def server(make_cluster):
    made = make_cluster({"pg_gpu.learn": "on", "max_parallel_workers_per_gather": 0})
    made.psql(
        """CREATE ROLE analyst LOGIN; CREATE ROLE guest LOGIN;
           CREATE TABLE sales AS SELECT g AS id, g % 7 AS kind, g % 1000 AS amount
           FROM generate_series(1, 200000) g;
           GRANT SELECT ON sales TO PUBLIC; VACUUM ANALYZE sales; SELECT gpu.prewarm('sales')"""
    )
    return made


def native_ms(session, query):
    with offloading(session, "auto"):
        return value(session, f"EXPLAIN (FORMAT json) {query}")[0]["Predicted Native Time"]


def test_index_reads_of_varying_size_are_no_slowdown(server):
    with server.connect() as session:
        session.execute(
            """CREATE TABLE orders AS SELECT c, i AS amount
               FROM generate_series(1, 60) c, generate_series(1, 4000 * (1 + c % 12)) i;
               CREATE INDEX ON orders (c); ANALYZE orders; SET pg_gpu.offload = off;
               PREPARE total (int) AS SELECT sum(amount) FROM orders WHERE c = $1"""
        )
        for number in range(3000):
            session.execute(f"EXECUTE total({1 + number * number % 59})")
        assert value(session, "SELECT samples FROM gpu.cost_model WHERE model = 'native'") > 0
        # Other tests share the cores.
        assert (
            0.25 < value(session, "SELECT slowdown FROM gpu.cost_model WHERE model = 'native'") < 4
        )


def test_a_tiny_plan_that_happens_to_be_slow_teaches_the_model_nothing(server):
    samples = "SELECT samples FROM gpu.cost_model WHERE model = 'native'"
    with server.connect(user="guest") as guest:
        guest.execute("SET pg_gpu.offload = off")
        rows(guest, REPORT)
        assert value(guest, samples) == 1
        rows(guest, "SELECT md5(repeat('x', 5000000 + (random() > 1)::int))")
        assert value(guest, samples) == 1


def test_a_role_teaches_only_itself(server):
    with server.connect(user="guest") as guest, server.connect(user="analyst") as analyst:
        with server.connect() as admin:
            admin.execute("SELECT gpu.calibrate()")  # So that it does not happen in the midst.
        with offloading(analyst, "off"):
            rows(analyst, REPORT)
        before = native_ms(analyst, REPORT)
        native = f"{MODELS} WHERE model = 'native'"
        shipped = rows(guest, native)

        guest.execute("SET pg_gpu.offload = off")
        for size in range(1, 9):
            rows(
                guest,
                f"SELECT count(*) FROM sales WHERE id < 99 AND repeat('x', id * {size}0000) = ''",
            )
        wait_until(lambda: rows(guest, native)[0][3] != shipped[0][3], "a fit")
        assert native_ms(analyst, REPORT) == before
        with server.connect() as admin:
            assert rows(admin, native) == shipped


def test_a_roles_fallbacks_do_not_keep_others_native(server):
    query = "SELECT sum(amount / {}) FROM sales WHERE kind < 9"
    with server.connect(user="guest") as guest, server.connect(user="analyst") as analyst:
        assert_offloaded(analyst, query.format(1))
        guest.execute("SET pg_gpu.offload = always")
        for _ in range(3):
            with pytest.raises(Exception, match="division by zero"):
                rows(guest, query.format(0))
        guest.execute("RESET pg_gpu.offload")
        reasons = "SELECT string_agg(reason, '') FROM gpu.why_not(%s)"
        [(own,)] = guest.execute(reasons, [query.format(1)])
        [(others,)] = analyst.execute(reasons, [query.format(1)])
        assert own.startswith("the fragment keeps falling back")
        assert others is None


@pytest.mark.parametrize("wait", ["lock", "sleep", "client"])
def test_waiting_teaches_nothing(server, wait):
    query = {
        "lock": "SELECT sum(amount), pg_advisory_xact_lock_shared(1) FROM sales",
        "sleep": "SELECT sum(amount), pg_sleep(current_setting('app.seconds')::float) FROM sales",
        "client": "SELECT id, repeat('x', 50) FROM sales",
    }[wait]
    with server.connect() as session, server.connect() as blocker:
        session.execute("SET pg_gpu.offload = off; SET app.seconds = 0")
        for _ in range(4):
            rows(session, query)
        before = native_ms(session, query)
        seconds = max(before * 10 / 1000, 0.5)
        session.execute(f"SET app.seconds = {seconds}")
        for _ in range(3):
            blocker.execute("SELECT pg_advisory_lock(1)")
            session.pgconn.send_query(query.encode())
            time.sleep(seconds)
            blocker.execute("SELECT pg_advisory_unlock(1)")
            while session.pgconn.get_result() is not None:
                pass
        assert native_ms(session, query) == pytest.approx(before, rel=0.5)


def test_a_role_does_not_evict_what_another_uses(make_cluster):
    limits = {"pg_gpu.memory_limit": "16MB", "pg_gpu.host_memory_limit": "16MB"}
    server = make_cluster({**limits, "pg_gpu.max_cached_segments": 8})
    server.psql(
        "CREATE ROLE analyst LOGIN; CREATE ROLE guest LOGIN; GRANT ALL ON SCHEMA public TO PUBLIC"
    )
    query = "SELECT count(*) FROM {} WHERE note > 'a'"
    # Texts would be compressed, and then all would fit.
    notes = """CREATE TABLE {} AS
               SELECT repeat(md5(g::text), 4)::bytea AS note, repeat('x', 400) AS pad
               FROM generate_series(1, {}) g"""
    with server.connect(user="guest") as guest, server.connect(user="analyst") as analyst:
        analyst.execute(notes.format("used", 50_000))
        warm(analyst, "used", query)
        guest.execute(notes.format("large", 250_000))
        guest.execute("SELECT gpu.prewarm('large', '{note}')")
        for _ in range(5):
            check(guest, "large", query)
        for number in range(10):
            make_table(guest, f"small_{number}")
            check(guest, f"small_{number}")
        assert check(analyst, "used", query).pages_from_heap == 0


def test_a_role_does_not_evict_anothers_derived_columns(server):
    server.psql(
        """CREATE TABLE docs AS SELECT jsonb_build_object('k' || g, 1) AS doc
           FROM generate_series(1, 70) g; GRANT SELECT ON docs TO PUBLIC; ANALYZE docs"""
    )
    query = "SELECT count(doc ->> 'k{}') FROM docs"
    with server.connect(user="guest") as guest, server.connect(user="analyst") as analyst:
        assert_offloaded(analyst, query.format(0))
        for key in range(1, 71):
            assert_offloaded(guest, query.format(key))
        assert assert_offloaded(analyst, query.format(0)).pages_from_heap == 0
