"""What would shorten a run: the few changes that could save most, each with its evidence and an upper bound."""

import statistics
from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import asdict

from wqtop import words
from wqtop.advice import applications
from wqtop.advice.spellings import spelling
from wqtop.diagnosis.tasks import use
from wqtop.model.log import Attempt, Departure, LoggedCategory, MovedFile, RunLog, Standstill, Way
from wqtop.model.value import Value
from wqtop.run.run import Run

_MOST_CHANGES = 3
_LEAST_SHARE = 0.1
_LEAST_SECONDS = 5
_MOST_STRAGGLERS = 10
_TIMES_THE_USUAL = 3
_SHARE_IT = (
    "Let workers copy it from each other: declare it with cache=True, leave peer transfers on, and let one task "
    "that needs it finish before you submit the rest."
)


class Change(Value, frozen=True):
    kind: str
    seconds: float
    """The most that it could save."""
    evidence: str
    advice: str


class Straggler(Value, frozen=True):
    """A task that took far longer than its like, and went on after the others were done."""

    task: int
    host: str | None
    phase: str
    seconds: float
    """Of that phase, which was its longest. It is `running` where the log tells no phases."""
    delay: float
    """By how much it lengthened the run."""


def changes(run: Run, log: RunLog) -> list[Change]:
    """The changes worth making, the largest first. They may overlap, so their savings do not add up."""
    if not log.whole or not log.tasks.succeeded:
        return []
    found = [*_transfers(run, log), *_downloads(run, log), *_slow_tasks(run, log), *_whole_workers(run, log)]
    found += [*_oversized(run, log), _application(log), *_late_workers(log), *awaited_workers(run, log)]
    found = [change for change in found if _is_worth_it(change.seconds, log)]
    return sorted(found, key=lambda change: -change.seconds)[:_MOST_CHANGES]


def seconds_lost(log: RunLog) -> tuple[float, float]:
    """The run's time that went on fetching, and on retrieving. Each moment is shared among the tasks on workers."""
    busy, step = [one for one in log.timeline.slices.values() if one.running], log.timeline.step
    fetching = sum(min(one.fetching / one.running, 1) for one in busy)
    return fetching * step, sum(min(one.retrieving / one.running, 1) for one in busy) * step


def stragglers(log: RunLog) -> list[Straggler]:
    """The tasks that held up the end of the run, the costliest first."""
    succeeded = [(task, task.attempts[-1]) for task in log.examples.values() if task.attempts]
    succeeded = [(task, attempt) for task, attempt in succeeded if attempt.outcome == "succeeded"]
    succeeded.sort(key=lambda pair: pair[1].end or 0, reverse=True)
    slow = []
    for task, attempt in succeeded[: _MOST_STRAGGLERS + 1]:
        usual = statistics.median(_held(other) for like, other in succeeded if like.category == task.category)
        if not _stands_out(attempt, usual):
            break
        slow.append((task, attempt, usual))
    if len(slow) > _MOST_STRAGGLERS:  # the whole last wave was slow, so a straggler must stand out from that
        of_wave = statistics.median(_held(attempt) for _, attempt, _ in slow)
        slow = list(takewhile(lambda one: _stands_out(one[1], of_wave), slow))
    if log.tasks.left or len(slow) == len(succeeded):
        return []
    others_done = succeeded[len(slow)][1].end or 0
    found = []
    for task, attempt, usual in slow:
        start, end = attempt.start or 0, attempt.end or 0
        if start < others_done:  # one that began after the others, such as a merge, is another kind of work
            phases = asdict(attempt.phases) if attempt.phases else {"running": end - start}
            phase, seconds = max(phases.items(), key=lambda item: item[1])
            delay = end - max(others_done, start + usual)
            found.append(Straggler(task.id, attempt.host, phase, round(seconds, 1), round(delay, 1)))
    return sorted((one for one in found if one.delay >= _LEAST_SECONDS), key=lambda one: -one.delay)


def _stands_out(attempt: Attempt, usual: float) -> bool:
    return _held(attempt) >= max(_TIMES_THE_USUAL * usual, usual + _LEAST_SECONDS)


def _held(attempt: Attempt) -> float:
    return attempt.end - attempt.start if attempt.start and attempt.end else 0


def _is_worth_it(seconds: float, log: RunLog) -> bool:
    return seconds >= max(_LEAST_SHARE * log.seconds, _LEAST_SECONDS)


def _slack(log: RunLog) -> float:
    """The most that quicker transfers could save: the time that the same workers did not need for executing."""
    cores, slices = log.core_seconds, log.timeline.slices.values()
    if cores.succeeded and cores.offered:
        waiting = log.phases.fetching + log.phases.retrieving if log.phases else 0
        busy_share = (cores.succeeded - waiting + cores.failed + cores.unfinished) / cores.offered
    else:  # function calls hold no cores
        places = max((max(one.running, one.workers) for one in slices), default=0) * len(slices)
        busy_share = sum(one.running - one.fetching - one.retrieving for one in slices) / max(places, 1)
    with_workers = log.seconds - log.standstill.get(Standstill.NO_WORKERS, 0)
    times = [one.run_times for one in log.categories.values() if one.run_times]
    # Without phases, the longest run time may be mostly a wait for the manager.
    longest = max((one.longest if log.phases else one.median for one in times), default=0)
    could_execute = with_workers - log.standstill.get(Standstill.TRANSFERRING, 0)
    return with_workers - max(could_execute * busy_share, longest)


def _main_files(log: RunLog, *ways: Way) -> list[MovedFile]:
    """The costliest file that was moved in one of these ways, and the second if that cost a fifth as much."""
    files = [file for file in log.files if file.way in ways][:2]
    return [file for file in files if file.seconds >= files[0].seconds / 5]


def _named(files: list[MovedFile]) -> str:
    named = {f'"{words.name(one.name)}" ({words.size(one.size)}{_times(one.copies)})': None for one in files}
    return f", most of all {words.listing(named)}" if files else ""


def _times(copies: int) -> str:
    return f", {copies:,} times" if copies > 1 else ""


def _transfers(run: Run, log: RunLog) -> Iterator[Change]:
    files = _main_files(log, "sent", "received")
    byte_count = (log.bytes_sent or 0) + (log.bytes_received or 0)
    moved = words.size(byte_count) if byte_count else "files"
    evidence = f"The manager spent {words.span(log.transfer_seconds)} moving {moved}{_named(files)}."
    unused = sum(not (one.succeeded or one.failed or one.lost or one.running) for one in log.workers.values())
    if unused and len(log.workers) == log.joined:
        evidence += f" {unused:,} of {words.count(log.joined, 'worker')} never ran a task."
    advice = "Let tasks use a shared file system for their files."
    if run.is_script and files:
        if log.engine == "vine" and files[0].way == "received":
            advice = "Leave outputs that only other tasks need on the workers: declare_temp()."
        elif log.engine == "vine":
            advice = "It sends one copy at a time. Put large inputs on a web server: declare_url(URL, cache=True)."
        elif files[0].way == "sent" and files[0].copies > log.joined:
            advice = "If those are copies of one file, let workers keep it: specify_input_file(..., cache=True)."
    yield Change("transfers", min(log.transfer_seconds, _slack(log)), evidence, advice)


def _downloads(run: Run, log: RunLog) -> Iterator[Change]:
    of_stragglers = max((one.delay for one in stragglers(log) if one.phase == "fetching"), default=0)
    lost = seconds_lost(log)[0] - of_stragglers
    if not _is_worth_it(lost, log):
        return
    any_waited = log.timeline.step * sum(1 for one in log.timeline.slices.values() if one.fetching)
    most = min(any_waited, _slack(log)) - of_stragglers
    # The time to unpack a file can include the wait for its download.
    files, unpacked = _main_files(log, "fetched"), _main_files(log, "unpacked")
    advice = "Make the inputs smaller, or fetch them before the run, to where workers or the manager can read them."
    if log.libraries.started and not (files or unpacked):
        return  # a call's wait for its library to start looks the same
    if unpacked and unpacked[0].seconds > 2 * sum(file.seconds for file in files):
        files, advice = unpacked, "Each worker unpacks it. Make it smaller, or quicker to unpack."
    elif files and files[0].copies > 1 and not files[0].shared and run.is_script:
        sharing_saves = most - files[0].quickest  # one copy still comes from its source
        if _is_worth_it(sharing_saves, log):
            most = sharing_saves
            advice = _SHARE_IT if log.has_debug else f"{_SHARE_IT} Only a debug log would show if they already do."
    share = words.percent(min((any_waited - of_stragglers) / max(log.seconds, 1), 1))
    evidence = f"For {share} of the run some task waited for its inputs{_named(files)}."
    yield Change("downloads", most, evidence, advice)


def _slow_tasks(run: Run, log: RunLog) -> Iterator[Change]:
    if not (slow := stragglers(log)):
        return
    worst, host = slow[0], slow[0].host or ""
    evidence = (
        f"Task {worst.task} spent {words.span(worst.seconds)} {worst.phase} on {words.name(host)}, and ended after "
        f"{log.tasks.succeeded - len(slow):,} others were done."
    )
    if len(slow) > 1:
        evidence += f" So did {len(slow) - 1:,} more."
    advice = "To tell a slow host from a large task, run that task again on another host."
    if all(worker.host == host for worker in log.workers.values()):
        advice = "Split that task." if worst.phase in ("executing", "running") else "Make that task's files smaller."
    elif log.has_debug and (worst.phase == "fetching" or len(slow) > 1) and all(one.host == host for one in slow):
        advice = f"If that host is slow, do without it. {applications.keep_away(run, [host])}"
    yield Change("stragglers", worst.delay, evidence, advice)


def _application(log: RunLog) -> Change:
    submitting = log.standstill.get(Standstill.SUBMITTING, 0)
    seconds = submitting + sum(log.standstill.get(why, 0) for why in (Standstill.NO_TASKS, Standstill.UNCOLLECTED))
    # While the application computes, tasks that have ended still count as running.
    seconds = max(seconds, min(seconds + seconds_lost(log)[1], dict(log.manager_time).get("application", 0)))
    doing = "submitted tasks" if submitting > seconds / 2 else "had no task out or left results uncollected"
    evidence = f"For {words.span(seconds)}, nothing executed while the application {doing}."
    advice = "Move the work that it does itself into tasks, or do that while tasks run."
    return Change("application", seconds, evidence, advice)


def _saved_by_sharing(category: LoggedCategory, gain: float, log: RunLog) -> float:
    """The most seconds that would be saved if `gain` times as many of a category's tasks ran at once."""
    busy = [one for one in log.timeline.slices.values() if one.running]
    queued = log.timeline.step * sum(1 for one in busy if one.waiting and one.running >= one.workers)
    seconds = category.run_times.median if category.run_times else 0
    share = min(
        category.tasks.succeeded * seconds * (category.cores_given or 0) / max(log.core_seconds.succeeded, 1), 1
    )
    return min(queued, len(busy) * log.timeline.step * share * (1 - 1 / gain))


def _oversized(run: Run, log: RunLog) -> Iterator[Change]:
    for name, smaller in use.smaller_requests_of_log(run).items():
        seconds = _saved_by_sharing(log.categories[name], smaller.gain, log)
        yield Change("oversized", seconds, use.evidence(smaller, run), use.setting(smaller, run))


def _whole_workers(run: Run, log: RunLog) -> Iterator[Change]:
    for category in log.categories.values():
        cores, used = category.cores_given or 0, category.measured.most.cores if category.measured else None
        if not category.name or any(category.request) or cores < 2 or not category.run_times or (used or 0) > 1.5:
            continue
        if category.tasks.succeeded < 2:  # a lone task often comes before all others, as coffea's first does
            continue
        evidence = (
            f'Tasks of "{words.name(category.name)}" requested nothing, so each took a whole worker of '
            f"{words.count(cores, 'core')} while others waited."
        )
        advice = f"If one core is enough, say so: {applications.request(run, 'cores', 1)}"
        yield Change("whole-worker", _saved_by_sharing(category, cores, log), evidence, advice)


def _late_workers(log: RunLog) -> Iterator[Change]:
    if log.departures.keys() & {Departure.SLOW, Departure.MANAGER_DISK, Departure.TRANSFERS}:
        return  # the manager dropped them itself, and a finding says why
    seconds = sum(log.standstill.get(why, 0) for why in (Standstill.NO_WORKERS, Standstill.TOO_BIG))
    evidence = f"For {words.span(seconds)}, tasks waited and no worker that could take them was connected."
    yield Change("workers", seconds, evidence, "Start the workers earlier, and keep them until the end.")


def awaited_workers(run: Run, log: RunLog) -> Iterator[Change]:
    """The wait that the setting wait-for-workers caused. It ends, and the first task is sent, as one more joins."""
    first_sent = min((task.attempts[0].start or 0 for task in log.examples.values() if task.attempts), default=0)
    stretch = next((one for one in log.stretches if one.why is Standstill.NOT_DISPATCHED), None)
    if log.awaited_workers:
        seconds = min(log.standstill.get(Standstill.NOT_DISPATCHED, 0), first_sent - (log.started or 0))
        why = f"{log.awaited_workers:,} had joined, as wait-for-workers demands"
    elif stretch and stretch.workers and first_sent >= stretch.end - 1:
        round_counts = [count for count in (stretch.workers, stretch.workers + 1) if count % 5 == 0]
        if not round_counts or not any(abs((one.joined or 0) - stretch.end) <= 2 for one in log.workers.values()):
            return
        seconds, why = (
            stretch.end - stretch.start,
            f"{round_counts[0]:,} had joined, likely because of wait-for-workers",
        )
    else:
        return
    evidence = f"Workers were idle for {words.span(seconds)}, until {why}."
    setting = spelling(run, "wait-for-workers") or "that setting"
    yield Change("wait-for-workers", seconds, evidence, f"Take out {setting}.")
