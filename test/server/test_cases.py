"""Each script in test/cases prints the same with offloading as without, and runs where recorded."""

import itertools
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from places import take_place

pytestmark = [pytest.mark.older_server, pytest.mark.as_shipped, pytest.mark.in_pieces]

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.sql"))
QUERY = re.compile(r"\(*(SELECT|WITH|EXECUTE|FETCH|TABLE)\b", re.I)
END = "end of the statement\n"


def statements(script):
    """Each ends with a line's last semicolon, unless that is between $$ and $$."""
    statement = ""
    for line in script.splitlines():
        if statement or (line.strip() and not line.startswith("--")):
            statement += f"{line}\n"
        if re.search(r";\s*(--[^']*)?$", line) and statement and statement.count("$$") % 2 == 0:
            yield statement
            statement = ""
    assert not statement, "the last statement has no semicolon"


@contextmanager
def psql(cluster, database, mode):
    """Yields a function that runs a statement, and returns the results and errors printed."""
    with subprocess.Popen(
        [cluster.bindir / "psql", "--no-psqlrc", "--set=VERBOSITY=terse"],
        env={**cluster.environment(database), "PGOPTIONS": f"-c pg_gpu.offload={mode}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as process:

        def run(statement):
            print(f"{statement}\\echo {END}", end="", file=process.stdin, flush=True)
            return "".join(itertools.takewhile(lambda line: line != END, process.stdout))

        yield run
    assert process.returncode == 0


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_prints_the_same_and_runs_where_recorded(cluster, database, session, check_places, case):
    script = list(statements(case.read_text()))
    with psql(cluster, database, "off") as run:
        expected = [run(statement) for statement in script]
    places = []
    take_place(session)
    with psql(cluster, database, "always") as run:
        for statement, printed in zip(script, expected, strict=True):
            assert run(statement) == printed, statement
            if (place := take_place(session)) != "native" or QUERY.match(statement):
                places.append(f"{place:6} | {' '.join(statement.split())[:70].rstrip()}")
    check_places(case.stem, places)
