"""Workers, and whole hosts, that fail tasks at which the others succeed."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wqtop.diagnosis.outlasted import workers_that_outlast
from wqtop.model.log import Failures, LoggedCategory, LoggedWorker, RunLog

_LEAST_FAILURES = 5
_LEAST_SUCCESSES = 2
_BAD_SHARE = 0.5
_BY_CHANCE = 1e-4
"""Among hundreds of workers some are unlucky, so a record counts only if chance would give it this seldom."""


class Record(NamedTuple):
    """The outcomes on some workers."""

    succeeded: int
    failed: int

    @classmethod
    def of(cls, workers: Sequence[LoggedWorker]) -> "Record":
        return cls(sum(one.succeeded for one in workers), sum(one.failed for one in workers))

    @property
    def outcomes(self) -> int:
        return self.succeeded + self.failed


class Suspects(NamedTuple):
    workers: list[LoggedWorker]
    others: Record
    certain: bool
    """Tasks that were sent after the first failure have succeeded. Until then, all later tasks may be broken."""
    outlasting: tuple[LoggedWorker, ...] = ()
    """The others whose tasks still run, where successes alone prove nothing."""


def suspects(log: RunLog, since: float | None) -> Suspects | None:
    """`since` leaves out those that last failed before it, and are gone."""
    if log.tasks.failed < _LEAST_FAILURES:
        return None
    units = list(filter(_looks_bad, _workers_and_hosts(log)))
    others = _record_without(_by_id(units), log)
    if others.succeeded < _LEAST_SUCCESSES:
        return None
    found = _by_id(unit for unit in units if _is_no_chance(unit, others, len(log.workers)))
    rivals = list(filter(_is_good, log.workers.values()))
    theirs = Record.of(list(found.values()))
    bad = [one for one in found.values() if _is_to_blame(one, theirs, rivals, log) and _still_matters(one, since)]
    if not bad:
        return None
    return Suspects(bad, _record_without(found, log), any(_later_tasks_succeed(one, log) for one in bad))


def suspects_beside_long_tasks(log: RunLog, now: float) -> Suspects | None:
    """A queue of long tasks can be swallowed before the first of them has succeeded."""
    if log.tasks.failed < _LEAST_FAILURES:
        return None
    looking_bad = _by_id(filter(_looks_bad, _workers_and_hosts(log)))
    bad = [worker for worker in looking_bad.values() if worker.failed and not worker.succeeded]
    if not bad:
        return None
    peers, others = workers_that_outlast(bad, log, now), _record_without(_by_id([bad]), log)
    as_if_done = Record(sum(peer.running for peer in peers), others.failed)
    if as_if_done.succeeded < _LEAST_SUCCESSES or not _is_no_chance(bad, as_if_done, len(log.workers)):
        return None
    return Suspects(bad, others, certain=False, outlasting=peers)


def _by_id(units: Iterable[list[LoggedWorker]]) -> dict[str, LoggedWorker]:
    return {worker.id: worker for unit in units for worker in unit}


def _workers_and_hosts(log: RunLog) -> list[list[LoggedWorker]]:
    """A bad host's workers may each last for only a task or two."""
    hosts: dict[str, list[LoggedWorker]] = {}
    for worker in log.workers.values():
        hosts.setdefault(worker.host, []).append(worker)
    whole_hosts = [workers for workers in hosts.values() if not any(map(_is_good, workers))]
    return [*([worker] for worker in log.workers.values() if worker.failed), *whole_hosts]


def _is_good(worker: LoggedWorker) -> bool:
    return worker.succeeded > worker.failed and worker.failed_in_a_row < _LEAST_FAILURES


def has_good_worker(host: str, log: RunLog) -> bool:
    return any(_is_good(worker) for worker in log.workers.values() if worker.host == host)


def _looks_bad(unit: list[LoggedWorker]) -> bool:
    record = Record.of(unit)
    if record.failed < _LEAST_FAILURES:
        return False
    return record.failed >= _BAD_SHARE * record.outcomes or _in_a_row(unit) >= _LEAST_FAILURES


def _in_a_row(unit: list[LoggedWorker]) -> int:
    return sum(worker.failed_in_a_row for worker in unit)


def _record_without(workers: dict[str, LoggedWorker], log: RunLog) -> Record:
    theirs = Record.of(list(workers.values()))
    return Record(max(log.tasks.succeeded - theirs.succeeded, 0), max(log.tasks.failed - theirs.failed, 0))


def _is_no_chance(unit: list[LoggedWorker], others: Record, workers: int) -> bool:
    """Whether its share of failures, or its last failures in a row, would be rare at the others' share."""
    record = Record.of(unit)
    usual, share = (others.failed + 1) / (others.outcomes + 2), record.failed / record.outcomes
    if usual > _BAD_SHARE / 2 and share < 2 * usual:
        return False  # where all fail many, hosts differ for more reasons than chance
    streak = _in_a_row(unit) * math.log(usual) + math.log(record.outcomes)
    overall = -record.outcomes * _divergence(share, usual) if share > usual else 0
    return min(streak, overall) + math.log(workers) < math.log(_BY_CHANCE)


def _divergence(share: float, usual: float) -> float:
    """Chernoff's bound: n outcomes show such a share by chance at most once in exp(n times this)."""
    pairs = ((share, usual), (1 - share, 1 - usual))
    return sum(seen * math.log(seen / expected) for seen, expected in pairs if seen)


def _is_to_blame(worker: LoggedWorker, suspected: Record, rivals: list[LoggedWorker], log: RunLog) -> bool:
    """The tasks that it fails succeed elsewhere, and did so while it was failing: else the tasks are at fault."""
    failures = log.failures.get(worker.main_failure or "")
    if failures is None or failures.category not in log.categories or _has_got_over(failures, worker):
        return False
    had_a_rival = any((one.joined or 0) <= (worker.last_finish or 0) for one in rivals)
    return had_a_rival and _succeeds_elsewhere(log.categories[failures.category], failures.first, suspected)


def _succeeds_elsewhere(category: LoggedCategory, since: float, suspected: Record) -> bool:
    """The only worker with a GPU has all the failures of the tasks that need one, but all their successes too."""
    return category.tasks.succeeded > suspected.succeeded and (category.last_success or 0) >= since


def _later_tasks_succeed(worker: LoggedWorker, log: RunLog) -> bool:
    """The last success of the category that it fails was sent after the first failure, even if it took long."""
    failures = log.failures[worker.main_failure or ""]
    category = log.categories[failures.category]
    took = category.run_times.p95 if category.run_times else 0
    return (category.last_success or 0) - took >= failures.first


def _has_got_over(failures: Failures, worker: LoggedWorker) -> bool:
    """Whichever worker has a free slot gets a whole series of tasks that fail at once, and then goes on as before."""
    has_succeeded_for = (worker.last_finish or 0) - failures.last
    return not worker.failed_in_a_row and has_succeeded_for > failures.last - failures.first


def _still_matters(worker: LoggedWorker, since: float | None) -> bool:
    if since is None:
        return True
    is_connected_and_failing = worker.left is None and worker.failed_in_a_row > 0
    return is_connected_and_failing or (worker.last_finish or 0) >= since
