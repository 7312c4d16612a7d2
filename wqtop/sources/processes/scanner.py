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
from wqtop.sources.processes import factories
from wqtop.sources.processes.managers import logs_by_content, logs_by_name, managers_in, may_be_a_managers
from wqtop.sources.processes.proc import PROC, Listener, Process, listeners, own_addresses, pids

SOURCE = "processes"

_LIKELY_TITLES = ("python", "parsl", "makeflow", "vine_", "work_queue")
_SCANS_WHILE_NEW = 4
"""For so many scans, a new process may still become another program, open its logs or move to its folder."""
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

    def __init__(self, proc: Path = PROC, list_ports: Callable[[Path], list[Listener]] = listeners) -> None:
        self.disks = Disks()
        self._proc = proc
        self._list_ports = list_ports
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
        """What runs now, with its time left to the caller. None on a system without Linux's /proc."""
        if not (self._proc / "net").is_dir():
            return None
        self._scan = next(self._scans)
        is_census = self._scan % _SCANS_BETWEEN_CENSUSES == 0
        if is_census:
            self._addresses = own_addresses(self._proc)
        mine = [replace(one, waiting=0) for one in self._list_ports(self._proc) if one.uid == self._uid]
        running = pids(self._proc)
        still_new = {pid: since for pid, since in self._new_pids.items() if self._is_new(since)}
        self._new_pids = still_new | dict.fromkeys(running - self._pids if self._pids else (), self._scan)
        self._pids = running
        unsettled = self._pids if is_census else self._new_pids.keys() | self._factories.keys()
        self._titles = {pid: Process(self._proc, pid).title() for pid in unsettled}
        self._find_managers({f"socket:[{one.inode}]": one for one in mine if may_be_a_managers(one)})
        self._find_factories()
        managers = tuple(manager for _, holder in sorted(self._holders.items()) for manager in holder.managers)
        return ProcessesReading(
            0, SOURCE, managers, tuple(self._factories.values()), socket.gethostname(), self._addresses
        )

    def has_new_port(self) -> bool:
        """Whether a manager may have begun since the last scan. It costs far less than one."""
        ports = self._list_ports(self._proc) if self._pids else ()
        return any(one.uid == self._uid and may_be_a_managers(one) and one.inode not in self._traced for one in ports)

    def _is_new(self, since: int) -> bool:
        return self._scan - since < _SCANS_WHILE_NEW

    def _own(self, among: Iterable[int]) -> Iterable[Process]:
        return (process for pid in among if (process := Process(self._proc, pid)).belongs_to(self._uid))

    def _find_managers(self, ports: dict[str, Listener]) -> None:
        """Trace each new port to its process, but only once: a forked child may keep it open after the manager ends."""
        for process in self._holders_of({name for name, one in ports.items() if one.inode not in self._traced}):
            self._holders.setdefault(process.pid, _Holder(process, self._scan)).since = self._scan
        self._traced = {one.inode for one in ports.values()}
        for pid, holder in list(self._holders.items()):
            is_due = self._is_new(holder.since) or (self._scan - holder.since) % _SCANS_BETWEEN_LOOKS == 0
            if is_due or any(ports.get(holder.process.target(fd)) != one for fd, one in holder.listening.items()):
                self._look_at(holder, ports)
            if not holder.listening:
                del self._holders[pid]

    def _holders_of(self, wanted: set[str]) -> Iterable[Process]:
        """The processes that opened these sockets. The likeliest are searched first, and only until all are found."""

        def likelihood(pid: int) -> tuple[bool, bool, int]:
            return self._titles.get(pid, "").startswith(_LIKELY_TITLES), pid in self._new_pids, pid

        if not wanted:
            return
        for process in self._own(sorted(self._pids, key=likelihood, reverse=True)):
            for name in wanted.intersection(process.descriptors().values()):
                wanted.remove(name)
                opener = process  # forked children share a socket with the ancestor that opened it
                while name in (parent := opener.parent()).descriptors().values():
                    opener = parent
                yield opener
            if not wanted:
                return

    def _look_at(self, holder: _Holder, ports: dict[str, Listener]) -> None:
        process, descriptors = holder.process, holder.process.descriptors()
        inherited = set(process.parent().descriptors().values())
        own = {name: number for number, name in descriptors.items() if name in ports and name not in inherited}
        listening = {number: ports[name] for name, number in own.items()}
        changed, holder.listening = listening != holder.listening, listening
        if not listening or process.title() == "vine_worker":  # it serves files to other workers
            holder.managers = ()
            return
        numbers = {listener.port for listener in listening.values()}
        logs = self.disks.read(process.folder(), partial(logs_by_content, process, descriptors, numbers))
        if logs is None and not changed:
            return
        found = managers_in(process, descriptors, listening, logs or logs_by_name(process, descriptors))
        # A process that is just ending may have closed its log before its port. The log's last lines tell its end.
        logged = {} if changed else {one.key: one for one in holder.managers if one.transactions_log}
        holder.managers = tuple(one if one.transactions_log else logged.get(one.key, one) for one in found)

    def _find_factories(self) -> None:
        found = {}
        for process in self._own(sorted(pid for pid, title in self._titles.items() if title in factories.TITLES)):
            title = self._titles[process.pid]
            if process.parent().title() == title:  # it forks to run a command
                continue
            factory = factories.from_arguments(process, factories.TITLES[title])
            known = self._factories.get(process.pid, factory)
            factory = replace(factory, started=known.started)  # worked out from two clocks, it wavers
            if (path := factory.config_file) is not None:
                factory = self.disks.read(path, partial(factories.with_configuration, factory, path)) or known
            found[process.pid] = factory
        self._factories = found
