"""The command line of scripts/compare-outside."""

import argparse
from pathlib import Path

from driver.options import count
from outside.regress import compare_regress
from outside.sqlsmith import run_sqlsmith
from outside.toulbar2 import compare_instances
from scratch import run_as_command


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/compare-outside")
    suites = parser.add_subparsers(dest="suite", required=True)
    add = suites.add_parser("regress", help="PostgreSQL's regression suite").add_argument
    add("tests", nargs="*", help="run after test_setup, instead of the whole schedule")
    add("--output", type=Path, default=Path("build/outside"), help="(default: build/outside)")
    add = suites.add_parser("sqlsmith", help="random statements").add_argument
    add("--seconds", type=count, default=1800, help="(default: 1800)")
    add("--seed", type=int, default=0, help="of the tables and the statements (default: 0)")
    add = suites.add_parser("toulbar2", help="its optima of WCSP instances").add_argument
    add("files", nargs="+", type=Path)
    options = parser.parse_args()
    if options.suite == "regress":
        return compare_regress(options.tests, options.output)
    if options.suite == "toulbar2":
        return compare_instances(options.files)
    return run_sqlsmith(options.seconds, options.seed)


if __name__ == "__main__":
    run_as_command(main)
