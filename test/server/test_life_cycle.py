"""Copying, upgrading, sharding and removing a server. Standbys are in test_cache_servers.py."""

import os
import subprocess
from pathlib import Path

import pytest

from offload import assert_offloaded, assert_same_answer, rows, value
from scratch import Cluster, output_of, pg_config, server_user

TABLE = """CREATE TABLE numbers AS SELECT n, n % 7 AS kind FROM generate_series(1, 20000) n;
           ANALYZE numbers"""
QUERY = "SELECT kind, count(*), sum(n) FROM numbers GROUP BY kind"
PIN = "SELECT gpu.set_placement('numbers', 'pinned')"
PLACEMENTS = "SELECT relation::text, placement FROM gpu.placements"


def test_a_dump_restores_with_its_placements(cluster, session, database):
    session.execute(f"{TABLE}; {PIN}")
    cluster.psql("CREATE DATABASE restored TEMPLATE template0")
    cluster.psql(cluster.client("pg_dump", database=database), "restored")
    with cluster.connect("restored") as restored:
        assert rows(restored, PLACEMENTS) == [("numbers", "pinned")]
        assert_offloaded(restored, QUERY)
    cluster.psql("DROP DATABASE restored WITH (FORCE)")


def test_a_failover_to_a_machine_with_no_device_and_then_removal(make_cluster):
    primary = make_cluster()
    primary.psql(f"{TABLE}; {PIN}; SELECT gpu.prewarm('numbers')")
    heir = make_cluster({"pg_gpu.device": "cuda:99"}, primary=primary, wait=False)
    heir.pg_ctl("promote")
    with heir.connect() as session:
        session.execute("DELETE FROM numbers WHERE kind = 3")
        assert assert_same_answer(session, QUERY).device_runs == 0
        expected = sorted(rows(session, QUERY))
        session.execute("DROP EXTENSION pg_gpu; DROP SCHEMA IF EXISTS gpu")
    heir.restart({"shared_preload_libraries": ""})
    with heir.connect() as session:
        assert sorted(rows(session, QUERY)) == expected


def test_pg_upgrade_keeps_the_extension(server_settings):
    if not (older := os.environ.get("PG_GPU_TEST_OLDER_CONFIG")):
        pytest.skip("there is no older server")
    bindir = Path(output_of([older, "--bindir"]).strip())
    with Cluster(server_settings, bindir=bindir) as old, Cluster(server_settings) as new:
        old.psql(f"CREATE EXTENSION pg_gpu; {TABLE}; {PIN}")
        # Debian's 15.20 gives every column an option, pg_attver, that 18.6 refuses to restore.
        old.psql("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions IS NOT NULL")
        old.stop()
        new.stop()
        if has_checksums(new):
            new.run_as_server("pg_checksums", "--disable", "--no-sync", new.data)
        user = server_user()
        places = ["-b", bindir, "-d", old.data, "-D", new.data, "-s", new.socket_folder]
        command = [new.bindir / "pg_upgrade", *places, "--username=postgres", "--no-sync"]
        subprocess.run(command, cwd=new.folder, user=user and user.pw_uid, check=True)
        new.start()
        with new.connect() as session:
            assert rows(session, PLACEMENTS) == [("numbers", "pinned")]
            assert_offloaded(session, QUERY)


def has_checksums(cluster):
    control = output_of([cluster.bindir / "pg_controldata", cluster.data])
    return "checksum version: 1" in " ".join(control.split())


def test_each_foreign_partition_is_aggregated_on_its_own_device(make_cluster, session):
    session.execute(
        "CREATE EXTENSION postgres_fdw;"
        " CREATE TABLE numbers (n int, kind int) PARTITION BY HASH (kind)"
    )
    shards = [make_cluster({"pg_gpu.offload": "always"}) for _ in range(3)]
    for i, shard in enumerate(shards):
        shard.psql("CREATE TABLE part (n int, kind int)")
        session.execute(
            f"""CREATE SERVER s{i} FOREIGN DATA WRAPPER postgres_fdw OPTIONS
                    (host '{shard.socket_folder}', dbname 'postgres',
                     async_capable 'true', batch_size '999');
                CREATE USER MAPPING FOR postgres SERVER s{i} OPTIONS (user 'postgres');
                CREATE FOREIGN TABLE p{i} PARTITION OF numbers
                    FOR VALUES WITH (MODULUS 3, REMAINDER {i})
                    SERVER s{i} OPTIONS (table_name 'part')"""
        )
    session.execute(
        "INSERT INTO numbers SELECT n, n % 20 FROM generate_series(1, 20000) n; ANALYZE numbers"
    )
    session.execute("SET enable_partitionwise_aggregate = on")
    counts = "SELECT device_runs, fallbacks FROM gpu.stats"
    before = [int(shard.psql(counts).split("|")[0]) for shard in shards]
    assert sorted(session.execute(QUERY)) == [
        (k, 1000, sum(range(k or 20, 20001, 20))) for k in range(20)
    ]
    assert [shard.psql(counts) for shard in shards] == [f"{runs + 1}|0\n" for runs in before]


def test_citus_offloads_each_shard_on_its_worker(make_cluster):
    if not Path(pg_config("--sharedir"), "extension", "citus.control").exists():
        pytest.skip("Citus is not installed")
    settings = {"shared_preload_libraries": "citus,pg_gpu"}
    coordinator, worker = (
        make_cluster(settings),
        make_cluster({**settings, "pg_gpu.offload": "always"}),
    )
    for each in coordinator, worker:
        each.psql("CREATE EXTENSION citus")
    coordinator.psql(
        f"""SELECT citus_set_coordinator_host('{coordinator.socket_folder}', 5432);
            SELECT citus_add_node('{worker.socket_folder}', 5432); {TABLE}"""
    )
    with coordinator.connect() as session:
        expected = sorted(rows(session, QUERY))
        session.execute("SELECT create_distributed_table('numbers', 'n', shard_count => 4)")
        with worker.connect() as observer:
            before = value(observer, "SELECT device_runs FROM gpu.stats")
            assert sorted(rows(session, QUERY)) == expected
            assert value(observer, "SELECT device_runs FROM gpu.stats") == before + 4
