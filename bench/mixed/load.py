"""Generates the tables."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driver.server import CORES
from scratch import Cluster

FOLDER = Path(__file__).parent
MEGABYTES_AT_SCALE_1 = 80
KEYS = {
    "order_lines": "district, order_number, line",
    "orders": "district, number",
    "stock": "warehouse, item",
    "customers": "district, number",
    "items": "id",
    "districts": "id",
    "warehouses": "id",
}

Sizes = dict[str, int]


def sizes_at(scale: float) -> Sizes:
    """The variables of the SQL files. Orders and customers are counted for each district."""
    warehouses = math.ceil(2 * scale)
    districts = 10 * warehouses
    orders = max(round(50_000 * scale / districts), 10)
    return {
        "warehouses": warehouses,
        "districts": districts,
        "orders": orders,
        "delivered": orders * 9 // 10,
        "customers": orders // 2,
        "items": 8 * orders,
    }


def load(cluster: Cluster, sizes: Sizes) -> None:
    def fill(part: int) -> None:
        variables = {**sizes, "part": part, "parts": CORES}
        assignments = "".join(f"\\set {name} {value}\n" for name, value in variables.items())
        cluster.psql(assignments + (FOLDER / "data.sql").read_text())

    def finish(table: str) -> None:
        cluster.psql(f"ALTER TABLE {table} ADD PRIMARY KEY ({KEYS[table]}); VACUUM ANALYZE {table}")

    cluster.psql((FOLDER / "schema.sql").read_text())
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(fill, range(CORES)))
        list(pool.map(finish, KEYS))
