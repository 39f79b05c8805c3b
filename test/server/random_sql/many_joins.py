"""Joins of as many tables as the planner's limits and its genetic search are meant for."""

from random_sql.generator import Generator
from random_sql.grouping import aggregated
from random_sql.joins import KINDS, link
from random_sql.relations import Relation, Source, listed, select
from random_sql.schema import PARTITION_KEYS


def many_joins(g: Generator, most_rows: int, depth: int) -> Relation:
    count = g.random.choice([4, 4, 5, 5, 6, 7, 9, 12, 13])
    # A table that meets itself can be joined partition by partition.
    favourite = g.table(300)
    tables = [(favourite if g.chance(0.5) else g.table(300)).named(g.name()) for _ in range(count)]
    if g.chance(0.3):
        ties = " AND ".join(_tie(g, tables[:i], tables[i]) for i in range(1, count))
        listing = ", ".join(table.sql for table in tables)
        whole = _beside(tables, f"{listing} WHERE {ties}")
        source = select(g.outputs(whole, 6), f"FROM {whole.sql}", whole.rows).named(g.name())
    else:
        source = _tree(g, tables, ["JOIN"] if g.chance(0.4) else ["JOIN"] * 3 + list(KINDS))
    if g.chance(0.5):
        return select(g.outputs(source, 6), g.where(source), source.rows)
    keys = g.over(source.columns).keys(0, 2)
    return aggregated(g, source, keys, listed(keys), [], depth)


def _tree(g: Generator, tables: list[Source], kinds: list[str]) -> Source:
    if len(tables) == 1:
        return tables[0]
    cut = len(tables) - 1 if g.chance(0.7) else g.random.randrange(1, len(tables))
    left, right = _tree(g, tables[:cut], kinds), _tree(g, tables[cut:], kinds)
    on = _tie(g, tables[:cut], tables[cut])
    return _beside([left, right], f"({left.sql} {g.random.choice(kinds)} {right.sql} ON {on})")


def _tie(g: Generator, earlier: list[Source], table: Source) -> str:
    """Always on the table's unique column, so that no join multiplies the rows."""
    other = g.random.choice(earlier)
    mine, theirs = ({c.sql.partition(".")[2]: c.sql for c in s.columns} for s in (table, other))
    conditions = [f"{mine['id']} = {theirs[g.random.choice(['id'] * 5 + ['c_int2', 'c_int4'])]}"]
    if g.chance(0.2):
        key = g.random.choice(PARTITION_KEYS)
        conditions.append(f"{mine[key]} = {theirs[key]}")
    if g.chance(0.2):
        further = [link(g, other.columns, table.columns), g.over(table.columns).condition()]
        conditions.append(f"({further[0]} OR {further[1]})")
    return " AND ".join(conditions)


def _beside(sources: list[Source], sql: str) -> Source:
    whole, *others = sources
    for other in others:
        whole = whole.beside(other, sql, max(whole.rows, other.rows))
    return whole
