"""Which changes of a manager are worth telling. A state that flaps is told once."""

from msgspec.structs import replace

from wqtop import words
from wqtop.model import Depth, Event, EventKind, State, Status, Value, WorkerCounts

_QUIET_SECONDS = 600
_SETTLE_SECONDS = 10
_LOSS_SECONDS = 120
_LOSS_SHARE = 0.2


class Told(Value, frozen=True):
    """What has been told of a manager, and what may be once it has lasted."""

    last: dict[EventKind, float] = {}
    stuck: bool = False
    working: bool = False
    calm_since: float | None = None
    empty_since: float | None = None
    lost: int = 0
    lost_at: float = 0

    @property
    def undecided(self) -> bool:
        """Time alone may bring an event."""
        return self.calm_since is not None or self.empty_since is not None


def events(
    told: Told, before: Status | None, status: Status, at: float, grace: float, news: bool
) -> tuple[Told, list[Event]]:
    found: list[Event] = []

    def tell(kind: EventKind, text: str, command: str | None = None) -> bool:
        nonlocal told
        if kind in told.last and at - told.last[kind] < _QUIET_SECONDS:
            return False
        told = replace(told, last=told.last | {kind: at})
        watched = status.mine or status.named
        found.append(Event(at, status.key, status.name, kind, text, status.manager.project, watched, news, command))
        return True

    if (
        before
        and before.manager.started
        and before.manager.started != (status.manager.started or before.manager.started)
    ):
        tell("restarted", "restarted")
        told = Told(told.last)
    elif before and (lost := _lost(before.manager.workers, status.manager.workers)):
        lost += told.lost if at - told.lost_at < _LOSS_SECONDS else 0
        many = lost >= _LOSS_SHARE * (lost + (status.manager.workers.connected or 0))
        lost = 0 if many and tell("workers-lost", f"lost {words.count(lost, 'worker')}") else lost
        told = replace(told, lost=lost, lost_at=at)
    if status.depth is Depth.NOTHING:
        return told, found

    if status.ended:
        if told.working and status.state is State.WARNING:
            tell("ended", status.findings[0].brief)
        elif told.working:
            tell("finished", _finished(status))
        return Told(told.last), found

    worst = status.findings[0] if status.state is State.STUCK else None
    if (
        worst
        and not told.stuck
        and tell("stuck", f"{'became' if news else 'is'} stuck: {worst.summary}", worst.command)
    ):
        told = replace(told, stuck=True)
    calm = told.stuck and status.state not in (State.STUCK, State.PENDING)
    calm_since = (told.calm_since or at) if calm else None
    if calm_since and at - calm_since >= _SETTLE_SECONDS and tell("recovered", f"recovered: {status.why}"):
        told, calm_since = replace(told, stuck=False), None

    # Where a factory serves it, an empty queue may only be the lull before the next wave.
    lull = grace if status.factories else min(grace, _SETTLE_SECONDS)
    empty_since = (told.empty_since or at) if told.working and not status.tasks.unfinished else None
    working = told.working or bool(status.tasks.unfinished)
    if empty_since and at - empty_since >= lull and tell("finished", _finished(status)):
        working, empty_since = False, None
    return replace(told, calm_since=calm_since, empty_since=empty_since, working=working), found


def _lost(before: WorkerCounts, now: WorkerCounts) -> int:
    """workers_lost also counts connections that never joined and, in TaskVine, workers that idled out."""

    def rise(figure: str) -> int:
        earlier, later = getattr(before, figure), getattr(now, figure)
        return 0 if earlier is None or later is None else int(later - earlier)

    return max(min(rise("lost"), rise("joined") - rise("connected") - rise("idled_out") - rise("released")), 0)


def _finished(status: Status) -> str:
    return f"finished: {words.number(status.tasks.succeeded)} succeeded, {words.number(status.tasks.failed)} failed"
