"""Which changes of a manager are worth telling. A state that flaps is told once."""

from msgspec.structs import replace

from wqtop import words
from wqtop.ledger.options import Options
from wqtop.model import Depth, Event, EventKind, State, Status, Value, WorkerCounts

_QUIET_SECONDS = 600
_SETTLE_SECONDS = 10
_LOSS_SECONDS = 120
_LOSS_SHARE = 0.2


class Announced(Value, frozen=True):
    """What has been told of a manager, and what may be once it has lasted."""

    last: dict[EventKind, float] = {}
    stuck: bool = False
    working: bool = False
    untold_since: float | None = None
    calm_since: float | None = None
    empty_since: float | None = None
    lost: int = 0
    lost_at: float = 0

    @property
    def undecided(self) -> bool:
        """Time alone may bring an event."""
        return (self.untold_since, self.calm_since, self.empty_since) != (None, None, None)


class _Teller:
    """Collects the events of one reading, and holds back a kind that was told lately."""

    def __init__(self, told: Announced, status: Status, at: float, news: bool) -> None:
        self.last = dict(told.last)
        self.found: list[Event] = []
        self.status = status
        self.at = at
        self.news = news

    def tell(self, kind: EventKind, text: str, command: str | None = None) -> bool:
        if kind in self.last and self.at - self.last[kind] < _QUIET_SECONDS:
            return False
        self.last[kind], status = self.at, self.status
        watched, project = status.watched, status.manager.project
        self.found.append(Event(self.at, status.key, status.name, kind, text, project, watched, self.news, command))
        return True


def events(
    told: Announced, before: Status | None, status: Status, at: float, options: Options, news: bool
) -> tuple[Announced, list[Event]]:
    teller = _Teller(told, status, at, news)
    starts = (before.manager.started if before else None, status.manager.started)
    if None not in starts and starts[0] != starts[1]:
        teller.tell("restarted", "restarted")
        told = Announced()
    elif before:
        told = _losses(told, before, teller)
    if status.ended:
        if told.working and status.state is State.WARNING:
            teller.tell("ended", status.findings[0].brief)
        elif told.working:
            teller.tell("finished", _finished(status))
        told = Announced()
    elif status.depth is not Depth.NOTHING:
        told = _finishing(_sticking(told, teller, options), teller, options.grace)
    return replace(told, last=teller.last), teller.found


def _losses(told: Announced, before: Status, teller: _Teller) -> Announced:
    workers = teller.status.manager.workers
    if not (lost := _lost(before.manager.workers, workers)):
        return told
    lost += told.lost if teller.at - told.lost_at < _LOSS_SECONDS else 0
    many = lost >= _LOSS_SHARE * (lost + (workers.connected or 0))
    untold = 0 if many and teller.tell("workers-lost", f"lost {words.count(lost, 'worker')}") else lost
    return replace(told, lost=untold, lost_at=teller.at)


def _sticking(told: Announced, teller: _Teller, options: Options) -> Announced:
    status = teller.status
    untold_since, told = told.untold_since or teller.at, replace(told, untold_since=None)
    if status.state is State.STUCK and not told.stuck:
        asked = options.live == "all" or (options.live == "auto" and status.watched)
        lists_come = asked and status.depth is Depth.SUMMARY and status.source != "file" and not status.trouble
        if lists_come and teller.at - untold_since < _SETTLE_SECONDS:
            return replace(told, untold_since=untold_since)  # only they give the command its sizes
        worst = status.findings[0]
        text = f"{'became' if teller.news else 'is'} stuck: {worst.summary}"
        return replace(told, stuck=teller.tell("stuck", text, worst.command))
    if status.state is State.WARNING and not status.tasks.unfinished:
        return replace(told, stuck=False, calm_since=None)  # its tasks left the queue by failing: no recovery
    if not told.stuck or status.state in (State.STUCK, State.PENDING):
        return replace(told, calm_since=None)
    since = teller.at if told.calm_since is None else told.calm_since
    text = f"{'is no longer stuck' if status.state is State.WARNING else 'recovered'}: {status.why}"
    if teller.at - since >= _SETTLE_SECONDS and teller.tell("recovered", text):
        return replace(told, stuck=False, calm_since=None)
    return replace(told, calm_since=since)


def _finishing(told: Announced, teller: _Teller, grace: float) -> Announced:
    status = teller.status
    if status.tasks.unfinished or not told.working:
        return replace(told, working=bool(status.tasks.unfinished), empty_since=None)
    # Where a factory serves it, an empty queue may only be the lull before the next wave.
    lull = grace if status.factories else min(grace, _SETTLE_SECONDS)
    since = teller.at if told.empty_since is None else told.empty_since
    if teller.at - since >= lull and teller.tell("finished", _finished(status)):
        return replace(told, working=False, empty_since=None)
    return replace(told, empty_since=since)


def _lost(before: WorkerCounts, now: WorkerCounts) -> int:
    """workers_lost also counts connections that never joined and, in TaskVine, workers that idled out."""

    def rise(figure: str) -> int:
        earlier, later = getattr(before, figure), getattr(now, figure)
        return 0 if earlier is None or later is None else int(later - earlier)

    return max(min(rise("lost"), rise("joined") - rise("connected") - rise("idled_out") - rise("released")), 0)


def _finished(status: Status) -> str:
    tasks = status.tasks
    unseen = f", {tasks.unfinished:,} more under way at the last reading" if tasks.unfinished else ""
    return f"finished: {words.number(tasks.succeeded)} succeeded, {words.number(tasks.failed)} failed{unseen}"
