"""Queries with window functions."""

from dataclasses import replace

from random_sql.aggregates import Aggregates
from random_sql.expressions import DIRECTIONS, Expressions
from random_sql.generator import Generator
from random_sql.joins import source_or_join
from random_sql.relations import Relation, Source, Value, listed, select
from random_sql.values import INTEGERS

COUNTS = ["0", "1", "2", "5", "1000"]
SPANS = ["interval '0'", "interval '1 hour'", "interval '1 day'", "interval '1 mon'"]
RANGE_OFFSETS = {
    **dict.fromkeys(INTEGERS, COUNTS),
    **{kind: ["0", "0.5", "2", "100"] for kind in ("numeric", "float8")},
    **dict.fromkeys(("date", "timestamp", "timestamptz", "time", "interval"), SPANS),
}
EXCLUSIONS = ("CURRENT ROW", "GROUP", "TIES")


def windowed(g: Generator, most_rows: int, depth: int) -> Relation:
    source = source_or_join(g, min(most_rows, 600), depth)
    expressions = g.over(source.columns)
    outputs, definitions, may_be_total = g.outputs(source, 3), [], True
    for _ in range(g.random.choice([1, 1, 2, 3])):
        name, is_total = g.name("w"), may_be_total and g.chance(0.55)
        # Two windows could number a pair of like rows in opposite orders.
        may_be_total = may_be_total and not (is_total and source.has_twins)
        keys = expressions.keys(0, 2)
        partition = f"PARTITION BY {listed(keys)} " if keys else ""
        order = _total_order(g, source) if is_total else _order_with_peers(g, expressions)
        definitions.append(f"{name} AS ({partition}{order})")
        for _ in range(g.random.randint(1, 3)):
            by_position = is_total and g.chance(0.65)
            outputs.append((_positional if by_position else _of_peers)(g, expressions, name))
    return select(outputs, f"{g.where(source)} WINDOW {', '.join(definitions)}", source.rows)


def _total_order(g: Generator, source: Source) -> str:
    keys = g.over(source.columns).sort_keys(0, 2) + source.total_order
    frames = [
        "",
        _frame(g, "RANGE", []),
        *(_frame(g, u, COUNTS) for u in ("ROWS", "ROWS", "GROUPS")),
    ]
    return f"ORDER BY {', '.join(keys)} {g.random.choice(frames)}"


def _order_with_peers(g: Generator, expressions: Expressions) -> str:
    if g.chance(0.2):
        return ""
    if g.chance(0.45):
        key = expressions.among(tuple(RANGE_OFFSETS), 0)
        frame = _frame(g, "RANGE", RANGE_OFFSETS[key.kind])
        return f"ORDER BY {key.sql}{g.random.choice(DIRECTIONS)} {frame}"
    frame = g.random.choice(["", _frame(g, "RANGE", []), _frame(g, "GROUPS", COUNTS)])
    return f"ORDER BY {', '.join(expressions.sort_keys(1, 2))} {frame}"


def _frame(g: Generator, unit: str, offsets: list[str]) -> str:
    bounds = ["UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING"]
    if offsets:
        bounds[1:2] = ["{} PRECEDING", "CURRENT ROW", "{} FOLLOWING"]
    start = g.random.randrange(len(bounds) - 1)
    end = g.random.randrange(max(start, 1), len(bounds))
    first, last = (bounds[i].format(g.random.choice(offsets or [""])) for i in (start, end))
    exclusion = f" EXCLUDE {g.random.choice(EXCLUSIONS)}" if g.chance(0.15) else ""
    return f"{unit} BETWEEN {first} AND {last}{exclusion}"


def _of_peers(g: Generator, expressions: Expressions, window: str) -> Value:
    """A function that treats all peers alike."""
    if g.chance(0.7):
        return Aggregates(expressions, over=window).any()
    function = g.random.choice(["rank", "dense_rank", "percent_rank", "cume_dist"])
    kind = "int8" if function in ("rank", "dense_rank") else "float8"
    return Value(f"{function}() OVER {window}", kind, is_canonical=True)


def _positional(g: Generator, expressions: Expressions, window: str) -> Value:
    if g.chance(0.07):
        return Aggregates(expressions, over=window).collection()
    if g.chance(0.3):
        tiles = Value(f"ntile({g.random.choice([1, 3, 7, 1000])}) OVER {window}", "int4")
        return g.random.choice([Value(f"row_number() OVER {window}", "int8"), tiles])
    value = expressions.key()
    shift, distance = g.random.choice(["lag", "lead"]), g.random.choice([0, 1, 2, -1, 50])
    calls = [
        f"{shift}({value.sql})",
        f"{shift}({value.sql}, {distance})",
        f"{shift}({value.sql}, {distance}, {expressions.constant(value.kind)})",
        f"first_value({value.sql})",
        f"last_value({value.sql})",
        f"nth_value({value.sql}, {g.random.randint(1, 3)})",
    ]
    return replace(value, sql=f"{g.random.choice(calls)} OVER {window}", is_canonical=False)
