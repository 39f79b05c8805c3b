"""The events workload at a small scale."""

import pytest

from driver.measure import time_in_psql
from events.workload import Events
from offload import assert_wholly_offloaded

EVENTS = Events()
SCALE = 0.1  # Every query's native plan touches thousands of rows at this scale.


@pytest.fixture(scope="module")
def events(cluster):
    cluster.psql("CREATE DATABASE events")
    EVENTS.load(cluster, "events", SCALE, streams=2)
    EVENTS.add_indexes(cluster, "events")
    yield "events"
    cluster.psql("DROP DATABASE events WITH (FORCE)")


@pytest.mark.parametrize("number", EVENTS.query_numbers)
def test_prints_what_postgres_prints(cluster, events, number):
    query = EVENTS.query(number, SCALE).text
    [native] = time_in_psql(cluster, events, query, 0, "off").runs
    assert native.printed.splitlines()[1], "an empty answer would prove little"
    # The first run may read the heap, the second reads the cache.
    for offloaded in time_in_psql(cluster, events, query, 1, "always").runs:
        assert offloaded.printed == native.printed
        assert offloaded.stats["device_runs"] > 0
        assert offloaded.stats["fallbacks"] == 0


@pytest.mark.parametrize("number", EVENTS.query_numbers)
def test_no_native_node_touches_many_rows(cluster, events, number):
    with cluster.connect(events) as session:
        assert_wholly_offloaded(session, EVENTS.query(number, SCALE).text)
