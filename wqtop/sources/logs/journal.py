"""Makeflow's journal. Only it knows of the rules that never became tasks."""

import re
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.failures import Rules
from wqtop.model.log import RunLog
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import lines
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.runs import JOURNAL_SUFFIX, LogFiles, entries
from wqtop.sources.logs.transactions import Transactions

_SECONDS_APART = 2
_WORKFLOW_END = re.compile(rb"# (?:COMPLETED|FAILED|ABORTED) (\d{16})")
_STATE_CHANGE = re.compile(rb"(\d{16}) \d+ \d+ -?\d+((?: \d{1,12}){6})")
"""The time, a rule, its state and its job; then how many wait, run, are complete, failed, aborted, and in all."""


class Journal:
    """Reads the journal that belongs to a transactions log."""

    def __init__(self, files: LogFiles) -> None:
        self._files = files
        self._rules: Rules | None = None

    def read(self, run: Transactions) -> Rules | None:
        """How far the workflow has got. None if the run is not Makeflow's, or its journal cannot be read."""
        is_makeflow = "makeflow" in (self._files.application, run.tasks.notes.application)
        self._rules = self._rules_since(run.first) if is_makeflow and run.first is not None else None
        return self._rules

    def add_to(self, log: RunLog, *, is_live: bool) -> RunLog:
        if self._rules and (is_live or self._rules.at <= (log.last or 0) + _SECONDS_APART):
            return replace(log, rules=self._rules)
        return log

    @cached_property
    def path(self) -> Path | None:
        """Makeflow's journal. None if a folder has several, and the log's name does not tell which is this run's."""
        transactions = self._files.transactions
        workflow, is_named_after_it, _ = transactions.name.partition(".wqlog.tr")
        if is_named_after_it:
            return transactions.with_name(workflow + JOURNAL_SUFFIX)
        for folder in transactions.absolute().parents:
            if folder.name == "vine-run-info":
                journals = [path for path in entries(folder.parent) if path.suffix == JOURNAL_SUFFIX]
                return journals[0] if len(journals) == 1 else None
        return None

    def _rules_since(self, began: int) -> Rules | None:
        """How far the workflow that `began` then has got. Only the journal knows of rules that never became tasks."""
        try:
            tail = lines.tail(self.path, self._files.allow_other_owners) if self.path else []
        except SourceError:
            return None
        rules = None
        for line in tail:
            if (end := _WORKFLOW_END.match(line)) and int(end[1]) >= began:
                break
            if (change := _STATE_CHANGE.match(line)) and int(change[1]) >= began:
                waiting, running, complete, failed, aborted, total = map(int, change[2].split())
                if waiting + running + complete + failed + aborted == total:  # or else the line is cut
                    rules = Rules(int(change[1]) / SECOND, running, complete, failed, total)
        return rules
