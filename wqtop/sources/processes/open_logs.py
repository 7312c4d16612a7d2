"""The CCTools logs that a process writes. An application can give them any name, so their first lines tell."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from wqtop.model import Engine, Value
from wqtop.sources.processes.disk import head
from wqtop.sources.processes.process import Process

_USUAL_ENDINGS = ("/transactions", "/transaction_log", ".wqlog.tr")
_MOST_FILES = 200
_TRANSACTIONS = re.compile(rb"\A# (date )?time (manager|master)[_-]pid ")
_PERFORMANCE = re.compile(rb"\A# ?timestamp workers_connected ")
# Notices go to standard error as well, so only Work Queue's own lines mark its debug log.
_DEBUG = re.compile(rb"^[\d/]{10} [\d:.]{11} \S+\[\d+\] ?wq: ", re.M)
_LISTENING = re.compile(rb"^\S+ \S+ \S+\[(\d+)\] ?\w+: (Manager|Work Queue) is listening on port (\d+)\.$", re.M)
_SUBJECTS: dict[Engine, bytes] = {"vine": b"Manager", "wq": b"Work Queue"}


class Logs(Value, frozen=True):
    """Those of one manager, and the ports that its debug log says this very process opened."""

    transactions: str | None = None
    debug: str | None = None
    performance: str | None = None
    ports: tuple[int, ...] = ()


class OpenLogs(Value, frozen=True):
    vine: tuple[Logs, ...] = ()
    wq: Logs = Logs()
    were_read: bool = False
    """Otherwise only their names are known, and any program may write a file called "transactions"."""


def by_name(descriptors: dict[int, str]) -> OpenLogs:
    """What can be said without a disk: where the logs are, if they have their usual names."""
    usual = (path for path in descriptors.values() if path.endswith(_USUAL_ENDINGS) and not _is_of_vine(path))
    return OpenLogs(_vine_logs(descriptors.values()), Logs(next(usual, None)))


def by_content(process: Process, descriptors: dict[int, str]) -> OpenLogs:
    written = (number for number, target in descriptors.items() if target.startswith("/") and process.writes_to(number))
    paths = list(dict.fromkeys(filter(None, map(process.path_of, written))))[:_MOST_FILES]
    vine = tuple(_with_port(logs, process.pid) for logs in _vine_logs(paths))
    others = {path: head(path) for path in paths if not _is_of_vine(path)}
    deleted = () if vine else _vine_logs(descriptors.values())
    return OpenLogs(vine + deleted, _work_queue_logs(others, process.pid), were_read=True)


def _is_of_vine(path: str) -> bool:
    return path.rpartition("/")[0].endswith("/vine-logs")


def _vine_logs(paths: Iterable[str]) -> tuple[Logs, ...]:
    """TaskVine always writes its logs, and into a folder of that name."""
    folders = dict.fromkeys(path.rpartition("/")[0] for path in paths if _is_of_vine(path))
    return tuple(Logs(f"{folder}/transactions", f"{folder}/debug", f"{folder}/performance") for folder in folders)


def _with_port(logs: Logs, pid: int) -> Logs:
    """A later manager of the process takes the debug log over, but the first one's still has its port."""
    return replace(logs, ports=_ports(head(logs.debug or ""), "vine", pid))


def _work_queue_logs(heads: dict[str, bytes], pid: int) -> Logs:
    def only(mark: re.Pattern[bytes]) -> str | None:
        """Of two alike, nothing says which is whose."""
        paths = [path for path, start in heads.items() if mark.search(start)]
        return paths[0] if len(paths) == 1 else None

    ports = tuple(port for start in heads.values() for port in _ports(start, "wq", pid))
    return Logs(only(_TRANSACTIONS), only(_DEBUG), only(_PERFORMANCE), ports)


def _ports(debug_log: bytes, engine: Engine, pid: int) -> tuple[int, ...]:
    """Work Queue appends to the log of an earlier run, whose lines have another process id."""
    lines = _LISTENING.findall(debug_log)
    return tuple(int(port) for writer, subject, port in lines if (int(writer), subject) == (pid, _SUBJECTS[engine]))
