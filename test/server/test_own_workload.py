"""The benchmark driver takes a folder of the user's own tables and queries."""

import pytest

from driver.duckdb_data import load_duckdb, write_missing_files
from offload import assert_offloaded
from own.workload import Own


def test_a_folder_as_people_save_it_is_loaded_into_both_systems(make_cluster, tmp_path):
    (tmp_path / "create.sql").write_bytes(
        b"\xef\xbb\xbfCREATE TABLE site (n int PRIMARY KEY);\r\n"
        b"CREATE TABLE Hits (n int REFERENCES site, url text);\r\n"
    )
    (tmp_path / "queries.sql").write_bytes(
        b"-- Two.\r\nSELECT sum(n) FROM hits; -- All.\r\n\r\n  SELECT max(url) FROM hits"
    )
    (tmp_path / "Hits.TSV").write_bytes(b"1\ta\\tb\r\n2\t\\N\r\n")
    (tmp_path / "site.csv").write_text("1")
    earlier = Own(tmp_path)
    (tmp_path / "site.csv").write_text("1\n2")
    workload = Own(tmp_path)
    assert workload.folder_prefix != earlier.folder_prefix
    queries = [workload.query(number, 1).text for number in workload.query_numbers]
    assert queries == ["SELECT sum(n) FROM hits", "SELECT max(url) FROM hits"]

    cluster = make_cluster()
    cluster.psql("CREATE DATABASE own")
    workload.load(cluster, "own", 1, 1)
    write_missing_files(workload, tmp_path / "files", 1, cluster)
    duckdb = load_duckdb(workload, tmp_path / "files")
    with cluster.connect("own") as session:
        for query, answer in zip(queries, [3, "a\tb"], strict=True):
            assert_offloaded(session, query)
            assert (
                session.execute(query).fetchall() == duckdb.execute(query).fetchall() == [(answer,)]
            )


def test_what_a_folder_lacks_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"create\.sql"):
        Own(tmp_path)
    for name in "create.sql", "queries.sql":
        (tmp_path / name).write_text("SELECT 1")
    with pytest.raises(ValueError, match=r"TABLE\.csv"):
        Own(tmp_path)
    (tmp_path / "t.csv").touch()
    (tmp_path / "create.sql").write_text("CREATE TABLE t (id serial)")
    with pytest.raises(ValueError, match="--skip duckdb"):
        Own(tmp_path).check_for_duckdb()
