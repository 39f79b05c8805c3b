"""Random queries over awkward values, against PostgreSQL's answers.

PG_GPU_TEST_SEEDS says how many seeds to try.
"""

import os

import psycopg
import pytest
from offload import assert_same_answer, offloading, rows
from random_sql import TYPES, Generator


def state_of(session, mode, query):
    """The SQLSTATE with which the query fails, or None."""
    with offloading(session, mode):
        try:
            rows(session, query)
        except psycopg.DataError as error:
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


def queries(session, sql):
    condition = lambda: sql.expression("bool", 2)  # noqa: E731
    for _ in range(2):
        columns = sound(session, sql.any_expression, 12, "SELECT {} FROM t")
        yield f"SELECT id, {', '.join(columns)} FROM t"

    [kept] = sound(session, condition, 1, "SELECT {} FROM t")
    keys = sound(session, sql.sort_key, 3, "SELECT id FROM t ORDER BY {}")
    yield f"SELECT id FROM t WHERE {kept} OR id < 99 ORDER BY {', '.join(keys)}, id LIMIT 80 OFFSET 3"

    calls = ", ".join(sound(session, sql.aggregate, 10, "SELECT {} FROM t"))
    keys = ", ".join({sql.column(sql.random.choice(TYPES)) for _ in range(sql.random.randint(1, 4))})
    yield f"SELECT {keys}, {calls} FROM t GROUP BY {keys}"

    sql.tables = ["t", "u"]
    on = " AND ".join(sql.join_key() for _ in range(sql.random.randint(1, 2)))
    [kept] = sound(session, condition, 1, "SELECT {} FROM t, u")
    calls = ", ".join(sound(session, sql.aggregate, 6, "SELECT {} FROM t, u"))
    yield f"SELECT count(*), {calls} FROM t JOIN u ON {on} WHERE {kept} OR t.id > u.id"


@pytest.mark.parametrize("seed", range(int(os.environ.get("PG_GPU_TEST_SEEDS", "8"))))
def test_answers_are_postgresqls(session, seed):
    sql = Generator(seed)
    session.execute(sql.create("t", 300))
    session.execute(sql.create("u", 40))
    ran = 0
    for query in queries(session, sql):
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
