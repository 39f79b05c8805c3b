"""A seed's queries, each with the answer of PostgreSQL's own plan."""

from collections import Counter
from dataclasses import dataclass
from random import Random

import psycopg

from offload import Rows, offloading, rows
from random_sql.forms import FORMS
from random_sql.generator import Generator
from random_sql.schema import Schema
from random_sql.values import TIME_ZONES
from scratch import Connection

MOST_ROWS = 4000


@dataclass(frozen=True)
class Case:
    form: str
    time_zone: str
    query: str
    is_ordered: bool
    expected: Rows

    def script(self) -> str:
        return f"SET timezone = '{self.time_zone}';\n{self.query};"


class Cases:
    """Queries of these forms, nested in each other up to `depth` levels."""

    def __init__(self, seed: int, forms: list[str], depth: int = 2) -> None:
        self.schema = Schema(seed)
        self.rejected: Counter[str] = Counter()  # Draws that failed natively, by SQLSTATE.
        self._random = Random(f"queries {seed}")
        self._forms = forms
        self._depth = depth

    def create_tables(self, session: Connection) -> None:
        with offloading(session, "off"):
            for statement in self.schema.statements:
                session.execute(statement)

    def draw(self, session: Connection, form: str | None = None) -> Case:
        """Leaves the session in the case's time zone."""
        form = form or self._random.choice(self._forms)
        depth = self._random.randint(0, self._depth)
        time_zone = self._random.choice(TIME_ZONES)
        may_be_empty = self._random.random() < 0.1
        session.execute(f"SET timezone = '{time_zone}'")
        nested = [FORMS[name] for name in self._forms]
        with offloading(session, "off"):
            while True:
                generator = Generator(self._random, self.schema.tables, nested)
                query = FORMS[form](generator, MOST_ROWS, depth)
                try:
                    expected = rows(session, query.sql)
                except psycopg.Error as error:
                    if session.closed:
                        raise
                    self.rejected[str(error.sqlstate)] += 1
                    continue
                if expected or may_be_empty:
                    return Case(form, time_zone, query.sql, query.is_ordered, expected)
