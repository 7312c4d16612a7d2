"""Looks through the user's processes again and again, and at each only as often as it might have changed."""

import os
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.local import LocalFactory, LocalManager, ProcessesReading
from wqtop.sources.disks import Disks
from wqtop.sources.processes import factories, open_logs, sockets
from wqtop.sources.processes.managers import managers_in, may_be_a_managers
from wqtop.sources.processes.process import Process
from wqtop.sources.processes.sockets import Listener

SOURCE = "processes"

_LIKELY_TITLES = ("python", "parsl", "makeflow", "vine_", "work_queue")
_SCANS_WHILE_NEW = 4
"""Until then it may still become another program, open its logs or move to its folder."""
_SCANS_BETWEEN_LOOKS = 10
_SCANS_BETWEEN_CENSUSES = 30


@dataclass
class _Holder:
    """A process with a port that may be a manager's."""

    process: Process
    since: int
    listening: dict[int, Listener] = field(default_factory=dict)
    managers: tuple[LocalManager, ...] = ()


class Scanner:
    """Finds the user's managers and factories. Scans block, and must not overlap.

    Managers are found from the listening ports, so the descriptors of all processes are searched only for a new port.
    """

    def __init__(
        self, proc: Path = Path("/proc"), listeners: Callable[[Path], list[Listener]] = sockets.listeners
    ) -> None:
        self.disks = Disks()
        self._proc = proc
        self._listeners = listeners
        self._uid = os.geteuid()
        self._scans = count()
        self._scan = 0
        self._pids: set[int] = set()
        self._new_pids: dict[int, int] = {}
        self._titles: dict[int, str] = {}
        self._traced: set[int] = set()
        self._holders: dict[int, _Holder] = {}
        self._factories: dict[int, LocalFactory] = {}
        self._addresses: tuple[str, ...] = ()

    def scan(self) -> ProcessesReading | None:
        """None on a system without Linux's /proc. The reading's time is left to the caller."""
        if not (self._proc / "net").is_dir():
            return None
        self._scan = next(self._scans)
        is_census = self._scan % _SCANS_BETWEEN_CENSUSES == 0
        if is_census:
            self._addresses = sockets.own_addresses(self._proc)
        mine = [listener for listener in self._listeners(self._proc) if listener.uid == self._uid]
        self._list_processes()
        unsettled = self._pids if is_census else self._new_pids.keys() | self._factories.keys()
        self._titles = {pid: Process(self._proc, pid).title() for pid in unsettled}
        self._find_managers({f"socket:[{one.inode}]": one for one in mine if may_be_a_managers(one)})
        self._find_factories()
        managers = tuple(manager for _, holder in sorted(self._holders.items()) for manager in holder.managers)
        return ProcessesReading(
            0, SOURCE, managers, tuple(self._factories.values()), socket.gethostname(), self._addresses
        )

    def _list_processes(self) -> None:
        pids = {int(name) for name in os.listdir(self._proc) if name.isdecimal()}  # noqa: PTH208
        still_new = {pid: since for pid, since in self._new_pids.items() if self._is_new(since)}
        self._new_pids = still_new | dict.fromkeys(pids - self._pids if self._pids else (), self._scan)
        self._pids = pids

    def _is_new(self, since: int) -> bool:
        return self._scan - since < _SCANS_WHILE_NEW

    def _own(self, pids: Iterable[int]) -> Iterable[Process]:
        return (process for pid in pids if (process := Process(self._proc, pid)).belongs_to(self._uid))

    def _find_managers(self, listeners: dict[str, Listener]) -> None:
        """A port is traced once: a forked child that outlives the manager keeps it open, and is no manager."""
        for process in self._holders_of({name for name, one in listeners.items() if one.inode not in self._traced}):
            self._holders.setdefault(process.pid, _Holder(process, self._scan)).since = self._scan
        self._traced = {one.inode for one in listeners.values()}
        for pid, holder in list(self._holders.items()):
            is_due = self._is_new(holder.since) or (self._scan - holder.since) % _SCANS_BETWEEN_LOOKS == 0
            if is_due or not _still_listens(holder, listeners):
                self._look_at(holder, listeners)
            if not holder.listening:
                del self._holders[pid]

    def _holders_of(self, wanted: set[str]) -> Iterable[Process]:
        """The likeliest processes come first, and the search ends when all is found."""
        if not wanted:
            return
        for process in self._own(sorted(self._pids, key=self._likelihood, reverse=True)):
            for name in wanted.intersection(process.descriptors().values()):
                wanted.remove(name)
                yield _opener(process, name)
            if not wanted:
                return

    def _likelihood(self, pid: int) -> tuple[bool, bool, int]:
        return self._titles.get(pid, "").startswith(_LIKELY_TITLES), pid in self._new_pids, pid

    def _look_at(self, holder: _Holder, listeners: dict[str, Listener]) -> None:
        process, descriptors = holder.process, holder.process.descriptors()
        inherited = set(process.parent().descriptors().values())
        own = {name: number for number, name in descriptors.items() if name in listeners and name not in inherited}
        listening = {number: listeners[name] for name, number in own.items()}
        changed, holder.listening = listening != holder.listening, listening
        if not listening or process.title() == "vine_worker":  # it serves files to other workers
            holder.managers = ()
            return
        logs = self.disks.read(process.folder(), partial(open_logs.by_content, process, descriptors))
        if logs is not None or changed:
            holder.managers = managers_in(process, descriptors, listening, logs or open_logs.by_name(descriptors))

    def _find_factories(self) -> None:
        found = {}
        for process in self._own(sorted(pid for pid, title in self._titles.items() if title in factories.TITLES)):
            title = self._titles[process.pid]
            if process.parent().title() != title:  # it forks to run a command
                found[process.pid] = self._factory(process, title)
        self._factories = found

    def _factory(self, process: Process, title: str) -> LocalFactory:
        factory = factories.from_arguments(process, factories.TITLES[title])
        known = self._factories.get(process.pid, factory)
        factory = replace(factory, started=known.started)  # worked out from two clocks, it wavers
        if (path := factory.config_file) is None:
            return factory
        return self.disks.read(path, partial(factories.with_configuration, factory, path)) or known


def _still_listens(holder: _Holder, listeners: dict[str, Listener]) -> bool:
    return all(listeners.get(holder.process.target(number)) == one for number, one in holder.listening.items())


def _opener(process: Process, name: str) -> Process:
    """Forked children share a socket with the ancestor that opened it."""
    while name in (parent := process.parent()).descriptors().values():
        process = parent
    return process
