"""Random settings of the planner, and the statements that run a query under them."""

import re
from dataclasses import dataclass
from random import Random

from scratch import Connection

# Each setting, with the chance that it is changed and the values that it may then get.
SETTINGS: dict[str, tuple[float, list[object]]] = {
    "geqo_threshold": (0.5, [2, 2, 3, 4, 6]),
    "geqo_seed": (0.7, [n / 100 for n in range(101)]),
    "geqo_effort": (0.8, [1]),  # More only repeats the same trials.
    "join_collapse_limit": (0.4, [1, 2, 3, 20, 20]),
    "from_collapse_limit": (0.4, [1, 2, 3, 20, 20]),
    "enable_partitionwise_join": (0.5, ["on"]),
    "enable_partitionwise_aggregate": (0.5, ["on"]),
    "constraint_exclusion": (0.1, ["on", "off"]),
    "random_page_cost": (0.2, [0.1, 1, 100]),
    "work_mem": (0.3, ["64kB", "64kB", "256MB"]),
    "max_parallel_workers_per_gather": (0.2, [0, 1, 4]),
    "parallel_leader_participation": (0.1, ["off"]),
    "pg_gpu.eliminate_joins": (0.5, ["off", "always", "always"]),
}
# Only all together do they make plans for small tables parallel.
PARALLEL_COSTS = (
    "parallel_setup_cost",
    "parallel_tuple_cost",
    "min_parallel_table_scan_size",
    "min_parallel_index_scan_size",
)
# Every string, so that none is taken for the text between two others; and its cast.
LITERAL = re.compile(r"('[^']*'|\bNULL\b)(::\w+(?:\(4\)|\[\])?)?")


@dataclass(frozen=True)
class Planning:
    settings: dict[str, object]
    query: str
    arguments: list[str] | None = None  # If it is prepared.

    @property
    def preparation(self) -> list[str]:
        settings = [f"SET LOCAL {name} = '{value}'" for name, value in self.settings.items()]
        if self.arguments is None:
            return settings
        return [*settings, "DEALLOCATE ALL", f"PREPARE q AS {self.query}"]

    @property
    def statement(self) -> str:
        if self.arguments is None:
            return self.query
        return f"EXECUTE q({', '.join(self.arguments)})" if self.arguments else "EXECUTE q"

    def script(self) -> str:
        statements = ["BEGIN", *self.preparation, self.statement, "COMMIT"]
        return "\n".join(f"{statement};" for statement in statements)


def switches_of(session: Connection) -> dict[str, str]:
    """Every enable_* setting of the server, with the value that is not its default."""
    found = session.execute(
        """SELECT name, CASE boot_val WHEN 'on' THEN 'off' ELSE 'on' END FROM pg_settings
           WHERE starts_with(name, 'enable_') ORDER BY name COLLATE "C" """
    )
    return dict(found.fetchall())


def draw_planning(seed: str, switches: dict[str, str], time_zone: str, query: str) -> Planning:
    random = Random(seed)
    share = random.choice([0, 0.05, 0.15, 0.4])
    choices = {name: (share, [other]) for name, other in switches.items()} | SETTINGS
    settings: dict[str, object] = {"timezone": time_zone}
    for name, (chance, values) in choices.items():
        # Each on its own, so that a setting which one version lacks changes no other.
        own = Random(f"{seed} {name}")
        if own.random() < chance:
            settings[name] = own.choice(values)
    if random.random() < 0.2:
        settings |= dict.fromkeys(PARALLEL_COSTS, 0)
    if random.random() < 0.65:
        return Planning(settings, query)
    settings["plan_cache_mode"] = random.choice(["force_generic_plan"] * 3 + ["force_custom_plan"])
    return Planning(settings, *_with_parameters(random, query))


def _with_parameters(random: Random, query: str) -> tuple[str, list[str]]:
    """Equal constants get one parameter, since GROUP BY and DISTINCT match expressions."""
    constants = dict.fromkeys(each for each in LITERAL.findall(query) if each[1])
    chosen = [constant for constant in constants if random.random() < 0.7]
    parameters = {text + cast: f"${i}{cast}" for i, (text, cast) in enumerate(chosen, 1)}
    replaced = LITERAL.sub(lambda found: parameters.get(found[0], found[0]), query)
    return replaced, [text for text, _ in chosen]
