"""Which of a process's ports are managers', what they are called, and which logs they write.

A port that might be anything else is never offered for asking.
"""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from msgspec.structs import replace

from wqtop.model import Engine, Value
from wqtop.model.local import Launch, LocalManager
from wqtop.model.manager import Application
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import debug, lines, runs
from wqtop.sources.processes.launch import is_started_by_a_script, launch_of
from wqtop.sources.processes.proc import Listener, Process
from wqtop.sources.processes.queues import find_queue

_BACKLOG = 5
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_WORK_QUEUE_LIBRARY = re.compile(rb"/_c?work_queue[^/\n]*\.so")

_INTERPRETERS = ("python", "pypy", "ipython", "perl")
_OPTIONS_WITH_VALUE = ("-W", "-X")
_KERNELS = ("ipykernel", "ipykernel_launcher")

_USUAL_ENDINGS = ("/transactions", "/transaction_log", ".wqlog.tr")
_LOGS_NAME = re.compile(r"/vine-logs/|(transaction|txn|debug|\.wqlog)[^/]*$")
_MOST_FILES = 200
_SHORT_LOG_BYTES = 4 * 2**20
# Notices go to standard error as well, so only Work Queue's own lines mark its debug log.
_WORK_QUEUE_LINE = re.compile(rb"^[\d/]{10} [\d:.]{11} \S+\[\d+\] ?wq: ", re.M)


class Owner(Value, frozen=True):
    """The program that has created a manager."""

    script: str
    application: Application | None = None
    parsl_log: str | None = None
    is_foreman: bool = False


class ManagerLogs(Value, frozen=True):
    """One manager's logs, and the ports that its debug log says this very process opened."""

    transactions: str | None = None
    debug: str | None = None
    performance: str | None = None
    ports: tuple[int, ...] = ()


class ProcessLogs(Value, frozen=True):
    """All the logs that a process writes."""

    vine: tuple[ManagerLogs, ...] = ()
    wq: ManagerLogs = ManagerLogs()
    were_read: bool = False
    """Otherwise only their names are known, and any program may write a file called "transactions"."""
    names_every_queue: bool = False
    """Work Queue's debug log was read to its end, so a port that it does not name is no queue's."""
    launch: Launch | None = None


def may_be_a_managers(listener: Listener) -> bool:
    """Whether it listens as CCTools does: on every address, with a backlog of 5."""
    return listener.address in _LOOPBACK_FOR and listener.backlog in (_BACKLOG, None)


def managers_in(
    process: Process, descriptors: dict[int, str], listening: dict[int, Listener], logs: ProcessLogs
) -> tuple[LocalManager, ...]:
    """The process's managers. `listening` has, by descriptor, its listeners that may be a manager's."""
    listening = {number: listener for number, listener in listening.items() if process.is_non_blocking(number)}
    candidates = list(listening.values())
    owner, folder = _owner_of(process, descriptors), process.folder()

    # The managers that it shows signs of. A notebook may have replaced the queue of which its debug log first told.
    signs: list[tuple[Engine, ManagerLogs]] = [("vine", one) for one in logs.vine]
    queue = replace(logs.wq, ports=tuple(one.port for one in candidates if one.port in logs.wq.ports))
    listens_only_as_a_manager = owner.is_foreman or owner.application == "makeflow"
    if queue.ports or (queue.transactions and logs.were_read):
        signs.append(("wq", queue))
    # A mapped library proves only an import, and Parsl imports both engines.
    may_have_a_queue = not signs and not logs.names_every_queue
    is_only_an_import = False
    if may_have_a_queue and listens_only_as_a_manager:
        signs.append(("wq", queue))
    elif may_have_a_queue and process.maps(_WORK_QUEUE_LIBRARY):
        ports = tuple(one.port for number, one in listening.items() if find_queue(process, number, one.port))
        signs.append(("wq", replace(queue, ports=ports)))
        is_only_an_import = not ports

    stated = {port for _, its_logs in signs for port in its_logs.ports}
    unclaimed = tuple(listener.port for listener in candidates if listener.port not in stated)
    has_one_likely_port = len(signs) == 1 and [listener.backlog for listener in candidates] == [_BACKLOG]
    found = []
    for engine, its_logs in signs:
        if its_logs.ports:
            sure = [listener for listener in candidates if listener.port in its_logs.ports]
        else:
            sure = candidates if has_one_likely_port and not is_only_an_import else []
        known = its_logs if len(sure) <= 1 else ManagerLogs()  # of several managers, nothing says whose the logs are
        manager = LocalManager(
            pid=process.pid,
            engine=engine,
            name=f"{owner.script} ({PurePath(folder).name or folder})",
            folder=folder,
            application=owner.application,
            transactions_log=known.transactions,
            debug_log=known.debug,
            performance_log=known.performance,
            parsl_log=owner.parsl_log,
            is_foreman=owner.is_foreman,
            launch=logs.launch,
            outputs=process.outputs(),
        )
        found += [replace(manager, address=_LOOPBACK_FOR[each.address], port=each.port) for each in sure]
        if unclaimed and not (sure or its_logs.ports):
            found.append(replace(manager, ports=unclaimed))
    return tuple(found)


def _owner_of(process: Process, descriptors: dict[int, str]) -> Owner:
    title = process.title()
    if title == "makeflow":
        journal = _file_ending(descriptors, ".makeflowlog")
        return Owner(PurePath(journal).stem if journal else title, "makeflow")
    if title == "work_queue_work":  # a plain worker listens on no port
        return Owner("foreman", is_foreman=True)
    arguments = process.arguments()
    if is_started_by_a_script(process):
        parent = process.parent()
        parsl_log = _file_ending(parent.descriptors(), "/parsl.log")
        is_parsl = parsl_log is not None or arguments[0].startswith("parsl: ")
        return Owner(script_name(parent.arguments()), "parsl" if is_parsl else None, parsl_log)
    return Owner(script_name(arguments))


def script_name(arguments: list[str]) -> str:
    """The script that a command line runs. Nothing else of it is kept, since it may hold a secret."""
    program = PurePath(arguments[0]).name
    if not program.startswith(_INTERPRETERS):
        return program
    rest = iter(arguments[1:])
    for argument in rest:
        if argument == "-m":
            module = next(rest, program)
            return "notebook" if module in _KERNELS else module
        if not argument.startswith("-"):
            return PurePath(argument).name
        if argument == "-" or (not argument.startswith("--") and argument.endswith(("c", "e"))):
            break  # code follows, as in `python -`, `python -uc` and `perl -e`
        if argument in _OPTIONS_WITH_VALUE:
            next(rest, None)
    return program


def _file_ending(descriptors: dict[int, str], ending: str) -> str | None:
    """The open file with that ending. The last is taken, as a script that loads Parsl twice has both logs open."""
    return next((target for target in reversed(descriptors.values()) if target.endswith(ending)), None)


def logs_by_name(process: Process, descriptors: dict[int, str]) -> ProcessLogs:
    """The logs that have their usual names. It touches no disk."""
    usual = [path for fd, path in descriptors.items() if path.endswith(_USUAL_ENDINGS) and process.is_write_only(fd)]
    vine = tuple(_vine_logs(folder, path) for path in usual if (folder := _vine_folder(path)))
    return ProcessLogs(vine, ManagerLogs(next((path for path in usual if not _vine_folder(path)), None)))


class _Written(Value, frozen=True):
    """A file that a process has open for writing."""

    path: str
    """In /proc, if it has been deleted."""
    vine_folder: str | None
    head: bytes


def logs_by_content(process: Process, descriptors: dict[int, str], listening: Container[int]) -> ProcessLogs:
    """The logs of a process that is `listening` on these ports.

    They can have any name, and be moved or deleted while it writes them, so their first lines are read.
    """
    numbers = {target: fd for fd, target in descriptors.items() if target.startswith("/") and process.is_write_only(fd)}
    written = []
    for target in sorted(numbers, key=lambda name: not _LOGS_NAME.search(name))[:_MOST_FILES]:
        fd = numbers[target]
        path = process.path_of(fd)
        written.append(_Written(path or process.link_of(fd), _vine_folder(path or target), _head(process.link_of(fd))))

    by_kind: dict[runs.Kind | None, list[str]] = {"transactions": [], "debug": [], "performance": [], None: []}
    ports: tuple[int, ...] = ()
    for file in written:
        if file.vine_folder is None:
            kind = runs.kind_of(file.head)
            if kind != "debug" or _WORK_QUEUE_LINE.search(file.head):
                by_kind[kind].append(file.path)
            ports += debug.listening_ports(file.head, "wq", process.pid)
    only = {kind: alike[0] for kind, alike in by_kind.items() if len(alike) == 1}  # of two, nothing says which is whose

    names_every_queue = False
    if "debug" in only and not any(port in listening for port in ports):  # a later queue has a later line
        text = _head(only["debug"], _SHORT_LOG_BYTES)
        ports = debug.listening_ports(text, "wq", process.pid)
        names_every_queue = bool(ports) and len(text) < _SHORT_LOG_BYTES
    queue = ManagerLogs(only.get("transactions"), only.get("debug"), only.get("performance"), ports)
    vine = tuple(_proven_vine_logs(written, process.pid))
    return ProcessLogs(vine, queue, True, names_every_queue, launch_of(process))


def _proven_vine_logs(written: list[_Written], pid: int) -> Iterator[ManagerLogs]:
    """The logs in each `vine-logs` in which the process writes transactions, or has said that it listens."""
    for folder in dict.fromkeys(file.vine_folder for file in written if file.vine_folder):
        files = [file for file in written if file.vine_folder == folder]
        transactions = [file.path for file in files if runs.kind_of(file.head) == "transactions"]
        # A later manager of the process takes the debug log over, but the first one's still has its port.
        heads = [_head(f"{folder}/debug"), *(file.head for file in files)]
        ports = debug.listening_ports(b"".join(heads), "vine", pid)
        if transactions or ports:
            emptied = [file.path for file in files if file.path == f"{folder}/transactions"]
            yield replace(_vine_logs(folder, next(iter(transactions + emptied), None)), ports=ports)


def _head(path: str, byte_count: int = lines.HEAD_BYTES) -> bytes:
    with suppress(SourceError):
        return lines.head(Path(path), allow_other_owners=True, byte_count=byte_count)
    return b""


def _vine_folder(path: str) -> str | None:
    """The file's folder, if it is called `vine-logs`, as that of a TaskVine manager's logs always is."""
    folder = path.rpartition("/")[0]
    return folder if folder.endswith("/vine-logs") else None


def _vine_logs(folder: str, transactions: str | None) -> ManagerLogs:
    return ManagerLogs(transactions, f"{folder}/debug", f"{folder}/performance")
