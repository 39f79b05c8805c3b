"""gpu.optimize and its kin."""

import itertools
import math
import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from offload import counting, freeze, value, wait_for_engine, wait_until
from solver.problems import FAMILIES, as_wcsp, toulbar2_optimum

needs_toulbar2 = pytest.mark.skipif(not shutil.which("toulbar2"), reason="toulbar2 is missing")


def store(session, rows, kind="bigint"):
    session.execute("DROP TABLE IF EXISTS u")
    session.execute(f"CREATE TABLE u (variables text[], assignment text[], utility {kind})")
    session.cursor().executemany("INSERT INTO u VALUES (%s, %s, %s)", rows)


def store_text(session, text, reader="wcsp"):
    session.execute("DROP TABLE IF EXISTS u")
    session.execute(f"CREATE TABLE u AS SELECT * FROM gpu.read_{reader}(%s)", [text])


def made_wcsp(family, size):
    draw = random.Random(size)
    return as_wcsp(FAMILIES[family](size, draw), draw)


def total_of(rows, chosen, default=None):
    """None if it is forbidden."""
    found = {tuple(names): default for names, _, _ in rows}
    for names, values, utility in rows:
        if [chosen[name] for name in names] == values:
            found[tuple(names)] = utility
    return None if None in found.values() else sum(found.values())


def brute_force(rows, best, default=None):
    domains = {}
    for names, values, _ in rows:
        for name, each in zip(names, values, strict=True):
            domains.setdefault(name, set()).add(each)
    totals = [
        total_of(rows, dict(zip(domains, values, strict=True)), default)
        for values in itertools.product(*domains.values())
    ]
    return best((total for total in totals if total is not None), default=None)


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


WCSP = "tiny 3 2 4 10\n2 2 2\n-2 0 1 0 2\n0 0 10\n1 1 3\n2 1 2 0 -1\n2 0 1 1 0\n0 4 0\n"
UAI = "MARKOV\n2\n2 3\n2\n1 0\n2 0 1\n\n2\n 0.4 0.6\n\n6\n 0.5 0 2.5e-1\n 0.1 0.2 0.3\n"


@pytest.mark.parametrize(
    "saved", [str, str.lower, lambda t: "\ufeff" + t.replace("\n", " \r\n\r\n")]
)
def test_formats_are_read_however_they_were_saved(session, saved):
    store_text(session, saved(WCSP))
    assert value(session, "SELECT min(total) FROM gpu.optimize('u', true)") == 5
    store_text(session, saved(UAI), "uai")
    found = session.execute("SELECT * FROM gpu.optimize('u')").fetchall()
    assert [row[:2] for row in found] == [("0", "0"), ("1", "0")]
    assert math.isclose(found[0][2], math.log(0.2))


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (
            "wcsp",
            WCSP.replace("1 1 3", "1 2 3"),
            'line 5: expected a value, from 0 to 1, but found "2"',
        ),
        ("wcsp", WCSP[:-4], "line 8: the text ends before a default cost"),
        ("wcsp", WCSP.replace("\n", "\r") + "x", "line 9: expected the end"),
        ("wcsp", WCSP.replace("0 4 0", "0 10 0"), "line 8: the problem is infeasible"),
        ("wcsp", "big 3 9999 1 5\n9999 9999 9999\n3 0 1 2 0 0", "line 3: the functions have over"),
        ("uai", UAI.replace("0.6", "0,6"), "line 9: expected an entry"),
        ("uai", UAI.replace("\n6\n", "\n5\n"), "line 11: expected the number of a table's entries"),
    ],
)
def test_a_fault_in_a_text_names_its_line(session, reader, text, message):
    with pytest.raises(psycopg.Error, match=message):
        store_text(session, text, reader)


@pytest.mark.parametrize(("reader", "text"), [("wcsp", WCSP), ("uai", UAI)])
def test_damaged_texts_are_read_or_refused(session, reader, text):
    draw = random.Random(1)
    refused = 0
    for _ in range(500):
        words = text.split()
        for _ in range(draw.randint(1, 3)):
            odd = ["-1", "0", "1", "3", "", "64", "1e999", "2147483647", "9" * 19, "é"]
            words[draw.randrange(len(words))] = draw.choice(odd)
        try:
            session.execute(f"SELECT count(*) FROM gpu.read_{reader}(%s)", [" ".join(words)])
        except psycopg.Error as error:
            assert str(error).startswith("line 1: ")
            refused += 1
    assert 100 < refused < 500


@pytest.mark.parametrize("huge", ["-1e400", "-1e5000", "1e5000"])
def test_a_huge_numeric_is_not_taken_for_an_infinity(session, huge):
    session.execute("CREATE TABLE u (variables text[], assignment text[], utility numeric)")
    session.execute("INSERT INTO u VALUES ('{x}', '{0}', 1), ('{x}', '{1}', '-inf')")
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        session.execute(f"SELECT gpu.optimize('u', default_utility => {huge})")
    session.execute(f"INSERT INTO u VALUES ('{{x}}', '{{2}}', {huge})")
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        session.execute("SELECT gpu.optimize('u')")
