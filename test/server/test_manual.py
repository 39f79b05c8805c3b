"""The SQL of the user's guide runs, and does what its pages say."""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from offload import Rows, assert_offloaded, counting, rows, value

DOCS = Path(__file__).parents[2] / "docs"
REPORT = "SELECT * FROM report ORDER BY region"
# The choices of `auto` must not depend on this machine's times.
FAVOUR_THE_DEVICE = "SELECT gpu.set_cost('native', 'scanned_rows', 1e4), gpu.freeze_costs()"


@dataclass
class Run:
    statement: str
    rows: Rows
    device_runs: int

    @property
    def text(self):
        return "\n".join(" | ".join(map(str, row)) for row in self.rows)


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", (DOCS / page).read_text(), re.M | re.S)
    return [body for marked, body in fenced if marked == language]


def statements(block):
    found = re.findall(r"(?:\$\$.*?\$\$|'[^']*'|[^;])+", re.sub(r"--.*", "", block), re.S)
    return [statement.strip() for statement in found if statement.strip()]


def follow(server, page):
    """Runs a page in one session, and returns a function that finds runs by how they start."""
    runs = []
    with server.connect() as reader, server.connect() as observer:
        for block in blocks(page, "sql"):
            for statement in statements(block):
                with counting(observer) as stats:
                    answer = rows(reader, statement)
                assert stats.fallbacks == 0, statement
                runs.append(Run(statement, answer, stats.device_runs))
    return lambda start: [run for run in runs if run.statement.startswith(start)]


@pytest.fixture
def server(make_cluster):
    made = make_cluster({"wal_keep_size": "64MB"})
    made.psql(FAVOUR_THE_DEVICE)
    return made


@pytest.fixture
def shop(server):
    """A session of a server that has the tutorial's tables, cached."""
    with server.connect() as session:
        session.execute(blocks("tutorial.md", "sql")[0])
        session.execute("SELECT gpu.prewarm('sales'), gpu.prewarm('customers')")
        yield session


def test_tutorial(server):
    ran = follow(server, "tutorial.md")
    shown_plan, shown_reason = blocks("tutorial.md", "")

    [cache] = ran("SELECT relation")
    assert {row[1] for row in cache.rows if row[0] == "sales"} == {"id", "customer", "price"}
    [explained] = ran(f"EXPLAIN ANALYZE {REPORT}")
    for line in shown_plan.replace("Device: host", "Device: ").splitlines():
        assert line.strip() in explained.text

    first, native, offloaded, changed = ran(REPORT)
    assert first.rows == native.rows == offloaded.rows
    assert [run.device_runs for run in (native, offloaded, changed)] == [0, 1, 1]
    before = dict(native.rows)
    rises = {region: Decimal(now) - Decimal(before[region]) for region, now in changed.rows}
    assert rises == {"east": 0, "north": 0, "west": 100}

    unsafe, safe = ran("SELECT * FROM gpu.why_not")
    assert (unsafe.text, safe.rows) == (shown_reason.splitlines()[-1].strip(), [])
    unmended, mended = ran("SELECT count(*)")
    assert (unmended.rows, unmended.device_runs, mended.device_runs) == (mended.rows, 0, 1)

    [update] = ran("EXPLAIN ANALYZE UPDATE")
    assert update.device_runs == 1
    assert re.match(r"Update on customers.*GpuJoin", update.text, re.S)
    with server.connect() as session:
        total = sum(Decimal(revenue) for _, revenue in changed.rows)
        assert value(session, "SELECT sum(total) FROM customers") == total
        has_gpu = value(session, "SELECT kind FROM gpu.devices") == "cuda"

    [counted], [advice, sizes] = ran("SELECT query,"), ran("SELECT topic")
    assert "is not declared PARALLEL SAFE" in counted.text
    assert ("stays native", unmended.statement) in [row[:2] for row in advice.rows]
    topics = {row[0] for row in advice.rows}
    assert topics >= {"time saved", "memory"}
    assert ("gpu" in topics) != has_gpu
    assert {row[0] for row in sizes.rows} == topics & {"memory", "gpu"}


def test_tools(server, shop):
    ran = follow(server, "tools.md")
    for start, device_runs in {
        "EXECUTE dear": 1,
        "FETCH 100 FROM plain": 0,
        "FETCH 100 FROM grouped": 1,
        "SELECT * FROM report": 1,
        "SELECT count(*) FROM sales": 0,
        "CREATE TABLE totals_new": 1,
        "CREATE TEMPORARY TABLE": 1,
    }.items():
        assert [run.device_runs for run in ran(start)] == [device_runs], start
    assert ran("SELECT * FROM gpu.why_not")[0].rows == []

    is_cached = "SELECT count(*) > 0 FROM gpu.cache WHERE relation = 'totals'::regclass"
    assert value(shop, is_cached)
    with shop.transaction():
        shop.execute("CREATE TABLE rebuilt AS TABLE totals; DROP TABLE totals")
        shop.execute("ALTER TABLE rebuilt RENAME TO totals")
        assert value(shop, "SELECT gpu.prewarm('totals')") == 0
    assert not value(shop, is_cached)

    with shop.transaction():
        shop.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE READ ONLY")
        reason = value(shop, f"SELECT reason FROM gpu.why_not('{REPORT}')")
    assert f"`{reason}`" in (DOCS / "troubleshooting.md").read_text()


def test_troubleshooting(server, shop):
    ran = follow(server, "troubleshooting.md")
    [self_test] = ran("SELECT * FROM gpu.self_test")
    assert {row[0] for row in self_test.rows if row[1] == "t"} >= {"device", "query", "WAL"}
    assert ran("SELECT * FROM gpu.why_not")[0].rows == []
    assert ran("EXPLAIN ANALYZE")[0].device_runs == 1
    assert_offloaded(shop, ran("SELECT id, price")[0].statement, ordered=True)


def test_costs(server, shop):
    ran = follow(server, "costs.md")
    assert re.search(r"Predicted Native Time.*\nPredicted Device Time", ran("EXPLAIN")[0].text)
    assert "its native plan is cheaper" in ran("SELECT * FROM gpu.why_not")[0].text
    assert [len(run.rows) for run in ran("EXECUTE")] == [20, 0]


def test_cache(server, shop):
    shop.execute("SELECT gpu.evict('sales')")
    [cached] = follow(server, "cache.md")("SELECT * FROM gpu.cache")
    assert {row[1] for row in cached.rows if row[0] == "sales"} == {"customer", "price"}
    assert rows(shop, "SELECT FROM gpu.cache WHERE relation = 'sales'::regclass") == []


def test_security(server):
    server.psql("ALTER DATABASE postgres SET pg_gpu.offload = always")
    [counted] = follow(server, "security.md")("SELECT count(*)")
    assert (counted.text, counted.device_runs) == ("50000", 1)


def test_settings(server, shop):
    [told] = follow(server, "settings.md")("SELECT * FROM gpu.why_not")
    assert "FOR UPDATE" in told.text


def test_operations(server):
    ran = follow(server, "operations.md")
    assert ran("SELECT * FROM gpu.self_test")[0].rows != []
    assert ran("SELECT verified")[0].rows[0][1] == "0"


def test_the_views_have_the_columns_that_are_described(session):
    sections = re.findall(
        r"^### (gpu\.\w+)\n(.*?)(?=^#)", (DOCS / "settings.md").read_text(), re.M | re.S
    )
    assert len(sections) >= 6
    for view, text in sections:
        columns = {column.name for column in session.execute(f"TABLE {view}").description}
        assert columns <= set(re.findall(r"`(\w+)`", text)), view


@pytest.mark.parametrize("page", sorted(page.name for page in DOCS.glob("*.md")))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", (DOCS / page).read_text()):
        headings = re.findall(r"^#+ (.*)", (DOCS / (target or page)).read_text(), re.M)
        anchors = [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]
        assert anchor in ["", *anchors], f"{target}#{anchor}"
