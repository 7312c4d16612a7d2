"""Which of a run's own words belong to a task, a kind of failure or a finding."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from wqtop.model import Cause, Code, Finding, State
from wqtop.model.failures import Failures, Retries
from wqtop.model.flow import Place
from wqtop.model.log import RunLog
from wqtop.model.quotes import Quote, Speaker
from wqtop.run.run import Run

_MOST = 3  # as many as the detail pane shows
_LATELY_SECONDS = 600  # an older complaint is taken to be about something else
_MOMENT_SECONDS = 3  # between a debug line and the transaction that it explains
_SPEAKERS: dict[Place | None, tuple[Speaker, ...]] = {
    "application": (Speaker.THREAD, Speaker.EXIT, Speaker.TRACEBACK, Speaker.MANAGER, Speaker.APPLICATION),
    "workers": (Speaker.FACTORY, Speaker.WORKER, Speaker.MANAGER, Speaker.APPLICATION),
    "queue": (Speaker.LIBRARY, Speaker.MANAGER),
    "files": (Speaker.MANAGER, Speaker.WORKER),
    "tasks": (Speaker.LIBRARY, Speaker.MANAGER, Speaker.WORKER),
    "results": (Speaker.TASK, Speaker.LIBRARY, Speaker.MANAGER, Speaker.WORKER, Speaker.FACTORY, Speaker.APPLICATION),
    None: (),
}
"""Whose words can bear on a finding at each place, the nearest to its cause first."""
_OF_FAILED_TASKS = (Code.FAILING, Code.FEW_FAILURES, Code.BAD_WORKER)
_TASKS_OWN_DOING = (Cause.EXIT_CODE, Cause.EXCEPTION, Cause.COMMAND_TOO_LONG)
_BY_THE_COMMAND = (None, Cause.EXIT_CODE, Cause.OUTPUT_MISSING, Cause.TIME_LIMIT)
VAGUE_CAUSES = (None, Cause.EXIT_CODE, Cause.EXCEPTION, "exited", "died")
"""Those that say less than a quote does."""


def wanted(findings: Iterable[Finding]) -> set[Speaker]:
    """Whose words could bear on these findings."""
    return {speaker for finding in findings for speaker in _speakers(finding)}


def _speakers(finding: Finding) -> tuple[Speaker, ...]:
    """Those of its place, unless it is no sign of trouble, or is about one speaker's words."""
    if finding.code is Code.TRACEBACK:
        return (Speaker.THREAD, Speaker.TRACEBACK)
    if finding.code is Code.MANAGER_ERRORS:
        return (Speaker.MANAGER,)
    if finding.code is Code.RULES_LEFT or finding.cause == "input-not-produced":  # a failed task is to blame
        return _SPEAKERS["results"]
    if finding.code is Code.STALE:  # wherever the work stopped, the application's last words tell of its end
        return (Speaker.TASK,) if finding.state < State.PENDING else _SPEAKERS["application"]
    return _SPEAKERS[finding.place] if finding.state >= State.PENDING or finding.code in _OF_FAILED_TASKS else ()


def state_the_cause(run: Run, finding: Finding) -> bool:
    """Whether the finding's quotes say why. A command names no cause, and an application's lines may be chatter."""
    return any(quote.speaker not in (Speaker.COMMAND, Speaker.APPLICATION) for quote in of_finding(run, finding))


def of_task(run: Run, task: int) -> list[Quote]:
    """The task's own lines, also where others' lines were counted with them."""
    return [_as_said_by(task, quote) for quote in run.quotes if task in quote.tasks]


def _as_said_by(task: int, quote: Quote) -> Quote:
    own = next((own for own in reversed(quote.of_each) if own.task == task), None)
    if own is None:  # only in the demo
        return quote
    return replace(quote, text=own.text, count=1, file=own.file, offset=own.offset, lines=own.lines, tasks=(task,))


def command_of(run: Run, task: int) -> str | None:
    return run.log.commands[task].text if run.log and task in run.log.commands else None


def last_words(run: Run, task: int, failure: str | None) -> Quote | None:
    """A task's own words or else, by the key of its `failure` in the log, a line that all who failed so have said."""
    if own := of_task(run, task):
        return own[0]
    if run.log is None or failure not in run.log.failures:
        return None
    kind = run.log.failures[failure]
    shared = (one for one in of_kind(run, kind) if one.speaker is Speaker.TASK and one.count == kind.tasks)
    return next((replace(quote, lines=()) for quote in shared), None)


def is_said_by(quote: Quote, failure: str, log: RunLog) -> bool:
    """Whether the tasks that failed in this way said it: by the tasks where the log has them, or else by category."""
    if ways := {log.examples[task].failure for task in quote.tasks if task in log.examples} - {None}:
        return failure in ways
    return not _is_of_another_category(quote, (log.failures[failure].category,), log)


def _is_of_another_category(quote: Quote, categories: Collection[str], log: RunLog | None) -> bool:
    """A quote's category counts only if the log has one of that name."""
    return log is not None and quote.category in log.categories and quote.category not in categories


def of_kind(run: Run, kind: Failures | Retries) -> list[Quote]:
    """The quotes for one kind of failure or retry: the best first, and last the command of one such task."""
    code = Code.FAILING if isinstance(kind, Failures) else Code.RETRYING
    categories = (kind.category,) if kind.category else ()
    finding = Finding(code, State.WARNING, "", "", "", cause=kind.cause, place="results", categories=categories)
    return list(of_finding(run, finding))


def of_finding(run: Run, finding: Finding) -> tuple[Quote, ...]:
    """A finding's quotes: the best first, and its tasks' commands last. One that is no sign of trouble has none."""
    if finding.phase == "running" and (own := _last_lines(run, finding.task_ids)):
        return (*own, *_commands(run, finding.task_ids))
    if not (speakers := _speakers(finding)):
        return ()
    found = [quote for quote in run.quotes if quote.speaker in speakers and _belongs(quote, finding, run)]
    if Speaker.TASK not in speakers:  # a log may repeat what tasks have raised
        of_tasks = {quote.text for quote in run.quotes if quote.speaker is Speaker.TASK}
        found = [one for one in found if one.speaker in (Speaker.EXIT, Speaker.THREAD) or one.text not in of_tasks]
    nearer = speakers[:-1] if speakers == _SPEAKERS["application"] else (Speaker.TASK,)
    if any(quote.speaker in nearer for quote in found) or finding.cause is Cause.INPUT_MISSING:
        # The application's other lines would only repeat them, or stumble over a task that never ran.
        found = [quote for quote in found if quote.speaker is not Speaker.APPLICATION]
    if finding.cause == "input-not-produced":
        found = [quote for task in finding.task_ids for quote in of_task(run, task)]
    found.sort(key=lambda quote: speakers.index(quote.speaker))
    return (*_best(found), *_commands(run, finding.task_ids or _last_failed(run, finding)))


def _best(quotes: Iterable[Quote]) -> tuple[Quote, ...]:
    """The first few, each text once: two files may hold the same."""
    different: dict[str, Quote] = {}
    for quote in quotes:
        different.setdefault(quote.text, quote)
    return tuple(different.values())[:_MOST]


def _belongs(quote: Quote, finding: Finding, run: Run) -> bool:
    """Whether a quote bears on the finding: a task's by its category and host, and the manager's by its time."""
    if quote.speaker is Speaker.TASK:
        is_of_others = bool(finding.categories) and _is_of_another_category(quote, finding.categories, run.log)
        is_elsewhere = bool(finding.hosts and quote.hosts) and set(quote.hosts).isdisjoint(finding.hosts)
        is_told_elsewhere = finding.code is Code.RETRYING or (finding.code is Code.STALE and run.failed is not None)
        return not (is_of_others or is_elsewhere or is_told_elsewhere)
    if quote.speaker is Speaker.APPLICATION:  # it may be chatter, so it is quoted only where nothing else explains
        return finding.state is not State.PENDING and finding.code not in (Code.STALE, Code.TOO_BIG)
    if finding.cause in _TASKS_OWN_DOING:
        return False
    if quote.speaker is not Speaker.MANAGER or quote.at is None or run.log is None:
        return True
    if finding.code in _OF_FAILED_TASKS:
        return any(
            one.first - _MOMENT_SECONDS <= quote.at <= one.last + _MOMENT_SECONDS for one in run.log.failures.values()
        )
    if finding.code is Code.STALE:  # what it has said before did not end it
        return quote.count == 1 and quote.at >= run.clock - _MOMENT_SECONDS
    return quote.at >= run.clock - _LATELY_SECONDS


def _last_failed(run: Run, finding: Finding) -> tuple[int, ...]:
    """The latest task that failed as the finding says, where its command may be to blame."""
    if run.log is None or finding.code not in _OF_FAILED_TASKS or finding.cause not in _BY_THE_COMMAND:
        return ()
    alike = [
        (last.end or 0, task.id)
        for task in run.log.examples.values()
        if task.failure and task.id in run.log.commands and (last := task.attempts[-1]).cause is finding.cause
        if (not finding.categories or task.category in finding.categories)
        if (not finding.hosts or last.host in finding.hosts)
    ]
    return (max(alike)[1],) if alike else ()


def _last_lines(run: Run, tasks: Collection[int]) -> list[Quote]:
    """The last line of each of these running tasks, and once for those that agree."""
    by_text: dict[str, Quote] = {}
    for view in run.views.tasks:
        if view.task in tasks and view.task is not None and view.lines:
            quote = by_text.get(view.lines[-1]) or Quote(view.lines[-1], 0, view.outputs[0], lines=view.lines)
            by_text[quote.text] = replace(quote, count=quote.count + 1, tasks=(*quote.tasks, view.task))
    return list(by_text.values())[:_MOST]


def _commands(run: Run, tasks: Collection[int]) -> list[Quote]:
    by_text: dict[str, Quote] = {}
    for quote in (run.log.commands[task] for task in tasks if run.log and task in run.log.commands):
        same = by_text.get(quote.text)
        by_text[quote.text] = replace(same, count=same.count + 1, tasks=same.tasks + quote.tasks) if same else quote
    return list(by_text.values())[:_MOST]
