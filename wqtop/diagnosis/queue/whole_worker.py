"""Tasks that request nothing, and so each take a whole worker."""

from collections.abc import Iterator

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis import flow, phrases
from wqtop.model import Code, Finding, State, WaitingGroup
from wqtop.model.lists import by_category
from wqtop.run.pool import capacity
from wqtop.run.run import Run


def whole_worker(run: Run) -> Iterator[Finding]:
    """Tasks wait because each of them, having requested nothing, takes a whole worker."""
    if flow.tasks_only_rest(run) and not flow.is_flowing(run):
        return  # nothing shows that more of them at once would end sooner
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
                f"{phrases.waiting(run, groups)}, {phrases.likely('because', certain)} each requested nothing "
                f"and so takes a whole worker of {words.count(cores, 'core')}.",
                f"Say what a task needs, so that several share a worker: {applications.request(run, 'cores', 1)}",
                certain=certain,
            )
            yield phrases.about(groups, finding)


def _cores_taken(group: WaitingGroup, run: Run) -> float:
    if group.key and run.lists.workers:
        return max((capacity(run.lists.workers[index]).cores or 0 for index in group.if_empty), default=0)
    manager, running = run.manager, run.manager.tasks.running
    if not running or running != manager.workers.busy:
        return 0
    if manager.requested.cores != 0 or manager.requested.memory:
        return 0
    return (manager.used.cores or 0) // running
