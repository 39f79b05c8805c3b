"""Every form of query by name, with those that are too small for a file of their own."""

from dataclasses import replace

from random_sql.expressions import DIRECTIONS
from random_sql.generator import Form, Generator
from random_sql.grouping import grouped, grouping_sets
from random_sql.joins import join, link, source_or_join
from random_sql.many_joins import many_joins
from random_sql.recursion import recursion
from random_sql.relations import Relation, Value, listed, select
from random_sql.subqueries import lateral, scalar, with_subqueries
from random_sql.windows import windowed

SET_OPERATORS = ("UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")


def projection(g: Generator, most_rows: int, depth: int) -> Relation:
    source = g.source(most_rows, depth)
    expressions = g.over(source.columns)
    computed = [expressions.any(3) for _ in range(g.random.randint(1, 4))]
    return select(g.outputs(source) + computed, g.where(source), source.rows)


def ordered(g: Generator, most_rows: int, depth: int) -> Relation:
    source = source_or_join(g, max(most_rows, 300), depth)
    keys = g.over(source.columns).sort_keys(1, 3)
    count = min(most_rows, g.random.choice([1, 5, 30, 80]))
    if g.chance(0.25):
        rest = f"ORDER BY {', '.join(keys)} FETCH FIRST {count} ROWS WITH TIES"
        return select(g.outputs(source), f"{g.where(source)} {rest}", source.rows // 4 + count)
    limit = f" LIMIT {count}" if source.rows > most_rows or g.chance(0.7) else ""
    offset = f" OFFSET {g.random.choice([0, 3, 35])}" if g.chance(0.3) else ""
    rest = f"{g.where(source)} ORDER BY {', '.join(keys + source.total_order)}{limit}{offset}"
    query = select(g.outputs(source), rest, count if limit else source.rows)
    return replace(query, is_ordered=True)


def distinct(g: Generator, most_rows: int, depth: int) -> Relation:
    source = source_or_join(g, most_rows, depth)
    expressions = g.over(source.columns)
    keys = expressions.keys(1, 3)
    rows = min(source.rows, 7 ** len(keys))
    if g.chance(0.5):
        return g.canonical(select(keys, g.where(source), rows, "DISTINCT "))
    order = [key.sql + g.random.choice(DIRECTIONS) for key in keys]
    order += expressions.sort_keys(0, 2) + source.total_order
    rest = f"{g.where(source)} ORDER BY {', '.join(order)}"
    query = select(g.outputs(source), rest, rows, f"DISTINCT ON ({listed(keys)}) ")
    return replace(query, is_ordered=True)


def set_operation(g: Generator, most_rows: int, depth: int) -> Relation:
    source = g.source(most_rows // 2, depth)
    query = select(g.over(source.columns).keys(1, 3), g.where(source), source.rows)
    columns = [Value(column.sql, column.kind) for column in query.columns]
    for _ in range(g.random.choice([1, 1, 2])):
        source = g.source(most_rows // 2, depth)
        outputs = [g.over(source.columns).of(c.kind, g.random.choice([0, 0, 1])) for c in columns]
        other = select(outputs, g.where(source), source.rows)
        first, second = g.random.sample([query.sql, other.sql], 2)
        operator = g.random.choice(SET_OPERATORS)
        query = Relation(f"({first}) {operator} ({second})", columns, query.rows + other.rows)
        if operator != "UNION ALL" and any(column.is_ambiguous for column in columns):
            query = g.canonical(query)
    return query


def with_query(g: Generator, most_rows: int, depth: int) -> Relation:
    """Its body mostly reads the WITH query, and often twice."""
    definition, name = g.query(min(most_rows, 60), depth - 1), g.name("q")
    g.with_queries.append(Relation(name, definition.columns, definition.rows))
    body = g.random.choice([join, set_operation, with_subqueries, grouped])(g, most_rows, depth - 1)
    g.with_queries.pop()
    how = g.random.choice(["", "", "MATERIALIZED ", "NOT MATERIALIZED "])
    return replace(body, sql=f"WITH {name} AS {how}({definition.sql}) {body.sql}")


def small_input(g: Generator, most_rows: int, depth: int) -> Relation:
    """VALUES or generate_series, in a join or with a subquery."""
    source = g.source(most_rows, depth)
    expressions = g.over(source.columns)
    if g.chance(0.7):
        kinds = [key.kind for key in expressions.keys(1, 2)]
        rows = (", ".join(map(expressions.constant, kinds)) for _ in range(g.random.randint(1, 6)))
        columns = [Value(f"column{i}", kind) for i, kind in enumerate(kinds, 1)]
        small = Relation(f"VALUES ({'), ('.join(rows)})", columns, 4)
    else:
        small = select([Value("n", "int4")], "FROM generate_series(-2, 5) AS n", 8)
    if g.chance(0.2):
        outer = small.named(g.name())
        return select([*outer.columns, scalar(g, outer.columns, 8, depth)], g.where(outer), 8)
    first, second = g.random.sample([source, small.named(g.name())], 2)
    on = link(g, first.columns, second.columns)
    sql = f"{first.sql} {g.random.choice(['JOIN', 'LEFT JOIN'])} {second.sql} ON {on}"
    both = first.beside(second, sql, source.rows * 2)
    return select(g.outputs(first, 2) + g.outputs(second, 2), g.where(both), both.rows)


FORMS: dict[str, Form] = {
    "expressions": projection,
    "sorts": ordered,
    "joins": join,
    "lateral": lateral,
    "subqueries": with_subqueries,
    "with": with_query,
    "sets": set_operation,
    "distinct": distinct,
    "values": small_input,
    "aggregates": grouped,
    "grouping_sets": grouping_sets,
    "windows": windowed,
    "many_joins": many_joins,
    "recursion": recursion,
}


def nested_forms(names: list[str]) -> list[Form]:
    """A join of many tables or a recursion is large enough by itself."""
    return [FORMS[name] for name in names if name not in ("many_joins", "recursion")] or [
        projection
    ]
