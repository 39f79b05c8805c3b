"""Checks that the source's folders include each other in one direction only, and stay small."""

import re
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

MOST_UNITS = 20
# The extension and the engine share only what lies beside them, and their messages.
APART = [("postgres", "engine"), ("postgres", "codegen"), ("postgres", "device")]


def faults_of(source: Path) -> list[str]:
    units: dict[Path, set[str]] = defaultdict(set)
    # For each folder, those that it includes, with one line that does so.
    uses: dict[Path, dict[Path, str]] = defaultdict(dict)
    for file in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        own = file.relative_to(source)
        units[own.parent].add(own.stem)
        for header in map(Path, re.findall(r'^#include "(.+)"', file.read_text(), re.M)):
            if (source / header).exists() and header.parent != own.parent:
                uses[own.parent][header.parent] = f"{own} includes {header}"

    faults = [
        f"{name} has {len(all_)} units" for name, all_ in units.items() if len(all_) > MOST_UNITS
    ]
    for user, used in uses.items():
        for folder, line in used.items():
            pair = (user.parts[0], folder.parts[0])
            if pair in APART or pair[::-1] in APART:
                faults.append(line)
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        lines = (uses[user][used] for used, user in pairwise(error.args[1]))
        faults.append("folders include each other: " + "; ".join(lines))
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(faults_of(Path(sys.argv[1]))) or 0)
