"""Tasks that are sent to workers again and again."""

from collections.abc import Iterator
from typing import NamedTuple

from wqtop import words
from wqtop.diagnosis import failures, loops, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.loops import Loop
from wqtop.diagnosis.rule import Rule
from wqtop.model import Cause, Code, Finding, State

_LEAST_QUIET = 10


class _Wording(NamedTuple):
    brief: str
    why: str
    cure: str


_WORDINGS = {
    Cause.MANAGER_DISK: _Wording(
        "the manager's disk is full",
        "The manager's disk is full, so it cannot store outputs.",
        failures.FREE_SPACE,
    ),
    Cause.WORKER_DISK: _Wording(
        "workers run out of disk",
        "Workers leave because they outgrow their --disk.",
        "Start workers with a larger --disk, or have the tasks ask for the disk that they use.",
    ),
    Cause.SLOW_WORKER_GUARD: _Wording(
        "slow-worker guard stops tasks",
        "The guard against slow workers stops tasks that take longer than their category's others.",
        "Raise its multiplier, turn it off, or give the long tasks a category of their own.",
    ),
}
_LIKELY_DISK = _Wording(
    "the manager likely cannot store outputs",
    "The manager itself keeps removing workers, as it does when it cannot store an output.",
    "Check the free space and the quota where the outputs are written.",
)
_REMOVES_WORKERS = _Wording(
    "the manager keeps removing workers",
    "The manager itself keeps removing workers.",
    "Nothing shows why. It does so when a transfer fails: check that it can create and write the outputs' folder.",
)


def retrying(evidence: Evidence) -> Iterator[Finding]:
    if (loop := loops.find(evidence)) is None:
        return
    wording, quiet = _wording(loop, evidence), _since_last_success(evidence)
    is_stuck = evidence.is_past_grace(quiet) and not evidence.ended and not _others_succeed(quiet, evidence)
    yield Finding(
        Code.RETRYING,
        State.STUCK if is_stuck else State.WARNING,
        wording.brief,
        f"{wording.why} {_numbers(loop, quiet, evidence)}".strip(),
        wording.cure,
        cause=loop.cause,
        categories=loop.categories,
        tasks=evidence.tasks.unfinished,
        certain=loop.certain,
        at_least=quiet,
    )


def _since_last_success(evidence: Evidence) -> float | None:
    """As far as we know: without a log, a success before our first reading has no time."""
    if evidence.log and evidence.log.last_success:
        return max(evidence.log_clock - evidence.log.last_success, 0)
    if not evidence.tasks.succeeded:
        return evidence.uptime
    return evidence.at - (evidence.history.overall.last_success or evidence.history.first_seen)


def _others_succeed(quiet: float | None, evidence: Evidence) -> bool:
    """However short the grace, a run is not stuck between two successes."""
    return bool(evidence.tasks.succeeded) and quiet is not None and quiet < _LEAST_QUIET


def _numbers(loop: Loop, quiet: float | None, evidence: Evidence) -> str:
    category = loop.categories[0] if len(loop.categories) == 1 else None
    subject = f'"{words.name(category)}" tasks' if category else "Tasks"
    left = f", and {words.count(loop.workers_left, 'worker')} left" if loop.workers_left else ""
    if not evidence.tasks.succeeded:
        successes = "Nothing has succeeded." if quiet is None else f"Nothing has succeeded in {words.duration(quiet)}."
    elif _others_succeed(quiet, evidence) or quiet is None:
        successes = f"{phrases.tasks(evidence.tasks.succeeded)} succeeded."
    else:
        successes = f"Nothing has succeeded for {words.duration(quiet)}."
    return f"{subject} were sent again {words.count(loop.attempts, 'time')} in all{left}. {successes}"


def _wording(loop: Loop, evidence: Evidence) -> _Wording:
    match loop.cause:
        case None:
            return _unexplained(loop, evidence)
        case Cause.MANAGER_DISK if not loop.certain:
            return _LIKELY_DISK
        case Cause.WORKER_WALL_TIME:
            return _wall_time(loop)
        case Cause.INPUT_FETCH:
            what = words.printable(loop.name) if loop.name else "an input"
            return _Wording(
                "an input cannot be fetched",
                f"Workers cannot fetch {what}.",
                failures.CHECK_URL,
            )
        case Cause.LIBRARY:
            which = f'The library "{words.name(loop.name)}"' if loop.name else "A library"
            return _Wording(
                "a library keeps failing",
                f"{which} keeps failing.",
                'Run its code by hand, or keep its output in library-logs: manager.tune("watch-library-logfiles", 1)',
            )
        case Cause.MEMORY | Cause.DISK:
            return _Wording(
                f"tasks keep running out of {loop.cause}",
                f"Tasks keep running out of {loop.cause}.{failures.asked_and_used(loop.excess)}",
                failures.ask_for_more(loop.cause, loop.excess, evidence),
            )
    return _WORDINGS.get(loop.cause) or _unexplained(loop, evidence)


def _wall_time(loop: Loop) -> _Wording:
    cure = "Give the workers more time than a task takes, with --wall-time and in the batch system."
    if loop.common_age is not None:
        why = f"Every worker leaves after {words.duration(loop.common_age)}, near its job's time limit."
        return _Wording("workers likely reach their wall time", why, cure)
    after = f" after {words.duration(loop.excess.limit)}" if loop.excess and loop.excess.limit else ""
    why = f"Workers reach their wall time{after}, before their tasks end."
    return _Wording("workers end before tasks do", why, cure)


def _unexplained(loop: Loop, evidence: Evidence) -> _Wording:
    has_debug = evidence.log is not None and evidence.log.has_debug
    if loop.manager_removes_workers:
        return _REMOVES_WORKERS
    if loop.common_age is not None:
        return _Wording(
            "tasks keep losing workers",
            f"Every worker leaves after {words.duration(loop.common_age)}.",
            "If the workers or their jobs have a time limit, raise it above a task's run time. "
            "If they have none, a task may kill them: run one by hand.",
        )
    if loop.workers_left is None or loop.workers_left >= 2:
        return _Wording(
            "tasks keep losing workers",
            "",
            "Nothing shows why the workers leave. A task may kill them, or the batch system may, for time or memory. "
            "A worker's own output would tell.",
        )
    tell = "Look near a task's id in the debug log." if has_debug else "The manager's debug log would tell."
    return _Wording(
        "tasks are resent in a loop",
        "",
        "Nothing shows why. It may be an input that cannot be fetched, an output that cannot be stored, "
        f"a limit, or a library that fails. {tell}",
    )


RULE = Rule(Code.RETRYING, retrying, whole_manager=True, weighs_grace=True)
