"""Under `auto`, gpu.why_not and EXPLAIN say where a workload's next run goes, and why."""

import pytest

from events.workload import Events
from offload import counting, nodes, value
from tpch.workload import Tpch
from weblog.workload import Weblog

WORKLOADS = [(Tpch(), 0.03), (Events(), 0.1), (Weblog("weblog", "en-US-x-icu"), 0.03)]
WEIGHTS = "SELECT array_agg(nanoseconds) FROM gpu.cost_model"
MISSED = "SELECT missed_deadlines FROM gpu.stats"
COUNTED = "SELECT jsonb_object_keys(native_reasons) FROM gpu.statements"
MAY_RUN_ON_DEVICE = ("its native plan runs first", "some of its steps are cheaper natively")


def runs_where_told(session, query):
    """Returns whether a device ran, or None if the models were fitted anew meanwhile."""
    weights, missed = value(session, WEIGHTS), value(session, MISSED)
    session.execute("SELECT gpu.reset_statements()")
    with counting(session) as stats:
        told = [why for _, why in session.execute("SELECT * FROM gpu.why_not(%s)", [query])]
        [explained] = value(session, f"EXPLAIN (FORMAT JSON) {query}")
        session.execute(query)
    if value(session, WEIGHTS) != weights:
        return None
    shown = [node.get("Custom Plan Provider") for node in nodes(explained["Plan"])]
    if not told:
        assert all(shown), query
        assert stats.device_runs + value(session, MISSED) - missed == 1, query
    elif told[-1].startswith(MAY_RUN_ON_DEVICE):
        assert any(shown), (query, told)
    else:
        assert (any(shown), stats.device_runs) == (False, 0), (query, told)
        # A run of under 2 ms is not counted, and EXPLAIN gives no reason if it expects one.
        for (counted,) in session.execute(COUNTED):
            assert counted == explained.get("Native Reason", told[-1]), (query, told)
    return stats.device_runs > 0


@pytest.mark.parametrize(("workload", "scale"), WORKLOADS, ids=["tpch", "events", "weblog"])
def test_from_the_first_run_on(make_cluster, workload, scale):
    # No worker is left to cache a table between a question and the run.
    cluster = make_cluster({"max_worker_processes": 3, "pg_gpu.learn": "on"})
    workload.load(cluster, "postgres", scale, streams=2)
    workload.add_indexes(cluster, "postgres")
    queries = [workload.query(number, scale).text for number in workload.query_numbers]
    with cluster.connect() as session:
        places = [runs_where_told(session, query) for query in queries]
        session.execute(
            "SELECT gpu.prewarm(relid) FROM pg_stat_user_tables WHERE schemaname = 'public'"
        )
        places += [runs_where_told(session, query) for query in queries for _ in range(5)]
    assert {False, True} <= set(places)
    assert places.count(None) < len(places) / 2
