"""Random expressions over some columns."""

import re
from dataclasses import replace
from random import Random

from random_sql.relations import Value
from random_sql.templates import TEMPLATES
from random_sql.values import EXTREME, ICU, ORDINARY, OTHER_REPRESENTATIONS, family, type_name

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
DIRECTIONS = ("", "", " DESC", " NULLS FIRST", " DESC NULLS LAST")
INNERMOST_CHOICE = re.compile(r"\{([^{}]*)\}")
OPERAND = re.compile(r"<(\w+)>")


class Expressions:
    """`native_share` of them go through a user's function, which no device may run."""

    def __init__(self, random: Random, columns: list[Value], native_share: float = 0) -> None:
        self.random = random
        self.columns = columns
        self._native_share = native_share

    def any(self, depth: int = 2) -> Value:
        value = self.of(self.random.choice(self.columns).kind, depth)
        if self.random.random() >= self._native_share:
            return value
        function = self.random.choice(["as_it_is", "as_it_is", "as_it_is_now"])
        return replace(value, sql=f"{function}({value.sql})")

    def key(self) -> Value:
        """To group, join or sort by: mostly a bare column."""
        return self.any(self.random.choice([0, 0, 0, 1]))

    def keys(self, least: int, most: int) -> list[Value]:
        return list(dict.fromkeys(self.key() for _ in range(self.random.randint(least, most))))

    def sort_keys(self, least: int, most: int) -> list[str]:
        return [
            key.sql + self._collation(key.kind) + self.random.choice(DIRECTIONS)
            for key in self.keys(least, most)
        ]

    def among(self, kinds: tuple[str, ...], depth: int) -> Value:
        """Of one of these kinds, and if possible of one that a column has."""
        present = [column.kind for column in self.columns if column.kind in kinds]
        return self.of(self.random.choice(present or kinds), depth)

    def of(self, kind: str, depth: int) -> Value:
        if depth == 0 or self.random.random() < 0.15:
            return self._column(kind)
        if self.random.random() < 0.2:
            return Value(self._alternatives(kind, depth - 1), kind)
        if kind == "bool":
            return Value(self.condition(depth - 1), kind)
        return Value(f"({self._apply(kind, depth - 1)})::{type_name(kind)}", kind)

    def constant(self, kind: str) -> str:
        pool = ORDINARY[kind] + OTHER_REPRESENTATIONS.get(kind, [])[:1]
        if self.random.random() < 0.04:
            pool = [each for each in EXTREME.get(kind, pool) if len(each) < 100] or pool
        text = "NULL" if self.random.random() < 0.03 else f"'{self.random.choice(pool)}'"
        return f"{text}::{type_name(kind)}"

    def condition(self, depth: int = 1) -> str:
        choice = self.random.choice
        draw = self.random.random()
        if draw < 0.25 and depth > 0:
            first, second = self.condition(depth - 1), self.condition(depth - 1)
            both = [f"{first} {word} {second}" for word in ("AND", "OR", "OR")]
            return f"({choice([*both, f'NOT {first}'])})"
        if draw > 0.8:
            return f"({self._apply('bool', depth)})"
        return f"({self._test_of(self.any(depth), depth)})"

    def _test_of(self, left: Value, depth: int = 0) -> str:
        choice = self.random.choice
        right, upper = (self._operand(choice(family(left.kind)), depth) for _ in range(2))
        items = ", ".join(self.constant(left.kind) for _ in range(choice([2, 3, 12])))
        negated = choice(["", "NOT "])
        tests = [
            *[f"{choice(COMPARISONS)} {right}{self._collation(left.kind)}"] * 5,
            f"{negated}IN ({items})",
            f"{negated}BETWEEN {choice(['', 'SYMMETRIC '])}{right} AND {upper}",
            f"IS {negated}DISTINCT FROM {right}",
            f"IS {negated}NULL",
        ]
        return f"{left.sql} {choice(tests)}"

    def _column(self, kind: str) -> Value:
        if columns := [column for column in self.columns if column.kind == kind]:
            return self.random.choice(columns)
        # Made to depend on a column, lest the planner fold the whole expression.
        test = self._test_with_constant(self.random.choice(self.columns))
        first, second = self.constant(kind), self.constant(kind)
        return Value(f"(CASE WHEN {test} THEN {first} ELSE {second} END)", kind)

    def _test_with_constant(self, left: Value) -> str:
        return f"{left.sql} {self.random.choice(COMPARISONS[1:])} {self.constant(left.kind)}"

    def _operand(self, kind: str, depth: int) -> str:
        is_absent = all(column.kind != kind for column in self.columns)
        if self.random.random() < (0.8 if is_absent else 0.4):
            return self.constant(kind)
        return self.of(kind, depth).sql

    def _alternatives(self, kind: str, depth: int) -> str:
        first, second = self.of(kind, depth).sql, self._operand(kind, depth)
        function = self.random.choice(["coalesce", "nullif", "greatest", "least", None, None, None])
        if function:
            return f"{function}({first}, {second})"
        if self.random.random() < 0.25:
            subject = self.key()
            head = f"{subject.sql} WHEN {self.constant(subject.kind)}"
        else:
            head = f"WHEN {self.condition(depth)}"
        return f"(CASE {head} THEN {first}{self.random.choice([f' ELSE {second}'] * 3 + [''])} END)"

    def _apply(self, kind: str, depth: int) -> str:
        """One of the kind's templates. Its first operand is never a constant."""
        template, replaced = self.random.choice(TEMPLATES[kind]), 1
        while replaced:
            template, replaced = INNERMOST_CHOICE.subn(
                lambda options: self.random.choice(options[1].split("|")), template
            )
        head, first, rest = OPERAND.split(template, maxsplit=1)
        rest = OPERAND.sub(lambda operand: self._operand(operand[1], depth), rest)
        return head + self.of(first, depth).sql + rest

    def _collation(self, kind: str) -> str:
        if kind in ("text", "bpchar") and self.random.random() < 0.3:
            return " COLLATE " + self.random.choice(['"C"', ICU])
        return ""
