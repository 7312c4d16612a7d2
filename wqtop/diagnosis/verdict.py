"""The list of rules, and the way from their findings to a state: what overrules what, the grace, and the end."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import quotes, standstill
from wqtop.diagnosis.application import contact, ended, makeflow, manager, tracebacks
from wqtop.diagnosis.files import lost, transferring
from wqtop.diagnosis.queue import held_back, not_sent, whole_worker
from wqtop.diagnosis.results import bad_workers, failing, retrying, unseen
from wqtop.diagnosis.tasks import blocked, look, oversubscribed, stalled, use
from wqtop.diagnosis.workers import batch_queue, full, job_ends, missing, silent, unfit
from wqtop.model import Code, Depth, Finding, GroupKey, State, Value
from wqtop.model.flow import Place
from wqtop.run.run import Run

_NO_CATEGORY = ""
_UNWATCHED_SECONDS = 150  # over two catalog records: what began in a longer gap was not seen to begin


@dataclass(frozen=True)
class Rule:
    code: Code
    place: Place | None
    """That of its findings, unless one names another."""
    find: Callable[[Run], Iterable[Finding]]
    overruled_by: tuple[Code, ...] = ()
    """Findings that explain the same tasks better. Their rules must come earlier in RULES."""
    after_the_end: Literal["always", "if settled", "never"] = "if settled"
    """Whether it judges the last moment of a run that has ended. See `Ending.settled`."""
    whole_manager: bool = False
    """Its finding explains every task of the manager, whichever categories it names."""
    weighs_grace: bool = False
    """It says `stuck` only past the grace, so the verdict need not hold it back."""
    shows_in_summary: bool = False
    """True if the rule works from the summary alone."""


_WORKERS_ARE_LOST = (Code.MANAGER_ERRORS, Code.FILES_LOST, Code.RETRYING)
_NOTHING_MOVES = (Code.NO_WORKERS, *_WORKERS_ARE_LOST)
_CANNOT_BE_SENT = (*_NOTHING_MOVES, Code.TRANSFERRING, Code.MANAGER_BOUND, Code.TOO_BIG, Code.WORKERS_BLOCKED)
_NOT_THEIR_TURN = (*_CANNOT_BE_SENT, Code.STALLED, Code.NOT_DISPATCHED, Code.NOT_ANSWERING)
_MORE_WOULD_NOT_HELP = (Code.FAILING, Code.BAD_WORKER, Code.WORKERS_EXPIRING, Code.WHOLE_WORKER, Code.OVERSIZED)

RULES = (
    Rule(Code.STALE, "application", ended.stale, after_the_end="always", whole_manager=True),
    Rule(Code.UNREACHABLE, None, contact.unreachable, after_the_end="never"),
    Rule(Code.MANAGER_ERRORS, "application", manager.manager_errors, after_the_end="always", whole_manager=True),
    Rule(Code.FILES_LOST, "files", lost.files_lost, after_the_end="always", whole_manager=True, weighs_grace=True),
    Rule(Code.RETRYING, "results", retrying.retrying, after_the_end="always", whole_manager=True, weighs_grace=True),
    Rule(Code.NO_WORKERS, "workers", missing.no_workers, _WORKERS_ARE_LOST, whole_manager=True, shows_in_summary=True),
    Rule(Code.TOO_BIG, "workers", unfit.too_big, (Code.NO_WORKERS,), after_the_end="always"),
    Rule(Code.WORKERS_BLOCKED, "workers", unfit.workers_blocked, (Code.NO_WORKERS,)),
    Rule(Code.BAD_WORKER, "results", bad_workers.bad_worker, after_the_end="always"),
    Rule(Code.FAILING, "results", failing.failing, after_the_end="always"),
    Rule(Code.RULES_LEFT, "application", makeflow.rules_left, after_the_end="always"),
    Rule(Code.WORKERS_EXPIRING, "workers", batch_queue.workers_expiring, (Code.NO_WORKERS,), after_the_end="never"),
    Rule(Code.WORKERS_LEFT, None, batch_queue.workers_left, after_the_end="always"),
    Rule(Code.TRANSFERRING, "files", transferring.transferring, _NOTHING_MOVES),
    Rule(Code.MANAGER_BOUND, "application", manager.manager_bound, _NOTHING_MOVES),
    Rule(Code.STALLED, "workers", blocked.stopped_hosts, after_the_end="never"),
    Rule(Code.STALLED, "workers", silent.out_of_touch, (*_NOTHING_MOVES, Code.TRANSFERRING), after_the_end="never"),
    Rule(Code.STALLED, "tasks", blocked.blocked, after_the_end="never"),
    Rule(Code.STALLED, "tasks", stalled.stalled, (*_NOTHING_MOVES, Code.FAILING, Code.MANAGER_BOUND, Code.STALLED)),
    Rule(Code.OVERSUBSCRIBED, "tasks", oversubscribed.oversubscribed, after_the_end="never"),
    Rule(Code.NOT_DISPATCHED, "queue", held_back.at_their_limit, _CANNOT_BE_SENT, weighs_grace=True),
    Rule(
        Code.NOT_DISPATCHED,
        "queue",
        not_sent.not_dispatched,
        (*_CANNOT_BE_SENT, Code.NOT_DISPATCHED),
        weighs_grace=True,
    ),
    Rule(Code.NOT_ANSWERING, "application", contact.not_answering, (Code.TRANSFERRING,), "never", weighs_grace=True),
    Rule(Code.WHOLE_WORKER, "queue", whole_worker.whole_worker, _NOT_THEIR_TURN, after_the_end="never"),
    Rule(Code.OVERSIZED, "queue", use.oversized, (*_NOT_THEIR_TURN, Code.FAILING, Code.OVERSUBSCRIBED), "never"),
    Rule(
        Code.WORKERS_FULL, "workers", full.workers_full, _NOT_THEIR_TURN + _MORE_WOULD_NOT_HELP, after_the_end="never"
    ),
    Rule(Code.LOCAL_RULE, "application", makeflow.local_rules, after_the_end="never"),
    Rule(Code.TRACEBACK, "application", tracebacks.traceback, after_the_end="always"),
    Rule(Code.FEW_FAILURES, "results", failing.few_failures, after_the_end="always"),
    Rule(Code.FAST_WORKER, "results", unseen.fast_worker),
    Rule(Code.SLOWED_DOWN, "tasks", stalled.slowed_down),
    Rule(Code.HIDDEN_ERRORS, "results", unseen.hidden_errors, after_the_end="always"),
    Rule(Code.INSTANT_TASKS, "results", unseen.instant_tasks),
    Rule(Code.WORKER_CHURN, "workers", missing.worker_churn, (Code.RETRYING,)),
)
"""In the order in which they are tried, and in which findings of one state are shown."""

_RULE_OF = {rule.code: rule for rule in RULES}
_OF_THE_WHOLE_MANAGER = {rule.code for rule in RULES if rule.whole_manager}


class Onset(Value, frozen=True):
    """When tasks were first found stuck."""

    at: float
    witnessed: bool
    """We saw it begin, rather than found it so."""


class Verdict(Value, frozen=True):
    """The judgement on one run, and what the next one needs to know of it."""

    state: State
    findings: tuple[Finding, ...]
    """The worst first."""
    since: float | None
    onsets: dict[str, Onset]
    """For each category that would be stuck. A change of cause does not begin it anew."""
    waiting: frozenset[str]
    """The categories with waiting tasks."""
    depth: Depth
    at: float
    awaits_batch: bool = False
    """The batch queue had yet to be read, so that nothing was called stuck for want of workers."""


def judge(run: Run, before: Verdict | None = None) -> Verdict:
    waiting = frozenset(group.category for group in run.waiting)
    if run.is_only_its_beginning:
        return Verdict(State.PENDING, (), None, {}, waiting, run.depth, run.at)
    onsets = {}
    # A new summary beside old lists may hide a cause that the next lists show again.
    if before and run.observed.lists_lag:
        onsets = {category: onset for category, onset in before.onsets.items() if category in waiting}
    findings, stuck_since = [], []
    for finding in _findings(run):
        if finding.state is State.STUCK:
            onset = _onset(finding, run, before)
            onsets |= dict.fromkeys(finding.categories or [_NO_CATEGORY], onset)
            at_most = 0 if finding.just_begun else finding.at_most
            watched = run.at - onset.at if onset.witnessed else None
            is_young = any(max(bound, 0) < run.grace for bound in (run.uptime, at_most, watched) if bound is not None)
            if is_young and not _weighs_grace(finding):
                finding = replace(finding, state=State.PENDING)
            else:
                lasted = finding.at_least or 0
                stuck_since.append(min(onset.at, run.at - (lasted if at_most is None else min(lasted, at_most))))
        if quoted := quotes.of_finding(run, finding):
            finding = replace(finding, quotes=quoted)
        if finding.command:
            finding = replace(finding, command=words.pastable(finding.command))
        findings.append(finding)
    if any(finding.place == "application" and finding.state >= State.WARNING for finding in findings):
        findings = [finding for finding in findings if finding.code is not Code.TRACEBACK]  # that one quotes it
    findings.sort(key=lambda finding: -finding.state)
    worst = findings[0].state if findings else State.NOTE
    tells_all = run.ending or (findings and findings[0].code is Code.LOCAL_RULE)
    state = worst if tells_all else max(worst, State.of(run.tasks))
    since = min(stuck_since, default=None)
    return Verdict(state, tuple(findings), since, onsets, waiting, run.depth, run.at, run.batch.awaited)


def concerns_every_task(finding: Finding) -> bool:
    return finding.code is Code.NO_PROGRESS or finding.code in _OF_THE_WHOLE_MANAGER


def _weighs_grace(finding: Finding) -> bool:
    return finding.code is Code.NO_PROGRESS or _RULE_OF[finding.code].weighs_grace


def _findings(run: Run) -> list[Finding]:
    found: list[Finding] = []
    for rule in RULES:
        if run.ending and rule.after_the_end == "never":
            continue
        if run.ending and rule.after_the_end == "if settled" and not run.ending.settled:
            continue
        better = [finding for finding in found if finding.code in rule.overruled_by and finding.state > State.NOTE]
        if not better:
            found += _placed(rule.find(run), rule)
        elif all(finding.categories and not concerns_every_task(finding) for finding in better):
            found += _placed(_find_in_the_rest(rule, better, run), rule)
    found = [job_ends.explained(finding, run) for finding in found]
    if not run.ending:
        return [look.with_offer(finding, run) for finding in (*found, *standstill.last_word(run, found))]
    found = [_in_retrospect(finding) for finding in found if finding.state not in (State.BUSY, State.PENDING)]
    return [ended.with_reason(finding, found, run) for finding in found]


def _placed(findings: Iterable[Finding], rule: Rule) -> list[Finding]:
    """A finding that all is well has no place."""
    return [one if one.place or one.state is State.IDLE else replace(one, place=rule.place) for one in findings]


def _find_in_the_rest(rule: Rule, better: list[Finding], run: Run) -> list[Finding]:
    """The rule's findings for the waiting tasks that no better finding explains."""
    keys: set[GroupKey] = set()
    categories: set[str] = set()
    for finding in better:
        if finding.phase == "waiting" and finding.groups:
            keys.update(finding.groups)
        else:
            categories.update(finding.categories)
    rest = tuple(one for one in run.waiting if one.key not in keys and one.category not in categories)
    return [finding for finding in rule.find(replace(run, waiting=rest)) if finding.category not in categories]


def _in_retrospect(finding: Finding) -> Finding:
    """A finding of a run's last moment. Nothing is stuck once it has ended."""
    summary = finding.summary
    if finding.phase:
        summary = f"At its end, {summary[0].lower()}{summary[1:]}"
    return replace(finding, state=min(finding.state, State.WARNING), summary=summary)


def _onset(finding: Finding, run: Run, before: Verdict | None) -> Onset:
    if before is None or before.depth is Depth.NOTHING or before.awaits_batch:
        return Onset(run.at, witnessed=False)
    names = (*finding.categories, _NO_CATEGORY)
    earlier = [onset for name, onset in before.onsets.items() if name in names or not finding.categories]
    if earlier:
        return min(earlier, key=lambda onset: (onset.at, onset.witnessed))
    if _weighs_grace(finding):
        return Onset(run.at, witnessed=False)  # it has outlasted the grace, so a better cause is not new either
    was_watched = run.at - before.at < _UNWATCHED_SECONDS
    # A finding that only deeper evidence has revealed did not begin just now, unless its tasks are new.
    would_have_shown = before.depth >= run.depth or _RULE_OF[finding.code].shows_in_summary
    return Onset(run.at, witnessed=was_watched and (would_have_shown or before.waiting.isdisjoint(names)))
