"""Turns the state of a run into a frozen RunLog."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, islice

from msgspec.structs import replace

from wqtop.model.lists import Phase, TaskGroup
from wqtop.model.log import (
    RECENT_SECONDS,
    CoreSeconds,
    Counts,
    Libraries,
    LoggedCategory,
    LoggedTask,
    LoggedWorker,
    Recent,
    RunLog,
)
from wqtop.model.manager import Engine
from wqtop.model.resources import Resources
from wqtop.sources.logs import fields
from wqtop.sources.logs.fields import SECOND, seconds
from wqtop.sources.logs.setbacks import FIRST_EXAMPLES, as_attempt
from wqtop.sources.logs.state import SAMPLE_OF_RUN_TIMES, AttemptState, CategoryState, Outcome, Request, WorkerState
from wqtop.sources.logs.tasks import Tasks
from wqtop.sources.logs.transactions import Transactions

_FEWEST_RECENT = 10
_MOST_RUNNING_EXAMPLES = 200


def summarise(run: Transactions, path: str, until: float | None = None) -> RunLog:
    """A replay gives `until`, so that what the debug log says of later times is left out."""
    tasks, notes, workers = run.tasks, run.tasks.notes, run.tasks.workers.listed()
    recent = {name: _recent_outcomes(category) for name, category in tasks.waiting.categories.items()}
    categories = _categories(tasks, recent)
    cancelled = sum(category.tasks.cancelled for category in categories.values())
    return RunLog(
        path=path,
        engine=run.engine or _engine(workers),
        pid=run.pid,
        port=notes.port,
        version=notes.version,
        application="parsl" if "parsl-default" in categories else notes.application,
        started=seconds(run.first),
        last=None if run.first is None else seconds(run.now),
        exited=run.exited,
        start_missing=run.first is not None and not run.has_start,
        skipped=run.skipped,
        clock_steps=run.clock_steps,
        tasks=Counts(
            tasks.waiting.count, len(tasks.running), len(tasks.ended), tasks.succeeded, tasks.failed, cancelled
        ),
        categories=categories,
        failures=tasks.setbacks.failures(Counter(key for part in recent.values() for _, _, key in part if key)),
        retries=tasks.setbacks.retries(),
        rejections=notes.rejections(until),
        workers=_workers(tasks, workers, until),
        forgotten=dict(tasks.workers.forgotten),
        joined=tasks.workers.joined,
        last_join=seconds(tasks.workers.last_join),
        departures=dict(tasks.workers.departures),
        libraries=Libraries(tasks.libraries_sent, tasks.libraries_started, tasks.libraries_exited),
        groups=_groups(tasks),
        examples={task.id: task for task in _examples(tasks, workers)},
        all_examples=run.has_start and _has_every_example(tasks),
        timeline=tasks.timeline.timeline(run.counts()),
        stretches=run.standstills.stretches(),
        standstill={why: round(total, 1) for why, total in run.standstills.seconds.items()},
        core_seconds=_core_seconds(tasks, run.now),
    )


def _engine(workers: list[WorkerState]) -> Engine | None:
    """Without the log's start: Work Queue names a task's worker by its address, and TaskVine by its id."""
    for worker in workers:
        if worker.joined is None:
            return "wq" if worker.address else "vine"
    return None


def _recent_outcomes(category: CategoryState) -> list[Outcome]:
    outcomes = list(category.outcomes)
    within = [outcome for outcome in outcomes if outcomes[-1][0] - outcome[0] <= RECENT_SECONDS * SECOND]
    return outcomes[-max(len(within), _FEWEST_RECENT) :]


def _recent(outcomes: list[Outcome]) -> Recent:
    if not outcomes:
        return Recent()
    failed = sum(1 for _, _, failure in outcomes if failure)
    times = [took for _, took, _ in outcomes if took is not None][-SAMPLE_OF_RUN_TIMES:]
    usual = round(statistics.median(times), 3) if times else None
    return Recent(len(outcomes) - failed, failed, seconds(outcomes[0][0]), usual)


def _categories(tasks: Tasks, recent: dict[str, list[Outcome]]) -> dict[str, LoggedCategory]:
    waiting: Counter[CategoryState] = Counter()
    for request in tasks.waiting.requests():
        waiting[request.category] += request.waiting
    running = Counter(attempt.request.category for attempt in tasks.running.values())
    ended = Counter(attempt.request.category for attempt in tasks.ended.values())
    categories = (
        LoggedCategory(
            name=name,
            tasks=Counts(waiting[one], running[one], ended[one], one.succeeded, one.failed, one.cancelled),
            recent=_recent(recent[name]),
            dispatched=one.dispatched,
            exited_badly=one.exited_badly,
            last_dispatch=seconds(one.last_dispatch),
            last_success=seconds(one.last_success),
            last_failure=seconds(one.last_failure),
            run_times=one.durations.quantiles(),
            early_seconds=one.durations.early(),
            request=one.request,
            measured=one.measured if one.watched else None,
        )
        for name, one in tasks.waiting.categories.items()
    )
    return {category.name: category for category in categories if category.tasks != Counts()}


def _given(attempt: AttemptState) -> Resources:
    """Before the sizes, TaskVine writes times that differ for each task."""
    return _size(attempt.given[max(attempt.given.find(b'"memory"'), 0) :])


_size = lru_cache(maxsize=1024)(fields.size)


def _by_worker(attempts: Iterable[AttemptState]) -> dict[WorkerState | None, list[AttemptState]]:
    held = defaultdict(list)
    for attempt in attempts:
        held[attempt.worker].append(attempt)
    return held


def _workers(tasks: Tasks, workers: list[WorkerState], until: float | None) -> dict[str, LoggedWorker]:
    running = _by_worker(tasks.running.values())
    libraries = _by_worker(library for library in tasks.libraries.values() if library.end is None)
    logged: dict[str, LoggedWorker] = {}
    for worker in workers:
        one = _worker(worker, running[worker], libraries[worker])
        if worker.left is None and until is None and worker.address:
            one = _with_notes(one, worker.address, tasks)
        logged[f"{worker.id} {worker.joined}" if worker.id in logged else worker.id] = one
    return logged


def _worker(worker: WorkerState, running: list[AttemptState], libraries: list[AttemptState]) -> LoggedWorker:
    sizes = [_given(attempt) for attempt in running + libraries]
    return LoggedWorker(
        id=worker.id,
        host=worker.host,
        address=worker.address,
        size=worker.size,
        used=Resources(*(sum(size[index] or 0 for size in sizes) for index in range(len(worker.size)))),
        joined=seconds(worker.joined),
        left=seconds(worker.left),
        why_left=worker.why_left,
        succeeded=worker.succeeded,
        failed=worker.failed,
        lost=worker.lost,
        failed_in_a_row=worker.failed_in_a_row if worker.succeeded_at_failure == worker.succeeded else 0,
        main_failure=worker.failures.most_common(1)[0][0] if worker.failures else None,
        running=len(running),
        libraries=len(libraries),
        oldest=seconds(running[0].start) if running else None,
        oldest_category=running[0].request.category.name if running else None,
        last_finish=seconds(worker.last_finish),
        row=worker.row,
    )


def _with_notes(worker: LoggedWorker, address: str, tasks: Tasks) -> LoggedWorker:
    started, leaving = tasks.notes.started.get(address), tasks.notes.leaving.get(address)
    unstarted = None if started is None else min(max(worker.running + worker.libraries - started, 0), worker.running)
    return replace(worker, unstarted=unstarted, why_left=leaving.departure if leaving else None)


def _groups(tasks: Tasks) -> tuple[TaskGroup, ...]:
    waiting: dict[tuple[str, Resources], list[Request]] = defaultdict(list)
    for request in tasks.waiting.requests():
        waiting[request.category.name, request.size].append(request)
    groups = [_waiting_group(requests, tasks) for requests in waiting.values()]
    return (*groups, *_sent_groups(tasks.running, "running"), *_sent_groups(tasks.ended, "finished"))


def _waiting_group(requests: list[Request], tasks: Tasks) -> TaskGroup:
    category, size = requests[0].category, requests[0].size
    oldest = min(one.since if one.since > (category.last_dispatch or 0) else one.newest for one in requests)
    count, newest = sum(one.waiting for one in requests), max(one.newest for one in requests)
    are_calls = requests[0].asks_no_cores or (category.last_cores == 0 and bool(tasks.libraries))
    library = _library_name(tasks) if are_calls else None
    return TaskGroup(category.name, "waiting", size, count, library, oldest=seconds(oldest), newest=seconds(newest))


def _library_name(tasks: Tasks) -> str:
    """No log says which library a waiting call needs, but most runs have only one."""
    names = list(tasks.notes.libraries)
    return names[0] if len(names) == 1 else "(unknown)"


def _sent_groups(attempts: dict[int, AttemptState], phase: Phase) -> Iterable[TaskGroup]:
    alike = defaultdict(list)
    for task, attempt in attempts.items():
        alike[attempt.request.category.name, _given(attempt)].append(task)
    for (category, size), ids in sorted(alike.items(), key=lambda item: repr(item[0])):
        oldest, newest = attempts[ids[0]], attempts[ids[-1]]
        host, address = (oldest.worker.host, oldest.worker.address) if oldest.worker else (None, None)
        group = TaskGroup(category, phase, size, len(ids), first_id=min(ids), last_id=max(ids))
        yield replace(group, oldest=seconds(oldest.start), newest=seconds(newest.start), host=host, worker=address)


def _examples(tasks: Tasks, workers: list[WorkerState]) -> Iterable[LoggedTask]:
    """Where a task comes twice, the later one is the more complete."""
    yield from tasks.setbacks.examples()
    yield from tasks.first_finished
    for worker in workers:
        yield from filter(None, (worker.longest, worker.last_failed))
    for task, attempt in islice(chain(tasks.running.items(), tasks.ended.items()), _MOST_RUNNING_EXAMPLES):
        yield tasks.setbacks.with_attempt(task, attempt.request.category.name, as_attempt(attempt, None, "running"))


def _has_every_example(tasks: Tasks) -> bool:
    few_finished = tasks.succeeded + tasks.failed + len(tasks.setbacks.retried) <= FIRST_EXAMPLES
    return few_finished and len(tasks.running) + len(tasks.ended) <= _MOST_RUNNING_EXAMPLES


def _core_seconds(tasks: Tasks, now: int) -> CoreSeconds:
    held = sum(attempt.core_time(now) for attempt in (*tasks.running.values(), *tasks.ended.values()))
    times = {"offered": tasks.workers.core_time(now), "succeeded": tasks.good_core_time, **tasks.other_core_time}
    times["unfinished"] = times.get("unfinished", 0) + held
    times["libraries"] = times.get("libraries", 0) + sum(one.core_time(now) for one in tasks.libraries.values())
    return CoreSeconds(**{name: round(time / SECOND, 1) for name, time in times.items()})
