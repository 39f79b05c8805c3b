"""Statements whose native time no model can know, since constants or the client decide it."""

from pathlib import Path

from driver.server import create_once
from scratch import Cluster

DATABASE = "application"

_RUNNING_TOTAL = "SELECT id, sum(amount) OVER (ORDER BY id) FROM payments"
_LATEST = "SELECT id, reference FROM payments WHERE amount * shop > {} ORDER BY id DESC LIMIT 20"
_SPENT = (
    "SELECT sum(amount) FROM customers JOIN tickets ON customer = customers.id"
    " JOIN payments ON payments.id = payment WHERE name = 'customer {}'"
)
_ANCESTORS = " ".join(f"JOIN areas a{n + 1} ON a{n + 1}.id = a{n}.parent" for n in range(9))

SESSION_START = f"PREPARE ancestors AS SELECT count(*) FROM areas a0 {_ANCESTORS}"

# Each run puts a new word for WORD.
STATEMENTS = {
    "cursor": f"BEGIN; DECLARE c CURSOR FOR {_RUNNING_TOTAL}; FETCH 20 c; COMMIT",
    "into soon": "SELECT first_payment_over(100)",
    "into never": "SELECT first_payment_over(1e9)",
    "loop": "SELECT count_in_a_loop()",
    "top soon": _LATEST.format(100),
    "top never": _LATEST.format(10**9),
    "small key": _SPENT.format(500),
    "large key": _SPENT.format(1),
    "packed": "SELECT shop, count(body) FROM receipts GROUP BY shop",
    "serial": "BEGIN ISOLATION LEVEL SERIALIZABLE; EXECUTE ancestors; COMMIT",
    "search": "SELECT count(*) FROM payments WHERE reference ILIKE '%WORD%'",
}


def load(cluster: Cluster) -> None:
    """Unless the cluster has it."""
    script = Path(__file__).with_suffix(".sql").read_text()
    create_once(cluster, DATABASE, lambda name: cluster.psql(script, name))
