"""clang-tidy. Nearly all its time goes to libraries' headers, so it reads many sources as one."""

import re
import shlex
from collections import defaultdict
from functools import partial
from pathlib import Path

from checks.job import Job, Outcome, execute
from checks.linters import cxx_files
from scratch import output_of


def tidy_jobs(binaries: Path, folder: Path) -> list[Job]:
    batches = defaultdict(list)
    for file in cxx_files(".cpp"):
        batches[file.parent].append(file)
    cuda_sources = batches.pop(Path("cuda"))
    extension_flags = [
        "--",
        *shlex.split(output_of(["make", "--silent", "print-flags", "TESTS=1"])),
    ]
    cmake_flags = ["-p", str(binaries)]

    def job(name: object, files: list[Path], flags: list[str]) -> Job:
        return Job(f"clang-tidy {name}", partial(_tidy, files, flags))

    jobs = []
    cache = (binaries / "CMakeCache.txt").read_text()
    if nvcc := re.search(r"^CMAKE_CUDA_COMPILER:\w+=(/.*)$", cache, re.M):
        flags = _cuda_flags(Path(nvcc[1]).resolve().parent.parent, folder)
        jobs.append(job("cuda/*.cu", cxx_files(".cu"), flags))
        jobs.append(job("cuda/kernels", [Path("cuda/kernels/run.h")], flags))
        jobs.append(job("cuda", cuda_sources, cmake_flags))
    for name, files in sorted(batches.items(), key=lambda batch: -len(batch[1])):
        in_extension = name.is_relative_to("src/postgres") or name == Path("test/extension")
        jobs.append(job(name, files, extension_flags if in_extension else cmake_flags))
    host_flags = ["--", "-xc++", "-std=c++20", "-Isrc"]
    return [*jobs, job("src/kernels/host", [Path("src/kernels/host/run.h")], host_flags)]


def _cuda_flags(toolkit: Path, folder: Path) -> list[str]:
    # clang 19 includes this header, which CUDA 13 no longer has; and it lacks this function.
    streaming_load = "template <typename T> __device__ T __ldcs(const T* source);"
    (folder / "texture_fetch_functions.h").write_text(streaming_load)
    language = ["-xcuda", "--cuda-host-only", f"--cuda-path={toolkit}", "-std=c++20"]
    includes = ["-Isrc", "-Icuda", f"-isystem{toolkit}/include/cccl", f"-idirafter{folder}"]
    return ["--", *language, *includes]


def _tidy(files: list[Path], flags: list[str]) -> Outcome:
    """Halves the batch if two of its files give one name to different things."""
    *others, last = files
    includes = [f"--extra-arg=-include{file.resolve()}" for file in others]
    outcome = execute(
        ["nice", "clang-tidy-19", "--quiet", "--extra-arg=-w", *includes, last, *flags]
    )
    if others and "[clang-diagnostic-error]" in outcome.output:
        halves = [_tidy(files[start::2], flags) for start in (0, 1)]
        failed = max(half.failed for half in halves)
        return Outcome("".join(half.output for half in halves), 1 - failed, failed)
    return outcome
