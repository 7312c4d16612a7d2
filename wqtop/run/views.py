"""The views of a run's processes: which are its own, and what their tasks are."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from wqtop.model import Value
from wqtop.model.batch import Destination, Machine
from wqtop.model.local import LocalManager
from wqtop.model.manager import split_endpoint
from wqtop.model.views import Doing, Role, SeenWorker, Used, View, ViewsReading, Wait, WaitKind
from wqtop.run.job_matching import Candidate, managers_at
from wqtop.run.observations import Observations

LOOK_SECONDS = 300  # for which a look into a batch job stands: long enough to read it and act
_FORMERLY: dict[str, tuple[Doing, WaitKind | None]] = {
    "awake": ("awake", None),
    "sleep": ("sleeps", "clock"),
    "lock": ("blocked", "thread"),
    "child": ("blocked", "child"),
    "disk": ("blocked", "disk"),
    "suspended": ("suspended", "signal"),
    "blocked": ("blocked", "other"),
}


class Views(Value, frozen=True):
    """Those that can be seen: on this machine, or in a batch job that was looked into."""

    tasks: tuple[View, ...] = ()
    libraries: tuple[View, ...] = ()
    workers: tuple[View, ...] = ()
    """Also those that only seek this manager, those that it has dropped, and the last that are `gone`."""
    factories: tuple[View, ...] = ()
    manager: View | None = None
    script: View | None = None
    rules: tuple[View, ...] = ()
    used: dict[str, Used] = {}
    """By category."""

    @property
    def all(self) -> list[View]:
        application = [view for view in (self.script, self.manager) if view]
        return [*application, *self.rules, *self.factories, *self.workers, *self.libraries, *self.tasks]

    def of_task(self, task: int | None) -> View | None:
        return next((view for view in (*self.tasks, *self.libraries) if view.task == task), None)


_NO_VIEWS = Views()


def views_of(observed: Observations) -> Views:
    if not observed.views:
        return Views(manager=_recorded_before_views(observed.process)) if observed.process else _NO_VIEWS
    by_role = defaultdict[Role, list[View]](list)
    listed = observed.lists.workers
    addresses = {worker.address for worker in listed or ()}
    for reading in observed.views.values():
        for view in _still_telling(reading, observed) if reading.job else reading.views.values():
            if view.task is None or listed is None or view.worker in addresses:  # a dropped worker's are sent again
                by_role[view.role].append(replace(view, seen=reading.at))
    return Views(
        tasks=tuple(sorted(by_role["task"], key=lambda view: view.task or 0)),
        libraries=tuple(by_role["library"]),
        workers=tuple(by_role["worker"]),
        factories=tuple(by_role["factory"]),
        manager=next(iter(by_role["manager"]), None),
        script=next(iter(by_role["script"]), None),
        rules=tuple(by_role["rule"]),
        used=observed.views[""].used if "" in observed.views else {},
    )


def _still_telling(look: ViewsReading, observed: Observations) -> list[View]:
    """The views from a look into a batch job. It is not repeated, so they go once they may be out of date."""
    if (observed.heard or 0) - look.at > LOOK_SECONDS:
        return []
    here = {view.worker for view in observed.views[""].views.values()} if "" in observed.views else set()
    views = [view for view in look.views.values() if view.worker not in here]
    if (tasks := observed.lists.tasks) is None:
        return views
    running = {task.id for task in tasks if task.phase == "running"}
    return [view for view in views if view.task is None or view.task in running]


def _recorded_before_views(process: LocalManager) -> View | None:
    if process.doing is None:
        return None
    doing, kind = _FORMERLY[process.doing]
    return View("manager", process.pid, "", doing, 0, 0, wait=kind and Wait(kind, process.pid, ""))


def views_by_manager(
    workers: Iterable[SeenWorker], managers: list[Candidate], machine: Machine
) -> defaultdict[str, list[View]]:
    """By each manager's key: the workers that are connected to it with their tasks, and those that seek it."""
    views = defaultdict[str, list[View]](list)
    for worker in workers:
        served = [
            (manager, address)
            for peer, address in worker.connections.items()
            for manager in managers_at(Destination(worker.seeks.engine, None, *split_endpoint(peer)), managers, machine)
        ]
        for manager, address in served:
            views[manager.key] += [replace(view, worker=address) for view in (worker.view, *worker.tasks)]
        for manager in () if served or worker.tasks else managers_at(worker.seeks, managers, machine):
            views[manager.key].append(worker.view)
    return views


def categories_of_tasks(observed: Observations, tasks: set[int]) -> dict[int | None, str]:
    """By the task list or the log, as far as they tell. A worker is not told its tasks' categories."""
    if not tasks:
        return {}
    names = {one.name for one in observed.manager.categories if one.tasks.unfinished}
    found: dict[int | None, str] = dict.fromkeys(tasks, *names) if len(names) == 1 else {}
    examples = observed.log.examples if observed.log else {}
    found |= {task: examples[task].category for task in tasks & examples.keys()}
    return found | {task.id: task.category for task in observed.lists.tasks or () if task.id in tasks}
