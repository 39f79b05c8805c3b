"""Fixtures for tests against real servers.

PG_CONFIG names a server with pg_gpu installed; PG_GPU_TEST_DEVICE is `host` (default) or `cuda`.
PG_GPU_TEST_KERNEL_CACHE names a folder in which compiled kernels outlive the run.
PG_GPU_TEST_COMPILE is pg_gpu.compile, and `off` by default.
PG_GPU_TEST_AS_SHIPPED=1 optimizes the host's kernels, which then do not mimic a GPU.
PG_GPU_TEST_OLDER_CONFIG names an older server with pg_gpu, to upgrade from.
PG_GPU_TEST_LIBRARY_PATH leads to another pg_gpu.so than the installed one.
"""

import itertools
import os
from contextlib import ExitStack, contextmanager

import pytest

import scratch
from crashes import faults_in

pytest.register_assert_rewrite("offload", "places")

database_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption(
        "--record-places", action="store_true", help="rewrite the files in test/places"
    )


def pytest_configure():
    scratch.isolate_process()


@pytest.fixture(scope="session")
def server_settings():
    with scratch.kernel_cache_for_tests() as kernel_cache:
        library_path = os.environ.get("PG_GPU_TEST_LIBRARY_PATH", "$libdir")
        yield {**scratch.settings_for_tests(kernel_cache), "dynamic_library_path": library_path}


def check_log(log):
    """Shows the server's log beside a failure, and fails if one of its processes crashed."""
    print(log[-8000:])
    if faults := faults_in(log):
        pytest.fail("\n".join(faults), pytrace=False)
    assert "terminating any other active server processes" not in log, "the server crashed"


@contextmanager
def running(cluster):
    with cluster:
        yield cluster
        check_log(cluster.log())


def install_extension(cluster):
    for database in ("postgres", "template1"):
        cluster.psql("CREATE EXTENSION pg_gpu", database)


@pytest.fixture(scope="session")
def cluster(server_settings):
    """The server that tests share. To restart or reconfigure one, use make_cluster."""
    with running(scratch.Cluster(server_settings)) as shared:
        install_extension(shared)
        shared.wait_for_engine()
        yield shared


@pytest.fixture
def make_cluster(server_settings):
    """make_cluster(settings) starts a server of the test's own; with primary=, a standby.

    Its database `postgres` has the extension, and its engine is up unless wait=False.
    """
    with ExitStack() as clusters:

        def make(settings=None, *, primary=None, wait=True):
            if primary:
                made = clusters.enter_context(running(primary.standby(settings)))
            else:
                own = scratch.Cluster({**server_settings, **(settings or {})})
                made = clusters.enter_context(running(own))
                install_extension(made)
            if wait:
                made.wait_for_engine()
            return made

        yield make


@pytest.fixture
def database(cluster):
    """The name of a new database with the extension, in the shared server."""
    name = f"test_{next(database_numbers)}"
    if not cluster.is_running():  # One test's crash need not fail all the later ones.
        cluster.start()
        cluster.wait_for_engine("template1")
    log_start = len(cluster.log())
    cluster.psql(f"CREATE DATABASE {name}")
    yield name
    check_log(cluster.log()[log_start:])
    cluster.psql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def connect(cluster, database):
    """connect() opens another session, in autocommit, to the test's database."""
    sessions = []

    def open_session(user=scratch.SUPERUSER):
        sessions.append(cluster.connect(database, user))
        return sessions[-1]

    yield open_session
    for opened in sessions:
        opened.close()


@pytest.fixture
def session(connect):
    return connect()


@pytest.fixture
def check_places(request, session):
    """check_places(name, lines) compares the lines with their record in test/places."""
    from places import assert_recorded  # Only now are its assertions rewritten.

    rewrite = request.config.option.record_places
    return lambda name, lines: assert_recorded(session, name, lines, rewrite)
