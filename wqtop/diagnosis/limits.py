"""What the evidence on a run lacks, and why."""

from collections.abc import Iterator

from wqtop import words
from wqtop.advice import applications
from wqtop.diagnosis.tasks.look import limits_of_looks
from wqtop.model import Source
from wqtop.model.local import LocalManager
from wqtop.model.log import RunLog
from wqtop.run.run import Run

_TROUBLES = {
    "password": "It wants a password",
    "refused": "It refuses our connection",
    "unreachable": "It cannot be reached from here",
}
_WHOSE = {Source.LIVE: "its last", Source.CATALOG: "the catalog's", Source.FILE: "a file's", Source.LOG: "its log's"}


def of_evidence(run: Run) -> tuple[str, ...]:
    limits = list(of_log(run.log))
    if run.process and not run.ending:
        limits += _of_process(run.process, run)
    if not run.ending:
        limits += (*_of_asking(run), *limits_of_looks(run))
    if run.batch.unread:
        limits.append(f"{words.count(run.batch.unread, 'batch job')} not read yet.")
    if run.manager.garbled:
        limits.append(f"Unreadable in its record: {words.listing(run.manager.garbled)}.")
    return tuple(limits)


def of_pacing(run: Run) -> tuple[str, ...]:
    """How seldom it is asked."""
    periods = (("Asked", run.observed.figures.period), ("Its lists are read", run.lists.period))
    return tuple(
        f"{what} only every {words.duration(period)}, to keep the cost of watching low."
        for what, period in periods
        if period and not run.ending
    )


def of_log(log: RunLog | None) -> Iterator[str]:
    if log is None:
        return
    if log.progress is not None:
        yield f"Only {'the newest' if log.newest_only else 'a'} part of the log has been read so far."
    if log.start_missing:
        yield "The log lacks its start, so the counts are too low."
    if log.unseen_results:
        results = words.count(log.unseen_results, "result")
        yield f"{results} not checked for exceptions. To check all, start it as wqtop --run COMMAND."
    if log.skipped:
        yield f"{words.count(log.skipped, 'line')} of the log could not be read."
    if log.clock_steps:
        yield f"The clock stepped back {words.count(log.clock_steps, 'time')}, so later times are shifted."
    yield from map(words.printable, log.faults)


def _of_process(process: LocalManager, run: Run) -> Iterator[str]:
    if process.port is None:
        ports = " or ".join(map(str, process.ports[:4])) or "a port"
        yield f"It is not asked, as nothing shows that {ports} is a manager's. If it is, name it: wqtop PORT"
    is_work_queue_script = process.engine == "wq" and process.application is None and not process.is_foreman
    if process.launch and process.launch.is_through_wqtop:
        would_have_read_them = run.knows_exit_codes or not process.transactions_log
        if would_have_read_them and run.tasks.unfinished and not run.inside:
            yield "wqtop --run has left no notes: it needs 1 GB free beside the logs."
    elif is_work_queue_script and process.transactions_log is None:
        cure = "give it a transactions log."
        if applications.rerun_would_help(run):
            cure = f"start it so: {words.advised(applications.rerun_command(run) or 'wqtop --run COMMAND')}"
        yield f"It writes no log, so exit codes and causes are hidden. To see them, {cure}"


def _of_asking(run: Run) -> Iterator[str]:
    if run.observed.answer and run.observed.answer.manager.is_counted:
        yield (
            "Its summary is not asked for, as that can crash Work Queue after 7.17.1. Without a log, "
            "failed tasks and lost workers may go unseen."
        )
    if run.trouble and run.observed.heard is not None:
        why = _TROUBLES.get(run.trouble.cause) or f"Asked directly: {run.trouble.message}"
        yield f"{why}, so these are {_WHOSE[run.source]} figures."
    if run.lists.task_cost is not None and run.lists.groups is None:
        yield (
            f"Judged without the task list, which would stall the manager for about {run.lists.task_cost:.1f} s "
            "(T or --all-tasks fetches it)."
        )
    yield from (f"Its {fault}." for fault in run.lists.faults)
