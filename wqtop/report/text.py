"""The reports that a person reads: --once, --explain and --follow."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from wqtop import words
from wqtop.explain.account import Account, account, sections
from wqtop.explain.standing import category_name, finished_well, how_long_it_took, state_word, when_it_began
from wqtop.explain.untied import looks_for
from wqtop.explain.waiting import Explainer, Explanation, worker_sizes
from wqtop.ledger.snapshot import Event, Snapshot, Status
from wqtop.model import Source, State, TaskCounts
from wqtop.model.batch import SYSTEM_NAMES, Job
from wqtop.model.quotes import Quote
from wqtop.report.tables import Cell, as_text

_Row = dict[str, Cell]
_MANAGERS = ("STATE", "PROJECT", "OWNER", "WAITING", "RUNNING", "DONE", "WORKERS", "SOURCE", "WHY", "FAILED", "LEFT")
"""The order is public: a new column goes last."""
_CATEGORIES = ("CATEGORY", "STATE", "WAITING", "RUNNING", "DONE", "FAILED", "NEEDS", "LEFT")
_FINISHED_RUNS = ("STATE", "PROJECT", "DONE", "FAILED", "LEFT", "SOURCE", "WHY", "STARTED", "TOOK")


def once(snapshot: Snapshot) -> Iterator[str]:
    managers = snapshot.managers
    yield _first_line(snapshot)
    # Where all are runs that are known by their logs alone, the first gets a whole account.
    told = managers[0] if all(status.run.source is Source.LOG for status in managers) else None
    are_finished_runs = told is not None and all(status.ended for status in managers)
    columns = _FINISHED_RUNS if are_finished_runs else _MANAGERS
    yield from _table(columns, [_row(status, snapshot) for status in managers], managers)
    for status in managers:
        if len(managers) == 1 or status.state >= State.PENDING or status.run.named or status is told:
            yield from _verdict(status)
        if status is told and (its_account := account(status.run)):
            yield from whole_run(its_account)
    if told:
        yield from _other_runs(told, managers[1:])
    elif len(managers) == 1:
        yield from _categories(managers[0])
    yield from untied_lines(snapshot.untied_jobs, [status.run.manager.project for status in managers])


def _first_line(snapshot: Snapshot) -> str:
    managers, totals = snapshot.managers, snapshot.totals
    states = f"{words.count(len(managers), 'manager')}, {totals.stuck:,} stuck, {totals.warning:,} warning"
    pending = Counter(state_word(status) for status in managers if status.state is State.PENDING)
    states += "".join(f", {count:,} {word}" for word, count in sorted(pending.items()))
    figures = {}
    if not all(status.ended for status in managers):
        figures = {"waiting": totals.waiting, "running": totals.running, "workers": totals.workers}
    if totals.left is not None:
        figures["left"] = totals.left
    sums = ", ".join(f"{name} {words.number(amount)}" for name, amount in figures.items())
    return f"{states}; {sums}{' (the end of a recording)' if snapshot.playback else ''}"


def whole_run(account: Account) -> Iterator[str]:
    """The account of a run that has a log."""
    log = account.log
    began = f", from {datetime.fromtimestamp(log.started).isoformat(' ', 'seconds')}" if log.started else ""
    yield words.printable(f"  Log: {log.path}{began}")
    for section in sections(account):
        yield ""
        yield section.title
        yield from (f"  {line}" for line in section.lines)
        if section.header:
            yield from (f"  {line}" for line in as_text(section.header, section.rows, separators=True))


def untied_lines(untied: Sequence[Job], projects: Sequence[str | None] = ()) -> Iterator[str]:
    """The worker jobs that fit no manager or several, by what they look for."""
    alike: dict[object, list[Job]] = {}
    for job in untied:
        alike.setdefault((job.system, job.state, job.destination), []).append(job)
    if alike:
        yield from ("", "Worker jobs that match none of these managers, or several:")
    for jobs in sorted(alike.values(), key=len, reverse=True)[:5]:
        workers = words.count(sum(job.count for job in jobs), "worker")
        yield f"  {workers} {jobs[0].state} in {SYSTEM_NAMES[jobs[0].system]}. {looks_for(jobs[0], projects)}"


def _other_runs(told: Status, others: Sequence[Status]) -> Iterator[str]:
    if not others or told.run.log is None:
        return
    yield ""
    yield f"The details above are of {words.name(told.name)}. The screen and --json have those of every run."
    if path := next(
        (one.run.log.path for one in others if one.run.log and one.run.log.path != told.run.log.path), None
    ):
        named = path if path.startswith("/") else f"./{path}"
        yield words.printable(f"Or name another run's folder or log: wqtop {words.pastable(shlex.quote(named))} --once")


def _table(columns: Sequence[str], rows: Sequence[_Row], managers: Sequence[Status]) -> Iterator[str]:
    """The rows in these columns. LEFT is there only if a manager has ended."""
    has_left = any(status.ended for status in managers)
    header = [title for title in columns if has_left or title != "LEFT"]
    yield ""
    yield from as_text(header, [[row[title] for title in header] for row in rows], separators=True)


def _counts(tasks: TaskCounts, failed: int | None, *, ended: bool) -> _Row:
    """The columns of tasks. Once a manager has ended, its tasks no longer wait: they are left."""
    return {
        "WAITING": 0 if ended else tasks.waiting,
        "RUNNING": 0 if ended else tasks.running,
        "DONE": tasks.succeeded,
        "FAILED": words.UNSEEN if failed is None else failed,
        "LEFT": tasks.unfinished if ended else 0,
    }


def _categories(status: Status) -> Iterator[str]:
    rows: list[_Row] = []
    for one in status.categories:
        counts = _counts(one.tasks, status.run.failed_in(one.name, one.tasks), ended=status.ended)
        rows.append({"CATEGORY": category_name(one), "STATE": one.state.word, **counts, "NEEDS": one.asks})
    if rows:
        yield from _table(_CATEGORIES, rows, [status])


def _row(status: Status, snapshot: Snapshot) -> _Row:
    return {
        "STATE": status.state.word,
        "PROJECT": f"> {status.name}" if status.parent else status.name,
        "OWNER": status.run.manager.owner or "",
        **_counts(status.tasks, status.run.failed, ended=status.ended),
        "WORKERS": status.workers,
        "SOURCE": f"{status.run.source} {words.age(snapshot.age(status))}",
        "WHY": "finished" if finished_well(status) else status.why,
        "STARTED": when_it_began(status),
        "TOOK": how_long_it_took(status),
    }


def _verdict(status: Status) -> Iterator[str]:
    yield ""
    yield words.printable(f"{status.name} ({status.place}): {state_word(status)}" if status.place else status.name)
    for finding in status.findings:
        if finding is status.end and (finished := finished_well(status)):
            yield f"  {finished}"
            continue
        yield f"  {'ended' if finding is status.end else finding.code}: {words.printable(finding.summary)}"
        yield from (f"    {_quote_line(quote)}" for quote in finding.quotes)
        if finding.advice:
            yield f"    {words.printable(finding.advice)}"
        if finding.command:
            yield f"      {words.advised(finding.command)}"
    yield from (f"  {words.printable(limit)}" for limit in status.limits)


def _quote_line(quote: Quote) -> str:
    """With a path that can be opened from here, since a report has no key for that."""
    file = quote.readable_file
    with suppress(OSError, ValueError):  # it lies elsewhere, or the working folder is gone
        file = f"./{Path(file).relative_to(Path.cwd())}"
    return words.printable(f"{quote.lead} {quote.text}  {file}".rstrip())


def explanation(snapshot: Snapshot) -> Iterator[str]:
    managers = snapshot.managers
    with_tasks = [status for status in managers if status.run.waiting]
    ended = sum(status.ended for status in with_tasks)
    left = f" Tasks were left waiting at {ended:,} that ended." if ended else ""
    yield f"Tasks wait at {len(with_tasks) - ended:,} of {words.count(len(managers), 'manager')}.{left}"
    for status in managers:
        if len(managers) > 1 and not (status.run.waiting or status.run.failed or status.state >= State.PENDING):
            continue
        yield from _verdict(status)
        yield from _against_workers(status)
    # The first run that was opened as a log gets its account, as with --once.
    if managers and managers[0].run.source is Source.LOG and (told := account(managers[0].run)):
        yield from ("", words.name(managers[0].name), *whole_run(told))


def _against_workers(status: Status) -> Iterator[str]:
    """Its workers by size, and why each group waits. Groups that the same commands would serve stand together."""
    yield ""
    if status.ended and (status.run.waiting or status.run.lists.workers):
        yield "  When it ended:"
    for size, count in worker_sizes(status.run):
        yield f"  {words.count(count, 'worker')} of {size.spelled()}"
    by_commands: dict[tuple[str | None, str | None], list[Explanation]] = {}
    for why in map(Explainer(status).explain, status.run.waiting):
        by_commands.setdefault((why.worker_command, why.factory_command), []).append(why)
    for alike in by_commands.values():
        for why in alike:
            yield f"  {why.title}"
            yield from (f"    {sentence}" for sentence in why.sentences())
        yield from _commands(alike, status)


def _commands(alike: Sequence[Explanation], status: Status) -> Iterator[str]:
    why = alike[0]
    if why.worker_command is None:
        return
    them = "them" if len(alike) == 1 else f"these {len(alike):,} groups"
    if any(finding.command == why.worker_command for finding in status.findings):
        yield f"    The worker above would fit {them}."
    else:
        yield f"    A worker that would fit {them}:\n      {words.advised(why.worker_command)}"
    yield f"    {why.factory_hint}"
    if why.factory_command:
        yield f"      {words.advised(why.factory_command)}"


def event(happened: Event) -> str:
    moment = datetime.fromtimestamp(happened.at).isoformat(" ", "seconds")
    fix = f" Try: {words.advised(happened.command)}" if happened.command else ""
    return words.printable(f"{moment} {happened.name} {happened.said}{fix}")
