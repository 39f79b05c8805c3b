"""Made-up problems of constraint optimisation, for the benchmark and the tests."""

import itertools
import math
import random
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

Edges = list[tuple[int, int]]

DOMAIN = 5
DENSITY = 0.3
TIGHTNESS = 0.5
MOST_COST = 100


def random_graph(size: int, draw: random.Random) -> Edges:
    pairs = list(itertools.combinations(range(size), 2))
    return draw.sample(pairs, round(DENSITY * len(pairs)))


def scale_free_graph(size: int, draw: random.Random) -> Edges:
    """Each new variable meets two earlier ones, by how many each has met."""
    edges = [(0, 1)]
    for new in range(2, size):
        ends = [end for edge in edges for end in edge]
        first = draw.choice(ends)
        edges += [(first, new), (draw.choice([end for end in ends if end != first]), new)]
    return edges


def grid(side: int, _: random.Random) -> Edges:
    cells = range(side * side)
    across = [(cell, cell + 1) for cell in cells if (cell + 1) % side]
    return across + [(cell, cell + side) for cell in cells[:-side]]


FAMILIES: dict[str, Callable[[int, random.Random], Edges]] = {
    "random": random_graph,
    "scale-free": scale_free_graph,
    "grid": grid,
}


def as_wcsp(edges: Edges, draw: random.Random) -> str:
    """Half of each function is forbidden, but never one hidden assignment, so it is feasible."""
    count = max(map(max, edges)) + 1
    hidden = [draw.randrange(DOMAIN) for _ in range(count)]
    bound = MOST_COST * len(edges) + 1
    lines = [f"made {count} {DOMAIN} {len(edges)} {bound}", " ".join([str(DOMAIN)] * count)]
    for one, other in edges:
        pairs = list(itertools.product(range(DOMAIN), repeat=2))
        pairs.remove(kept := (hidden[one], hidden[other]))
        allowed = [kept, *draw.sample(pairs, int((1 - TIGHTNESS) * DOMAIN**2))]
        lines.append(f"2 {one} {other} {bound} {len(allowed)}")
        lines += [f"{a} {b} {draw.randint(0, MOST_COST)}" for a, b in allowed]
    return "\n".join(lines) + "\n"


def toulbar2_optimum(wcsp: str, seconds: int = 60) -> float | None:
    """Infinite if the problem is infeasible; None if toulbar2 has not finished by then."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "made.wcsp").write_text(wcsp)
        command = ["toulbar2", "made.wcsp", f"-timer={seconds}"]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if "\nNo solution" in printed.stdout:
        return math.inf
    found = re.search(r"^Optimum: (\d+)", printed.stdout, re.M)
    return int(found[1]) if found else None
