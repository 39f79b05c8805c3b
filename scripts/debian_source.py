"""Fetches PostgreSQL's source from Debian's source package."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scratch import ProgramError, output_of

# Each of Debian's releases has one major version.
OTHER_SUITES = ("stable", "testing", "oldstable", "oldoldstable", "unstable")


def unpack_source(version: str, folder: Path, part: str = "") -> None:
    """Unpacks that release or another of its major version, or only the folder `part` of it."""
    major = version.partition(".")[0]
    failure = f"apt offers no source of postgresql-{major} from Debian"
    for sources in _source_lists():
        with tempfile.TemporaryDirectory() as name:
            try:
                archive = _download(Path(name), sources, version)
            except ProgramError as error:
                failure += f"\n{error}"
                continue
            if archive:
                members = ["--wildcards", f"*/{part}"] if part else []
                options = ["--no-same-owner", f"--strip-components={1 + len(Path(part).parts)}"]
                output_of(["tar", "--extract", "--file", archive, *options, *members], cwd=folder)
                return
    raise ProgramError(failure)


def _source_lists() -> Iterator[set[str]]:
    """The system's own suites, and then each of the others from the same mirror."""

    def lines(suite: str, which: str) -> set[str]:
        command = ["apt-get", "indextargets", "--format", f"deb-src $(REPO_URI) {suite} main"]
        return set(output_of([*command, "Created-By: Packages", which]).splitlines())

    yield lines("$(RELEASE)", "Origin: Debian")
    for suite in OTHER_SUITES:
        yield lines(suite, "Label: Debian")


def _download(folder: Path, sources: set[str], version: str) -> Path | None:
    """With lists of its own, so that the system's apt needs no deb-src line and is left alone."""
    package = f"postgresql-{version.partition('.')[0]}"
    (folder / "sources.list").write_text("".join(f"{line}\n" for line in sorted(sources)))
    (folder / "lists" / "partial").mkdir(parents=True)
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "State::Lists": "lists",
    }
    private = [f"-oDir::{key}={folder / name}" for key, name in {**places, "Cache": ""}.items()]
    output_of(["apt-get", *private, "update"])
    described = output_of(["apt-cache", *private, "showsrc", "--only-source", package])
    offered = re.findall(r"^Version: (.*)", described, re.M)

    failure = None
    for release in sorted(offered, key=lambda each: not each.startswith(f"{version}-")):
        try:
            wanted = f"{package}={release}"
            output_of(["apt-get", *private, "source", "--download-only", wanted], cwd=folder)
            return next(folder.glob("*.orig.tar.*"))
        except ProgramError as error:
            failure = error
    if failure:
        raise failure
    return None
