"""Random calls of aggregates, whose results do not depend on the order of their rows."""

from collections.abc import Callable
from dataclasses import replace

from random_sql.expressions import Expressions
from random_sql.relations import Value
from random_sql.values import INTEGERS, KINDS

EXACT = (*INTEGERS, "numeric")
WITH_EXTREMES = tuple(kind for kind in KINDS if kind not in ("bool", "uuid", "bytea", "jsonb"))
SPREADS = ("var_pop", "var_samp", "variance", "stddev_pop", "stddev_samp", "stddev")
REGRESSIONS = ("count", "avgx", "avgy", "sxx", "syy", "sxy", "slope", "intercept", "r2")
OF_TWO = ("corr", "covar_pop", "covar_samp", *(f"regr_{name}" for name in REGRESSIONS))


class Aggregates:
    """With `over`, they are window functions, which take neither DISTINCT nor an order."""

    def __init__(self, expressions: Expressions, over: str = "") -> None:
        self._expressions = expressions
        self._random = expressions.random
        self._over = over

    def any(self) -> Value:
        makers: list[Callable[[], Value]] = [self._count, self._sum, self._extreme] * 3
        makers += [self._logic, self._exact_spread, self._of_floats]
        if not self._over:
            makers += [self._ordered_set, self._ordered_set, self.collection]
        return self._random.choice(makers)()

    def collection(self) -> Value:
        """As a window function, it needs a window with a total order."""
        kinds = tuple(kind for kind in KINDS if kind not in ("ints", "texts"))
        function = self._random.choice(["string_agg", "string_agg", "array_agg", "jsonb_agg"])
        item = self._expressions.among(("text",) if function == "string_agg" else kinds, 1)
        argument = self._argument(item)
        if argument.startswith("DISTINCT"):
            keys = [item.canonical().sql + self._random.choice(["", " DESC"])]
        else:
            keys = self._expressions.sort_keys(0, 2) + item.total_order()
        delimiter = ", ','" if function == "string_agg" else ""
        order = "" if self._over else f" ORDER BY {', '.join(keys)}"
        call = self._finish(f"{function}({argument}{delimiter}{order})")
        if function == "array_agg" and item.kind == "int4":
            return Value(f"({call})::int4[]", "ints")
        return Value(f"({call})::text", "text")

    def _count(self) -> Value:
        counted = "*" if self._random.random() < 0.3 else self._argument(self._expressions.any(1))
        if counted.startswith("DISTINCT") and self._random.random() < 0.4:
            counted = f"DISTINCT ({', '.join(key.sql for key in self._expressions.keys(2, 3))})"
        return Value(self._finish(f"count({counted})"), "int8")

    def _sum(self) -> Value:
        added = self._expressions.among((*EXACT, "interval"), self._random.randrange(3))
        function = self._random.choice(["sum", "sum", "avg"])
        narrow = function == "sum" and added.kind in ("int2", "int4")
        kind = "interval" if added.kind == "interval" else "int8" if narrow else "numeric"
        return Value(self._finish(f"{function}({self._argument(added)})"), kind)

    def _extreme(self) -> Value:
        compared = self._expressions.among(WITH_EXTREMES, self._random.randrange(2))
        call = self._finish(f"{self._random.choice(['min', 'max'])}({compared.sql})")
        return replace(compared, sql=call).canonical()

    def _logic(self) -> Value:
        if self._random.random() < 0.75:
            function = self._random.choice(["bool_and", "bool_or", "every"])
            return Value(self._finish(f"{function}({self._expressions.condition(0)})"), "bool")
        bits = self._expressions.among(INTEGERS, 1)
        function = self._random.choice(["bit_and", "bit_or", "bit_xor"])
        return Value(self._finish(f"{function}({bits.sql})"), bits.kind)

    def _exact_spread(self) -> Value:
        argument = self._argument(self._expressions.among(EXACT, 1))
        return Value(self._finish(f"{self._random.choice(SPREADS)}({argument})"), "numeric")

    def _of_floats(self) -> Value:
        """Of small whole numbers, whose sum is exact in any order."""
        x, y = (f"({self._expressions.among(INTEGERS, 1).sql} % 20)::float8" for _ in range(2))
        function = self._random.choice([*["sum", "avg"] * 4, *SPREADS, *OF_TWO])
        call = self._finish(f"{function}({y}, {x})" if function in OF_TWO else f"{function}({x})")
        if function in ("sum", "avg"):
            return Value(call, "float8")
        # The odd summand keeps simple fractions, such as 0.125, away from the rounding's edge.
        return Value(f"round(({call} + 0.00031831)::numeric, 2)", "numeric", is_canonical=True)

    def _ordered_set(self) -> Value:
        share = self._random.choice(["0", "0.25", "0.5", "0.9", "1"])
        ordered = self._expressions.key()
        function = self._random.choice(["mode", "percentile_disc", "percentile_cont", "rank"])
        direct, result = "" if function == "mode" else share, ordered
        if function == "percentile_cont":
            ordered = self._expressions.among((*EXACT, "float8", "interval"), 1).canonical()
            result = Value("", "interval" if ordered.kind == "interval" else "float8")
        elif function == "rank":
            function = self._random.choice(["rank", "dense_rank"])
            direct, result = self._expressions.constant(ordered.kind), Value("", "int8")
        order = ordered.sql + self._random.choice(["", "", " DESC"])
        call = self._finish(f"{function}({direct}) WITHIN GROUP (ORDER BY {order})")
        return replace(result, sql=call).canonical()

    def _argument(self, value: Value) -> str:
        is_distinct = not self._over and self._random.random() < 0.25
        return f"DISTINCT {value.canonical().sql}" if is_distinct else value.sql

    def _finish(self, call: str) -> str:
        if self._random.random() < 0.2:
            call += f" FILTER (WHERE {self._expressions.condition(0)})"
        return f"{call} OVER {self._over}" if self._over else call
