"""Which tasks have failed and how, by the log or else by the counters; and which workers were turned away."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from wqtop.facts.history import Outcomes
from wqtop.facts.loops import counters_show_loop
from wqtop.model import Cause, Resources, Value
from wqtop.model.failures import Excess, Failures, Rejections
from wqtop.model.log import UNKNOWN_CATEGORY, LoggedCategory, RunLog

if TYPE_CHECKING:
    from wqtop.facts.run import Run

MANY_FAILURES = 5
LARGE_SHARE = 0.2
_MOSTLY = 0.8
_HEADROOM = 1.25
_MB_STEP = 50
_KNOCKING_SECONDS = 900  # a rejected worker keeps knocking for its idle time-out
_KNOCKS = 4
_KNOCK_SECONDS = 12  # a worker waits 8 s at most between two attempts


class Tally(Value, frozen=True):
    """The outcomes that count, of one category or of those that are not listed."""

    category: str | None
    outcomes: Outcomes
    is_recent: bool
    """Earlier outcomes are left out."""
    is_over: bool
    """No more will come."""
    main: Failures | None = None
    """The commonest way in which they failed, if anything shows it."""
    main_count: int = 0
    only_host: str | None = None
    """The one host on which they failed in that way, while others run tasks of the category too."""


def tallies(run: "Run") -> list[Tally]:
    """Of the categories with failures, unless bad workers account for most of them."""
    log = run.log
    every = _logged(log, run) if log and (log.whole or log.tasks.failed) else _counted(run)
    return [tally for tally in every if tally.outcomes.failed]


def _logged(log: RunLog, run: "Run") -> Iterator[Tally]:
    blamed = Counter(run.bad_workers.failures_by_category if run.bad_workers else {})
    if UNKNOWN_CATEGORY in log.categories:
        log, blamed = _as_one_category(log), Counter({UNKNOWN_CATEGORY: blamed.total()})
    for name, category in log.categories.items():
        if blamed[name] >= _MOSTLY * category.tasks.failed:
            continue
        # A category that has stopped is judged by all its outcomes, unless the latest are the worse ones.
        is_over = run.ending is not None or not category.tasks.left
        recent = Outcomes(category.recent.succeeded, run.in_rules(category.recent.failed))
        overall = Outcomes(category.tasks.succeeded, run.in_rules(category.tasks.failed))
        fails_now = recent.failed >= max(MANY_FAILURES, LARGE_SHARE * recent.total)
        ended_badly = fails_now and overall.failed < LARGE_SHARE * overall.total
        is_recent = recent != overall and (ended_badly or not is_over)
        ways = [(one, one.recent if is_recent else one.tasks) for one in log.failures.values() if one.category == name]
        main, count = max(ways, key=lambda way: way[1], default=(None, 0))
        count = run.in_rules(count)
        yield Tally(name, recent if is_recent else overall, is_recent, is_over, main, count, _only_host(main, log))


def _as_one_category(log: RunLog) -> RunLog:
    """Where the log lacks the category of some tasks, as Makeflow's does, a split by category would mislead."""
    ways: dict[str, Failures] = {}
    for one in log.failures.values():
        key, merged = f"{one.cause} {one.exit_code} {one.result}", replace(one, category=UNKNOWN_CATEGORY)
        if key in ways:
            merged = replace(merged, tasks=one.tasks + ways[key].tasks, recent=one.recent + ways[key].recent, hosts={})
        ways[key] = merged
    whole = LoggedCategory(UNKNOWN_CATEGORY, log.tasks, log.recent)
    return replace(log, categories={UNKNOWN_CATEGORY: whole}, failures=ways)


def _only_host(main: Failures | None, log: RunLog) -> str | None:
    if main is None or len(main.hosts) != 1 or main.tasks < MANY_FAILURES:
        return None
    (host,) = main.hosts
    others_run_them = any(one.host != host and one.oldest_category == main.category for one in log.connected)
    return host if others_run_them else None


def _counted(run: "Run") -> Iterator[Tally]:
    if counters_show_loop(run) and not run.ending:
        return  # they mix lost attempts in with failures
    # The manager's own progress holds the failures of categories that are no longer listed.
    for category, progress in (*run.history.categories.items(), (None, run.history.overall)):
        outcomes = progress.outcomes if run.ending else progress.recent
        if not outcomes.failed:
            continue
        tally = Tally(category, outcomes, outcomes != progress.outcomes, is_over=not run.tasks.unfinished)
        if excess := _exceeded(category, run):
            way = Failures(category or "", Cause[excess.resource.upper()], None, "", outcomes.failed, 0, 0)
            tally = replace(tally, main=replace(way, excess=excess), main_count=outcomes.failed)
        yield tally


def _exceeded(name: str | None, run: "Run") -> Excess | None:
    """The one limit that a category's tasks broke, if as many attempts were exhausted as tasks failed."""
    manager = run.manager
    if not manager.final_failures or (manager.exhausted or 0) - manager.resized < _MOSTLY * manager.final_failures:
        return None
    category = next((one for one in manager.categories if one.name == name), None)
    if category is None:
        return None
    sizes = [group.size for group in run.running_tasks if group.category == name]
    given = Resources.most([Resources(), *sizes]).otherwise(category.request).otherwise(category.exceeded)
    seen = category.measured
    broken = [
        excess
        for excess in (Excess("memory", given.memory, seen.memory), Excess("disk", given.disk, seen.disk))
        if category.exceeded.get(excess.resource) or (excess.limit and (excess.used or 0) > excess.limit)
    ]
    return broken[0] if len(broken) == 1 else None


def megabytes_to_ask(run: "Run", category: str, resource: str, excess: Excess | None = None) -> int | None:
    """How much memory or disk a category's tasks should request: the most that one used, plus a quarter.

    A task is stopped on passing its limit and may need far more, so a limit that was fatal is at least doubled.
    """
    broken = [excess] if excess else []
    used = [excess.used] if excess else []
    if log := run.log:
        fatal = [one.excess for one in log.failures.values() if one.category == category]
        fatal += [one.excess for one in log.retries.values() if one.category == category and one.same_limit]
        broken += [one for one in fatal if one and one.resource == resource]
        used += [one.used for one in broken]
        if category in log.categories and (measured := log.categories[category].measured):
            used.append(measured.most.get(resource))
    if (most := max((amount for amount in used if amount is not None), default=None)) is None:
        return None
    limit = max((one.limit or 0 for one in broken), default=0)
    return _MB_STEP * max(math.ceil(max(most * _HEADROOM, 2 * limit) / _MB_STEP), 1)


def rejections_of(run: "Run") -> Rejections | None:
    """The commonest reason for which workers were turned away since one last joined."""
    if run.log is None:
        return None
    since = max(run.log.last_join or 0, run.clock - _KNOCKING_SECONDS)
    kinds = []
    for one in run.log.rejections.values():
        # A status request, our own too, fails on a password or TLS just as a worker does. But a worker keeps knocking.
        keeps_knocking = one.count >= _KNOCKS and (one.last - one.first) / one.count <= _KNOCK_SECONDS
        if one.last >= since and (keeps_knocking or one.cause is Cause.PROTOCOL):
            kinds.append(one)
    return max(kinds, key=lambda one: one.count, default=None)
