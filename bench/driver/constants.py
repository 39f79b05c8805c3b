"""Times the queries with constants that the server has not seen, beside their own."""

import re
from datetime import date, timedelta

from driver.measure import first_error, run_in_psql
from scratch import Cluster, ProgramError

# Smaller numbers are mostly months, positions and the like, which have no neighbours to spare.
CONSTANT = re.compile(r"'(\d{4}-\d\d-\d\d)'|'[^']*'|(?<![\w.])(\d{4,})(?![\w.])")


def shifted(query: str, step: int) -> str:
    """With each date and each whole number of four or more digits moved by so much."""

    def moved(found: re.Match[str]) -> str:
        if found[1]:
            return f"'{date.fromisoformat(found[1]) + timedelta(days=step)}'"
        return str(int(found[2]) + step) if found[2] else found[0]

    return CONSTANT.sub(moved, query)


def time_other_constants(
    cluster: Cluster, database: str, queries: list[str], settings: dict[str, str]
) -> dict[str, float]:
    """Totals over the queries that have such constants; each is the mean of two runs."""
    varied = [query for query in queries if shifted(query, 1) != query]
    own_ms = other_ms = 0.0
    for query in varied:
        # A session has kept a statement's plans by its third run.
        texts = [query, query, query, shifted(query, 1), query, shifted(query, -1)]
        runs = run_in_psql(cluster, database, texts, settings)
        if error := first_error(runs):
            raise ProgramError(error)
        own_ms += (runs[2].ms + runs[4].ms) / 2
        other_ms += (runs[3].ms + runs[5].ms) / 2
    return {"queries": len(varied), "own_ms": round(own_ms, 1), "other_ms": round(other_ms, 1)}
