"""An assertion build, with pg_gpu under AddressSanitizer, sees what it is there to see."""

from pathlib import Path

import psycopg
import pytest

from crashes import faults_in
from offload import wait_until
from scratch import Cluster, output_of, pg_config, temporary_folder

pytestmark = pytest.mark.older_server

SOURCE = """
#include "postgres.h"
#include "fmgr.h"
#include "utils/memutils.h"
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(misuse);
Datum misuse(PG_FUNCTION_ARGS) {
  MemoryContext trial = AllocSetContextCreate(CurrentMemoryContext, "trial", ALLOCSET_SMALL_SIZES);
  int* numbers = MemoryContextAllocZero(trial, 3 * sizeof(int));
  MISUSE;
  PG_RETURN_INT32(numbers[2]);
}
"""


@pytest.fixture(autouse=True)
def only_there():
    if "libasan" not in output_of(["ldd", Path(pg_config("--bindir"), "postgres")]):
        pytest.skip("this is no assertion build")


def test_the_extension_is_instrumented():
    assert b"__asan_report_load" in Path(pg_config("--pkglibdir"), "pg_gpu.so").read_bytes()


@pytest.mark.parametrize(
    ("misuse", "report"),
    [
        ("MemoryContextDelete(trial)", "use-after-poison"),
        ("pfree(numbers)", "use-after-poison"),
        ("++numbers", "use-after-poison"),
        ("Assert(numbers[0])", "TRAP"),
    ],
)
def test_a_misuse_of_memory_is_reported(misuse, report):
    with temporary_folder() as folder, Cluster() as server, server.connect() as session:
        library = folder / "misuse.so"
        flags = ["-shared", "-fPIC", "-fsanitize=address", f"-I{pg_config('--includedir-server')}"]
        output_of(["cc", *flags, f"-DMISUSE={misuse}", "-o", library, "-xc", "-"], input=SOURCE)
        session.execute(f"CREATE FUNCTION misuse() RETURNS int LANGUAGE C AS '{library}'")
        assert faults_in(server.log()) == []
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT misuse()")
        assert report in wait_until(lambda: faults_in(server.log()), "the report")[0]
