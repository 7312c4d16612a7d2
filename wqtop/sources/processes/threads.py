"""One look at the user's processes: who started whom and, for those that are asked about, what each thread does."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from wqtop.sources.processes.files import ProcFiles, last_ran
from wqtop.sources.processes.waits import Call, Tables, call_of


class Stat(NamedTuple):
    """The file `stat` of a process or a thread."""

    pid: int
    program: str
    state: str
    parent: int
    cpu_seconds: float
    """With those of its children that have ended."""
    threads: int
    started: float
    megabytes: float
    cpu: int
    """The one on which it last ran."""


class Thread(NamedTuple):
    process: Stat
    counters: bytes
    """They change whenever it runs."""
    wanted_seconds: float
    """In which it has run, or waited for a CPU."""
    busy: float
    """The share of such time since the look before or, at the first, in its life."""
    last_ran: float
    call: Call | None
    """None if it runs, or is ready to."""


class Look:
    """The processes at the time `now`. What has not changed since the look `before` is not read again."""

    def __init__(self, files: ProcFiles, now: float, before: "Look | None") -> None:
        self.files, self.now = files, now
        self.tables: Tables = Tables(files, before.tables if before else None)
        self.then: float = before.now if before else 0
        self._boot = now - float((files.read("uptime") or b"0").split()[0])
        self._cpu_clock = cache(files.cpu_clock)
        self._earlier: dict[str, Thread] = before._threads if before else {}
        self._threads: dict[str, Thread] = {}
        self.processes = {pid: stat for pid in files.pids() if (stat := self._stat(str(pid)))}
        self.children = defaultdict[int, list[Stat]](list)
        for stat in self.processes.values():
            self.children[stat.parent].append(stat)

    def threads_of(self, process: Stat) -> list[Thread]:
        """Those that are alive, the main one first."""
        numbers = [process.pid] if process.threads == 1 else map(int, self.files.names(f"{process.pid}/task"))
        found = (self._thread(process, number) for number in sorted(numbers, key=lambda one: one != process.pid))
        return [thread for thread in found if thread]

    def _stat(self, folder: str) -> Stat | None:
        head, _, rest = self.files.read(f"{folder}/stat").rpartition(b")")  # the name may hold spaces and brackets
        pid, _, program = head.decode(errors="replace").partition(" (")
        field = [b"", b"", b"", *rest.split()]  # numbered as in proc(5)
        if len(field) < 40:
            return None
        ticks = self.files.ticks_per_second
        cpu_seconds, started = sum(map(int, field[14:18])) / ticks, self._boot + int(field[22]) / ticks
        megabytes = int(field[24]) * self.files.page_bytes / 2**20
        state, parent, threads, cpu = field[3].decode(), int(field[4]), int(field[20]), int(field[39])
        return Stat(int(pid), program, state, parent, cpu_seconds, threads, started, megabytes, cpu)

    def _thread(self, process: Stat, number: int) -> Thread | None:
        folder = f"{process.pid}/task/{number}"
        schedstat, earlier = self.files.read(f"{folder}/schedstat"), self._earlier.get(folder)
        counters = schedstat if schedstat.strip(b"0 \n") else self.files.read(f"{folder}/status")
        if earlier and earlier.call and earlier.counters == counters:
            self._threads[folder] = Thread(process, counters, earlier.wanted_seconds, 0, earlier.last_ran, earlier.call)
            return self._threads[folder]
        stat = process if process.threads == 1 else self._stat(folder)
        if stat is None or stat.state in "ZX":
            return None
        wanted = sum(map(int, schedstat.split()[:2])) / 1e9 or stat.cpu_seconds
        call = None if stat.state == "R" else call_of(self.files, folder, stat.state)
        if earlier is None:
            busy = 0 if call else wanted / max(self.now - stat.started, 0.01)
        elif call or earlier.call:
            busy = (wanted - earlier.wanted_seconds) / max(self.now - self.then, 0.01)
        else:
            busy = 1  # a wait for a CPU is counted only when it ends
        ran = max(self._last_ran(folder, stat), self.then if earlier else 0) if call else self.now
        self._threads[folder] = Thread(process, counters, wanted, min(max(busy, 0), 1), ran, call)
        return self._threads[folder]

    def _last_ran(self, folder: str, stat: Stat) -> float:
        """The scheduler knows when, so a single look tells for how long a thread has slept. Else it is taken as now."""
        ran = last_ran(self.files.read(f"{folder}/sched"))
        if not ran or (clock := self._cpu_clock(stat.cpu)) is None:
            return self.now
        return max(self.now - max(clock - ran, 0), stat.started)
