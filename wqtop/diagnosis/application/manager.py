"""A manager whose one thread is busy with something else, or keeps meeting an error of the system."""

import errno
import os
from collections.abc import Iterator
from functools import reduce
from operator import or_

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import phrases, quotes
from wqtop.diagnosis.phrases import verb
from wqtop.model import (
    Code,
    Finding,
    Source,
    State,
    WaitingGroup,
)
from wqtop.run.history import TimeUse
from wqtop.run.run import Run

TELLING_SECONDS = 15
"""A shorter time says nothing of where a manager's time goes."""
MOSTLY = 0.6  # clearly over half
_MOST_OF_THE_RUN = 0.8  # higher, since totals include the application's start
_IDLE_SHARE = 0.25  # a few workers are always between two tasks
_UNDERUSED = 0.4  # clearly under half
_MANY = 5  # a single error is often overcome
_LATELY_SECONDS = 120  # the default grace
_MESSAGES = {name: os.strerror(number) for number, name in errno.errorcode.items()}


def time_use(run: Run) -> TimeUse | None:
    """Where the manager's time goes while tasks wait: lately or, while that is too short, over the whole run."""
    recent = run.history.time_use
    if not recent.whole_run and recent.seconds >= TELLING_SECONDS:
        return recent if recent.under_load else None
    # The whole run includes the application's start-up, so a manager that is asked must bear it out now.
    is_borne_out = run.observed.kept_us_waiting or recent.in_transfers >= MOSTLY
    return TimeUse.since_start(run.manager) if is_borne_out or run.source is not Source.LIVE else None


def manager_bound(run: Run) -> Iterator[Finding]:
    """Workers are short of work, because the manager's one thread is busy with something else."""
    groups = [one for one in run.waiting if (one.if_empty != one.blocked if one.ruled_out else not one.lacking)]
    spent = time_use(run) if groups else None
    if spent is None or spent.seconds < TELLING_SECONDS:
        return
    if spent.in_application + spent.in_transfers < (_MOST_OF_THE_RUN if spent.whole_run else MOSTLY):
        return
    if (idleness := _idleness(groups, spent, run)) is None:
        return
    if spent.in_application >= spent.in_transfers:
        where, share = "the application", spent.in_application
        advice = "Call wait() more often and move slow work out of that loop: tasks move only inside wait()."
    else:
        where, share = "transfers", spent.in_transfers
        advice = "Move less data through the manager. More workers will not help."
    certain = not spent.whole_run
    finding = Finding(
        Code.MANAGER_BOUND,
        State.WARNING,
        f"manager is {phrases.likely('held up', certain)} by {where}",
        f"{phrases.waiting(run, groups)} and {idleness}, {phrases.likely('because', certain)} "
        f"{words.percent(share)} of the manager's time {verb(run, 'go')} to {where}.",
        advice,
        certain=certain,
        provisional=not certain,
    )
    yield phrases.about(groups, finding)


def _idleness(groups: list[WaitingGroup], spent: TimeUse, run: Run) -> str | None:
    """How workers that could take these tasks are short of work, if they are."""
    manager = run.manager
    # One that is too small or blocked would stand idle under any manager.
    able = set(reduce(or_, (group.if_empty - group.blocked for group in groups)))
    of_no_use = sum(worker.empty and index not in able for index, worker in enumerate(run.lists.workers or ()))
    idle = (manager.workers.idle or 0) - of_no_use
    if idle >= max(_IDLE_SHARE * (manager.workers.connected or 0), 1):
        return f"{words.count(idle, 'worker')} {verb(run, 'stand', idle)} idle"
    # A worker whose results have not been collected still counts as busy, so the time that tasks took must tell.
    if manager.task_seconds is None or not spent.succeeded:
        return None
    slots = max(run.tasks.running or 0, (run.machines or 0) - of_no_use, 1)
    if spent.succeeded + (manager.uncollected or 0) < slots / 2:
        return None  # most tasks are still at work, and their time is counted only when they end
    use = spent.task_seconds / (spent.seconds * slots)
    return f"the workers {verb(run, 'work', 2)} only {words.percent(use)} of the time" if use < _UNDERUSED else None


def manager_errors(run: Run) -> Iterator[Finding]:
    for name, met in run.log.system_errors.items() if run.log else ():
        if met.count >= _MANY and run.clock - met.last <= _LATELY_SECONDS:
            message = _MESSAGES.get(name) or words.name(name)
            finding = Finding(
                Code.MANAGER_ERRORS,
                State.WARNING,
                f"manager error: {message}",
                f'{met.count:,} errors on the manager\'s own machine: "{message}".',
                "",
                place="application",
            )
            if not quotes.state_the_cause(run, finding):
                finding = replace(finding, advice="Its debug log says what it was doing.")
            yield finding
