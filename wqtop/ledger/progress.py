"""How far a live run has got and when it will be done, and what an ended run came to."""

import statistics
from itertools import dropwhile, pairwise
from typing import Literal

from wqtop import words
from wqtop.ledger.trend import Sample
from wqtop.model import Value
from wqtop.run.run import Run

_LEAST_TASKS = 8  # with fewer, or in less time than the next, the pace is mostly chance
_LEAST_SECONDS = 10
_AMPLE_SECONDS = 90  # so long, and so many turnovers of the pool, even out waves of tasks
_AMPLE_TURNOVERS = 4
_POOL_CHANGE = 0.25  # a pool that has changed by this share has another pace
_SUBMITTED_SHARE = 0.1  # of the successes; a smaller shortfall in the queue may be retries
_OVERDUE_GAPS = 2  # a pause of twice the longest so far means that the run has stopped


class Progress(Value, frozen=True):
    done: int
    """The tasks or rules that have ended, well or badly."""
    total: int
    of: Literal["tasks", "rules"]
    """The tasks that have been submitted so far, or all of Makeflow's rules."""
    seconds_left: float | None = None

    @property
    def share(self) -> float:
        return self.done / self.total

    @property
    def brief(self) -> str:
        """'62% ~14m'. It is rounded down, so that 100% means all."""
        percent = f"{100 * self.done // self.total}%"
        return percent if self.seconds_left is None else f"{percent} ~{words.age(_rounded(self.seconds_left))}"

    @property
    def sentence(self) -> str:
        whole = words.count(self.total, "rule") if self.of == "rules" else words.number(self.total)
        left = "" if self.seconds_left is None else f", about {words.duration(_rounded(self.seconds_left))} left"
        return f"{self.done:,} of {whole} finished{left}"


def _rounded(seconds: float) -> float:
    """The time, rounded to the nearest unit that needs two digits at most. `words.age` alone would round it down."""
    unit = next((unit for unit in (1, 60, 3600) if seconds / unit < 99.5), 86_400)
    return round(seconds / unit) * unit


class Outcome(Value, frozen=True):
    kind: Literal["done", "failed", "died", "unknown"]
    brief: str
    """Such as '900 done' or '16 failed'."""


def outcome_of(run: Run) -> Outcome | None:
    """What an ended run came to, or None while it runs. It is `done` only where a failure would have shown."""
    if (ending := run.ending) is None:
        return None
    failed, rules = run.failed_for_good, run.makeflow_rules
    if ending.how == "died":
        return Outcome("died", "died")
    if rules and rules.failed:
        return Outcome("failed", f"{rules.failed:,} failed")
    if failed and not rules:  # Makeflow tries a failed rule again, as a new task
        return Outcome("failed", f"{failed:,} failed")
    if run.ends_in_traceback:
        return Outcome("failed", "exception")
    if ending.how == "unknown":
        return Outcome("unknown", "unknown")
    if left := rules.left if rules else ending.left:
        return Outcome("failed", f"{left:,} left")
    if run.cancelled and not run.tasks.succeeded:
        return Outcome("unknown", f"{run.cancelled:,} cancelled")
    is_sure = ending.counts_are_final and run.sees_failures
    return Outcome("done" if is_sure else "unknown", f"{words.number(run.tasks.succeeded)} done")


def progress_of(run: Run, trend: tuple[Sample, ...]) -> Progress | None:
    """How far a live run has got, or None if it has had no task. Without a `trend`, its time left is unknown."""
    if run.ending or run.is_loading:
        return None
    if (rules := run.makeflow_rules) and rules.total:
        return Progress(rules.total - rules.left, rules.total, "rules", seconds_left(_as_rules(trend, rules.left)))
    if run.application == "makeflow":
        return None  # its tasks so far would say little of the rules
    done = (run.tasks.succeeded or 0) + (run.failed_for_good or 0)
    if run.tasks.succeeded is None or run.tasks.waiting is None or not done + run.tasks.unfinished:
        return None
    return Progress(done, done + run.tasks.unfinished, "tasks", seconds_left(trend))


def _as_rules(trend: tuple[Sample, ...], rules_left: int) -> tuple[Sample, ...]:
    """The trend as if Makeflow had submitted all its rules at the start."""
    total = rules_left + (trend[-1].finished or 0) if trend else 0
    return tuple(
        Sample(one.at, total - (one.finished or 0) - (one.running or 0), one.running, one.workers, one.finished)
        for one in trend
    )


def seconds_left(trend: tuple[Sample, ...]) -> float | None:
    """The unfinished tasks over the pace at which they have lately fallen. None where that pace says nothing.

    Tasks often end in waves, so the pace is taken over whole turnovers of the pool. The time in which none waited does
    not count: the last tasks end ever more slowly, though they take no longer.
    """
    steady = _steady(trend)
    falls = [now for before, now in pairwise(steady) if now.left < before.left and before.waiting]
    if not falls or not trend[-1].left:
        return None
    last, slots = falls[-1], max(statistics.median_high(one.running or 0 for one in falls), 1)
    ended = (falls[0].left - last.left) // slots * slots
    seconds = last.at - _when_it_fell_to(last.left + ended, steady) if ended >= _LEAST_TASKS else 0
    if seconds < _LEAST_SECONDS:
        return None
    quiet = trend[-1].at - last.at
    longest_gap = max(later.at - earlier.at for earlier, later in pairwise(falls))
    has_stopped = trend[-1].waiting and quiet > max(_OVERDUE_GAPS * longest_gap, _LEAST_SECONDS)
    left = last.left * seconds / ended - quiet
    return None if has_stopped or left <= 0 else left


def _when_it_fell_to(left: int, trend: list[Sample]) -> float:
    """The moment, between two samples, at which so many tasks were left."""
    before, after = next(pair for pair in pairwise(trend) if pair[1].left <= left < pair[0].left)
    return after.at - (after.at - before.at) * (left - after.left) / (before.left - after.left)


def _steady(trend: tuple[Sample, ...]) -> list[Sample]:
    """The latest samples in which no tasks were submitted, and the pool was as large and as busy as it is.

    It looks as far back as there is to look ahead, so that a long run's time left does not jump with every lull.
    """
    steady: list[Sample] = []
    for one in reversed(trend):
        now = trend[-1]
        succeeded, fall = (now.finished or 0) - (one.finished or 0), one.left - now.left
        were_submitted = succeeded - fall > _SUBMITTED_SHARE * succeeded + (now.running or 0)
        pool_differs = abs((one.workers or 0) - (now.workers or 0)) > _POOL_CHANGE * (now.workers or 0)
        if were_submitted or (pool_differs and now.waiting):
            break
        steady.append(one)
        ample_tasks = max(now.left, _AMPLE_TURNOVERS * max(one.running or 0, _LEAST_TASKS))
        if now.at - one.at >= _AMPLE_SECONDS and fall >= ample_tasks:
            break
    busy = (1 - _POOL_CHANGE) * max((one.running or 0 for one in steady), default=0)
    return list(dropwhile(lambda one: (one.running or 0) < busy, reversed(steady)))
