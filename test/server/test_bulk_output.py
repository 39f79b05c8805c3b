"""A large result goes to the client from its columns, in the very bytes that PostgreSQL sends."""

import psycopg
import pytest

from offload import assert_offloaded, counting, offloading

pytestmark = pytest.mark.older_server

QUERY = "SELECT * FROM mixed ORDER BY id DESC"


@pytest.fixture
def mixed(session):
    session.execute(
        r"""CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE DOMAIN code AS varchar(9);
        CREATE TABLE mixed AS SELECT g AS id, nullif(g % 3, 0) = 1 AS flag,
            (g % 200 - 99)::int2 AS small,
            (ARRAY[-9223372036854775807 - 1, 0, 9223372036854775807, NULL])[1 + g % 4] AS big,
            (ARRAY['0', '-0.05', '0.000', '12.50', 'NaN', 'Infinity', '-Infinity', NULL, '1e19',
                   '-9999999999999999999.999', '100000000000000000000000.0000000001']::numeric[]
            )[1 + g % 11] AS amount,
            (g / 7.0 / 1e22)::numeric(30, 30) AS tiny,
            (ARRAY['0001-01-01', '9999-12-31', '10000-01-01', '0001-12-31 BC', 'infinity', NULL,
                   '2024-02-29']::date[])[1 + g % 7] AS day,
            (ARRAY['', 'é', 'a  ', NULL, 'abcd'])[1 + g % 5]::char(4) AS padded,
            (ARRAY['', E'a\tb\\c\nd\re\b\f\x0b', 'say "x", y', NULL, '\.', '\N', 'a|b', 'é''s']
            )[1 + g % 8] AS note,
            CASE WHEN g % 1000 = 500 THEN repeat(md5(g::text), 3000) ELSE md5(g::text) END AS long,
            (g % 9)::text::code AS own, (g / 7.0)::float4 AS single,
            (ARRAY[g / 3.0, 'NaN', '-0', 1e300, '-Infinity']::float8[])[1 + g % 5] AS ratio,
            timestamptz '2020-01-01' + g * interval '97 min 0.5 s' AS moment,
            CASE WHEN g % 50 = 0 THEN '-infinity' ELSE timestamp '2000-01-01 10:00'
                 + (g - 1500) ^ 3 * interval '1 min 10.01 s' / 2 END AS local,
            g * interval '1 day 1 s' AS span, (g * 1.25)::money AS price,
            time '1:00' + g * interval '1 s' AS at,
            (ARRAY['sad', 'glad']::mood[])[1 + g % 2] AS mood, md5(g::text)::uuid AS uuid,
            jsonb_build_object('k', g) AS document, substr(sha256(int4send(g)), 1, g % 33) AS raw,
            ARRAY[g, NULL] AS list
        FROM generate_series(1, 3000) g; ANALYZE mixed"""
    )
    return session


@pytest.mark.parametrize(
    "setting",
    [
        "DateStyle = ISO",
        "DateStyle = German",
        "client_encoding = LATIN1",
        "extra_float_digits = 0",
        "work_mem = '64kB'",
    ],
)
def test_as_text(mixed, setting):
    mixed.execute(f"SET {setting}")
    assert_offloaded(mixed, QUERY, ordered=True)


@pytest.mark.parametrize(
    "columns", ["", "note, id, note", "id + 1, 'x', amount", "id, note || flag"]
)
def test_with_other_columns_than_the_sort_has(mixed, columns):
    assert_offloaded(mixed, f"SELECT {columns} FROM mixed ORDER BY long", ordered=True)


def test_in_binary_and_with_its_count(mixed):
    def fetch(mode):
        with offloading(mixed, mode), counting(mixed) as stats:
            result = mixed.execute(QUERY, binary=True).pgresult
        assert stats.device_runs == (mode == "always")
        assert result.command_status == b"SELECT 3000"
        return [result.get_value(r, c) for r in range(3000) for c in range(result.nfields)]

    assert fetch("always") == fetch("off")


def test_a_cursor_goes_on_where_it_stopped(mixed):
    with offloading(mixed, "always"), counting(mixed) as stats, mixed.transaction():
        mixed.execute("DECLARE c CURSOR FOR SELECT id FROM mixed ORDER BY id")
        fetched = [mixed.execute(f"FETCH {n} c").fetchall() for n in (20, 30, "ALL")]
    assert stats.device_runs == 1
    assert [(part[0], len(part)) for part in fetched] == [((1,), 20), ((21,), 30), ((51,), 2950)]


@pytest.mark.parametrize(
    "options",
    [
        "FORMAT text, HEADER",
        "DELIMITER '-', NULL 'none'",
        "DELIMITER E'\\x01'",
        "FORMAT csv",
        "FORMAT csv, DELIMITER '.', NULL '0', QUOTE '''', ESCAPE '\\', FORCE_QUOTE (note)",
        "FORMAT csv, ENCODING 'LATIN1'",
        "FORMAT binary",
    ],
)
@pytest.mark.parametrize("columns", ["*", "note"])
def test_copy(mixed, cluster, options, columns):
    statement = f"COPY (SELECT {columns} FROM mixed ORDER BY id) TO {{}} ({options})"
    file = cluster.data / "copied"

    def copied(mode):
        with offloading(mixed, mode), counting(mixed) as stats, mixed.cursor() as cursor:
            with cursor.copy(statement.format("STDOUT")) as copy:
                messages = [bytes(message) for message in copy]
            assert cursor.rowcount == 3000
            assert cursor.execute(statement.format(f"'{file}'")).rowcount == 3000
        assert stats.device_runs == 2 * (mode == "always")
        return messages, file.read_bytes()

    assert copied("always") == copied("off")


def test_copy_reports_a_full_disk(mixed):
    with offloading(mixed, "always"), pytest.raises(psycopg.errors.DiskFull):
        mixed.execute("COPY (SELECT id, note FROM mixed ORDER BY id) TO '/dev/full'")


def test_auto_counts_on_quick_printing(session):
    session.execute(
        """CREATE TABLE t AS
           SELECT g AS a, g % 9 AS b, g / 7.0::float8 AS c, g * interval '1 s' AS d
           FROM generate_series(1, 200000) g; ANALYZE t"""
    )
    session.execute("SELECT gpu.prewarm('t')")
    with offloading(session, "auto"), counting(session) as stats:
        session.execute("COPY (SELECT a, b, c FROM t) TO '/dev/null'")
    assert stats.device_runs == 1
    with offloading(session, "auto"), counting(session) as stats:
        session.execute("COPY (SELECT d FROM t) TO '/dev/null'")
    assert stats.device_runs == 0


def test_rows_that_end_at_the_end_of_the_buffer(session):
    session.execute(
        """CREATE TABLE t AS SELECT n, repeat('x', n) AS x, repeat('Z', 16 * (n % 2)) AS y
           FROM generate_series(980, 1030) n"""
    )
    assert_offloaded(session, "SELECT x, y FROM t ORDER BY n", ordered=True)
    assert_offloaded(session, "SELECT x || 'x', y FROM t ORDER BY n", ordered=True)
