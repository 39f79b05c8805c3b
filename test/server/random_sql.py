"""Seeded tables with awkward values, and random expressions and queries over them."""

import random

INTEGERS = ("int2", "int4", "int8")
FLOATS = ("float4", "float8")
TYPES = (*INTEGERS, *FLOATS, "numeric", "bool", "date", "timestamp", "text", "char(4)")

ORDINARY = {
    **{kind: [str(n) for n in (-7, -2, -1, 0, 1, 2, 3, 5, 11, 100)] for kind in INTEGERS},
    **{kind: ["-2.5", "-1", "0.5", "1", "1.5", "2.5", "3", "64.25"] for kind in FLOATS},
    "numeric": ["-12.345", "-2.5", "-1", "0", "0.5", "1", "2.25", "3", "11", "100.125"],
    "bool": ["true", "false"],
    "date": ["1999-12-31", "2000-01-01", "2000-01-02", "1969-07-20", "2024-02-29"],
    "timestamp": ["1999-12-31 23:59:59.5", "2000-01-01", "2000-01-01 12:00", "1969-07-20"],
    "text": ["", "a", "a ", "ab", "B", "é", "a%b", "abcdefg", "abcdefgh"],
    "char(4)": ["", "a", "ab", " a", "B", "éé", "abcd"],
}
EXTREME = {
    "int2": ["-32768", "32767", "254", "255"],
    "int4": ["-2147483648", "2147483647", "65535", "46341"],
    "int8": ["-9223372036854775808", "9223372036854775807", "4294967296", "3037000500"],
    "float4": ["NaN", "Infinity", "-Infinity", "0", "3e38", "1e-40"],
    "float8": ["NaN", "Infinity", "-Infinity", "0", "1e300", "1e-310"],
    "numeric": ["99999999999999999999.5", "-9223372036854775809", "0.0000001"],
    "bool": [],
    "date": ["infinity", "-infinity", "4714-11-24 BC", "294276-12-31"],
    "timestamp": ["infinity", "-infinity", "4714-11-24 BC", "294276-12-31 23:59:59.999999"],
    "text": ["x" * 300, "日本語"],
    "char(4)": ["a\t"],
}
DATE_FIELDS = ("year", "quarter", "month", "day", "hour", "minute")
RELATIONS = ("=", "<>", "<", "<=", ">", ">=")


def family(kind):
    """The types that compare with this one and mix with it in arithmetic."""
    groups = ((*INTEGERS, "numeric"), FLOATS, ("date", "timestamp"))
    return next((group for group in groups if kind in group), (kind,))


class Generator:
    """Each table has two columns of each type, which differ in range and in having NULLs."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.columns = [(f"c{i}", kind) for i, kind in enumerate(TYPES * 2)]
        self.tables = ["t"]

    def create(self, table, rows):
        pools = []
        for _, kind in self.columns:
            pool = [*ORDINARY[kind], *(EXTREME[kind] if self.random.random() < 0.3 else [])]
            pool = self.random.sample(pool, self.random.choice([1, 2, len(pool), len(pool)]))
            pools.append([f"'{each}'" for each in pool] + ["NULL"] * self.random.randrange(2))
        values = (f"({row}, {', '.join(map(self.random.choice, pools))})" for row in range(rows))
        declared = ", ".join(f"{name} {kind}" for name, kind in self.columns)
        return (
            f"CREATE TABLE {table} (id int, {declared}); "
            f"INSERT INTO {table} VALUES {', '.join(values)}; ANALYZE {table}"
        )

    def column(self, kind, table=None):
        name = self.random.choice([name for name, own in self.columns if own == kind])
        return f"{table or self.random.choice(self.tables)}.{name}"

    def constant(self, kind):
        pool = ORDINARY[kind] * 4 + EXTREME[kind]
        text = "NULL" if self.random.random() < 0.03 else f"'{self.random.choice(pool)}'"
        return f"{text}::{kind}"

    def operand(self, kind, depth):
        return self.constant(kind) if self.random.random() < 0.4 else self.expression(kind, depth)

    def expression(self, kind, depth=3):
        if depth == 0 or self.random.random() < 0.15:
            return self.column(kind)
        depth -= 1
        if self.random.random() < 0.2:
            first, second = self.expression(kind, depth), self.operand(kind, depth)
            case = f"CASE WHEN {self.expression('bool', depth)} THEN {first}"
            forms = [f"coalesce({first}, {second})", f"{case} ELSE {second} END", f"{case} END"]
            return self.random.choice(forms)
        if kind == "bool":
            return f"({self.condition(depth)})"
        if kind in ("date", "timestamp", "text", "char(4)"):
            return self.conversion(kind, depth)
        return f"({self.arithmetic(kind, depth)})::{kind}"

    def conversion(self, kind, depth):
        if kind == "date" and self.random.random() < 0.5:
            sign = self.random.choice("+-")
            return f"({self.expression(kind, depth)} {sign} {self.operand('int4', depth)})"
        if kind == "timestamp" and self.random.random() < 0.5:
            field = self.random.choice([*DATE_FIELDS, "week"])
            return f"date_trunc('{field}', {self.expression(kind, depth)})"
        source = {"date": "timestamp", "timestamp": "date", "text": "char(4)"}.get(kind)
        return f"({self.expression(source, depth)})::{kind}" if source else self.column(kind)

    def arithmetic(self, kind, depth):
        left = self.expression(kind, depth)
        right = self.operand(self.random.choice(family(kind)), depth)
        forms = [f"{left} {symbol} {right}" for symbol in "+-*"] + [f"- {left}", f"abs({left})"]
        if kind != "numeric":
            forms.append(f"{left} / {self.operand(kind, depth)}")
            forms.append(self.expression(self.random.choice(INTEGERS + FLOATS), depth))
        if kind in INTEGERS:
            forms.append(f"{left} % {self.operand(kind, depth)}")
            forms.append(f"{self.expression('date', depth)} - {self.operand('date', depth)}")
        moment = self.expression(self.random.choice(family("date")), depth)
        if kind not in FLOATS:
            forms.append(f"extract({self.random.choice([*DATE_FIELDS, 'dow'])} FROM {moment})")
        return self.random.choice(forms)

    def condition(self, depth):
        kind = self.random.choice(TYPES)
        left = self.expression(kind, depth)
        right = self.operand(self.random.choice(family(kind)), depth)
        items = ", ".join(self.constant(kind) for _ in range(self.random.choice([2, 3, 12])))
        pattern = self.random.choice(["a%", "%b%", "_", "a_ %", "%\\%%", "", "é%"])
        first, second = self.expression("bool", depth), self.expression("bool", depth)
        text = self.expression(self.random.choice(["text", "char(4)"]), depth)
        order = ' COLLATE "C"' if kind in ("text", "char(4)") else ""
        return self.random.choice(
            [
                *[f"{left} {self.random.choice(RELATIONS)} {right}{order}"] * 5,
                f"{left} {self.random.choice(['IN', 'NOT IN'])} ({items})",
                f"{left} IS {self.random.choice(['', 'NOT '])}NULL",
                f"{text} LIKE '{pattern}'",
                f"{first} AND {second}",
                f"{first} OR {second}",
                f"NOT {first}",
            ]
        )

    def any_expression(self):
        return self.expression(self.random.choice(TYPES))

    def aggregate(self):
        """Of floats only count and the extremes of a column, which no order of rows changes."""
        kind = self.random.choice(TYPES)
        functions = ["count"] + ["min", "max"] * (kind != "bool")
        functions += ["sum", "avg"] * (kind in family("numeric"))
        depth = 0 if kind in (*FLOATS, "numeric") else 2
        function = self.random.choice(functions)
        argument = self.expression(kind, 2 if function in ("sum", "avg", "count") else depth)
        only = f" FILTER (WHERE {self.expression('bool', 1)})" * (self.random.random() < 0.3)
        return f"{function}({argument}){only}"

    def join_key(self):
        kind = self.random.choice(TYPES)
        return f"{self.column(kind, 't')} = {self.column(self.random.choice(family(kind)), 'u')}"

    def sort_key(self):
        direction = self.random.choice(["", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
        return self.expression(self.random.choice(TYPES), 1) + direction

    def some_columns(self, most):
        count = self.random.randint(1, most)
        return ", ".join(sorted({self.column(self.random.choice(TYPES)) for _ in range(count)}))

    def simple_condition(self):
        return self.expression("bool", 2)
