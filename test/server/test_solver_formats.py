"""gpu.read_wcsp and gpu.read_uai."""

import math
import random

import psycopg
import pytest

from offload import value
from problem_tables import store_text

WCSP = "tiny 3 2 4 10\n2 2 2\n-2 0 1 0 2\n0 0 10\n1 1 3\n2 1 2 0 -1\n2 0 1 1 0\n0 4 0\n"
UAI = "MARKOV\n2\n2 3\n2\n1 0\n2 0 1\n\n2\n 0.4 0.6\n\n6\n 0.5 0 2.5e-1\n 0.1 0.2 0.3\n"


@pytest.mark.parametrize(
    "saved", [str, str.lower, lambda t: "\ufeff" + t.replace("\n", " \r\n\r\n")]
)
def test_formats_are_read_however_they_were_saved(session, saved):
    store_text(session, saved(WCSP))
    assert value(session, "SELECT min(total) FROM gpu.optimize('u', true)") == 5
    store_text(session, saved(UAI), "uai")
    found = session.execute("SELECT * FROM gpu.optimize('u')").fetchall()
    assert [row[:2] for row in found] == [("0", "0"), ("1", "0")]
    assert math.isclose(found[0][2], math.log(0.2))


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (
            "wcsp",
            WCSP.replace("1 1 3", "1 2 3"),
            'line 5: expected a value, from 0 to 1, but found "2"',
        ),
        ("wcsp", WCSP[:-4], "line 8: the text ends before a default cost"),
        ("wcsp", WCSP.replace("\n", "\r") + "x", "line 9: expected the end"),
        ("wcsp", WCSP.replace("0 4 0", "0 10 0"), "line 8: the problem is infeasible"),
        ("wcsp", "big 3 9999 1 5\n9999 9999 9999\n3 0 1 2 0 0", "line 3: the functions have over"),
        ("uai", UAI.replace("0.6", "0,6"), "line 9: expected an entry"),
        ("uai", UAI.replace("\n6\n", "\n5\n"), "line 11: expected the number of a table's entries"),
    ],
)
def test_a_fault_in_a_text_names_its_line(session, reader, text, message):
    with pytest.raises(psycopg.Error, match=message):
        store_text(session, text, reader)


@pytest.mark.parametrize(("reader", "text"), [("wcsp", WCSP), ("uai", UAI)])
def test_damaged_texts_are_read_or_refused(session, reader, text):
    draw = random.Random(1)
    refused = 0
    for _ in range(500):
        words = text.split()
        for _ in range(draw.randint(1, 3)):
            odd = ["-1", "0", "1", "3", "", "64", "1e999", "2147483647", "9" * 19, "é"]
            words[draw.randrange(len(words))] = draw.choice(odd)
        try:
            session.execute(f"SELECT count(*) FROM gpu.read_{reader}(%s)", [" ".join(words)])
        except psycopg.Error as error:
            assert str(error).startswith("line 1: ")
            refused += 1
    assert 100 < refused < 500


def wide(arity, rest):
    return f"wide {arity} 1 1 9\n{'1 ' * arity}\n{arity} {' '.join(map(str, range(arity)))} {rest}"


PAIR = "pair 2 3 1 9\n3 3\n"
REFUSED = [
    ("wcsp", PAIR + "2 0 1 -1 salldiff var 1", 'line 3: global cost functions .*"salldiff"'),
    ("wcsp", wide(70, "-1\nknapsack 3"), 'line 4: global cost functions .*"knapsack"'),
    ("wcsp", PAIR + "2 0 1 -1 >= 1 0", 'line 3: arithmetic functions in intension .*">="'),
    ("wcsp", wide(70, "0 0"), "line 3: functions of over 64 variables .* has 70"),
    ("wcsp", "spans 2 9 0 9\n3\n-9", 'line 3: interval variables .*"-9"'),
    ("wcsp", "s 2 3 2 9\n2 3\n-1 0 1 0\n1 1 1 -1", "line 4: shared functions on other domains"),
    ("wcsp", PAIR + "1 0 0 1\n0 2.5", 'line 4: decimal costs .*"2.5"'),
    ("wcsp", PAIR + "1 0 0 1\n0 -2", 'line 4: negative costs .*"-2"'),
    ("wcsp", PAIR + "1 0 -1 0", 'line 3: negative costs .*"-1"'),
    ("wcsp", f"big 1 1 0 {10**19}\n1", "line 1: costs beyond the range of bigint"),
    ("wcsp", PAIR + "# unary\n1 0 0 0", "line 3: comments are not supported"),
    ("wcsp", "# by me\n" + WCSP, "line 1: comments are not supported"),
    ("wcsp", '\n{"problem": {"name": "p"}}', "line 2: .* CFN format, which is not supported"),
    ("wcsp", "c clauses\np wcnf 1 1 9\n3 1 0", "line 1: .* CNF or WCNF format"),
    ("wcsp", "p cnf 1 1\n1 0", "line 1: .* CNF or WCNF format"),
    ("wcsp", '<?xml version="1.0"?><instance/>', "line 1: .* XML"),
    ("wcsp", "* #variable= 1\nmin: +1 x1 ;", "line 1: .* OPB format"),
    ("wcsp", "Minimize\n x + y", "line 1: .* LP format"),
    ("wcsp", "2 2\n1 1 3\n1 2 -4", "line 1: .* QPBO format"),
    ("wcsp", UAI, "line 1: .* UAI format, which gpu.read_uai reads"),
    ("uai", WCSP, "line 1: .* WCSP format, which gpu.read_wcsp reads"),
    ("uai", UAI.replace("0.6", "-0.6"), "line 9: negative entries, .* LG file"),
    ("uai", UAI + "1\n0 1", "line 14: evidence"),
    ("uai", "2\n0 1\n1 2\n", "line 1: .* UAI evidence format"),
    ("uai", UAI.replace("MARKOV", "ID"), "line 1: .* influence diagram"),
]


def test_a_refusal_names_the_feature_and_its_line(session):
    for reader, text, message in REFUSED:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
            store_text(session, text, reader)


@pytest.mark.parametrize("name", ["MARKOV", "c", "{1}", "#7"])
def test_a_name_does_not_make_a_wcsp_another_format(session, name):
    store_text(session, WCSP.replace("tiny", name))
    assert value(session, "SELECT min(total) FROM gpu.optimize('u', true)") == 5
    with pytest.raises(psycopg.DataError, match="line 5: expected a value"):
        store_text(session, WCSP.replace("tiny", name).replace("1 1 3", "1 2 3"))
