"""The line that follows a run's work through the places, and puts brackets round the one where it has stopped.

app 101 → waiting 218 → [running 4, none ended for 12m] → done 164, failed 0
"""

from collections.abc import Callable

from wqtop import words
from wqtop.diagnosis.flow import patience
from wqtop.ledger.snapshot import Status
from wqtop.model import Source, State
from wqtop.model.flow import Place, Stage
from wqtop.ui.spans import Line, first_that_fits, joined, plain, text_of

_Number = Callable[[float | None], str]

_LABELS: dict[Place, str] = {
    "application": "app",
    "workers": "waiting",
    "queue": "to send",
    "files": "in transfer",
    "tasks": "running",
}
_STANDSTILLS: dict[Place, str] = {
    "application": "no progress",
    "workers": "none sent",
    "queue": "none sent",
    "files": "none arrived",
    "tasks": "none ended",
    "results": "none ended",
}


def flow_line(status: Status, width: int) -> Line:
    """In a narrow pane it first loses words, and then digits."""
    stages = () if status.ended else _merged(status.flow)
    ways = ((words.number, False), (words.number, True), (_rounded, True))
    return first_that_fits((_line(status, stages, number, is_terse) for number, is_terse in ways), width)


def _merged(flow: tuple[Stage, ...]) -> tuple[Stage, ...]:
    """Tasks pass through the queue all the time, so they count as waiting unless they have stopped there."""
    application, workers, queue, *rest = flow
    if queue.stopped:
        return (application, workers, queue, *rest) if workers.amount else (application, queue, *rest)
    return application, Stage("workers", workers.amount + queue.amount, workers.quiet, workers.stopped), *rest


def _line(status: Status, stages: tuple[Stage, ...], number: _Number, is_terse: bool) -> Line:
    if status.ended:
        left = [_figure("left", number(status.tasks.unfinished))] if status.tasks.unfinished else []
        return joined([*left, _results(status, number, is_terse)], " → ")
    unknown = {"workers": status.tasks.waiting is None, "tasks": status.tasks.running is None}
    parts = []
    for stage in stages:
        if stage.place == "results":
            part = _results(status, number, is_terse)
        elif stage.place in ("application", "files") and not stage.amount:
            part = plain(_LABELS[stage.place]) if stage.stopped else ()
        else:
            part = _figure(_LABELS[stage.place], number(None if unknown.get(stage.place) else stage.amount))
        parts.append(_marked(part, stage, status, is_terse) if stage.stopped else part)
    return joined(parts, " → ")


def _marked(part: Line, stage: Stage, status: Status, is_terse: bool) -> Line:
    """The place where work has stopped: for how long, or how many of its tasks if the others still move."""
    finding = next(one for one in status.findings if one.place == stage.place and one.state >= State.PENDING)
    text = text_of(part)
    if stage.place == "workers" and stage.amount and not is_terse:
        text = f"{stage.amount:,} waiting for workers"
    if stage.quiet is not None and stage.quiet >= patience(status.run):
        since = words.age(stage.quiet)
        text += f" for {since}" if is_terse else f", {_STANDSTILLS[stage.place]} for {since}"
    elif finding.state is State.STUCK and stage.place != "results" and 0 < (finding.tasks or 0) < stage.amount:
        text += f", {finding.tasks:,} stuck"
    return plain(f"[{text}]", finding.state.word)


def _results(status: Status, number: _Number, is_terse: bool) -> Line:
    run = status.run
    if run.failed is None:
        failed = plain(f"failed {words.UNSEEN}" if is_terse else "failures unknown", "dim")
    elif run.failed:
        is_beside_live_figures = run.log and run.source is not Source.LOG and not is_terse
        failed = plain(f"failed {number(run.failed)}{' (log)' if is_beside_live_figures else ''}", "warning")
    else:
        failed = _figure("failed", "0")
    return joined([_figure("done", number(status.tasks.succeeded)), failed], ", ")


def _figure(label: str, amount: str) -> Line:
    return (f"{label} ", "dim"), (amount, "strong")


def _rounded(amount: float | None) -> str:
    """A count, rounded if it is long.

    >>> _rounded(999), _rounded(16_400)
    ('999', '16.4k')
    """
    return words.metric(amount) if amount and amount >= 1000 else words.number(amount)
