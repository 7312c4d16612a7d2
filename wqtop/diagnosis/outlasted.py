"""Tasks that have run for far longer than others took to fail: the only good sign while long tasks have yet to end."""

from collections.abc import Sequence

from wqtop.model.log import Failures, LoggedWorker, RunLog

_TIMES_AS_LONG = 10
_LEAST_SECONDS = 20
_START_UP_SECONDS = 10


def workers_that_outlast(failing: Sequence[LoggedWorker], log: RunLog, now: float) -> tuple[LoggedWorker, ...]:
    failures = log.failures.get(max(failing, key=lambda worker: worker.failed).main_failure or "")
    if failures is None:
        return ()
    to_fail = _seconds_to_fail(failing, failures)
    earliest = _earliest_that_counts(failing, failures, failures.first - to_fail - _START_UP_SECONDS)
    latest = now - max(_LEAST_SECONDS, _TIMES_AS_LONG * to_fail)
    peers = (one for one in log.connected if not one.failed and one.oldest_category == failures.category)
    return tuple(peer for peer in peers if peer.oldest and earliest <= peer.oldest <= latest)


def _earliest_that_counts(failing: Sequence[LoggedWorker], failures: Failures, began: float) -> float:
    """Older tasks may have begun before a general fault, so they count only beside one host that fails as it joins."""
    are_new = all((worker.joined or 0) >= began for worker in failing)
    return 0 if are_new and failures.host_count == 1 else began


def _seconds_to_fail(failing: Sequence[LoggedWorker], failures: Failures) -> float:
    """At most: as if every core had held a task all the time."""
    cores = sum(worker.size.cores or 1 for worker in failing)
    return (failures.last - failures.first) * cores / sum(worker.failed for worker in failing)
