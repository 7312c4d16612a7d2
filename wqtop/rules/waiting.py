"""Waiting tasks that some worker could take: the manager is held up, passes them over, or the workers are full."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import cures, phrases
from wqtop.advice.submit import supply
from wqtop.facts.activity import CONTESTED_SECONDS, MOSTLY, TELLING_SECONDS, Room, just_handed_back
from wqtop.facts.history import TimeUse
from wqtop.facts.pool import capacity, members
from wqtop.facts.run import Run
from wqtop.model import RESOURCES, Cause, Code, Finding, Manager, State, WaitingGroup
from wqtop.model.lists import by_category
from wqtop.rules import held_back
from wqtop.rules.queued_workers import with_queue

_MOST_OF_THE_RUN = 0.8
_IDLE_SHARE = 0.25
_UNDERUSED = 0.4
_NEARLY_FULL = 0.75
_FULL = 0.9
_LOST_WORKERS = 2
_LONGEST_BRIEF = 39
_SLOTS_ARE_BUSY = "all library slots are busy"
_WORKERS_ARE_BUSY = "the workers are busy"
_HEAD_OF_THE_QUEUE = 100
"""How many tasks Work Queue tries at a time."""


def manager_bound(run: Run) -> Iterator[Finding]:
    """Workers are short of work, because the manager's one thread is busy with something else."""
    groups = [one for one in run.waiting if (one.if_empty != one.blocked if one.ruled_out else not one.lacking)]
    spent = run.time_use if groups else None
    if spent is None or spent.seconds < TELLING_SECONDS:
        return
    if spent.in_application + spent.in_transfers < (_MOST_OF_THE_RUN if spent.whole_run else MOSTLY):
        return
    if (idleness := _idleness(groups, spent, run)) is None:
        return
    if spent.in_application >= spent.in_transfers:
        where, share = "the application", spent.in_application
        advice = "Call wait() more often and move slow work out of that loop: tasks move only inside wait()."
    else:
        where, share = "transfers", spent.in_transfers
        advice = "Cache shared inputs, move less data per task, or make tasks longer. More workers will not help."
    certain = not spent.whole_run
    finding = Finding(
        Code.MANAGER_BOUND,
        State.WARNING,
        f"manager is {phrases.likely('held up', certain)} by {where}",
        f"{phrases.waiting(groups, 'wait')} and {idleness}, {phrases.likely('because', certain)} "
        f"{words.percent(share)} of the manager's time goes to {where}.",
        advice,
        certain=certain,
        provisional=not certain,
    )
    yield phrases.about(groups, finding)


def _idleness(groups: list[WaitingGroup], spent: TimeUse, run: Run) -> str | None:
    """How workers that could take these tasks are short of work, if they are."""
    manager = run.manager
    # One that is too small or blocked would stand idle under any manager.
    able = set(members(reduce(or_, (group.if_empty & ~group.blocked for group in groups))))
    of_no_use = sum(worker.empty and index not in able for index, worker in enumerate(run.lists.workers or ()))
    idle = (manager.workers.idle or 0) - of_no_use
    if idle >= max(_IDLE_SHARE * (manager.workers.connected or 0), 1):
        return f"{words.count(idle, 'worker')} {words.agree(idle, 'stand')} idle"
    # A worker whose results have not been collected still counts as busy, so the time that tasks took must tell.
    if manager.task_seconds is None or not spent.succeeded:
        return None
    slots = max(run.tasks.running or 0, (run.machines or 0) - of_no_use, 1)
    if spent.succeeded + (manager.uncollected or 0) < slots / 2:
        return None  # most tasks are still at work, and their time is counted only when they end
    use = spent.task_seconds / (spent.seconds * slots)
    return f"the workers work only {words.percent(use)} of the time" if use < _UNDERUSED else None


def not_dispatched(run: Run) -> Iterator[Finding]:
    """Tasks are not sent although a worker has room. A manager does not say why."""
    if run.is_outside_wait:
        return  # `not-answering` tells that
    if run.lists.workers is None:
        yield from _likely_held_back(run)
        return
    rooms = {group: room for group in run.waiting if (room := _room_passed_over(group, run))}
    # A manager that is working through other tasks with room has simply not come to the rest yet.
    catching_up = any(room.moved for room in rooms.values())
    anything_runs = run.running.total() > 0 or run.history.dispatching
    for category, groups in by_category(rooms).items():
        certain = phrases.are_listed(groups)
        category_flows = any(rooms[group].moved for group in groups)
        category_runs = run.running[category] > 0 or category_flows or (anything_runs and not certain)
        # Any running task may be about to produce the file that they need.
        awaits_inputs = bool(run.manager.engine_facts.awaits_inputs) and anything_runs and not category_runs
        await_empty_worker = all(group.may_need_whole_worker for group in groups)
        is_excused = catching_up or category_runs or awaits_inputs or await_empty_worker
        lasted = max((seconds for group in groups if (seconds := rooms[group].lasted) is not None), default=None)
        workers = max(group.room.bit_count() for group in groups)
        have = phrases.likely("has" if workers == 1 else "have", certain)
        state = State.BUSY
        if lasted is not None and not is_excused:
            if lasted >= run.grace:
                state = State.STUCK
            elif lasted >= TELLING_SECONDS and not anything_runs:
                state = State.PENDING
        finding = Finding(
            Code.NOT_DISPATCHED,
            state,
            phrases.brief(category, "may wait for inputs" if awaits_inputs else "has room but is not sent"),
            f"{phrases.waiting(groups, 'wait')} although {words.count(workers, 'worker')} {have} room.",
            _candidates(groups, run, category_runs=category_runs),
            certain=certain,
            at_least=lasted,
            has_room=True,
        )
        finding = _explained(finding, groups, run) or cures.with_rerun(finding, run, "more")
        yield from held_back.with_causes(phrases.about(groups, finding), groups, run)


def _explained(finding: Finding, groups: list[WaitingGroup], run: Run) -> Finding | None:
    """The finding with the reason for which these tasks are not sent, if the log or the queue shows one."""
    category, wait = groups[0].category, phrases.waiting(groups, "wait")
    earliest, latest = run.start_times(category) or (0, 0)
    if earliest > run.clock and run.manager.engine == "vine":  # Work Queue ignores a start time
        summary = f"{wait} for a start time, the last of which is {words.duration(latest - run.clock)} ahead."
        advice = "Next time, submit them with an earlier start time." if run.ending else Cause.START_TIME.cure
        finding = replace(finding, state=State.BUSY, brief="tasks wait for their start time", cause=Cause.START_TIME)
        return replace(finding, summary=summary, advice=advice)
    if retries := just_handed_back(run, category):
        why = f" ({retries.cause.label})" if retries.cause else ""
        summary = f"{wait} to be sent again, after {words.count(retries.attempts, 'lost attempt')}{why}."
        advice = "TaskVine pauses for 15 s before it tries again." if run.manager.engine == "vine" else ""
        return replace(finding, brief=f"to be sent again{why}", summary=summary, advice=advice)
    looks_only_at_the_head = run.manager.engine == "wq" and run.manager.allocation == "shares"
    if looks_only_at_the_head and run.fit_nowhere >= _HEAD_OF_THE_QUEUE:
        cause, depth = Cause.QUEUE_ORDER, run.tasks.unfinished
        summary = f"{phrases.waiting(groups, 'likely wait')} behind {run.fit_nowhere:,} {cause.sentence}."
        advice = cause.cure + cures.tuning(run, "attempt-schedule-depth", depth)
        brief = phrases.brief(category, f"likely {cause.label}")
        return replace(finding, brief=brief, summary=summary, advice=advice, cause=cause, certain=False)
    return None


def _room_passed_over(group: WaitingGroup, run: Run) -> Room | None:
    """The group's unused room, unless it is only the gaps between tasks that flow, or a library with busy slots."""
    if (room := run.unused_room(group)) is None:
        return None
    if group.library:
        calls_run = any(running.library == group.library for running in run.running_tasks)
        return None if room.moved or calls_run else room
    if room.moved and _is_used(_NEARLY_FULL, "cores", run.manager):
        return None
    if room.moved and not room.steady:  # a manager that has time to spare would fill such gaps at once
        has_time = dict(run.history.time_use.shares).get("waiting", 0) >= _MOST_OF_THE_RUN
        return room if has_time and _is_underused(run.manager) else None
    return room


def _likely_held_back(run: Run) -> Iterator[Finding]:
    """What a summary alone can show."""
    if not run.machines:
        return
    idle_since = run.history.idle_since
    if run.manager.dispatched == 0 and run.is_past_grace(run.uptime):
        sign = "none has ever been sent"
    elif idle_since is not None and run.at - idle_since >= max(run.grace, CONTESTED_SECONDS):
        sign = f"none has been sent for {words.duration(run.at - idle_since)}"
    else:
        return
    for groups in by_category(run.waiting).values():
        finding = Finding(
            Code.NOT_DISPATCHED,
            State.WARNING,
            phrases.brief(groups[0].category, "is likely held back"),
            f"{phrases.waiting(groups, 'wait')} beside {words.count(run.machines, 'worker')}, and {sign}: "
            "something likely holds them back.",
            _candidates(groups, run, category_runs=False),
            certain=False,
        )
        yield phrases.about(groups, cures.with_rerun(finding, run, "more"))


def _candidates(groups: list[WaitingGroup], run: Run, *, category_runs: bool) -> str:
    """What may hold these tasks back, without what the evidence rules out."""
    if library := next((group.library for group in groups if group.library), None):
        has_run = run.has_crashed(library) or any(one.library == library for one in run.running_groups)
        check = "" if has_run else "is installed, fits a worker, and "
        return f'Check that the library "{words.name(library)}" {check}has finished starting.'
    causes = ["a concurrency limit"] if category_runs and (not run.inside or run.inside.limits) else []
    if run.fit_nowhere >= _HEAD_OF_THE_QUEUE:
        causes.append(f"time lost on the {run.fit_nowhere:,} tasks that fit no worker")
    blocked = [words.name(host) for host in run.manager.blocked_hosts if host != "unknown"]
    if blocked and run.lists.workers is None:
        causes.append(f"a blocked host ({words.listing(blocked)})")
    if run.manager.engine_facts.awaits_inputs is not False:
        causes.append("an input that is not produced yet or was lost")
    given = [one.size.cores or 0 for one in run.running_tasks if one.category == groups[0].category]
    run_as_asked = any(cores <= (groups[0].size.cores or 0) for cores in given)
    if any(group.may_need_whole_worker for group in groups) and not run_as_asked:
        causes.append("a category with only a minimum, whose tasks each wait for an empty worker")
    if not phrases.are_listed(groups):
        causes.append("a task or library larger than any worker")
    if not run.inside or run.features_needed(groups):
        causes.append("a required feature that no worker has")
    starts = run.start_times(groups[0].category)
    if starts is None or starts[1] > run.clock:
        causes.append("a start time")
    if run.workers_may_expire:
        causes.append("too little wall time left on the workers")
    if not run.manager.dispatched and (not run.inside or run.inside.workers_awaited):
        causes.append("wait-for-workers")
    causes.append("draining workers")
    return f"The manager does not say why. Look for {', '.join(causes[:-1])}, or {causes[-1]}."


def whole_worker(run: Run) -> Iterator[Finding]:
    """Tasks wait because each of them, having requested nothing, takes a whole worker."""
    unsized = [group for group in run.waiting if not (any(group.size) or group.library or group.hidden)]
    for category, groups in by_category(unsized).items():
        group, certain = groups[0], phrases.are_listed(groups)
        waits_its_turn = run.running[category] or (group.key and run.tasks.running and not group.room)
        cores = _cores_taken(group, run)
        # A category that allocates automatically gives a share to tasks that request nothing.
        share_workers = run.running[category] > (run.machines or 0)
        if waits_its_turn and cores > 1 and not share_workers:
            finding = Finding(
                Code.WHOLE_WORKER,
                State.BUSY,
                "each task takes a whole worker",
                f"{phrases.waiting(groups, 'wait')}, {phrases.likely('because', certain)} each requested nothing "
                f"and so takes a whole worker of {words.count(cores, 'core')}.",
                f"Say what a task needs, so that several share a worker: {cures.request(run, 'cores', 1)}",
                certain=certain,
            )
            yield phrases.about(groups, finding)


def _cores_taken(group: WaitingGroup, run: Run) -> float:
    if group.key and run.lists.workers:
        return max((capacity(run.lists.workers[index]).cores or 0 for index in members(group.if_empty)), default=0)
    manager, running = run.manager, run.manager.tasks.running
    if not running or running != manager.workers.busy:
        return 0
    if manager.requested.cores != 0 or manager.requested.memory:
        return 0
    return (manager.used.cores or 0) // running


def workers_full(run: Run) -> Iterator[Finding]:
    """Tasks only wait their turn."""
    if not run.tasks.running and not run.history.dispatching:
        return
    by_shortage: dict[str, list[WaitingGroup]] = {}
    for group in run.waiting:
        if shortage := _shortage(group, run):
            by_shortage.setdefault(shortage, []).append(group)
    for shortage, groups in by_shortage.items():
        certain = all(group.ruled_out for group in groups)
        resources = (shortage,) if shortage in RESOURCES else ()
        use = _use(shortage, run.manager) if resources else shortage
        wait = f"{phrases.waiting(groups, phrases.likely('wait', certain))} for room"
        if shortage == _WORKERS_ARE_BUSY and any(group.room for group in groups) and _is_underused(run.manager):
            wait = f"{phrases.waiting(groups, 'wait')} while others flow"
            use = f"only {words.number(run.manager.used.cores)} of {run.manager.total.only(['cores']).spelled()} in use"
        advice, command = _reason_against_more_workers(groups, run), None
        if advice is None:
            more = supply(groups, run)
            advice, command = phrases.lead_in(f"To go faster, add {more.workers}", more.command), more.command
        finding = Finding(
            Code.WORKERS_FULL,
            State.BUSY,
            use if len(use) <= _LONGEST_BRIEF else f"tasks wait for free {shortage}",
            f"{wait}: {use}.{_factories(run)}",
            advice,
            command,
            resources=resources,
            certain=certain,
            label="full" if resources else None,
        )
        yield with_queue(phrases.about(groups, finding), groups, run)


def _shortage(group: WaitingGroup, run: Run) -> str | None:
    """The resource that has run out or, where it is no single one, what is busy. None if the workers have room."""
    manager = run.manager
    if group.library:
        return _SLOTS_ARE_BUSY
    if group.ruled_out is None or group.room:
        if used_up := next((resource for resource in RESOURCES if _is_used(_FULL, resource, manager)), None):
            return used_up
        is_flowing = run.history.dispatching and not manager.workers.idle
        return _WORKERS_ARE_BUSY if is_flowing or manager.used.cores is None else None
    if not group.lacking or not group.if_empty:
        return None
    # While no core is free, it is beside the point that another resource is free only in small pieces.
    no_core_is_free = bool(manager.total.cores) and manager.used.cores == manager.total.cores
    return "cores" if no_core_is_free and not _is_used(_FULL, group.lacking[0], manager) else group.lacking[0]


def _is_used(share: float, resource: str, manager: Manager) -> bool:
    used, total = manager.used.get(resource), manager.total.get(resource)
    return bool(used and total and used >= share * total)


def _is_underused(manager: Manager) -> bool:
    used, total = manager.used.cores, manager.total.cores
    return used is not None and total is not None and 2 * used <= total


def _use(resource: str, manager: Manager) -> str:
    if not _is_used(_FULL, resource, manager):  # what is free lies in small pieces, or on workers that do not fit
        return f"no worker that fits has their share of {phrases.resource(resource)} free"
    used, total = manager.used.get(resource) or 0, manager.total.get(resource) or 0
    whole = manager.total.only([resource]).spelled()
    if used < total:
        return f"{words.number(used)} of {whole} in use"
    return f"all {whole} in use" if total > 1 else f"{whole} in use"


def _reason_against_more_workers(groups: list[WaitingGroup], run: Run) -> str | None:
    if run.failures or run.bad_workers:
        return "Some tasks fail: look into that before adding workers."
    if (gone := run.history.resends.lost + run.history.resends.dismissed) >= _LOST_WORKERS:
        return f"{gone:,} workers were lost with their tasks: find out why before adding more."
    has_room = any(group.room and not group.library for group in groups)  # a call needs a slot, which no list shows
    if has_room or (run.lists.workers is None and run.manager.workers.idle):
        return "A worker has room at this moment, so another may not help."

    # Later tasks that are no smaller may keep starting, while these never have. Full workers hide why.
    latest = max(run.running_groups, key=lambda group: group.first_id or 0, default=None)
    if latest is None or not run.tasks.succeeded:
        return None
    last_ids = {group.key: group.last_id for group in run.lists.groups or ()}
    for group in groups:
        if group.key is None or run.running[group.category] or run.history.of(group.category).outcomes.succeeded:
            continue
        came_before = 0 < (last_ids[group.key] or 0) < (latest.first_id or 0)
        if came_before and any(group.size) and not group.size.over(latest.size):
            return (
                f"{phrases.tasks(group.count, group.category)} came before some that run and are no smaller. "
                "Unless priority explains that, look for a missing feature or input."
            )
    return None


def _factories(run: Run) -> str:
    factories = run.factories or ()
    for factory in factories:
        if factory.max_workers and (factory.submitted or 0) >= factory.max_workers:
            return f" Its factory is at max_workers ({factory.max_workers:,}): raise {cures.factory_limit(run)}."
    coming = sum(factory.to_connect or 0 for factory in factories)
    return f" Its factory has {words.count(coming, 'worker')} on the way." if coming else ""
