"""Temporary files that are lost with their workers, once or time after time."""

import pytest

from tests.diagnosis.scene import found, queue, report, running, worker
from tests.diagnosis.test_storage import LOG, evicted, judged
from wqtop.model import State


@pytest.mark.parametrize(("times", "state"), [(1, State.NOTE), (2, State.WARNING), (3, State.STUCK)])
def test_file_that_is_lost_time_after_time_is_an_alarm(tmp_path, times, state):
    finding = found(judged(evicted(tmp_path, times), 20 * times + 5), "files-lost")
    assert finding.state is state
    assert f"run again, in {2 * times} core-seconds" in finding.summary


@pytest.mark.parametrize(("reason", "cure"), [("FAILURE", "Keep the workers"), ("XFER_ERRORS", "reach each other")])
def test_cure_follows_from_why_the_workers_left(tmp_path, reason, cure):
    assert cure in found(judged(evicted(tmp_path, 3, reason=reason), 65), "files-lost").advice


@pytest.mark.parametrize(("then", "at"), [(lambda at: LOG.finish(at + 9, 2, 3), 70), (lambda at: "", 400)])
def test_alarm_ends_with_a_success_or_once_the_losses_have_stopped(tmp_path, then, at):
    assert found(judged(evicted(tmp_path, 3, then), at), "files-lost").state is State.NOTE


@pytest.mark.parametrize(("reason", "state"), [("FAILURE", State.WARNING), ("IDLE_OUT", State.NOTE)])
def test_one_loss_is_an_alarm_if_later_workers_keep_dying(tmp_path, reason, state):
    def come_and_go(at):
        return "".join(LOG.join(at + one, one) + LOG.leave(at + one + 9, one, reason) for one in (10, 20))

    assert found(judged(evicted(tmp_path, 1, come_and_go), 55), "files-lost").state is state


@pytest.mark.parametrize(("recoveries", "state"), [(4, State.NOTE), (16, State.WARNING)])
def test_counters_alone_show_that_files_were_lost_twice(recoveries, state):
    counted = queue([running(4)], [worker(tasks=4)], "vine", succeeded=4 + recoveries, recoveries=recoveries)
    assert found(report(counted), "files-lost").state is state


@pytest.mark.parametrize(
    ("version", "workers", "helps"), [((8, 0, 0), 2, True), ((8, 0, 0), 1, False), ((7, 16, 4), 2, False)]
)
def test_replicas_are_advised_only_where_they_help(version, workers, helps):
    state = queue([running(1)], [worker(tasks=1)] * workers, "vine", succeeded=9, recoveries=1, release=version)
    assert ("temp-replica-count" in found(report(state), "files-lost").advice) is helps


def test_workers_that_all_stayed_are_not_blamed_for_what_a_failed_task_did_not_make():
    counted = queue([running(4)], [worker(tasks=4)], "vine", failed=1, recoveries=16)
    assert found(report(counted), "files-lost").summary.endswith("that a failed task did not make.")
