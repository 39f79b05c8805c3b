"""WITH RECURSIVE, which a device iterates, or whose rows PostgreSQL hands to it."""

import re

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
    trace_of,
    value,
)

pytestmark = pytest.mark.older_server

TABLES = """
    CREATE TABLE staff AS
    SELECT g AS id, nullif(g / 4, 0) AS boss, 'name ' || g % 180 AS name, md5(g::text)::uuid AS uid
    FROM generate_series(1, 200) g;
    CREATE TABLE sale AS
    SELECT g AS id, g % 190 + 1 AS seller, (g % 97 * 1.5)::numeric(10, 2) AS total,
           date '2023-01-01' + g / 8 AS day
    FROM generate_series(1, 3000) g;
    CREATE TABLE edge AS
    SELECT g % 300 AS src, nullif((g * 37 + g / 300) % 300, 9) AS dst, g % 4 * 0.5 + 1 AS amount
    FROM generate_series(1, 700) g;
    ANALYZE"""
TREE = """WITH RECURSIVE tree AS (
    SELECT id, name, 1 AS depth FROM staff WHERE boss IS NULL
    UNION ALL SELECT s.id, s.name, depth + 1 FROM staff s JOIN tree ON s.boss = tree.id)"""
REACHED = "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT dst FROM edge JOIN r ON src = n)"
CHAIN = "WITH RECURSIVE r (n) AS (SELECT 1 {} SELECT id + 1 FROM sale JOIN r ON id = n AND n < {})"
CYCLE = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT id % 9 + 1 FROM staff, r WHERE id = n)"
COUNTING = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r)"
BY_DAY = "SELECT d, count(id) FROM spine LEFT JOIN sale ON day = d GROUP BY 1"

ITERATED = {
    "tree": f"{TREE} SELECT depth, sum(total) FROM tree JOIN sale ON seller = tree.id GROUP BY 1",
    "in": f"{TREE} SELECT sum(total) FROM sale WHERE seller IN (SELECT id + depth FROM tree)",
    "not in": f"SELECT count(*) FROM sale WHERE id NOT IN ({TREE} SELECT id FROM tree)",
    "read twice": f"{TREE} SELECT a.id, b.name FROM tree a LEFT JOIN tree b ON b.id = a.depth * 60",
    "filtered readers": f"""{TREE} SELECT count(*) FROM tree WHERE depth = 3
        UNION ALL SELECT sum(id) FROM tree WHERE depth = 4""",
    "text path": """WITH RECURSIVE t AS (SELECT id, name AS path FROM staff WHERE boss IS NULL
        UNION ALL SELECT s.id, path || ' > ' || name FROM staff s JOIN t ON boss = t.id)
        SELECT path, sum(total) FROM t JOIN sale ON seller = t.id GROUP BY 1""",
    "array path": """WITH RECURSIVE r AS (SELECT 1 AS n, ARRAY[1] AS path UNION ALL
        SELECT dst, path || dst FROM edge JOIN r ON src = n
        WHERE dst <> ALL (path) AND cardinality(path) < 6) SELECT * FROM r ORDER BY path""",
    "bill of materials": """WITH RECURSIVE part AS (
        SELECT dst, amount, 1 AS level FROM edge WHERE src = 1 UNION ALL
        SELECT e.dst, e.amount * p.amount, level + 1 FROM edge e JOIN part p ON src = p.dst
        WHERE level < 7) SELECT dst, sum(amount), avg(amount) FROM part GROUP BY 1""",
    "reachability": f"{REACHED} SELECT * FROM r",
    "closure": """WITH RECURSIVE r (a, b) AS (SELECT src, dst FROM edge WHERE src < 40
        UNION SELECT a, dst FROM edge JOIN r ON src = b) SELECT a, count(*) FROM r GROUP BY 1""",
    "union of many types": """WITH RECURSIVE t AS (
        SELECT id, NULL::text AS above, name, NULL::numeric AS x, uid FROM staff WHERE id > 190
        UNION SELECT s.id, t.name, s.name, s.id * 0.25, s.uid
        FROM staff s JOIN t ON s.id = t.id / 4) SELECT * FROM t""",
    "left join": """WITH RECURSIVE t AS (SELECT id, boss FROM staff WHERE id > 190
        UNION SELECT s.id, s.boss FROM t LEFT JOIN staff s ON s.id = t.boss) SELECT * FROM t""",
    "text key": """WITH RECURSIVE t (who, n) AS (SELECT 'name 1', 0 UNION ALL
        SELECT 'name ' || id + 1, n + 1 FROM t JOIN staff ON name = who WHERE n < 30)
        SELECT * FROM t""",
    "anti join": """WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r
        WHERE NOT EXISTS (SELECT FROM sale WHERE seller = n AND id = n - 1 AND id > 40))
        SELECT sum(n) FROM r""",
    "distinct step": """WITH RECURSIVE r (n, hops) AS (SELECT 1, 0 UNION ALL
        SELECT DISTINCT dst, hops + 1 FROM r JOIN edge ON src = n WHERE hops < 12)
        SELECT n, min(hops) FROM r GROUP BY 1""",
    "lateral step": """WITH RECURSIVE r (n, hops) AS (SELECT 1, 0 UNION ALL SELECT dst, hops + 1
        FROM r, LATERAL (SELECT dst FROM edge WHERE src = n ORDER BY amount, dst LIMIT 1) best
        WHERE hops < 12) SELECT * FROM r""",
    "skip scan": """WITH RECURSIVE r (n) AS (SELECT min(seller) FROM sale UNION ALL
        SELECT (SELECT min(seller) FROM sale WHERE seller > n + 9) FROM r WHERE n IS NOT NULL)
        SELECT * FROM r""",
    "both directions": """WITH RECURSIVE r (n) AS (SELECT 1 UNION (WITH z AS (SELECT * FROM r)
        SELECT dst FROM edge, z WHERE src = n UNION SELECT src FROM edge, z WHERE dst = n))
        SELECT count(*) FROM r""",
    "one in another's step": f"""{TREE}, r (n) AS (SELECT 250 UNION SELECT dst FROM r, edge
        WHERE src = n AND dst NOT IN (SELECT id FROM tree WHERE depth = 2)) SELECT * FROM r""",
    "two alike": """WITH RECURSIVE
        a (n) AS (SELECT 1 UNION SELECT DISTINCT dst FROM edge JOIN a ON src = n AND dst < 200),
        b (n) AS (SELECT 2 UNION SELECT DISTINCT dst FROM edge JOIN b ON src = n AND dst < 200)
        SELECT * FROM a FULL JOIN b USING (n)""",
    "no anchor": TREE.replace("IS NULL", "< 0") + " SELECT count(*), max(name) FROM tree",
    "rows of no anchor": """WITH RECURSIVE r (n) AS (SELECT id FROM staff WHERE id < 0 UNION
        (SELECT dst FROM edge JOIN r ON src = n UNION ALL SELECT id FROM staff WHERE id = 7))
        SELECT count(*) FROM r""",
    "for each row": """SELECT id, (WITH RECURSIVE up AS (SELECT x.boss, x.name UNION ALL
        SELECT s.boss, s.name FROM staff s JOIN up ON s.id = up.boss)
        SELECT string_agg(name, ' < ') FROM up) FROM staff x""",
    "lateral": """SELECT id, count(n) FROM staff x LEFT JOIN LATERAL (WITH RECURSIVE r (n) AS (
        SELECT dst FROM edge WHERE src = 1 UNION SELECT dst FROM edge JOIN r ON src = n
        WHERE dst < x.id + x.boss) TABLE r) reached ON true GROUP BY 1""",
    "first for each row": """SELECT id, ARRAY(WITH RECURSIVE up (n) AS (SELECT x.id UNION ALL
        SELECT boss FROM staff JOIN up ON id = n) SELECT n FROM up LIMIT 3) FROM staff x""",
    "long chain": CHAIN.format("UNION ALL", 150) + " SELECT count(*), sum(n) FROM r",
    "long distinct chain": CHAIN.format("UNION", 150) + " SELECT count(*), sum(n) FROM r",
    "spine of a table": f"""WITH RECURSIVE spine (d) AS (SELECT min(day) FROM sale
        UNION ALL SELECT d + 3 FROM spine WHERE d < (SELECT max(day) FROM sale)) {BY_DAY}""",
    "spine between bounds": f"""WITH RECURSIVE b AS (SELECT min(day), max(day) FROM sale),
        spine (d) AS (SELECT min FROM b UNION ALL SELECT d + 3 FROM spine, b WHERE d < max)
        {BY_DAY}""",
    "endless under a limit": f"{CYCLE} SELECT * FROM r LIMIT 30 OFFSET 5",
}
FED = {
    "spine": f"""WITH RECURSIVE spine (d) AS (SELECT date '2020-01-01'
        UNION ALL SELECT d + 1 FROM spine WHERE d < '2029-01-01') {BY_DAY}""",
    "spine between parameters": f"""WITH RECURSIVE
        p AS (SELECT date '2023-01-01' AS low, date '2023-05-01' AS high),
        spine (d) AS (SELECT low FROM p UNION ALL SELECT d + 1 FROM spine, p WHERE d < high)
        {BY_DAY}""",
    "endless under a limit": f"""{COUNTING} SELECT n, count(*)
        FROM (SELECT n FROM r LIMIT 100) first JOIN sale ON seller = n GROUP BY 1""",
    "in a subquery": """SELECT (SELECT max(id) FROM staff), count(*) FROM sale WHERE id IN (
        WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n * 3 % 100 FROM r) SELECT n FROM r)""",
}


@pytest.fixture(scope="module")
def firm(cluster):
    cluster.psql("CREATE DATABASE firm")
    with cluster.connect("firm") as session:
        session.execute(f"{TABLES}; SET statement_timeout = '1min'; SET jit = off")
        yield session
    cluster.psql("DROP DATABASE firm WITH (FORCE)")


def operators_of(session, query, options="ANALYZE"):
    with offloading(session, "always"):
        top = plan(session, query, options)
    return [(node.get("Custom Plan Provider", node["Node Type"]), node) for node in nodes(top)]


def assert_whole(session, query, operator):
    assert assert_offloaded(session, query).device_runs == 1
    names = [name for name, _ in operators_of(session, query, "ANALYZE, VERBOSE")]
    assert operator in names
    assert all(name.startswith("Gpu") for name in names)


@pytest.mark.parametrize("name", ITERATED)
def test_the_device_iterates(firm, name):
    assert_whole(firm, ITERATED[name], "GpuRecursiveUnion")


@pytest.mark.in_pieces
@pytest.mark.parametrize("name", FED)
def test_one_that_reads_no_table_feeds_a_whole_statement(firm, name):
    assert_whole(firm, FED[name], "GpuFeed")


@pytest.mark.parametrize("query", [ITERATED["tree"], FED["spine"]], ids=["iterated", "fed"])
def test_a_kept_plan_takes_new_constants(firm, query):
    for bound in range(1, 6):
        varied = query.replace("IS NULL", f"= {bound}").replace("2029", f"202{bound}")
        assert_offloaded(firm, varied)


@pytest.mark.parametrize("union", ["UNION", "UNION ALL"])
@pytest.mark.parametrize(
    "reader", ["* FROM r", "* FROM r LIMIT 50", "array_agg(n) FROM r", "n, lag(n) OVER () FROM r"]
)
def test_rows_keep_the_order_that_every_native_plan_has(firm, union, reader):
    query = f"""WITH RECURSIVE r (n) AS (SELECT seller FROM sale WHERE id % 5 = 0
        {union} SELECT n + 37 FROM r WHERE n < 400) SELECT {reader}"""
    assert_offloaded(firm, query, ordered=True)


@pytest.mark.parametrize(
    "step", ["row_number() OVER () FROM r WHERE n < 500", "k FROM r WHERE n < 500 LIMIT 3"]
)
def test_a_step_sees_its_level_in_order(firm, step):
    query = f"""WITH RECURSIVE r (n, k) AS ((SELECT id, 1::int8 FROM staff ORDER BY name DESC, id)
                UNION (SELECT n + 200, {step})) SELECT sum(n * k) FROM r"""
    assert_whole(firm, query, "GpuRecursiveUnion")


def test_rows_are_inserted_level_by_level(session):
    session.execute(f"{TABLES}; CREATE TABLE copied (depth int)")
    query = f"{TREE} INSERT INTO copied SELECT depth FROM tree WHERE id % 3 > 0 RETURNING depth"
    assert_offloaded(session, query, ordered=True)


def test_rows_come_level_by_level(firm):
    with offloading(firm, "always"), counting(firm) as stats:
        depths = [int(depth) for (depth,) in rows(firm, f"{TREE} SELECT depth FROM tree")]
    assert (stats.device_runs, len(depths), depths) == (1, 200, sorted(depths))


def test_explain_counts_the_rows_of_all_steps(firm):
    counts = {name: node["Actual Rows"] for name, node in operators_of(firm, f"{TREE} TABLE tree")}
    assert (counts["GpuRecursiveUnion"], counts["GpuWorkTableScan"]) == (200, 200)
    assert counts["GpuJoin"] == 197


def test_a_table_that_each_step_joins_is_not_scanned_for_each(firm):
    trace = trace_of(firm, CHAIN.format("UNION ALL", 100) + " SELECT sum(n) FROM r")
    assert len(re.findall(r"probe 3000\b", trace)) > 80, trace


@pytest.mark.as_shipped
def test_steps_share_their_kernels(make_cluster):
    with make_cluster().connect() as session:
        session.execute(f"{TABLES}; SET pg_gpu.compile = always")
        query = CHAIN.format("UNION ALL", "{}") + " SELECT sum(n) FROM r"
        assert_offloaded(session, query.format(70))
        session.execute("SET pg_gpu.compile = auto")
        with offloading(session, "always"):
            top = plan(session, query.format(120))
        assert top["Compiled Pipelines"] > 120


@pytest.mark.parametrize("recursion", [CYCLE, COUNTING], ids=["iterated", "fed"])
def test_an_endless_one_ends_natively(firm, recursion):
    query = f"""{recursion} SELECT n, (SELECT count(*) FROM staff) FROM r
                WHERE n % 7 = 0 LIMIT 3"""
    stats = assert_same_answer(firm, query, ordered=True)
    assert (stats.device_runs, stats.fallbacks) == (0, 1)


@pytest.mark.parametrize("first", ["1", "min(id) FROM staff"], ids=["fed", "iterated"])
def test_an_error_that_a_limit_keeps_away_is_not_raised(firm, first):
    query = f"""WITH RECURSIVE r (n) AS (SELECT {first} UNION ALL SELECT n * 2 FROM r)
                SELECT name FROM (SELECT n FROM r WHERE n > 2 LIMIT 5) few JOIN staff ON id = n"""
    assert assert_same_answer(firm, query).fallbacks == 1


def test_one_that_is_fed_may_pass_work_mem(session):
    session.execute(f"{TABLES}; SET work_mem = '64kB'")
    notices = []
    session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    query = """WITH RECURSIVE r (n) AS (SELECT generate_series(1, 9000) UNION ALL
               SELECT n + 9000 FROM r WHERE n < 20000) SELECT count(*) FROM r, sale WHERE id = n"""
    assert_whole(session, query, "GpuFeed")
    assert notices == []


def test_one_that_outgrows_the_memory_ends_natively(make_cluster):
    with make_cluster({"pg_gpu.memory_limit": "64MB"}).connect() as session:
        session.execute(TABLES)
        query = """WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + id FROM r, staff)
                   SELECT n > 0 FROM r WHERE n > 1 LIMIT 3"""
        assert assert_same_answer(session, query).fallbacks == 1
        assert_offloaded(session, ITERATED["tree"])


def test_it_can_be_cancelled(firm):
    engine = value(firm, "SELECT max(engine_pid) FROM gpu.devices")
    for recursion in CYCLE, COUNTING:
        with pytest.raises(psycopg.errors.QueryCanceled), firm.transaction():
            firm.execute("SET LOCAL pg_gpu.offload = always; SET LOCAL statement_timeout = 200")
            firm.execute(f"{recursion} SELECT count(*) FROM r JOIN sale ON id = n")
    assert_offloaded(firm, ITERATED["tree"])
    assert value(firm, "SELECT max(engine_pid) FROM gpu.devices") == engine


def test_an_error_in_a_step_is_postgresqls(firm):
    query = """WITH RECURSIVE r (n) AS (SELECT min(id) FROM staff UNION ALL SELECT n * 9 FROM r)
               SELECT count(*) FROM r"""
    with offloading(firm, "always"), pytest.raises(psycopg.errors.NumericValueOutOfRange):
        rows(firm, query)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        (REACHED.replace("= n", "= n AND random() < 2") + " TABLE r", "volatile"),
        (
            """WITH RECURSIVE r (n, p) AS (SELECT 1, ARRAY[1] UNION SELECT dst, p || dst
               FROM edge JOIN r ON src = n WHERE cardinality(p) < 4) TABLE r""",
            "only PostgreSQL can compare its column of type integer[]",
        ),
        (
            """SELECT (WITH RECURSIVE t AS (SELECT x.boss UNION (SELECT s.boss FROM staff s
               JOIN t ON s.id = t.boss UNION ALL SELECT 9)) SELECT count(*) FROM t) FROM staff x""",
            "correlated",
        ),
        (
            """WITH RECURSIVE r (n) AS (SELECT 1 UNION (WITH z AS (SELECT * FROM r) SELECT dst
               FROM edge, z WHERE src = n AND n = (SELECT max(n) FROM z))) TABLE r""",
            "reads the rows of its step",
        ),
        (
            f"{COUNTING} SELECT n, random() < 2 FROM r, staff WHERE n >= id AND id = 1 LIMIT 3",
            "may be all that ends its recursion",
        ),
    ],
    ids=["volatile", "array", "correlated", "scalar", "endless"],
)
def test_what_stays_native_has_a_reason(firm, query, reason):
    assert_same_answer(firm, query)
    assert "GpuRecursiveUnion" not in dict(operators_of(firm, query, "COSTS off"))
    with offloading(firm, "always"):
        assert reason in str(firm.execute("SELECT reason FROM gpu.why_not(%s)", [query]).fetchall())


@pytest.mark.parametrize("way", ["DEPTH", "BREADTH"])
def test_it_is_sorted_by_its_search_clause(firm, way):
    query = f"{TREE} SEARCH {way} FIRST BY id SET way SELECT id FROM tree ORDER BY way"
    assert_offloaded(firm, query, ordered=True)
    assert "GpuRecursiveUnion" in dict(operators_of(firm, query, "COSTS off"))


def test_a_correlated_one_ends_for_each_outer_row_by_itself(firm):
    """This step makes a row of an empty level, which PostgreSQL never asks it for."""
    query = """SELECT id, (WITH RECURSIVE r (n) AS (SELECT x.id UNION (WITH z AS (TABLE r)
               SELECT coalesce(n + 1, -1) FROM staff s LEFT JOIN z ON true
               WHERE s.id = 1 AND coalesce(n, 0) BETWEEN 0 AND 4)) SELECT min(n) FROM r)
               FROM staff x WHERE id < 6"""
    assert_same_answer(firm, query)


def test_it_finds_the_rows_to_delete(session):
    session.execute(TABLES)
    delete = f"{TREE} DELETE FROM sale WHERE seller IN (SELECT id FROM tree WHERE depth = 3)"
    with offloading(session, "off"), session.transaction(force_rollback=True):
        expected = sorted(rows(session, f"{delete} RETURNING id"))
    assert "GpuRecursiveUnion" in dict(operators_of(session, delete, "COSTS off"))
    with offloading(session, "always"), counting(session) as stats:
        assert sorted(rows(session, f"{delete} RETURNING id")) == expected
    assert (stats.device_runs, stats.fallbacks) == (1, 0)


def test_a_limit_takes_the_first_levels_of_the_rows_to_change(session):
    session.execute(TABLES)
    query = """WITH RECURSIVE r (n) AS (SELECT id FROM sale WHERE id < 900
               UNION ALL SELECT n + 900 FROM r WHERE n < 2000)
               DELETE FROM sale WHERE id IN (SELECT n FROM r WHERE n % 2 = 0 LIMIT 500)
               RETURNING id"""
    with offloading(session, "always"), counting(session) as stats:
        deleted = sorted(n for (n,) in session.execute(query))
    assert deleted == [*range(2, 900, 2), *range(902, 1003, 2)]
    assert (stats.device_runs, stats.fallbacks) == (1, 0)


def test_no_step_sees_a_row_that_a_policy_hides(session):
    session.execute(
        f"""{TABLES}; ALTER TABLE staff ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_staff ON staff USING (id % 5 <> 0);
        GRANT SELECT ON staff, sale TO pg_monitor; SET ROLE pg_monitor"""
    )
    query = ITERATED["tree"].replace("= tree.id)", "= tree.id AND 9 / (s.id % 5) > 0)")
    assert_whole(session, query, "GpuRecursiveUnion")


def test_after_too_many_steps_postgresql_iterates_for_the_device(make_cluster):
    with make_cluster({"pg_gpu.learn": "on"}).connect() as session:
        session.execute(
            """CREATE TABLE link AS SELECT g AS id FROM generate_series(1, 30000) g;
               CREATE TABLE hit AS SELECT g % 30000 AS id FROM generate_series(1, 300000) g;
               CREATE INDEX ON link (id); ANALYZE; SET jit = off;
               SELECT gpu.prewarm('link'), gpu.prewarm('hit');
               SELECT gpu.set_cost('native', 'scanned_rows', 1000), gpu.freeze_costs();
               SET max_parallel_workers_per_gather = 0"""
        )
        query = """WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id + 1 FROM link, r WHERE id = n)
                   SELECT count(*) FROM r JOIN hit ON id = n"""
        assert plan(session, query)["Fallback"] == "a recursion has too many steps"
        kinds = [node["Node Type"] for node in nodes(plan(session, query))]
        assert "Recursive Union" in kinds
        assert "Custom Scan" in kinds
