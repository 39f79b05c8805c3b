"""Fetches PostgreSQL's regression suite from Debian's source package, into the tools' folder."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from debian_source import unpack_source
from scratch import output_of, pg_config


def regression_suite() -> Path:
    """The folder of the suite, with the libraries that its tests load."""
    version = re.findall(r"[\d.]+", pg_config("--version"))[0]
    suite = Path(os.environ["PG_GPU_TOOLS"]) / f"regression-suite-{version}"
    if not suite.exists():
        with tempfile.TemporaryDirectory(dir=suite.parent) as name:
            draft = Path(name, "regress")
            draft.mkdir()
            # Another minor version will do, since both runs are compared only with each other.
            unpack_source(version, draft, "src/test/regress")
            _add_libraries(draft)
            draft.rename(suite)
    return suite


def _add_libraries(suite: Path) -> None:
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{pg_config('--includedir-server')}"]
    # As in the Makefile, for conda-forge's headers.
    for folder in pg_config("--includedir"), Path(__file__).parents[2] / "src/postgres/compat":
        flags += ["-idirafter", str(folder)]
    output_of(["cc", *flags, "regress.c", "-o", "regress.so"], cwd=suite)
    for library in "autoinc.so", "refint.so":
        shutil.copy(Path(pg_config("--pkglibdir")) / library, suite)
