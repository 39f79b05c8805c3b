"""INSERT, UPDATE, DELETE and MERGE read through a device, and write what they would natively."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from offload import counting, nodes, offloading, plan, rows, value, wait_until

pytestmark = pytest.mark.older_server

SHOP = """
CREATE TABLE customer (id int PRIMARY KEY, gone int, name varchar(12), total numeric DEFAULT 0,
                       twice numeric GENERATED ALWAYS AS (2 * total) STORED);
ALTER TABLE customer DROP gone;
INSERT INTO customer SELECT g, 'name ' || g FROM generate_series(1, 300) g;
CREATE TABLE sale AS SELECT g AS id, g * 7 % 350 AS customer, (g % 90 / 4.0)::numeric(6, 2) AS price
FROM generate_series(1, 6000) g;
CREATE TABLE archive (id int NOT NULL, gone int, customer int, price numeric(6, 2));
ALTER TABLE archive DROP gone;
CREATE TABLE numbered (n serial, customer int, total numeric);
CREATE TABLE part (id int, total numeric) PARTITION BY RANGE (id);
CREATE TABLE part_1 PARTITION OF part FOR VALUES FROM (0) TO (200);
CREATE TABLE part_2 (total numeric, id int);
ALTER TABLE part ATTACH PARTITION part_2 FOR VALUES FROM (200) TO (900);
INSERT INTO part SELECT g, 0 FROM generate_series(1, 400) g;
ANALYZE"""
TABLES = ("customer", "sale", "archive", "numbered", "part_1", "part_2")
TOTALS = "(SELECT customer, sum(price) AS total FROM sale GROUP BY 1)"
WHOLE = [
    "UPDATE sale SET price = price * 2 WHERE id % 5 = 0",
    "UPDATE sale SET price = DEFAULT WHERE price > (SELECT avg(price) FROM sale)",
    f"UPDATE customer c SET total = s.total FROM {TOTALS} s WHERE s.customer = c.id",
    f"UPDATE customer c SET name = left(to_json(s)::text, 12) FROM {TOTALS} s WHERE customer = id",
    f"""WITH s AS MATERIALIZED {TOTALS} UPDATE customer c SET total = s.total FROM s
        WHERE s.customer = c.id RETURNING c.*, s.*""",
    "UPDATE customer c SET total = (SELECT sum(price) FROM sale WHERE customer = c.id)",
    "UPDATE sale s SET price = c.id FROM customer c WHERE c.id = s.customer AND c.name LIKE '%1'",
    f"UPDATE part p SET total = s.total, id = id + 150 FROM {TOTALS} s WHERE s.customer = p.id",
    "DELETE FROM sale WHERE price < 3 RETURNING id, (SELECT count(*) FROM customer)",
    "DELETE FROM sale a USING sale b WHERE a.customer = b.customer AND a.id = b.id + 350",
    "DELETE FROM sale s WHERE NOT EXISTS (SELECT FROM customer WHERE id = s.customer)",
    f"DELETE FROM customer WHERE id IN (SELECT customer FROM {TOTALS} s WHERE total > 190)",
    "DELETE FROM part WHERE id IN (SELECT customer FROM sale WHERE price = 1)",
    f"""MERGE INTO customer c USING {TOTALS} s ON s.customer = c.id
        WHEN MATCHED AND s.total < 180 THEN DELETE WHEN MATCHED THEN UPDATE SET total = s.total
        WHEN NOT MATCHED THEN INSERT (id, total) VALUES (s.customer, s.total)""",
    """MERGE INTO part p USING sale s ON s.id = p.id WHEN MATCHED THEN UPDATE SET total = price
       WHEN NOT MATCHED AND s.id < 800 THEN INSERT VALUES (s.id, price)""",
    "UPDATE customer SET (id, total) = (SELECT count(*), sum(price) FROM sale) WHERE id = 1",
    """UPDATE customer c SET (total, name) = (SELECT price, id FROM sale WHERE id = c.id * 30)""",
    """UPDATE part p SET (id, total) = (SELECT count(*), sum(price) FROM sale WHERE customer = p.id)
       RETURNING *""",
    "INSERT INTO archive SELECT count(*), '7', NULL FROM sale GROUP BY customer",
    "INSERT INTO archive SELECT * FROM sale WHERE price > 2",
    f"INSERT INTO numbered (customer, total) SELECT * FROM {TOTALS} s ORDER BY 1",
    """INSERT INTO numbered (customer, total)
       SELECT id, (SELECT max(price) FROM sale WHERE customer = c.id) FROM customer c ORDER BY 1""",
    f"""INSERT INTO customer (id, total) SELECT * FROM {TOTALS} s
        ON CONFLICT (id) DO UPDATE SET total = excluded.total + (SELECT count(*) FROM sale)""",
]
PARTIAL = [
    f"""UPDATE customer c SET total = s.total FROM {TOTALS} s, (VALUES (7), (14)) v (id)
        WHERE s.customer = c.id AND c.id = v.id""",
    """WITH moved AS (DELETE FROM sale WHERE price > (SELECT avg(price) FROM sale) RETURNING *)
        INSERT INTO archive SELECT * FROM moved""",
    f"""WITH changed AS (UPDATE customer c SET total = s.total FROM {TOTALS} s,
        (VALUES (7), (14)) v (id) WHERE customer = c.id AND c.id = v.id) TABLE part""",
]


IN_WITH = [
    f"""WITH changed AS (UPDATE customer c SET total = s.total FROM {TOTALS} s WHERE customer = id)
        SELECT count(*), sum(total) FROM customer""",
    """WITH moved AS (DELETE FROM sale s USING customer c WHERE c.id = s.customer AND price > 9
        RETURNING s.*, c.name) SELECT name, sum(price) FROM moved GROUP BY 1""",
    f"""WITH s AS MATERIALIZED {TOTALS}, moved AS (UPDATE part p SET id = id + 150, total = s.total
        FROM s WHERE s.customer = p.id RETURNING p.*) SELECT * FROM moved JOIN s USING (total)""",
    f"""WITH s AS MATERIALIZED {TOTALS}, added AS (INSERT INTO archive SELECT id, customer, price
        FROM sale JOIN s USING (customer) WHERE price * 9 > total RETURNING id)
        SELECT count(*), sum(price) FROM added JOIN sale USING (id)""",
    """WITH added AS (INSERT INTO numbered (customer, total) SELECT customer, sum(price)
        FROM sale JOIN (VALUES (7), (14)) v (customer) USING (customer)
        WHERE id NOT IN (SELECT id FROM customer) GROUP BY 1 ORDER BY 1 RETURNING *) TABLE added""",
]


def outcome(session, statement, mode):
    """What the statement returns, says and leaves in the tables, and its effect on gpu.stats."""
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    session.execute("SELECT setval('numbered_n_seq', 1)")
    with counting(session) as stats, session.transaction(force_rollback=True):
        session.execute(f"SET LOCAL pg_gpu.offload = {mode}")
        cursor = session.execute(statement)
        returned = Counter(cursor.fetchall() if cursor.description else [])
        session.execute("RESET ROLE; SET LOCAL pg_gpu.offload = off")
        tables = [Counter(rows(session, f"TABLE {name}")) for name in TABLES]
    return (cursor.statusmessage, returned, list(notices), tables), stats


def assert_same_writes(session, statement):
    expected, _ = outcome(session, statement, "off")
    actual, stats = outcome(session, statement, "always")
    assert actual == expected
    assert not expected[0].endswith(" 0")
    assert (stats.device_runs > 0, stats.fallbacks) == (True, 0)


def native_nodes(session, statement):
    with offloading(session, "always"):
        top = plan(session, statement, "VERBOSE")
    source = next(node for node in top["Plans"] if node["Parent Relationship"] == "Outer")
    return [node["Node Type"] for node in nodes(source) if node["Node Type"] != "Custom Scan"]


@pytest.mark.parametrize("statement", WHOLE)
def test_a_device_finds_all_the_rows(session, statement):
    session.execute(SHOP)
    assert native_nodes(session, statement) == []
    assert_same_writes(session, statement)


@pytest.mark.parametrize("statement", IN_WITH)
def test_a_with_query_that_writes_has_its_joins_offloaded(session, statement):
    session.execute(SHOP)
    with offloading(session, "always"):
        top = plan(session, statement, "VERBOSE")
    [write] = [node for node in nodes(top) if node["Node Type"] == "ModifyTable"]
    assert "GpuJoin" in [node.get("Custom Plan Provider") for node in nodes(write)]
    assert_same_writes(session, statement)


def test_writes_of_one_statement_do_not_see_each_other(session):
    session.execute(f"{SHOP}; SELECT gpu.prewarm('sale')")
    statement = f"""WITH gone AS (DELETE FROM sale WHERE price > 9), late AS (DELETE FROM part
        WHERE id IN (SELECT id FROM customer WHERE total = 0))
        UPDATE customer c SET total = s.total FROM {TOTALS} s WHERE s.customer = c.id"""
    assert_same_writes(session, statement)
    assert outcome(session, statement, "always")[1].device_runs == 3


@pytest.mark.parametrize("statement", PARTIAL)
def test_a_device_runs_the_subqueries(session, statement):
    session.execute(SHOP)
    assert_same_writes(session, statement)


def test_triggers_fire_in_the_order_of_a_scan(session):
    session.execute(
        f"""{SHOP}; CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN RAISE NOTICE '% %', old, new;
                     RETURN CASE WHEN old.id % 4 > 0 THEN new END; END $$;
            CREATE TRIGGER tell BEFORE UPDATE ON part FOR EACH ROW EXECUTE FUNCTION tell();
            UPDATE part SET total = 1 WHERE id % 3 = 0; SET enable_nestloop = off"""
    )
    assert_same_writes(session, "UPDATE part SET total = total + 1 WHERE id % 7 > 0")
    assert_same_writes(session, "UPDATE part SET total = 5 WHERE id IN (SELECT id FROM customer)")


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE customer SET total = 1 FROM {TOTALS} s WHERE customer = id RETURNING id",
        """UPDATE customer SET total = 1
           FROM (SELECT customer FROM sale GROUP BY 1 ORDER BY 1 DESC) s
           WHERE customer = id RETURNING id""",
        f"""INSERT INTO customer (id) SELECT customer + 500 FROM {TOTALS} s
            ON CONFLICT DO NOTHING RETURNING id""",
        """INSERT INTO customer SELECT id FROM sale
           ON CONFLICT (id) DO UPDATE SET total = 1 RETURNING id""",
        "INSERT INTO numbered (customer) SELECT id FROM sale WHERE price > 1 RETURNING customer",
    ],
)
def test_rows_are_written_in_an_order_that_lasts(session, statement):
    session.execute(
        f"""{SHOP}; UPDATE customer SET total = 2 WHERE id % 3 = 0; SET enable_hashjoin = off;
            SET enable_mergejoin = off; SET random_page_cost = 0; SET enable_material = off"""
    )
    with offloading(session, "always"), counting(session) as stats:
        written = session.execute(statement).fetchall()
    assert (stats.device_runs, len(written) > 40, written) == (1, True, sorted(written))


def test_a_domains_check_sees_the_rows_before_it(session):
    session.execute(
        f"""{SHOP}; CREATE FUNCTION is_new(int) RETURNS bool LANGUAGE plpgsql
            AS 'BEGIN RETURN NOT EXISTS (SELECT FROM seen WHERE n = $1); END';
            CREATE DOMAIN fresh AS int CHECK (is_new(VALUE)); CREATE TABLE seen (n fresh);
            SET pg_gpu.offload = always; ALTER FUNCTION is_new SET pg_gpu.offload = off"""
    )
    with pytest.raises(psycopg.errors.CheckViolation):
        session.execute("INSERT INTO seen SELECT customer FROM sale WHERE id < 100")


@pytest.mark.parametrize(
    "statement",
    [
        """UPDATE customer SET name = set_config('my.last', id::text, true),
                               total = id + length(current_setting('my.last'))""",
        """UPDATE customer SET name = set_config('timezone', 'Asia/Tokyo', true),
           total = (SELECT max(extract(hour FROM to_timestamp(id))) FROM sale
                    WHERE id = customer.id)""",
    ],
)
def test_a_statement_that_changes_a_setting_stays_native(session, statement):
    session.execute(f"{SHOP}; SET my.last = ''")
    actual, stats = outcome(session, statement, "always")
    assert (actual, stats.device_runs) == (outcome(session, statement, "off")[0], 0)


def test_rows_with_no_columns_are_verified(session):
    session.execute(f"{SHOP}; SET pg_gpu.offload = always; SET pg_gpu.verify_sample_rate = 1")
    counts = "SELECT verified, differences FROM gpu.stats"
    verified, differences = session.execute(counts).fetchone()
    assert session.execute("CREATE TABLE bare AS SELECT FROM sale").rowcount == 6000
    assert session.execute(counts).fetchone() == (verified + 1, differences)


def test_policies_hide_and_check_rows(session, database):
    session.execute(
        f"""{SHOP}; CREATE ROLE {database}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {database};
            ALTER TABLE sale ENABLE ROW LEVEL SECURITY;
            CREATE POLICY even ON sale USING (id % 2 = 0) WITH CHECK (price < 100);
            GRANT UPDATE ON numbered_n_seq TO {database}; SET ROLE {database}"""
    )
    assert_same_writes(session, "UPDATE sale SET price = 1 WHERE 10 / (id % 2 - 1) < 0")
    session.execute("SET pg_gpu.offload = always")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        session.execute("UPDATE sale SET price = 100 WHERE id % 7 = 0")


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("UPDATE sale SET price = 1 / (id - 77)", psycopg.errors.DivisionByZero),
        (
            "UPDATE customer c SET (name, total) = (SELECT 1, 2 FROM sale WHERE customer = c.id)",
            psycopg.errors.CardinalityViolation,
        ),
        ("UPDATE customer SET name = name || name", psycopg.errors.StringDataRightTruncation),
        ("INSERT INTO archive SELECT nullif(id, 5000) FROM sale", psycopg.errors.NotNullViolation),
        (
            "MERGE INTO customer c USING sale s ON c.id = s.customer WHEN MATCHED THEN DELETE",
            psycopg.errors.CardinalityViolation,
        ),
    ],
)
def test_errors_are_postgresqls(session, statement, error):
    session.execute(f"{SHOP}; SET pg_gpu.offload = always")
    assert native_nodes(session, statement) == []
    with pytest.raises(error):
        session.execute(statement)
    assert value(session, "SELECT count(*) FROM archive") == 0


def test_a_prewarmed_target_is_not_read(session):
    session.execute(f"{SHOP}; SET pg_gpu.offload = always")
    session.execute("SELECT gpu.prewarm('part', '{ctid, id}')")
    with counting(session) as stats:
        assert session.execute("DELETE FROM part WHERE id % 4 = 0").rowcount == 100
    assert (stats.device_runs, stats.pages_from_heap) == (1, 0)


def test_a_cascade_stays_native(session):
    session.execute(
        f"""{SHOP}; DELETE FROM sale WHERE customer NOT BETWEEN 1 AND 300;
            ALTER TABLE sale ADD FOREIGN KEY (customer) REFERENCES customer ON DELETE CASCADE"""
    )
    statement = "DELETE FROM customer WHERE id % 9 = 0"
    assert_same_writes(session, statement)
    assert outcome(session, statement, "always")[1].device_runs == 1


RIVALS = [
    "UPDATE customer SET total = total + 1000 WHERE id % 2 = 0",
    "UPDATE customer SET name = 'other', id = id + 1000 WHERE id % 3 = 0",
    "DELETE FROM customer WHERE id % 5 = 0",
    "UPDATE customer SET name = 'other' WHERE id < 90; UPDATE sale SET price = 0",
]
WAITERS = [
    "UPDATE customer SET total = total + 1 WHERE name LIKE 'name%' AND total < 500",
    f"UPDATE customer c SET total = c.total + s.total FROM {TOTALS} s WHERE s.customer = c.id",
    "UPDATE customer c SET total = total + s.price FROM sale s WHERE s.id = c.id",
    "UPDATE customer c SET total = total + (SELECT sum(price) FROM sale WHERE customer = c.id)",
    "DELETE FROM customer c WHERE total < 5 AND EXISTS (SELECT FROM sale WHERE id = c.id + 5900)",
    f"""MERGE INTO customer c USING {TOTALS} s ON s.customer = c.id
        WHEN MATCHED THEN UPDATE SET total = c.total + s.total
        WHEN NOT MATCHED THEN INSERT (id, total) VALUES (s.customer, -s.total)""",
    """UPDATE customer c SET (name, total) =
       (SELECT count(*), c.total + sum(price) FROM sale WHERE customer = c.id)""",
    f"""WITH changed AS (UPDATE customer c SET total = c.total + s.total FROM {TOTALS} s
        WHERE s.customer = c.id AND name LIKE 'name%' RETURNING id) TABLE changed""",
    """WITH gone AS (DELETE FROM customer c WHERE total < 5 AND name LIKE 'name%'
       AND EXISTS (SELECT FROM sale WHERE id = c.id + 5900)) SELECT 1""",
    """WITH added AS (INSERT INTO archive VALUES (1)) UPDATE customer c SET total = total + s.price
       FROM sale s WHERE s.id = c.id""",
]


MERGE_IN_WITH = """WITH merged AS (MERGE INTO customer c USING sale s ON s.id = c.id * 2
    AND name LIKE 'name%' WHEN MATCHED THEN UPDATE SET total = total + price
    WHEN NOT MATCHED BY SOURCE THEN UPDATE SET name = 'none' RETURNING c.id) TABLE merged"""


def after_waiting(connect, rival, waiter, mode, isolation="READ COMMITTED"):
    """The table, once `waiter` has waited for `rival` to commit."""
    watcher, first, second = connect(), connect(), connect()
    watcher.execute(f"DROP TABLE IF EXISTS customer, sale, archive, numbered, part; {SHOP}")
    watcher.execute("SELECT gpu.prewarm('customer'), gpu.prewarm('sale')")
    first.execute(f"SET pg_gpu.offload = off; BEGIN; {rival}")
    second.execute(f"SET pg_gpu.offload = {mode}")
    second.execute(f"SET default_transaction_isolation = '{isolation}'")
    is_waiting = f"SELECT pg_blocking_pids({second.info.backend_pid}) <> '{{}}'"
    with counting(watcher) as stats, ThreadPoolExecutor() as pool:
        written = pool.submit(second.execute, waiter)
        wait_until(lambda: written.done() or value(watcher, is_waiting), "the statement to wait")
        assert not written.done()
        first.execute("COMMIT")
        status = written.result().statusmessage
    assert (stats.device_runs, stats.fallbacks) == (int(mode == "always"), 0)
    return status, rows(watcher, "SELECT * FROM customer ORDER BY id")


@pytest.mark.parametrize("waiter", WAITERS)
def test_changed_rows_are_checked_again(connect, waiter):
    for rival in RIVALS:
        expected = after_waiting(connect, rival, waiter, "off")
        assert after_waiting(connect, rival, waiter, "always") == expected, rival


def test_a_merge_in_a_with_query_checks_changed_rows_again(connect):
    if connect().info.server_version < 170000:
        pytest.skip("MERGE in WITH came with PostgreSQL 17")
    test_changed_rows_are_checked_again(connect, MERGE_IN_WITH)


def test_a_changed_row_fails_repeatable_read(connect):
    with pytest.raises(psycopg.errors.SerializationFailure):
        after_waiting(connect, RIVALS[0], WAITERS[1], "always", "REPEATABLE READ")


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE made AS {}",
        "CREATE UNLOGGED TABLE made AS {}",
        "CREATE MATERIALIZED VIEW made AS {}",
        "CREATE MATERIALIZED VIEW made AS {} WITH NO DATA; REFRESH MATERIALIZED VIEW made",
        "CREATE TABLE made AS {0} WITH NO DATA; INSERT INTO made {0}",
    ],
)
def test_rows_are_stored_in_batches(session, statement):
    session.execute(SHOP)
    query = """SELECT id, nullif(price, 1),
                      repeat(md5(id::text), CASE id WHEN 77 THEN 90000 ELSE 1 END)
               FROM sale ORDER BY id"""
    with offloading(session, "always"), counting(session) as stats:
        session.execute(statement.format(query))
    assert (stats.device_runs, stats.fallbacks) == (1, 0)
    # As natively, an INSERT may put a short row into a gap of an earlier page.
    stored = "TABLE made ORDER BY id" if "INSERT" in statement else "TABLE made"
    with offloading(session, "off"):
        assert rows(session, stored) == rows(session, query)


@pytest.mark.parametrize("statement", ["CREATE TABLE made AS", "INSERT INTO archive"])
def test_a_batch_takes_one_wal_record_for_a_page(session, statement):
    session.execute(SHOP)
    with offloading(session, "always"):
        before = value(session, "SELECT pg_current_wal_insert_lsn()::text")
        session.execute(f"{statement} SELECT * FROM sale")
    grown = value(session, f"SELECT pg_current_wal_insert_lsn() - '{before}'")
    assert grown < 6000 * 45  # A record for each row takes over 60 bytes.
