"""What a manager would answer, rebuilt from its log: for one that has a password, has ended, or is only a file."""

from collections.abc import Iterable

from wqtop.model.lists import Lists, Worker
from wqtop.model.log import Counts, Departure, LoggedCategory, LoggedWorker, RunLog
from wqtop.model.manager import Category, Manager, TaskCounts, WorkerCounts
from wqtop.model.resources import Resources


def manager_of(log: RunLog) -> Manager:
    """It has no project, owner or address: logs do not hold them."""
    categories, connected = log.categories.values(), log.connected
    return Manager(
        engine=log.engine,
        version=log.version,
        port=log.port,
        started=None if log.start_missing or log.newest_only else log.started,
        tasks=_task_counts(log.tasks, sum(category.exited_badly for category in categories)),
        submitted=log.tasks.left + log.tasks.outcomes + log.tasks.cancelled,
        dispatched=sum(category.dispatched for category in categories),
        uncollected=log.tasks.uncollected,
        resent=sum(retries.attempts for retries in log.retries.values()),
        workers=_worker_counts(log, connected),
        total=_sum(worker.size for worker in connected),
        used=_sum(worker.used for worker in connected),
        largest=Resources.most([Resources(), *(worker.size for worker in connected)]),
        time=log.manager_time,
        bytes_sent=log.bytes_sent,
        bytes_received=log.bytes_received,
        categories=tuple(map(category_of, categories)),
    )


def lists_of(log: RunLog, clock: float | None = None) -> Lists:
    """`clock` is the time now, for a manager that still runs."""
    return Lists(tuple(map(_worker, log.connected)), log.groups, clock=clock or log.last)


def _task_counts(tasks: Counts, exited_badly: int) -> TaskCounts:
    return TaskCounts(tasks.waiting, tasks.running, tasks.outcomes, tasks.failed - exited_badly, tasks.succeeded)


def category_of(logged: LoggedCategory) -> Category:
    return Category(logged.name, _task_counts(logged.tasks, logged.exited_badly))


def _worker_counts(log: RunLog, connected: list[LoggedWorker]) -> WorkerCounts:
    busy = sum(1 for worker in connected if worker.running)
    return WorkerCounts(
        connected=len(connected),
        busy=busy,
        idle=len(connected) - busy,
        joined=log.joined,
        lost=sum(log.departures.get(why, 0) for why in (Departure.LOST, Departure.WALL_TIME, Departure.DISK)),
        idled_out=log.departures.get(Departure.IDLE, 0),
        released=log.departures.get(Departure.RELEASED, 0),
        machines=len(connected),
    )


def _worker(logged: LoggedWorker) -> Worker:
    return Worker(
        logged.address or logged.id,
        logged.host,
        logged.size,
        logged.used,
        running=logged.running + logged.libraries,
        libraries=logged.libraries,
        done=logged.succeeded + logged.failed,
        started=logged.joined,
    )


def _sum(sizes: Iterable[Resources]) -> Resources:
    known = ([amount for amount in amounts if amount is not None] for amounts in zip(*sizes, strict=True))
    return Resources(*(sum(amounts) if amounts else None for amounts in known))
