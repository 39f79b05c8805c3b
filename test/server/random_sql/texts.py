"""Queries on texts in many scripts: string functions, patterns, and orders under collations."""

# ruff: noqa: RUF001

from random import Random

from psycopg import sql

from random_sql.expressions import COMPARISONS, DIRECTIONS

# fmt: off
# Each has the characters that its languages' rules make difficult.
ALPHABETS = {
    "ascii": "aaabbcchiIlABCHz019  -/.,_%\\",
    "latin": "aAáÁåäæcCčhéèEiIİıjłñöøßẞsſüŉǆǅﬁl·\u0301\u0307\u00ad",
    "greek": "αάΑΆηήιΐΪσςΣωἀᾳ\u0345",
    "cyrillic": "аАеёЁиЙйіїґяЯ\u0306",
    "eastern": "あアぁがー々中文一日本가각갃개낙ᄀａＡ，",
    "others": "אבְاأـकिं़เกา😀𐐀𐐨€…‼½²\t\n\u200b\ufe0f",
}
LANGUAGES = [
    "cs", "da", "de", "el", "es", "hr", "hu", "ja", "ko", "lt", "ru", "sv", "tr", "uk", "vi", "zh",
]
COLLATIONS = [
    '"C"', '"default"', '"en-US-x-icu"', '"en-US-x-icu"', '"und-x-icu"',
    *(f'"{language}-x-icu"' for language in LANGUAGES),
]
REGEX_ATOMS = [
    ".", ".", "\\d", "\\w", "\\W", "\\s", "[[:alpha:]]", "[[:upper:]]", "[a-h]", "[^a-z]", "[α-ω]",
    "[一-龥]", "[😀-🙏]",
]
REGEX_CONSTRAINTS = ["^", "$", "\\m", "\\M", "\\y", "\\Y", "\\A", "\\Z", "(?=a.)", "(?<!b)"]
# fmt: on
ROWS = 2500


class TextSchema:
    """One table, with a seed's own collation and mix of scripts."""

    def __init__(self, seed: int) -> None:
        random = Random(f"texts {seed}")
        scripts = ["ascii"] * random.randint(1, 3) + random.sample(
            list(ALPHABETS), random.randint(0, 3)
        )
        self.letters = "".join(ALPHABETS[each] for each in scripts)
        prefix = random.choice(["", "", "https://shop.example/"])

        def text(longest: int) -> str | None:
            if (draw := random.random()) < 0.03:
                return None
            repeats = 90 if draw < 0.033 else 1  # Too long for a slice, or for sort words.
            return "".join(random.choices(self.letters, k=random.randint(0, longest))) * repeats

        rows = [
            (i, random.randrange(4), random.randint(-3, 8), a and prefix + a, text(3))
            for i in range(ROWS)
            for a in [text(9)]
        ]
        values = ", ".join(f"({', '.join(map(quoted, row))})" for row in rows)
        column = f"text COLLATE {random.choice(COLLATIONS)}"
        self.statements = [
            f"CREATE TABLE phrase (id int, k int, n int, a {column}, b {column})",
            f"INSERT INTO phrase VALUES {values}",
            "ANALYZE phrase",
        ]

    def script(self) -> str:
        return "".join(f"{statement};\n" for statement in self.statements)


def quoted(value: object) -> str:
    return sql.Literal(value).as_string().strip()


class TextQueries:
    def __init__(self, random: Random, letters: str) -> None:
        self._random = random
        self._letters = letters

    def query(self) -> tuple[str, bool]:
        """With whether its rows have an order."""
        choice = self._random.choice
        text, test = self.text(2), self.condition(1)
        where = choice(["", "", f"WHERE {test}"])
        order = f"{choice(['', '', 'k, '])}{text}{choice(DIRECTIONS)}, id"
        numbered = f"SELECT id, rank() OVER (PARTITION BY k ORDER BY {text}) r FROM phrase {where}"
        query = choice(
            [
                f"SELECT id FROM phrase WHERE {test}",
                f"SELECT k, count(*) FILTER (WHERE {self.condition(2)}) FROM phrase GROUP BY k",
                f"SELECT {text}, count(*), sum({self.number(1)}) FROM phrase {where} GROUP BY 1",
                f"SELECT k, min({text}), max({self.text(1)}) FROM phrase {where} GROUP BY k",
                f"SELECT max({text}) FILTER (WHERE {test}) FROM phrase",
                f"SELECT id FROM phrase {where} ORDER BY {order}",
                f"SELECT id FROM phrase {where} ORDER BY {order} LIMIT {choice([1, 3, 20])}",
                f"SELECT * FROM ({numbered}) numbered WHERE r <= 2",
            ]
        )
        return query, query.startswith("SELECT id") and "ORDER BY" in query

    def text(self, depth: int) -> str:
        choice = self._random.choice
        if depth == 0 or self._random.random() < 0.15:
            return choice("aab")
        own, other, number = self.text(depth - 1), self._operand(depth - 1), self._count()
        return choice(
            [
                f"({own} || {other})",
                f"({own} || {self._word()} || {choice(['n', other])})",
                f"concat({own}, {self._word()}, n, {other})",
                f"{choice(['lower', 'upper'])}({own})",
                f"{choice(['btrim', 'ltrim', 'rtrim'])}({own}{choice(['', ', ' + other])})",
                f"split_part({own}, {other}, {choice(['1', '2', '-1', '-2', 'nullif(n, 0)'])})",
                f"replace({own}, {other}, {self._operand(0)})",
                f"{choice(['lpad', 'rpad'])}({own}, {number}{choice(['', ', ' + other])})",
                f"{choice(['left', 'right', 'substr'])}({own}, {number})",
                f"CASE WHEN {self.condition(depth - 1)} THEN {own} ELSE {other} END",
                f"coalesce({own}, {other})",
                self.extraction(own),
            ]
        )

    def extraction(self, text: str) -> str:
        choice = self._random.choice

        def atom(depth: int) -> str:
            letter = choice(self._letters)
            own = choice(
                [".", ".", choice(REGEX_ATOMS), f"\\{letter}" if letter in "\\." else letter]
            )
            if depth > 0 and self._random.random() < 0.2:
                own = f"(?:{run(0)}|{run(0)})"
            return own + choice(["", "", "*", "*", "+", "?", "{1,2}"])

        def run(depth: int) -> str:
            return "".join(atom(depth) for _ in range(self._random.randint(1, 2)))

        def piece() -> str:
            rare = choice([f"({run(0)})*", f"(({run(0)}).)", f"{atom(0)}?", "|", "\\y", "(?=a)"])
            common = [run(1), f"({run(1)})", f"({run(1)})?", f"({run(0)}|{run(0)})", ".*"]
            return rare if self._random.random() < 0.05 else choice(common)

        pieces = "".join(piece() for _ in range(self._random.randint(1, 4)))
        pattern = quoted(choice(["", "^"]) + pieces + choice(["", "$"]))
        marks = ["\\1", "\\1", "\\2", "\\3", "\\&", "\\\\", "<", "é"]
        replacement = quoted("".join(self._random.choices(marks, k=self._random.randint(0, 3))))
        replaced = f"regexp_replace({text}, {pattern}, {replacement})"
        others = [f"substring({text} FROM {pattern})", f"regexp_substr({text}, {pattern})"]
        return choice([replaced, replaced, *others])

    def number(self, depth: int) -> str:
        own = self.text(depth)
        return self._random.choice([f"length({own})", f"strpos({own}, {self._operand(depth)})"])

    def condition(self, depth: int) -> str:
        choice = self._random.choice
        own, other = self.text(depth), self._operand(depth)
        return choice(
            [
                f"{own} {choice(COMPARISONS)} {other}",
                f"{own} {choice(COMPARISONS[2:])} {self.text(depth)}",
                f"starts_with({own}, {other})",
                f"{self.number(depth)} > 2",
                f"{own} {choice(['ILIKE', 'NOT ILIKE', 'LIKE'])} {self._like_pattern()}",
                f"{own} {choice(['~', '~*', '!~'])} {quoted(self._regex(2))}",
                f"{own} {choice(['~', '!~*'])} {quoted(choice(['(?n)', '']) + self._regex(1))}",
            ]
        )

    def _word(self) -> str:
        return quoted("".join(self._random.choices(self._letters, k=self._random.randint(0, 2))))

    def _operand(self, depth: int) -> str:
        return self._word() if self._random.random() < 0.5 else self.text(depth)

    def _count(self) -> str:
        return self._random.choice(["n", "n * 3", "2", "7", "-1"])

    def _like_pattern(self) -> str:
        parts = ["%", "%", "_", *self._random.choices(self._letters.replace("\\", ""), k=3), "\\%"]
        return quoted("".join(self._random.choices(parts, k=self._random.randint(1, 4))))

    def _regex(self, depth: int) -> str:
        choice = self._random.choice

        def piece() -> str:
            if (draw := self._random.random()) < 0.15:
                return choice(REGEX_CONSTRAINTS)
            letter = choice(self._letters)
            atom = choice([choice(REGEX_ATOMS), f"\\{letter}" if letter in "\\." else letter])
            if draw > 0.75 and depth > 0:
                atom = f"({self._regex(depth - 1)}|{self._regex(depth - 1)})"
            return atom + choice(["", "", "", "*", "+", "?", "{2}", "{1,3}", "*?"])

        return "".join(piece() for _ in range(self._random.randint(1, 3)))
