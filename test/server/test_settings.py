"""Settings refuse bad values, and the views show each role what it may see."""

import psycopg
import pytest

import scratch
from offload import rows, value


@pytest.fixture
def guest(session, connect, database):
    """A session of a role with no privileges."""
    role = f"guest_of_{database}"
    session.execute(f"CREATE ROLE {role} LOGIN")
    return connect(role)


@pytest.mark.parametrize(
    ("name", "bad_values"),
    [
        ("offload", ["on", ""]),
        ("device", ["", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", "host:0"]),
        ("host_threads", ["-1", "1025"]),
        ("memory_limit", ["-1", "much"]),
        ("host_memory_limit", ["-1", "1s"]),
        ("kernel_cache", ["", "x" * 2000]),
        ("host_compiler", [""]),
        ("compile", ["on", ""]),
    ],
)
def test_bad_values_are_refused(session, name, bad_values):
    for bad in bad_values:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=f"pg_gpu.{name}"):
            session.execute(f"ALTER SYSTEM SET pg_gpu.{name} = '{bad}'")


def test_a_misspelt_setting_is_refused(session):
    with pytest.raises(psycopg.errors.InvalidName):
        session.execute("SET pg_gpu.ofload = always")


def test_the_servers_settings_reach_the_engine(make_cluster):
    limits = {"pg_gpu.host_threads": 1, "pg_gpu.memory_limit": "5GB"}
    cluster = make_cluster({"pg_gpu.device": "host", **limits})
    with cluster.connect() as session:
        device = session.execute("SELECT kind, threads, memory_allowed FROM gpu.devices")
        assert device.fetchall() == [("host", 1, 5 * 2**30)]


def test_any_role_sets_offloading_and_nothing_else(guest):
    guest.execute("SET pg_gpu.offload = always")
    assert value(guest, "SHOW pg_gpu.offload") == "always"
    with pytest.raises(psycopg.errors.CantChangeRuntimeParam):
        guest.execute("SET pg_gpu.device = host")


def test_paths_are_hidden_from_other_roles(guest):
    for name in ("kernel_cache", "host_compiler"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            guest.execute(f"SHOW pg_gpu.{name}")


def test_any_role_reads_the_views_and_changes_nothing(guest):
    assert len(rows(guest, "TABLE gpu.stats")) == 1
    assert value(guest, "SELECT memory_used <= memory_allowed FROM gpu.devices")
    assert rows(guest, "TABLE gpu.cache") == []
    for change in ("CREATE TABLE gpu.mine ()", "DROP VIEW gpu.stats"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            guest.execute(change)


def test_without_preloading_the_error_says_what_to_do():
    with scratch.Cluster() as cluster, cluster.connect() as session:
        for _ in range(2):
            with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refusal:
                session.execute("CREATE EXTENSION pg_gpu")
            assert "shared_preload_libraries" in refusal.value.diag.message_hint
