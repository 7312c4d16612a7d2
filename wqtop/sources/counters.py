"""What a manager's counters mean, where that is not what their names say."""

from msgspec.structs import replace

from wqtop.model import Category, Engine, Manager, TaskCounts, WorkerCounts
from wqtop.sources.fields import Fields


def read_tasks(fields: Fields, engine: Engine | None, categories: tuple[Category, ...]) -> TaskCounts:
    def either(reported: int | None, figure: str) -> int | None:
        return _summed(categories, figure) if reported is None else reported

    # Work Queue's tasks_running lags, and is 0 behind a foreman.
    order = ("tasks_running", "tasks_on_workers") if engine == "vine" else ("tasks_on_workers", "tasks_running")
    done, failed = fields.count("tasks_done", "tasks_complete"), fields.count("tasks_failed")
    succeeded = _succeeded(fields, categories, done, failed or 0)
    return TaskCounts(
        waiting=either(fields.count("tasks_waiting"), "waiting"),
        running=either(fields.count(*order), "running"),
        done=either(done, "done"),
        failed=either(failed, "failed"),
        succeeded=succeeded,
    )


def _summed(categories: tuple[Category, ...], figure: str) -> int | None:
    known = [value for category in categories if (value := getattr(category.tasks, figure)) is not None]
    return sum(known) if known else None


def _succeeded(fields: Fields, categories: tuple[Category, ...], done: int | None, failed: int) -> int | None:
    if failed and fields.record.get("categories") == []:
        return 0  # a category with a success is always listed
    by_category = _summed(categories, "succeeded")
    if by_category is not None or done is None:
        return by_category
    # tasks_done counts every attempt that came back, and tasks_failed only a task's last.
    return max(done - failed - (fields.count("tasks_exhausted_attempts") or 0), 0)


def read_retries(fields: Fields, tasks: TaskCounts) -> tuple[int, int]:
    """Attempts that were resized, and other repeated dispatches. CCTools counts neither, but its figures imply them."""
    exhausted = fields.count("tasks_exhausted_attempts") or 0
    submitted, dispatched = fields.count("tasks_submitted"), fields.count("tasks_dispatched")
    if submitted is None or dispatched is None or tasks.waiting is None:
        return exhausted, 0
    repeats = max(dispatched - (submitted - tasks.waiting - (fields.count("tasks_cancelled") or 0)), 0)
    repeats = min(repeats, dispatched)
    resized = min(exhausted, repeats)
    return resized, repeats - resized


def read_workers(fields: Fields) -> WorkerCounts:
    connected = fields.count("workers_connected", "workers")
    machines = fields.count("workers_total")
    return WorkerCounts(
        connected=connected,
        busy=fields.count("workers_busy"),
        idle=fields.count("workers_idle"),
        joined=fields.count("workers_joined"),
        lost=fields.count("workers_lost"),
        idled_out=fields.count("workers_idled_out"),
        released=fields.count("workers_released"),
        machines=machines if machines is not None and connected and not fields.number("cores_total") else connected,
    )


def corrected(manager: Manager) -> Manager:
    """With the parts of its counts that are no task's outcome, or no task at all, told apart."""
    manager = replace(manager, lost_libraries=_lost_libraries(manager))
    only_libraries_run = _only_libraries_run(manager)
    categories = tuple(
        replace(
            category,
            retried=_retried(category, manager),
            libraries=(category.tasks.running or 0) if only_libraries_run else 0,
        )
        for category in manager.categories
    )
    return replace(manager, categories=categories)


def _lost_libraries(manager: Manager) -> int:
    """TaskVine counts a library that was lost with its worker as failed, though no task has left the queue."""
    tasks = manager.tasks
    if not (manager.engine_facts.has_libraries and manager.resent and manager.categories):
        return 0
    if not manager.submitted or not tasks.failed:
        return 0
    ended_badly = max(manager.submitted - tasks.unfinished - (tasks.succeeded or 0), 0)
    return max(tasks.failed - ended_badly, 0)


def _retried(category: Category, manager: Manager) -> int:
    """A category counts attempts that were retried as failed; the manager counts only a task's last."""
    counted = category.tasks.failed or 0
    final = max(counted - manager.resized, 0)
    if manager.final_failures is not None:
        final = min(final, manager.final_failures)
    return counted - final


def _only_libraries_run(manager: Manager) -> bool:
    """Nobody submits a library, so libraries are what runs once every task has succeeded."""
    if not manager.engine_facts.has_libraries or not manager.submitted:
        return False
    return (manager.tasks.succeeded or 0) >= manager.submitted
