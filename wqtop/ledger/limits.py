"""Sentences on what the evidence lacks, and why."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.whole_run.sections import caveats
from wqtop.ledger.observations import Observations
from wqtop.model import Source, Trouble
from wqtop.model.local import LocalManager

_CONTACT = {
    "password": "It wants a password",
    "refused": "It refuses our connection",
    "unreachable": "It cannot be reached from here",
}
_WHOSE = {Source.LIVE: "its last", Source.CATALOG: "the catalog's", Source.FILE: "a file's", Source.LOG: "its log's"}


def of_evidence(observed: Observations, *, ended: bool) -> Iterator[str]:
    if observed.log:
        yield from caveats(observed.log)
    if observed.process and not ended:
        yield from _of_process(observed.process)
    if not ended:
        yield from _of_wire(observed)
    if observed.batch.unread:
        yield f"Not looked into yet: {words.count(observed.batch.unread, 'batch job')}."
    if observed.manager.garbled:
        yield f"Unreadable in its record: {words.listing(observed.manager.garbled)}."


def of_polling(observed: Observations) -> Iterator[str]:
    for what, period in (("Asked", observed.figures.period), ("Its lists are read", observed.lists.period)):
        if period:
            yield f"{what} only every {words.duration(period)}, to keep the cost of watching low."


def _of_wire(observed: Observations) -> Iterator[str]:
    lists = observed.lists
    if observed.trouble and observed.heard is not None:
        yield _whose_figures(observed.source, observed.trouble)
    if lists.task_cost is not None and lists.groups is None:
        yield (
            f"Judged without the task list, which would stall the manager for about {lists.task_cost:.1f} s "
            "(T or --all-tasks fetches it)."
        )
    yield from (f"Its {fault}." for fault in lists.faults)


def _whose_figures(source: Source, trouble: Trouble) -> str:
    why = _CONTACT.get(trouble.cause) or f"Asked directly: {trouble.message}"
    return f"{why}, so these are {_WHOSE[source]} figures."


def _of_process(process: LocalManager) -> Iterator[str]:
    if process.port is None:
        ports = " or ".join(map(str, process.ports[:4])) or "a port"
        yield f"It is not asked, because it may listen on {ports}. Name the manager's: wqtop PORT"
    is_work_queue_script = process.engine == "wq" and process.application is None and not process.is_foreman
    if is_work_queue_script and process.transactions_log is None:
        yield (
            "It writes no log, so exit codes and causes are hidden. "
            'To see them: WorkQueue(..., transactions_log="transactions", debug_log="debug")'
        )
