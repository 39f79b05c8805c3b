"""Random queries over awkward values, against PostgreSQL's answers.

PG_GPU_TEST_SEEDS says how many seeds to try.
"""

import os
from itertools import chain

import psycopg
import pytest

from offload import assert_same_answer, offloading, rows
from random_sql import Generator


def state_of(session, mode, query):
    """The SQLSTATE with which the query fails, or None."""
    with offloading(session, mode):
        try:
            rows(session, query)
        except (psycopg.DataError, psycopg.NotSupportedError) as error:
            return error.sqlstate
    return None


def sound(session, make, count, query):
    """Pieces with which `query` raises no error, so that none hides another's wrong answer."""
    pieces = []
    while len(pieces) < count:
        piece = make()
        if state_of(session, "off", query.format(piece)) is None:
            pieces.append(piece)
    return pieces


def queries_of_one_table(session, sql):
    columns = sound(session, sql.any_expression, 16, "SELECT {} FROM t")
    yield f"SELECT id, {', '.join(columns)} FROM t"

    [kept] = sound(session, sql.simple_condition, 1, "SELECT {} FROM t")
    keys = ", ".join(sound(session, sql.sort_key, 3, "SELECT id FROM t ORDER BY {}"))
    yield f"SELECT id FROM t WHERE {kept} OR id < 99 ORDER BY {keys}, id LIMIT 80 OFFSET 3"

    calls = ", ".join(sound(session, sql.aggregate, 10, "SELECT {} FROM t"))
    keys = sql.some_columns(4)
    yield f"SELECT {keys}, {calls} FROM t GROUP BY {keys}"


def queries_of_two_tables(session, sql):
    """Each table is the larger one in turn, since that decides how a join is run."""
    sql.tables = ["t", "u"]
    for kind in sql.random.sample(["JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS"], 2):
        left, right = sql.random.sample(sql.tables, 2)
        conditions = [sql.join_key() for _ in range(sql.random.randint(1, 2))]
        [kept] = sound(session, sql.simple_condition, 1, "SELECT {} FROM t, u")
        conditions += [f"({kept} OR t.id % 3 > u.id % 2)"] * sql.random.randrange(2)
        on = " AND ".join(conditions)
        if "EXISTS" in kind:
            yield f"SELECT id FROM {left} WHERE {kind} (SELECT FROM {right} WHERE {on})"
        else:
            joined = f"FROM {left} {kind} {right} ON {on}"
            calls = ", ".join(sound(session, sql.aggregate, 6, f"SELECT {{}} {joined}"))
            yield f"SELECT count(*), count({right}.id), {calls} {joined}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("PG_GPU_TEST_SEEDS", "8"))))
def test_answers_are_postgresqls(session, seed):
    sql = Generator(seed)
    session.execute(sql.create("t", 300))
    session.execute(sql.create("u", 40))
    ran = 0
    for query in chain(queries_of_one_table(session, sql), queries_of_two_tables(session, sql)):
        ran += assert_same_answer(session, query, ordered="ORDER BY" in query).device_runs
    assert ran > 0


def test_errors_are_postgresqls(session):
    sql = Generator(0)
    session.execute(sql.create("t", 100))
    failing = 0
    while failing < 15:
        query = f"SELECT {sql.any_expression()} FROM t"
        if state := state_of(session, "off", query):
            assert state_of(session, "always", query) == state, query
            failing += 1
