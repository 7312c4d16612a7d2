"""Which of a process's ports are managers'. A port that might be anything else is never offered for asking."""

import re
from pathlib import PurePath

from msgspec.structs import replace

from wqtop.model import Engine
from wqtop.model.local import LocalManager
from wqtop.sources.processes.application import Owner, owner_of
from wqtop.sources.processes.open_logs import Logs, OpenLogs
from wqtop.sources.processes.process import Process
from wqtop.sources.processes.sockets import Listener

_BACKLOG = 5
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_WORK_QUEUE_LIBRARY = re.compile(rb"/_c?work_queue[^/\n]*\.so")


def may_be_a_managers(listener: Listener) -> bool:
    """CCTools listens on every address, with a backlog of 5."""
    return listener.address in _LOOPBACK_FOR and listener.backlog in (_BACKLOG, None)


def managers_in(
    process: Process, descriptors: dict[int, str], listening: dict[int, Listener], logs: OpenLogs
) -> tuple[LocalManager, ...]:
    """`listening` has, by descriptor, the process's listeners that may be a manager's."""
    candidates = [listener for number, listener in listening.items() if process.is_non_blocking(number)]
    owner, folder = owner_of(process, descriptors), process.folder()
    claims = _claims(process, owner, logs, candidates)
    unclaimed = _unclaimed_ports(candidates, claims)
    found = []
    for engine, one in claims:
        sure = _sure_ports(one, candidates, is_only_manager=len(claims) == 1)
        manager = _described(process.pid, engine, owner, folder, one if len(sure) <= 1 else Logs())
        found += [replace(manager, address=_LOOPBACK_FOR[each.address], port=each.port) for each in sure]
        if unclaimed and not (sure or one.ports):
            found.append(replace(manager, ports=unclaimed))
    return tuple(found)


def _claims(process: Process, owner: Owner, logs: OpenLogs, candidates: list[Listener]) -> list[tuple[Engine, Logs]]:
    """The managers that the process shows signs of."""
    claims: list[tuple[Engine, Logs]] = [("vine", one) for one in logs.vine]
    # A notebook may have replaced the queue of which its debug log first told.
    current = replace(logs.wq, ports=tuple(one.port for one in candidates if one.port in logs.wq.ports))
    if current.ports or (current.transactions and logs.were_read):
        return [*claims, ("wq", current)]
    if claims:  # a mapped library proves only an import, and Parsl imports both engines
        return claims
    return [("wq", current)] if owner.is_of_cctools or process.maps(_WORK_QUEUE_LIBRARY) else []


def _unclaimed_ports(candidates: list[Listener], claims: list[tuple[Engine, Logs]]) -> tuple[int, ...]:
    stated = {port for _, logs in claims for port in logs.ports}
    return tuple(listener.port for listener in candidates if listener.port not in stated)


def _sure_ports(logs: Logs, candidates: list[Listener], *, is_only_manager: bool) -> list[Listener]:
    """Those that its debug log states, or else the only one that has every mark of CCTools."""
    if logs.ports:
        return [listener for listener in candidates if listener.port in logs.ports]
    if is_only_manager and [listener.backlog for listener in candidates] == [_BACKLOG]:
        return candidates
    return []


def _described(pid: int, engine: Engine, owner: Owner, folder: str, logs: Logs) -> LocalManager:
    return LocalManager(
        pid=pid,
        engine=engine,
        name=f"{owner.script} ({PurePath(folder).name or folder})",
        folder=folder,
        application=owner.application,
        transactions_log=logs.transactions,
        debug_log=logs.debug,
        performance_log=logs.performance,
        parsl_log=owner.parsl_log,
        is_foreman=owner.is_foreman,
    )
