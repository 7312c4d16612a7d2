"""Workers that could take the waiting tasks, but are full."""

from collections.abc import Iterator

from wqtop import words
from wqtop.advice import applications
from wqtop.advice.submit import supply
from wqtop.diagnosis import flow, phrases, standstill
from wqtop.diagnosis.results.bad_workers import bad_workers_of
from wqtop.diagnosis.results.failing import tallies
from wqtop.diagnosis.tasks.pace import task_seconds
from wqtop.diagnosis.workers.batch_queue import with_queue
from wqtop.diagnosis.workers.capped import with_cap
from wqtop.model import RESOURCES, Code, Finding, Manager, State, WaitingGroup
from wqtop.run.run import Run

_FULL = 0.9  # requests seldom add up to a worker's size exactly
_LOST_WORKERS = 2  # one may be an eviction
_LONGEST_BRIEF = 39  # half of an 80-column screen
_LASTING_CALL_SECONDS = 1  # a manager sends hundreds of calls a second
_SLOTS_ARE_BUSY = "all library slots are busy"
_WORKERS_ARE_BUSY = "the workers are busy"


def workers_full(run: Run) -> Iterator[Finding]:
    """Tasks only wait their turn."""
    if not run.tasks.running and not run.history.dispatching:
        return
    by_shortage: dict[str, list[WaitingGroup]] = {}
    for group in run.waiting:
        if shortage := _shortage(group, run):
            by_shortage.setdefault(shortage, []).append(group)
    is_flowing = bool(by_shortage) and flow.is_flowing(run)
    for shortage, groups in by_shortage.items():
        certain = all(group.ruled_out for group in groups)
        resources = (shortage,) if shortage in RESOURCES else ()
        use = _use(shortage, run.manager) if resources else shortage
        wait = f"{phrases.waiting(run, groups, 'wait', certain)} for room"
        if shortage == _WORKERS_ARE_BUSY and any(group.room for group in groups) and is_underused(run.manager):
            wait = f"{phrases.waiting(run, groups)} while others flow"
            use = (
                f"only {words.number(run.manager.used.cores)} of {run.manager.total.only(['cores']).spelled()} reserved"
            )
        advice, command = _too_few_slots(groups, run) or _reason_against_more_workers(groups, run), None
        if advice is None and not is_flowing:
            advice = f"{standstill.how_long_tasks_have_run(run)} So nothing shows that more workers would help."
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
        yield with_cap(with_queue(phrases.about(groups, finding), groups, run), run)


def _shortage(group: WaitingGroup, run: Run) -> str | None:
    """The resource that has run out or, where it is no single one, what is busy. None if the workers have room."""
    manager = run.manager
    if group.library:
        return _SLOTS_ARE_BUSY
    if group.ruled_out is None or group.room:
        if used_up := next((resource for resource in RESOURCES if is_used(_FULL, resource, manager)), None):
            return used_up
        keeps_them_fed = run.history.dispatching and not manager.workers.idle
        return _WORKERS_ARE_BUSY if keeps_them_fed or manager.used.cores is None else None
    if not group.lacking or not group.if_empty:
        return None
    # While no core is free, it is beside the point that another resource is free only in small pieces.
    no_core_is_free = bool(manager.total.cores) and manager.used.cores == manager.total.cores
    return "cores" if no_core_is_free and not is_used(_FULL, group.lacking[0], manager) else group.lacking[0]


def is_used(share: float, resource: str, manager: Manager) -> bool:
    used, total = manager.used.get(resource), manager.total.get(resource)
    return bool(used and total and used >= share * total)


def is_underused(manager: Manager) -> bool:
    """Whether at most half of the cores are reserved, so that twice the tasks would have cores."""
    used, total = manager.used.cores, manager.total.cores
    return used is not None and total is not None and 2 * used <= total


def _use(resource: str, manager: Manager) -> str:
    if not is_used(_FULL, resource, manager):  # what is free lies in small pieces, or on workers that do not fit
        return f"no worker that fits has their share of {phrases.resource(resource)} free"
    used, total = manager.used.get(resource) or 0, manager.total.get(resource) or 0
    whole = manager.total.only([resource]).spelled()
    if used < total:
        part = words.storage(used) if resource in ("memory", "disk") else words.number(used)
        return f"{part} of {whole} reserved"
    return f"all {whole} reserved" if total > 1 else f"{whole} reserved"


def _too_few_slots(groups: list[WaitingGroup], run: Run) -> str | None:
    """The cure for calls that wait while their library runs far fewer of them than it has cores."""
    for name in dict.fromkeys(group.library for group in groups if group.library):
        copies = [one for one in run.running_groups if one.is_library and one.library == name]
        calls = [one for one in run.running_tasks if one.library == name]
        running, libraries = sum(one.count for one in calls), sum(one.count for one in copies)
        cores = sum(one.count * (one.size.cores or 0) for one in copies)
        # Calls that end at once leave slots empty for want of the manager's time.
        seconds = max((task_seconds(run, one.category) or run.lists.age(one.oldest) or 0 for one in calls), default=0)
        # Once the slots are full, each copy runs as many calls as the others. Half the cores idle is no rounding.
        if seconds >= _LASTING_CALL_SECONDS and 2 * running <= cores and running % libraries == 0:
            return (
                f'The library "{words.name(name)}" runs {words.count(running, "call")} on '
                f"{words.count(cores, 'core')}. If a call needs one core, give it a slot for each"
                + applications.tuning(run, "function-slots", copies[0].size.cores or 0)
            )
    return None


def _reason_against_more_workers(groups: list[WaitingGroup], run: Run) -> str | None:
    if tallies(run) or bad_workers_of(run):
        return "Some tasks fail: look into that before adding workers."
    if (gone := run.history.resends.lost + run.history.resends.dismissed) >= _LOST_WORKERS:
        return f"{gone:,} workers were lost with their tasks: find out why before adding more."
    has_room = any(group.room and not group.library for group in groups)  # a call needs a slot, which no list shows
    if has_room or (run.lists.workers is None and run.manager.workers.idle):
        return "A worker has room at this moment, so another may not help."

    blocked = sum(view.is_blocked for view in run.views.tasks)
    if 2 * blocked > len(run.views.tasks):  # most of them, as a few are always waiting for something
        return f"{blocked:,} of {words.tasks(len(run.views.tasks))} that run are blocked, so more may not go faster."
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
                f"{words.tasks(group.count, group.category)} came before some that run and are no smaller. "
                "So another worker may not take them either."
            )
    return None


def _factories(run: Run) -> str:
    factories = run.factories or ()
    for factory in factories:
        if factory.max_workers and (factory.submitted or 0) >= factory.max_workers:
            return f" Its factory is at max_workers ({factory.max_workers:,}): raise {applications.factory_limit(run)}."
    coming = sum(factory.to_connect or 0 for factory in factories)
    return f" Its factory has {words.count(coming, 'worker')} on the way." if coming else ""
