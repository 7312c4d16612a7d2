"""Turns the state of a run into a frozen RunLog."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, islice

from msgspec.structs import replace

from wqtop.model.lists import Phase, TaskGroup
from wqtop.model.log import (
    CLOSING_SECONDS,
    RECENT_SECONDS,
    Arriving,
    CoreSeconds,
    Counts,
    Departure,
    LastMoment,
    Libraries,
    LoggedCategory,
    LoggedTask,
    LoggedWorker,
    Phases,
    Recent,
    Recoveries,
    RunLog,
)
from wqtop.model.manager import Engine
from wqtop.model.resources import Resources
from wqtop.sources.logs import fields
from wqtop.sources.logs.failures import FIRST_EXAMPLES
from wqtop.sources.logs.fields import SECOND, seconds
from wqtop.sources.logs.state import (
    SAMPLE_OF_RUN_TIMES,
    Outcome,
    Request,
    TrackedAttempt,
    TrackedCategory,
    TrackedWorker,
)
from wqtop.sources.logs.transactions import LIBRARY, TaskTracker, Transactions

_END_OF_TIME = 2**35
_LARGEST_CACHED = 3
_FEWEST_RECENT = 10
_MOST_RUNNING_EXAMPLES = 200


def summarise(run: Transactions, path: str, until: float | None = None) -> RunLog:
    """The run as it stands. A replay gives `until`, so that what the debug log says of later times is left out."""
    tasks, debug, workers = run.tasks, run.tasks.debug, run.tasks.workers.listed()
    recent = {name: _recent_outcomes(category) for name, category in tasks.waiting.categories.items()}
    categories = _categories(tasks, recent)
    cancelled = sum(category.tasks.cancelled for category in categories.values())
    living = [library for library in tasks.libraries.values() if library.end is None]
    few_finished = tasks.succeeded + tasks.failed + len(tasks.failure_index.retried) <= FIRST_EXAMPLES
    few_sent = len(tasks.running) + len(tasks.ended) <= _MOST_RUNNING_EXAMPLES
    caches = debug.caches(until or _END_OF_TIME)
    return RunLog(
        path=path,
        engine=run.engine or _engine(workers),
        pid=run.pid,
        port=debug.port,
        version=debug.version,
        application="parsl" if "parsl-default" in categories else debug.application,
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
        failures=tasks.failure_index.failures(Counter(key for part in recent.values() for _, _, key in part if key)),
        retries=tasks.failure_index.retries(),
        rejections=debug.rejections(until),
        workers=_workers(tasks, workers, until, tasks.running, living, caches),
        forgotten=dict(tasks.workers.forgotten),
        joined=tasks.workers.joined,
        last_join=seconds(tasks.workers.last_join),
        departures=dict(tasks.workers.departures),
        libraries=Libraries(tasks.libraries_sent, tasks.libraries_started, tasks.libraries_exited),
        keeps_library_logs=debug.keeps_library_logs,
        workers_expire=debug.workers_expire,
        groups=_groups(tasks, {}),
        last_moment=_last_moment(tasks, workers, run.now),
        examples={task.id: task for task in _examples(tasks, workers)},
        all_examples=run.has_start and few_finished and few_sent,
        timeline=tasks.timeline.timeline(run.counts()),
        stretches=run.standstills.stretches(),
        standstill={why: round(total, 1) for why, total in run.standstills.seconds.items() if total > 1e-3},
        core_seconds=_core_seconds(tasks, run.now),
        phases=_phases(tasks),
        files=tasks.transfers.costliest(debug),
        transfer_seconds=round(max(min(tasks.transfer_time, run.now - (run.first or 0)), 0) / SECOND, 1),
        sending=debug.sending if until is None else None,
        awaited_workers=debug.awaited_workers,
        max_workers=debug.max_workers,
        recoveries=_recoveries(tasks, until),
    )


def _engine(workers: list[TrackedWorker]) -> Engine | None:
    """The engine of a log without its start: Work Queue names a task's worker by address, and TaskVine by id."""
    for worker in workers:
        if worker.joined is None:
            return "wq" if worker.address else "vine"
    return None


def _recoveries(tasks: TaskTracker, until: float | None) -> Recoveries | None:
    submitted = [(at, file) for at, file in tasks.debug.recoveries.values() if at <= (until or _END_OF_TIME)]
    if not submitted:
        return None
    last_success = max((one.last_success or 0 for one in tasks.waiting.categories.values()), default=0) / SECOND
    rounds = defaultdict(list)
    for at, file in submitted:
        if at >= last_success:
            rounds[file].append(at)
    most: list[float] = max(rounds.values(), key=len, default=[])
    return Recoveries(len(submitted), round(tasks.recovery_core_time / SECOND, 1), tuple(most))


def _recent_outcomes(category: TrackedCategory) -> list[Outcome]:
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


def _categories(tasks: TaskTracker, recent: dict[str, list[Outcome]]) -> dict[str, LoggedCategory]:
    waiting: Counter[TrackedCategory] = Counter()
    starts: dict[TrackedCategory, list[float]] = defaultdict(list)
    for request in tasks.waiting.requests():
        waiting[request.category] += request.waiting
        starts[request.category].append(request.last_start)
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
            requests_differ=one.requests_differ,
            measured=one.measured if one.watched else None,
            start_times=(min(starts[one]), max(starts[one])) if starts[one] else None,
            cores_given=one.last_cores,
        )
        for name, one in tasks.waiting.categories.items()
    )
    return {category.name: category for category in categories if category.tasks != Counts()}


def _given(attempt: TrackedAttempt) -> Resources:
    """The size that an attempt was given. The times before it in the line are cut off, so that sizes can be cached."""
    return _size(attempt.given[max(attempt.given.find(b'"memory"'), 0) :])


_size = lru_cache(maxsize=1024)(fields.size)


def _by_worker(attempts: Iterable[TrackedAttempt]) -> dict[TrackedWorker | None, list[TrackedAttempt]]:
    held = defaultdict(list)
    for attempt in attempts:
        held[attempt.worker].append(attempt)
    return held


def _last_moment(tasks: TaskTracker, workers: list[TrackedWorker], now: int) -> LastMoment | None:
    """The run before its closing workers left. None unless tasks wait, and workers left in its last seconds."""
    last_sent = max((one.last_dispatch or 0 for one in tasks.waiting.categories.values()), default=0)
    just_left = [one for one in workers if one.left and one.left >= now - CLOSING_SECONDS * SECOND]
    closing = [one for one in just_left if one.why_left is Departure.RELEASED or (one.left or 0) >= last_sent]
    if not closing or not tasks.waiting.count:
        return None
    held = {task: attempt for worker in closing for task, attempt in worker.held_at_last.items()}
    returned = {task: attempt for task, attempt in held.items() if tasks.waiting.get(task)}
    libraries = [attempt for attempt in held.values() if attempt.request is LIBRARY]
    caches = tasks.debug.caches(min(one.left or now for one in closing) / SECOND - 1)  # before they were emptied
    before = _workers(tasks, closing, None, returned, libraries, caches)
    connected = {key: replace(worker, left=None, why_left=None) for key, worker in before.items()}
    return LastMoment(connected, _groups(tasks, returned))


def _workers(
    tasks: TaskTracker,
    workers: list[TrackedWorker],
    until: float | None,
    all_running: dict[int, TrackedAttempt],
    all_libraries: list[TrackedAttempt],
    caches: dict[str, Counter[str]],
) -> dict[str, LoggedWorker]:
    running_on, libraries_on = _by_worker(all_running.values()), _by_worker(all_libraries)
    logged: dict[str, LoggedWorker] = {}
    for worker in workers:
        running, libraries = running_on[worker], libraries_on[worker]
        sizes = [_given(attempt) for attempt in running + libraries]
        cache = caches.get(worker.address or "", Counter())
        why_left, unstarted, fetching = worker.why_left, None, None
        if worker.left is None and until is None and worker.address:  # the debug log's last word on it
            if leaving := tasks.debug.leaving.get(worker.address):
                why_left = leaving.departure
            if (started := tasks.debug.started.get(worker.address)) is not None:
                unstarted = min(max(len(running) + len(libraries) - started, 0), len(running))
            if files := tasks.debug.fetching.get(worker.address):
                file, since = next(iter(files.items()))
                fetching = Arriving(tasks.debug.file_names.get(file) or fields.text(file), since)
        logged[f"{worker.id} {worker.joined}" if worker.id in logged else worker.id] = LoggedWorker(
            id=worker.id,
            host=worker.host,
            address=worker.address,
            size=worker.size,
            used=Resources(*(sum(size[index] or 0 for size in sizes) for index in range(len(worker.size)))),
            joined=seconds(worker.joined),
            left=seconds(worker.left),
            why_left=why_left,
            succeeded=worker.succeeded,
            failed=worker.failed,
            lost=worker.lost,
            failed_in_a_row=worker.failure_streak,
            main_failure=worker.failures.most_common(1)[0][0] if worker.failures else None,
            running=len(running),
            libraries=len(libraries),
            unstarted=unstarted,
            fetching=fetching,
            oldest=seconds(running[0].start) if running else None,
            oldest_category=running[0].request.category.name if running else None,
            last_finish=seconds(worker.last_finish),
            row=worker.row,
            cache=cache.total() // fields.MEGABYTE,
            cached={name: size // fields.MEGABYTE for name, size in cache.most_common(_LARGEST_CACHED)},
        )
    return logged


def _groups(tasks: TaskTracker, returned: dict[int, TrackedAttempt]) -> tuple[TaskGroup, ...]:
    """The unfinished tasks, as they were before the `returned` ones went back to the queue."""
    gone_back = Counter(map(tasks.waiting.get, returned))
    waiting: dict[tuple[str, Resources], list[Request]] = defaultdict(list)
    for request in tasks.waiting.requests():
        waiting[request.category.name, request.size].append(request)
    groups = []
    for requests in waiting.values():
        if count := sum(one.waiting - gone_back[one] for one in requests):
            groups.append(_waiting_group(requests, count, tasks))
    return (*groups, *_sent_groups(returned | tasks.running, "running"), *_sent_groups(tasks.ended, "finished"))


def _waiting_group(requests: list[Request], count: int, tasks: TaskTracker) -> TaskGroup:
    category, size = requests[0].category, requests[0].size
    oldest = min(one.since if one.since > (category.last_dispatch or 0) else one.newest for one in requests)
    newest = max(one.newest for one in requests)
    are_calls = requests[0].asks_no_cores or (category.last_cores == 0 and bool(tasks.libraries))
    library = None
    if are_calls:  # no log says which library a waiting call needs, but most runs have only one
        library = next(iter(tasks.debug.libraries)) if len(tasks.debug.libraries) == 1 else "(unknown)"
    return TaskGroup(category.name, "waiting", size, count, library, oldest=seconds(oldest), newest=seconds(newest))


def _sent_groups(attempts: dict[int, TrackedAttempt], phase: Phase) -> Iterable[TaskGroup]:
    alike = defaultdict(list)
    for task, attempt in attempts.items():
        alike[attempt.request.category.name, _given(attempt)].append(task)
    for (category, size), ids in sorted(alike.items(), key=lambda item: repr(item[0])):
        oldest, newest = attempts[ids[0]], attempts[ids[-1]]
        host, address = (oldest.worker.host, oldest.worker.address) if oldest.worker else (None, None)
        group = TaskGroup(category, phase, size, len(ids), first_id=min(ids), last_id=max(ids))
        yield replace(group, oldest=seconds(oldest.start), newest=seconds(newest.start), host=host, worker=address)


def _examples(tasks: TaskTracker, workers: list[TrackedWorker]) -> Iterable[LoggedTask]:
    """The tasks that are kept as examples. Where one comes twice, the later is the more complete."""
    for task, attempt in tasks.last_succeeded:
        yield tasks.failure_index.as_task(task, attempt, "succeeded", attempt.end)
    yield from tasks.failure_index.examples()
    yield from tasks.first_finished
    for worker in workers:
        yield from filter(None, (worker.longest, worker.last_failed))
    for task, attempt in islice(chain(tasks.running.items(), tasks.ended.items()), _MOST_RUNNING_EXAMPLES):
        yield tasks.failure_index.as_task(task, attempt, "running", None)


def _phases(tasks: TaskTracker) -> Phases | None:
    if not any(attempt.phases() for _, attempt in tasks.last_succeeded):
        return None
    executing, retrieving = tasks.executing_core_seconds, tasks.retrieving_core_seconds
    fetching = max(tasks.good_core_time / SECOND - executing - retrieving, 0)
    return Phases(round(fetching, 1), round(executing, 1), round(retrieving, 1))


def _core_seconds(tasks: TaskTracker, now: int) -> CoreSeconds:
    held = sum(attempt.core_time(now) for attempt in (*tasks.running.values(), *tasks.ended.values()))
    times = {"offered": tasks.workers.core_time(now), "succeeded": tasks.good_core_time, **tasks.other_core_time}
    times["unfinished"] = times.get("unfinished", 0) + held
    times["libraries"] = times.get("libraries", 0) + sum(one.core_time(now) for one in tasks.libraries.values())
    return CoreSeconds(**{name: round(time / SECOND, 1) for name, time in times.items()})
