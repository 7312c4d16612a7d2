"""Tasks that are not sent, although a worker has room for them."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis import phrases
from wqtop.diagnosis.application.manager import TELLING_SECONDS
from wqtop.diagnosis.phrases import verb
from wqtop.diagnosis.queue import held_back
from wqtop.diagnosis.queue.room import CONTESTED_SECONDS, Room, unused_rooms
from wqtop.diagnosis.results.causes import has_crashed, label_of
from wqtop.diagnosis.workers.full import is_underused, is_used
from wqtop.model import Code, Finding, State, WaitingGroup
from wqtop.model.failures import Retries
from wqtop.model.lists import by_category, task_count
from wqtop.run.run import Run

_MOST_OF_THE_RUN = 0.8  # a manager that waits so much has time to spare
_NEARLY_FULL = 0.75  # beyond this share, free cores are gaps between tasks
_HEAD_OF_THE_QUEUE = 100
"""How many tasks Work Queue tries at a time."""
_PAUSE_SECONDS = 20  # TaskVine's pause of 15 s, and one reading


def not_dispatched(run: Run) -> Iterator[Finding]:
    """Tasks are not sent although a worker has room. A manager does not say why."""
    if run.is_outside_wait:
        return  # `not-answering` tells that
    if run.lists.workers is None:
        yield from _likely_held_back(run)
        return
    rooms = {group: room for group, room in unused_rooms(run).items() if _is_passed_over(group, room, run)}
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
        workers = max(len(group.room) for group in groups)
        have = phrases.likely(verb(run, "have", workers), certain)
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
            f"{phrases.waiting(run, groups)} although {words.count(workers, 'worker')} {have} room.",
            _what_is_known(groups, run),
            certain=certain,
            at_least=lasted,
            has_room=True,
        )
        finding = _explained(finding, groups, run) or applications.with_rerun(finding, run, "more")
        yield from held_back.with_causes(phrases.about(groups, finding), groups, run)


def _explained(finding: Finding, groups: list[WaitingGroup], run: Run) -> Finding | None:
    """The finding with the reason for which these tasks are not sent, if the log or the queue shows one."""
    category, wait = groups[0].category, phrases.waiting(run, groups)
    logged = run.log.categories.get(category) if run.log and run.log.whole else None
    earliest, latest = (logged and logged.start_times) or (0, 0)
    if earliest > run.clock and run.manager.engine == "vine":  # Work Queue ignores a start time
        summary = f"{wait} for a start time, the last of which is {words.duration(latest - run.clock)} ahead."
        advice = "Wait, or submit them with an earlier start time."
        finding = replace(finding, state=State.BUSY, brief="tasks wait for their start time", cause="start-time")
        return replace(finding, summary=summary, advice=advice)
    if retries := just_handed_back(run, category):
        why = f" ({label_of(retries.cause)})" if retries.cause else ""
        summary = f"{wait} to be sent again, after {words.count(retries.attempts, 'lost attempt')}{why}."
        advice = "TaskVine pauses for 15 s before it tries again." if run.manager.engine == "vine" else ""
        return replace(finding, brief=f"to be sent again{why}", summary=summary, advice=advice)
    looks_only_at_the_head = run.manager.engine == "wq" and run.manager.allocation == "shares"
    if looks_only_at_the_head and _fit_nowhere(run) >= _HEAD_OF_THE_QUEUE:
        summary = (
            f"{phrases.waiting(run, groups, certain=False)} behind {_fit_nowhere(run):,} that {verb(run, 'fit', 2)} "
            f"no worker: Work Queue {verb(run, 'look')} only at the head of its queue."
        )
        deeper = applications.tuning(run, "attempt-schedule-depth", run.tasks.unfinished)
        advice = f"Fix those, or have the manager look further{deeper}"
        brief = phrases.brief(category, "likely behind big tasks")
        return replace(finding, brief=brief, summary=summary, advice=advice, cause="queue-order", certain=False)
    return None


def _is_passed_over(group: WaitingGroup, room: Room, run: Run) -> bool:
    """False if the room is only the gaps between tasks that flow, or a library whose slots are busy."""
    if group.library:
        calls_run = any(running.library == group.library for running in run.running_tasks)
        return not room.moved and not calls_run
    if room.moved and is_used(_NEARLY_FULL, "cores", run.manager):
        return False
    if room.moved and not room.steady:  # a manager that has time to spare would fill such gaps at once
        has_time = dict(run.history.time_use.shares).get("waiting", 0) >= _MOST_OF_THE_RUN
        return has_time and is_underused(run.manager)
    return True


def _fit_nowhere(run: Run) -> int:
    """How many waiting tasks no worker could take, those that another finding explains included."""
    return task_count(group for group in run.observed.waiting if group.ruled_out and group.if_empty == group.blocked)


def _likely_held_back(run: Run) -> Iterator[Finding]:
    """What a summary alone can show."""
    if not run.machines:
        return
    idle_since = run.history.idle_since
    if run.manager.dispatched == 0 and run.is_past_grace(run.uptime):
        sign = f"none {verb(run, 'have')} ever been sent"
    elif idle_since is not None and run.at - idle_since >= max(run.grace, CONTESTED_SECONDS):
        sign = f"none {verb(run, 'have')} been sent for {words.duration(run.at - idle_since)}"
    else:
        return
    for groups in by_category(run.waiting).values():
        finding = Finding(
            Code.NOT_DISPATCHED,
            State.WARNING,
            phrases.brief(groups[0].category, "is likely held back"),
            f"{phrases.waiting(run, groups)} beside {words.count(run.machines, 'worker')}, and {sign}.",
            _what_is_known(groups, run),
            certain=False,
        )
        yield phrases.about(groups, applications.with_rerun(finding, run, "more"))


def _what_is_known(groups: list[WaitingGroup], run: Run) -> str:
    library = next((group.library for group in groups if group.library), None)
    if library and not has_crashed(run, library) and all(one.library != library for one in run.running_groups):
        return f'No worker {verb(run, "run")} their library, "{words.name(library)}".'
    blocked = [words.name(host) for host in run.manager.blocked_hosts if host != "unknown"]
    if blocked and run.lists.workers is None:
        return f"The manager has blocked {words.listing(blocked)}."
    return "The manager does not say why."


def just_handed_back(run: Run, category: str) -> Retries | None:
    """The lost attempts for which a category's tasks are about to be sent again. TaskVine first waits for 15 s."""
    for retries in run.log.retries.values() if run.log else ():
        is_recent = run.clock - retries.last < _PAUSE_SECONDS
        if retries.category == category and retries.unfinished and is_recent and not retries.worker_left:
            return retries
    return None
