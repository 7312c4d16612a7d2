"""A log in the form of a manager's replies, to stand in where it gives none."""

from collections.abc import Iterable

from wqtop.model import Category, Manager, Resources, TaskCounts, Worker, WorkerCounts
from wqtop.model.log import Counts, Departure, LoggedCategory, LoggedWorker, RunLog


def summary(log: RunLog, told: Manager) -> Manager:
    """What the manager would answer, by its log. Only `told` says whose run it is, and when that began."""
    categories, connected = log.categories.values(), log.connected
    busy = sum(1 for worker in connected if worker.running)
    return Manager(
        record=told.record,
        project=told.project,
        owner=told.owner,
        engine=told.engine or log.engine,
        version=told.version or log.version,
        release=told.release,
        host=told.host,
        address=told.address,
        port=told.port or log.port,
        working_dir=told.working_dir,
        tls=told.tls,
        started=told.started,
        allocation=told.allocation,
        tasks=_task_counts(log.tasks, sum(category.exited_badly for category in categories)),
        submitted=log.tasks.left + log.tasks.outcomes + log.tasks.repeated + log.tasks.cancelled,
        dispatched=sum(category.dispatched for category in categories),
        uncollected=log.tasks.uncollected,
        resent=sum(retries.attempts for retries in log.retries.values()),
        workers=WorkerCounts(
            connected=len(connected),
            busy=busy,
            idle=len(connected) - busy,
            joined=log.joined,
            lost=sum(log.departures.get(why, 0) for why in (Departure.LOST, Departure.WALL_TIME, Departure.DISK)),
            idled_out=log.departures.get(Departure.IDLE, 0),
            released=log.departures.get(Departure.RELEASED, 0),
            machines=len(connected),
        ),
        total=_sum(worker.size for worker in connected),
        used=_sum(worker.used for worker in connected),
        largest=Resources.most([Resources(), *(worker.size for worker in connected)]),
        time=log.manager_time,
        bytes_sent=log.bytes_sent,
        bytes_received=log.bytes_received,
        categories=tuple(map(category_of, categories)),
    )


def category_of(logged: LoggedCategory) -> Category:
    return Category(logged.name, _task_counts(logged.tasks, logged.exited_badly))


def _task_counts(tasks: Counts, exited_badly: int) -> TaskCounts:
    done = tasks.outcomes + tasks.repeated
    return TaskCounts(tasks.waiting, tasks.running, done, tasks.failed - exited_badly, tasks.succeeded)


def _sum(sizes: Iterable[Resources]) -> Resources:
    known = ([amount for amount in amounts if amount is not None] for amounts in zip(*sizes, strict=True))
    return Resources(*(sum(amounts) if amounts else None for amounts in known))


def worker(logged: LoggedWorker) -> Worker:
    return Worker(
        logged.address or logged.id,
        logged.host,
        logged.size,
        logged.used._replace(disk=(logged.used.disk or 0) + logged.cache),
        running=logged.running + logged.libraries,
        libraries=logged.libraries,
        done=logged.succeeded + logged.failed,
        started=logged.joined,
        cache=logged.cache,
    )
