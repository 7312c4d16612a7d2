import pytest

from tests.feeds.watching import monitor, some_rounds, watching
from tests.servers import FakeManager
from wqtop.feeds.poller import Poller

NEVER = 10**6


@pytest.fixture
def rounds():
    return []


@pytest.fixture
def poller(rounds):
    class Counting(Poller):
        async def poll(self, *, urgent):
            rounds.append((urgent, [entry.observed.answered for entry in self.context.entries.values()]))
            return NEVER

    return Counting


async def test_report_runs_a_poller_after_the_managers_have_answered(poller, rounds):
    with FakeManager() as manager:
        await monitor(pollers=[poller], named=(manager.target,)).read_once()
    assert rounds == [(True, [True])]


async def test_poller_runs_early_when_a_manager_answers(poller, rounds):
    with FakeManager() as manager:
        async with watching(monitor(pollers=[poller], named=(manager.target,))) as viewer:
            await viewer.until(lambda: (False, [True]) in rounds)


async def test_paused_poller_runs_only_when_the_user_asks(poller, rounds):
    async with watching(monitor(pollers=[poller])) as viewer:
        await viewer.until(lambda: rounds)
        viewer.control(paused=True)
        await some_rounds()
        viewer.control(refreshes=1)
        await viewer.until(lambda: len(rounds) > 1)
    assert rounds == [(False, []), (True, [])]


async def test_fault_of_a_poller_is_named_and_costs_only_that_round():
    class Faulty(Poller):
        name = "the queue"
        divisor = 0

        async def poll(self, *, urgent):
            return 1 / Faulty.divisor

    assert [fault.source for fault in (await monitor(pollers=[Faulty]).read_once()).errors] == ["reading the queue"]
    async with watching(monitor(pollers=[Faulty])) as viewer:
        await viewer.until(lambda: "ZeroDivisionError" in viewer.errors)
        Faulty.divisor = 1
        await viewer.until(lambda: not viewer.errors)
