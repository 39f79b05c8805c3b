"""The upper bound on a total, and the search for an assignment that is feasible."""

import itertools
import math
import random

import psycopg
import pytest

from offload import counting, rows, value
from problem_tables import (
    brute_force,
    made_wcsp,
    needs_toulbar2,
    store,
    store_text,
    total_of,
    with_bound,
)
from solver.problems import toulbar2_optimum

SOLVERS = ["optimize('u', true)", "optimize_approximately('u', true, max_entries => 1)"]
MARK = ["total", "<"]
INFEASIBLE = "the problem is infeasible"


def solved(session, call):
    """The total, checked against the rows; it is infinite if the problem is infeasible."""
    try:
        found = session.execute(f"SELECT variable, value, total FROM gpu.{call}").fetchall()
    except psycopg.errors.DataException as error:
        assert INFEASIBLE in str(error)
        return math.inf
    functions = [row for row in session.execute("TABLE u") if row[1] != MARK]
    assert {row[2] for row in found} == {total_of(functions, {row[0]: row[1] for row in found})}
    return found[0][2]


def binary_wcsp(count, domain, costs, bound):
    """`costs` has a function of two values for each pair of variables."""
    lines = [f"made {count} {domain} {len(costs)} {bound}", f"{domain} " * count]
    for (one, other), cost in costs.items():
        pairs = itertools.product(range(domain), repeat=2)
        listed = [f"{a} {b} {each}" for a, b in pairs if (each := cost(a, b))]
        lines += [f"2 {one} {other} 0 {len(listed)}", *listed]
    return "\n".join(lines)


def pigeons(count):
    """One more than there are holes."""
    clashes = dict.fromkeys(itertools.combinations(range(count), 2), lambda a, b: int(a == b))
    return binary_wcsp(count, count - 1, clashes, 1)


@pytest.mark.parametrize("cost", [5, 2**61 + 1])
def test_a_total_must_be_less_than_the_upper_bound(session, cost):
    for bound in 2 * cost - 1, 2 * cost, 2 * cost + 1:
        store_text(session, f"duo 2 2 2 {bound}\n2 2\n1 0 {cost} 0\n1 1 {cost} 0\n")
        if bound > 2 * cost:
            assert [solved(session, call) for call in SOLVERS] == [2 * cost] * 2
            continue
        for call in *SOLVERS, "problem_size('u')":
            with pytest.raises(psycopg.DataError, match=f"{INFEASIBLE}.* upper bound {bound}$"):
                session.execute(f"SELECT gpu.{call}")


def test_the_bound_is_one_more_row_and_only_where_it_can_be_reached(session):
    wcsp = "duo 2 2 2 9\n2 2\n1 0 5 1\n0 1\n1 1 5 1\n1 2\n"
    stored = [("{0}", "{0}", "1"), ("{0}", "{1}", "5"), ("{1}", "{0}", "5"), ("{1}", "{1}", "2")]
    store_text(session, with_bound(wcsp, 11))
    assert rows(session, "TABLE u") == stored
    store_text(session, wcsp)
    assert rows(session, "TABLE u") == [*stored, ("{0}", "{total,<}", "9")]
    assert rows(session, "SELECT variables, functions FROM gpu.problem_size('u')") == [("2", "2")]
    for solver in "optimize", "optimize_approximately":
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="use minimize => true"):
            session.execute(f"SELECT gpu.{solver}('u')")
    # This leaves the table that 0.1.0 gave.
    session.execute("DELETE FROM u WHERE assignment = '{total,<}'")
    assert [solved(session, f"optimize('u', {each})") for each in ("true", "false")] == [3, 10]


def test_only_a_row_that_no_function_could_have_is_a_bound(session):
    store(session, [(["x", "y"], MARK, 0.5), ([], MARK, 0.75), (["z"], MARK, math.inf)], "float8")
    found = rows(session, "SELECT * FROM gpu.optimize('u', true)")
    assert found == [("x", "total", "0.5"), ("y", "<", "0.5")]
    session.execute("INSERT INTO u VALUES ('{}', '{}', 0.25)")
    assert [solved(session, call) for call in SOLVERS] == [math.inf] * 2


@pytest.mark.parametrize(("kind", "scale"), [("int", 1), ("bigint", 2**56), ("float8", 1 / 8)])
def test_tight_bounds_agree_with_brute_force(session, kind, scale):
    draw = random.Random(kind)
    outcomes = set()
    for _ in range(20):
        functions = [
            (list(scope), list(values), draw.randint(-9, 9) * scale)
            for scope in draw.sample(list(itertools.permutations("abcde", 2)), 10)
            for values in itertools.product("012", repeat=2)
            if draw.random() < 0.7
        ]
        best = brute_force(functions, min)
        slack = draw.choice([0, 1])
        store(session, [*functions, ([], MARK, (best or 0) + slack * scale)], kind)
        expected = best if slack and best is not None else math.inf
        outcomes.add((best is None, slack))
        assert solved(session, SOLVERS[0]) == expected
        try:
            assert solved(session, SOLVERS[1]) == expected
        except psycopg.errors.ProgramLimitExceeded:
            assert (kind, slack) == ("float8", 0)  # The search rounds, so it proves no total least.
    assert len(outcomes) >= 3


@needs_toulbar2
@pytest.mark.parametrize(("family", "size"), [("random", 14), ("scale-free", 20), ("grid", 4)])
def test_tight_bounds_agree_with_toulbar2(session, family, size):
    wcsp = made_wcsp(family, size)
    optimum = toulbar2_optimum(wcsp)
    for bound, expected in (optimum + 1, optimum), (optimum, math.inf):
        store_text(session, tight := with_bound(wcsp, bound))
        assert toulbar2_optimum(tight) == expected
        with counting(session) as stats:
            assert [solved(session, call) for call in SOLVERS] == [expected] * 2
        assert stats.device_runs == 2


def test_the_search_finds_frequencies_that_mini_buckets_miss(session):
    """The two ends of a link are a fixed distance apart, and links that are near keep theirs."""
    draw = random.Random(1)
    hidden = [end for _ in range(16) for low in [draw.randrange(10)] for end in (low, low + 10)]
    costs = {}
    for one, other in draw.sample(list(itertools.combinations(range(32), 2)), 150):
        least = min(abs(hidden[one] - hidden[other]), 4)
        costs[one, other] = lambda a, b, least=least: int(abs(a - b) < least)
    costs |= {(end, end + 1): lambda a, b: 9 * (abs(a - b) != 10) for end in range(0, 32, 2)}
    store_text(session, binary_wcsp(32, 20, costs, 2))
    assert not value(session, "SELECT fits FROM gpu.problem_size('u')")
    assert solved(session, "optimize_approximately('u', true)") <= 1


def test_the_search_mends_a_large_problem_and_repeats_itself(session):
    store_text(session, made_wcsp("grid", 35))
    first, second = (solved(session, SOLVERS[1]) for _ in range(2))
    assert first == second < math.inf


def test_none_found_is_not_taken_for_infeasible(session):
    store_text(session, pigeons(6))
    assert solved(session, SOLVERS[1]) == math.inf
    store_text(session, pigeons(20))
    none_found = "no feasible assignment was found, though one may exist"
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match=none_found):
        session.execute(f"SELECT gpu.{SOLVERS[1]}")
    session.execute("SET statement_timeout = '500ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        session.execute(f"SELECT gpu.{SOLVERS[1]}")
