"""Workers that the manager counts as busy, although they are seen to run no task: the two have lost touch."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import flow, phrases
from wqtop.diagnosis.tasks.blocked import BLOCKED_SECONDS, IDLE_THREADS
from wqtop.diagnosis.tasks.pace import BusyWorker, busy_workers, hosts_of, task_seconds
from wqtop.diagnosis.tasks.stalled import TIMES_THE_USUAL
from wqtop.model import Code, Finding, State
from wqtop.model.views import View
from wqtop.run.run import Run


def out_of_touch(run: Run) -> Iterator[Finding]:
    if run.is_silent or not run.views.workers or not run.tasks.running:
        return
    views = {view.worker: view for view in run.views.workers if view.worker}
    since_moved = flow.since_tasks_moved(run)
    idle = {
        worker: seconds
        for worker in busy_workers(run)
        if worker.address in views and _runs_no_task(worker, views[worker.address], run)
        if (seconds := _idle_seconds(worker, since_moved, run)) >= _patience(worker, run)
    }
    if not idle:
        return
    tasks, workers = sum(worker.tasks for worker in idle), words.count(len(idle), "worker")
    pids = words.listing((f"pid {views[worker.address].pid}" for worker in idle), 3)
    if all(views[worker.address].doing == "gone" for worker in idle):
        seen = f"{phrases.verb(run, 'have', len(idle))} ended"
    else:
        seen = f"{words.agree(len(idle), 'run')} no task"
    yield Finding(
        Code.STALLED,
        State.WARNING,
        f"no result from {workers}",
        f"The manager counts {words.tasks(tasks)} as running on {workers} ({pids}), which {seen}. "
        f"No result has come from there for {words.duration(min(idle.values()))}.",
        advice="",
        hosts=hosts_of(idle),
        tasks=tasks,
        phase="running",
        provisional=True,  # a task may have ended just now
    )


def _runs_no_task(worker: BusyWorker, view: View, run: Run) -> bool:
    if worker.fetching or worker.unstarted or view.doing in ("computes", "suspended"):
        return False
    own_children = 1 if run.manager.engine == "vine" else 0  # its transfer server; any other child fetches a file
    if view.doing != "gone" and len(view.pids) > own_children:
        return False
    if any(task.doing != "gone" for task in run.views.tasks if task.worker == worker.address):
        return False
    libraries = [one for one in run.views.libraries if one.worker == worker.address and one.doing != "gone"]
    return all(one.doing == "awake" and one.threads < IDLE_THREADS for one in libraries)


def _idle_seconds(worker: BusyWorker, since_moved: float, run: Run) -> float:
    quiet = max(worker.quiet or 0, since_moved)
    ended = [task.seconds for task in run.views.tasks if task.worker == worker.address]
    return min([quiet, *ended])


def _patience(worker: BusyWorker, run: Run) -> float:
    """A call may run inside its library's own process, where only its time tells it from none."""
    patience = max(run.grace, BLOCKED_SECONDS)
    if not any(one.worker == worker.address and one.doing != "gone" for one in run.views.libraries):
        return patience
    usual = task_seconds(run, worker.category or next(iter(run.running), ""))
    return max(patience, TIMES_THE_USUAL * usual) if usual else float("inf")
