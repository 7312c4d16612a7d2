"""The account of a whole run: where its time went and what its categories needed, in figures and in words."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec.structs import asdict

from wqtop import words
from wqtop.diagnosis import limits
from wqtop.diagnosis.files.lost import done_again
from wqtop.diagnosis.results import causes
from wqtop.diagnosis.results.causes import megabytes_to_ask
from wqtop.diagnosis.tasks import use
from wqtop.explain import savings
from wqtop.model.causes import Cause
from wqtop.model.failures import Failures, Retries
from wqtop.model.log import Departure, LoggedCategory, RunLog, Standstill, Stretch, Timeline
from wqtop.model.resources import Resources
from wqtop.model.value import Value
from wqtop.run.run import Run

_EVICTION_SECONDS = 10
_FEWEST_EVICTED = 10
_EVICTED_SHARE = 0.5
_FEW_OF_PEAK = 0.1
_LEAST_PEAK = 4
_SHORTEST_TAIL = 10

_MOST_LINES = 6
_MOST_FILES = 4
_MOST_CATEGORIES = 12
_LEAST_SHARE = 0.005
_LEAST_TAIL = 0.05
_TIMES = {
    "running": "tasks ran",
    "fetching": "tasks waited for their inputs",
    "retrieving": "results waited for the manager",
    Standstill.NO_WORKERS: "tasks waited for workers",
    Standstill.TOO_BIG: "no worker was big enough",
    Standstill.CACHE_FULL: "the workers' caches left too little disk",
    Standstill.NOT_DISPATCHED: "tasks waited though workers were there",
    Standstill.LIBRARIES: "tasks waited while libraries started",
    Standstill.UNCOLLECTED: "results waited for the application",
    Standstill.NO_TASKS: "there were no tasks",
    Standstill.SUBMITTING: "the application was still submitting",
    Standstill.TRANSFERRING: "only the manager moved files",
}
_CORES = {
    "fetching": "waiting for inputs",
    "retrieving": "retrieving results",
    "failed": "tasks that failed",
    "evicted": "work lost with workers that left",
    "retried": "attempts that were repeated",
    "unfinished": "tasks that did not finish",
    "libraries": "libraries and their calls",
    "idle": "idle",
}
_DEPARTURES = {
    Departure.LOST: "lost",
    Departure.IDLE: "left when idle",
    Departure.RELEASED: "released",
    Departure.WALL_TIME: "reached the wall time",
    Departure.DISK: "ran out of disk",
    Departure.SLOW: "removed as slow",
    Departure.TRANSFERS: "removed after failed transfers",
    Departure.MANAGER_DISK: "removed when the manager's disk was full",
}


class Tail(Value, frozen=True):
    """The end of a run, when nothing waited and a tenth at most of its usual tasks still ran."""

    seconds: float
    tasks: int
    """How many ran for most of it."""


class Eviction(Value, frozen=True):
    """The most workers that were lost at once, if they were half of the pool or more."""

    at: float
    """Seconds into the run."""
    lost: int
    connected: int


class Advised(Value, frozen=True):
    size: Resources
    is_least: bool
    """Tasks were stopped at their limit, so they may need more than they were seen to use."""


class Unused(Value, frozen=True):
    """What the tasks that were measured had reserved, and did not use."""

    core_hours: float
    gigabyte_hours: float


class Account(Value, frozen=True):
    run: Run
    log: RunLog
    ending: Literal["exited", "died", "ended", "running", "unknown"]
    seconds: float
    """From the log's first line to its last."""
    time: dict[str, float]
    """Those seconds, as `running` and by each reason that no task did."""
    tail: Tail | None
    eviction: Eviction | None
    core_seconds: dict[str, float]
    """What the workers offered, by what held it, and `idle`."""
    advised: dict[str, Advised]
    """For the categories whose use was measured."""
    unused: Unused | None
    changes: list[savings.Change]
    stragglers: list[savings.Straggler]


def account(run: Run) -> Account | None:
    """None without a log, since nothing else has the past."""
    if (log := run.log) is None:
        return None
    still = {str(why): spent for why, spent in log.standstill.items()}
    held = asdict(log.core_seconds)
    offered = held.pop("offered")
    smaller = use.smaller_requests_of_log(run)
    return Account(
        run=run,
        log=log,
        ending=run.ending.how if run.ending else "running",
        seconds=round(log.seconds, 1),
        time={"running": round(max(log.seconds - sum(still.values()), 0), 1), **still},
        tail=_tail(log.timeline),
        eviction=_eviction(log),
        core_seconds={**held, "idle": round(max(offered - sum(held.values()), 0), 1)},
        advised={
            name: advised
            for name, one in log.categories.items()
            if (advised := _advised(one, smaller.get(name), run, log))
        },
        unused=_unused(log),
        changes=savings.changes(run, log),
        stragglers=savings.stragglers(log),
    )


def _advised(category: LoggedCategory, smaller: use.Smaller | None, run: Run, log: RunLog) -> Advised | None:
    if category.measured is None:
        return None
    cores = max(math.ceil(category.measured.most.cores or 0), 1)
    size = Resources(cores, *(megabytes_to_ask(run, category.name, resource) for resource in ("memory", "disk")))
    failures = [one for one in log.failures.values() if one.category == category.name]
    was_stopped = any(one.cause in (Cause.MEMORY, Cause.DISK) for one in failures)
    if was_stopped or not category.tasks.succeeded:
        return Advised(Resources.most((size, category.request)), is_least=True)
    return Advised(Resources.most((size, smaller.advised)) if smaller else size, is_least=False)


def _unused(log: RunLog) -> Unused | None:
    measured = [one.measured for one in log.categories.values() if one.measured]
    cores = sum(one.unused_core_seconds for one in measured) / 3600
    memory = sum(one.unused_megabyte_seconds for one in measured) / 3_600_000
    return Unused(round(cores, 3), round(memory, 3)) if cores or memory else None


def _tail(timeline: Timeline) -> Tail | None:
    slices = [timeline.slices[number] for number in sorted(timeline.slices)]
    peak = max((one.running for one in slices), default=0)
    if peak < _LEAST_PEAK:
        return None
    few = max(peak * _FEW_OF_PEAK, 1)
    last_busy = max(number for number, one in enumerate(slices) if one.waiting or one.running > few)
    running = [one.running for one in slices[last_busy + 1 :] if one.running]
    seconds = len(running) * timeline.step
    return Tail(seconds, statistics.median_high(running)) if seconds >= _SHORTEST_TAIL else None


def _eviction(log: RunLog) -> Eviction | None:
    workers = log.workers.values()
    losses = sorted(worker.left for worker in workers if worker.left and worker.why_left is Departure.LOST)
    if not losses or len(workers) != log.joined:  # of very many workers, only some are remembered
        return None
    windows = (range(first, bisect_right(losses, at + _EVICTION_SECONDS)) for first, at in enumerate(losses))
    at_once = [losses[index] for index in max(windows, key=len)]
    connected = sum((one.joined or 0) <= at_once[-1] and (one.left or math.inf) >= at_once[0] for one in workers)
    if len(at_once) < max(_FEWEST_EVICTED, connected * _EVICTED_SHARE):
        return None
    return Eviction(statistics.median(at_once) - (log.started or 0), len(at_once), connected)


class Section(Value, frozen=True):
    """Sentences, then a table if it has a header. All of its text is printable."""

    title: str
    lines: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str | float | None, ...], ...] = ()


def sections(account: Account) -> tuple[Section, ...]:
    log = account.log
    failures = sorted(log.failures.values(), key=lambda one: -one.tasks)
    retries = sorted(log.retries.values(), key=lambda one: -one.attempts)
    core_labels = _CORES | {"succeeded": f"tasks that {_exited_well(log)}"}
    waits = savings.awaited_workers(account.run, log)
    awaited = [one.evidence for one in waits if one.seconds >= 1 and one not in account.changes]
    uses = [_use(log.categories[name], account) for name in account.advised]
    every = (
        Section("What would shorten it", tuple(_change(one, account) for one in account.changes)),
        Section("The run", (*_outcome(account), *limits.of_log(account.run.log))),
        Section("Failures", _shortened([_failures(one) for one in failures])),
        Section("Sent again", _shortened([_retries(one, log) for one in retries])),
        Section("Nothing ran", (*_stretches(log), *awaited)),
        Section("Where the time went", (*_shares(_time_by_phase(account), _TIMES, cores=False), *_tail_line(account))),
        Section("Where the workers' cores went", tuple(_shares(_cores_by_phase(account), core_labels, cores=True))),
        Section("Costliest files", _files(log)),
        _categories(log),
        Section("Measured use", (*_shortened(uses), *_unused_line(account.unused))),
    )
    if log.engine is None and log.rules:  # a journal tells only of rules
        return (Section("The run", (_ending(account), *_rules(account), *limits.of_log(account.run.log))),)
    return tuple(section for section in every if section.lines or section.rows)


def _change(change: savings.Change, account: Account) -> str:
    return f"At most {_part_of_the_run(change.seconds, account)}: {change.evidence} {change.advice}"


def _part_of_the_run(seconds: float, account: Account) -> str:
    return f"{words.span(seconds)} ({words.percent(min(seconds / max(account.seconds, 1), 1))})"


def _time_by_phase(account: Account) -> dict[str, float]:
    fetching, retrieving = savings.seconds_lost(account.log)
    executing = max(account.time["running"] - fetching - retrieving, 0)
    return account.time | {"running": executing, "fetching": fetching, "retrieving": retrieving}


def _cores_by_phase(account: Account) -> dict[str, float]:
    if (phases := account.log.phases) is None:
        return account.core_seconds
    parts = {"succeeded": phases.executing, "fetching": phases.fetching, "retrieving": phases.retrieving}
    return account.core_seconds | parts


def _files(log: RunLog) -> tuple[str, ...]:
    return tuple(
        f'"{words.name(file.name)}", {words.size(file.size)}: {file.way} {words.count(file.copies, "time")}, '
        f"in {_run_time(file.seconds / file.copies)}{' each' if file.copies > 1 else ''}."
        for file in log.files[:_MOST_FILES]
        if file.seconds >= max(log.seconds * _LEAST_TAIL, 1)
    )


def _shortened(lines: list[str]) -> tuple[str, ...]:
    if len(lines) <= _MOST_LINES:
        return tuple(lines)
    return (*lines[: _MOST_LINES - 1], f"And {len(lines) - _MOST_LINES + 1:,} more.")


def _ending(account: Account) -> str:
    took = words.span(account.seconds)
    if account.ending == "unknown" and account.log.end_missing:
        return f"Its log is cut short after {took}, and does not show how the run went on."
    if account.log.rules and account.log.rules.aborted:
        return f"It was aborted after {took}."
    if account.ending == "died" and account.log.waits_for_workers:
        lasted = f"It ran for {took} or more." if account.seconds >= 1 else "No log shows how long it ran."
        return f"It died while its tasks waited for workers. {lasted}"
    return {
        "exited": f"It exited after {took}.",
        "died": f"It died: its log breaks off after {took}.",
        "ended": f"It ended without a closing line. Its log covers {took}.",
        "running": f"It still runs. Its log covers {took}.",
        "unknown": f"Its log covers {took}, and has no closing line.",
    }[account.ending]


def _outcome(account: Account) -> Iterator[str]:
    tasks = account.log.tasks
    yield _ending(account)
    cancelled = f", {tasks.cancelled:,} cancelled" if tasks.cancelled else ""
    succeeded = f"{tasks.succeeded:,} {_succeeded(account.log)}"
    failed = "known to have failed" if account.log.unseen_results else "failed"
    what = "Tasks, one for each try of a rule" if account.log.rules and tasks.failed else "Tasks"
    yield f"{what}: {succeeded}, {tasks.failed:,} {failed}{cancelled}, {tasks.left:,} {_left(account)}."
    yield from _rules(account)
    yield from filter(None, [done_again(account.run)])
    gone = "".join(f", {count:,} {_DEPARTURES[why]}" for why, count in sorted(account.log.departures.items()))
    yield f"Workers: {account.log.joined:,} joined{gone}."
    if eviction := account.eviction:
        yield (
            f"About {words.span(eviction.at)} in, {eviction.lost:,} of {eviction.connected:,} workers "
            f"were lost within {_EVICTION_SECONDS} s."
        )
    if (libraries := account.log.libraries).sent:
        yield f"Libraries: {libraries.sent:,} sent, {libraries.started:,} started, {libraries.exited:,} exited."


def _rules(account: Account) -> Iterator[str]:
    if rules := account.log.rules:
        counts = f"{rules.complete:,} complete, {rules.failed:,} failed, {rules.left:,} {_left(account)}"
        yield f"Makeflow's rules: {counts}."


def _left(account: Account) -> str:
    return "left" if account.ending in ("exited", "died", "ended") else "unfinished"


def _succeeded(log: RunLog) -> str:
    """The word for tasks that ended well. Without parsl.log or its result, one that raised looks the same."""
    lacks_parsl_log = log.application == "parsl" and not log.application_log_read
    return "returned" if lacks_parsl_log or log.unseen_results else "succeeded"


def _exited_well(log: RunLog) -> str:
    """What the tasks did that the manager took for successes. It has their time only as one sum."""
    if not log.tasks.repeated and not any(kind.startswith(Cause.EXCEPTION) for kind in log.failures):
        return _succeeded(log)
    return f"{_succeeded(log)} or raised" if log.tasks.succeeded else "raised"


def _tasks(category: str) -> str:
    return f'"{words.name(category)}"' if category else "unknown category"


def _failures(failures: Failures) -> str:
    why = causes.label(failures)
    hosts = words.count(failures.host_count, "host") if failures.host_count > 1 else next(iter(failures.hosts), None)
    where = f", on {words.name(hosts)}" if hosts else ""
    details = causes.details(failures.name, failures.excess)
    return f"{words.count(failures.tasks, 'task')} of {_tasks(failures.category)}: {why}{details}{where}."


def _retries(retries: Retries, log: RunLog) -> str:
    unknown = "the worker left" if retries.worker_left else "the logs do not say why"
    why = causes.label_of(retries.cause) if retries.cause else unknown
    of_all = f" of {words.count(retries.tasks, 'task')}" if retries.tasks else ""
    return (
        f"{words.count(retries.attempts, 'attempt')} of {_tasks(retries.category)}: "
        f"{why}{causes.details(retries.name, retries.excess)}. {retries.recovered:,}{of_all} {_succeeded(log)} later."
    )


def _stretches(log: RunLog) -> tuple[str, ...]:
    longest = sorted(log.stretches, key=lambda stretch: stretch.start - stretch.end)[:_MOST_LINES]
    lines = [_stretch(stretch, log) for stretch in log.stretches if stretch in longest]
    return (*lines, "And some shorter stretches.") if len(log.stretches) > len(lines) else tuple(lines)


def _stretch(stretch: Stretch, log: RunLog) -> str:
    since = stretch.start - (log.started or 0)
    when = f"From {words.span(since)} in" if since >= 1 else "From the start"
    return f"{when}, for {words.span(stretch.end - stretch.start)}: {_TIMES[stretch.why]}."


def _shares(seconds: Mapping[str, float], labels: Mapping[str, str], cores: bool) -> Iterator[str]:
    total = sum(seconds.values())
    for key, spent in sorted(seconds.items(), key=lambda item: -item[1]):
        if round(spent) and spent >= total * _LEAST_SHARE:
            amount = _core_time(spent, total) if cores else words.span(spent)
            yield f"{words.percent(spent / total):>4} {labels[key]} ({amount})"


def _core_time(seconds: float, total: float) -> str:
    if total < 36_000:
        return words.count(round(seconds), "core-second")
    return f"{seconds / 3600:,.1f} core-hours"


def _tail_line(account: Account) -> Iterator[str]:
    if (tail := account.tail) and tail.seconds >= account.seconds * _LEAST_TAIL:
        yield f"The last {_part_of_the_run(tail.seconds, account)} went on {words.count(tail.tasks, 'task')} at a time."


def _categories(log: RunLog) -> Section:
    largest = sorted(log.categories.values(), key=lambda one: -one.tasks.outcomes - one.tasks.left)
    more = f"The {_MOST_CATEGORIES} largest of {len(largest):,}."
    return Section(
        "Categories",
        (more,) if len(largest) > _MOST_CATEGORIES else (),
        ("CATEGORY", _succeeded(log).upper(), "FAILED", "LEFT", "MEDIAN", "95%", "LONGEST"),
        tuple(map(_category_row, largest[:_MOST_CATEGORIES])),
    )


def _category_row(category: LoggedCategory) -> tuple[str | float | None, ...]:
    tasks, times = category.tasks, category.run_times
    spelled = [_run_time(seconds) for seconds in (times.median, times.p95, times.longest)] if times else [None] * 3
    return (words.name(category.name) or "(unknown)", tasks.succeeded, tasks.failed, tasks.left, *spelled)


def _run_time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 10 else words.span(seconds)


def _unused_line(unused: Unused | None) -> Iterator[str]:
    if unused:
        cores = _core_time(3600 * unused.core_hours, 3600 * unused.core_hours)
        yield f"Reserved and not used: {cores}, and {words.number(unused.gigabyte_hours)} GB-hours of memory."


def _use(category: LoggedCategory, account: Account) -> str:
    advised = account.advised[category.name]
    used = category.measured.most.only(("memory", "disk")) if category.measured else Resources()
    asked, most, ask = (size.spelled(words.megabytes) for size in (category.request, used, advised.size))
    return (
        f"Tasks of {_tasks(category.name)} asked for {asked}, and used up to {most}. "
        f"Ask for {'at least ' if advised.is_least else ''}{ask}."
    )
