"""The tables, the queries and the data generator."""

import re
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
SCHEMA = (FOLDER / "schema.sql").read_text()
QUERY_NUMBERS = range(1, 23)
TABLES = re.findall(r"create table (\w+)", SCHEMA)


def query_text(number: int, scale: float) -> str:
    text = (FOLDER / "queries" / f"q{number:02}.sql").read_text().strip().removesuffix(";")
    return text.replace("0.0001", f"{0.0001 / scale:.10f}") if number == 11 else text


def generator(file_format: str, scale: float, *options: str | Path) -> list[str | Path]:
    """The command line of tpchgen-cli, which pip puts beside the interpreter."""
    program = Path(sys.executable).with_name("tpchgen-cli")
    return [program, file_format, f"--scale-factor={scale}", "--quiet", *options]
