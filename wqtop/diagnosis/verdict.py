"""From the rules' findings to a state: which finding overrules which, and the grace."""

from collections.abc import Iterable
from dataclasses import replace as with_changes

from msgspec.structs import replace

from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.rules import RULE_OF, RULES
from wqtop.model import Depth, Finding, GroupKey, State, Value

_NO_CATEGORY = ""
_UNWATCHED_SECONDS = 150


class Onset(Value, frozen=True):
    """When tasks were first found stuck."""

    at: float
    witnessed: bool
    """We saw it begin, rather than found it so."""


class Verdict(Value, frozen=True):
    """The judgement on one manager, and what the next one needs to know of it."""

    state: State
    findings: tuple[Finding, ...]
    """The worst first."""
    end: Finding | None
    """The one which says that the manager has ended."""
    since: float | None
    onsets: dict[str, Onset]
    """For each category that would be stuck. A change of cause does not begin it anew."""
    waiting: frozenset[str]
    """The categories with waiting tasks."""
    depth: Depth
    at: float

    @property
    def ended(self) -> bool:
        return self.end is not None


def judge(evidence: Evidence, before: Verdict | None = None) -> Verdict:
    waiting = frozenset(fit.category for fit in evidence.fits)
    onsets = _hidden_onsets(evidence, before, waiting)
    findings, stuck_since = [], []
    for finding in _findings(evidence):
        if finding.state is State.STUCK:
            onset = _onset(finding, evidence, before)
            onsets |= dict.fromkeys(finding.categories or [_NO_CATEGORY], onset)
            if _is_young(finding, onset, evidence):
                finding = replace(finding, state=State.PENDING)
            else:
                stuck_since.append(min(onset.at, evidence.at - _known_to_have_lasted(finding)))
        findings.append(finding)
    findings.sort(key=lambda finding: -finding.state)
    end = next((finding for finding in findings if RULE_OF[finding.code].ends_run), None)
    return Verdict(
        state=findings[0].state if end else _state(findings, evidence),
        findings=tuple(findings),
        end=end,
        since=min(stuck_since, default=None),
        onsets=onsets,
        waiting=waiting,
        depth=evidence.depth,
        at=evidence.at,
    )


def _findings(evidence: Evidence) -> list[Finding]:
    found: list[Finding] = []
    for rule in RULES:
        better = [finding for finding in found if finding.code in rule.overruled_by and finding.state > State.NOTE]
        if not better:
            found += rule.find(evidence)
        elif not any(map(_explains_everything, better)):
            found += _find_in_the_rest(rule, better, evidence)
        if rule.ends_run and found:
            evidence = with_changes(evidence, ended=True)
    return found


def _explains_everything(finding: Finding) -> bool:
    return RULE_OF[finding.code].whole_manager or not finding.categories


def _find_in_the_rest(rule: Rule, better: list[Finding], evidence: Evidence) -> Iterable[Finding]:
    """The rule does not see the waiting tasks that better findings explain."""
    groups: set[GroupKey] = set()
    categories: set[str] = set()
    for finding in better:
        if finding.phase == "waiting" and finding.groups:
            groups.update(finding.groups)
        else:
            categories.update(finding.categories)
    rest = tuple(fit for fit in evidence.fits if fit.group not in groups and fit.category not in categories)
    return [one for one in rule.find(with_changes(evidence, fits=rest)) if one.category not in categories]


def _state(findings: list[Finding], evidence: Evidence) -> State:
    plain = State.of(evidence.tasks)
    return max(plain, findings[0].state) if findings else plain


def _hidden_onsets(evidence: Evidence, before: Verdict | None, waiting: frozenset[str]) -> dict[str, Onset]:
    """A new summary beside old lists may hide a cause that the next lists will show again."""
    if before is None or not evidence.lists_lag:
        return {}
    return {category: onset for category, onset in before.onsets.items() if category in waiting}


def _onset(finding: Finding, evidence: Evidence, before: Verdict | None) -> Onset:
    if before is None or before.depth is Depth.NOTHING:
        return Onset(evidence.at, witnessed=False)
    names = (*finding.categories, _NO_CATEGORY) if finding.categories else tuple(before.onsets)
    if earlier := [before.onsets[name] for name in names if name in before.onsets]:
        return min(earlier, key=lambda onset: (onset.at, onset.witnessed))
    watched = evidence.at - before.at < _UNWATCHED_SECONDS
    return Onset(evidence.at, witnessed=watched and _would_have_shown(finding, evidence, before))


def _would_have_shown(finding: Finding, evidence: Evidence, before: Verdict) -> bool:
    """A finding that only deeper evidence has revealed did not begin just now."""
    if before.depth >= evidence.depth or RULE_OF[finding.code].shows_in_summary:
        return True
    return before.waiting.isdisjoint((*finding.categories, _NO_CATEGORY))


def _is_young(finding: Finding, onset: Onset, evidence: Evidence) -> bool:
    if RULE_OF[finding.code].weighs_grace:
        return False
    watched = evidence.at - onset.at if onset.witnessed else None
    bounds = (evidence.uptime, _longest_possible(finding), watched)
    return any(max(bound, 0) < evidence.grace for bound in bounds if bound is not None)


def _longest_possible(finding: Finding) -> float | None:
    return 0 if finding.just_begun else finding.at_most


def _known_to_have_lasted(finding: Finding) -> float:
    at_least, at_most = finding.at_least or 0, _longest_possible(finding)
    return at_least if at_most is None else min(at_least, at_most)
