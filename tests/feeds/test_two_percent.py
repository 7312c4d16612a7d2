"""The promise to take at most 2% of a manager's time, held against the real Watcher on a clock that skips its waits."""

import asyncio
import selectors

import pytest

from tests.servers import array, summary
from wqtop.feeds.loop import Clock
from wqtop.feeds.watcher import Watcher
from wqtop.ledger.ledger import Ledger
from wqtop.model import Controls, Named, Target
from wqtop.model.options import Options
from wqtop.sources.failure import SourceError
from wqtop.sources.manager import Answer
from wqtop.sources.summary import read_manager

KEY = "127.0.0.1:9123"
START = 1_798_202_000


class SkippingSelector(selectors.DefaultSelector):
    elapsed = 0.0

    def select(self, timeout=None):
        self.elapsed += max(timeout or 0, 1e-6)
        return []


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipping = SkippingSelector()
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.elapsed


class LoopClock(Clock):
    def now(self):
        return START + asyncio.get_running_loop().time()


class CostlyManager:
    """Stands in for the client of a busy manager, whose costs are those measured on CCTools 7.16.4 times `slowness`."""

    patience = None

    def __init__(self, tasks, slowness):
        self.spent = 0.0
        self.summaries = self.task_lists = 0
        self._tasks = tasks
        self._slowness = slowness

    async def is_fragile(self, *_, **__):
        return False

    async def summary(self, _record):
        self.summaries += 1
        record = summary(tasks_waiting=self._tasks, tasks_done=self.summaries, time_status_msgs=self.spent * 1e6)
        return read_manager(record), await self._answer(self._tasks * 1.7e-6, 2000)

    async def workers(self):
        return await self._answer(0, 800)

    async def tasks(self):
        self.task_lists += 1
        return await self._answer(self._tasks * 2e-5, min(self._tasks * 200, 60_000))

    async def _answer(self, seconds, size):
        seconds = self._slowness * (5e-4 + seconds)
        await asyncio.sleep(seconds)
        self.spent += seconds
        return Answer(bytearray(array().ljust(size)), seconds, 0)


class Context:
    managers_asked = 1

    def __init__(self, options):
        self.options = options
        self.controls = Controls(options.interval)
        self.clock = LoopClock()
        ledger = Ledger(options, START)
        ledger.apply(Named(START, KEY, Target("localhost", 9123)))
        self.entries = ledger.entries

    async def post(self, reading):
        return 0


def watch(manager, seconds, *, every_second=lambda watcher: None, **options):
    async def main():
        watcher = Watcher(KEY, manager, Context(Options(**options)), asyncio.Semaphore(), named=True)
        watching = asyncio.create_task(watcher.watch())
        for _ in range(seconds):
            every_second(watcher)
            await asyncio.sleep(1)
        watching.cancel()

    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        runner.run(main())
    return manager.spent / seconds


@pytest.mark.parametrize("slowness", [1, 3, 10])
@pytest.mark.parametrize("tasks", [0, 2_000, 9_000, 100_000, 1_000_000])
@pytest.mark.parametrize("r_is_held", [False, True])
def test_watching_takes_at_most_two_percent_of_a_managers_time(tasks, slowness, r_is_held):
    manager = CostlyManager(tasks, slowness)
    seconds = 1500 + tasks * slowness // 1000
    assert watch(manager, seconds, every_second=lambda watcher: watcher.wake(urgent=r_is_held)) <= 0.02
    assert manager.summaries >= 3


def test_long_task_lists_that_the_user_insists_on_are_earned_back():
    manager = CostlyManager(100_000, 1)
    assert watch(manager, 3000, lists="all") <= 0.02
    assert manager.task_lists >= 3


def test_task_list_that_never_arrives_is_earned_back_too():
    class LosesItsLists(CostlyManager):
        async def tasks(self):
            await super().tasks()
            raise SourceError("the reply was cut short")

        async def summary(self, _record):  # it gives no account of its own time
            return read_manager(summary(tasks_waiting=self._tasks)), await self._answer(0, 2000)

    manager = LosesItsLists(200_000, 1)
    assert watch(manager, 2000, lists="all") <= 0.02
    assert manager.task_lists >= 3


def test_ordinary_manager_is_asked_at_every_interval():
    manager = CostlyManager(100, 1)
    watch(manager, 100)
    assert (manager.summaries, manager.task_lists) == (pytest.approx(50, abs=1), pytest.approx(50, abs=1))


def test_manager_at_rest_is_asked_only_that_often():
    manager = CostlyManager(100, 1)
    watch(manager, 100, every_second=lambda watcher: watcher.rest(20))
    assert manager.summaries == pytest.approx(5, abs=1)
