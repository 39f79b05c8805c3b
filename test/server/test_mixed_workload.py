"""The mixed workload at a tiny scale."""

from driver.service import prewarm
from mixed.chart import draw
from mixed.load import load, sizes_at
from mixed.measure import REPORTS, measure
from mixed.report import print_phase


def test_reports_equal_postgres_beside_the_writers(make_cluster, tmp_path):
    cluster = make_cluster({"pg_gpu.upkeep_share": 50, "synchronous_commit": "off"})
    sizes = sizes_at(0.02)
    load(cluster, sizes)
    prewarm(cluster, "postgres")
    phase = measure(cluster, sizes, rate=200, seconds=0.5)
    print_phase(phase)
    for name, check in phase.checks.items():
        assert check.rows > 0, f"an empty answer of {name} would prove little"
        assert check.is_equal and check.on_device, name
    assert int(cluster.psql("SELECT max(next_order) FROM districts")) > sizes["orders"]

    draw([phase], tmp_path / "times.svg")
    assert all(name in (tmp_path / "times.svg").read_text() for name in REPORTS)
