"""What scripts/compare-outside leaves out of its comparison, and how crashes are noticed."""

import os
import signal

from crashes import CrashWatch
from offload import wait_for_engine, wait_until
from outside.printed import essence


def table(header, *rows):
    return "\n".join(
        [f" {header}", "-----", *(f" {row}" for row in rows), f"({len(rows)} rows)", ""]
    )


def test_plans_and_the_order_of_rows_do_not_count():
    assert essence(table("QUERY PLAN", "Seq Scan")) == essence(table("QUERY PLAN", "Gpu", "Scan"))
    assert essence(table("a", 1, 2)) == essence(table("a", 2, 1))


def test_values_and_errors_count():
    assert essence(table("a", 1, 2)) != essence(table("a", 1, 3))
    assert essence(table("a", 1) + table("a", 2)) != essence(table("a", 2) + table("a", 1))
    assert essence(table("QUERY PLAN", "Seq Scan")) != essence("ERROR:  no plan\n")


def test_the_engines_death_is_noticed_once(make_cluster):
    cluster = make_cluster()
    watch = CrashWatch(cluster)
    assert watch.new_crashes() == []
    with cluster.connect() as session:
        os.kill(wait_for_engine(session), signal.SIGKILL)
    [crash] = wait_until(watch.new_crashes, "the log's line")
    assert "engine stopped" in crash
    assert watch.new_crashes() == []
