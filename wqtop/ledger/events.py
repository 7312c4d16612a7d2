"""Which changes of a run are worth telling. A state that flaps is told once."""

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import flow
from wqtop.ledger.snapshot import Event, EventKind, Status
from wqtop.model import Code, Depth, Finding, Source, State, Value
from wqtop.run.observations import has_restarted
from wqtop.run.resends import rise
from wqtop.run.run import Run

_QUIET_SECONDS = 600  # between two events of one kind, since each may send a mail
_SETTLE_SECONDS = 10  # five readings at the usual interval
_OPENING_SECONDS = 10  # by then each source has been read, so what shows later is news
_FIRST_SCAN_SECONDS = 2  # until the first scan of the processes is in
_LOSS_SECONDS = 120  # losses this close together are added up
_LOSS_SHARE = 0.2  # of the pool; batch systems take single workers away all the time


class Announced(Value, frozen=True):
    """The events that a run has had, and the timers of those that it may have next."""

    last: dict[tuple[EventKind, Code | None], float] = {}
    """When each kind, and each warning, was last announced."""
    stuck: bool = False
    warnings: dict[Code, str] = {}
    """The brief of each that was told and has not cleared."""
    unwell_at: float = 0
    working: bool = False
    end_was_told: bool = False
    held_back_since: float | None = None
    """There is something to tell, which waits for more evidence."""
    caught_up_at: float = 0
    """When the past in its log was last being read."""
    calm_since: float | None = None
    empty_since: float | None = None
    lost: int = 0
    """Workers lost lately that were too few to announce."""
    lost_at: float = 0

    @property
    def undecided(self) -> bool:
        """True if an event may follow without any new reading."""
        return (self.held_back_since, self.calm_since, self.empty_since) != (None, None, None)


class _Announcer:
    """Collects the events of one reading, and holds back a kind that was told lately."""

    def __init__(self, announced: Announced, status: Status, at: float, news: bool) -> None:
        self.last = dict(announced.last)
        self.found: list[Event] = []
        self.status = status
        self.at = at
        self.news = news

    def announce(self, kind: EventKind, text: str, finding: Finding | None = None, code: Code | None = None) -> bool:
        """Returns whether it was told. Warnings of one `code` do not hold back those of another."""
        if self.at - self.last.get((kind, code), -_QUIET_SECONDS) < _QUIET_SECONDS:
            return False
        self.last[kind, code], run = self.at, self.status.run
        event = Event(self.at, run.key, run.name, kind, text, run.manager.project, run.watched, self.news)
        event = replace(event, former_key=run.observed.former_key, pid=run.pid)
        self.found.append(replace(event, command=finding.command, quotes=finding.quotes) if finding else event)
        return True


def events(
    announced: Announced, before: Status | None, status: Status, at: float, watched_since: float, saw_onset: bool
) -> tuple[Announced, list[Event]]:
    """What to tell of a run that was `before`, and now has this `status`. `saw_onset`: we saw it become stuck."""
    run = status.run
    began = run.manager.started or (run.log and run.log.started) or 0
    saw_it_begin = watched_since < began and not (run.source is Source.FILE or run.observed.opened)
    since = announced.held_back_since or at
    if run.log and not (before and before.run.log and before.run.log.progress is None):
        announced = replace(announced, caught_up_at=at)
    # What the first readings reveal was so before we came, unless we saw it begin.
    is_late = since - max(watched_since, announced.caught_up_at) > _OPENING_SECONDS
    announcer = _Announcer(announced, status, at, is_late or saw_onset or saw_it_begin)
    if before and has_restarted(before.run.manager, run.manager):
        announcer.announce("restarted", "restarted")
        announcer.last = {("restarted", None): announcer.last["restarted", None]}
        announced = Announced()
    elif before:
        announced = _announce_lost_workers(announced, before, announcer)

    if _has_work(status) and not status.ended:
        announced = replace(announced, working=True)
    elif saw_it_begin and not announced.end_was_told:  # a short run may do all its work between two readings
        had_tasks = run.tasks.unfinished or run.tasks.done or run.failed or run.cancelled
        announced = replace(announced, working=announced.working or bool(had_tasks))

    is_opening = run.options.local and at - watched_since < _FIRST_SCAN_SECONDS
    if _has_news(announced, status) and at - since < _SETTLE_SECONDS and _evidence_is_coming(run, since, is_opening):
        announced = replace(announced, held_back_since=since)
    elif status.end:
        announced = _announce_end(replace(announced, held_back_since=None), status.end, announcer)
    elif run.depth is not Depth.NOTHING:
        announced = _announce_stuck(replace(announced, held_back_since=None), announcer)
        announced = _announce_warnings(announced, announcer)
        announced = _announce_cleared(announced, announcer)
        announced = _announce_finished(announced, announcer)
    return replace(announced, last=announcer.last), announcer.found


def _has_work(status: Status) -> bool:
    """Whether work is left. The queue is also empty while the application holds it all."""
    if any(finding.code is Code.NO_PROGRESS for finding in status.findings):
        return True
    return bool(status.tasks.unfinished or flow.held_by_application(status.run) or flow.local_rules(status.run))


def _has_news(announced: Announced, status: Status) -> bool:
    if status.ended:
        return announced.working
    return (status.state is State.STUCK and not announced.stuck) or bool(_new_warnings(announced, status))


def _evidence_is_coming(run: Run, since: float, is_opening: bool) -> bool:
    """Whether an event, due `since` that time, should wait for a source that could give it its cause or its quote.

    While wqtop `is_opening`, it does not yet know of a manager's process, and so of its log.
    """
    observed, live = run.observed, run.options.live
    if run.source is Source.FILE or observed.opened:
        return False
    if run.process and run.process.outputs and (observed.output is None or observed.output.at < since):
        return True
    writes_log = run.process is not None and run.process.transactions_log is not None
    if run.ending:
        return writes_log and observed.log_says_alive is not False and not (run.log and run.log.exited)
    if run.batch.awaited or (is_opening and run.watched) or (writes_log and run.log is None):
        return True
    is_asked = live == "all" or (live == "auto" and run.watched)
    return is_asked and run.depth is Depth.SUMMARY and not run.trouble


def _announce_end(announced: Announced, end: Finding, announcer: _Announcer) -> Announced:
    """Announce that the manager has ended: as `finished` only if its last counts show that nothing was left."""
    if end.provisional or not announced.working:
        return announced
    _announce_warnings(announced, announcer)
    announcer.last.pop(("finished", None), None)  # a run ends only once, and its last counts are never held back
    run = announcer.status.run
    if end.tasks or run.ends_in_traceback:
        announcer.announce("ended", end.brief, end)
    elif (rules := run.makeflow_rules) and rules.left:
        announcer.announce("ended", f"ended with {words.count(rules.left, 'rule')} left", end)
    else:
        announcer.announce("finished", _finished_text(run))
    return Announced(end_was_told=True)


def _announce_lost_workers(announced: Announced, before: Status, announcer: _Announcer) -> Announced:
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


def _new_warnings(announced: Announced, status: Status) -> list[Finding]:
    """The warnings that have not been told. None is told while the run is stuck."""
    if status.state is not State.WARNING or announced.stuck:
        return []
    warnings = (one for one in status.findings if one.state is State.WARNING and one is not status.end)
    told = set(announced.warnings)
    if Code.MANAGER_BOUND in told:
        told.add(Code.NOT_ANSWERING)  # an application that seldom calls wait() is silent in between
    return [one for one in warnings if one.code not in told]


def _announce_warnings(announced: Announced, announcer: _Announcer) -> Announced:
    warnings = dict(announced.warnings)
    for finding in _new_warnings(announced, announcer.status):
        if announcer.announce("warning", f"has a warning: {finding.summary}", finding, finding.code):
            warnings[finding.code] = finding.brief
    return replace(announced, warnings=warnings)


def _announce_cleared(announced: Announced, announcer: _Announcer) -> Announced:
    """Tell of cleared warnings: all together, since one may give way to another, and only if work goes on."""
    status = announcer.status
    if status.state >= State.PENDING or announced.caught_up_at == announcer.at:
        return replace(announced, unwell_at=announcer.at)
    if announcer.at - announced.unwell_at < _SETTLE_SECONDS:
        return announced
    if status.tasks.unfinished:
        for code, brief in announced.warnings.items():
            announcer.announce("cleared", f"no longer has the warning: {brief}", code=code)
    return replace(announced, warnings={})


def _announce_stuck(announced: Announced, announcer: _Announcer) -> Announced:
    if announcer.status.state is not State.STUCK or announced.stuck:
        return _announce_recovered(announced, announcer)
    worst = announcer.status.findings[0]
    text = f"{'became' if announcer.news else 'is'} stuck: {worst.summary}"
    return replace(announced, stuck=announcer.announce("stuck", text, worst))


def _announce_recovered(announced: Announced, announcer: _Announcer) -> Announced:
    status = announcer.status
    if status.state is State.WARNING and not status.tasks.unfinished:
        return replace(announced, stuck=False, calm_since=None)  # its tasks left the queue by failing: no recovery
    still_loops = any(finding.code is Code.RETRYING for finding in status.findings)
    if not announced.stuck or status.state in (State.STUCK, State.PENDING) or still_loops:
        return replace(announced, calm_since=None)
    since = announcer.at if announced.calm_since is None else announced.calm_since
    if announcer.at - since >= _SETTLE_SECONDS and announcer.announce("recovered", _recovered_text(status)):
        return replace(announced, stuck=False, calm_since=None)
    return replace(announced, calm_since=since)


def _recovered_text(status: Status) -> str:
    """The event's text. Before a note or a warning it avoids "recovered", as in "recovered: 1% fail"."""
    is_clear = not status.findings or State.NOTE < status.findings[0].state < State.WARNING
    return f"{'recovered' if is_clear else 'is no longer stuck'}: {status.why}"


def _announce_finished(announced: Announced, announcer: _Announcer) -> Announced:
    run = announcer.status.run
    if _has_work(announcer.status) or not announced.working:
        return replace(announced, empty_since=None)
    # Where a factory serves it, an empty queue may only be the lull before the next wave.
    lull = run.grace if run.factories else min(run.grace, _SETTLE_SECONDS)
    since = announcer.at if announced.empty_since is None else announced.empty_since
    if announcer.at - since >= lull and announcer.announce("finished", _finished_text(run)):
        return replace(announced, working=False, end_was_told=True, empty_since=None)
    return replace(announced, empty_since=since)


def _finished_text(run: Run) -> str:
    if rules := run.makeflow_rules:
        return f"finished: {words.count(rules.complete, 'rule')} complete, {rules.failed:,} failed"
    succeeded, failed = words.number(run.tasks.succeeded), run.failed_for_good
    if run.sees_failures:
        counts = f"{succeeded} succeeded, {words.number(failed)} failed"
    else:
        counts = f"{succeeded} done, at least {failed:,} failed" if failed else f"{succeeded} done, failures unknown"
    return f"finished: {counts}, {run.cancelled:,} cancelled" if run.cancelled else f"finished: {counts}"
