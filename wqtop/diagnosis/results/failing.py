"""Tasks that fail, by the log or else by the manager's counters."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis.results import causes
from wqtop.diagnosis.results.bad_workers import MANY_FAILURES, bad_workers_of
from wqtop.diagnosis.results.retrying import counters_show_loop
from wqtop.model import Cause, Code, Finding, Resources, State, Value
from wqtop.model.failures import Excess, Failures
from wqtop.model.log import UNKNOWN_CATEGORY, LoggedCategory, RunLog
from wqtop.run.counts import in_rules
from wqtop.run.history import Outcomes
from wqtop.run.run import Run

LARGE_SHARE = 0.2  # in a large run, even many failures may be a few bad inputs
_MOSTLY = 0.8  # enough to be the story, with room for stray failures
_ENOUGH_IF_ALL_FAIL = 3  # with no success, there is no need to wait for five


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


def tallies(run: Run) -> list[Tally]:
    """Of the categories with failures, unless bad workers account for most of them."""
    log = run.log
    every = _logged(log, run) if log and (log.whole or log.tasks.failed) else _counted(run)
    return [tally for tally in every if tally.outcomes.failed]


def _logged(log: RunLog, run: Run) -> Iterator[Tally]:
    bad = bad_workers_of(run)
    blamed = Counter(bad.failures_by_category if bad else {})
    if UNKNOWN_CATEGORY in log.categories:
        log, blamed = _as_one_category(log), Counter({UNKNOWN_CATEGORY: blamed.total()})
    for name, category in log.categories.items():
        if blamed[name] >= _MOSTLY * category.tasks.failed:
            continue
        # A category that has stopped is judged by all its outcomes, unless the latest are the worse ones.
        is_over = run.ending is not None or not category.tasks.left
        recent = Outcomes(category.recent.succeeded, in_rules(category.recent.failed, log))
        overall = Outcomes(category.tasks.succeeded, in_rules(category.tasks.failed, log))
        fails_now = recent.failed >= max(MANY_FAILURES, LARGE_SHARE * recent.total)
        ended_badly = fails_now and overall.failed < LARGE_SHARE * overall.total
        is_recent = recent != overall and (ended_badly or not is_over)
        ways = [(one, one.recent if is_recent else one.tasks) for one in log.failures.values() if one.category == name]
        main, count = max(ways, key=lambda way: way[1], default=(None, 0))
        count = in_rules(count, log)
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


def _counted(run: Run) -> Iterator[Tally]:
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


def _exceeded(name: str | None, run: Run) -> Excess | None:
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


def failing(run: Run) -> Iterator[Finding]:
    for tally in sorted(filter(_is_alarming, tallies(run)), key=lambda tally: -tally.outcomes.failed):
        yield _of_failures(Code.FAILING, State.WARNING, tally, run)


def few_failures(run: Run) -> Iterator[Finding]:
    return (_of_failures(Code.FEW_FAILURES, State.NOTE, one, run) for one in tallies(run) if not _is_alarming(one))


def _is_alarming(tally: Tally) -> bool:
    succeeded, failed = tally.outcomes
    if failed < LARGE_SHARE * tally.outcomes.total:
        return False
    if tally.main and not succeeded and failed >= _ENOUGH_IF_ALL_FAIL:
        return True
    return failed >= MANY_FAILURES or (tally.is_over and failed >= succeeded)


def _of_failures(code: Code, state: State, tally: Tally, run: Run) -> Finding:
    failed, total, main = tally.outcomes.failed, tally.outcomes.total, tally.main
    # A share, because a count of the recent outcomes would differ from the totals beside it.
    share = words.percent(failed / total) if failed >= total / 100 else "under 1%"
    brief = f"{share} {'failed' if tally.is_over else 'fail'}"
    who = f"{failed:,} of {'the last ' if tally.is_recent else ''}{words.tasks(total, tally.category, what_fails(run))}"
    finding = Finding(
        code,
        state,
        brief,
        f"{who} failed.",
        "The manager's counters do not say why.",
        categories=(tally.category,) if tally.category else (),
        tasks=failed,
    )
    if main is None:
        return applications.with_rerun(finding, run, "more")
    if tally.main_count < failed:
        who += f" failed, of which {tally.main_count:,}"
    summary = f"{who} {causes.sentence(main, run)}"
    if tally.only_host:  # too little to blame the host, as the others may have had no such task since
        summary += f" All ran on {words.name(tally.only_host)}; none failed so on another host."
    brief += f": {causes.label(main)}" if 2 * tally.main_count > failed else f": {causes.label(main)} and others"
    return causes.with_cure(replace(finding, brief=brief, summary=summary, cause=main.cause), main, run)


def what_fails(run: Run) -> str:
    """The noun for what `Run.failed` counts."""
    return "rule" if run.makeflow_rules and run.makeflow_rules.failing is not None else "task"
