"""Random queries over awkward values, against PostgreSQL's answers. scripts/fuzz tries more."""

from itertools import islice
from random import Random

import psycopg
import pytest

from offload import offloading, rows
from random_sql.cases import Case, Cases
from random_sql.expressions import Expressions
from random_sql.forms import FORMS
from random_sql.verdict import difference, judge


def verdicts(session, cases, count, form=None, force_fallback=False):
    cases.create_tables(session)
    for _ in range(count):
        case = cases.draw(session, form)
        verdict = judge(session, case, force_fallback)
        assert verdict.difference is None, case.script()
        yield verdict


@pytest.mark.parametrize(("seed", "form"), list(enumerate(FORMS)))
def test_answers_are_postgresqls(session, seed, form):
    cases = Cases(seed, list(FORMS), depth=1)
    # Only a query that reaches a device costs compilations, so only those are counted.
    on_device = (each for each in verdicts(session, cases, 60, form) if each.stats.device_runs)
    assert list(islice(on_device, 6)), "no device ran"


@pytest.mark.parametrize("seed", range(100, 103))
def test_fallbacks_give_postgresqls_answers(session, seed):
    cases = Cases(seed, list(FORMS))
    stats = [verdict.stats for verdict in verdicts(session, cases, 100, force_fallback=True)]
    assert sum(each.device_runs for each in stats) == 0
    assert sum(each.fallbacks > 0 for each in stats) > 80
    assert [state for state in cases.rejected if state.startswith("42")] == [], "invalid SQL"


def state_of(session, mode, query):
    """The SQLSTATE with which the query fails, or None."""
    with offloading(session, mode):
        try:
            rows(session, query)
        except (psycopg.DataError, psycopg.NotSupportedError) as error:
            return error.sqlstate
    return None


def test_errors_are_postgresqls(session):
    cases = Cases(0, list(FORMS))
    cases.create_tables(session)
    table = cases.schema.tables[0]
    expressions = Expressions(Random(0), table.columns)
    failing = 0
    while failing < 12:
        query = f"SELECT {expressions.any(2).sql} FROM {table.sql}"
        if state := state_of(session, "off", query):
            assert state_of(session, "always", query) == state, query
            failing += 1


@pytest.mark.parametrize("is_ordered", [False, True])
def test_a_difference_is_noticed(is_ordered):
    case = Case("sorts", "UTC", "", is_ordered, expected=[("1.0",), (None,)])
    assert difference(case, [("1.0",), (None,)]) is None
    assert "'1.00'" in difference(case, [("1.00",), (None,)])
    assert "NULL" in difference(case, [("1.0",), (None,), (None,)])
    assert (difference(case, [(None,), ("1.0",)]) is not None) == is_ordered
