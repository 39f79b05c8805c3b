"""Fetches PostgreSQL's regression suite from Debian's source package, into the tools' folder."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from scratch import ProgramError, output_of, pg_config


def regression_suite() -> Path:
    """The folder of the suite, with the libraries that its tests load."""
    version = re.findall(r"[\d.]+", pg_config("--version"))[0]
    suite = Path(os.environ["PG_GPU_TOOLS"]) / f"regression-suite-{version}"
    if not suite.exists():
        with tempfile.TemporaryDirectory(dir=suite.parent) as name:
            archive = _download(Path(name), version)
            members = [
                "--no-same-owner",
                "--strip-components=3",
                "--wildcards",
                "*/src/test/regress",
            ]
            output_of(["tar", "--extract", "--file", archive, *members], cwd=name)
            _add_libraries(Path(name) / "regress", version.partition(".")[0])
            (Path(name) / "regress").rename(suite)
    return suite


def _download(folder: Path, version: str) -> Path:
    """With lists of its own, so that the system's apt needs no deb-src line and is left alone."""
    package = f"postgresql-{version.partition('.')[0]}"
    targets = ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main"]
    sources = output_of([*targets, "Created-By: Packages", "Origin: Debian"])
    (folder / "sources.list").write_text("\n".join(sorted(set(sources.splitlines()))) + "\n")
    (folder / "lists" / "partial").mkdir(parents=True)
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "State::Lists": "lists",
    }
    private = [f"-oDir::{key}={folder / name}" for key, name in {**places, "Cache": ""}.items()]
    output_of(["apt-get", *private, "update"])
    described = output_of(["apt-cache", *private, "showsrc", package])
    offered = re.findall(r"^Version: (.*)", described, re.M)

    # The server's own release is best, but both runs are compared only with each other.
    failure = f"apt offers no source of {package}"
    for release in sorted(offered, key=lambda each: not each.startswith(f"{version}-")):
        try:
            wanted = f"{package}={release}"
            output_of(["apt-get", *private, "source", "--download-only", wanted], cwd=folder)
            return next(folder.glob("*.orig.tar.*"))
        except ProgramError as error:
            failure = str(error)
    raise ProgramError(failure)


def _add_libraries(suite: Path, major: str) -> None:
    # A staged copy of a server has no headers of its own.
    headers = [pg_config("--includedir-server"), f"/usr/include/postgresql/{major}/server"]
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", *(f"-I{folder}" for folder in headers)]
    output_of(["cc", *flags, "regress.c", "-o", "regress.so"], cwd=suite)
    for library in "autoinc.so", "refint.so":
        shutil.copy(Path(pg_config("--pkglibdir")) / library, suite)
