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
    if (successful := fields.count("tasks_successful")) is not None:
        return successful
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


def read_workers(fields: Fields, engine: Engine | None, version: tuple[int, ...] | None) -> WorkerCounts:
    connected = fields.count("workers_connected", "workers")
    machines = fields.count("workers_total")
    counted = WorkerCounts(
        connected=connected,
        busy=fields.count("workers_busy"),
        idle=fields.count("workers_idle"),
        joined=fields.count("workers_joined"),
        lost=fields.count("workers_lost"),
        idled_out=fields.count("workers_idled_out"),
        released=fields.count("workers_released"),
        machines=machines if machines is not None and connected and not fields.number("cores_total") else connected,
        slow=fields.count("workers_slow", "workers_fast_aborted"),
    )
    split = _split_losses(_idled_out_counted_once(counted, version) if engine == "vine" else counted)
    return split


def _idled_out_counted_once(workers: WorkerCounts, version: tuple[int, ...] | None) -> WorkerCounts:
    """TaskVine counts a worker that idled out a second time: as released from 7.8, and as lost from 7.14.6."""
    if not workers.idled_out:
        return workers
    if version is None or version >= (7, 14, 6):
        return replace(workers, lost=workers.lost and max(workers.lost - workers.idled_out, 0))
    if version >= (7, 8):
        return replace(workers, released=workers.released and max(workers.released - workers.idled_out, 0))
    return workers


def _split_losses(workers: WorkerCounts) -> WorkerCounts:
    """workers_lost counts every connection that broke. Only as many can have been workers as are unaccounted for."""
    if workers.lost is None or workers.joined is None:
        return workers
    accounted_for = (workers.connected, workers.idled_out, workers.released, workers.slow)
    gone = max(workers.joined - sum(count or 0 for count in accounted_for), 0)
    lost = min(workers.lost, gone)
    return replace(workers, lost=lost, dismissed=gone - lost, never_joined=workers.lost - lost)


def corrected(manager: Manager) -> Manager:
    """With the parts of its counts that are no task's outcome, or no task at all, told apart."""
    manager = replace(manager, overcounted_failures=_overcounted(manager), libraries_fail=_libraries_fail(manager))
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


def _overcounted(manager: Manager) -> int:
    """TaskVine's tasks_failed counts other things too, but a task that is gone and did not succeed has failed."""
    failed = manager.tasks.failed
    if not manager.engine_facts.has_libraries or failed is None:
        return 0
    if manager.counts_failed_attempts:  # and no task whose input was missing
        return 0 if manager.submitted is None else failed - _ended_badly(manager)
    # Before that, it counts what was cancelled, and a library that was lost with its worker.
    cancelled = min(manager.cancelled or 0, failed)
    if manager.resent and manager.categories and manager.submitted:
        return max(failed - _ended_badly(manager), cancelled)
    return cancelled


def _ended_badly(manager: Manager) -> int:
    tasks = manager.tasks
    otherwise = (tasks.unfinished, manager.uncollected, tasks.succeeded, manager.cancelled)
    return max((manager.submitted or 0) - sum(count or 0 for count in otherwise), 0)


def _libraries_fail(manager: Manager) -> bool:
    """Where attempts are not counted, only a library can fail without any task leaving the queue."""
    if not manager.engine_facts.has_libraries or manager.counts_failed_attempts:
        return False
    departed = max((manager.submitted or 0) - manager.tasks.unfinished, 0)
    return (manager.tasks.failed or 0) > departed + (manager.cancelled or 0)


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
