"""Exact nearest neighbours by pgvector's distances."""

import random
from pathlib import Path

import psycopg
import pytest

from offload import (
    assert_offloaded,
    assert_same_answer,
    counting,
    nodes,
    offloading,
    plan,
    rows,
    value,
    wait_until,
)
from scratch import pg_config

pytestmark = pytest.mark.skipif(
    not Path(pg_config("--sharedir"), "extension/vector.control").exists(),
    reason="pgvector is not installed",
)

OPERATORS = ["<->", "<#>", "<=>"]
RANDOM_VECTOR = """
CREATE FUNCTION random_vector(int) RETURNS vector LANGUAGE sql
    RETURN (SELECT array_agg(random() - 0.5)::vector FROM generate_series(1, $1))"""


def literal(elements):
    return f"'[{','.join(map(repr, elements))}]'"


def target(dimensions, seed=1):
    draw = random.Random(seed)
    return literal(draw.uniform(-0.5, 0.5) for _ in range(dimensions))


def prepare(session):
    session.execute(f"CREATE EXTENSION vector; {RANDOM_VECTOR}; SELECT setseed(0.25)")
    return session


def make_items(session, count, dimensions):
    session.execute(
        f"""CREATE TABLE items (id int, shop int, embedding vector({dimensions}));
            INSERT INTO items SELECT g, g % 20, random_vector({dimensions})
            FROM generate_series(1, {count}) g; ANALYZE items"""
    )


def make_listed(session, vectors):
    """A table of these literals, of any dimensions."""
    listed = ", ".join(f"({number}, {each})" for number, each in enumerate(vectors))
    session.execute(
        f"""DROP TABLE IF EXISTS items; CREATE TABLE items (id int, embedding vector);
            INSERT INTO items VALUES {listed}; ANALYZE items (id)"""
    )


def backend_values(session, query):
    with offloading(session, "always"):
        return sum(node.get("Backend Values", 0) for node in nodes(plan(session, query)))


def assert_narrowed(session, query, most=40):
    """PostgreSQL's answer, for which pgvector has computed only a few distances."""
    stats = assert_offloaded(session, query, ordered=True)
    # Each piece has candidates of its own.
    assert stats.runs_in_pieces or 0 < backend_values(session, query) <= most, query


def reasons_against(session, query):
    return [each for (each,) in session.execute("SELECT reason FROM gpu.why_not(%s)", [query])]


def nearest(operator, to, rest="LIMIT 10", order=""):
    return f"SELECT id, embedding {operator} {to} FROM items ORDER BY 2 {order}, id {rest}"


@pytest.fixture
def vectors(session):
    return prepare(session)


@pytest.fixture
def items(vectors):
    make_items(vectors, 3000, 24)
    return vectors


def check_dimensions(session):
    # Odd and even, around a warp's and a register's width, and in line and out of it.
    for dimensions in 2, 3, 16, 63, 64, 65, 131, 768:
        make_items(session, 500, dimensions)
        for operator in OPERATORS:
            assert_narrowed(session, nearest(operator, target(dimensions)))
        session.execute("DROP TABLE items")


@pytest.mark.older_server
def test_rows_and_distances_are_pgvectors(vectors):
    check_dimensions(vectors)


@pytest.mark.as_shipped
def test_so_they_are_on_the_host_as_it_ships(vectors):
    check_dimensions(vectors)
    check_rounding(vectors)


def test_more_vectors_than_a_dictionary_takes(vectors):
    make_items(vectors, 40_000, 5)
    for operator in OPERATORS:
        assert_narrowed(vectors, nearest(operator, target(5)))


@pytest.mark.older_server
def test_forms_of_a_search(items):
    to = target(24)
    items.execute(
        """CREATE TABLE shops AS SELECT g AS shop, g % 3 AS region FROM generate_series(0, 18) g;
           CREATE TABLE parts (LIKE items) PARTITION BY HASH (id);
           CREATE TABLE part_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
           CREATE TABLE part_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
           INSERT INTO parts SELECT * FROM items;
           CREATE FUNCTION costly(int) RETURNS int LANGUAGE plpgsql STABLE
               AS 'BEGIN RETURN $1; END';
           CREATE DOMAIN features AS vector(24);
           CREATE TABLE typed AS SELECT id, embedding::features FROM items; ANALYZE"""
    )
    of_seven = "(SELECT embedding FROM items WHERE id = 7)"
    for query in (
        f"SELECT * FROM items ORDER BY embedding <-> {to} LIMIT 5",
        f"SELECT id FROM items ORDER BY {to} <=> embedding LIMIT 5 OFFSET 12",
        f"SELECT id, 1 - (embedding <=> {to}) FROM items ORDER BY embedding <=> {to} LIMIT 5",
        f"SELECT id, embedding <#> {to} FROM items ORDER BY embedding <-> {to} LIMIT 5",
        f"SELECT id FROM items WHERE shop < 3 AND id % 2 = 0 ORDER BY embedding <#> {to} LIMIT 9",
        f"SELECT id FROM items ORDER BY l2_distance(embedding, {to}) DESC LIMIT 5",
        f"SELECT id FROM items ORDER BY inner_product(embedding, {to}) DESC LIMIT 5",
        f"SELECT id FROM items ORDER BY cosine_distance(embedding, {to}) DESC LIMIT 5",
        f"SELECT id FROM items ORDER BY embedding <#> {to} DESC LIMIT 5",
        f"SELECT id FROM items WHERE id <> 7 ORDER BY embedding <-> {of_seven} LIMIT 5",
        f"SELECT id FROM parts ORDER BY embedding <-> {to} LIMIT 5",
        f"SELECT id FROM typed ORDER BY embedding <-> {to} LIMIT 5",
        f"""SELECT id, region FROM items JOIN shops USING (shop) WHERE region = 1
            ORDER BY embedding <-> {to} LIMIT 5""",
        f"""SELECT id, s.shop FROM items i JOIN shops s ON s.region = i.shop
            ORDER BY embedding <-> {to}, s.shop DESC LIMIT 9""",
        f"""SELECT id, shop FROM shops LEFT JOIN (SELECT * FROM items WHERE shop > 2) i USING (shop)
            ORDER BY embedding <=> {to} NULLS FIRST, shop LIMIT 7""",
        f"""SELECT id, region, d FROM shops JOIN
            (SELECT id, shop, embedding <-> {to} AS d FROM items ORDER BY d LIMIT 9) n USING (shop)
            WHERE region <> 1 AND d > 0 ORDER BY d""",
        f"""WITH n AS MATERIALIZED
            (SELECT id, embedding <-> {to} AS d FROM items ORDER BY d LIMIT 9)
            SELECT id, d FROM n WHERE d > (SELECT min(d) FROM n) ORDER BY id""",
        f"SELECT id, costly(shop) FROM items ORDER BY embedding <-> {to} LIMIT 5",
        f"""SELECT id, random() < 2
            FROM (SELECT id FROM items ORDER BY embedding <-> {to} LIMIT 5) n""",
    ):
        assert_narrowed(items, query)
    volatile = f"SELECT id, random() < 2 FROM items ORDER BY embedding <-> {to} LIMIT 5"
    assert_offloaded(items, volatile, ordered=True)
    for rest in "LIMIT 0", "LIMIT 2999", "LIMIT 5000", "LIMIT 5 OFFSET 2998", "LIMIT NULL":
        assert_offloaded(items, nearest("<->", to, rest), ordered=True)
    for nothing in "WHERE id < 0", "WHERE id = 5":
        query = f"SELECT id FROM items {nothing} ORDER BY embedding <-> {to} LIMIT 5"
        assert_offloaded(items, query, ordered=True)
    missing = "(SELECT embedding FROM items WHERE id = 0)"
    assert_offloaded(items, nearest("<->", missing), ordered=True)


def test_each_outer_row_has_its_own_neighbours(items):
    for order in "i.embedding <-> o.embedding", f"i.embedding <-> {target(24)}":
        query = f"""SELECT o.id, n.id FROM items o, LATERAL
                    (SELECT id FROM items i WHERE i.shop = o.shop ORDER BY {order} LIMIT 3) n
                    WHERE o.id < 5"""
        assert_offloaded(items, query)


def test_a_generic_plan_takes_any_target_and_limit(items):
    text = "SELECT id, embedding <=> {} FROM items ORDER BY 2, id LIMIT {} OFFSET {}"
    items.execute(
        f"""SET plan_cache_mode = force_generic_plan;
            PREPARE search(vector, int, int) AS {text.format("$1", "$2", "$3")}"""
    )
    for arguments in (target(24), 3, 0), (target(24, 2), 20, 7), ("NULL::vector", 4, "NULL"):
        expected = rows(items, text.format(*arguments))
        with offloading(items, "always"), counting(items) as stats:
            assert rows(items, f"EXECUTE search({', '.join(map(str, arguments))})") == expected
        assert (stats.device_runs, stats.fallbacks) == (1, 0)
    assert_narrowed(items, f"EXECUTE search({target(24)}, 3, 0)")


def test_ties_nulls_and_zero_vectors(vectors):
    draw = random.Random(2)
    grid = [literal(draw.randint(-2, 2) for _ in range(3)) for _ in range(3000)]
    make_listed(vectors, [*grid, *["NULL"] * 300, *["'[0,0,0]'", "'[-0,0,0]'"] * 200])
    for operator in OPERATORS:
        for to in "'[1,2,-1]'", "'[0,0,0]'":
            for order in "", "DESC", "NULLS FIRST", "DESC NULLS LAST":
                for rest in "LIMIT 30", "LIMIT 200 OFFSET 3150":
                    assert_offloaded(vectors, nearest(operator, to, rest, order), ordered=True)
            ties = f"SELECT id FROM items ORDER BY embedding {operator} {to}"
            assert_offloaded(vectors, f"{ties} FETCH FIRST 40 ROWS WITH TIES")
    assert_narrowed(vectors, nearest("<=>", "'[1,2,-1]'"), most=300)


def check_rounding(session):
    """The true distances are all equal, so only pgvector's rounding puts them in order."""
    draw = random.Random(3)
    for dimensions, spread in (7, 0), (200, 0), (200, 6), (1000, 3):
        elements = [
            float(f"{draw.uniform(-1, 1) * 10 ** draw.uniform(-spread, spread):.6g}")
            for _ in range(dimensions)
        ]
        make_listed(session, [literal(draw.sample(elements, dimensions)) for _ in range(150)])
        for operator in OPERATORS:
            query = nearest(operator, literal([0.3] * dimensions), "LIMIT 5")
            assert_offloaded(session, query, ordered=True)
        distances = f"SELECT count(DISTINCT embedding <#> {literal([0.3] * dimensions)}) FROM items"
        assert value(session, distances) > 1


def test_an_order_that_only_rounding_decides(vectors):
    check_rounding(vectors)


def test_overflow_and_underflow(vectors):
    draw = random.Random(4)

    def around(exponent):
        return literal(draw.choice([-1, 1]) * draw.uniform(1, 3) * 10.0**exponent for _ in range(9))

    exponents = [-44, -38, -30, -23, -22, -20, -19, -13, -12, 0, 17, 18, 19, 30, 38]
    for held in [exponents, *([each] for each in (-23, -22, -12, 18, 19))]:
        make_listed(vectors, [around(draw.choice(held)) for _ in range(300)])
        for exponent in -44, -23, -12, 0, 18, 19, 38:
            for operator in OPERATORS:
                order = draw.choice(["", "DESC"])
                rest = draw.choice(["LIMIT 3", "LIMIT 60"])
                query = nearest(operator, around(exponent), rest, order)
                assert_offloaded(vectors, query, ordered=True)


def test_other_dimensions_raise_pgvectors_error(vectors):
    make_listed(vectors, [*(literal([number, 1]) for number in range(500)), "'[900,900,900]'"])
    for query, message in (
        (nearest("<->", "'[1,1]'"), "3 and 2"),
        (nearest("<=>", "'[1,1]'", "LIMIT 600"), "3 and 2"),
        (nearest("<#>", "'[1]'"), "2 and 1"),
    ):
        raises = pytest.raises(psycopg.errors.DataException, match=f"dimensions {message}")
        with offloading(vectors, "always"), counting(vectors) as stats, raises:
            vectors.execute(query)
        assert stats.fallbacks == 1
    query = "SELECT id FROM items WHERE id < 500 ORDER BY embedding <-> '[7.1,1]' LIMIT 3"
    assert_narrowed(vectors, query)


def test_only_the_first_key_is_computed_for_all_rows(vectors):
    make_listed(vectors, [literal([number, 1]) for number in range(500)])
    vectors.execute(
        """ALTER TABLE items ADD other vector DEFAULT '[1,1]';
           UPDATE items SET other = '[1,1,1]' WHERE id = 400"""
    )
    query = "SELECT id FROM items ORDER BY embedding <-> '[{},1]', other <-> '[0,0]' LIMIT 1"
    with offloading(vectors, "always"):
        assert value(vectors, query.format(7)) == 7
        with pytest.raises(psycopg.errors.DataException, match="dimensions 3 and 2"):
            vectors.execute(query.format(400))


def test_a_lookalike_is_not_taken_for_a_distance(items):
    to = target(24)
    farthest = "LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS 'BEGIN RETURN $1 <#> $2; END'"
    items.execute(
        f"""CREATE SCHEMA own;
            CREATE FUNCTION own.l2_distance(vector, vector) RETURNS float8 {farthest};
            CREATE OPERATOR own.<->
                (FUNCTION = own.l2_distance, LEFTARG = vector, RIGHTARG = vector)"""
    )
    query = nearest("OPERATOR(own.<->)", to)
    assert_offloaded(items, query, ordered=True)
    assert backend_values(items, query) >= 3000

    items.execute(f"PREPARE search AS {nearest('<->', to)}")
    with offloading(items, "always"):
        rows(items, "EXECUTE search")
        # It stays a member of the extension.
        items.execute(
            f"CREATE OR REPLACE FUNCTION l2_distance(vector, vector) RETURNS float8 {farthest}"
        )
        assert rows(items, "EXECUTE search") == rows(items, nearest("<#>", to))


def test_hidden_rows_neither_count_nor_fail(vectors, connect, database):
    make_listed(vectors, [*(literal([number, 1]) for number in range(900)), "'[1,2,3]'"])
    reader = f"reader_of_{database}"
    vectors.execute(
        f"""CREATE ROLE {reader} LOGIN; GRANT SELECT ON items TO {reader};
            CREATE VIEW shown WITH (security_barrier) AS SELECT * FROM items WHERE id % 3 = 1;
            GRANT SELECT ON shown TO {reader}; ALTER TABLE items ENABLE ROW LEVEL SECURITY;
            CREATE POLICY some_rows ON items USING (id BETWEEN 100 AND 899)"""
    )
    session = connect(reader)
    assert_narrowed(session, nearest("<->", "'[0,0]'", "LIMIT 3"), most=3)
    assert_narrowed(session, "SELECT id FROM shown ORDER BY embedding <-> '[0,0]' LIMIT 3", most=3)
    vectors.execute("REVOKE EXECUTE ON FUNCTION l2_distance(vector, vector) FROM PUBLIC")
    with offloading(session, "always"), pytest.raises(psycopg.errors.InsufficientPrivilege):
        session.execute(nearest("<->", "'[0,0]'"))


def test_a_search_in_pieces(items):
    items.execute("SET pg_gpu.piece_size = '32kB'; ALTER TABLE items SET UNLOGGED")
    for operator in OPERATORS:
        query = nearest(operator, target(24), "LIMIT 10 OFFSET 5")
        assert assert_offloaded(items, query, ordered=True).runs_in_pieces == 1


def make_wide_vectors(session, count):
    """Mostly NULLs. A segment has 8 pages, since the table is cached while it has only vectors."""
    session.execute(
        """CREATE TABLE items (id int, embedding vector(16000));
           ALTER TABLE items ALTER embedding SET STORAGE EXTERNAL;  -- Which old versions lack.
           INSERT INTO items SELECT g, array_fill(g::real, '{16000}')
           FROM generate_series(1, 150) g"""
    )
    assert value(session, "SELECT gpu.prewarm('items')") == 1
    session.execute(f"INSERT INTO items SELECT generate_series(151, {count}); ANALYZE items")


def set_vectors(session, condition):
    session.execute(
        f"UPDATE items SET embedding = array_fill(id::real, '{{16000}}') WHERE {condition}"
    )


WIDE_SEARCH = nearest("<->", "array_fill(4321.5::real, '{16000}')::vector", "LIMIT 4")


@pytest.mark.older_server
def test_short_segments_follow_writes(vectors):
    make_wide_vectors(vectors, 9000)
    set_vectors(vectors, "id % 500 = 0")
    assert_narrowed(vectors, WIDE_SEARCH)
    assert assert_offloaded(vectors, WIDE_SEARCH, ordered=True).pages_from_heap == 0
    totals = "SELECT count(*), sum(id), count(embedding) FROM items"
    for change in (
        "DELETE FROM items WHERE id IN (3, 4500, 8999)",
        "UPDATE items SET id = -id WHERE id % 1999 = 0",
        "DELETE FROM items WHERE id > 4100 OR id < 0 OR embedding IS NOT NULL",
        "VACUUM items",
        "INSERT INTO items SELECT g FROM generate_series(4200, 7000) g",
        "ALTER TABLE items ALTER embedding SET STORAGE PLAIN",
        "ALTER TABLE items ALTER embedding SET STORAGE EXTERNAL",
    ):
        vectors.execute(change)
        assert_offloaded(vectors, totals)
        assert_offloaded(vectors, WIDE_SEARCH, ordered=True)
    vectors.execute("ALTER TABLE items DROP embedding; DELETE FROM items WHERE id % 1000 = 1")
    assert_offloaded(vectors, "SELECT count(*), sum(id) FROM items")


def test_upkeep_patches_short_segments(make_cluster):
    with make_cluster({"pg_gpu.upkeep_share": 100}).connect() as session:
        make_wide_vectors(prepare(session), 9000)
        assert_offloaded(session, WIDE_SEARCH, ordered=True)
        for condition in "id % 700 = 0", "id IN (4321, 8000)":
            set_vectors(session, condition)
            wait_until(
                lambda: assert_offloaded(session, WIDE_SEARCH, ordered=True).pages_from_heap == 0,
                "upkeep",
            )
            assert_offloaded(session, "SELECT count(*), sum(id), count(embedding) FROM items")


def test_the_cache_holds_more_vectors_than_fit_one_segment(vectors):
    # 290 MB, on 30 pages. They are stored compressed, which is quicker.
    vectors.execute(
        """CREATE TABLE items (id int, embedding vector(16000));
           ALTER TABLE items ALTER embedding SET STORAGE EXTENDED;
           ALTER TABLE items ALTER embedding SET COMPRESSION lz4, SET (toast_tuple_target = 128);
           INSERT INTO items SELECT g, array_fill(g::real, '{16000}')
           FROM generate_series(1, 4500) g"""
    )
    vectors.execute("SELECT gpu.prewarm('items')")
    assert assert_offloaded(vectors, WIDE_SEARCH, ordered=True).pages_from_heap == 0


def is_cached(session, query):
    return assert_offloaded(session, query).pages_from_heap == 0


def test_only_vectors_that_are_loaded_use_up_segments(make_cluster):
    with make_cluster({"pg_gpu.max_cached_segments": 64}).connect() as session:
        prepare(session).execute(
            """CREATE TABLE other AS SELECT generate_series(1, 1000) AS id;
               CREATE TABLE empty (id int, declared vector(16000), undeclared vector);
               INSERT INTO empty SELECT generate_series(1, 130000)"""
        )
        session.execute("SELECT gpu.prewarm('other')")
        for query in "SELECT sum(id) FROM empty", "SELECT count(declared) FROM empty":
            assert_offloaded(session, query)
            assert is_cached(session, query)
        session.execute("SELECT gpu.evict('empty'); SELECT gpu.prewarm('empty')")
        assert is_cached(session, "SELECT count(undeclared) FROM empty")
        assert is_cached(session, "SELECT sum(id) FROM other")

        make_wide_vectors(session, 130000)
        assert value(session, "SELECT gpu.prewarm('items')") == 64 * 8


def test_adding_and_dropping_a_column_keeps_the_cache(vectors):
    vectors.execute("CREATE TABLE items AS SELECT generate_series(1, 9000) AS id")
    vectors.execute("SELECT gpu.prewarm('items')")
    add = "ALTER TABLE items ADD embedding vector(768)"
    with vectors.transaction(force_rollback=True):
        vectors.execute(add)
        assert_offloaded(vectors, "SELECT count(embedding) FROM items")
    assert is_cached(vectors, "SELECT sum(id) FROM items")
    for change in add, "ALTER TABLE items DROP embedding":
        vectors.execute(change)
        assert is_cached(vectors, "SELECT sum(id) FROM items")


def test_segments_are_shortened_once_for_vectors_that_do_not_fit(vectors):
    vectors.execute(
        """CREATE TABLE items (id int, embedding vector);
           INSERT INTO items SELECT g, array_fill(g::real, '{16000}')
           FROM generate_series(1, 4500) g; ANALYZE items (id)"""
    )
    vectors.execute("SELECT gpu.prewarm('items', '{id}')")
    with vectors.transaction(force_rollback=True):
        vectors.execute("LOCK items; SELECT pg_current_xact_id()")
        assert_offloaded(vectors, WIDE_SEARCH, ordered=True)
    assert is_cached(vectors, "SELECT sum(id) FROM items")
    # One of its scans wants no vectors.
    both = f"SELECT sum(id), 0 FROM items UNION ALL ({WIDE_SEARCH})"
    assert_offloaded(vectors, both)
    for query in both, "SELECT sum(id) FROM items", WIDE_SEARCH:
        assert is_cached(vectors, query)


@pytest.mark.parametrize(
    "index",
    [
        "ivfflat (embedding) WITH (lists = 2)",
        "hnsw (embedding vector_l2_ops) WITH (m = 2, ef_construction = 4)",
    ],
)
def test_auto_offloads_a_search_unless_an_index_serves_it(vectors, index):
    make_items(vectors, 4000, 600)
    vectors.execute("SELECT gpu.prewarm('items')")
    query = f"SELECT id FROM items ORDER BY embedding <-> {target(600)} LIMIT 10"
    with offloading(vectors, "auto"):
        assert plan(vectors, query, "COSTS off")["Custom Plan Provider"] == "GpuLimit"
        vectors.execute(f"CREATE INDEX ON items USING {index}; SET enable_seqscan = off")
        many = query.replace("LIMIT 10", "LIMIT 1500")
        with counting(vectors) as stats:
            for _ in range(5):
                rows(vectors, many)
        assert (stats.device_runs, stats.fallbacks) == (0, 0)
        assert reasons_against(vectors, many) == ["an index finds its nearest vectors"]


@pytest.mark.parametrize(
    ("key", "operator_class", "distance"),
    [
        ("embedding::halfvec(8)", "halfvec_l2_ops", "<-> {}"),
        ("embedding::sparsevec(8)", "sparsevec_l2_ops", "<-> {}::vector::sparsevec"),
        ("embedding", "vector_l1_ops", "<+> {}"),
        ("binary_quantize(embedding)::bit(8)", "bit_hamming_ops", "<~> B'10101010'"),
    ],
)
def test_auto_leaves_any_distance_to_its_index(vectors, key, operator_class, distance):
    make_items(vectors, 2000, 8)
    vectors.execute(
        f"""CREATE INDEX ON items USING hnsw (({key}) {operator_class})
                WITH (m = 4, ef_construction = 8);
            CREATE TABLE sales AS SELECT g % 2000 AS id FROM generate_series(1, 200000) g;
            ANALYZE sales"""
    )
    vectors.execute("SELECT gpu.prewarm('items'), gpu.prewarm('sales')")
    query = f"""SELECT id, count(*) FROM sales JOIN
                (SELECT id FROM items ORDER BY {key} {distance.format(target(8))} LIMIT 100) n
                USING (id) GROUP BY id ORDER BY id"""
    with offloading(vectors, "off"):
        assert any("Order By" in node for node in nodes(plan(vectors, query, "COSTS off")))
        expected = rows(vectors, query)
    with offloading(vectors, "auto"):
        assert rows(vectors, query) == expected
        assert reasons_against(vectors, query) == ["an index finds its nearest vectors"]


def test_an_index_of_postgresqls_own_is_exact(session):
    session.execute(
        """CREATE TABLE places AS SELECT g AS id, point(g, g) FROM generate_series(1, 2000) g;
           CREATE INDEX ON places USING gist (point);
           CREATE TABLE sales AS SELECT g % 2000 AS id FROM generate_series(1, 200000) g; ANALYZE"""
    )
    query = """SELECT count(*) FROM sales JOIN
               (SELECT id FROM places ORDER BY point <-> '(0,0)' LIMIT 10) n USING (id)"""
    with offloading(session, "off"):
        assert any("Order By" in node for node in nodes(plan(session, query, "COSTS off")))
    with offloading(session, "auto"):
        assert "an index finds its nearest vectors" not in reasons_against(session, query)


ZEROS = literal([0] * 600)


@pytest.fixture
def cached_items(vectors):
    """10 MB of vectors."""
    make_items(vectors, 4000, 600)
    vectors.execute("SELECT gpu.prewarm('items')")
    return vectors


def test_the_device_gives_up_rather_than_send_most_vectors(cached_items):
    for query in (
        nearest("<=>", ZEROS),
        nearest("<#>", ZEROS),
        nearest("<->", target(600), "LIMIT (SELECT 3000)"),
        nearest("<->", target(600), "LIMIT (SELECT NULL::int)"),
        nearest("<->", target(600), "LIMIT 1 OFFSET 3000"),
    ):
        stats = assert_same_answer(cached_items, query, ordered=True)
        # A piece may have few enough.
        if not stats.runs_in_pieces:
            with offloading(cached_items, "always"):
                assert plan(cached_items, query)["Fallback"] == "too many vectors may be nearest"
            assert backend_values(cached_items, query) == 0
    # Copies and NULLs are sent only once.
    cached_items.execute(
        f"""UPDATE items SET embedding = CASE WHEN id % 2 = 0 THEN {target(600)}::vector END
            WHERE id > 20"""
    )
    assert_narrowed(cached_items, nearest("<=>", ZEROS))


def test_giving_up_keeps_only_those_constants_off_the_device(cached_items):
    cached_items.execute(
        f"""SET plan_cache_mode = force_generic_plan; SET pg_gpu.offload = auto;
            PREPARE search(vector, int) AS {nearest("<=>", "$1", "LIMIT $2")}"""
    )

    def runs_and_fallbacks(*arguments):
        with counting(cached_items) as stats:
            for to, limit in arguments:
                cached_items.execute(f"EXECUTE search({to}, {limit})")
        return stats.device_runs, stats.fallbacks

    assert runs_and_fallbacks((target(600), 10)) == (1, 0)
    for hopeless in (ZEROS, 10), (target(600), 3000), (target(600), "NULL"):
        runs, fallbacks = runs_and_fallbacks(*[hopeless] * 6)
        assert runs == 0
        assert 0 < fallbacks < 6
    # This plan is a partial one.
    with counting(cached_items) as stats:
        for _ in range(6):
            cached_items.execute(nearest("<=>", target(600), "LIMIT (SELECT 3000)"))
    assert 0 < stats.fallbacks < 6
    assert runs_and_fallbacks((target(600, 2), 10)) == (1, 0)
    # Where all constants fare alike, the whole statement stays native.
    assert runs_and_fallbacks(*((target(600, seed), 3000) for seed in range(3, 18))) == (0, 10)


def test_auto_does_not_send_all_vectors_to_the_backend(vectors):
    make_items(vectors, 4000, 600)
    vectors.execute("SELECT gpu.prewarm('items')")
    distance = f"embedding <-> {target(600)}"
    for query in (
        f"SELECT id, random() FROM items ORDER BY {distance} LIMIT 10",
        f"SELECT id FROM items ORDER BY {distance}",
        f"SELECT id FROM items ORDER BY {distance} LIMIT ALL",
        f"SELECT id FROM items ORDER BY {distance} LIMIT NULL OFFSET 10",
        f"SELECT id FROM items ORDER BY {distance} LIMIT 9223372036854775807",
        f"SELECT id FROM items ORDER BY {distance} LIMIT (SELECT 10) OFFSET 3900",
        f"SELECT id FROM items ORDER BY shop, {distance} LIMIT 10",
        f"SELECT id FROM items WHERE {distance} < 9 ORDER BY {distance} LIMIT 10",
        f"SELECT min({distance}) FROM items",
        """SELECT a.id FROM items a, items b WHERE a.id < 50
           ORDER BY a.embedding <-> b.embedding LIMIT 10""",
        """SELECT o.id, n.id FROM items o, LATERAL
           (SELECT id FROM items i ORDER BY i.embedding <-> o.embedding LIMIT 3) n
           WHERE o.id < 50""",
    ):
        with offloading(vectors, "auto"):
            assert "Backend Calls" not in str(plan(vectors, query, "COSTS off")), query
