"""A server in a cgroup, with group access to its files, or on hardened mounts."""

import os
import stat
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from offload import (
    assert_offloaded,
    assert_same_answer,
    rows,
    value,
    wait_for_engine,
    wait_until,
)
from scratch import give_to_server, temporary_folder

MB = 2**20
TABLE = """CREATE TABLE numbers AS
           SELECT n, n % 7 AS kind FROM generate_series(1, 100000) AS n; ANALYZE numbers"""
QUERY = "SELECT kind, count(*), sum(n) FROM numbers GROUP BY kind"
ON_HOST = {"pg_gpu.device": "host", "pg_gpu.host_mimic_gpu": "off"}
LIMITS = "SELECT memory_allowed, cache_allowed / 3 * 4 FROM gpu.devices"


def self_test(session, part):
    query = "SELECT ok, detail FROM gpu.self_test() WHERE part = %s"
    return session.execute(query, [part]).fetchone()


class Cgroup:
    """One below this process's own. Only version 1 lets a group with processes have such."""

    def __init__(self, controller, limits):
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        own = [group for _, names, group in lines if controller in names.split(",")]
        if not own or not os.access(f"/sys/fs/cgroup/{controller}{own[0]}", os.W_OK):
            pytest.skip(f"no {controller} cgroup can be made")
        self._parent = f"/sys/fs/cgroup/{controller}{own[0]}"
        self.folder = Path(tempfile.mkdtemp(prefix="pg_gpu.", dir=self._parent))
        self.folder.chmod(0o755)
        for name, limit in limits.items():
            (self.folder / name).write_text(str(limit))

    @contextmanager
    def entered(self):
        """What is started in the block stays in the group."""
        (self.folder / "cgroup.procs").write_text("0")
        try:
            yield
        finally:
            Path(self._parent, "cgroup.procs").write_text("0")

    def bytes_used(self):
        lines = (line.split() for line in (self.folder / "memory.stat").read_text().splitlines())
        return sum(int(size) for name, size in lines if name in ("rss", "shmem"))

    def remove(self):
        wait_until(lambda: not (self.folder / "cgroup.procs").read_text(), "an empty cgroup")
        self.folder.rmdir()


@pytest.fixture
def make_cgroup():
    """A test names this before make_cluster, so that its servers end first."""
    made = []

    def make(controller, limits):
        made.append(Cgroup(controller, limits))
        return made[-1]

    yield make
    for each in made:
        each.remove()


def test_limits_and_threads_follow_the_cgroup(make_cgroup, make_cluster):
    memory = make_cgroup("memory", {"memory.limit_in_bytes": 1024 * MB})
    cpu = make_cgroup("cpu", {"cpu.cfs_quota_us": 90_000})
    cluster = make_cluster(ON_HOST)
    with memory.entered(), cpu.entered():
        cluster.restart()
    with cluster.connect() as session:
        assert session.execute(LIMITS).fetchone() == (128 * MB, 128 * MB)
        assert value(session, "SELECT threads FROM gpu.devices") == 1

    with memory.entered():
        too_high = {"pg_gpu.memory_limit": "1GB", "pg_gpu.host_memory_limit": "3GB"}
        cluster.restart({**too_high, "shared_buffers": "256MB"})
    with cluster.connect() as session:
        assert session.execute(LIMITS).fetchone() == (128 * MB, 384 * MB)
        assert "pg_gpu.host_memory_limit is lowered to 384 MB" in cluster.log()
        assert not self_test(session, "memory")[0]


def test_threads_follow_the_affinity(make_cluster):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        cluster = make_cluster(ON_HOST)
    finally:
        os.sched_setaffinity(0, cores)
    assert cluster.psql("SELECT threads FROM gpu.devices") == "1\n"


def test_the_engine_makes_way_when_the_server_fills_the_cgroup(make_cgroup, make_cluster):
    memory = make_cgroup("memory", {"memory.limit_in_bytes": 1024 * MB})
    with memory.entered():
        cluster = make_cluster({**ON_HOST, "shared_buffers": "16MB"})
    with cluster.connect() as session:
        session.execute(TABLE)
        assert_offloaded(session, QUERY)
        engine = wait_for_engine(session)
        with cluster.connect() as greedy:
            greedy.execute("SET work_mem = '1GB'; BEGIN")
            sort = "SELECT repeat('x', 1000000) || n FROM generate_series(1, 20) n ORDER BY 1"
            for cursor in range(100):
                if memory.bytes_used() > 940 * MB:
                    break
                greedy.execute(f"DECLARE c{cursor} CURSOR FOR {sort}; MOVE c{cursor}")
            wait_until(lambda: not rows(session, "TABLE gpu.cache"), "the cache to go")
            assert assert_same_answer(session, QUERY).fallbacks == 1
        wait_until(lambda: assert_same_answer(session, QUERY).device_runs, "a run on the device")
        assert wait_for_engine(session) == engine


def test_many_sessions_on_large_tables_stay_inside_a_small_cgroup(make_cgroup, make_cluster):
    memory = make_cgroup("memory", {"memory.limit_in_bytes": 512 * MB})
    with memory.entered():
        cluster = make_cluster({**ON_HOST, "shared_buffers": "32MB"})
    query = "SELECT n % 3, max(length(note)), sum(n) FROM t{} GROUP BY 1 ORDER BY 1"
    for i in range(16):
        cluster.psql(
            f"""CREATE UNLOGGED TABLE t{i} AS
                SELECT n, n || repeat('x', 900) AS note FROM generate_series(1, 32000) n"""
        )
    expected = cluster.psql(f"SET pg_gpu.offload = off; {query.format(0)}")
    with ThreadPoolExecutor(16) as pool:
        scripts = (f"SET pg_gpu.offload = always; {query.format(i)}" for i in range(16))
        assert set(pool.map(cluster.psql, scripts)) == {expected}
    assert "oom_kill 0" in (memory.folder / "memory.oom_control").read_text()
    assert cluster.psql("SELECT device_runs, fallbacks FROM gpu.stats") == "16|0\n"


def wrong_modes(data):
    """What a backup by a member of the group would trip over, and what is too open."""
    wrong = {}
    for path in data.rglob("*"):
        with suppress(FileNotFoundError):
            status = path.stat()
            right = 0o750 if path.is_dir() else 0o600 if path.is_socket() else 0o640
            if stat.S_IMODE(status.st_mode) != right and path.name != "scratch.conf":
                wrong[str(path.relative_to(data))] = stat.filemode(status.st_mode)
    return wrong


def test_files_follow_the_data_directorys_group_access(make_cluster):
    small = {"pg_gpu.memory_limit": "16MB", "pg_gpu.host_memory_limit": "1MB"}
    cluster = make_cluster({"pg_gpu.kernel_cache": "own/kernels", **small})
    data = cluster.data
    made = [data / "own", data / "base/pgsql_tmp", data / "pg_stat_tmp/pg_gpu.lock"]

    def work():
        with cluster.connect() as session:
            groups = "SELECT md5, sum(n) FROM texts GROUP BY md5"
            session.execute("SET work_mem = '1GB'; SET pg_gpu.piece_size = '256kB'")
            session.execute("SET pg_gpu.compile = always")
            assert assert_offloaded(session, groups).temporary_bytes > 0
        assert all(path.exists() for path in made)

    cluster.psql("CREATE TABLE texts AS SELECT n, md5(n::text) FROM generate_series(1, 50000) n")
    work()
    for path in (*made, *made[0].rglob("*"), data / "pg_stat_tmp/pg_gpu.socket"):
        assert path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) == 0

    # PostgreSQL's files get group access, and those of an earlier engine lack it.
    cluster.stop()
    for path in data, *data.rglob("*"):
        if not any(map(path.is_relative_to, made)):
            path.chmod(0o750 if path.is_dir() else 0o640)
    cluster.start()
    cluster.wait_for_engine()
    assert wrong_modes(data) == {}

    cluster.stop()
    subprocess.run(["rm", "-r", *made], check=True)
    cluster.start()
    cluster.wait_for_engine()
    work()
    assert wrong_modes(data) == {}


@pytest.fixture
def noexec_folder():
    for place in "/dev/shm", "/run/lock":
        if os.access(place, os.W_OK) and os.statvfs(place).f_flag & os.ST_NOEXEC:
            with tempfile.TemporaryDirectory(prefix="pg_gpu.", dir=place) as name:
                yield give_to_server(Path(name))
            return
    with temporary_folder() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "noexec", "tmpfs", folder]
        if subprocess.run(mount, check=False).returncode != 0:
            pytest.skip("no file system is mounted noexec")
        yield give_to_server(folder)
        subprocess.run(["umount", folder], check=True)


def test_a_noexec_kernel_cache_is_named_once(noexec_folder, make_cluster):
    cluster = make_cluster({**ON_HOST, "pg_gpu.kernel_cache": noexec_folder / "new"}, wait=False)
    wait_until(lambda: "mounted noexec" in cluster.log(), "the warning")
    with cluster.connect() as session:
        session.execute(TABLE)
        session.execute("SET pg_gpu.compile = always")
        assert_offloaded(session, QUERY)
        ok, detail = self_test(session, "kernel cache")
        assert not ok
        assert "noexec" in detail
    assert cluster.log().count("noexec") == 1


def test_the_self_test_says_why_auto_has_no_gpu(make_cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    cluster = make_cluster({"pg_gpu.device": "auto"})
    with cluster.connect() as session:
        reason = self_test(session, "device")[1].removeprefix("host: ")
    assert reason.startswith("no CUDA device (")
    assert f"{reason}; using the host device" in cluster.log()
