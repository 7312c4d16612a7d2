"""An account in words, short enough to mail. The text report and the screen show the same sections."""

from collections.abc import Iterator, Mapping

from wqtop import words
from wqtop.diagnosis.whole_run.account import EVICTION_SECONDS, Account
from wqtop.model.cause import Cause
from wqtop.model.log import Departure, Excess, Failures, LoggedCategory, Retries, RunLog, Standstill, Stretch
from wqtop.model.value import Value

_MOST_LINES = 6
_MOST_CATEGORIES = 12
_LEAST_SHARE = 0.005
_LEAST_TAIL = 0.05
_TIMES = {
    "running": "tasks ran",
    Standstill.NO_WORKERS: "tasks waited for workers",
    Standstill.TOO_BIG: "no worker was big enough",
    Standstill.NOT_DISPATCHED: "tasks waited though workers were there",
    Standstill.LIBRARIES: "tasks waited while libraries started",
    Standstill.UNCOLLECTED: "results waited for the application",
    Standstill.NO_TASKS: "there were no tasks",
}
_CORES = {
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
_CAUSES = {
    Cause.INPUT_MISSING: "an input was missing",
    Cause.OUTPUT_MISSING: "an output was missing",
    Cause.MEMORY: "out of memory",
    Cause.DISK: "out of disk",
    Cause.TIME_LIMIT: "out of time",
    Cause.INPUT_FETCH: "an input could not be fetched",
    Cause.LIBRARY: "a library failed",
    Cause.MANAGER_DISK: "the manager's disk was full",
    Cause.WORKER_DISK: "the worker outgrew its disk",
    Cause.WORKER_WALL_TIME: "the worker reached its wall time",
    Cause.SLOW_WORKER_GUARD: "stopped by the guard against slow workers",
}


class Section(Value, frozen=True):
    """Sentences, then a table if it has a header. All of its text is printable."""

    title: str
    lines: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str | float | None, ...], ...] = ()


def sections(account: Account) -> tuple[Section, ...]:
    log = account.log
    core_labels = _CORES | {"succeeded": f"tasks that {_succeeded(log)}"}
    every = (
        Section("The run", (*_outcome(account), *caveats(log))),
        Section("Failures", _shortened([_failures(one) for one in _largest_failures(log)])),
        Section("Sent again", _shortened([_retries(one, log) for one in _largest_retries(log)])),
        Section("Nothing ran", _stretches(log)),
        Section("Where the time went", (*_shares(account.time, _TIMES, cores=False), *_tail(account))),
        Section("Where the workers' cores went", tuple(_shares(account.core_seconds, core_labels, cores=True))),
        _categories(log),
        Section("Measured use", _shortened([_use(log.categories[name], account) for name in account.advised])),
    )
    return tuple(section for section in every if section.lines or section.rows)


def _duration(seconds: float) -> str:
    """Finer than elsewhere, since the parts of a run should add up to the whole."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if seconds < 120:
        return words.duration(seconds)
    parts = ((hours, "h"), (minutes, "min")) if seconds >= 600 else ((minutes, "min"), (rest, "s"))
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts if amount)


def _shortened(lines: list[str]) -> tuple[str, ...]:
    if len(lines) <= _MOST_LINES:
        return tuple(lines)
    return (*lines[: _MOST_LINES - 1], f"And {len(lines) - _MOST_LINES + 1:,} more.")


def _ending(account: Account) -> str:
    took = _duration(account.seconds)
    if account.ending == "unknown" and account.log.end_missing:
        return f"Its log is cut short after {took}, and does not show how the run went on."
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
    left = "left" if account.ending in ("exited", "died", "ended") else "unfinished"
    succeeded = f"{tasks.succeeded:,} {_succeeded(account.log)}"
    yield f"Tasks: {succeeded}, {tasks.failed:,} failed{cancelled}, {tasks.left:,} {left}."
    if rules := account.log.rules:
        yield f"Makeflow's rules: {rules.complete:,} complete, {rules.failed:,} failed, {rules.left:,} {left}."
    gone = "".join(f", {count:,} {_DEPARTURES[why]}" for why, count in sorted(account.log.departures.items()))
    yield f"Workers: {account.log.joined:,} joined{gone}."
    if eviction := account.eviction:
        yield (
            f"About {_duration(eviction.at)} in, {eviction.lost:,} of {eviction.connected:,} workers "
            f"were lost within {EVICTION_SECONDS} s."
        )
    if (libraries := account.log.libraries).sent:
        yield f"Libraries: {libraries.sent:,} sent, {libraries.started:,} started, {libraries.exited:,} exited."


def _succeeded(log: RunLog) -> str:
    """To these logs, an app of Parsl's that raised an exception looks like one that did not."""
    return "returned" if log.application == "parsl" else "succeeded"


def caveats(log: RunLog) -> Iterator[str]:
    if log.progress is not None:
        yield f"Only {'the newest' if log.newest_only else 'a'} part of the log has been read so far."
    if log.start_missing:
        yield "The log lacks its start, so the counts are too low."
    if log.skipped:
        yield f"Skipped: {words.count(log.skipped, 'line')} that made no sense."
    if log.clock_steps:
        yield f"The clock stepped back {words.count(log.clock_steps, 'time')}, so later times are shifted."
    yield from map(words.printable, log.faults)


def _tasks(category: str) -> str:
    return f'"{words.name(category)}"' if category else "unknown category"


def _largest_failures(log: RunLog) -> list[Failures]:
    return sorted(log.failures.values(), key=lambda one: -one.tasks)


def _largest_retries(log: RunLog) -> list[Retries]:
    return sorted(log.retries.values(), key=lambda one: -one.attempts)


def _failures(failures: Failures) -> str:
    if failures.exit_code is not None:
        why = f"exit code {failures.exit_code}"
    else:
        why = _CAUSES.get(failures.cause, failures.cause) if failures.cause else failures.result
    hosts = words.count(failures.host_count, "host") if failures.host_count > 1 else next(iter(failures.hosts), None)
    where = f", on {words.name(hosts)}" if hosts else ""
    details = _details(failures.name, failures.excess)
    return f"{words.count(failures.tasks, 'task')} of {_tasks(failures.category)}: {why}{details}{where}."


def _retries(retries: Retries, log: RunLog) -> str:
    unknown = "the worker left" if retries.worker_left else "the logs do not say why"
    why = _CAUSES.get(retries.cause, retries.cause) if retries.cause else unknown
    of_all = f" of {words.count(retries.tasks, 'task')}" if retries.tasks else ""
    return (
        f"{words.count(retries.attempts, 'attempt')} of {_tasks(retries.category)}: "
        f"{why}{_details(retries.name, retries.excess)}. {retries.recovered:,}{of_all} {_succeeded(log)} later."
    )


def _details(name: str | None, excess: Excess | None) -> str:
    parts = [words.name(name)] if name else []
    if excess:
        unit = {"memory": " MB", "disk": " MB", "wall_time": " s"}.get(excess.resource, f" {excess.resource}")
        amounts = (("limit", excess.limit), ("used", excess.used))
        parts += [f"{what} {words.number(amount)}{unit}" for what, amount in amounts if amount is not None]
    return f" ({', '.join(parts)})" if parts else ""


def _stretches(log: RunLog) -> tuple[str, ...]:
    longest = sorted(log.stretches, key=lambda stretch: stretch.start - stretch.end)[:_MOST_LINES]
    lines = [_stretch(stretch, log) for stretch in log.stretches if stretch in longest]
    return (*lines, "And some shorter stretches.") if len(log.stretches) > len(lines) else tuple(lines)


def _stretch(stretch: Stretch, log: RunLog) -> str:
    since = stretch.start - (log.started or 0)
    when = f"From {_duration(since)} in" if since >= 1 else "From the start"
    return f"{when}, for {_duration(stretch.end - stretch.start)}: {_TIMES[stretch.why]}."


def _shares(seconds: Mapping[str, float], labels: Mapping[str, str], cores: bool) -> Iterator[str]:
    total = sum(seconds.values())
    for key, spent in sorted(seconds.items(), key=lambda item: -item[1]):
        if round(spent) and spent >= total * _LEAST_SHARE:
            amount = _core_time(spent, total) if cores else _duration(spent)
            yield f"{words.percent(spent / total):>4} {labels[key]} ({amount})"


def _core_time(seconds: float, total: float) -> str:
    if total < 36_000:
        return words.count(round(seconds), "core-second")
    return f"{seconds / 3600:,.1f} core-hours"


def _tail(account: Account) -> Iterator[str]:
    if (tail := account.tail) and tail.seconds >= account.seconds * _LEAST_TAIL:
        share = words.percent(min(tail.seconds / max(account.seconds, 1), 1))
        yield f"The last {_duration(tail.seconds)} ({share}) went on {words.count(tail.tasks, 'task')} at a time."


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
    return f"{seconds:.1f} s" if seconds < 10 else _duration(seconds)


def _use(category: LoggedCategory, account: Account) -> str:
    advised = account.advised[category.name]
    used = category.measured.most.only(("memory", "disk")).spelled() if category.measured else ""
    return (
        f"Tasks of {_tasks(category.name)} asked for {category.request.spelled()}, and used up to {used}. "
        f"Ask for {'at least ' if advised.is_least else ''}{advised.size.spelled()}."
    )
