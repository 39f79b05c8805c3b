"""Each script in test/cases prints the same with offloading as without."""

import subprocess
from pathlib import Path

import pytest

from offload import counting

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.sql"))

# These have only values that a device cannot hold.
NEVER_ON_A_DEVICE = {"02_numeric_unconstrained_digits", "03_numeric_beyond_128_bits"}


def printed(cluster, database, mode, case):
    """Results and errors, in the order in which psql prints them."""
    return subprocess.run(
        [cluster.bindir / "psql", "--no-psqlrc", "--set=VERBOSITY=terse", "--file", case],
        env={**cluster.environment(database), "PGOPTIONS": f"-c pg_gpu.offload={mode}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=True,
    ).stdout


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_prints_the_same(cluster, database, session, case):
    expected = printed(cluster, database, "off", case)
    with counting(session) as stats:
        actual = printed(cluster, database, "always", case)
    assert actual == expected
    assert (stats.device_runs == 0) == (case.stem in NEVER_ON_A_DEVICE)
