"""Workers, and whole hosts, that fail tasks at which the others succeed."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis import phrases
from wqtop.diagnosis.results import causes
from wqtop.model import Code, Finding, State, Value
from wqtop.model.failures import Failures
from wqtop.model.log import RECENT_SECONDS, LoggedWorker, RunLog
from wqtop.run.history import Outcomes
from wqtop.run.run import Run

MANY_FAILURES = 5  # a few bad inputs are common, and are only noted
_LEAST_SUCCESSES = 2  # to show that the tasks can succeed
_BAD_SHARE = 0.5  # most of its tasks
_NEARLY_ALL = 0.9  # leaves room for a stray failure elsewhere
_SEVERAL = 3  # two may be alike by chance
_BY_CHANCE = 1e-4
"""Among hundreds of workers some are unlucky, so a record counts only if chance would give it this seldom."""
_TIMES_AS_LONG = 10  # a task that outlasts the failures by so much has got past their cause
_LEAST_SECONDS = 20  # unless they are instant, when a slow start would pass for that
_START_UP_SECONDS = 10  # from a worker's joining to its first task
Workers = list[LoggedWorker]


class BadWorkers(Value, frozen=True):
    addresses: tuple[str, ...]
    hosts: tuple[str, ...]
    bad_hosts: tuple[str, ...]
    """Those of `hosts` that have no good worker."""
    outcomes: Outcomes
    others: Outcomes
    main: Failures
    """The way in which the worst of them failed most."""
    failures_by_category: dict[str, int]
    certain: bool
    """Tasks that were sent after the first failure have succeeded. Until then, all later tasks may be broken."""
    outlasting: int = 0
    """Tasks that have run elsewhere for far longer than these took to fail, where none has succeeded yet."""


def bad_worker(run: Run) -> Iterator[Finding]:
    """One that fails quickly swallows a queue, and looks like throughput."""
    if (bad := bad_workers_of(run)) is None:
        return
    hosts = words.listing(map(words.name, bad.hosts))
    if bad.bad_hosts == bad.hosts:
        who = f"Host {hosts}" if len(bad.hosts) == 1 else f"Hosts {hosts}"
    elif len(bad.addresses) == 1:
        who = f"Worker {words.name(bad.addresses[0])} on {hosts}"
    else:
        who = f"{len(bad.addresses):,} workers on {hosts}"
    if len(bad.hosts) == 1 and bad.bad_hosts:
        brief = f"bad host {hosts}"
    else:
        brief = "bad worker" if len(bad.addresses) == 1 else f"{len(bad.addresses):,} bad workers"
    beside = f"and have run {bad.outlasting:,} for far longer" if bad.outlasting else f"of {bad.others.total:,}"
    summary = (
        f"{who} failed {bad.outcomes.failed:,} of {words.count(bad.outcomes.total, 'task')}, "
        f"while the others failed {bad.others.failed:,} {beside}. They {causes.sentence(bad.main, run)}"
    )

    # A manager blocks hosts by name, and a transactions log has only their addresses.
    names = {one.address.rpartition(":")[0]: one.host for one in run.lists.workers or () if one.host}
    state = State.WARNING
    if not run.ending and {names.get(host, host) for host in bad.hosts}.issubset(run.manager.blocked_hosts):
        state, advice = State.NOTE, "Run the tasks that failed again."
        summary += f" {'It is' if len(bad.hosts) == 1 else 'They are'} blocked now."
    elif bad.bad_hosts:
        advice = applications.keep_away(run, [names.get(host, host) for host in bad.bad_hosts])
    elif run.ending:
        advice = "Before the next run, compare how such a worker was started with the good ones on its host."
    else:
        advice = "Stop such a worker, and compare how it was started with the good ones on its host."
    if state is State.WARNING and not bad.certain:
        advice = f"The later tasks may be at fault instead: first see that one succeeds on another worker. {advice}"
    yield Finding(
        Code.BAD_WORKER,
        state,
        phrases.likely(f"{brief}: {causes.label(bad.main)}", bad.certain),
        summary,
        advice,
        cause=bad.main.cause,
        hosts=bad.hosts,
        categories=(bad.main.category,),
        tasks=bad.outcomes.failed,
        certain=bad.certain,
    )


def bad_workers_of(run: Run) -> BadWorkers | None:
    log = run.log
    if log is None or log.tasks.failed < MANY_FAILURES:
        return None
    # A bad host's workers may each last for only a task or two, so whole hosts are weighed too.
    by_host: dict[str, Workers] = {}
    for worker in log.workers.values():
        by_host.setdefault(worker.host, []).append(worker)
    units = [[worker] for worker in log.workers.values() if worker.failed]
    units += [workers for workers in by_host.values() if not any(map(_is_good, workers))]
    units += _failing_alike(log)
    units = [unit for unit in units if _looks_bad(unit)]
    if run.ending:
        return _beside_successes(units, log, since=0)
    return _beside_successes(units, log, run.clock - RECENT_SECONDS) or _beside_long_tasks(units, log, run.clock)


def _failing_alike(log: RunLog) -> list[Workers]:
    """Groups of workers that failed all their tasks in one way that is rare elsewhere. One alone may show too few."""
    alike: dict[str, Workers] = {}
    for worker in log.workers.values():
        if worker.failed > 1 and not worker.succeeded and worker.main_failure in log.failures:
            alike.setdefault(worker.main_failure, []).append(worker)
    several = {key: unit for key, unit in alike.items() if len(unit) >= _SEVERAL}
    return [unit for key, unit in several.items() if _outcomes(unit).failed >= _NEARLY_ALL * log.failures[key].tasks]


def fails_everything(worker: LoggedWorker) -> bool:
    return worker.failed_in_a_row >= MANY_FAILURES


def _is_good(worker: LoggedWorker) -> bool:
    return worker.succeeded > worker.failed and not fails_everything(worker)


def _looks_bad(unit: Workers) -> bool:
    outcomes = _outcomes(unit)
    if outcomes.failed < MANY_FAILURES:
        return False
    return outcomes.failed >= _BAD_SHARE * outcomes.total or _in_a_row(unit) >= MANY_FAILURES


def _beside_successes(units: list[Workers], log: RunLog, since: float) -> BadWorkers | None:
    """`since` leaves out those that last failed before it, and are gone."""
    others = _outcomes_without(_distinct(units), log)
    if others.succeeded < _LEAST_SUCCESSES:
        return None
    unlucky = _distinct(unit for unit in units if _is_no_chance(unit, others, len(log.workers)))
    their_successes = _outcomes(unlucky).succeeded
    first_good_joined = min((one.joined or 0 for one in log.workers.values() if _is_good(one)), default=math.inf)
    bad, certain = [], False
    for worker in unlucky:
        failures = log.failures.get(worker.main_failure or "")
        category = log.categories.get(failures.category) if failures else None
        last_finish = worker.last_finish or 0
        if failures is None or category is None or last_finish < first_good_joined:
            continue
        if not worker.failed_in_a_row and last_finish - failures.last > failures.last - failures.first:
            continue  # it had the free slot for a series of tasks that fail at once, and then went on as before
        # The only worker with a GPU has all the failures of the tasks that need one, but all their successes too.
        if category.tasks.succeeded <= their_successes or (category.last_success or 0) < failures.first:
            continue
        is_connected_and_failing = worker.left is None and worker.failed_in_a_row > 0
        if is_connected_and_failing or last_finish >= since:
            bad.append(worker)
            last_success_sent = (category.last_success or 0) - (category.run_times.p95 if category.run_times else 0)
            certain = certain or last_success_sent >= failures.first
    certain = certain or _were_sent_no_later(bad, log)
    return _described(bad, _outcomes_without(unlucky, log), log, certain=certain) if bad else None


def _were_sent_no_later(bad: Workers, log: RunLog) -> bool:
    """Whether several of these workers failed a task that was sent before one of its category that succeeded."""
    attempts = [(task.category, one) for task in log.examples.values() for one in task.attempts if one.start]
    last_good: dict[str, float] = {}
    for category, attempt in attempts:
        if attempt.outcome == "succeeded":
            last_good[category] = max(last_good.get(category, 0), attempt.start or 0)
    early = {
        one.worker for name, one in attempts if one.outcome == "failed" and (one.start or 0) < last_good.get(name, 0)
    }
    return len(early & {worker.id for worker in bad}) >= _SEVERAL


def _beside_long_tasks(units: list[Workers], log: RunLog, now: float) -> BadWorkers | None:
    """A queue of long tasks can be swallowed before the first of them has succeeded."""
    bad = [worker for worker in _distinct(units) if worker.failed and not worker.succeeded]
    failures = log.failures.get(max(bad, key=lambda worker: worker.failed).main_failure or "") if bad else None
    if failures is None:
        return None
    # At most: as if every core had held a task all the time.
    cores = sum(worker.size.cores or 1 for worker in bad)
    seconds_to_fail = (failures.last - failures.first) * cores / _outcomes(bad).failed
    # Older tasks may have begun before a general fault, so they count only beside one host that fails as it joins.
    earliest = failures.first - seconds_to_fail - _START_UP_SECONDS
    if failures.host_count == 1 and all((worker.joined or 0) >= earliest for worker in bad):
        earliest = 0
    latest = now - max(_LEAST_SECONDS, _TIMES_AS_LONG * seconds_to_fail)
    peers = [one for one in log.connected if not one.failed and one.oldest_category == failures.category]
    peers = [peer for peer in peers if peer.oldest and earliest <= peer.oldest <= latest]
    others = _outcomes_without(bad, log)
    as_if_done = Outcomes(sum(peer.running for peer in peers), others.failed)
    if as_if_done.succeeded < _LEAST_SUCCESSES or not _is_no_chance(bad, as_if_done, len(log.workers)):
        return None
    return _described(bad, others, log, certain=False, peers=peers)


def _described(
    bad: Workers, others: Outcomes, log: RunLog, *, certain: bool, peers: Workers | None = None
) -> BadWorkers:
    hosts = {worker.host for worker in bad}
    good_workers = [*filter(_is_good, log.workers.values()), *(peers or ())]
    bad_hosts = hosts - {worker.host for worker in good_workers}
    # The log has the failures of each host, but for a single worker only the main way in which it failed.
    blamed = Counter[str]()
    for failures in log.failures.values():
        blamed[failures.category] += sum(tasks for host, tasks in failures.hosts.items() if host in bad_hosts)
    for worker in bad:
        main = log.failures[worker.main_failure or ""]
        if worker.host not in bad_hosts or worker.host not in main.hosts:
            blamed[main.category] += worker.failed
    return BadWorkers(
        addresses=tuple(worker.address or worker.id for worker in bad),
        hosts=tuple(sorted(hosts)),
        bad_hosts=tuple(sorted(bad_hosts)),
        outcomes=_outcomes(bad),
        others=others,
        main=log.failures[max(bad, key=lambda worker: worker.failed).main_failure or ""],
        failures_by_category=blamed,
        certain=certain,
        outlasting=sum(peer.running for peer in peers or ()),
    )


def _is_no_chance(unit: Workers, others: Outcomes, workers: int) -> bool:
    """Whether its share of failures, or its last failures in a row, would be rare at the others' share."""
    outcomes = _outcomes(unit)
    usual, share = (others.failed + 1) / (others.total + 2), outcomes.failed / outcomes.total
    if usual > _BAD_SHARE / 2 and share < 2 * usual:
        return False  # where all fail many, hosts differ for more reasons than chance
    streak = _in_a_row(unit) * math.log(usual) + math.log(outcomes.total)
    # Chernoff's bound: n outcomes show such a share by chance at most once in exp(n times the divergence).
    pairs = ((share, usual), (1 - share, 1 - usual))
    divergence = sum(seen * math.log(seen / expected) for seen, expected in pairs if seen)
    overall = -outcomes.total * divergence if share > usual else 0
    return min(streak, overall) + math.log(workers) < math.log(_BY_CHANCE)


def _distinct(units: Iterable[Workers]) -> Workers:
    return list({worker.id: worker for unit in units for worker in unit}.values())


def _in_a_row(workers: Workers) -> int:
    return sum(worker.failed_in_a_row for worker in workers)


def _outcomes(workers: Workers) -> Outcomes:
    return Outcomes(sum(one.succeeded for one in workers), sum(one.failed for one in workers))


def _outcomes_without(workers: Workers, log: RunLog) -> Outcomes:
    theirs = _outcomes(workers)
    return Outcomes(max(log.tasks.succeeded - theirs.succeeded, 0), max(log.tasks.failed - theirs.failed, 0))
