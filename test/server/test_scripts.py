"""What scripts/setup would install, with stand-ins for the package managers; and the metadata."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from scratch import give_to_server, server_user, temporary_folder

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("has_toolchain", [False, True])
def test_a_user_with_conda_builds_for_debians_server_with_debians_packages(has_toolchain):
    with temporary_folder() as folder:
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        if has_toolchain:
            give_to_server(folder / "toolchain")
        for program in "dpkg-query", "micromamba", "sudo":
            (folder / program).write_text(f'#!/bin/sh\necho {program} "$@" >>{folder}/calls\n')
            (folder / program).chmod(0o755)
        variables = {
            "PATH": f"{folder}:/usr/bin:/bin",
            "PG_CONFIG": "/usr/lib/postgresql/16/bin/pg_config",
            "PG_GPU_TOOLS": folder,
        }
        user = server_user()
        command = [folder / "scripts/setup", "--build-only"]
        subprocess.run(command, env=variables, cwd=folder, user=user and user.pw_uid, check=True)
        calls = (folder / "calls").read_text().splitlines()
        installed = " ".join(call for call in calls if "apt-get install" in call).split()
        assert {"g++", "postgresql-server-dev-16"} <= set(installed)
        assert [each for each in installed if each.startswith("postgresql-1")] == []
        assert not any(call.startswith("micromamba") for call in calls)
        assert not (folder / "venv").exists()
        assert "CXX" not in (folder / "build/toolchain.mk").read_text()


def test_the_metadata_names_this_version_and_files_that_exist():
    meta = json.loads((ROOT / "META.json").read_text())
    provided = meta["provides"]["pg_gpu"]
    assert provided["version"] == meta["version"]
    assert f"default_version = '{meta['version']}'" in (ROOT / "pg_gpu.control").read_text()
    assert all((ROOT / provided[key]).exists() for key in ("file", "docfile"))
