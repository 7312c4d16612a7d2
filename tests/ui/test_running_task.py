"""A task whose process can be seen."""

from msgspec.structs import replace

from tests.diagnosis.logged import category, node, read, run
from tests.diagnosis.scene import NOW, Watch
from tests.diagnosis.test_views import CLOCK, FULL, LOCK, reading, task
from tests.ui.driving import running
from wqtop.feeds.feed import Feed
from wqtop.model import Resources, Task
from wqtop.model.log import Attempt, LoggedTask
from wqtop.ui.panes.failures import attempt_rows

SIZE = Resources(1, 4000)


def snapshot(*lines):
    manager, lists = FULL
    watch = Watch()
    watch.ask((manager, replace(lists, tasks=tuple(Task(n, "running", "work", SIZE, since=NOW) for n in (1, 2)))))
    details = {"memory": 62, "peak": 70, "reserved": SIZE, "sandbox": "/w/task.2", "outputs": ("/w/task.2/out",)}
    watch.read(reading(task(1, "sleeps", CLOCK), task(2, "blocked", LOCK, lines=lines, **details)))
    return watch.snapshot


def test_task_has_run_for_no_less_than_it_is_seen_to_wait():
    hung = LoggedTask(2, "work", (Attempt(None, None, NOW - 72, None, "running"),), attempt_count=1)
    log, watch = run(category(running=1), workers=[node()], examples={2: hung}), Watch()
    read(log, watch)
    view = replace(task(2, "blocked", LOCK), started=NOW - 72, since=NOW - 69, worker=node().address)
    status = watch.read(replace(reading(view), at=NOW + 12))
    (row,) = attempt_rows(hung, log, status)
    assert (row.seconds, status.run.views.of_task(2).seconds) == (84, 81)


async def test_stalled_task_comes_first_and_its_page_follows_its_output():
    async with running(feed=Feed(snapshot("step 1"))) as user:
        await user.sees("Managers 1")
        await user.press("enter", "3")
        assert user.cursor.split()[1:4] == ["2", "stalled", "15m"]  # by its process, which was seen after the list
        assert "62/4,000" in user.cursor
        assert "sleeps" in user.text
        await user.press("enter")
        for fact in ("a lock on results.lock", "62 of 4,000 MB; peak 70 MB", "/w/task.2", "step 1"):
            assert fact in user.text
        user.app.screen.show(snapshot("step 1", "step 2"), user.app.controls)
        await user.sees("step 2")
        assert user.app.screen.place().path == "/w/task.2/out"
