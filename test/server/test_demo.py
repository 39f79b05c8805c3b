"""scripts/demo, on the server that is under test."""

import os
import re
import sys
from pathlib import Path

from scratch import output_of

DEMO = Path(__file__).parents[2] / "scripts/demo"


def test_the_demo_shows_a_first_run_and_a_repeat_under_default_settings():
    changed = "SELECT count(*) FROM pg_settings WHERE name ~ '^pg_gpu' AND source <> 'default'"
    counted = f"SELECT 'changed', ({changed}), 'device runs', device_runs FROM gpu.stats"
    printed = output_of(
        [DEMO, "--scale", "0.02", "--queries", "1,6", "--then", f'psql -XAtc "{counted}"'],
        env={**os.environ, "PG_GPU_PYTHON": sys.executable},
    )
    assert re.search(r"PostgreSQL ms +first run ms +speed-up +repeated ms", printed)
    listed = re.findall(r"^ +(Q\d)(?: +[\d.]+x?){5} +(\d+) of 10 +equal$", printed, re.M)
    assert [query for query, _ in listed] == ["Q1", "Q6"]
    offloaded = sum(int(runs) for _, runs in listed)
    assert f"changed|0|device runs|{offloaded}\n" in printed
