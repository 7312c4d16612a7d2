import pytest

from tests.batch.schedulers import row
from tests.feeds.watching import monitor, some_rounds, watching
from tests.servers import FakeManager
from wqtop.feeds.local import BATCH_SECONDS, BatchPoller, pollers
from wqtop.model import Named, Trouble
from wqtop.model.options import Options


@pytest.fixture
def manager(schedulers):
    with FakeManager() as manager:
        schedulers.slurm(row(), script=f"work_queue_worker {manager.target.host} {manager.target.port}")
        yield manager


def polling(**options):
    return monitor(pollers=[BatchPoller], batch="auto", **options)


async def test_report_has_the_managers_jobs(manager):
    (status,) = (await polling(named=(manager.target,)).read_once()).managers
    assert status.run.batch.count("queued") == 1


async def test_scheduler_is_not_asked_while_no_manager_of_the_users_is_listed(manager, schedulers):
    await polling().read_once()
    async with watching(polling()) as viewer:
        viewer.control(refreshes=1)
        await some_rounds()
    assert not schedulers.calls()


async def test_scheduler_is_asked_once_a_minute_however_often_the_poller_is_woken(manager, schedulers):
    feed = polling(named=(manager.target,))
    await feed.read_once()
    poller, start = BatchPoller(feed), feed.clock.now()
    while len(schedulers.calls("squeue")) < 4:
        await poller.poll(urgent=False)
        await feed.clock.sleep(1)
    assert feed.clock.now() - start >= 2 * BATCH_SECONDS


async def test_manager_that_has_ended_is_worth_one_more_question(manager, schedulers):
    schedulers.slurm()
    feed = polling(named=(manager.target,))
    await feed.read_once()
    await feed.post(Trouble(feed.clock.now(), str(manager.target), "refused", "refused", True))
    poller = BatchPoller(feed)
    for _ in range(3):
        await poller.read_once()
    assert len(schedulers.calls("squeue")) == 1 + 1


async def test_refresh_asks_again(manager, schedulers):
    async with watching(polling(named=(manager.target,))) as viewer:
        await viewer.until(lambda: viewer.snapshot.managers and viewer.status.run.batch.jobs)
        viewer.control(paused=True)
        schedulers.program("squeue", "exit 1")
        viewer.control(refreshes=1)
        await viewer.until(lambda: "batch: squeue failed" in viewer.errors)


@pytest.mark.parametrize(
    ("local", "batch", "polled"), [(True, "auto", True), (True, "none", False), (False, "auto", False)]
)
def test_it_can_be_switched_off(local, batch, polled):
    assert (BatchPoller in pollers(Options(local=local, batch=batch))) == polled


async def test_verdict_waits_for_the_first_answer_on_a_manager_that_was_there_before_it(manager, schedulers):
    feed = polling(named=(manager.target,))
    await feed.post(Named(feed.clock.now(), manager.address, manager.target))
    awaited, post = [], feed.post

    async def noting(reading):
        await post(reading)
        awaited.append(feed.entries[manager.address].observed.batch.awaited)

    feed.post = noting
    await BatchPoller(feed).poll(urgent=False)
    assert awaited == [True, False]
