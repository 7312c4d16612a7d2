"""The workers of a run, as they come and go. Times are in microseconds."""

from collections import Counter, deque

from msgspec.structs import replace

from wqtop.model.cause import Cause
from wqtop.model.log import Departure
from wqtop.model.resources import Resources
from wqtop.sources.logs import fields
from wqtop.sources.logs.notes import Notes, Why
from wqtop.sources.logs.state import WorkerState
from wqtop.sources.logs.timeline import TimelineBuilder

MAX_CONNECTED = 50_000
_MOST_DEPARTED = 1000


class Workers:
    """A task's line names its worker by id or by address, depending on the engine, so `by_name` has both."""

    def __init__(self, timeline: TimelineBuilder) -> None:
        self.by_name: dict[bytes, WorkerState] = {}
        self.connected: dict[WorkerState, set[bytes]] = {}
        self.joined = 0
        self.last_join: int | None = None
        self.departures: Counter[Departure] = Counter()
        self.forgotten: dict[int, tuple[int, int]] = {}
        self._timeline = timeline
        self._connections: dict[bytes, list[WorkerState]] = {}
        """A worker can connect again, with its id, before the manager has noticed that it left."""
        self._departed: deque[WorkerState] = deque()
        self._departed_failing: deque[WorkerState] = deque()
        self._core_time = 0.0

    def join(self, now: int, name: bytes, address: bytes, notes: Notes) -> None:
        self.leave(now, address, b"", notes)
        self._add((name, address), fields.text(address), now, notes)
        self.joined += 1
        self.last_join = now

    def meet(self, name: bytes, notes: Notes) -> WorkerState:
        """One that joined before the log began."""
        return self._add((name,), fields.text(name) if b":" in name else None, None, notes)

    def resize(self, now: int, name: bytes, size: Resources) -> None:
        if worker := self.by_name.get(name):
            self._core_time += _offered(worker, now)
            worker.size, worker.sized = size, now

    def leave(self, now: int, name: bytes, reason: bytes, notes: Notes) -> WorkerState | None:
        """A name that is unknown is of a connection that never became a worker, such as a status request."""
        if name not in self._connections:
            return None
        worker = self._connections[name][0]
        for known in self.connected.pop(worker):
            self._connections[known].remove(worker)
            if self._connections[known]:
                self.by_name[known] = self._connections[known][-1]
            else:
                del self.by_name[known], self._connections[known]
        worker.left = now
        worker.why_left, worker.why_lost = _why_it_left(worker, reason, notes)
        self.departures[worker.why_left] += 1
        self._core_time += _offered(worker, now)
        self._timeline.vacate(worker.row)
        self._remember(worker)
        return worker

    def listed(self) -> list[WorkerState]:
        """In order of joining."""
        everyone = [*self._departed_failing, *self._departed, *self.connected]
        return sorted(everyone, key=lambda worker: (worker.joined or 0, worker.row))

    def core_time(self, now: int) -> float:
        return self._core_time + sum(_offered(worker, now) for worker in self.connected)

    def _remember(self, worker: WorkerState) -> None:
        (self._departed_failing if worker.failed else self._departed).append(worker)
        if len(self._departed_failing) > _MOST_DEPARTED // 2:
            self._forget(self._departed_failing.popleft())
        elif len(self._departed_failing) + len(self._departed) > _MOST_DEPARTED:
            self._forget(self._departed.popleft())

    def _forget(self, worker: WorkerState) -> None:
        succeeded, failed = self.forgotten.get(worker.row, (0, 0))
        self.forgotten[worker.row] = succeeded + worker.succeeded, failed + worker.failed

    def _add(self, names: tuple[bytes, ...], address: str | None, joined: int | None, notes: Notes) -> WorkerState:
        if len(self.connected) >= MAX_CONNECTED:
            raise ValueError("too many workers")
        name = fields.text(names[0])
        host = notes.hosts.get(address) or fields.host(address) if address else name
        worker = WorkerState(name, host, address, joined, self._timeline.add_row(host))
        self.connected[worker] = set(names)
        for known in set(names):
            self.by_name[known] = worker
            self._connections.setdefault(known, []).append(worker)
        return worker


def _offered(worker: WorkerState, now: int) -> float:
    return (worker.size.cores or 0) * (now - worker.sized)


def _why_it_left(worker: WorkerState, reason: bytes, notes: Notes) -> tuple[Departure, Why]:
    """The transactions log says FAILURE for nearly everything, where the debug log knows more."""
    if leaving := notes.leaving.get(worker.address or ""):
        why = leaving.why
        if why.excess and why.cause is Cause.WORKER_DISK:
            why = replace(why, excess=replace(why.excess, limit=worker.size.disk))
        return leaving.departure, why
    departure = fields.DEPARTURES.get(reason, Departure.LOST)
    return departure, Why(Cause.SLOW_WORKER_GUARD if departure is Departure.SLOW else None)
