"""Signs that tasks may be failing, where wqtop cannot see their results."""

from collections.abc import Iterator
from statistics import median

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis.results.bad_workers import bad_workers_of
from wqtop.model import Code, Finding, State, Worker
from wqtop.run.run import Run

_INSTANT_TASKS = 20  # fewer may be a trial
_INSTANT_SECONDS = 0.05  # about what a shell takes to find no command
_FAST_TASKS = 30  # fewer may be luck with short tasks
_TIMES_AS_FAST = 10  # processors differ by far less
_MAY_HAVE_FAILED = "They may have failed: the manager counts any exit code as a success."


def instant_tasks(run: Run) -> Iterator[Finding]:
    manager = run.manager
    succeeded = manager.tasks.succeeded or 0
    if run.knows_exit_codes or succeeded < _INSTANT_TASKS:
        return
    if not manager.task_seconds or manager.task_seconds > succeeded * _INSTANT_SECONDS:
        return
    # A library shows in the task list, or as a dispatch that nobody submitted.
    may_have_library = run.history.uses_libraries or (run.lists.groups is None and manager.resent > 0)
    if may_have_library and manager.engine_facts.has_libraries is not False:
        return  # function calls are meant to be quick
    finished = [category.name for category in manager.categories if category.tasks.succeeded]
    milliseconds = words.number(round(1000 * manager.task_seconds / succeeded, 1))
    finding = Finding(
        Code.INSTANT_TASKS,
        State.NOTE,
        f"tasks end within {milliseconds} ms",
        f'{succeeded:,} tasks "succeeded" in {milliseconds} ms each on average.',
        _MAY_HAVE_FAILED,
        categories=tuple(finished) if len(finished) == 1 else (),
        tasks=succeeded,
    )
    yield applications.with_rerun(finding, run, "their exit codes")


def fast_worker(run: Run) -> Iterator[Finding]:
    """Where exit codes are not known, a worker that fails every task shows only by its speed."""
    if run.knows_exit_codes or bad_workers_of(run) or (run.tasks.done or 0) < _FAST_TASKS:
        return

    def rate(worker: Worker, seconds: float, slots: float) -> float:
        """Tasks for each slot and second. The one under way counts, so that a slow worker's rate is not 0."""
        return ((worker.done or 0) + 1) / seconds / slots

    lists = run.lists
    workers = [
        (worker, age, cores)
        for worker in lists.workers or ()
        if (cores := worker.size.cores) and (worker.done or worker.tasks) and (age := lists.age(worker.started))
    ]
    if len(workers) < 2:
        return
    *others, (fastest, its_age, its_cores) = sorted(workers, key=lambda one: rate(*one))
    # The others may have stood idle until the fastest came, and each of their tasks may take many cores.
    at_best = [rate(one, min(age, its_age), one.tasks or min(cores, its_cores)) for one, age, cores in others]
    times = rate(fastest, its_age, its_cores) / median(at_best)
    if times < _TIMES_AS_FAST or (fastest.done or 0) < _FAST_TASKS:
        return
    finding = Finding(
        Code.FAST_WORKER,
        State.NOTE,
        f"{words.name(fastest.host or fastest.address)} finishes tasks very fast",
        f"Worker {words.name(fastest.address)} on {words.name(fastest.host or words.UNKNOWN)} has finished "
        f"{words.count(fastest.done or 0, 'task')}, {times:.0f} times as fast as the others.",
        _MAY_HAVE_FAILED,
        hosts=(fastest.host,) if fastest.host else (),
    )
    yield applications.with_rerun(finding, run, "their exit codes")


def hidden_errors(run: Run) -> Iterator[Finding]:
    if run.hides_exceptions and run.tasks.succeeded:
        yield Finding(
            Code.HIDDEN_ERRORS,
            State.NOTE,
            "app errors show only in parsl.log",
            f"{words.count(run.tasks.succeeded, 'task')} came back. The manager cannot see if a Parsl app "
            f"raised: only {applications.parsl_log(run)} tells.",
            "Search it for Traceback.",
        )
