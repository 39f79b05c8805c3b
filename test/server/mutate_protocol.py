#!/usr/bin/env python3
"""Shows that the tests fail when a rule of docs/cache.md is taken out.

    PG_CONFIG=path test/server/mutate_protocol.py [NAME ...] [MAKE_VARIABLE=VALUE ...]

pg_gpu must be installed in that server, which is left as it is: each weakened library is built in
a temporary folder, and the tests' clusters preload it from there.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
TESTS = [
    "test_cache_protocol.py",
    "test_cache_servers.py",
    "test_cache_loading.py",
    "test_other_extensions.py",
    "test_patches.py",
    "test_runaway.py",
]
TESTS_FAILED = 1


class Mutation(NamedTuple):
    file: str  # In a folder of src/postgres/cache.
    old: str
    new: str
    test: str  # Words in the name of a test that should notice.


# Each name begins with the number of its rule. Marking truncated pages is not here: it is a second
# line of defence, behind the deletes that emptied those pages and the inserts that fill them again.
MUTATIONS = {
    "1-no-database-in-key": Mutation(
        "table_supply.cpp",
        "key_(table_key(input.table))",
        "key_{table_key(input.table).tablespace, 0, table_key(input.table).file}",
        "one_template",
    ),
    "2-unlogged-cached": Mutation("table.cpp", "RelationNeedsWAL(table)", "true", "unlogged_for"),
    "3-writes-during-load-missed": Mutation(
        "wal_record.cpp", ", &segment.loading}", "}", "write_during"
    ),
    "3-dirty-cleared-at-publish": Mutation(
        "claim.cpp", "dirty.insert_all(unusable_pages)", "dirty = unusable_pages", "write_during"
    ),
    "3-dropped-entry-published": Mutation(
        "claim.cpp", " && entry->loading.number == version_", "", "entry_dropped"
    ),
    "3-position-past-page-header": Mutation(
        "follower.cpp", "return next - SizeOfXLogLongPHD", "return next", "page_boundary"
    ),
    "4-writer-publishes": Mutation(
        "load.cpp", "!TransactionIdIsValid(GetTopTransactionIdIfAny())", "true", "rolled_back"
    ),
    "5-own-writes-settled": Mutation(
        "page_reader.cpp", "TransactionIdIsCurrentTransactionId(xid)", "false", "without_keeping"
    ),
    "5-inserter-ignored": Mutation(
        "page_reader.cpp", "note(HeapTupleHeaderGetXmin(tuple));", "", "commits_after"
    ),
    "5-updater-ignored": Mutation(
        "page_reader.cpp", "note(updater_of(tuple));", "", "commits_after"
    ),
    "5-multixact-not-opened": Mutation(
        "page_reader.cpp", "HeapTupleHeaderGetUpdateXid", "HeapTupleHeaderGetRawXmax", "multixact"
    ),
    "5-hint-bits-trusted": Mutation(
        "page_reader.cpp",
        "note(HeapTupleHeaderGetXmin(tuple));",
        "if (!HeapTupleHeaderXminCommitted(tuple)) note(HeapTupleHeaderGetXmin(tuple));",
        "hint_bits",
    ),
    "5-locker-taken-for-updater": Mutation(
        "page_reader.cpp", " || HEAP_XMAX_IS_LOCKED_ONLY(flags)", "", "only_locked"
    ),
    "5-unsettled-under-pgbench": Mutation(
        "table_supply.cpp", "unusable.insert_all(rows.unsettled);", "", "under_writers"
    ),
    "6-first-block-only": Mutation(
        "wal_record.cpp", "id <= XLogRecMaxBlockId(record)", "id <= 0", "leaves_its_page"
    ),
    "6-page-images-ignored": Mutation(
        "wal_record.cpp", "info_of(record) == XLOG_FPI_FOR_HINT", "true", "logged_as_a_whole"
    ),
    "6-copy-ignored": Mutation(
        "wal_record.cpp", "last_heap2_cleanup = 0x30", "last_heap2_cleanup = 0x50", "copy_into"
    ),
    "7-deleted-files-kept": Mutation(
        "wal_record.cpp", "apply_transaction_end(record, directory);", "", "limits_of"
    ),
    "7-database-records-ignored": Mutation(
        "wal_record.cpp", "directory.drop_database(data_of<Oid>(record));", "", "comes_back"
    ),
    "8-lost-wal-skipped": Mutation(
        "follower.cpp", "directory->drop_all()", "start_following(*directory, target)", "lost_wal"
    ),
    "9-newer-writer-ignored": Mutation(
        "horizon.cpp", "newest_writer_ >= reader.xmax()", "false", "older_than_a_writer"
    ),
    "9-running-writer-ignored": Mutation(
        "horizon.cpp", "xid > newest_writer_", "true", "still_running"
    ),
    "9-standby-list-ignored": Mutation(
        "horizon.cpp", "snapshot->takenDuringRecovery", "false", "promotion"
    ),
    "9-no-epoch": Mutation(
        "horizon.cpp",
        "ReadNextFullTransactionId().value",
        "WideXid{ReadNextTransactionId()}",
        "wraparound",
    ),
    "9-every-reader-is-later": Mutation(
        "horizon.cpp", "reader.earliest_moment() >= loaded_at_", "true", "older_than_a_writer"
    ),
    "10-query-does-not-follow": Mutation(
        "supply.cpp", "follow_wal_for(bounds);", "{}", "under_writers"
    ),
    "10-flushed-wal-only": Mutation(
        "follower.cpp", "std::max(newest, group_end)", "0", "committed_change"
    ),
    "10-own-writes-not-flushed": Mutation("follower.cpp", "!sees_own_writes", "true", "own_writes"),
    "10-waits-for-whole-record": Mutation(
        "follower.cpp", "wal.looked_to = target;", "", "inside_a_record"
    ),
    "11-newer-pages-not-read": Mutation(
        "table_supply.cpp",
        "protocol::add_pages(plan->use.masked_pages, reply.masked_pages);",
        "",
        "patched_while_a_column",
    ),
    "11-renewed-snapshot-unchecked": Mutation(
        "table_supply.cpp",
        "!mask_changed_pages(plan)",
        "false",
        "between_a_loads_snapshots and True",
    ),
    "12-unread-records-skipped": Mutation(
        "claim.cpp", ".loaded_at = followed", ".loaded_at = end_of_wal()", "not_yet_flushed"
    ),
    "12-unsettled-pages-cleaned": Mutation(
        "patch.cpp", "contents, made.unsettled)", "contents, {})", "stays_dirty"
    ),
    "13-moment-not-sent": Mutation(
        "table_supply.cpp",
        "bounds.earliest_moment()",
        "protocol::end_of_time",
        "older_than_a_patch",
    ),
    "13-newer-pages-not-read": Mutation(
        "table_supply.cpp", "mask_newer_pages(opened.newer);", "", "older_than_a_patch"
    ),
    "13-own-transaction-finished": Mutation(
        "horizon.cpp", "(leaves_out_own ? 1 : 0)", "0", "too_new_for_a_snapshot"
    ),
}


class Builder:
    """Links the extension's objects, with one of them replaced."""

    def __init__(self, make_arguments: list[str], folder: Path) -> None:
        make = ["make", "-C", ROOT, "--silent", *make_arguments]
        subprocess.run([*make, "extension"], check=True, stdout=subprocess.DEVNULL)

        def words(variables: str) -> list[str]:
            command = [*make, f"--eval=words: ; @echo {variables}", "words"]
            return subprocess.check_output(command, text=True).split()

        self._compile = words("$(CXX) $(extension_flags) -w -O0")
        self._link = words("$(CXX) -shared $(LDFLAGS) -Wl,--version-script=$(exports)")
        self._objects = words("$(objects) $(shared_library)")
        self._folder = folder

    def build(self, mutation: Mutation | None) -> None:
        objects = self._objects
        if mutation:
            (path,) = (ROOT / "src/postgres/cache").rglob(mutation.file)
            source = path.read_text()
            if source.count(mutation.old) != 1:
                sys.exit(f"{mutation.file} does not hold exactly one '{mutation.old}'")
            mutant = self._folder / mutation.file
            mutant.write_text(source.replace(mutation.old, mutation.new))
            self._run([*self._compile, "-c", mutant, "-o", mutant.with_suffix(".o")])
            replaced = f"/cache/{path.parent.name}/{mutant.stem}.o"
            objects = [mutant.with_suffix(".o") if o.endswith(replaced) else o for o in objects]
        self._run([*self._link, *objects, "-o", self._folder / "pg_gpu.so"])

    def _run(self, command: list[str | Path]) -> None:
        subprocess.run(command, cwd=ROOT, check=True)


def run_tests(library_folder: Path, words: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pytest", "-x", "-k", words]
    return subprocess.run(
        [*command, *(ROOT / "test/server" / name for name in TESTS)],
        env={**os.environ, "PG_GPU_TEST_LIBRARY_PATH": f"{library_folder}:$libdir"},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )


def main(arguments: list[str]) -> int:
    names = [each for each in arguments if "=" not in each]
    if unknown := set(names) - set(MUTATIONS):
        sys.exit(f"unknown: {', '.join(unknown)}\nchoose from: {', '.join(MUTATIONS)}")
    chosen = {name: MUTATIONS[name] for name in names or MUTATIONS}
    with tempfile.TemporaryDirectory(prefix="pg_gpu.") as folder:
        Path(folder).chmod(0o755)  # The servers may run as another user.
        library_folder = Path(folder)
        builder = Builder([each for each in arguments if "=" in each], library_folder)
        builder.build(None)
        intact = run_tests(library_folder, " or ".join(m.test for m in chosen.values()))
        if intact.returncode != 0:
            sys.exit(f"{intact.stdout}the tests fail with every rule in place")
        missed = 0
        for name, mutation in chosen.items():
            builder.build(mutation)
            caught = run_tests(library_folder, mutation.test).returncode == TESTS_FAILED
            print(f"{'caught' if caught else 'MISSED'}  {name}", flush=True)
            missed += not caught
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
