"""A seed's queries, each with the answer of PostgreSQL's own plan under default settings."""

import itertools
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import psycopg

from offload import Rows, rows
from places import take_place
from random_sql.forms import FORMS, nested_forms
from random_sql.generator import Generator
from random_sql.planning import Planning, draw_planning, switches_of
from random_sql.schema import Schema
from random_sql.texts import TextQueries, TextSchema
from random_sql.values import TIME_ZONES
from scratch import Connection

MOST_ROWS = 4000


@dataclass(frozen=True)
class Case:
    form: str
    plannings: list[Planning]  # Of one query. The first is the one to run.
    is_ordered: bool
    expected: Rows

    @property
    def planning(self) -> Planning:
        return self.plannings[0]


class Cases:
    """Queries of these forms, nested in each other up to `depth` levels."""

    def __init__(self, seed: int, forms: list[str], depth: int = 2, plannings: int = 1) -> None:
        self.schema = Schema(seed)
        self.rejected: Counter[str] = Counter()  # Draws that failed natively, by SQLSTATE.
        self._seeds = (f"query {seed} {number}" for number in itertools.count(1))
        self._forms = forms
        self._depth = depth
        self._plannings = plannings
        self._switches: dict[str, str] = {}

    def create_tables(self, session: Connection) -> None:
        session.execute("SET pg_gpu.offload = off")
        for statement in self.schema.statements:
            session.execute(statement)
        self._switches = switches_of(session)
        take_place(session)

    def draw(self, session: Connection, form: str | None = None) -> Case:
        """Leaves the session in the case's time zone, with offloading off."""
        # Each has a seed of its own, so that a draw which one server rejects changes no later one.
        seed = next(self._seeds)
        random = Random(seed)
        form = form or random.choice(self._forms)
        depth = random.randint(0, self._depth)
        time_zone = random.choice(TIME_ZONES)
        may_be_empty = random.random() < 0.1
        session.execute(f"SET pg_gpu.offload = off; SET timezone = '{time_zone}'")
        while True:
            generator = Generator(random, self.schema.tables, nested_forms(self._forms))
            query = FORMS[form](generator, MOST_ROWS, depth)
            try:
                expected = rows(session, query.sql)
            except psycopg.Error as error:
                if session.closed:
                    raise
                self.rejected[str(error.sqlstate)] += 1
                continue
            if expected or may_be_empty:
                plannings = [
                    draw_planning(f"{seed} planning {i}", self._switches, time_zone, query.sql)
                    for i in range(self._plannings)
                ]
                return Case(form, plannings, query.is_ordered, expected)


class TextCases:
    """Likewise, of texts alone."""

    def __init__(self, seed: int) -> None:
        self.schema = TextSchema(seed)
        self._seeds = (f"text query {seed} {number}" for number in itertools.count(1))

    def create_tables(self, session: Connection) -> None:
        session.execute("SET pg_gpu.offload = off")
        session.execute(self.schema.script())
        take_place(session)

    def draw(self, session: Connection) -> Case:
        queries = TextQueries(Random(next(self._seeds)), self.schema.letters)
        while True:
            query, is_ordered = queries.query()
            # Such as a pattern that is invalid.
            with suppress(psycopg.DataError):
                return Case("texts", [Planning({}, query)], is_ordered, rows(session, query))
