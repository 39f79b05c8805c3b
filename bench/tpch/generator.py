"""The tables, and the program that generates their rows."""

import re
import sys
from pathlib import Path

SCHEMA = Path(__file__).with_name("schema.sql").read_text()
TABLES = re.findall(r"create table (\w+)", SCHEMA)


def generator(file_format: str, scale: float, *options: str | Path) -> list[str | Path]:
    """The command line of tpchgen-cli, which pip puts beside the interpreter."""
    program = Path(sys.executable).with_name("tpchgen-cli")
    return [program, file_format, f"--scale-factor={scale}", "--quiet", *options]
