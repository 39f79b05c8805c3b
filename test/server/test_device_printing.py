"""Kernels print a large result byte for byte, and the backend goes on wherever they stop."""

import os
import signal
from contextlib import contextmanager

import psycopg
import pytest

from offload import counting, offloading, value, wait_for_engine

ROWS = 3000
SENT_BY_POSTGRES = 8

# Seeded values of every type that kernels print: each type's extremes, and then all sizes.
VALUES = r"""
SELECT setseed(0.25);
CREATE FUNCTION pick(g int, edges text[], drawn text) RETURNS text LANGUAGE sql
    AS 'SELECT CASE WHEN g <= 2 * cardinality(edges) THEN edges[g / 2] ELSE drawn END';
CREATE FUNCTION sized(least_digits int, most_digits int) RETURNS float8 LANGUAGE sql
    AS 'SELECT (random() - 0.5) * 10 ^ (least_digits + random() * (most_digits - least_digits))';
CREATE TABLE t AS SELECT g AS id, nullif(g % 3, 0) = 1 AS flag,
    pick(g, '{-32768,32767}', sized(0, 4)::int::text)::int2 AS small,
    pick(g, '{-9223372036854775808,9223372036854775807}', sized(0, 19)::int8::text)::int8 AS big,
    pick(g, '{NaN,Infinity,-Infinity,0,0.000,10000,0.0001,1e25}',
         round(sized(-3, 24)::numeric, g % 12)::text)::numeric AS amount,
    sized(-37, 0)::numeric(37, 37) AS tiny, sized(0, 9)::numeric(12, 2) AS price,
    pick(g, '{NaN,-Infinity,-0,5e-324,1.7976931348623157e308,1e23,1e15,1e14,1e-4,1e-5,2e-308}',
         CASE g % 3 WHEN 0 THEN sized(-300, 300) WHEN 1 THEN sized(-6, 18)
                    ELSE 2 ^ (g * 2 / 3 - 1000) END::text)::float8 AS double,
    pick(g, '{NaN,Infinity,-0,1e-45,3.4028235e38,1e6,1e5,16777216}',
         CASE g % 2 WHEN 0 THEN sized(-30, 38) ELSE sized(-5, 8) END::text)::float4 AS single,
    pick(g, '{infinity,-infinity,4714-11-24 BC,5874897-12-31,0001-12-31 BC,0001-01-01}',
         (date '2000-01-01' + sized(0, 6)::int * 4)::text)::date AS day,
    pick(g, '{00:00,24:00,23:59:59.999999}',
         (time '0:0' + round(random()::numeric * 86400, g % 7) * interval '1s')::text)::time AS at,
    pick(g, '{infinity,-infinity,4714-11-24 00:00 BC,294276-12-31 23:59:59.999999}',
         (timestamp '2000-01-01' + sized(3, 11) * interval '4 s')::text)::timestamp AS local,
    pick(g, '{infinity,4714-11-24 00:00Z BC,294276-12-31 23:59:59Z,2500-01-01 00:00Z}',
         (timestamptz '2000-01-01Z' + sized(6, 11) * interval '4 s')::text)::timestamptz AS moment,
    md5(g::text)::uuid AS uuid, substr(sha256(int4send(g)), 1, g % 33) AS raw,
    (ARRAY['', 'é', 'a  ', NULL, 'abcd'])[1 + g % 5]::char(4) AS padded,
    (ARRAY['', E'a\tb\\c\nd\re\b\f\x0b', 'say "x", y', NULL, '\.', '\N', 'a|b', 'é''s', '0']
    )[1 + g % 9] AS note,
    overlay(left(md5(g::text), g % 33) PLACING chr(1 + g % 127) FROM 1 + g % 31) AS word
FROM generate_series(1, 3000) g;
ANALYZE t
"""
QUERY = "SELECT * FROM t ORDER BY id DESC"


@contextmanager
def offloaded(session):
    counter = "SELECT printed_rows FROM gpu.stats"
    before = value(session, counter)
    with offloading(session, "always"), counting(session) as stats:
        yield stats
    assert stats.device_runs == 1
    stats.printed_rows = value(session, counter) - before


def copied(session, query, options="FORMAT csv"):
    with session.cursor() as cursor, cursor.copy(f"COPY ({query}) TO STDOUT ({options})") as copy:
        return [bytes(message) for message in copy]


def assert_same_copy(session, query, options="FORMAT csv"):
    """Returns how many rows the device has printed."""
    with offloaded(session) as stats:
        found = copied(session, query, options)
    with offloading(session, "off"):
        expected = copied(session, query, options)
    assert len(found) == len(expected)
    for own, native in zip(found, expected, strict=True):
        assert own == native
    return stats.printed_rows


@pytest.fixture(params=["device", "backend"])
def printer(request, session):
    """With pieces of a forced size, a device prints even a small result."""
    session.execute(VALUES)
    on_device = request.param == "device"
    session.execute(f"SET pg_gpu.piece_size = '{'256kB' if on_device else 0}'")
    session.execute(f"SET work_mem = '{'256kB' if on_device else '4MB'}'")
    return session, ROWS - SENT_BY_POSTGRES if on_device else 0


@pytest.mark.older_server
def test_copy_with_any_options(printer):
    session, on_device = printer
    for options in [
        "FORMAT text",
        "DELIMITER '-', NULL 'Infinity'",
        "DELIMITER ' '",
        "DELIMITER E'\\x01'",
        "FORMAT csv, HEADER",
        "FORMAT csv, NULL 't', FORCE_QUOTE (id, raw)",
        "FORMAT csv, DELIMITER '.', NULL '0', QUOTE '''', ESCAPE '\\'",
        "FORMAT csv, DELIMITER 'e', QUOTE ' ', ESCAPE '1'",
        "FORMAT binary",
    ]:
        assert assert_same_copy(session, QUERY, options) == on_device
    assert_same_copy(session, "SELECT note FROM t ORDER BY id")


def test_in_any_time_zone(printer):
    session, on_device = printer
    named = ["America/St_Johns", "Europe/Amsterdam", "Australia/Lord_Howe", "UTC"]
    for zone in *named, "X-101:02", "CET-1CEST,M3.5.0,M10.5.0/3":
        session.execute(f"SET TimeZone = '{zone}'")
        assert assert_same_copy(session, QUERY) == on_device


@pytest.mark.parametrize("binary", [False, True])
def test_for_a_client(printer, binary):
    session, on_device = printer

    def fetch():
        result = session.execute(QUERY, binary=binary).pgresult
        assert result.command_status == b"SELECT 3000"
        return [result.get_value(r, c) for r in range(ROWS) for c in range(result.nfields)]

    with offloaded(session) as stats:
        found = fetch()
    with offloading(session, "off"):
        assert found == fetch()
    assert stats.printed_rows == on_device


def test_other_styles_are_left_to_the_backend(printer):
    session, _ = printer
    for setting in "DateStyle = SQL", "extra_float_digits = 0", "bytea_output = escape":
        with session.transaction():
            session.execute(f"SET LOCAL {setting}")
            assert assert_same_copy(session, QUERY) == 0


@pytest.fixture
def large(make_cluster):
    with make_cluster({"pg_gpu.host_threads": 8, "pg_gpu.piece_size": 0}).connect() as session:
        session.execute(
            """CREATE TABLE large AS SELECT g AS id, g::int8 * 7919 % 1000 AS k, g / 8.0 AS share,
                                            md5(g::text) AS note
               FROM generate_series(1, 200000) g; ANALYZE large"""
        )
        yield session


@pytest.mark.parametrize("work_mem", ["1MB", "64MB"])
def test_a_large_result_goes_to_the_device_by_itself(large, work_mem):
    large.execute(f"SET work_mem = '{work_mem}'")
    query = "SELECT id, k, share FROM large ORDER BY id"
    assert assert_same_copy(large, query) == 200000 - SENT_BY_POSTGRES
    assert assert_same_copy(large, f"{query} LIMIT 1000") == 0


@pytest.mark.parametrize("work_mem", ["1MB", "64MB"])
def test_the_backend_goes_on_at_a_long_row(large, work_mem):
    large.execute(f"SET work_mem = '{work_mem}'")
    large.execute("UPDATE large SET note = repeat('x', 300000) WHERE id = 150000")
    assert 0 < assert_same_copy(large, "SELECT * FROM large ORDER BY id") < 150000


def test_the_backend_goes_on_where_the_rows_become_long(large):
    large.execute("UPDATE large SET note = repeat(note, 1000) WHERE id > 199900")
    large.execute("SET work_mem = '2MB'")
    assert 100000 < assert_same_copy(large, "SELECT * FROM large ORDER BY id") < 199950


def test_rows_that_print_to_many_times_their_size(large):
    large.execute("SET work_mem = '64MB'; SET pg_gpu.piece_size = '64MB'")
    large.execute("UPDATE large SET note = repeat('x', 200)")
    assert (
        assert_same_copy(large, "SELECT k, note FROM large ORDER BY k") == 200000 - SENT_BY_POSTGRES
    )


@pytest.mark.parametrize(("length", "on_device"), [(60, True), (2000, False)])
def test_a_text_that_repeats_counts_for_each_row(large, length, on_device):
    large.execute(f"UPDATE large SET note = repeat((k % 10)::text, {length}) WHERE id <= 40000")
    query = "SELECT id, k, share, note FROM large WHERE id <= 40000 ORDER BY id"
    assert (assert_same_copy(large, query) != 0) == on_device


def test_the_backend_goes_on_at_numerics_that_share_no_scale(large):
    large.execute("SET work_mem = '1MB'; SET pg_gpu.piece_size = '1MB'")
    query = """SELECT * FROM (SELECT id * 2, 1e-30 * id FROM large WHERE id < 50000
                              UNION ALL SELECT id * 2 + 1, 1e25 * id FROM large) s ORDER BY 1"""
    assert_same_copy(large, query)


SORTED = "SELECT * FROM large ORDER BY k DESC"


@pytest.fixture
def many_runs(large):
    large.execute("SET pg_gpu.piece_size = '256kB'; SET work_mem = '2MB'")
    return large


def assert_sorted_and_whole(lines):
    fields = [line.split(b",") for line in lines]
    assert sorted(int(each[0]) for each in fields) == list(range(1, 200001))
    keys = [int(each[1]) for each in fields]
    assert keys == sorted(keys, reverse=True)


@pytest.mark.parametrize("fault", [None, signal.SIGKILL, signal.SIGSTOP])
def test_rows_that_tie_come_once_each_whoever_merges_them(many_runs, fault):
    engine = wait_for_engine(many_runs)
    with (
        offloaded(many_runs) as stats,
        many_runs.cursor().copy(f"COPY ({SORTED}) TO STDOUT (FORMAT csv)") as copy,
    ):
        lines = [bytes(copy.read()) for _ in range(1000)]
        if fault:
            os.kill(engine, fault)
        lines.extend(map(bytes, copy))
    assert_sorted_and_whole(lines)
    assert (stats.printed_rows == 200000 - SENT_BY_POSTGRES) == (fault is None)
    assert stats.printed_rows >= 1000 - SENT_BY_POSTGRES


def test_a_cancel_ends_the_printing(many_runs):
    many_runs.execute("SET pg_gpu.offload = always")
    with (
        pytest.raises(psycopg.errors.QueryCanceled),
        many_runs.cursor().copy(f"COPY ({SORTED}) TO STDOUT") as copy,
    ):
        for _ in range(1000):
            copy.read()
        many_runs.cancel()
        list(copy)
    with offloaded(many_runs) as stats:
        assert_sorted_and_whole(copied(many_runs, SORTED))
    assert stats.printed_rows == 200000 - SENT_BY_POSTGRES
