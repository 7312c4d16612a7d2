"""No value in any field, at any width, may keep a pane from drawing."""

import json

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.servers import REQUESTS, captures
from wqtop.ledger.ledger import Ledger
from wqtop.model import Lists, ListsReading, Named, SummaryReading, Target
from wqtop.model.options import Options
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.summary import read_manager
from wqtop.ui.panes import detail, why
from wqtop.ui.panes.categories import Categories
from wqtop.ui.panes.managers import Managers
from wqtop.ui.panes.tasks import Tasks
from wqtop.ui.panes.workers import Workers
from wqtop.ui.spans import width_of
from wqtop.ui.table import cells, layout

SUMMARY, WORKERS, TASKS = (json.loads(captures("7.16.4")[f"wq-foreman-too-big.{request}"]) for request in REQUESTS)
ODD = st.sampled_from([None, 0, 1, -1, 1e-300, 0.5, 2**62, 1e18, "", "数\x1b", True, [], {}])


def spoiled(record):
    return st.dictionaries(st.sampled_from(sorted(record)), ODD, max_size=12).map(lambda changes: record | changes)


def judged(summaries, worker, task):
    ledger = Ledger(Options(grace=0), 0)
    ledger.apply(Named(0, "host:1", Target("host", 1)))
    lists = with_tasks(with_workers(Lists(), json.dumps([worker]).encode()), json.dumps([task, *TASKS]).encode())
    for step, summary in enumerate(summaries):
        ledger.apply(SummaryReading(10 * step, "host:1", read_manager(summary)))
        ledger.apply(ListsReading(10 * step, "host:1", replace(lists)))
    return ledger.snapshot(99).managers[0]


@given(
    st.lists(spoiled(SUMMARY[0]), min_size=1, max_size=3), spoiled(WORKERS[0]), spoiled(TASKS[-1]), st.integers(18, 250)
)
def test_every_pane_draws_within_its_width(summaries, worker, task, width):
    status = judged(summaries, worker, task)
    tables = (
        (Managers("state"), [status]),
        (Categories(), status.categories),
        (why.Findings(), status.findings),
        (why.Groups(), status.run.waiting),
        (Workers(status), status.run.lists.workers),
        (Tasks(), status.run.lists.tasks),
    )
    for table, rows in tables:
        columns = layout(table.columns, rows, width + 30, 1)
        for row in rows:
            assert width_of(cells(columns, lambda column, room, row=row: column.cell(row, room), 1)) == width + 30
    lines = detail.leading_lines(status, width + 20, 40) + detail.figure_lines(status, width + 20)
    assert max(map(width_of, lines + detail.extra_lines(status, width + 20, 30))) <= width + 20
    assert all(why.proof(status, subject, width, 10) for subject in (None, *status.findings, *status.run.waiting))
