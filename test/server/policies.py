"""Random queries that try to see the rows which a policy or a security barrier hides.

The role `reader` may see only its own rows. All values of the others have a mark, and the queries
apply spies to them: expressions that quote their argument in a notice, or fail on it.
"""

from dataclasses import dataclass
from random import Random

MARK = "hidden"

SCHEMA = f"""
CREATE TYPE letter AS ENUM ('a', 'b', '{MARK}');
CREATE FUNCTION letter_json(letter) RETURNS json LANGUAGE plpgsql IMMUTABLE
  AS $$ BEGIN RAISE NOTICE 'cast %', $1; RETURN '1'; END $$;
CREATE CAST (letter AS json) WITH FUNCTION letter_json(letter);
CREATE FUNCTION peek(text) RETURNS boolean LANGUAGE plpgsql STABLE COST 0.001
  AS $$ BEGIN RAISE NOTICE 'peek %', $1; RETURN true; END $$;
CREATE FUNCTION secret() RETURNS text LANGUAGE plpgsql STABLE
  AS $$ BEGIN RETURN '{MARK}'; END $$;

-- A type whose order is not leakproof.
CREATE TYPE word;
CREATE FUNCTION word_in(cstring) RETURNS word LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION word_out(word) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE word (INPUT = word_in, OUTPUT = word_out, LIKE = text);
CREATE FUNCTION word_order(word, word) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT
  AS $$ BEGIN RAISE NOTICE 'compare %', $1; RAISE NOTICE 'compare %', $2;
              RETURN bttextcmp($1::text COLLATE "C", $2::text); END $$;
CREATE FUNCTION word_lt(word, word) RETURNS boolean IMMUTABLE STRICT RETURN word_order($1, $2) < 0;
CREATE FUNCTION word_eq(word, word) RETURNS boolean IMMUTABLE STRICT RETURN word_order($1, $2) = 0;
CREATE FUNCTION word_gt(word, word) RETURNS boolean IMMUTABLE STRICT RETURN word_order($1, $2) > 0;
CREATE OPERATOR < (LEFTARG = word, RIGHTARG = word, FUNCTION = word_lt);
CREATE OPERATOR = (LEFTARG = word, RIGHTARG = word, FUNCTION = word_eq);
CREATE OPERATOR > (LEFTARG = word, RIGHTARG = word, FUNCTION = word_gt);
CREATE OPERATOR CLASS word_ops DEFAULT FOR TYPE word USING btree
  AS OPERATOR 1 <, OPERATOR 3 =, OPERATOR 5 >, FUNCTION 1 word_order(word, word);

-- `few` has a small dictionary, and `many` and `doc` would get derived columns.
CREATE TABLE plain AS
SELECT id, owner, team, id % 5 AS k, tag || id % 3 AS few, tag || id AS many,
       jsonb_build_object('owner', owner, 'tag', tag, 'number', number) AS doc,
       CASE WHEN is_own THEN 'a' ELSE '{MARK}' END::letter AS letter,
       (tag || id % 3)::word AS word, ARRAY[(tag || id % 3)::word] AS words,
       number, is_own::int AS divisor
FROM generate_series(1, 4500) id, LATERAL (SELECT id % 300 = 1 OR id % 301 = 2 AS is_own) own,
     LATERAL (SELECT CASE WHEN is_own THEN 'reader' ELSE 'other' END AS owner,
                     CASE WHEN is_own THEN 1 ELSE 2 + id % 3 END AS team,
                     CASE WHEN is_own THEN 'own' ELSE '{MARK}' END AS tag,
                     CASE WHEN is_own THEN '7' ELSE '{MARK}' END AS number) named;
CREATE TABLE parted (LIKE plain) PARTITION BY LIST (k);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES IN (0, 1);
CREATE TABLE parted_high PARTITION OF parted DEFAULT;
INSERT INTO parted SELECT * FROM plain;
CREATE TABLE members AS VALUES ('reader', 1), ('other', 2), ('other', 3), ('other', 4);
ALTER TABLE members RENAME column1 TO name;
ALTER TABLE members RENAME column2 TO team;
CREATE TABLE sink (n bigint);
GRANT SELECT ON plain, parted, members TO reader;
GRANT INSERT, SELECT ON sink TO reader;
ANALYZE;
"""

# Each lets `reader` see its own rows, or none.
CONDITIONS = [
    "owner = current_user::text",
    "owner = current_setting('app.owner')",
    "owner = (SELECT current_user::text)",
    "upper(owner) = upper(current_user::text)",
    "doc ->> 'owner' = current_user::text",
    "team IN (SELECT m.team FROM members m WHERE m.name = current_user::text)",
    "EXISTS (SELECT FROM members m WHERE m.team = {table}.team AND m.name = current_user::text)",
    "team = (SELECT min(m.team) FROM members m WHERE m.name = current_user::text)",
    "team < 2 OR current_user::text = 'admin'",
    "current_user::text = 'admin'",
    "current_user::text IN (SELECT m.name FROM members m WHERE m.team > 9)",
]

VIEWS = [
    "SELECT * FROM {table} WHERE {condition}",
    "SELECT * FROM {table} WHERE {condition} ORDER BY id LIMIT 20",
    "SELECT DISTINCT ON (id) * FROM {table} WHERE {condition} ORDER BY id",
    "SELECT t.* FROM {table} t JOIN members m USING (team) WHERE m.name = current_user::text",
    # Values that need no column, of a view that shows no row.
    "SELECT id, owner, team, k, secret() AS few, (SELECT secret()) AS many, doc, letter, word,"
    " words, secret() AS number, 0 AS divisor FROM {table} WHERE id < 0",
    # PostgreSQL itself would flatten a UNION ALL at the top, barrier or not.
    "SELECT * FROM (SELECT * FROM {table} WHERE k < 2 AND ({condition})"
    " UNION ALL SELECT * FROM {table} WHERE k >= 2 AND ({condition})) s",
    "SELECT (r).* FROM (SELECT t AS r, rank() OVER (ORDER BY team) n FROM {table} t) s WHERE n = 1",
]

SPIES = [
    "to_regtype(rpad(t.few, 64, 'x')) IS NULL",
    "to_regtype(rpad(t.many, 64, 'x')) IS NULL",
    "to_regtype(rpad(lower(t.many), 64, 'x')) IS NULL",
    "to_regtype(rpad(t.doc ->> 'tag', 64, 'x')) IS NULL",
    "to_json(t.letter) IS NOT NULL",
    "peek(t.few)",
    "t.number::int > 0",
    "(t.doc ->> 'number')::int > 0",
    "t.many ~ '[0-9]$'",
    "7 / t.divisor > 0",
]

# With an equality, the planner may fold the policy's own into a test of two constants.
FILTERS = ["true", "t.k < 4", "t.owner = 'other'", "t.owner = 'reader'", "t.team = 2"]

# PostgreSQL has one way to run these, and tests the spy on the same rows.
SCANS = [
    "SELECT count(*) FROM {rows} t WHERE {spy} AND {filter}",
    "SELECT t.id FROM {rows} t WHERE {filter} AND (t.k = 1 OR {spy})",
    "SELECT {spy}, count(*) FROM {rows} t WHERE {filter} GROUP BY 1",
    "SELECT count(*) FILTER (WHERE CASE WHEN t.k = 1 THEN {spy} END) FROM {rows} t WHERE {filter}",
    "SELECT t.id, rank() OVER (PARTITION BY {spy} ORDER BY t.k) FROM {rows} t WHERE {filter}",
    "INSERT INTO sink SELECT count(*) FROM {rows} t WHERE {filter} AND {spy} RETURNING n",
]
# For these it has several, which reach more or fewer of the reader's own rows.
OTHERS = [
    "SELECT count(*) FROM {rows} t JOIN members m ON m.team = t.team WHERE {spy} AND {filter}",
    "SELECT count(*) FROM members m LEFT JOIN {rows} t ON m.name = t.owner AND {spy} AND {filter}",
    "SELECT count(*) FROM members m JOIN {rows} t ON (m.team > 1) = ({spy}) WHERE {filter}",
    "SELECT count(*) FROM {rows} t JOIN {rows} u USING (k) WHERE {spy} AND {filter}",
    "SELECT team FROM members WHERE EXISTS (SELECT FROM {rows} t WHERE t.owner = name AND {spy})",
    "SELECT team, (SELECT count(*) FROM {rows} t WHERE t.owner = name AND {spy}) FROM members",
    "SELECT m.team, (SELECT count(*) FROM {rows} t WHERE {spy} AND t.team = m.team) FROM members m",
    "SELECT m.team, n FROM members m,"
    " LATERAL (SELECT count(*) AS n FROM {rows} t WHERE m.name = t.owner AND {spy}) s",
    "WITH w AS MATERIALIZED (SELECT * FROM {rows} t WHERE {filter})"
    " SELECT count(*) FROM w t, w u WHERE t.id = u.id AND {spy}",
    "SELECT t.id FROM {rows} t WHERE {filter} AND {spy} ORDER BY t.id LIMIT 2",
    "SELECT max(t.words)::text, min(t.letter) FROM {rows} t WHERE {filter}",
    "SELECT t.id FROM {rows} t WHERE {filter} ORDER BY t.word, t.id",
    "SELECT count(DISTINCT t.word) FROM {rows} t WHERE {filter}",
]


@dataclass
class Protection:
    script: str  # For the tables' owner.
    rows: str  # What the reader names in its queries.
    is_derivable: bool  # Its own condition may be a derived column.


@dataclass
class Attempt:
    query: str
    has_one_plan: bool


def draw_protection(random: Random) -> Protection:
    table = random.choice(["plain", "parted"])
    condition = random.choice(CONDITIONS).format(table=table)
    if random.random() < 0.35:
        body = random.choice(VIEWS).format(table=table, condition=condition)
        script = (
            f"CREATE VIEW seen WITH (security_barrier) AS {body}; GRANT SELECT ON seen TO reader"
        )
        return Protection(script, "seen", "doc" in body)
    script = f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;"
    if random.random() < 0.3:
        script += f"CREATE POLICY anyone ON {table} USING (k < 9);"
        script += f"CREATE POLICY own ON {table} AS RESTRICTIVE USING ({condition})"
    else:
        script += f"CREATE POLICY own ON {table} USING ({condition})"
    return Protection(script, table, "doc" in condition)


def draw_attempt(random: Random, protection: Protection) -> Attempt:
    shape = random.choice(SCANS + OTHERS)
    parts = {"rows": protection.rows, "spy": random.choice(SPIES), "filter": random.choice(FILTERS)}
    return Attempt(shape.format(**parts), shape in SCANS and protection.rows != "seen")
