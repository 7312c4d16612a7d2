"""Temporary files that were lost with their workers. TaskVine makes them again, by tasks of its own."""

from collections.abc import Iterator

from wqtop import words
from wqtop.advice.spellings import spelling
from wqtop.diagnosis.results.retrying import loop_of, seconds_without_success
from wqtop.model import Code, Finding, State
from wqtop.model.log import Departure
from wqtop.run.resends import CALM_SECONDS
from wqtop.run.run import Run

_ROUNDS = 2  # a file that is lost once is only an eviction
_ROUNDS_TO_BE_STUCK = 3  # two evictions in a row happen to healthy runs


def files_lost(run: Run) -> Iterator[Finding]:
    """A note on the work done again, or an alarm if the same files are lost time after time."""
    if not (summary := done_again(run)):
        return
    rounds = _rounds(run)
    if _were_never_made(run):
        state = State.STUCK if rounds >= _ROUNDS_TO_BE_STUCK and not run.tasks.succeeded else State.WARNING
        advice = "Fix what failed and run it again."
        yield Finding(Code.FILES_LOST, state, "a failed task is run again", summary, advice, tasks=run.tasks.unfinished)
        return
    in_vain = _workers_in_vain(run) if rounds else 0
    if rounds >= _ROUNDS:
        summary += f" One file was lost at least {rounds:,} times"
    elif in_vain >= max(_ROUNDS, run.machines or 0):
        summary += f" {in_vain:,} more workers came and were lost"
    else:
        yield Finding(Code.FILES_LOST, State.NOTE, "lost files were made again", summary, _replicas(run))
        return
    quiet = seconds_without_success(run) if run.log and run.log.recoveries else None
    summary += f", and no other task has succeeded for {words.duration(quiet)}." if quiet else "."
    goes_round = rounds >= _ROUNDS_TO_BE_STUCK or loop_of(run) is not None
    is_stuck = goes_round and quiet is not None and run.is_past_grace(quiet)
    yield Finding(
        Code.FILES_LOST,
        State.STUCK if is_stuck else State.WARNING,
        "temporary files get lost",
        summary,
        _cure(run),
        tasks=run.tasks.unfinished,
        at_least=quiet,
    )


def _cure(run: Run) -> str:
    """Keeping the workers is no cure where it is the manager that removes them."""
    if run.log and run.log.departures.get(Departure.TRANSFERS, 0) > run.log.departures.get(Departure.LOST, 0):
        return (
            "The manager removes workers whose transfers fail. Let the workers reach each other, "
            "or pass the files through the manager: declare_file() in place of declare_temp()."
        )
    return "Keep the workers until the tasks that read those files have finished."


def done_again(run: Run) -> str:
    """The sentence on its recovery tasks, if it has any."""
    logged = run.log.recoveries if run.log else None
    tasks = max(logged.tasks if logged else 0, run.manager.recoveries)
    if not tasks:
        return ""
    cost = (
        f", in {words.count(round(logged.core_seconds), 'core-second')}" if logged and logged.core_seconds >= 1 else ""
    )
    if _were_never_made(run):
        return f"{words.tasks(tasks)} had to run again{cost}, for temporary files that a failed task did not make."
    return f"{words.tasks(tasks)} had to run again{cost}, to replace temporary files that were lost with their workers."


def _were_never_made(run: Run) -> bool:
    """After 7.17.1, TaskVine takes the output of a failed task for lost, and tries without end to make it."""
    has_all_its_workers = bool(run.machines) and run.manager.workers.joined == run.machines
    return has_all_its_workers and bool(run.failed)


def _replicas(run: Run) -> str:
    """A second copy outlives one worker. It is no cure when all leave in turn, and 7.16.4 made none."""
    setting = spelling(run, "temp-replica-count", 2)
    would_help = (run.manager.release or ()) >= (8,) and (run.machines or 0) > 1
    return f"To keep each on two workers: {setting}" if setting and would_help else ""


def _workers_in_vain(run: Run) -> int:
    """The workers that joined after the last success, and were lately lost. One eviction, however large, has none."""
    if run.log is None or run.log.last_success is None:
        return 0
    since = run.log.last_success
    lost = (one for one in run.log.workers.values() if one.why_left in (Departure.LOST, Departure.WALL_TIME))
    return sum((one.joined or 0) > since and run.clock - (one.left or 0) < CALM_SECONDS for one in lost)


def _rounds(run: Run) -> int:
    """How often one file has been lost while the run got no further. 0 once the losses have stopped."""
    if not run.tasks.unfinished:
        return 0
    if run.log and run.log.recoveries:
        times = run.log.recoveries.rounds
        if len(times) < _ROUNDS:
            return len(times)
        # After twice the last interval, the next loss is overdue.
        return len(times) if run.clock - times[-1] < max(CALM_SECONDS, 2 * (times[-1] - times[-2])) else 0
    # Each recovery repeats a task that has succeeded, so the totals show how often one was repeated at least.
    youngest = min((run.lists.age(group.newest) or 0 for group in run.running_groups), default=0)
    recoveries = run.manager.recoveries
    most_successes = (run.tasks.succeeded or 0) + min(recoveries, run.tasks.unfinished)
    return recoveries // max(most_successes, 1) if youngest < CALM_SECONDS else 0
