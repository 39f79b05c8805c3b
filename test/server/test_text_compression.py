"""Plain texts are compressed once the cache lacks room, and queries read them so."""

import re
from random import Random

import pytest

from offload import assert_offloaded, trace_of, value, wait_until

# Its bodies take 12 MB, in three segments.
NOTES = """
    CREATE TABLE note WITH (fillfactor = 25) AS
    SELECT g AS id, g % 50 AS author,
           (CASE WHEN g % 97 = 0 THEN NULL WHEN g % 89 = 0 THEN ''
                 ELSE 'Sendung ' || g || repeat(words[1 + g % 5] || words[1 + g % 3], 1 + g % 7)
                      || repeat(chr(1 + g % 2000), (g % 1000 = 1)::int * 300 + 1)
            END) COLLATE "en-US-x-icu" AS body
    FROM generate_series(1, 110000) g,
         (SELECT '{" delivered"," задержка"," to the Straße"," 配達"," back"}'::text[]) w (words);
    CREATE TABLE author AS SELECT g AS id, 'Author ' || g AS name FROM generate_series(0, 49) g;
    ANALYZE
"""
# Half of it is for the cache.
SMALL_DEVICE = {"pg_gpu.memory_limit": "16MB", "pg_gpu.host_memory_limit": "256MB"}
BODIES = "FROM gpu.cache WHERE column_name = 'body' AND encoding !~ 'derived'"
QUERIES = [
    "SELECT id, body FROM note",
    "SELECT count(*) FROM note WHERE body LIKE '%Straße 配%'",
    "SELECT id, body FROM note WHERE body ~ '7 back' AND author < 9 AND id % 2 = 0",
    "SELECT id FROM note WHERE body = '' OR body IS NULL OR body > 'Sendung 99990'",
    "SELECT body FROM note ORDER BY author DESC, id LIMIT 30",
    "SELECT id FROM note ORDER BY body, id LIMIT 30",
    "SELECT upper(body), body FROM note WHERE id < 99 ORDER BY id LIMIT 7 OFFSET 2",
    "SELECT author, max(body), count(DISTINCT body), sum(length(body)) FROM note GROUP BY 1",
    "SELECT name, body FROM note JOIN author a ON a.id = author WHERE name = 'Author 7'",
    "SELECT a.id, count(body) FROM author a LEFT JOIN note ON a.id = author GROUP BY 1",
    "SELECT a.id, b.id FROM note a JOIN note b USING (body) WHERE a.id < 80 AND b.author < 9",
    """SELECT a.body, b.body FROM note a JOIN note b ON b.id = a.id + 1
       WHERE a.id < 900 AND length(a.body) > length(b.body)""",
    "SELECT body FROM note WHERE author IN (SELECT id FROM author WHERE name LIKE '%17')",
    "SELECT body FROM note WHERE id < 9 UNION ALL SELECT name FROM author",
    "SELECT lag(body) OVER (ORDER BY id) FROM note WHERE author = 3",
    "SELECT id FROM note WHERE body = (SELECT body FROM note WHERE id = 1001)",
    """WITH few AS MATERIALIZED (SELECT * FROM note WHERE author = 1)
       SELECT body FROM few WHERE id < 999 EXCEPT SELECT body FROM few WHERE body > 'Sendung 5'""",
    "SELECT DISTINCT ON (author) body FROM note ORDER BY author, id DESC",
]


def is_compressed(session):
    return value(session, f"SELECT encoding ~ 'compressed' AND bytes < 6e6 {BODIES}")


@pytest.fixture
def notes(make_cluster):
    with make_cluster({**SMALL_DEVICE, "pg_gpu.upkeep_share": 100}).connect() as session:
        session.execute(NOTES)
        yield session


def test_queries_read_compressed_texts(notes):
    notes.execute("SELECT gpu.prewarm('note')")
    assert is_compressed(notes)
    for setting in "piece_size = '2MB'", "piece_size = 0", "use_host = always":
        notes.execute(f"SET pg_gpu.{setting}")
        for query in QUERIES:
            assert_offloaded(notes, query, ordered="LIMIT" in query)
    assert is_compressed(notes)


def test_only_the_rows_that_remain_are_decompressed(notes):
    def decompressed(query):
        return sum(map(int, re.findall(r"decompress (\d+) rows", trace_of(notes, query))))

    notes.execute("SELECT gpu.prewarm('note')")
    assert decompressed("SELECT body FROM note ORDER BY id DESC LIMIT 10") == 10
    assert decompressed("SELECT id FROM note WHERE body LIKE '%a%' AND author = 1") == 2200
    joined = "SELECT body FROM note JOIN author a ON a.id = author WHERE name = 'Author 7'"
    assert decompressed(joined) == 2200
    notes.execute("SET pg_gpu.piece_size = '2MB'")
    assert decompressed("SELECT body FROM note WHERE author = 1") == 2200


def test_a_query_that_fills_the_cache_has_its_texts_compressed(notes):
    assert_offloaded(notes, QUERIES[1])
    wait_until(lambda: is_compressed(notes), "the compression")
    assert_offloaded(notes, QUERIES[1])


def test_patches_keep_them_compressed(notes):
    notes.execute("SELECT gpu.prewarm('note')")
    random = Random(1)
    for _ in range(6):
        body = random.choice(["upper(body)", "body || repeat('é', 200)", "NULL", "md5(body)"])
        notes.execute(f"UPDATE note SET body = {body} WHERE id % 300 = {random.randrange(300)}")
        assert_offloaded(notes, "SELECT id, body FROM note WHERE author < 5 AND body !~ '^$'")
        wait_until(lambda: value(notes, f"SELECT current_share = 1 {BODIES}"), "the patches")
    assert value(notes, f"SELECT encoding ~ 'compressed' {BODIES}")
    assert assert_offloaded(notes, QUERIES[0]).pages_from_heap == 0


def test_texts_stay_plain_while_there_is_room(session):
    session.execute(NOTES)
    session.execute("SELECT gpu.prewarm('note')")
    assert value(session, f"SELECT encoding ~ 'plain' {BODIES}")


def test_texts_are_compressed_before_a_column_gives_way(make_cluster):
    one_tier = {"pg_gpu.host_mimic_gpu": "off", "pg_gpu.device": "host"}
    with make_cluster({**one_tier, "pg_gpu.host_memory_limit": "40MB"}).connect() as session:
        session.execute(
            f"{NOTES}; CREATE TABLE other AS SELECT id, body, body || id AS b FROM note"
        )
        for table in "note", "other":
            session.execute(f"SELECT gpu.prewarm('{table}')")
        whole = "SELECT count(*) FROM gpu.cache WHERE current_share = 1 AND column_name ~ '^b'"
        assert value(session, whole) == 3
        assert assert_offloaded(session, "SELECT max(b) FROM other").pages_from_heap == 0
