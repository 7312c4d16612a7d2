"""From the rules' findings to a state: precedence and the grace."""

from dataclasses import replace as with_changes
from math import inf

from msgspec.structs import replace

from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rules import RULES
from wqtop.model import Depth, Finding, State, Value

_WHOLE_MANAGER = ""
_UNWATCHED_SECONDS = 150


class Onset(Value, frozen=True):
    at: float
    witnessed: bool
    """We saw it begin, rather than found it so."""


class Verdict(Value, frozen=True):
    state: State
    findings: tuple[Finding, ...]
    since: float | None
    onsets: dict[str, Onset]
    """For each category that would be stuck. A change of cause does not begin it anew."""
    waiting: frozenset[str]
    depth: Depth
    at: float


def judge(evidence: Evidence, before: Verdict | None = None) -> Verdict:
    findings, stuck_since = [], []
    onsets: dict[str, Onset] = {}
    for finding in _findings(evidence):
        if finding.state is State.STUCK:
            onset = _onset(finding, evidence, before)
            onsets |= dict.fromkeys(finding.categories or [_WHOLE_MANAGER], onset)
            if _is_young(finding, onset, evidence):
                finding = replace(finding, state=State.PENDING)
            else:
                stuck_since.append(min(onset.at, evidence.at - _known_to_have_lasted(finding)))
        findings.append(finding)
    waiting = frozenset(fit.category for fit in evidence.fits)
    if before and evidence.lists_lag:  # a new summary beside old lists may hide a cause that the next lists will show
        onsets = {name: onset for name, onset in before.onsets.items() if name in waiting} | onsets
    findings.sort(key=lambda finding: -finding.state)
    return Verdict(
        state=_state(findings, evidence),
        findings=tuple(findings),
        since=min(stuck_since, default=None),
        onsets=onsets,
        waiting=waiting,
        depth=evidence.depth,
        at=evidence.at,
    )


def _findings(evidence: Evidence) -> list[Finding]:
    """A rule does not see waiting tasks that an overruling finding explains, nor runs if that concerns the manager."""
    found: list[Finding] = []
    for rule, overruled_by in RULES:
        better = [finding for finding in found if finding.code in overruled_by]
        if not better:
            found += rule(evidence)
        elif all(finding.categories and finding.code not in ("no-workers", "retrying") for finding in better):
            groups = {group for finding in better if finding.phase == "waiting" for group in finding.groups}
            whole = {name for one in better if not (one.groups and one.phase == "waiting") for name in one.categories}
            rest = tuple(fit for fit in evidence.fits if fit.group not in groups and fit.category not in whole)
            found += (one for one in rule(with_changes(evidence, fits=rest)) if one.category not in whole)
    return found


def _state(findings: list[Finding], evidence: Evidence) -> State:
    if findings and findings[0].code == "stale":
        return findings[0].state
    plain = State.PENDING if evidence.depth is Depth.NOTHING else State.of(evidence.tasks)
    return max(plain, findings[0].state) if findings else plain


def _onset(finding: Finding, evidence: Evidence, before: Verdict | None) -> Onset:
    if before is None or before.depth is Depth.NOTHING:
        return Onset(evidence.at, False)
    names = (*finding.categories, _WHOLE_MANAGER) if finding.categories else tuple(before.onsets)
    if earlier := [before.onsets[name] for name in names if name in before.onsets]:
        return min(earlier, key=lambda onset: (onset.at, onset.witnessed))
    # A finding that only deeper evidence has revealed did not begin just now.
    was_waiting = _WHOLE_MANAGER in before.waiting or not before.waiting.isdisjoint(finding.categories)
    could_have_seen = before.depth >= evidence.depth or finding.code == "no-workers" or not was_waiting
    return Onset(evidence.at, could_have_seen and evidence.at - before.at < _UNWATCHED_SECONDS)


def _is_young(finding: Finding, onset: Onset, evidence: Evidence) -> bool:
    """A rule that sets `at_most` to infinity has weighed the grace itself."""
    if finding.at_most == inf:
        return False
    bounds = (evidence.uptime, finding.at_most, evidence.at - onset.at if onset.witnessed else None)
    return any(bound is not None and max(bound, 0) < evidence.grace for bound in bounds)


def _known_to_have_lasted(finding: Finding) -> float:
    return min(finding.at_least or 0, inf if finding.at_most is None else finding.at_most)
