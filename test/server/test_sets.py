"""Functions that return a set, which the backend expands for a device."""

import itertools

import psycopg
import pytest

from offload import (
    assert_offloaded,
    assert_same_answer,
    assert_wholly_offloaded,
    offloading,
    plan,
    rows,
)

pytestmark = pytest.mark.older_server

TABLES = """
    CREATE TABLE post AS
    SELECT g AS id, g % 7 AS blog, 'a b  c' || g % 5 AS title,
           CASE g % 11 WHEN 0 THEN NULL WHEN 1 THEN '{}'
                ELSE ARRAY['t' || g % 3, NULL, 't' || g % 4, 'é'] END AS tags,
           ARRAY[[g % 2, 1.0], [1.00, g % 3 * 0.5]] AS marks,
           jsonb_build_object('n', g % 3,
                'list', jsonb_build_array(g % 2, 'x', NULL, '{"a": 1}'::jsonb)) AS doc
    FROM generate_series(1, 3000) g;
    CREATE TABLE topic AS SELECT 't' || g AS tag, g AS weight FROM generate_series(0, 2) g;
    ANALYZE"""
QUERIES = [
    "SELECT tag, count(*), sum(id) FROM post, unnest(tags) tag GROUP BY 1",
    "SELECT id, u.* FROM post, unnest(tags) WITH ORDINALITY u (t, n) WHERE n > id % 4 AND t < 'é'",
    "SELECT blog, sum(weight) FROM post, unnest(tags) u JOIN topic ON tag = u GROUP BY 1",
    "SELECT tag, sum(id) FROM post LEFT JOIN LATERAL unnest(tags) tag ON tag > 't1' GROUP BY 1",
    "SELECT m::text, count(*) FROM post, unnest(marks) m GROUP BY 1",
    "SELECT key, value, count(*) FROM post, jsonb_each_text(doc) GROUP BY 1, 2",
    "SELECT to_json(e)::text, count(*) FROM post, jsonb_each(doc) e GROUP BY 1",
    "SELECT e ->> 'a', count(*) FROM post, jsonb_array_elements(doc -> 'list') e GROUP BY 1",
    "SELECT i, sum(j) FROM post, generate_series(1, blog) i, generate_series(i, 4) j GROUP BY 1",
    "SELECT count(*) FROM post, unnest(tags) a, unnest(tags) b WHERE a < b AND id < 0",
    "SELECT id FROM post WHERE EXISTS (SELECT FROM unnest(tags) t WHERE t = 't' || blog)",
    "SELECT id, (SELECT max(m) FILTER (WHERE m <> 1) FROM unnest(marks) m) FROM post",
    "SELECT id, ARRAY(SELECT t FROM unnest(tags) t WHERE t <> 't1') FROM post",
    "SELECT blog, string_agg(word, '+') FROM post, string_to_table(title, ' ') word GROUP BY 1",
    "SELECT upper(unnest(tags)), count(*) FROM post GROUP BY 1",
    "SELECT DISTINCT blog, jsonb_object_keys(doc) FROM post",
    "SELECT id, unnest(tags) FROM post ORDER BY 2, 1 LIMIT 9",
    """SELECT word, count(DISTINCT id) FROM
       (SELECT id, regexp_split_to_table(title, ' +') AS word FROM post) words GROUP BY 1""",
    "SELECT id FROM post WHERE 't' || blog IN (SELECT unnest(tags))",
    "SELECT id, ARRAY(SELECT DISTINCT unnest(tags) ORDER BY 1) FROM post",
    "SELECT id, (SELECT t FROM unnest(tags) t OFFSET 2 LIMIT 1) FROM post",
    "SELECT sum(i) FROM post, LATERAL (SELECT * FROM generate_series(blog, 0, -1) i LIMIT 1) s",
    """SELECT t, n, count(*) FROM (SELECT t, row_number() OVER (PARTITION BY id) AS n
       FROM post, unnest(tags) t) numbered GROUP BY 1, 2""",
    """SELECT t, before, count(*) FROM post,
       LATERAL (SELECT t, lag(t) OVER () AS before FROM unnest(tags) t) s GROUP BY 1, 2""",
    """WITH w AS MATERIALIZED (SELECT id, t FROM post, unnest(tags) t) SELECT t, (SELECT count(*)
       FROM w), count(*) FROM (SELECT DISTINCT ON (id) * FROM w ORDER BY id) s GROUP BY 1""",
    "SELECT array_agg(tag) FROM (SELECT unnest(tags) AS tag FROM post WHERE id < 40) tags",
    "SELECT unnest(tags), unnest(marks)::text, count(*) FROM post GROUP BY 1, 2",
    "SELECT generate_series(1, unnest(marks)::int), count(*) FROM post GROUP BY 1",
    "SELECT id, u.* FROM post, unnest(tags, marks[1:1]) WITH ORDINALITY u",
    """SELECT key, t, i, count(*) FROM post LEFT JOIN ROWS FROM (jsonb_each(doc), unnest(tags),
       generate_series(1, blog)) r (key, value, t, i) ON i > 1 GROUP BY 1, 2, 3""",
    """SELECT n, c, list, none, count(*) FROM post, jsonb_to_record(nullif(doc || '{"c": "x"}',
       (SELECT doc || '{"c": "x"}' FROM post WHERE id = 1))) r (n numeric(4, 1), c char(3),
       list text[], none date) GROUP BY 1, 2, 3, 4""",
    """SELECT r.n, place, sum(id) FROM post, ROWS FROM (json_to_recordset(json_build_array(doc,
       json_build_object('n', blog))) AS (n int)) WITH ORDINALITY r (n, place) GROUP BY 1, 2""",
    """SELECT n, count(id) FROM generate_series((SELECT min(blog) - 2 FROM post),
       (SELECT max(weight) FROM topic)) n LEFT JOIN post ON blog = n GROUP BY 1""",
    """SELECT n, count(id) FROM (SELECT generate_series(min(blog) - 2, max(blog)) AS n FROM post) s
       LEFT JOIN post ON blog = n GROUP BY 1""",
    """SELECT sum(odd * n) FROM (SELECT blog % 2 AS odd,
       generate_series(blog % 2, count(*) / 99) AS n FROM post GROUP BY 1) s""",
    "SELECT generate_series(1, count(*) % 3) FROM post GROUP BY blog",
    """SELECT t, sum(n) FROM (SELECT unnest(tags) AS t, row_number() OVER (ORDER BY id DESC) AS n
       FROM post) s GROUP BY 1""",
    "SELECT DISTINCT unnest(array_agg(title)) FROM post GROUP BY blog",
    "SELECT DISTINCT blog, generate_series(1, rank() OVER (ORDER BY blog) % 5) FROM post",
    "SELECT unnest(tags), rank() OVER (ORDER BY count(*)) FROM post GROUP BY 1",
    "SELECT (jsonb_each_text(doc)).key, count(*) FROM post GROUP BY 1",
    "SELECT jsonb_each(doc)::text, unnest(tags), count(*) FROM post GROUP BY 1, 2",
]


@pytest.fixture(scope="module")
def posts(cluster):
    cluster.psql("CREATE DATABASE posts")
    with cluster.connect("posts") as session:
        session.execute(TABLES)
        session.execute("SET enable_sort = off")  # Which keeps a scan's order natively.
        yield session
    cluster.psql("DROP DATABASE posts WITH (FORCE)")


@pytest.mark.in_pieces
@pytest.mark.parametrize("query", QUERIES)
def test_it_is_offloaded_whole(posts, query):
    assert_offloaded(posts, query)
    assert_wholly_offloaded(posts, query)
    with offloading(posts, "always"):
        assert "GpuExpand" in str(plan(posts, query, "VERBOSE"))


@pytest.mark.in_pieces
@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM (SELECT id, unnest(tags) FROM post) s",
        "SELECT t FROM post, unnest(tags) t",
        "SELECT id, unnest(tags) FROM post",
        "SELECT id, upper(unnest(tags)) FROM post ORDER BY blog, id DESC",
        "SELECT id, unnest(tags) FROM post ORDER BY id DESC LIMIT 9 OFFSET 2",
        "SELECT * FROM (SELECT id, unnest(tags) FROM post) s LIMIT 99",
        "SELECT blog, unnest(ARRAY[min(id), max(id)]) FROM post GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
        "SELECT blog, unnest(array_agg(DISTINCT title)) FROM post GROUP BY 1 ORDER BY 1 DESC",
    ],
)
def test_members_come_in_their_order(posts, query):
    assert_offloaded(posts, query, ordered=True)
    with offloading(posts, "always"):
        assert "ProjectSet" not in str(plan(posts, query))


@pytest.mark.in_pieces
@pytest.mark.parametrize(
    "query",
    [
        "SELECT m[1], count(*) FROM post, regexp_match(title, 'c([12])') m GROUP BY 1",
        "SELECT l.*, to_json(l) FROM post, nullif(blog, 2) WITH ORDINALITY l WHERE id % 5 = 0",
        "SELECT id, c FROM post LEFT JOIN LATERAL coalesce(tags[1], 'none') c ON blog > 3",
    ],
)
def test_a_function_in_from_may_return_one_value(posts, query):
    assert_offloaded(posts, query)
    assert_wholly_offloaded(posts, query)


@pytest.mark.in_pieces
@pytest.mark.parametrize(
    "query",
    [
        "SELECT blog, unnest(array_agg(id)) FROM post GROUP BY 1",
        "SELECT blog, n FROM (SELECT blog, array_agg(id) a FROM post GROUP BY 1) s, unnest(a) n",
        "SELECT id, generate_series(1, 3), rank() OVER (ORDER BY blog) FROM post",
    ],
)
def test_the_members_of_rows_with_no_order_stay_together(posts, query):
    assert_offloaded(posts, query)
    with offloading(posts, "always"):
        runs = [key for key, _ in itertools.groupby(row[0] for row in rows(posts, query))]
    assert len(runs) == len(set(runs))


LIST = "JSON_TABLE(doc, '$.list[*]' COLUMNS (i FOR ORDINALITY, v text PATH '$', a int))"


@pytest.mark.in_pieces
@pytest.mark.parametrize(
    "query",
    [
        f"SELECT i, v, sum(a * id) FROM post, {LIST} GROUP BY 1, 2",
        f"SELECT id, j FROM post LEFT JOIN {LIST} j ON a = blog WHERE id % 5 = 0",
        f"SELECT id, (SELECT array_agg(v) FROM {LIST} WHERE i > blog) FROM post",
        f"SELECT id, j.* FROM post, {LIST} j OFFSET 2001 LIMIT 50",
        """SELECT j.*, count(*) FROM post, JSON_TABLE(doc::json, '$ ? (@.n < $most)'
           PASSING blog AS most, 1 AS least COLUMNS (n char(2), w jsonb PATH '$.list' WITH WRAPPER,
           is_big bool EXISTS PATH '$.n ? (@ > $least)', NESTED '$.list[*] ? (@ < $most)' COLUMNS
           (d date PATH '$' DEFAULT '2001-02-03' ON ERROR))) j GROUP BY 1, 2, 3, 4""",
        "SELECT sum(n) FROM post, JSON_TABLE(to_jsonb(tags), '$[*]' COLUMNS (n FOR ORDINALITY))",
    ],
)
def test_json_table(posts, query):
    if posts.info.server_version < 170000:
        pytest.skip("JSON_TABLE came with PostgreSQL 17")
    assert_offloaded(posts, query)
    assert_wholly_offloaded(posts, query)


def test_json_table_passes_work_mem_and_raises_its_errors(session):
    if session.info.server_version < 170000:
        pytest.skip("JSON_TABLE came with PostgreSQL 17")
    session.execute(
        """CREATE TABLE doc AS SELECT jsonb_agg(md5(g::text)) AS list
           FROM generate_series(1, 9000) g GROUP BY g % 2; SET work_mem = '64kB'"""
    )
    query = (
        "SELECT max(v) FROM doc, JSON_TABLE(list, '$[*]' COLUMNS (v {} PATH '$' ERROR ON ERROR))"
    )
    assert_offloaded(session, query.format("text"))
    with offloading(session, "always"):
        assert plan(session, query.format("text"))["Backend Values"] > 0
        with pytest.raises(psycopg.errors.InvalidTextRepresentation):
            rows(session, query.format("int"))


@pytest.mark.as_shipped
def test_each_distinct_array_is_expanded_once(posts):
    assert_offloaded(posts, QUERIES[0])
    with offloading(posts, "always"):
        assert plan(posts, QUERIES[0])["Backend Values"] == 14


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM post, jsonb_to_record(doc) AS r (n int, none post)",
        "SELECT * FROM (SELECT generate_series(1, 1000000000 + blog) FROM post LIMIT 2) s",
        "SELECT * FROM (SELECT generate_series(1, 1000000000 + blog) FROM post) s LIMIT 2",
        """SELECT generate_series(date '2020-01-01' + id, timestamp 'infinity', '1 day')
           FROM post ORDER BY id LIMIT 2""",
    ],
)
def test_other_forms_are_left_to_postgresql(posts, query):
    assert_same_answer(posts, query)
    with offloading(posts, "always"):
        assert "GpuExpand" not in str(plan(posts, query, "VERBOSE"))


def test_records_may_pass_work_mem(session):
    session.execute(
        """CREATE TABLE doc AS
           SELECT jsonb_agg(jsonb_build_object('n', g, 't', md5(g::text))) AS list
           FROM generate_series(1, 9000) g GROUP BY g % 2; SET work_mem = '64kB'"""
    )
    query = "SELECT sum(n), max(t) FROM doc, jsonb_to_recordset(list) AS r (n int, t text)"
    assert_offloaded(session, query)
    with offloading(session, "always"):
        assert "GpuExpand" in str(plan(session, query))


def test_an_error_is_postgresqls(posts):
    query = "SELECT count(*) FROM post, jsonb_array_elements(doc -> 'n')"
    with offloading(posts, "always"), pytest.raises(psycopg.Error, match="from a scalar"):
        rows(posts, query)
    assert_offloaded(posts, f"{query} WHERE jsonb_typeof(doc -> 'n') = 'array'")


@pytest.mark.in_pieces
@pytest.mark.parametrize(
    "query",
    [
        "SELECT generate_series(1, blog), 9 / blog FROM post {}",
        "SELECT generate_series(1, blog), 9 / blog FROM post {} ORDER BY id",
        "SELECT DISTINCT generate_series(1, blog), 9 / blog FROM post {}",
        "SELECT generate_series(1, min(blog)), 9 / min(blog) FROM post {} GROUP BY blog",
        "SELECT generate_series(1, blog), repeat('1', blog)::int FROM post {}",
        "SELECT generate_series(1, blog), (SELECT tag FROM topic WHERE weight > blog) FROM post {}",
    ],
)
def test_a_row_with_an_empty_set_raises_its_error(posts, query):
    errors = []
    for mode in "off", "always":
        with offloading(posts, mode), pytest.raises(psycopg.Error) as raised:
            rows(posts, query.format(""))
        errors.append(raised.value.sqlstate)
    assert errors[0] == errors[1]
    assert_wholly_offloaded(posts, query.format("WHERE blog > 0 AND id < 99"))


def test_a_function_beside_an_empty_set_is_called(posts):
    query = "SELECT generate_series(1, blog), pg_temp.share(blog) FROM post"
    posts.execute(
        """CREATE FUNCTION pg_temp.share(int) RETURNS int STABLE LANGUAGE plpgsql
           AS 'BEGIN RETURN 9 / $1; END'"""
    )
    with offloading(posts, "always"), pytest.raises(psycopg.errors.DivisionByZero):
        rows(posts, query)
