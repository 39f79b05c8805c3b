"""Random queries over awkward values, against PostgreSQL's answers. scripts/fuzz tries more."""

from random import Random

import psycopg
import pytest

from offload import offloading, rows
from places import take_place
from random_sql.cases import Case, Cases
from random_sql.expressions import Expressions
from random_sql.forms import FORMS
from random_sql.planning import Planning
from random_sql.verdict import difference, judge, planning_failure

pytestmark = pytest.mark.older_server


def places_of(session, cases, count, form=None, force_fallback=False):
    cases.create_tables(session)
    places = []
    for number in range(1, count + 1):
        case = cases.draw(session, form)
        verdict = judge(session, case, force_fallback)
        assert verdict.difference is None, case.planning.script()
        notes = [verdict.place, verdict.row_error, verdict.is_shared and "changed by its settings"]
        places.append(f"{number:3} {', '.join(filter(None, notes))}")
    return places


# A device does not iterate in pieces.
SEEDED_FORMS = [
    pytest.param(seed, form, marks=[] if form == "recursion" else pytest.mark.in_pieces)
    for seed, form in enumerate(FORMS)
]


@pytest.mark.as_shipped
@pytest.mark.parametrize(("seed", "form"), SEEDED_FORMS)
def test_answers_are_postgresqls(session, check_places, seed, form):
    places = places_of(session, Cases(seed, list(FORMS), depth=1), 7, form)
    assert sum("device" in place for place in places) >= 5, "no record excuses so few"
    check_places(f"random_{form}", places)


@pytest.mark.parametrize("seed", range(100, 103))
def test_fallbacks_give_postgresqls_answers(session, check_places, seed):
    cases = Cases(seed, list(FORMS))
    places = places_of(session, cases, 100, force_fallback=True)
    assert sum("SERIALIZABLE" in place for place in places) > 80
    assert [state for state in cases.rejected if state.startswith("42")] == [], "invalid SQL"
    check_places(f"random_fallbacks_{seed}", [p for p in places if not p.endswith("SERIALIZABLE")])


def test_planning_bears_any_settings(session):
    cases = Cases(200, list(FORMS), plannings=3)
    cases.create_tables(session)
    for form in [*FORMS, *["many_joins"] * 5]:
        for planning in cases.draw(session, form).plannings:
            assert planning_failure(session, planning) is None, planning.script()


def state_of(session, mode, query):
    """The SQLSTATE with which the query fails, or None."""
    with offloading(session, mode):
        try:
            rows(session, query)
        except (psycopg.DataError, psycopg.NotSupportedError) as error:
            return error.sqlstate
    return None


def test_errors_are_postgresqls(session, check_places):
    cases = Cases(0, list(FORMS))
    cases.create_tables(session)
    table = cases.schema.tables[0]
    expressions = Expressions(Random(0), table.columns)
    places = []
    while len(places) < 12:
        query = f"SELECT {expressions.any(2).sql} FROM {table.sql}"
        if state := state_of(session, "off", query):
            assert state_of(session, "always", query) == state, query
            places.append(f"{state} {take_place(session)}")
    check_places("random_errors", places)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_a_difference_is_noticed(is_ordered):
    case = Case("sorts", [], is_ordered, expected=[("1.0",), (None,)])
    assert difference(case, [("1.0",), (None,)]) is None
    assert "'1.00'" in difference(case, [("1.00",), (None,)])
    assert "NULL" in difference(case, [("1.0",), (None,), (None,)])
    assert (difference(case, [(None,), ("1.0",)]) is not None) == is_ordered


@pytest.mark.parametrize(
    ("shown", "is_reported"),
    [
        ("current_setting('geqo_threshold')", False),
        ("current_setting('pg_gpu.offload')", True),
        ("current_setting('geqo_threshold') || current_setting('pg_gpu.offload')", True),
    ],
)
def test_only_what_postgresqls_own_plan_shares_is_excused(session, shown, is_reported):
    query = f"SELECT {shown}"
    with offloading(session, "off"):
        case = Case("sorts", [Planning({"geqo_threshold": 2}, query)], False, rows(session, query))
    verdict = judge(session, case)
    assert (verdict.difference is not None, verdict.is_shared) == (is_reported, not is_reported)
