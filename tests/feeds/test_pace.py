import pytest

from tests.servers import summary
from wqtop.feeds import pace
from wqtop.feeds.pace import MAX_STALL, Pace
from wqtop.sources.manager import Answer
from wqtop.sources.summary import read_manager

DAY = 86_400


@pytest.fixture(autouse=True)
def hurried() -> None:
    """These tests keep their own time."""


def answer(size: int, seconds: float) -> Answer:
    return Answer(bytearray(size), seconds, 0)


@pytest.mark.parametrize("slowness", [1, 3, 10])
@pytest.mark.parametrize("tasks", [0, 2_000, 9_000, 100_000, 1_000_000])
@pytest.mark.parametrize("urgent", [False, True])
def test_watching_takes_at_most_two_percent_of_a_managers_time(tasks: int, slowness: int, urgent: bool) -> None:
    paced, spent = Pace(), 0.0
    counted, workers = answer(2000, slowness * (5e-4 + tasks * 1.7e-6)), answer(800, slowness * 5e-4)
    listed = answer(min(tasks, 10_000) * 200, slowness * (5e-4 + tasks * 2e-5))
    for now in range(0, 3000 + tasks // 20, 2):
        if paced.summary.wait(now, urgent=urgent) > 0:
            continue
        manager = read_manager(summary(tasks_waiting=tasks, time_status_msgs=spent * 1e6))
        paced.asked_summary(manager, counted, 2, now)
        spent += counted.elapsed
        if paced.lists.wait(now, urgent=urgent) <= 0:
            cheap = paced.task_list_cost(manager) <= MAX_STALL
            paced.asked_lists(workers, listed if cheap else None, tasks, now)
            spent += workers.elapsed + cheap * listed.elapsed
    assert spent / now <= 0.02


def test_ordinary_manager_is_asked_at_every_interval() -> None:
    paced = Pace()
    paced.asked_summary(read_manager(summary(tasks_waiting=100)), answer(2000, 0.001), 2, 0)
    paced.asked_lists(answer(8000, 0.001), answer(25_000, 0.003), 100, 0)
    assert max(paced.summary.wait(2), paced.lists.wait(2)) <= 0


def test_time_outside_wait_is_not_our_cost() -> None:
    paced = Pace()
    for now in (0, 100):
        paced.asked_summary(read_manager(summary(time_status_msgs=now * 10)), Answer(bytearray(2000), 72, 20), 2, now)
    assert paced.summary.wait(102) <= 0


def bytes_and_readings_in_a_day(request: pace.Request, size: int) -> tuple[int, int]:
    readings = 0
    for now in range(DAY, 2 * DAY, 2):
        if request.wait(now) <= 0:
            request.recorded(size, now)
            readings += 1
    return readings * size, readings


@pytest.mark.parametrize("size", [150, 2_000, 50_000])
def test_recording_stays_under_ten_megabytes_a_day(size: int) -> None:
    paced, catalog_bytes = Pace(), 1440 * 250
    assert (
        catalog_bytes + sum(bytes_and_readings_in_a_day(one, size)[0] for one in (paced.summary, paced.lists)) < 10**7
    )


def test_recording_never_slows_a_manager_like_the_labs() -> None:
    paced = Pace()
    assert bytes_and_readings_in_a_day(paced.summary, 95)[1] == DAY / 2
    assert bytes_and_readings_in_a_day(paced.lists, 65)[1] == DAY / 2
