"""How the successes and failures of a manager, or of one category, have gone over the readings."""

from typing import NamedTuple

from msgspec.structs import replace

from wqtop.model import Value

_STEP_SECONDS = 60
_STEP_OUTCOMES = 10
_GAP_FADING = 0.9  # one pause long ago should not excuse every later one


class Outcomes(NamedTuple):
    succeeded: int = 0
    failed: int = 0

    @property
    def total(self) -> int:
        return self.succeeded + self.failed


class RecentWindow(Value, frozen=True):
    """Moves on in steps of at least a minute and ten outcomes, and spans the last whole step and the one under way."""

    start: Outcomes = Outcomes()
    step_start: Outcomes = Outcomes()
    step_began: float = 0

    def moved_on(self, outcomes: Outcomes, at: float) -> "RecentWindow":
        if at - self.step_began < _STEP_SECONDS:
            return self
        if outcomes.total - self.step_start.total < _STEP_OUTCOMES:
            return self
        return RecentWindow(self.step_start, outcomes, at)


class Progress(Value, frozen=True):
    outcomes: Outcomes = Outcomes()
    window: RecentWindow = RecentWindow()
    last_success: float | None = None
    resumed: float | None = None
    """When it was last seen to begin running tasks after a time with none."""
    longest_gap: float = 0
    """Between two successes, lately."""
    task_seconds: float = 0
    """All the worker time that its successes may have taken: the manager does not count that by category."""

    @property
    def recent(self) -> Outcomes:
        start = self.window.start
        return Outcomes(max(self.outcomes.succeeded - start.succeeded, 0), max(self.outcomes.failed - start.failed, 0))


def advanced(before: Progress | None, outcomes: Outcomes, task_seconds: float, at: float) -> Progress:
    """`task_seconds` is the manager's worker time since the last reading. `before` is None at the first one."""
    if before is None:
        return Progress(outcomes, RecentWindow(step_start=outcomes, step_began=at), task_seconds=task_seconds)
    if outcomes == before.outcomes:
        return before
    now = replace(before, outcomes=outcomes, window=before.window.moved_on(outcomes, at))
    if outcomes.succeeded <= before.outcomes.succeeded:
        return now
    gap = 0 if before.last_success is None else at - before.last_success
    return replace(
        now,
        last_success=at,
        longest_gap=max(gap, before.longest_gap * _GAP_FADING),
        task_seconds=before.task_seconds + task_seconds,
    )


def rise(earlier: float | None, later: float | None) -> int:
    """By how much a counter has grown. One that is unknown counts as 0."""
    return max(int((later or 0) - (earlier or 0)), 0)


def seconds_added(earlier: float | None, later: float | None) -> float:
    return max((later or 0) - (earlier or 0), 0)
