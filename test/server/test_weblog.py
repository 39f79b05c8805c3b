"""The web log at a small scale."""

import pytest

from offload import assert_offloaded, assert_wholly_offloaded
from weblog.workload import Weblog

WEBLOG = Weblog("weblog", "en-US-x-icu")
SCALE = 0.03


@pytest.fixture(scope="module")
def weblog(cluster):
    cluster.psql("CREATE DATABASE weblog")
    WEBLOG.load(cluster, "weblog", SCALE, streams=2)
    with cluster.connect("weblog") as session:
        yield session
    cluster.psql("DROP DATABASE weblog WITH (FORCE)")


@pytest.mark.parametrize("number", WEBLOG.query_numbers)
def test_a_device_gives_postgresqls_answer(weblog, number):
    query = WEBLOG.query(number, SCALE).text
    assert_offloaded(weblog, query, ordered=True)
    assert_wholly_offloaded(weblog, query)
