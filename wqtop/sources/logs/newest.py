"""Which of the runs in a folder still count: a rerun supersedes the runs of its application that ended before it."""

import re
from collections.abc import Sequence
from contextlib import suppress

from wqtop.sources.failure import SourceError
from wqtop.sources.logs import fields, lines
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.runs import FoundRun, LogFiles
from wqtop.sources.processes import proc

_WORKFLOW = re.compile(rb"batch: set logfile to `(.+)\.vine\.log'")


def newest(runs: Sequence[FoundRun]) -> list[FoundRun]:
    """The runs that nothing supersedes. Those that ran side by side all count."""
    applications = [_application(run.files) for run in runs]
    last_start: dict[object, float] = {}
    for application, run in zip(applications, runs, strict=True):
        last_start[application] = max(last_start.get(application, 0), run.started or 0)
    return [run for its, run in zip(applications, runs, strict=True) if not _had_ended(run, last_start[its])]


def _application(files: LogFiles) -> object:
    """What the runs of one application share. No log names a script, so all of one folder are taken for the same."""
    log = files.transactions.resolve()
    has_own_folder = log.parent.name == "vine-logs"
    folder = log.parents[2] if has_own_folder and len(log.parents) > 2 else log.parent
    if files.application_log:
        folder = files.application_log.resolve().parents[1]
    elif folder.parent.name == "wqtop-run-info":
        folder = folder.parent
    workflow: object = log.name if files.application == "makeflow" else None
    if has_own_folder and files.debug:
        with suppress(SourceError):
            workflow = tuple(_WORKFLOW.findall(lines.head(files.debug, files.allow_other_owners)))
    return folder, workflow or None


def _had_ended(run: FoundRun, moment: float) -> bool:
    """Whether it began and wrote its last line before that moment, and its manager does not still hold the log."""
    if run.started is None or run.started >= moment:
        return False
    if run.span.end:
        return True
    with suppress(SourceError, OSError):
        path = run.files.transactions
        if last := fields.LINE.findall(b"\n".join(lines.tail(path, run.files.allow_other_owners))):
            stamp, pid = map(int, last[-1])
            return stamp / SECOND < moment and not proc.Process(proc.PROC, pid).writes(path.stat())
    return False
