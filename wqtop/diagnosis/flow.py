"""The one picture of a run's work: how much is at each place, when it last moved, and where it has stopped.

A time here is how long something has stood still at least, so that what wqtop cannot see raises no alarm.
"""

from wqtop.diagnosis.tasks.blocked import IDLE_THREADS
from wqtop.diagnosis.tasks.pace import busy_workers, task_seconds
from wqtop.model import Source, Value
from wqtop.model.flow import Place, Stage
from wqtop.model.views import View
from wqtop.run.run import Run

_LEAST_PATIENCE = 10  # five readings: however short the grace, a pause between two tasks is no stop
_FLOWING_SECONDS = 90  # a catalog's record comes once a minute
_TIMES_THE_USUAL = 3  # tasks that start together also end together, with a lull between
_RESTING_SECONDS = 600  # a task that works seldom sleeps for longer, with nothing to show
_HALTS = ("signal", "fifo", "lock", "disk")  # unlike a thread, a child, a server or the keyboard
_MOVING = ("computes", "awake", "sleeps")


class Stop(Value, frozen=True):
    """Work is left, and none of it has moved for longer than the grace."""

    place: Place
    seconds: float


def flow_of(run: Run) -> tuple[Stage, ...]:
    """The work at each of the six places, in their order."""
    waiting, sent = run.tasks.waiting or 0, _since_sent(run)
    with_room = min(sum(group.count for group in run.waiting if group.room), waiting)
    fetching = [worker for worker in busy_workers(run) if worker.fetching] if run.log else []
    unstarted = min(sum(worker.unstarted or worker.tasks for worker in fetching), run.tasks.running or 0)
    fetch_began = min((worker.fetching.since for worker in fetching if worker.fetching), default=None)
    return (
        Stage("application", held_by_application(run), since_application_moved(run)),
        Stage("workers", waiting - with_room, sent),
        Stage("queue", with_room, sent),
        Stage("files", unstarted, None if fetch_began is None else run.clock - fetch_began),
        Stage("tasks", (run.tasks.running or 0) - unstarted + local_rules(run), since_tasks_moved(run)),
        Stage("results", (run.tasks.succeeded or 0) + (run.failed or 0), _since_ended(run)),
    )


def stop_of(run: Run) -> Stop | None:
    """None while work moves, while it is too early to tell, and for running tasks that cannot be seen into."""
    standstill = _standstill(run)
    return standstill if standstill and standstill.seconds >= patience(run) else None


def patience(run: Run) -> float:
    return max(run.grace, _LEAST_PATIENCE)


def _standstill(run: Run) -> Stop | None:
    """The place that the work waits for, and for how long nothing has moved."""
    if halted := halted_application(run):
        return Stop("application", halted.seconds)
    if run.tasks.running:
        return None  # the views of tasks and workers have rules of their own, and so has a silent manager
    if run.tasks.waiting and run.is_silent:
        return Stop("application", since_tasks_moved(run))
    if run.tasks.waiting:
        has_room = any(group.room for group in run.waiting)
        return Stop("queue" if has_room else "workers", min(since_tasks_moved(run), _since_waiting(run)))
    if rules := local_rules(run):
        blocked = [view.seconds for view in run.views.rules if view.is_blocked]
        may_go_on = any(view.wait and view.wait.may_time_out for view in run.views.rules)
        return Stop("application", min(blocked)) if len(blocked) == rules and not may_go_on else None
    if uncollected_apps(run) or (run.makeflow_rules and run.makeflow_rules.left):
        return Stop("application", min(since_application_moved(run) or 0, _since_ended(run)))
    return None


# What the application holds


def halted_application(run: Run) -> View | None:
    """Its process, if that is suspended or waits for what may never come. It then submits nothing more either."""
    for view in (run.views.script, run.views.manager):
        if view and view.wait and view.wait.kind in _HALTS and not view.wait.may_time_out:
            return view
    return None


def held_by_application(run: Run) -> int:
    """Makeflow's rules and Parsl's apps that have no result, and that the manager does not have."""
    if rules := run.makeflow_rules:
        return max(rules.left - rules.running, 0)
    return (run.log.apps.held if run.log and run.log.apps else 0) + uncollected_apps(run)


def uncollected_apps(run: Run) -> int:
    """Apps that Parsl has launched, and that have not reached the manager or whose results have not come back."""
    return max(run.log.apps.launched - run.tasks.unfinished, 0) if run.log and run.log.apps else 0


def local_rules(run: Run) -> int:
    """Makeflow's LOCAL rules that run: by their processes or else, while its manager has no task, by its journal."""
    if run.ending:
        return 0
    if run.observed.views:
        return sum(view.doing != "gone" for view in run.views.rules)
    return run.makeflow_rules.running if run.makeflow_rules and not run.tasks.unfinished else 0


def since_application_moved(run: Run) -> float | None:
    work = run.makeflow_rules or (run.log and run.log.apps)
    return max(run.clock - work.at, 0) if work else None


# When tasks last moved


def since_tasks_moved(run: Run) -> float:
    """Seconds since a task was last sent, or ended."""
    starts = [view.age for view in run.views.tasks if view.doing != "gone"]
    sent = _since_sent(run)
    ended = _since_ended(run)
    if run.tasks.waiting and not run.log:  # a task's end would have let another start
        ended = max(ended, sent)
    return min([sent, ended, *starts])


def since_newest_started(run: Run) -> float:
    """Seconds for which every running task has run."""
    return max(_age_of_newest_listed(run), _since_sent(run))


def _age_of_newest_listed(run: Run) -> float:
    return min((run.lists.age(group.newest) or 0 for group in run.running_tasks), default=0)


def _since_sent(run: Run) -> float:
    if run.log and run.log.whole:
        return _since_logged(run, [one.last_dispatch for one in run.log.categories.values()])
    if run.manager.dispatched == 0:
        return (run.uptime or 0) + _unheard(run)
    watched = run.at - (run.history.last_sent or run.history.first_seen or run.at)
    if run.tasks.done == 0 or run.tasks.waiting:  # or a later one may have come and gone
        watched = max(watched, _age_of_newest_listed(run))
    return watched + _unheard(run)


def _since_ended(run: Run) -> float:
    if run.log and run.log.whole:
        categories = run.log.categories.values()
        return _since_logged(run, [moment for one in categories for moment in (one.last_success, one.last_failure)])
    if run.tasks.done == 0 and not run.tasks.failed:
        return (run.uptime or 0) + _unheard(run)
    return run.at - (run.history.last_ended or run.history.first_seen or run.at) + _unheard(run)


def _since_logged(run: Run, moments: list[float | None]) -> float:
    start = (run.log and run.log.started) or run.clock
    return max(run.clock - max((moment for moment in moments if moment), default=start), 0)


def _unheard(run: Run) -> float:
    """Seconds for which a silent manager has neither answered nor reported. It does both only inside wait()."""
    if not run.is_silent or run.trouble is None or run.source is Source.LOG:
        return 0
    return max(run.trouble.at - (run.observed.heard or run.trouble.at), 0)


def _since_waiting(run: Run) -> float:
    """Seconds for which some of the waiting tasks have waited beside some of the workers."""
    idle_since = run.history.idle_since
    watched = 0 if idle_since is None else run.at - idle_since
    tasks = max((group.waited or 0 for group in run.waiting), default=0)
    workers = max((run.lists.age(worker.started) or 0 for worker in run.lists.workers or ()), default=tasks)
    return max(watched, min(tasks, workers))


# Whether work flows


def is_flowing(run: Run) -> bool:
    """Whether the running tasks are seen to move, or tasks have been succeeding at their usual pace."""
    if are_seen_to_move(run.views.tasks) and not tasks_only_rest(run):
        return True
    usual = max((task_seconds(run, category) or 0 for category in run.running), default=0)
    lull = max(run.grace, _FLOWING_SECONDS, _TIMES_THE_USUAL * usual)
    return bool(run.tasks.succeeded) and since_tasks_moved(run) < lull


def tasks_only_rest(run: Run) -> bool:
    """Whether all tasks doze, and for long none has written, begun or ended. Sleep alone is no sign of progress."""
    views, limit = run.views.tasks, max(run.grace, _RESTING_SECONDS)
    if not views or any(view.doing not in ("sleeps", "awake") or view.threads > IDLE_THREADS for view in views):
        return False
    silences = [view.seen - view.written for view in views if view.written]
    return min([since_tasks_moved(run), *silences]) >= limit


def are_seen_to_move(views: tuple[View, ...]) -> bool:
    return any(view.doing in _MOVING for view in views)
