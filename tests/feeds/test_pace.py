import pytest

from tests.servers import summary
from wqtop.feeds import watcher
from wqtop.feeds.watcher import Budget
from wqtop.sources.manager import Answer
from wqtop.sources.summary import read_manager

DAY = 86_400


def answer(size: int, seconds: float) -> Answer:
    return Answer(bytearray(size), seconds, 0)


def test_time_outside_wait_is_not_our_cost() -> None:
    paced = Budget()
    for now in (0, 100):
        paced.asked_summary(read_manager(summary(time_status_msgs=now * 10)), Answer(bytearray(2000), 72, 20), 2, now)
    assert paced.summary.wait(102) <= 0


def bytes_and_readings_in_a_day(request: watcher.RequestPace, size: int) -> tuple[int, int]:
    readings = 0
    for now in range(DAY, 2 * DAY, 2):
        if request.wait(now) <= 0:
            request.recorded(size, now)
            readings += 1
    return readings * size, readings


@pytest.mark.parametrize("size", [150, 2_000, 50_000])
def test_recording_stays_under_ten_megabytes_a_day(size: int) -> None:
    paced, catalog_bytes = Budget(), 1440 * 250
    assert (
        catalog_bytes + sum(bytes_and_readings_in_a_day(one, size)[0] for one in (paced.summary, paced.lists)) < 10**7
    )


def test_recording_never_slows_a_manager_like_the_labs() -> None:
    paced = Budget()
    assert bytes_and_readings_in_a_day(paced.summary, 95)[1] == DAY / 2
    assert bytes_and_readings_in_a_day(paced.lists, 65)[1] == DAY / 2
