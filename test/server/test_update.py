"""ALTER EXTENSION pg_gpu UPDATE, from each released version, and life before it."""

from pathlib import Path

import psycopg
import pytest

from offload import assert_offloaded, offloading, rows, value

SCRIPTS = Path(__file__).parents[2] / "src/sql/versions"
RELEASED = sorted(
    script.stem.removeprefix("pg_gpu--")
    for script in SCRIPTS.iterdir()
    if script.name.count("--") == 1
)
UPDATE = "ALTER EXTENSION pg_gpu UPDATE"

TABLES = """CREATE TABLE numbers AS SELECT n, n % 7 AS kind FROM generate_series(1, 20000) n;
            CREATE TABLE shunned (n int); ANALYZE;
            SELECT gpu.set_placement('numbers', 'pinned'), gpu.set_placement('shunned', 'native')"""
QUERY = "SELECT kind, count(*), sum(n) FROM numbers GROUP BY kind"
PLACEMENTS = "SELECT relation::text, placement FROM gpu.placements ORDER BY 1"
PLACED = [("numbers", "pinned"), ("shunned", "native")]

# Without the types that come with a relation.
MEMBERS = """
    SELECT type, identity, initprivs::text
    FROM pg_depend member
    CROSS JOIN pg_identify_object(classid, objid, 0)
    LEFT JOIN pg_init_privs p ON (classoid, objoid, p.objsubid) = (classid, objid, 0)
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_gpu')
      AND NOT EXISTS (SELECT FROM pg_depend part WHERE part.deptype = 'i'
                      AND (part.classid, part.objid) = (member.classid, member.objid))
    ORDER BY 1, 2"""
EXTENSION = """SELECT extversion, extrelocatable, extconfig::regclass[]::text, extcondition
               FROM pg_extension WHERE extname = 'pg_gpu'"""


@pytest.fixture
def empty_database(cluster):
    """empty_database() opens a session to another database, which lacks the extension."""
    sessions = {}

    def make():
        name = f"empty_{len(sessions)}"
        cluster.psql(f"CREATE DATABASE {name} TEMPLATE template0")
        sessions[name] = cluster.connect(name)
        return sessions[name]

    yield make
    for name, session in sessions.items():
        session.close()
        cluster.psql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=RELEASED)
def old(request, empty_database):
    session = empty_database()
    session.execute(f"CREATE EXTENSION pg_gpu VERSION '{request.param}'")
    return session


def take_apart(cluster, session):
    """The extension, its members, and all that pg_dump says of them once they are not members."""
    extension, members = rows(session, EXTENSION), rows(session, MEMBERS)
    for kind, identity, _ in members:
        session.execute(f"ALTER EXTENSION pg_gpu DROP {kind} {identity}")
    dump = cluster.client("pg_dump", "--schema-only", database=session.info.dbname)
    assert all(words in dump for words in ("VIEW gpu.stats", "COMMENT ON FUNCTION", "GRANT SELECT"))
    # psql's commands hold a random key.
    return extension, members, [line for line in dump.splitlines() if not line.startswith("\\")]


def test_an_updated_database_equals_a_new_one(cluster, old, empty_database):
    new = empty_database()
    new.execute("CREATE EXTENSION pg_gpu")
    assert rows(old, EXTENSION) != rows(new, EXTENSION)
    old.execute(UPDATE)
    assert take_apart(cluster, old) == take_apart(cluster, new)


def test_an_update_keeps_grants_and_what_users_have_built_on_it(old):
    old.execute(
        """GRANT ALL ON ALL TABLES IN SCHEMA gpu TO pg_signal_backend;
           GRANT ALL ON ALL FUNCTIONS IN SCHEMA gpu TO pg_signal_backend WITH GRANT OPTION;
           REVOKE ALL ON ALL TABLES IN SCHEMA gpu FROM PUBLIC;
           REVOKE ALL ON ALL FUNCTIONS IN SCHEMA gpu FROM PUBLIC;
           REVOKE ALL ON SCHEMA gpu FROM PUBLIC;
           CREATE VIEW watched AS SELECT * FROM gpu.stats, gpu.devices;
           CREATE VIEW problem AS SELECT * FROM gpu.read_wcsp('one 1 2 0 5 2')"""
    )
    privileges = """
        SELECT proname, proacl::text FROM pg_proc WHERE pronamespace = 'gpu'::regnamespace UNION
        SELECT relname, relacl::text FROM pg_class WHERE relnamespace = 'gpu'::regnamespace UNION
        SELECT nspname, nspacl::text FROM pg_namespace WHERE nspname = 'gpu'"""
    before = set(rows(old, privileges))
    old.execute(UPDATE)
    assert before <= set(rows(old, privileges))
    # Or pg_dump would take the grants for the extension's own, and leave them out.
    assert "pg_signal_backend" not in str(rows(old, MEMBERS))
    assert value(old, "SELECT count(*) FROM watched, problem") == 2


@pytest.mark.parametrize("is_updated", [False, True])
def test_placements_outlast_an_update_and_a_dump(cluster, old, empty_database, is_updated):
    old.execute(TABLES)
    if is_updated:
        old.execute(UPDATE)
    restored = empty_database()
    cluster.psql(cluster.client("pg_dump", database=old.info.dbname), restored.info.dbname)
    for session in old, restored:
        assert rows(session, PLACEMENTS) == PLACED
        assert_offloaded(session, QUERY)


def test_the_library_serves_a_database_that_is_not_yet_updated(old):
    old.execute(TABLES)
    assert value(old, "SELECT gpu.prewarm('numbers')") > 0
    assert_offloaded(old, QUERY)
    for (view,) in rows(old, "SELECT viewname FROM pg_views WHERE schemaname = 'gpu'"):
        old.execute(f"TABLE gpu.{view}")
    # Two statements that fall back alike share a row there.
    with offloading(old, "always"):
        for total in "sum", "max":
            old.execute(f"SELECT {total}(n * 1e30 * 1e30) FROM numbers")
    own = "FROM gpu.statements s JOIN pg_database d ON d.oid = dbid WHERE datname = current_catalog"
    [(device_runs, reasons)] = old.execute(f"SELECT device_runs, fallback_reasons {own}")
    assert (device_runs, list(reasons.values())) == (1, [2])
    assert value(old, "SELECT count(*) FROM gpu.cache WHERE relation = 'numbers'::regclass") == 2
    assert value(old, "SELECT ok FROM gpu.self_test() WHERE part = 'query'")
    assert rows(old, "SELECT * FROM gpu.why_not('SELECT sum(random()) FROM numbers')")
    old.execute("SELECT gpu.evict('numbers')")

    old.execute("CREATE TABLE u AS SELECT * FROM gpu.read_wcsp('duo 2 2 2 9 2 2 1 0 5 0 1 1 5 0')")
    with pytest.raises(psycopg.DataError, match="infeasible"):
        old.execute("SELECT gpu.optimize('u', true)")
    old.execute("UPDATE u SET utility = 4 WHERE utility = 5")
    for solver in "optimize", "optimize_approximately":
        assert value(old, f"SELECT min(total) FROM gpu.{solver}('u', true)") == 8
    assert value(old, "SELECT fits FROM gpu.problem_size('u')")
