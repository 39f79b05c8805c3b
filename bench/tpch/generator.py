"""The tables, and the program that generates their rows."""

import re
import sys
from pathlib import Path

SCHEMA = Path(__file__).with_name("schema.sql").read_text()
TABLES = re.findall(r"create table (\w+)", SCHEMA)


def generator(file_format: str, scale: float, *options: str | Path) -> list[str | Path]:
    """The command line of tpcgen-cli, which pip puts beside the interpreter."""
    program = Path(sys.executable).with_name("tpcgen-cli")
    return [program, "tpch", file_format, f"--scale-factor={scale}", "--quiet", *options]
