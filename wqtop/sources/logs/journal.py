"""Makeflow's journal. Only it knows of the rules that never became tasks. Times are in microseconds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.failures import Rules
from wqtop.model.lists import TaskGroup
from wqtop.model.log import UNKNOWN_CATEGORY, Counts, LoggedCategory, RunLog, Standstill
from wqtop.model.resources import Resources
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.runs import LogFiles, journals_in
from wqtop.sources.logs.transactions import TICK, Transactions

_SECONDS_APART = 2
_HEAD_START = 10 * SECOND
"""Makeflow submits its first rules before it opens Work Queue's log."""
_SEARCHES = 3
_LINE = re.compile(
    rb"^(?:# (?P<event>STARTED|COMPLETED|FAILED|ABORTED) (?P<time>\d{16})"
    rb"|(?P<changed>\d{16}) (?P<rule>\d{1,12}) (?P<state>[1-9]) -?\d+(?P<counts>(?: \d{1,12}){6}))",
    re.MULTILINE,
)
"""The counts are of the rules that wait, run, are complete, have failed and were aborted, and of all.

A rule that is reset to state 0 is passed over, since a Makeflow that resumes does that before it writes STARTED.
"""
_COMPLETE, _FAILED = b"2", b"3"


class _Workflow:
    """The part of a journal that goes with a log which `began` then. Without a log, it is the last run's part."""

    def __init__(self, path: Path, began: int | None) -> None:
        self.path, self.began = path, began
        self._offset = 0
        self._begin_again()

    def _begin_again(self) -> None:
        self.first: int | None = None
        self.rules: Rules | None = None
        self.is_over = False
        self.submitted_early = 0
        """The rules that were submitted before the log began, and so never wait in it."""
        self._failing: set[bytes] = set()

    def read(self, allow_other_owners: bool) -> None:
        with suppress(SourceError), LogFile(self.path, allow_other_owners) as file:
            file.seek(self._offset)
            while not (self.is_over and self.began) and (block := file.block()) is not None:
                for line in _LINE.finditer(block):
                    self._read_line(line, int(line["time"] or line["changed"]))
            self._offset = file.offset

    def _read_line(self, line: re.Match[bytes], at: int) -> None:
        if self.began and (self.is_over or at < self.began - _HEAD_START):
            return
        is_before_the_log = self.began is None or at < self.began + TICK
        if line["event"] == b"STARTED" and (is_before_the_log or self.first is None):
            self._begin_again()
            self.first = at
        elif line["event"] and self.began and is_before_the_log:
            self._begin_again()
        elif line["event"]:
            self.is_over = True
            self.rules = self.rules and replace(self.rules, aborted=line["event"] == b"ABORTED")
        else:
            self.first = self.first or at
            self._change_state(line, at, is_before_the_log)

    def _change_state(self, line: re.Match[bytes], at: int, is_before_the_log: bool) -> None:
        waiting, running, complete, failed, aborted, total = map(int, line["counts"].split())
        if waiting + running + complete + failed + aborted != total:  # the line is cut
            return
        if line["state"] == _FAILED:
            self._failing.add(line["rule"])
        elif line["state"] == _COMPLETE:
            self._failing.discard(line["rule"])
        self.rules = Rules(at / SECOND, running, complete, failed, total, len(self._failing))
        if is_before_the_log:
            self.submitted_early = running


class Journal:
    """Finds and follows the journal that belongs to a transactions log, or that was opened in place of one."""

    def __init__(self, files: LogFiles) -> None:
        self._files = files
        self._workflow = _Workflow(files.transactions, None) if files.is_journal else None
        self._searches = 0

    @property
    def path(self) -> Path | None:
        return self._workflow.path if self._workflow else None

    def read(self, run: Transactions) -> Rules | None:
        """How far the workflow has got. None if the run is not Makeflow's, or its journal cannot be read."""
        if self._workflow and self._workflow.began != run.first:
            self._workflow, self._searches = None, 0
        if self._workflow is None and run.first and self._searches < _SEARCHES:
            self._searches += 1
            found = list(self._that_begin_with(run, run.first))
            self._workflow = found[0] if len(found) == 1 else None
        if self._workflow is None:
            return None
        self._workflow.read(self._files.allow_other_owners)
        return self._workflow.rules

    def add_to(self, log: RunLog, *, is_live: bool) -> RunLog:
        workflow = self._workflow
        if workflow is None or (rules := workflow.rules) is None:
            return log
        if self._files.is_journal:
            tasks = Counts(running=rules.running, succeeded=rules.complete, failed=rules.failed)
            caveat = "Only Makeflow's journal was found. It shows no workers, and no causes of failures."
            log = replace(log, started=(workflow.first or 0) / SECOND, last=rules.at, exited=workflow.is_over)
            return replace(log, tasks=tasks, rules=rules, skipped=0, faults=(caveat,))
        if not is_live and rules.at > (log.last or 0) + _SECONDS_APART:
            return log
        log = replace(log, rules=rules, application="makeflow")
        lacks_tasks = log.engine == "wq" and workflow.submitted_early
        return _with_early_rules(log, rules, workflow.submitted_early) if lacks_tasks else log

    def _that_begin_with(self, run: Transactions, began: int) -> Iterator[_Workflow]:
        """The workflows that started when the log did. Flags can give the journal and the log any names."""
        path, allow_other_owners = self._files.transactions.absolute(), self._files.allow_other_owners
        folder = next((one.parent for one in path.parents if one.name == "vine-run-info"), path.parent)
        if "makeflow" not in (self._files.application, run.tasks.notes.application) and path.suffix != ".tr":
            return
        journals = journals_in(folder, allow_other_owners)
        for journal in [one for one in journals if one.stem == path.name.removesuffix(".wqlog.tr")] or journals:
            workflow = _Workflow(journal, began)
            workflow.read(allow_other_owners)
            if workflow.first and workflow.first <= max(run.now, began + _HEAD_START):
                yield workflow


def _with_early_rules(log: RunLog, rules: Rules, submitted: int) -> RunLog:
    """The log with the tasks that Makeflow submitted before it began. They waited, where it shows no tasks."""
    first_join = min((worker.joined or 0 for worker in log.workers.values()), default=log.last or 0)
    log = log.with_reason(Standstill.NO_WORKERS, instead_of=Standstill.NO_TASKS, until=first_join)
    category = log.categories.get(UNKNOWN_CATEGORY, LoggedCategory(UNKNOWN_CATEGORY))
    unsent = min(submitted - category.dispatched, rules.running - log.tasks.left)
    if unsent <= 0:
        return log
    group = TaskGroup(UNKNOWN_CATEGORY, "waiting", Resources(), unsent, oldest=log.started, newest=log.started)
    category = replace(category, tasks=replace(category.tasks, waiting=category.tasks.waiting + unsent))
    tasks = replace(log.tasks, waiting=log.tasks.waiting + unsent)
    return replace(log, tasks=tasks, categories=log.categories | {category.name: category}, groups=(*log.groups, group))
