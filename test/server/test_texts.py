"""String functions, patterns and collations on a device, and what it leaves to the backend."""

import re
from pathlib import Path
from random import Random

import psycopg
import pytest

from offload import (
    assert_offloaded,
    assert_same_answer,
    backend_values,
    counting,
    offloading,
    plan,
    rows,
    trace_of,
    value,
    wait_until,
)
from random_sql.cases import TextCases
from random_sql.texts import ALPHABETS, TextQueries
from random_sql.verdict import judge

pytestmark = pytest.mark.older_server

ICU = '"en-US-x-icu"'
# With too many names for a dictionary.
PEOPLE = f"""
    CREATE TABLE person AS
    SELECT g AS id, g % 5 AS team,
           (CASE WHEN g % 97 <> 0
                 THEN ('{{Ana,ángel,Ben,chloé,Émile,ZOË,Яна,陽菜}}'::text[])[1 + g % 8] || ' '
                      || substr(md5((g / 2)::text), 1, 7) END) COLLATE {ICU} AS name,
           ('  Desk ' || g % 3000 || '/' || g % 7) COLLATE {ICU} AS desk
    FROM generate_series(1, 40000) g;
    ALTER TABLE person SET (autovacuum_enabled = off)
"""


@pytest.fixture(scope="module")
def people(cluster):
    cluster.psql("CREATE DATABASE people")
    with cluster.connect("people") as session:
        session.execute(PEOPLE)
        yield session
    cluster.psql("DROP DATABASE people WITH (FORCE)")


@pytest.mark.as_shipped
@pytest.mark.in_pieces
@pytest.mark.parametrize("seed", range(3))
def test_random_queries_give_postgresqls_answers(session, seed):
    cases = TextCases(seed)
    cases.create_tables(session)
    for _ in range(15):
        case = cases.draw(session)
        verdict = judge(session, case)
        assert (verdict.difference, verdict.row_error) == (None, None), case.planning.script()
        assert verdict.place.startswith("device"), case.planning.script()


@pytest.mark.as_shipped
@pytest.mark.parametrize(
    "expression",
    [
        "upper(name) || '@' || lower(btrim(desk)) || id",
        "concat(name, ': ', team, desk)",
        "replace(name, left(desk, 1), split_part(desk, '/', -1))",
        "lpad(name, team * 4, desk) || rpad(id::text, 7)",
        "strpos(name, split_part(desk, '/', 2))",
        "starts_with(name, ltrim(desk, ' Desk'))",
        "name ILIKE '%É% _a%'",
        "name ~* '^(ana|zoë) [0-9]+[a-f]' OR desk !~ '\\m1\\d{2}\\M'",
        "name < desk OR name >= 'я'",
        "regexp_replace(name, '^(Ana )?([^0-9]+)[0-9].*$', '\\2')",
        "regexp_replace(name, '([a-f]*)([0-9]+)', '\\2<\\&>\\1')",
        "substring(name FROM ' (\\d|\\d\\d)[a-f]') || regexp_substr(name, '[a-f]+$')",
    ],
)
def test_the_device_computes_it_alone(people, expression):
    query = f"SELECT {expression}, count(*) FROM person GROUP BY 1"
    assert_offloaded(people, query)
    assert backend_values(people, query) == 0


@pytest.mark.parametrize(
    ("expression", "odd"),
    [
        ("upper(a || b)", "ß"),
        ("lower(a || b)", "ΟΔΟΣ"),
        ("a ILIKE '%i%'", "İ"),
        ("a ~ '^\\w+$'", "𐐀"),
        ("a < b", "e\u0301"),
        ("btrim(a, b)", "x" * 600),
        ("lpad(a, length(a) * 100, b)", "x" * 700),
    ],
)
def test_only_doubtful_rows_go_to_the_backend(session, expression, odd):
    session.execute(
        f"""CREATE TABLE t AS
            SELECT ('x' || g) COLLATE {ICU} AS a, 'F' || g AS b FROM generate_series(1, 2000) g;
            INSERT INTO t VALUES ('{odd}', 'F')"""
    )
    query = f"SELECT {expression}, count(*) FROM t GROUP BY 1"
    assert_offloaded(session, query)
    assert backend_values(session, query) == 1


@pytest.mark.parametrize("pattern", ["(.)\\1", "a(?=.b)", "a.{20}$"])
def test_the_backend_matches_a_pattern_that_has_no_automaton(people, pattern):
    query = "SELECT count(*) FROM person WHERE name ~ {}"
    assert_offloaded(people, query.format(f"'{pattern}'"))
    people.execute(f"SET my.pattern = '{pattern}'")
    assert_offloaded(people, query.format("current_setting('my.pattern')"))


@pytest.mark.parametrize(
    "test",
    [
        "name ~ '(a'",
        "name ILIKE '%a\\'",
        "split_part(name, desk, team) = ''",
        "lpad(name, id * 50000, desk) = ''",
    ],
)
def test_errors_are_postgresqls(people, test):
    def error(mode):
        with offloading(people, mode), pytest.raises(psycopg.Error) as raised:
            rows(people, f"SELECT count(*) FROM person WHERE id > 39990 AND {test}")
        return raised.value.sqlstate

    assert error("always") == error("off")


@pytest.mark.parametrize(
    "search",
    ["strpos(a, b) > 0", "split_part(a, b, 2) = ''", "replace(a, b, '') = ''", "a LIKE '%{}x%'"],
)
def test_a_search_that_might_never_end_is_left_to_postgresql(session, search):
    session.execute(
        """CREATE TABLE t AS SELECT repeat('0', 1000000) AS a, repeat('0', 9000) || 'x0' AS b;
           SET statement_timeout = '20s'"""
    )
    query = f"SELECT count(*) FROM t WHERE {search.format('0' * 70)}"
    stats = assert_same_answer(session, query)
    assert stats.fallbacks + backend_values(session, query) == 1


@pytest.mark.parametrize("locale", ["el", "en", "hy", "lt", "nl", "tr"])
def test_any_letter_and_any_mark_change_their_case_together(session, locale):
    session.execute(
        f"""CREATE TABLE t AS
            SELECT (chr(letter) || chr(mark) || last) COLLATE "{locale}-x-icu" AS a, '' AS b
            FROM generate_series(65, 1119) letter, generate_series(768, 837) mark,
                 unnest(ARRAY['', chr(953)]) last
            WHERE letter < 123 OR letter > 900"""
    )
    assert_offloaded(session, "SELECT DISTINCT a, upper(a || b), lower(b || a) FROM t")


def test_a_run_of_wildcards_is_one(people):
    query = f"SELECT count(*) FROM person WHERE name ILIKE '{'%' * 4000}a'"
    assert_offloaded(people, query)
    assert backend_values(people, query) == 0


def test_a_case_keeps_rows_from_a_text_that_would_fail(people):
    made = "lower(split_part(name, desk, team))"
    query = f"SELECT upper(CASE WHEN team <> 0 THEN {made} END), count(*) FROM person GROUP BY 1"
    assert_offloaded(people, query)
    assert backend_values(people, query) == 0


@pytest.mark.parametrize("seed", range(3))
def test_groups_are_those_that_postgresql_finds(session, seed):
    random = Random(seed)
    session.execute("CREATE TABLE word (id serial, w text)")
    words = ["".join(random.choices("aab1é./", k=random.randint(0, 12))) for _ in range(1500)]
    session.execute("INSERT INTO word (w) SELECT unnest(%s::text[])", [words])
    queries = TextQueries(random, "aab1é./")
    on_device = 0
    for _ in range(60):
        query = f"SELECT {queries.extraction('w')}, sum(id) FROM word GROUP BY 1"
        assert_offloaded(session, query)
        on_device += backend_values(session, query) == 0
    assert on_device > 20


def test_a_first_run_does_not_wait_for_a_derived_column(session):
    session.execute(
        """CREATE TABLE page AS SELECT 'x' || g % 9 || '/' || md5(g::text) AS url
           FROM generate_series(1, 400000) g; ANALYZE page"""
    )
    session.execute("SELECT gpu.prewarm('page')")
    query = "SELECT upper(substring(url FROM '^([^/]*)/')), count(*) FROM page GROUP BY 1"
    derived = (
        "SELECT count(*) FROM gpu.cache WHERE relation = 'page'::regclass AND encoding ~ 'der'"
    )
    with offloading(session, "off"):
        expected = sorted(rows(session, query))

    def run():
        with offloading(session, "auto"), counting(session) as stats:
            assert sorted(rows(session, query)) == expected
        return stats

    first = run()
    assert (first.device_runs, first.pages_from_heap, value(session, derived)) == (1, 0, 0)
    wait_until(lambda: run() and value(session, derived), "a repeat to have the column derived")
    with offloading(session, "auto"):
        wait_until(lambda: plan(session, query).get("Derived Columns") == 1, "its use")
    assert value(session, derived) == 1


def test_a_new_word_builds_no_derived_column(session):
    session.execute(f"{PEOPLE}; ANALYZE person")
    for test in "name ILIKE '%{}%'", "name ~ '{}+'", "strpos(name, '{}') > 0":
        for word in "ab", "ë":
            assert_offloaded(session, f"SELECT count(*) FROM person WHERE {test.format(word)}")
    assert value(session, "SELECT count(*) FROM gpu.cache WHERE relation = 'person'::regclass") == 1


@pytest.mark.in_pieces
@pytest.mark.parametrize("collation", [ICU, '"default"', '"cs-x-icu"', '"hu-x-icu"'])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM person ORDER BY {}, id LIMIT 20 OFFSET 3",
        "SELECT id FROM person WHERE id % 97 <> 0 ORDER BY team DESC, {} DESC, id LIMIT 5",
        """SELECT nullif(team, 1), min({0}), count({0}), max({0}) FILTER (WHERE team < 3)
           FROM person GROUP BY 1 ORDER BY 1""",
        "SELECT max({}) FROM person",
        "SELECT DISTINCT ON (team) id FROM person ORDER BY team, {} DESC NULLS LAST, id",
        "SELECT id FROM person ORDER BY {}, id",
    ],
)
def test_many_texts_are_put_in_order(people, query, collation):
    assert_offloaded(people, query.format(f"name COLLATE {collation}"), ordered=True)


@pytest.mark.parametrize("locale", ["en", "de-u-co-phonebk", "en-u-kn", "es", "lt", "ru", "tr"])
def test_any_characters_are_ordered_as_the_collation_does(session, locale):
    random = Random(locale)
    common = "".join(ALPHABETS.values())

    def character():
        code = random.choice(
            [
                random.randrange(1, 0x600),
                random.randrange(0x1E00, 0x3100),
                random.randrange(0xAC00, 0xAC80),
            ]
        )
        return random.choice([chr(code), random.choice(common), "a"])

    texts = ["".join(character() for _ in range(random.randint(1, 3))) for _ in range(6000)]
    texts += [f"{random.choice('aZяω')}{n}" for n in range(40000)]  # So that few are undecided.
    session.execute(f"CREATE COLLATION own (provider = icu, locale = '{locale}')")
    session.execute("CREATE TABLE t (id serial, a text COLLATE own)")
    session.execute("INSERT INTO t (a) SELECT unnest(%s::text[])", [texts])
    assert_offloaded(session, "SELECT id FROM t ORDER BY a, id", ordered=True)
    # Neighbours are the hardest to tell apart.
    session.execute("CREATE TABLE pair AS SELECT id, a, lag(a) OVER (ORDER BY a) AS b FROM t")
    assert_offloaded(session, "SELECT id FROM pair WHERE a > b")


@pytest.mark.parametrize("collation", [ICU, '"C.utf8"'])
@pytest.mark.parametrize("seed", range(3))
def test_the_device_ranks_texts_among_which_some_tie_or_are_doubtful(session, seed, collation):
    random = Random(seed)
    plain = ["".join(random.choices("abcsя ", k=random.randint(0, 9))) for _ in range(60_000)]
    changes = [str.upper, "{}ß".format, "æ{}".format, "{}\u0301".format, lambda _: None]
    changes += [lambda text: text.replace("a", "á"), lambda text: "b" * 130 + text]
    odd = [random.choice(changes)(text) for text in plain if len(text) > 7][: 1000 * seed]
    session.execute(f"CREATE TABLE t (id serial, a text COLLATE {collation})")
    for texts in odd, plain, [str(n) for n in range(140_000)], odd[:99]:
        session.execute("INSERT INTO t (a) SELECT unnest(%s::text[])", [texts])
    query = "SELECT id FROM t WHERE id % 3 <> 0 OR a < '0' ORDER BY a DESC, id"
    assert_offloaded(session, query, ordered=True)
    assert "  rank " in trace_of(session, query)
    ranks = "SELECT id, rank() OVER (PARTITION BY id % 2 ORDER BY a NULLS FIRST) FROM t"
    assert_offloaded(session, f"SELECT sum(id * rank) FROM ({ranks}) r")


def test_a_long_text_is_not_copied_for_each_that_is_compared_with_it(make_cluster):
    with make_cluster().connect() as session:
        session.execute(
            f"""CREATE TABLE t AS SELECT g AS id, a COLLATE {ICU} FROM generate_series(1, 40000) g,
                    unnest(ARRAY['a' || g, 'z' || g,
                                 CASE WHEN g < 6 THEN 'm' || repeat('x', 100000)
                                      WHEN g < 3000 THEN 'ß' || g END]) a
                WHERE a IS NOT NULL"""
        )
        ranks = "SELECT id, rank() OVER (ORDER BY a) FROM t"
        assert_offloaded(session, f"SELECT sum(id * rank) FROM ({ranks}) r")
        engine = value(session, "SELECT engine_pid FROM gpu.devices")
        for process in engine, session.info.backend_pid:
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
            assert int(peak[0]) < 500 << 10


def test_a_dictionarys_order_follows_new_texts(session):
    session.execute(f"CREATE TABLE t (a text COLLATE {ICU})")
    session.execute("INSERT INTO t SELECT md5(g::text) FROM generate_series(1, 3000) g")
    for added in "''", "'ß'", "'8'), ('É'), ('zz'), ('e'", "'E'":
        assert_offloaded(session, "SELECT a FROM t ORDER BY a", ordered=True)
        assert_same_answer(session, "SELECT count(*) FROM t WHERE a > 'e'")
        session.execute(f"INSERT INTO t VALUES ({added})")


@pytest.mark.parametrize("other", ["varchar(9)", "bpchar"])
def test_a_join_of_char_with_unpadded_texts_goes_by_their_hashes(session, other):
    session.execute(
        f"""CREATE TABLE t AS SELECT g::char(6) AS a, (g || repeat(' ', g % 3))::{other} AS b
            FROM generate_series(1, 1000) g; ANALYZE t"""
    )
    query = "SELECT count(*) FROM t x JOIN t y ON x.a = y.b"
    assert_offloaded(session, query)
    assert backend_values(session, query) <= 3000
