"""Which changes of a manager are worth telling. A state that flaps is told once."""

from msgspec.structs import replace

from wqtop import words
from wqtop.facts.observations import has_restarted
from wqtop.facts.resends import rise
from wqtop.ledger.snapshot import Event, EventKind, Status
from wqtop.model import Code, Depth, Finding, Source, State, Value
from wqtop.model.options import Options

_QUIET_SECONDS = 600
_SETTLE_SECONDS = 10
_LOSS_SECONDS = 120
_LOSS_SHARE = 0.2


class Announced(Value, frozen=True):
    """What has been told of a manager, and what may be once it has lasted."""

    last: dict[EventKind, float] = {}
    """When each kind was last announced."""
    stuck: bool = False
    working: bool = False
    held_back_since: float | None = None
    """It is stuck, and the announcement waits for its lists."""
    calm_since: float | None = None
    empty_since: float | None = None
    lost: int = 0
    """Workers lost lately that were too few to announce."""
    lost_at: float = 0

    @property
    def undecided(self) -> bool:
        """Time alone may bring an event."""
        return (self.held_back_since, self.calm_since, self.empty_since) != (None, None, None)


class _Announcer:
    """Collects the events of one reading, and holds back a kind that was told lately."""

    def __init__(self, announced: Announced, status: Status, at: float, news: bool) -> None:
        self.last = dict(announced.last)
        self.found: list[Event] = []
        self.status = status
        self.at = at
        self.news = news

    def announce(self, kind: EventKind, text: str, command: str | None = None) -> bool:
        if kind in self.last and self.at - self.last[kind] < _QUIET_SECONDS:
            return False
        self.last[kind], status = self.at, self.status
        watched, project = status.run.watched, status.run.manager.project
        self.found.append(Event(self.at, status.key, status.name, kind, text, project, watched, self.news, command))
        return True


def events(
    announced: Announced, before: Status | None, status: Status, at: float, options: Options, news: bool
) -> tuple[Announced, list[Event]]:
    announcer = _Announcer(announced, status, at, news)
    if before and has_restarted(before.run.manager, status.run.manager):
        announcer.announce("restarted", "restarted")
        announced = Announced()
    elif before:
        announced = _losses(announced, before, announcer)
    if status.end:
        announced = _ending(announced, status.end, announcer)
    elif status.run.depth is not Depth.NOTHING:
        announced = _finishing(_sticking(announced, announcer, options), announcer, options.grace)
    return replace(announced, last=announcer.last), announcer.found


def _ending(announced: Announced, end: Finding, announcer: _Announcer) -> Announced:
    """`finished` is said only where the last counts show that nothing was left."""
    if end.provisional:
        return announced
    if announced.working and end.tasks:
        announcer.announce("ended", end.brief)
    elif announced.working:
        announcer.announce("finished", _finished(announcer.status))
    return Announced()


def _losses(announced: Announced, before: Status, announcer: _Announcer) -> Announced:
    workers = announcer.status.run.manager.workers
    lost = rise(before.run.manager.workers.lost, workers.lost)
    # A log counts lost workers in another way than the manager.
    changed_source = (before.run.source is Source.LOG) != (announcer.status.run.source is Source.LOG)
    if not lost or before.run.manager.workers.lost is None or changed_source:
        return announced
    lost += announced.lost if announcer.at - announced.lost_at < _LOSS_SECONDS else 0
    many = lost >= _LOSS_SHARE * (lost + (workers.connected or 0))
    held_back = 0 if many and announcer.announce("workers-lost", f"lost {words.count(lost, 'worker')}") else lost
    return replace(announced, lost=held_back, lost_at=announcer.at)


def _sticking(announced: Announced, announcer: _Announcer, options: Options) -> Announced:
    if announcer.status.state is State.STUCK and not announced.stuck:
        return _becoming_stuck(announced, announcer, options)
    return _recovering(replace(announced, held_back_since=None), announcer)


def _becoming_stuck(announced: Announced, announcer: _Announcer, options: Options) -> Announced:
    since = announced.held_back_since or announcer.at
    if _lists_are_coming(announcer.status, options) and announcer.at - since < _SETTLE_SECONDS:
        return replace(announced, held_back_since=since)  # only they give the command its sizes
    worst = announcer.status.findings[0]
    text = f"{'became' if announcer.news else 'is'} stuck: {worst.summary}"
    return replace(announced, held_back_since=None, stuck=announcer.announce("stuck", text, worst.command))


def _lists_are_coming(status: Status, options: Options) -> bool:
    if status.run.depth is not Depth.SUMMARY or status.run.source is Source.FILE or status.run.trouble:
        return False
    return options.live == "all" or (options.live == "auto" and status.run.watched)


def _recovering(announced: Announced, announcer: _Announcer) -> Announced:
    status = announcer.status
    if status.state is State.WARNING and not status.tasks.unfinished:
        return replace(announced, stuck=False, calm_since=None)  # its tasks left the queue by failing: no recovery
    still_loops = any(finding.code is Code.RETRYING for finding in status.findings)
    if not announced.stuck or status.state in (State.STUCK, State.PENDING) or still_loops:
        return replace(announced, calm_since=None)
    since = announcer.at if announced.calm_since is None else announced.calm_since
    if announcer.at - since >= _SETTLE_SECONDS and announcer.announce("recovered", _recovered(status)):
        return replace(announced, stuck=False, calm_since=None)
    return replace(announced, calm_since=since)


def _recovered(status: Status) -> str:
    """A note may lead, and "recovered: 1% fail" would read as its reason."""
    is_clear = not status.findings or State.NOTE < status.findings[0].state < State.WARNING
    return f"{'recovered' if is_clear else 'is no longer stuck'}: {status.why}"


def _finishing(announced: Announced, announcer: _Announcer, grace: float) -> Announced:
    status = announcer.status
    if status.tasks.unfinished or not announced.working:
        return replace(announced, working=bool(status.tasks.unfinished), empty_since=None)
    # Where a factory serves it, an empty queue may only be the lull before the next wave.
    lull = grace if status.run.factories else min(grace, _SETTLE_SECONDS)
    since = announcer.at if announced.empty_since is None else announced.empty_since
    if announcer.at - since >= lull and announcer.announce("finished", _finished(status)):
        return replace(announced, working=False, empty_since=None)
    return replace(announced, empty_since=since)


def _finished(status: Status) -> str:
    # Only a log shows a non-zero exit, and not even that shows what Parsl's apps raised.
    verb = "succeeded" if status.run.log and status.run.application != "parsl" else "done"
    return f"finished: {words.number(status.tasks.succeeded)} {verb}, {words.number(status.run.failed_for_good)} failed"
