"""The reports that a person reads: --once, --explain and --follow."""

from collections.abc import Iterator
from datetime import datetime

from wqtop import words
from wqtop.diagnosis import outcomes
from wqtop.diagnosis.explain import Explainer, worker_sizes
from wqtop.diagnosis.whole_run.account import account
from wqtop.model import Event, Finding, Snapshot, State, Status
from wqtop.report import grid, whole_run
from wqtop.report.batch import untied_lines
from wqtop.report.grid import Cell

_MANAGERS = ("STATE", "PROJECT", "OWNER", "WAITING", "RUNNING", "DONE", "WORKERS", "SOURCE", "WHY")
_CATEGORIES = ("CATEGORY", "STATE", "WAITING", "RUNNING", "DONE", "FAILED", "NEEDS")


def once(snapshot: Snapshot) -> Iterator[str]:
    managers, totals = snapshot.managers, snapshot.totals
    yield (
        f"{words.count(len(managers), 'manager')}, {totals.stuck:,} stuck, {totals.warning:,} warning; "
        f"waiting {words.number(totals.waiting)}, running {words.number(totals.running)}, "
        f"workers {words.number(totals.workers)}"
        f"{' (the end of a recording)' if snapshot.playback else ''}"
    )
    yield ""
    yield from grid.as_text(_MANAGERS, [_row(status, snapshot) for status in managers], separators=True)
    told = _run_to_tell(managers)
    for status in managers:
        if len(managers) == 1 or status.state >= State.PENDING or status.named or status is told:
            yield from _verdict(status)
        if status is told and status.log:
            yield from whole_run.text(account(status.log, status.alive))
    if len(managers) == 1 and told is None:
        yield from _categories(managers[0])
    yield from untied_lines(snapshot.untied_jobs)


def _run_to_tell(managers: tuple[Status, ...]) -> Status | None:
    """Where all are runs that are known by their logs alone, the first gets a whole account."""
    return managers[0] if all(status.source.is_rebuilt for status in managers) else None


def _categories(status: Status) -> Iterator[str]:
    if not status.categories:
        return
    rows: list[list[Cell]] = []
    for one in status.categories:
        tasks = (one.tasks.waiting, one.tasks.running, one.tasks.succeeded, outcomes.failed_in(one, status))
        rows.append([one.name, one.state.word, *tasks, one.asks])
    yield ""
    yield from grid.as_text(_CATEGORIES, rows, separators=True)


def _row(status: Status, snapshot: Snapshot) -> list[Cell]:
    tasks, manager = status.tasks, status.manager
    return [
        status.state.word,
        f"> {status.name}" if status.parent else status.name,
        manager.owner or "",
        tasks.waiting,
        tasks.running,
        tasks.succeeded,
        status.workers,
        f"{status.source} {words.age(snapshot.age(status))}",
        status.why,
    ]


def _verdict(status: Status) -> Iterator[str]:
    yield ""
    yield words.printable(f"{status.name} ({status.place}): {status.state.word}" if status.place else status.name)
    for finding in status.findings:
        yield from _finding(finding)
    yield from (f"  {words.printable(limit)}" for limit in status.limits)


def _finding(finding: Finding) -> Iterator[str]:
    yield f"  {finding.code}: {words.printable(finding.summary)}"
    if finding.advice:
        yield f"    {words.printable(finding.advice)}"
    if finding.command:
        yield f"      {finding.command}"


def explanation(snapshot: Snapshot) -> Iterator[str]:
    waiting = [status for status in snapshot.managers if status.fits and not status.ended]
    yield f"Tasks wait at {len(waiting):,} of {words.count(len(snapshot.managers), 'manager')}."
    for status in snapshot.managers if len(snapshot.managers) == 1 else waiting:
        yield from _verdict(status)
        yield ""
        for size, count in worker_sizes(status):
            yield f"  {words.count(count, 'worker')} of {size.spelled()}"
        for why in map(Explainer(status).explain, status.fits):
            yield f"  {why.title}"
            yield from (f"    {sentence}" for sentence in why.sentences())
            if why.worker_command:
                yield f"    A worker that would serve them:\n      {why.worker_command}"
                yield f"    {why.factory_hint}\n      {why.factory_command}"


def event(happened: Event) -> str:
    moment = datetime.fromtimestamp(happened.at).isoformat(" ", "seconds")
    fix = f" Try: {happened.command}" if happened.command else ""
    return words.printable(f"{moment} {happened.name} {happened.text}{fix}")
