"""gpu.optimize and its kin."""

import itertools
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from offload import counting, freeze, value, wait_for_engine, wait_until
from problem_tables import brute_force, made_wcsp, needs_toulbar2, store, store_text, total_of
from solver.problems import toulbar2_optimum


def random_rows(draw, utility):
    domains = {
        f"x'{i}": ["a", "b,", "NULL"][: draw.randint(1, 3)] for i in range(draw.randint(1, 6))
    }
    scopes = {
        tuple(draw.sample(list(domains), draw.randint(0, min(3, len(domains))))) for _ in range(12)
    }
    return [
        (list(scope), list(values), utility())
        for scope in sorted(scopes)
        for values in itertools.product(*map(domains.get, scope))
        if draw.random() < 0.85
    ]


@pytest.mark.parametrize(
    ("kind", "scale"), [("int", 1), ("bigint", 2**40), ("bigint", 2**56), ("float8", 1 / 8)]
)
def test_random_problems_agree_with_brute_force(session, kind, scale):
    draw = random.Random(kind + str(scale))
    for _ in range(30):
        rows = random_rows(draw, lambda: draw.randint(-9, 9) * scale)
        store(session, rows, kind)
        minimize, default = draw.random() < 0.5, draw.choice([None, None, -3])
        best = brute_force(rows, min if minimize else max, default)
        call = "SELECT * FROM gpu.optimize('u', %s, %s)", [minimize, default]
        if best is None:
            with pytest.raises(psycopg.DataError, match="infeasible"):
                session.execute(*call)
            continue
        with counting(session) as stats:
            found = session.execute(*call).fetchall()
        assert stats.device_runs == 1
        assert {total for _, _, total in found} == {best}
        assert total_of(rows, {name: each for name, each, _ in found}, default) == best

        rough = "SELECT * FROM gpu.optimize_approximately('u', %s, %s, 1)"
        found = session.execute(rough, call[1]).fetchall()
        _, _, total, bound = found[0]
        assert total_of(rows, {row[0]: row[1] for row in found}, default) == total
        assert bound <= best <= total if minimize else total <= best <= bound


@needs_toulbar2
@pytest.mark.parametrize(("family", "size"), [("random", 20), ("scale-free", 75), ("grid", 7)])
def test_made_problems_agree_with_toulbar2(session, family, size):
    store_text(session, wcsp := made_wcsp(family, size))
    assert value(session, "SELECT largest_table FROM gpu.problem_size('u')") > 10**4
    assert value(session, "SELECT min(total) FROM gpu.optimize('u', true)") == toulbar2_optimum(
        wcsp
    )


def test_tables_pass_the_device_in_chunks_and_larger_ones_are_refused(make_cluster, session):
    store_text(session, wcsp := made_wcsp("grid", 8))
    optimum = value(session, "SELECT min(total) FROM gpu.optimize('u', true)")
    limits = {"pg_gpu.memory_limit": "8MB", "pg_gpu.host_memory_limit": "512MB"}
    with make_cluster(limits).connect() as cramped:
        store_text(cramped, wcsp)
        assert value(cramped, "SELECT memory_needed FROM gpu.problem_size('u') WHERE fits") > 3e7
        assert value(cramped, "SELECT min(total) FROM gpu.optimize('u', true)") == optimum

        store_text(cramped, made_wcsp("grid", 20))
        with pytest.raises(
            psycopg.errors.ProgramLimitExceeded, match=r"induced width is \d\d, and its tables need"
        ):
            cramped.execute("SELECT gpu.optimize('u', true, 500)")
        rough = (
            "SELECT DISTINCT total, bound FROM gpu.optimize_approximately('u', true, 500, 20000)"
        )
        [(total, bound)] = cramped.execute(rough)
        assert bound < total < 2 * bound


def test_wide_and_long_problems_take_no_longer_than_they_must(session):
    pairs = (
        "(VALUES ('0', '0', 1), ('0', '1', 0), ('1', '0', 0), ('1', '1', 2)) AS t (a, b, utility)"
    )
    session.execute("SET statement_timeout = '1min'")
    for other, count in ("0", 30000), ("i - 1", 30000), ("abs(hashint4(i)) % 2000 + 50000", 30000):
        first = "i % 2000" if "hash" in other else "i"
        session.execute(
            f"CREATE OR REPLACE VIEW v AS SELECT DISTINCT ARRAY[{first}, {other}] AS variables,"
            f" ARRAY[a, b] AS assignment, utility FROM generate_series(1, {count}) i, {pairs}"
        )
        if "hash" in other:
            with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="at least"):
                session.execute("SELECT gpu.optimize('v')")
        else:
            assert value(session, "SELECT min(total) FROM gpu.optimize('v')") == 2 * count


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(["x", "y"], ["1"], 0)], "one value for each variable"),
        ([(["x", "x"], ["1", "1"], 0)], "names a variable twice"),
        ([(["x"], ["1"], 0), (["x"], ["1"], 1)], r"two rows for \{1\}"),
        ([(["x"], [None], 0)], "holds a NULL"),
        ([(["x"], ["1"], None)], 'NULL in its column "utility"'),
        ([(["x"], ["1"], 2**62), (["y"], ["1"], 2**62)], "out of range for type bigint"),
        ([(["x"], ["1"], 0), (["x", "y"], ["2", "2"], 0)], 'no value of "x"'),
    ],
)
def test_faults_are_named(session, rows, message):
    store(session, rows)
    with pytest.raises(psycopg.DataError, match=message):
        session.execute("SELECT gpu.optimize('u')")


def test_the_callers_privileges_apply(session, connect):
    store(session, [])
    assert session.execute("SELECT * FROM gpu.optimize('u')").fetchall() == []
    session.execute("DROP ROLE IF EXISTS planner; CREATE ROLE planner LOGIN")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        connect("planner").execute("SELECT gpu.optimize('u')")


@pytest.mark.parametrize("kills", [0, 1, 2])
def test_a_cancel_ends_it_and_so_do_two_lost_engines(session, connect, kills):
    store_text(session, made_wcsp("grid", 9))
    observer = connect()
    engine = wait_for_engine(observer)
    freeze(engine)
    with ThreadPoolExecutor() as pool:
        solving = pool.submit(value, session, "SELECT count(*) FROM gpu.optimize('u', true)")
        wait_until(lambda: value(observer, "SELECT count(*) FROM gpu.activity"), "the solver")
        if kills == 0:
            session.cancel()
        os.kill(engine, signal.SIGKILL if kills else signal.SIGCONT)
        if kills == 2:
            engine = wait_for_engine(observer, other_than=engine)
            used = "SELECT memory_used > 1e7 FROM gpu.devices"
            wait_until(lambda: solving.done() or value(observer, used), "the second try")
            os.kill(engine, signal.SIGKILL)
        failure = solving.exception()
    expected = ["canceling statement", "None", "lost twice"][kills]
    # A GPU may be done before the second kill.
    assert expected in str(failure) or (kills == 2 and solving.result() == 81)
    wait_for_engine(observer, other_than=engine if kills else None)


@pytest.mark.parametrize("huge", ["-1e400", "-1e5000", "1e5000"])
def test_a_huge_numeric_is_not_taken_for_an_infinity(session, huge):
    session.execute("CREATE TABLE u (variables text[], assignment text[], utility numeric)")
    session.execute("INSERT INTO u VALUES ('{x}', '{0}', 1), ('{x}', '{1}', '-inf')")
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        session.execute(f"SELECT gpu.optimize('u', default_utility => {huge})")
    session.execute(f"INSERT INTO u VALUES ('{{x}}', '{{2}}', {huge})")
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        session.execute("SELECT gpu.optimize('u')")
