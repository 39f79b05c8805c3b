"""Scratch PostgreSQL clusters, for the tests, the benchmark and the demo.

A cluster listens only on a socket in a private folder and ignores the PG* variables, so it never
meets a cluster of the user's. PostgreSQL refuses to run as root, so root runs it as `nobody`.
"""

from __future__ import annotations

import atexit
import functools
import os
import pwd
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import psycopg

Settings = Mapping[str, object]
Connection = psycopg.Connection[tuple[Any, ...]]

SUPERUSER = "postgres"
PORT = "5432"  # Only names the socket.


class ProgramError(RuntimeError):
    """A program failed; the message holds what it printed."""


def isolate_process() -> None:
    """Forgets libpq's variables, and makes a request to terminate clean up as Ctrl-C does."""
    for name in list(os.environ):
        if name.startswith("PG") and not name.startswith("PG_"):
            del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)


def run_as_command(main: Callable[[], bool]) -> NoReturn:
    """Exits with 0 if `main` returns True, and turns the usual failures into one line."""
    isolate_process()
    try:
        sys.exit(0 if main() else 1)
    except (ProgramError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def output_of(command: list[str | Path], **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        raise ProgramError(f"{Path(command[0]).name} failed:\n{done.stdout[-2000:]}{done.stderr}")
    return str(done.stdout)


def pg_config(option: str) -> str:
    return output_of([os.environ.get("PG_CONFIG", "pg_config"), option]).strip()


def server_user() -> pwd.struct_passwd | None:
    """The user to switch to, or None to stay who we are."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def set_limit(pid: int, which: int, most: int) -> None:
    """Sets a soft limit of one of the server's processes, as its user, which takes no privilege."""
    if (child := os.fork()) == 0:
        if user := server_user():
            os.setgid(user.pw_gid)
            os.setuid(user.pw_uid)
        hard = resource.prlimit(pid, which)[1]
        soft = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.prlimit(pid, which, (soft, hard))
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def give_to_server(folder: Path) -> Path:
    """Makes a folder, if need be, that only the server's user can enter."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if user := server_user():
        os.chown(folder, user.pw_uid, user.pw_gid)
    return folder


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pg_gpu.") as name:
        yield give_to_server(Path(name))


@contextmanager
def kernel_cache_for_tests() -> Iterator[Path]:
    with temporary_folder() as folder:
        yield Path(os.environ.get("PG_GPU_TEST_KERNEL_CACHE", folder))


def settings_for_tests(kernel_cache: Path, variables: Mapping[str, str] = os.environ) -> Settings:
    is_as_shipped = bool(variables.get("PG_GPU_TEST_AS_SHIPPED"))
    return {
        "shared_preload_libraries": "pg_gpu",
        "pg_gpu.device": variables.get("PG_GPU_TEST_DEVICE", "host"),
        "pg_gpu.kernel_cache": give_to_server(kernel_cache),
        "pg_gpu.compile": variables.get("PG_GPU_TEST_COMPILE", "off"),
        "pg_gpu.host_optimize": "on" if is_as_shipped else "off",
        "pg_gpu.host_mimic_gpu": "off" if is_as_shipped else "on",
        "pg_gpu.piece_size": variables.get("PG_GPU_TEST_PIECE_SIZE", "0"),
        "pg_gpu.use_host": variables.get("PG_GPU_TEST_USE_HOST", "off"),
        "pg_gpu.upkeep_share": 0,
        "pg_gpu.learn": "off",
        "autovacuum": "off",
        "restart_after_crash": "off",
        "statement_timeout": "5min",
    }


class Cluster:
    """A server that runs for the length of a `with` block.

    Its files go to a temporary folder, or to `folder`, which is kept and used again.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        folder: Path | None = None,
        locale: str = "C.UTF-8",
        bindir: Path | None = None,
        primary: Cluster | None = None,
    ) -> None:
        self.bindir = bindir or Path(pg_config("--bindir"))
        self.settings = dict(settings or {})
        self._kept_folder = folder
        self._locale = locale
        self._primary = primary

    def __enter__(self) -> Cluster:
        with ExitStack() as cleanup:
            self.socket_folder = cleanup.enter_context(temporary_folder())
            self.folder = give_to_server((self._kept_folder or self.socket_folder).resolve())
            self.data = self.folder / "data"
            self.log_file = self.folder / "server.log"
            if not self.data.exists():
                self._create()
            elif self.is_running():
                raise ProgramError(f"a server is already running in {self.data}")
            # Only a cluster that is kept needs its last checkpoint.
            cleanup.callback(self.stop, "fast" if self._kept_folder else "immediate")
            self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        self._write_settings()
        try:
            self.pg_ctl("start", "--log", self.log_file)
        except ProgramError as error:
            raise ProgramError(f"{error}\n{self.log()[-4000:]}") from None

    def stop(self, mode: str = "fast") -> None:
        if self.is_running():
            self.pg_ctl("stop", "--mode", mode)

    def restart(self, settings: Settings | None = None, mode: str = "fast") -> None:
        """Restarts with some settings changed; the mode `immediate` goes through crash recovery."""
        self.stop(mode)
        self.settings.update(settings or {})
        self.start()

    def is_running(self) -> bool:
        try:
            self.pg_ctl("status")
        except ProgramError:
            return False
        return True

    def standby(self, settings: Settings | None = None) -> Cluster:
        """A streaming hot standby of this cluster, to be entered in its turn."""
        return Cluster({**self.settings, **(settings or {})}, bindir=self.bindir, primary=self)

    def wait_for_engine(self, database: str = "postgres") -> None:
        deadline = time.monotonic() + 60
        while not self.psql("SELECT engine_pid FROM gpu.devices", database).strip():
            if time.monotonic() > deadline:
                raise ProgramError(f"the engine did not start:\n{self.log()[-2000:]}")
            time.sleep(0.05)

    def worker_pid(self, name: str) -> int | None:
        """The postmaster's child that has these words in its title."""
        postmaster = (self.data / "postmaster.pid").read_text().split()[0]
        for child in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split():
            with suppress(FileNotFoundError, ProcessLookupError):
                if name in Path(f"/proc/{child}/cmdline").read_text():
                    return int(child)
        return None

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def environment(self, database: str = "postgres") -> dict[str, str]:
        """Variables under which any client of libpq reaches this cluster."""
        target = {"PGHOST": str(self.socket_folder), "PGPORT": PORT, "PGUSER": SUPERUSER}
        programs = {"PATH": f"{self.bindir}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
        return {**os.environ, **target, **programs, "LANGUAGE": "", "PGDATABASE": database}

    def connect(self, database: str = "postgres", user: str = SUPERUSER) -> Connection:
        """A session in autocommit that prepares nothing of its own accord."""
        return psycopg.connect(
            host=str(self.socket_folder),
            port=PORT,
            user=user,
            dbname=database,
            autocommit=True,
            prepare_threshold=None,
        )

    def client(
        self, program: str, *arguments: str | Path, database: str = "postgres", stdin: str = ""
    ) -> str:
        """Runs psql, pgbench or another client to its end, and returns its output."""
        command = [self.bindir / program, *arguments]
        return output_of(command, input=stdin, env=self.environment(database))

    def psql(self, script: str, database: str = "postgres") -> str:
        """What psql prints for a script, unaligned and without headers. An error raises."""
        options = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        return self.client("psql", *options, database=database, stdin=script)

    @contextmanager
    def background(
        self, program: str, *arguments: str | Path, database: str = "postgres"
    ) -> Iterator[subprocess.Popen[str]]:
        """Runs a client, such as pgbench, no longer than the block lasts."""
        with subprocess.Popen(
            [self.bindir / program, *arguments],
            env=self.environment(database),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def pg_ctl(self, *arguments: str | Path) -> None:
        self.run_as_server("pg_ctl", "--pgdata", self.data, "--timeout=600", *arguments)

    def _create(self) -> None:
        # Made under another name, so that an interrupted attempt is not taken for a cluster.
        unfinished = self.folder / "data.new"
        shutil.rmtree(unfinished, ignore_errors=True)
        if self._primary:
            target: list[str | Path] = ["--pgdata", unfinished, "--no-sync", "-U", SUPERUSER]
            source: list[str | Path] = ["--host", self._primary.socket_folder, "--port", PORT]
            self.run_as_server("pg_basebackup", *target, *source, "-R", "--checkpoint=fast")
        else:
            output_of(["cp", "--archive", _new_data(self.bindir, self._locale), unfinished])
        unfinished.rename(self.data)

    def _write_settings(self) -> None:
        settings = {
            "fsync": "off",
            **self.settings,
            "listen_addresses": "",
            "port": PORT,
            "unix_socket_directories": self.socket_folder,
        }
        path = self.data / "scratch.conf"
        path.write_text("".join(f"{name} = {_quoted(value)}\n" for name, value in settings.items()))
        path.chmod(0o644)

    def run_as_server(self, program: str, *arguments: str | Path) -> None:
        _run_as_server([self.bindir / program, *arguments], self.folder)


def _run_as_server(command: list[str | Path], home: Path) -> None:
    user = server_user()
    switch = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
    output_of(command, cwd="/", env={**os.environ, "HOME": str(home)}, **switch)


@functools.cache
def _new_data(bindir: Path, locale: str) -> Path:
    """A data directory to copy, which is far quicker than initdb, above all with assertions."""
    folder = give_to_server(Path(tempfile.mkdtemp(prefix="pg_gpu.")))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    options = ["--no-sync", f"--username={SUPERUSER}", "--auth=trust", "--encoding=UTF8"]
    _run_as_server([bindir / "initdb", *options, f"--locale={locale}", folder / "data"], folder)
    with (folder / "data/postgresql.conf").open("a") as configuration:
        configuration.write("include 'scratch.conf'\n")
    return folder / "data"


def _quoted(value: object) -> str:
    return "'" + str(value).replace("\\", "\\\\").replace("'", "''") + "'"
