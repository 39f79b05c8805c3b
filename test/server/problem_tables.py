"""Helpers for the solver's tests, whose problem is the table u."""

import itertools
import random
import re
import shutil

import pytest

from solver.problems import FAMILIES, as_wcsp

needs_toulbar2 = pytest.mark.skipif(not shutil.which("toulbar2"), reason="toulbar2 is missing")


def store(session, rows, kind="bigint"):
    session.execute("DROP TABLE IF EXISTS u")
    session.execute(f"CREATE TABLE u (variables text[], assignment text[], utility {kind})")
    session.cursor().executemany("INSERT INTO u VALUES (%s, %s, %s)", rows)


def store_text(session, text, reader="wcsp"):
    session.execute("DROP TABLE IF EXISTS u")
    session.execute(f"CREATE TABLE u AS SELECT * FROM gpu.read_{reader}(%s)", [text])


def made_wcsp(family, size):
    draw = random.Random(size)
    return as_wcsp(FAMILIES[family](size, draw), draw)


def with_bound(wcsp, bound):
    return re.sub(r"\d+\n", f"{bound}\n", wcsp, count=1)


def total_of(rows, chosen, default=None):
    """None if it is forbidden."""
    found = {tuple(names): default for names, _, _ in rows}
    for names, values, utility in rows:
        if [chosen[name] for name in names] == values:
            found[tuple(names)] = utility
    return None if None in found.values() else sum(found.values())


def brute_force(rows, best, default=None):
    domains = {}
    for names, values, _ in rows:
        for name, each in zip(names, values, strict=True):
            domains.setdefault(name, set()).add(each)
    totals = [
        total_of(rows, dict(zip(domains, values, strict=True)), default)
        for values in itertools.product(*domains.values())
    ]
    return best((total for total in totals if total is not None), default=None)
