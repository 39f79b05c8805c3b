"""The kinds of values that queries compute with, and samples of each."""

INTEGERS = ("int2", "int4", "int8")
FLOATS = ("float4", "float8")
TIME_ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe")
ICU = '"en-x-icu"'

# fmt: off
ORDINARY = {
    **{kind: [str(n) for n in (-7, -2, -1, 0, 1, 2, 3, 5, 11, 100)] for kind in INTEGERS},
    **{kind: ["-2.5", "-1", "0", "0.5", "1", "1.5", "2.5", "3", "64.25"] for kind in FLOATS},
    "numeric": ["-12.345", "-2.5", "-1", "0", "0.5", "1", "2.25", "3", "11", "100.125"],
    "bool": ["true", "false"],
    "date": ["1999-12-31", "2000-01-01", "2000-01-02", "1969-07-20", "2024-02-29", "2024-03-10"],
    # New York's clocks skipped the fifth, and showed the sixth twice.
    "timestamp": ["1999-12-31 23:59:59.5", "2000-01-01", "2000-01-01 12:00", "1969-07-20",
                  "2024-03-10 02:30", "2024-11-03 01:30", "2024-01-31 08:15:30.25"],
    "timestamptz": ["1999-12-31 23:59:59.5+00", "2000-01-01 00:00+00", "1969-07-20 20:17+00",
                    "2024-03-10 06:59:59+00", "2024-03-10 07:00+00", "2024-11-03 05:30+00",
                    "2024-11-03 06:30+00", "2024-03-31 01:00+00", "2024-01-31 23:30-05"],
    "time": ["00:00", "00:00:00.000001", "08:15:30.25", "12:00", "23:59:59"],
    "interval": ["0", "1 day", "1 mon", "-1 day", "90 minutes", "1 year 2 mons 3 days 04:05:06.5",
                 "1 mon -1 day", "0.000001 seconds", "-36 hours"],
    "text": ["", "a", "a ", "A", "ab", "B", "é", "e", "Zß", "a%b", "a,b,c", "12", " x1 y22 ",
             "abcdefg", "abcdefgh"],
    "bpchar": ["", "a", "ab", " a", "B", "éé", "abcd"],
    "uuid": [f"{head}-0000-4000-8000-00000000000{tail}"
             for head in ("00000000", "7fffffff", "80000000") for tail in "01"],
    "mood": ["sad", "calm", "ok", "happy"],
    "bytea": ["", "\\x00", "\\x0000", "\\x61", "\\x6162", "\\x7f", "\\x80", "\\xff00ff"],
    "jsonb": ["null", "1", '"a"', "true", "{}", "[]", '[1, "a", null]', '{"a": 1, "b": "x"}',
              '{"a": null}', '{"a": {"b": [2, 3]}, "n": 1.50}', '{"b": "é", "n": -7}', '{"n": 3}'],
    "ints": ["{}", "{1}", "{1,2,3}", "{3,2,1}", "{1,NULL}", "{NULL}", "{-7,100,0,0}"],
    "texts": ["{}", "{a}", "{a,B}", '{""}', "{ab,NULL,é}"],
}
EXTREME = {
    "int2": ["-32768", "32767", "254", "255"],
    "int4": ["-2147483648", "2147483647", "65535", "46341"],
    "int8": ["-9223372036854775808", "9223372036854775807", "4294967296", "3037000500"],
    "float4": ["NaN", "Infinity", "-Infinity", "3e38", "1e-40"],
    "float8": ["NaN", "Infinity", "-Infinity", "1e300", "1e-310"],
    "numeric": ["NaN", "Infinity", "-Infinity", "99999999999999999999.5", "-9223372036854775809",
                "0.0000001", "1e40"],
    "date": ["infinity", "-infinity", "4714-11-24 BC", "294276-12-31", "0001-12-31 BC"],
    "timestamp": ["infinity", "-infinity", "4714-11-24 BC", "294276-12-31 23:59:59.999999"],
    "timestamptz": ["infinity", "-infinity", "1880-01-01 00:00+00", "2500-07-01 12:00+00"],
    "time": ["24:00"],
    "interval": ["100000 years", "-1000000 days", "10000000 hours"],
    "text": ["x" * 300, "日本語", "İı", "e\u0301", "a\\b", "ab" * 1500],
    "bpchar": ["a\t"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"],
    "bytea": ["\\x" + "00ff" * 1500],
    "jsonb": ['{"n": 1e30}', '{"a": "' + "x" * 3000 + '"}'],
    "ints": ["{{1,2},{3,4}}", "[0:1]={1,2}"],
}
# fmt: on
KINDS = tuple(ORDINARY)

# Each equals an ordinary value, but prints otherwise.
OTHER_REPRESENTATIONS = {
    "numeric": ["1.0", "1.00", "0.50", "0.000", "3.0"],
    "interval": ["30 days", "24 hours", "29 days"],
    **{kind: ["-0"] for kind in FLOATS},
}
# Gives equal values the same representation.
CANONICAL_FORM = {
    "numeric": "trim_scale({})",
    "interval": "justify_interval({})",
    **{kind: f"({{}} + 0::{kind})" for kind in FLOATS},
}


def type_name(kind: str) -> str:
    return {"bpchar": "char(4)", "ints": "int4[]", "texts": "text[]"}.get(kind, kind)


def family(kind: str) -> tuple[str, ...]:
    """The kinds that compare with this one."""
    groups = ((*INTEGERS, "numeric"), FLOATS, ("date", "timestamp", "timestamptz"))
    return next((group for group in groups if kind in group), (kind,))
