"""Tasks that end in failure: a warning from a fifth of the recent outcomes, and a note below that."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import failures, loops
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.progress import Outcomes
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.rules.bad_worker import failures_of_bad_workers
from wqtop.model import Category, Cause, Code, Finding, Resources, State
from wqtop.model.log import Excess, Failures, LoggedCategory, RunLog

_AT_LEAST = 5
_AT_LEAST_IF_ALL = 3
_SHARE = 0.2
_MOSTLY = 0.8
_UNKNOWN_CATEGORY = ""


class _Tally(NamedTuple):
    """The outcomes that count, of one category or of those that are not listed."""

    category: str | None
    outcomes: Outcomes
    is_recent: bool
    """Earlier outcomes are left out."""
    is_over: bool
    """No more will come."""
    ways: tuple[tuple[Failures, int], ...] = ()
    """From a log: how they failed, and how many did so. The most frequent first."""

    @property
    def is_alarming(self) -> bool:
        succeeded, failed = self.outcomes
        if failed < _SHARE * self.outcomes.total:
            return False
        if self.ways and not succeeded and failed >= _AT_LEAST_IF_ALL:
            return True
        return failed >= _AT_LEAST or (self.is_over and failed >= succeeded)


def failing(evidence: Evidence) -> Iterator[Finding]:
    tallies = sorted((one for one in _tallies(evidence) if one.is_alarming), key=lambda one: -one.outcomes.failed)
    return (_finding(Code.FAILING, State.WARNING, tally, evidence) for tally in tallies)


def few_failures(evidence: Evidence) -> Iterator[Finding]:
    return (_finding(Code.FEW_FAILURES, State.NOTE, one, evidence) for one in _tallies(evidence) if not one.is_alarming)


def any_fail(evidence: Evidence) -> bool:
    return bool(_tallies(evidence) or failures_of_bad_workers(evidence))


def _tallies(evidence: Evidence) -> list[_Tally]:
    """Of the categories that have failures."""
    log = evidence.log
    tallies = _logged(log, evidence) if log and (log.whole or log.tasks.failed) else _counted(evidence)
    return [tally for tally in tallies if tally.outcomes.failed]


def _logged(log: RunLog, evidence: Evidence) -> Iterator[_Tally]:
    blamed = failures_of_bad_workers(evidence)
    if _UNKNOWN_CATEGORY in log.categories:
        log, blamed = _as_one_category(log), Counter({_UNKNOWN_CATEGORY: blamed.total()})
    for category in log.categories.values():
        if category.tasks.failed and blamed[category.name] < _MOSTLY * category.tasks.failed:
            yield _of_logged(category, log, whole_run=evidence.ended or not category.tasks.left)


def _as_one_category(log: RunLog) -> RunLog:
    """Where the log lacks the category of some tasks, as Makeflow's does, a split by category would mislead."""
    ways: dict[str, Failures] = {}
    for one in log.failures.values():
        key, merged = f"{one.cause} {one.exit_code} {one.result}", replace(one, category=_UNKNOWN_CATEGORY)
        if key in ways:
            merged = replace(merged, tasks=one.tasks + ways[key].tasks, recent=one.recent + ways[key].recent, hosts={})
        ways[key] = merged
    whole = LoggedCategory(_UNKNOWN_CATEGORY, log.tasks, log.recent)
    return replace(log, categories={_UNKNOWN_CATEGORY: whole}, failures=ways)


def _of_logged(category: LoggedCategory, log: RunLog, *, whole_run: bool) -> _Tally:
    """A category that has stopped is judged by all its outcomes, unless the latest are the worse ones."""
    recent = Outcomes(category.recent.succeeded, category.recent.failed)
    overall = Outcomes(category.tasks.succeeded, category.tasks.failed)
    ended_badly = recent.failed >= max(_AT_LEAST, _SHARE * recent.total) and overall.failed < _SHARE * overall.total
    is_recent = recent != overall and (ended_badly or not whole_run)
    ways = [
        (one, one.recent if is_recent else one.tasks) for one in log.failures.values() if one.category == category.name
    ]
    ways.sort(key=lambda way: -way[1])
    return _Tally(category.name, recent if is_recent else overall, is_recent, whole_run, tuple(ways))


def _counted(evidence: Evidence) -> Iterator[_Tally]:
    """The manager's own progress holds the failures of categories that are no longer listed."""
    if loops.loops_on_the_wire(evidence) and not evidence.ended:
        return  # its counters mix lost attempts in with failures
    history, is_over = evidence.history, not evidence.tasks.unfinished
    for category, progress in (*history.categories.items(), (None, history.overall)):
        outcomes = progress.outcomes if evidence.ended else progress.recent
        yield _Tally(category, outcomes, outcomes != progress.outcomes, is_over)


def _finding(code: Code, state: State, tally: _Tally, evidence: Evidence) -> Finding:
    cause, brief, summary, advice = _from_log(tally, evidence) if tally.ways else _from_counters(tally, evidence)
    categories = (tally.category,) if tally.category else ()
    return Finding(code, state, brief, summary, advice, cause=cause, categories=categories, tasks=tally.outcomes.failed)


def _brief(tally: _Tally) -> str:
    """A share, because a count of the recent outcomes would differ from the totals beside it."""
    share = tally.outcomes.failed / tally.outcomes.total
    return f"{words.percent(share) if share >= 0.01 else 'under 1%'} {'failed' if tally.is_over else 'fail'}"


def _share(failed: int, tally: _Tally) -> str:
    """'132 of the last 136 "fit" tasks'."""
    total = f"the last {tally.outcomes.total:,}" if tally.is_recent else f"{tally.outcomes.total:,}"
    kind = f'"{words.name(tally.category)}" task' if tally.category else "task"
    return f"{failed:,} of {total} {kind if tally.outcomes.total == 1 else f'{kind}s'}"


def _from_log(tally: _Tally, evidence: Evidence) -> tuple[Cause | None, str, str, str]:
    (main, count), failed = tally.ways[0], tally.outcomes.failed
    how = failures.how_it_ended(main)
    if count >= failed:
        summary = f"{_share(failed, tally)} {how}."
    else:
        summary = f"{_share(failed, tally)} failed, of which {count:,} {how}."
    is_typical = 2 * count > failed
    way = failures.in_brief(main) if is_typical else f"{failures.in_brief(main)} and others"
    brief = f"{_brief(tally)}: {way}"
    summary += failures.asked_and_used(main.excess) + _only_host(main, evidence.log)
    return main.cause, brief, summary, failures.cure(main, evidence)


def _only_host(main: Failures, log: RunLog | None) -> str:
    """Too little to blame the host, as the others may have had no such task since, but worth a look."""
    if log is None or len(main.hosts) != 1 or main.tasks < _AT_LEAST:
        return ""
    others = [one for one in log.connected if one.host not in main.hosts and one.oldest_category == main.category]
    return (
        f" All ran on {words.listing(map(words.name, main.hosts))}; none did so on the other hosts." if others else ""
    )


def _from_counters(tally: _Tally, evidence: Evidence) -> tuple[Cause | None, str, str, str]:
    failed = tally.outcomes.failed
    if excess := _exceeded(tally.category, evidence):
        how = f"ran out of {excess.resource}"
        summary = f"{_share(failed, tally)} {how}.{failures.asked_and_used(excess)}"
        advice = failures.ask_for_more(excess.resource, excess, evidence)
        return Cause(excess.resource), f"{_brief(tally)}: {excess.resource}", summary, advice
    return (
        None,
        _brief(tally),
        f"{_share(failed, tally)} failed.",
        "The counters do not say why: it may be a missing input or output, or a limit. "
        "The transactions log would tell, as would task.result in the application.",
    )


def _exceeded(name: str | None, evidence: Evidence) -> Excess | None:
    """If as many attempts were exhausted as tasks failed, the limit that they broke."""
    manager = evidence.manager
    if not manager.final_failures or (manager.exhausted or 0) - manager.resized < _MOSTLY * manager.final_failures:
        return None
    category = next((one for one in manager.categories if one.name == name), None)
    broken = _limits_broken(category, evidence) if category else []
    return broken[0] if len(broken) == 1 else None


def _limits_broken(category: Category, evidence: Evidence) -> list[Excess]:
    """The most that its tasks were seen to use, where that is more than one of them is given."""
    sizes = [group.size for group in evidence.running_tasks if group.category == category.name]
    given = Resources.most([Resources(), *sizes]).otherwise(category.request).otherwise(category.exceeded)
    seen = category.measured
    return [
        excess
        for excess in (Excess("memory", given.memory, seen.memory), Excess("disk", given.disk, seen.disk))
        if category.exceeded.get(excess.resource) or (excess.limit and (excess.used or 0) > excess.limit)
    ]


FAILING = Rule(Code.FAILING, failing)
FEW_FAILURES = Rule(Code.FEW_FAILURES, few_failures)
