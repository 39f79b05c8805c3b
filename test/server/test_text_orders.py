"""The orders of plain texts, which the engine caches between runs."""

import re
import subprocess
import tempfile
import unicodedata
from pathlib import Path
from random import Random

import pytest

from offload import assert_offloaded, backend_values, offloading, rows, trace_of, value, wait_until

# With too many names for a dictionary. Some tie but for their case, and some have a doubtful mark.
NAME = (
    "(ARRAY['Csata ', 'cesta ', 'Hora ', 'hora ', U&'e\\0301 '])[1 + g % 5] || md5((g / 5)::text)"
)
SORT = "SELECT id FROM t ORDER BY name, id"
COLLATIONS = ["en-US-x-icu", "hu-x-icu"]


def create_table(session, collation="en-US-x-icu"):
    session.execute(
        f"""CREATE TABLE t AS
            SELECT g AS id, nullif({NAME}, 'Csata ' || md5('7')) COLLATE "{collation}" AS name
            FROM generate_series(1, 40000) g"""
    )


def sorts_texts(session, query):
    """More than the few of a pivot's sample."""
    return bool(re.search(r"list the unranked of \d{5}", trace_of(session, query)))


@pytest.mark.parametrize("collation", COLLATIONS)
def test_other_queries_use_the_order_that_one_has_found(session, collation):
    create_table(session, collation)
    assert sorts_texts(session, SORT)
    for query in (
        SORT,
        "SELECT id FROM t WHERE id % 3 = 0 ORDER BY name DESC, id",
        """SELECT id % 20000, min(name), max(name) FILTER (WHERE id % 3 = 0)
           FROM t GROUP BY 1 ORDER BY 1""",
        "SELECT a.id FROM t a JOIN t b ON b.id = a.id / 2 ORDER BY b.name, a.id",
        "SELECT max(name) OVER (ORDER BY id ROWS 2 PRECEDING) FROM t ORDER BY id",
    ):
        assert not sorts_texts(session, query), query
        assert_offloaded(session, query, ordered=True)


@pytest.mark.parametrize("collation", [*COLLATIONS, "C"])
def test_an_order_takes_in_new_texts(session, collation):
    create_table(session, collation)
    session.execute("UPDATE t SET name = repeat('x', 300) WHERE id = 9")  # So that C ranks too.
    assert_offloaded(session, SORT, ordered=True)
    # More rounds than an order has pools.
    for added in range(40):
        session.execute(
            f"""INSERT INTO t SELECT -id, changed FROM t,
                    unnest(ARRAY[upper(name), name || 'ß', 'ch' || name, name]) changed
                WHERE id % 9000 = {added}"""
        )
        assert sorts_texts(session, f"{SORT} OFFSET 50000")
    assert not sorts_texts(session, SORT)
    assert_offloaded(session, SORT, ordered=True)


def test_a_pivots_sample_leaves_no_order(make_cluster):
    with make_cluster().connect() as session:
        create_table(session)
        session.execute("SELECT gpu.prewarm('t')")
        cached = value(session, "SELECT cache_used FROM gpu.devices")
        assert_offloaded(session, "SELECT id FROM t WHERE id % 5 < 4 ORDER BY name LIMIT 9")
        assert value(session, "SELECT cache_used FROM gpu.devices") < cached + 30000


def test_each_collation_and_each_role_has_its_own(session, connect, database):
    create_table(session)
    hungarian = 'SELECT id FROM t ORDER BY name COLLATE "hu-x-icu", id'
    assert_offloaded(session, SORT, ordered=True)
    assert_offloaded(session, hungarian, ordered=True)
    session.execute(f"CREATE ROLE {database}; GRANT SELECT ON t TO {database}")
    session.execute(f"GRANT SET ON PARAMETER pg_gpu.trace TO {database}; SET ROLE {database}")
    assert [sorts_texts(session, SORT) for _ in range(2)] == [True, False]
    connect().execute(f"DROP OWNED BY {database}")


def test_an_order_goes_with_its_table(make_cluster):
    with make_cluster().connect() as session:
        used = "SELECT cache_used FROM gpu.devices"
        create_table(session)
        session.execute("SELECT gpu.prewarm('t')")
        cached = value(session, used)
        assert_offloaded(session, SORT, ordered=True)
        assert value(session, used) > cached + 40000 * 32
        session.execute("DROP TABLE t")
        wait_until(lambda: value(session, used) < cached / 2, "its memory to be freed")


def test_workers_share_the_sorting(make_cluster):
    cluster = make_cluster({"log_min_messages": "debug1"})
    with cluster.connect() as session:
        create_table(session, "hu-x-icu")
        with offloading(session, "off"):
            expected = rows(session, SORT)
        started = len(cluster.log())
        with offloading(session, "always"):
            assert rows(session, SORT) == expected
        assert cluster.log()[started:].count('starting background worker process "parallel') == 2


@pytest.mark.parametrize("locale", ["en", "de", "sv"])
def test_weights_decide_characters_that_count_as_two(session, locale):
    session.execute(
        f"""CREATE TABLE t AS
            SELECT (odd || chr(97 + g % 26)) COLLATE "{locale}-x-icu" AS a, g || 'x' AS b
            FROM generate_series(0, 400) g,
                 unnest(ARRAY['ß', 'sr', 'st', 'œ', 'od', 'of',
                              chr(44032 + g * 27), chr(44032 + g)]) odd;
            CREATE TABLE pair AS
            SELECT a || b AS a, lag(a || b) OVER (ORDER BY a || b) AS b FROM t"""
    )
    query = "SELECT count(*) FROM pair WHERE a > b"
    assert_offloaded(session, query)
    assert backend_values(session, query) == 0
    assert_offloaded(session, "SELECT a || b FROM t ORDER BY 1", ordered=True)


@pytest.mark.parametrize("locale", ["cs", "da", "fi", "hr", "ja", "ko", "nb", "sk"])
def test_weights_leave_a_languages_contractions_to_the_backend(session, locale):
    session.execute(
        f"""CREATE TABLE t AS
            SELECT (x || y || z) COLLATE "{locale}-x-icu" AS a, '' AS b
            FROM string_to_table('aAáåcCdhHijlnzžかカーゝあ가韓', NULL) x,
                 string_to_table('aAáåchHijzžカーゝ각', NULL) y, string_to_table('ahzー', NULL) z;
            CREATE TABLE pair AS SELECT a, b, lag(a) OVER (ORDER BY a) AS earlier FROM t"""
    )
    assert_offloaded(session, "SELECT a || b FROM t ORDER BY 1", ordered=True)
    assert_offloaded(session, "SELECT a FROM pair WHERE a || b > earlier")
    assert backend_values(session, "SELECT count(*) FROM t WHERE a || b > 'm'") < 1000


def test_a_contraction_may_reach_past_any_mark(session):
    marks = [chr(code) for code in range(0x10000) if unicodedata.combining(chr(code))]
    session.execute('CREATE TABLE t (a text COLLATE "en-x-icu", b text)')
    session.execute("INSERT INTO t SELECT 'и' || unnest(%s::text[]), U&'\\0306я'", [marks])
    assert_offloaded(session, "SELECT a FROM t WHERE a || b > 'й'")


@pytest.mark.skipif(not Path("/usr/share/i18n/locales/en_US").exists(), reason="needs locales")
def test_weights_pass_over_what_glibc_ignores(make_cluster, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        subprocess.run(["localedef", "-i", "en_US", "-f", "UTF-8", f"{folder}/en_US"], check=True)
        subprocess.run(["localedef", "-i", "C", "-f", "UTF-8", f"{folder}/C.utf8"], check=True)
        monkeypatch.setenv("LOCPATH", folder)
        session = make_cluster().connect()
        session.execute("CREATE COLLATION glibc (provider = libc, locale = 'en_US')")
        random = Random(1)
        urls = {"//" + "".join(random.choices("aAbß-./ _я가", k=7)) for _ in range(5000)}
        session.execute("CREATE TABLE t (a text COLLATE glibc, b text)")
        session.execute("INSERT INTO t SELECT unnest(%s::text[]), ''", [sorted(urls)])
        assert_offloaded(session, "SELECT a || b FROM t ORDER BY 1", ordered=True)
        query = "SELECT a FROM t WHERE a || b > '//a-c'"
        assert_offloaded(session, query)
        assert backend_values(session, query) == 0
