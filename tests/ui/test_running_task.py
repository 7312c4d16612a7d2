"""A task whose process can be seen."""

from msgspec.structs import replace

from tests.diagnosis.scene import NOW, Watch
from tests.diagnosis.test_views import CLOCK, FULL, LOCK, reading, task
from tests.ui.driving import running
from wqtop.feeds.feed import Feed
from wqtop.model import Resources, Task

SIZE = Resources(1, 4000)


def snapshot(*lines):
    manager, lists = FULL
    watch = Watch()
    watch.ask((manager, replace(lists, tasks=tuple(Task(n, "running", "work", SIZE, since=NOW) for n in (1, 2)))))
    details = {"memory": 62, "peak": 70, "reserved": SIZE, "sandbox": "/w/task.2", "outputs": ("/w/task.2/out",)}
    watch.read(reading(task(1, "sleeps", CLOCK), task(2, "blocked", LOCK, lines=lines, **details)))
    return watch.snapshot


async def test_stalled_task_comes_first_and_its_page_follows_its_output():
    async with running(feed=Feed(snapshot("step 1"))) as user:
        await user.sees("Managers 1")
        await user.press("enter", "3")
        assert user.cursor.split()[1:3] == ["2", "stalled"]
        assert "62/4,000" in user.cursor
        assert "sleeps" in user.text
        await user.press("enter")
        for fact in ("a lock on results.lock", "62 of 4,000 MB; peak 70 MB", "/w/task.2", "step 1"):
            assert fact in user.text
        user.app.screen.show(snapshot("step 1", "step 2"), user.app.controls)
        await user.sees("step 2")
        assert user.app.screen.place().path == "/w/task.2/out"
