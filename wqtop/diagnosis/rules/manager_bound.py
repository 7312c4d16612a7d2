from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.progress import Effort, whole_run
from wqtop.model import Finding, State

_SECONDS = 15
_RECENT_SHARE = 0.6
_WHOLE_RUN_SHARE = 0.8
_UNDERUSED = 0.4


def manager_bound(evidence: Evidence) -> Iterator[Finding]:
    effort = _telling_effort(evidence)
    fits = [fit for fit in evidence.fits if fit.if_empty != fit.blocked or not (fit.ruled_out or fit.lacking)]
    if not fits or not evidence.machines or effort is None or effort.seconds < _SECONDS:
        return
    application, transfers = _held_up(effort)
    if application + transfers < (_WHOLE_RUN_SHARE if effort.whole_run else _RECENT_SHARE):
        return
    if not (idleness := _idleness(evidence, effort)):
        return
    if application >= transfers:
        where, share = "the application", application
        advice = "Call wait() more often and move slow work out of that loop: tasks move only inside wait()."
    else:
        where, share = "transfers", transfers
        advice = "Cache shared inputs, move less data per task, or make tasks longer. More workers will not help."
    yield phrases.about(
        fits,
        Finding(
            "manager-bound",
            State.WARNING,
            f"manager is {'likely ' * effort.whole_run}held up by {where}",
            f"{phrases.waiting(fits, 'wait')} and {idleness}, {'likely ' * effort.whole_run}because "
            f"{words.percent(share)} of the manager's time goes to {where}.",
            advice,
            certain=not effort.whole_run,
            provisional=effort.whole_run,
        ),
    )


def _telling_effort(evidence: Evidence) -> Effort | None:
    """The recent past or, while that is too short, the whole run."""
    recent = evidence.past.effort
    if not recent.whole_run and recent.seconds >= _SECONDS:
        return recent if recent.under_load else None
    # The whole run includes the application's start-up, so a manager that is asked must bear it out now.
    borne_out = evidence.kept_us_waiting or _held_up(recent)[1] >= _RECENT_SHARE
    return whole_run(evidence.manager) if borne_out or not evidence.live else None


def _held_up(effort: Effort) -> tuple[float, float]:
    """The shares of the application and of transfers."""
    shares = dict(effort.shares)
    return shares.get("application", 0), shares.get("sending", 0) + shares.get("receiving", 0)


def _idleness(evidence: Evidence, effort: Effort) -> str | None:
    """A worker whose results have not been collected still counts as busy, so the time that tasks took must tell."""
    manager = evidence.manager
    idle, running = manager.workers.idle or 0, evidence.tasks.running or 0
    if idle and 4 * idle >= (manager.workers.connected or 0):
        return f"{words.count(idle, 'worker')} {words.agree(idle, 'stand')} idle"
    slots = max(running, evidence.machines or 1)
    use = effort.task_seconds / (effort.seconds * slots)
    collected = effort.succeeded + (manager.uncollected or 0)
    if manager.task_seconds is not None and use < _UNDERUSED and effort.succeeded and collected >= slots / 2:
        return f"the workers work only {words.percent(use)} of the time"
    return None
