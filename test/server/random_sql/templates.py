"""The operators and functions, by the kind of their result.

In a template, {a|b} is a choice, and <kind> is an operand of that kind.
"""

from random_sql.values import FLOATS, INTEGERS, TIME_ZONES

INTEGER = "<{int2|int4|int8}>"
MOMENT = "<{date|timestamp|timestamptz}>"
SMALL = "{-2|0|1|2|3|5}"
ZONE = "'{" + "|".join(TIME_ZONES) + "}'"
UNIT = "'{second|minute|hour|day|week|month|quarter|year|decade}'"
STRIDE = "'{15 minutes|1 hour|7 days}'"
DATE_FIELD = "{year|quarter|month|week|day|dow|isodow|doy|isoyear|century|epoch}"
TIME_FIELD = "{hour|minute|second|milliseconds|epoch}"
LIKE_PATTERN = "'{a%|%b%|_|a_ %|%\\%%||é%|%B|%a%c%}'"
REGEX = "'{^a|b$|[0-9]+|^.$|a.*c|\\s|(a)(b)?|[[:upper:]]|É}'"
KEY = "'{a|b|n}'"


def _arithmetic(kind: str) -> list[str]:
    return [
        *[f"<{kind}> {{+|-|*}} <{kind}>"] * 3,
        f"<{kind}> {{+|-|*}} {INTEGER}",
        f"<{kind}> / nullif(<{kind}>, 0)",
        f"{{-|abs}}(<{kind}>)",
        "<{int2|int4|int8|float4|float8|numeric}>",
    ]


def _integer(kind: str) -> list[str]:
    return [
        *_arithmetic(kind),
        f"<{kind}> % nullif(<{kind}>, 0)",
        f"<{kind}> {{/|%|&|#}} <{kind}>",
        "<date> - <date>",
        "{length|octet_length}(<{text|bpchar|bytea}>)",
        "{strpos(<text>, <text>)|ascii(<text>)|<bool>::int4}",
        "{cardinality(<ints>)|array_length(<texts>, 1)|(<ints>)[{0|1|2}]}",
        "(<jsonb> ->> 'n')::numeric",
    ]


def _float(kind: str) -> list[str]:
    return [
        *_arithmetic(kind),
        f"{{floor|ceil|round|trunc|sign}}(<{kind}>)",
        f"{{sqrt|ln}}(abs(<{kind}>) + 1)",
        f"date_part('{DATE_FIELD}', {MOMENT})",
    ]


TEMPLATES = {
    **{kind: _integer(kind) for kind in INTEGERS},
    **{kind: _float(kind) for kind in FLOATS},
    "numeric": [
        *_arithmetic("numeric"),
        "<numeric> {/|%} nullif(<{numeric|int4}>, 0)",
        "<numeric> / {3|7.0|0.125|<numeric>}",
        f"{{round|trunc}}(<numeric>, {SMALL})",
        "{round|trunc|floor|ceil|sign}(<numeric>)",
        "<numeric>::numeric({10, 2|30, 0|38, 10})",
        f"extract({DATE_FIELD} FROM {MOMENT})",
        f"extract({TIME_FIELD} FROM <{{timestamp|timestamptz|time|interval}}>)",
        "(<jsonb> ->> 'n')",
    ],
    "bool": [
        f"<{{text|bpchar}}> {{LIKE|NOT LIKE|ILIKE}} {LIKE_PATTERN}",
        f"<text> {{~|~*|!~}} {REGEX}",
        "starts_with(<text>, <text>)",
        "<text> SIMILAR TO '%(b|c)_*'",
        f"<jsonb> {{? {KEY}|@> <jsonb>}}",
        "{<ints> @> <ints>|<texts> && <texts>}",
        "<int4> {= ANY|<> ALL|> ANY|<= ALL} (<ints>)",
        "<text> {= ANY|<> ALL} (<texts>)",
        "<bool> IS {TRUE|NOT TRUE|FALSE|NOT FALSE|UNKNOWN}",
        "isfinite(<{date|timestamp|timestamptz}>)",
    ],
    "date": [
        "<date> {+|-} <{int2|int4}>",
        "<{timestamp|timestamptz}>",
        f"date_trunc({UNIT}, {MOMENT})",
    ],
    "timestamp": [
        f"date_trunc({UNIT}, <timestamp>)",
        f"date_bin({STRIDE}, <timestamp>, '2001-01-01 00:05')",
        "<{timestamp|date}> {+|-} <interval>",
        f"<timestamptz> AT TIME ZONE {ZONE}",
        "{<date>|<timestamptz>|<date> + <time>}",
    ],
    "timestamptz": [
        f"date_trunc({UNIT}, <timestamptz>{{||, {ZONE}}})",
        f"date_bin({STRIDE}, <timestamptz>, '2001-01-01 00:05+00')",
        "<timestamptz> {+|-} <interval>",
        f"<timestamp> AT TIME ZONE {ZONE}",
        "{<date>|<timestamp>|to_timestamp(<int4>)}",
    ],
    "time": ["<time> {+|-} <interval>", "<{timestamp|timestamptz}>"],
    "interval": [
        "<interval> {+|-} <interval>",
        "{<timestamp> - <timestamp>|<timestamptz> - <timestamptz>|<time> - <time>}",
        "<interval> {* <int2>|* 1.5|/ 7}",
        "{-|justify_hours|justify_days}(<interval>)",
        "date_trunc('{hour|day|month}', <interval>)",
        "{age(<timestamp>, <timestamp>)|make_interval(days => <int2>)}",
    ],
    "text": [
        "{lower|upper|initcap|btrim|ltrim|rtrim|reverse|md5}(<text>)",
        "<text> || <{text|int4}>",
        "concat(<text>, '-', <{text|int4|numeric|date}>)",
        f"{{left|right}}(<text>, {SMALL})",
        f"substr(<text>, {SMALL}{{|, 1|, 3}})",
        "{replace(<text>, 'a', <text>)|split_part(<text>, ',', {1|2|-1})|lpad(<text>, 3, '*')}",
        f"{{regexp_replace(<text>, {REGEX}, '_', 'g')|substring(<text> FROM {REGEX})}}",
        f"<jsonb> {{->> {KEY}|->> 1|#>> ARRAY['a', 'b']}}",
        "{jsonb_typeof(<jsonb>)|encode(<bytea>, 'hex')|array_to_string(<texts>, '+')|(<texts>)[1]}",
        "to_char(<{timestamp|timestamptz}>, '{YYYY-MM|HH24:MI Dy}')",
        "<{bpchar|mood|uuid|int8|numeric|float8|date|timestamptz|interval|bool|jsonb}>",
    ],
    "bpchar": ["<text>"],
    "uuid": ["md5(<text>)"],
    "mood": ["<mood>::text"],
    "bytea": ["<bytea> || <bytea>", f"substr(<bytea>, {SMALL})", "convert_to(<text>, 'UTF8')"],
    "jsonb": [
        f"<jsonb> {{-> {KEY}|-> 0|#> ARRAY['a', 'b']}}",
        "{to_jsonb(<{int4|text|bool}>)|jsonb_build_object('a', <int4>)|jsonb_strip_nulls(<jsonb>)}",
    ],
    "ints": ["ARRAY[<int4>, <int4>]", "<ints> || <int4>", "(<ints>)[1:2]"],
    "texts": ["string_to_array(<text>, ',')", "ARRAY[<text>]", "array_remove(<texts>, 'a')"],
}
