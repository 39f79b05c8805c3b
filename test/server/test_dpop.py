"""The distributed solver, over three servers."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from offload import value, wait_until
from problem_tables import made_wcsp, with_bound

SOLVE = "SELECT * FROM gpu.dpop(ARRAY['a0', 'a1', 'a2'], 'own', minimize => true)"


@pytest.fixture
def agents(make_cluster, session):
    session.execute("CREATE EXTENSION dblink")
    clusters = [make_cluster() for _ in range(3)]
    for number, cluster in enumerate(clusters):
        session.execute(
            f"CREATE SERVER a{number} FOREIGN DATA WRAPPER dblink_fdw"
            f" OPTIONS (host '{cluster.socket_folder}', dbname 'postgres');"
            f"CREATE USER MAPPING FOR postgres SERVER a{number} OPTIONS (user 'postgres')"
        )
    return clusters


def share_out(session, agents, family, size, owner, bound=None):
    wcsp = made_wcsp(family, size)
    wcsp = with_bound(wcsp, bound) if bound else wcsp
    for number, cluster in enumerate([*agents, None]):
        target = cluster.connect() if cluster else session
        target.execute("DROP TABLE IF EXISTS own CASCADE")
        chosen = f"{owner} = {number}" if cluster else "true"
        target.execute(
            f"CREATE TABLE own AS SELECT * FROM gpu.read_wcsp(%s) WHERE {chosen}", [wcsp]
        )
        if cluster:
            target.close()


def test_an_upper_bound_is_on_the_total_of_all_agents(session, agents):
    is_bound = "assignment = '{total,<}'"
    # The bound is with an agent of the tree, and then with one that shares no variable.
    for owner in (
        "variables[1]::int / 9",
        f"CASE WHEN {is_bound} THEN 2 ELSE variables[1]::int / 13 END",
    ):
        share_out(session, agents, "grid", 5, owner)
        optimum = value(session, "SELECT min(total) FROM gpu.optimize('own', true)")
        share_out(session, agents, "grid", 5, owner, optimum + 1)
        assert {total for _, _, total in session.execute(SOLVE)} == {optimum}
        with pytest.raises(psycopg.DataError, match="use minimize => true"):
            session.execute(SOLVE.replace("true", "false"))
        share_out(session, agents, "grid", 5, owner, optimum)
        with pytest.raises(psycopg.DataError, match=f"infeasible.* upper bound {optimum}"):
            session.execute(SOLVE)

    # An agent's own total may pass the bound, since another's may be negative.
    for agent, row in zip(
        agents, ("'{x}', '{0}', 7", "'{x}', '{0}', -3", "'{}', '{}', 0"), strict=True
    ):
        agent.psql(f"TRUNCATE own; INSERT INTO own VALUES ({row}), ('{{y}}', '{{total,<}}', 5)")
    assert session.execute(SOLVE).fetchall() == [("x", "0", 4)]
    agents[1].psql("UPDATE own SET utility = 4 WHERE utility = 5")
    with pytest.raises(psycopg.DataError, match=r"infeasible.* upper bound 4"):
        session.execute(SOLVE)


def test_three_servers_find_the_optimum_and_one_fails_midway(session, agents):
    for family, size, owner in (
        ("grid", 5, "variables[1]::int / 9"),
        ("scale-free", 9, "mod(variables[2]::int, 3)"),
        ("grid", 3, "1"),
    ):
        share_out(session, agents, family, size, owner)
        found = session.execute(SOLVE).fetchall()
        central = session.execute("SELECT * FROM gpu.optimize('own', true)").fetchall()
        assert [(name, total) for name, _, total in found] == [
            (name, total) for name, _, total in central
        ]
        chosen = {name: each for name, each, _ in found}
        used = [
            utility
            for names, values, utility in session.execute("TABLE own")
            if [chosen[name] for name in names] == values
        ]
        assert (sum(used), len(used)) == (
            found[0][2],
            value(session, "SELECT count(DISTINCT variables) FROM own"),
        )
    assert all(int(agent.psql("SELECT device_runs FROM gpu.stats")) >= 4 for agent in agents)

    # Its second reading of the problem, for the UTIL table, never ends.
    share_out(session, agents, "grid", 5, "variables[1]::int / 9")
    agents[2].psql(
        """ALTER TABLE own RENAME TO stored;
           CREATE VIEW own AS SELECT * FROM stored
           WHERE (SELECT pg_sleep(CASE WHEN current_query() ~ 'dpop_util' THEN 600 ELSE 0 END))
                 IS NOT NULL"""
    )
    asleep = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    for end, message in (
        (session.cancel, "canceling"),
        (lambda: agents[2].stop("immediate"), '"a2" failed'),
    ):
        wait_until(lambda: not agents[2].psql(asleep), "an idle agent")
        with ThreadPoolExecutor() as pool:
            solving = pool.submit(session.execute, SOLVE)
            wait_until(lambda: agents[2].psql(asleep), "the UTIL phase")
            end()
            with pytest.raises(psycopg.Error, match=message):
                solving.result()
        assert value(session, "SELECT dblink_get_connections()") is None
    with pytest.raises(psycopg.Error, match='"a2" failed'):
        session.execute(SOLVE)
    assert (
        agents[0].psql("SELECT count(*) FROM pg_stat_activity WHERE state ~ 'in transaction'")
        == "0\n"
    )
