"""A seed's tables: plain, partitioned, inherited and empty ones, all with the same columns."""

import random

from random_sql.relations import Relation, Value
from random_sql.values import EXTREME, ICU, KINDS, ORDINARY, OTHER_REPRESENTATIONS, type_name

TYPES = [
    "CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy')",
    # So that the labels' order is neither that of their OIDs nor that of their names.
    "ALTER TYPE mood ADD VALUE 'calm' BEFORE 'ok'",
    "CREATE DOMAIN quantity AS int4 CHECK (VALUE <> 4)",
    "CREATE DOMAIN label AS text CHECK (VALUE <> 'none')",
]
FUNCTIONS = [
    f"CREATE FUNCTION {name}(anyelement) RETURNS anyelement {volatility} LANGUAGE plpgsql"
    " AS 'BEGIN RETURN $1; END'"
    for name, volatility in (("as_it_is", "IMMUTABLE"), ("as_it_is_now", "VOLATILE"))
]
FIXED_POINT = "numeric(12, 3)"
# Name: declared type, kind.
COLUMNS = {
    **{f"c_{kind}": (type_name(kind), kind) for kind in KINDS},
    **{f"d_{kind}": (kind, kind) for kind in ("int4", "int8", "float8", "numeric", "timestamptz")},
    "c_quantity": ("quantity", "int4"),
    "c_fixed": (FIXED_POINT, "numeric"),
    "c_label": ("label", "text"),
    "c_varchar": ("varchar", "text"),
    "c_icu": (f"text COLLATE {ICU}", "text"),
}
DECLARED = ["id int4", *(f"{name} {declared}" for name, (declared, _) in COLUMNS.items())]
NAMES = ", ".join(["id", *COLUMNS])

PARTITIONINGS = {
    "RANGE (id)": ["FROM (MINVALUE) TO (50)", "FROM (50) TO (120)"],
    "RANGE (c_timestamptz)": [
        "FROM (MINVALUE) TO ('2000-01-01 00:00+00')",
        "FROM ('2000-01-01 00:00+00') TO ('2024-03-10 07:00+00')",
    ],
    "LIST (c_mood)": ["IN ('sad', NULL)", "IN ('ok')"],
    "LIST (c_int4)": ["IN (0, 1, 2)", "IN (-1, 100)"],
}
PARTITION_KEYS = ("c_timestamptz", "c_mood", "c_int4", "c_int8")  # Beside id.


class Schema:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(f"schema {seed}")
        self.statements = TYPES + FUNCTIONS
        self.tables: list[Relation] = []
        for name, rows in ("t", self._random.choice([300, 300, 2500])), ("u", 40), ("s", 6):
            self._create(name)
            self._fill(name, [name], rows)
        self._create("nothing_yet")
        self._fill("nothing_yet", [], 0)
        self._add_partitioned()
        self._add_inherited()
        self._age()

    def script(self) -> str:
        return "".join(f"{statement};\n" for statement in self.statements)

    def _create(self, name: str, options: str = "", backwards: bool = False) -> None:
        columns = ", ".join(reversed(DECLARED) if backwards else DECLARED)
        self.statements.append(f"CREATE TABLE {name} ({columns}) {options}".strip())

    def _add_partitioned(self) -> None:
        key, (first, second) = self._random.choice(list(PARTITIONINGS.items()))
        self._create("p", f"PARTITION BY {key}")
        self._create("p1", backwards=True)
        self.statements += [
            f"ALTER TABLE p ATTACH PARTITION p1 FOR VALUES {first}",
            f"CREATE TABLE p2 PARTITION OF p FOR VALUES {second} PARTITION BY HASH (c_int8)",
            "CREATE TABLE p20 PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 0)",
            "CREATE TABLE p21 PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
            "CREATE TABLE p3 PARTITION OF p DEFAULT",
        ]
        self._fill("p", ["p"], 200)

    def _add_inherited(self) -> None:
        self._create("h")
        self._create("h2", backwards=True)
        self.statements += ["CREATE TABLE h1 (extra text) INHERITS (h)", "ALTER TABLE h2 INHERIT h"]
        self._fill("h", ["h", "h1", "h2"], 60)

    def _fill(self, table: str, targets: list[str], rows: int) -> None:
        pools = {name: self._pool(*definition) for name, definition in COLUMNS.items()}
        literals = [
            [f"'{each}'" for each in pool] + ["NULL"] * self._random.randrange(2)
            for pool in pools.values()
        ]
        for first, target in enumerate(targets):
            values = ",\n".join(
                f"({row}, {', '.join(map(self._random.choice, literals))})"
                for row in range(first, rows, len(targets))
            )
            self.statements.append(f"INSERT INTO {target} ({NAMES}) VALUES\n{values}")
        columns = [
            Value(
                name, kind, is_canonical=not {*pools[name]} & {*OTHER_REPRESENTATIONS.get(kind, [])}
            )
            for name, (_, kind) in COLUMNS.items()
        ]
        self.tables.append(Relation(table, [Value("id", "int4"), *columns], rows, has_id=True))

    def _pool(self, declared: str, kind: str) -> list[str]:
        """The values of one column. Their number and range decide how a device stores it."""
        pool = list(ORDINARY[kind])
        if declared != FIXED_POINT:
            if self._random.random() < 0.2:
                extreme = EXTREME.get(kind, [])
                pool += self._random.sample(extreme, min(len(extreme), 3))
            if self._random.random() < 0.4:
                pool += OTHER_REPRESENTATIONS.get(kind, [])
        return self._random.sample(pool, self._random.choice([1, 2, *[len(pool)] * 6]))

    def _age(self) -> None:
        """Indexes, statistics, and dead rows before or after a vacuum."""
        optional = [
            "CREATE UNIQUE INDEX ON t (id)",
            "CREATE UNIQUE INDEX ON u (id)",
            "CREATE INDEX ON p (c_int4)",
            "DELETE FROM t WHERE id % 17 = 3",
            "VACUUM t, u, s, p, h, h1",
            "UPDATE p SET c_bool = NOT c_bool WHERE id % 29 = 0",
        ]
        self.statements += [each for each in optional if self._random.random() < 0.5]
        self.statements.append("ANALYZE t, u, s, nothing_yet, p, h, h1, h2")
