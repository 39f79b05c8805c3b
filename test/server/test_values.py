"""Values come back from a device as they went in."""

import random

import pytest

from offload import assert_offloaded, assert_same_answer, counting, offloading, rows

pytestmark = [pytest.mark.as_shipped, pytest.mark.older_server]

QUERY = "SELECT id, v FROM samples ORDER BY id"


def fill(session, sql_type, values):
    session.execute(f"DROP TABLE IF EXISTS samples; CREATE TABLE samples (id int, v {sql_type})")
    with session.cursor().copy("COPY samples FROM STDIN") as copy:
        for row in enumerate([*values, None]):
            copy.write_row(row)


def random_numeric(chance, whole_digits, scale):
    """Often with runs of zeros, of which PostgreSQL stores none at either end."""
    zeros = chance.choice([0, 0.5, 0.9])
    digits = "".join(
        "0" if chance.random() < zeros else chance.choice("123456789")
        for _ in range(whole_digits + scale)
    )
    return f"{chance.choice('+-')}0{digits[:whole_digits]}.{digits[whole_digits:]}"


@pytest.mark.parametrize(
    ("sql_type", "values"),
    [
        ("bool", ["t", "f"]),
        ("int2", [-(2**15), 2**15 - 1]),
        ("int4", [-(2**31), 2**31 - 1]),
        ("int8", [-(2**63), 2**63 - 1]),
        ("float4", ["-Infinity", "-0", "0", "1e-45", "0.1", "Infinity", "NaN"]),
        ("float8", ["-Infinity", "-0", "0", "5e-324", "0.1", "Infinity", "NaN"]),
        ("date", ["-infinity", "4713-01-01 BC", "2000-01-01", "infinity"]),
        ("timestamptz", ["-infinity", "1999-12-31 23:59:59.999999+05", "infinity"]),
        ("char(4)", ["", "a", " a ", "ñé", "🐘🐘🐘🐘", "a\t"]),
        ("varchar(300)", ["", "a  ", "x" * 254, "x" * 255]),
        ("text", ["compressible " * 1000, random.Random(1).randbytes(20000).hex()]),
    ],
    ids=lambda parameter: parameter if isinstance(parameter, str) else "",
)
def test_extremes_of_each_type(session, sql_type, values):
    fill(session, sql_type, values)
    assert_offloaded(session, QUERY, ordered=True)


@pytest.mark.parametrize("most_scale", [0, 5, 18, 37])
def test_numerics_keep_their_digits_and_scale(session, most_scale):
    chance = random.Random(most_scale)
    shapes = [(whole, scale) for whole in range(38 - most_scale) for scale in range(most_scale + 1)]
    fill(session, "numeric", [random_numeric(chance, *shape) for shape in shapes * 10])
    assert_offloaded(session, QUERY, ordered=True)

    # Printing would not show a needless group of zeros, which hashing and comparing rely on.
    with offloading(session, "off"):
        stored = rows(session, "SELECT numeric_send(v) FROM samples ORDER BY id")
    with offloading(session, "always"), counting(session) as stats:
        returned = session.execute(QUERY, binary=True).pgresult
    assert (stats.device_runs, stats.fallbacks) == (1, 0)
    sent = [returned.get_value(row, 1) for row in range(returned.ntuples - 1)]
    assert [(f"\\x{bytes(each).hex()}",) for each in sent] == stored[:-1]


def test_numerics_that_a_device_cannot_hold_fall_back(session):
    for awkward in ["1e37", "1e-38", "1e300", "12" * 5000]:
        fill(session, "numeric", ["1", awkward])
        assert assert_same_answer(session, QUERY, ordered=True).fallbacks == 1, awkward[:10]
