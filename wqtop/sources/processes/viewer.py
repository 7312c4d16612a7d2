"""Finds the user's workers, their tasks and libraries, and the processes of an application, and gives their views."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wqtop.model import RESOURCES, Engine, Resources
from wqtop.model.local import LocalManager
from wqtop.model.views import Role, SeenWorker, Used, View
from wqtop.sources.batch.worker_command import read_arguments
from wqtop.sources.processes import factories
from wqtop.sources.processes.files import ProcFiles
from wqtop.sources.processes.threads import Look, Stat
from wqtop.sources.processes.watch import Watch

_WORKERS: dict[str, Engine] = {"vine_worker": "vine", "work_queue_work": "wq"}
_SANDBOX = re.compile(r"(/[^\0=]*/(task|func|libr|t)\.(\d{1,12}))(?:/|\0|$)")


class _Sandbox(NamedTuple):
    path: str
    role: Role
    task: int


class Viewer:
    """Call `look`, and then ask for the views that are wanted. Looks block, and must not overlap."""

    def __init__(self, files: ProcFiles) -> None:
        self._files = files
        self._look: Look | None = None
        self._watches: dict[tuple[Role, int, int | None], Watch] = {}
        self._earlier = self._watches
        self._sandboxes: dict[int, _Sandbox] = {}

    def look(self, now: float) -> list[SeenWorker]:
        """Look at the machine anew. Returns its workers."""
        look = self._look = Look(self._files, now, self._look)
        self._earlier, self._watches = self._watches, {}
        self._sandboxes = {pid: its for pid, its in self._sandboxes.items() if pid in look.processes}
        workers = [one for one in look.processes.values() if one.program in _WORKERS and one.state != "Z"]
        forks = {one.pid for worker in workers for one in look.children[worker.pid] if one.program == worker.program}
        return [self._worker(look, worker) for worker in workers if worker.pid not in forks]

    def application(self, manager: LocalManager) -> list[View]:
        """The manager's process, and with it Parsl's script or Makeflow's LOCAL rules."""
        if (look := self._look) is None or (process := look.processes.get(manager.pid)) is None:
            return []
        if manager.application == "makeflow":
            rules = [_family(look, one) for one in look.children[process.pid] if not _stands_alone(one)]
            return [self._view(look, "manager", [process]), *(self._view(look, "rule", rule) for rule in rules)]
        views = [self._view(look, "manager", _family(look, process))]
        script = look.processes.get(process.parent)
        is_an_orphan = script is None or script.pid == 1 or script.program == "systemd"
        if manager.application == "parsl" and script and not is_an_orphan:
            views.append(self._view(look, "script", _family(look, script, [process.pid])))
        return views

    def factory(self, pid: int | None) -> list[View]:
        if (look := self._look) is None or (process := look.processes.get(pid or 0)) is None:
            return []
        return [self._view(look, "factory", _family(look, process))]

    def used_by(self, task: View) -> Used:
        """What a task has used that the look before still saw, and the last one did not."""
        return self._earlier[task.role, task.pid, task.task].used

    def _worker(self, look: Look, worker: Stat) -> SeenWorker:
        tasks: list[View] = []
        helpers: list[Stat] = []
        for child in look.children[worker.pid]:
            if child.program != worker.program and (sandbox := self._sandbox_of(child)):
                tasks += self._tasks(look, child, sandbox)
            else:
                helpers += _family(look, child)
        arguments = self._files.strings(f"{worker.pid}/cmdline")
        seeks = read_arguments(_WORKERS[worker.program], arguments[1:]).destination
        view = self._view(look, "worker", [worker, *helpers])
        connections = {one.peer: one.local for one in look.tables.connections_of(worker.pid)}
        return SeenWorker(view, tuple(tasks), seeks, connections)

    def _sandbox_of(self, child: Stat) -> _Sandbox | None:
        """A task starts in its sandbox. One that has moved on still names it in its variables."""
        return self._sandboxes.get(child.pid) or self._folder(child) or _sandbox_in(self._environment(child.pid))

    def _folder(self, process: Stat) -> _Sandbox | None:
        return _sandbox_in(self._files.link(f"{process.pid}/cwd"))

    def _tasks(self, look: Look, root: Stat, sandbox: _Sandbox) -> Iterator[View]:
        """The task or, for a library, also the function calls: each runs in a process that moves to its sandbox."""
        calls: dict[int, _Sandbox] = {}
        for process in _family(look, root) if sandbox.role == "library" else ():
            its = self._folder(process) or self._sandboxes.get(process.pid)
            if its and its.role == "task" and its not in calls.values():
                calls[process.pid] = its
        for pid, its in calls.items():
            yield self._view(look, "task", _family(look, look.processes[pid]), its)
        if root.pid not in calls:
            yield self._view(look, sandbox.role, _family(look, root, calls), sandbox)

    def _view(self, look: Look, role: Role, family: list[Stat], sandbox: _Sandbox | None = None) -> View:
        key = role, family[0].pid, sandbox.task if sandbox else None
        if key in self._watches:  # one process may hold several managers, and one factory serve several
            return self._watches[key].view
        watch = self._watches[key] = self._earlier.get(key) or Watch(role, family[0])
        if sandbox and watch.seen is None:
            self._sandboxes.setdefault(family[0].pid, sandbox)
            variables = self._files.variables(f"{family[0].pid}/environ")
            amounts = (variables.get(name.upper(), "") for name in RESOURCES)
            reserved = Resources(*(int(amount) if amount.isdecimal() else None for amount in amounts))
            watch.view = replace(watch.view, task=sandbox.task, sandbox=sandbox.path, reserved=reserved)
        return watch.update(look, family)

    def _environment(self, pid: int) -> str:
        return "\0".join(self._files.strings(f"{pid}/environ"))


def _sandbox_in(text: str) -> _Sandbox | None:
    found = _SANDBOX.search(text)
    return _Sandbox(found[1], "library" if found[2] == "libr" else "task", int(found[3])) if found else None


def _stands_alone(process: Stat) -> bool:
    return process.program in _WORKERS or process.program in factories.TITLES


def _family(look: Look, root: Stat, leave_out: Container[int] = ()) -> list[Stat]:
    """A process and its descendants, without workers and factories."""
    family = [root]
    for process in family:  # it grows
        family += [one for one in look.children[process.pid] if not _stands_alone(one) and one.pid not in leave_out]
    return family
