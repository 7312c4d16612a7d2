"""Makeflow's own journal, which alone knows of the rules that never became tasks."""

import re
from pathlib import Path

from wqtop.model.log import Rules
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.files import entries, last_lines
from wqtop.sources.logs.transactions import Transactions

SUFFIX = ".makeflowlog"
_LATE_SECONDS = 2
_END = re.compile(rb"# (?:COMPLETED|FAILED|ABORTED) (\d{16})")
_STATE_CHANGE = re.compile(rb"(\d{16}) \d+ \d+ -?\d+((?: \d{1,12}){6})")
"""The time, a rule, its state and its job; then how many wait, run, are complete, failed, aborted, and in all."""


def journal_of(transactions: Path) -> Path | None:
    """None if a folder has several journals, and the log's name does not tell which is this run's."""
    workflow, is_named_after_it, _ = transactions.name.partition(".wqlog.tr")
    if is_named_after_it:
        return transactions.with_name(workflow + SUFFIX)
    for folder in transactions.absolute().parents:
        if folder.name == "vine-run-info":
            journals = [path for path in entries(folder.parent) if path.suffix == SUFFIX]
            return journals[0] if len(journals) == 1 else None
    return None


def rules_of(run: Transactions, journal: Path, anyones: bool, is_the_latest: bool) -> Rules | None:
    """Every run of a workflow appends to one journal. None unless its end shows where this very run got to."""
    if run.first is None:
        return None
    try:
        rules = _last_of_run(last_lines(journal, anyones), run.first)
    except SourceError:
        return None
    if rules is None or is_the_latest:
        return rules
    return rules if rules.at <= run.now / SECOND + _LATE_SECONDS else None


def _last_of_run(lines: list[bytes], began: int) -> Rules | None:
    rules = None
    for line in lines:
        if (end := _END.match(line)) and int(end[1]) >= began:
            break
        if (change := _STATE_CHANGE.match(line)) and int(change[1]) >= began:
            waiting, running, complete, failed, aborted, total = map(int, change[2].split())
            if waiting + running + complete + failed + aborted == total:  # or else the line is cut
                rules = Rules(int(change[1]) / SECOND, running, complete, failed, total)
    return rules
