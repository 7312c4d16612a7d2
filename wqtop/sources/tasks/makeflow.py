"""The rules that failed: from Makeflow's journal, its folders makeflow.failed.N, and what it has printed."""

import os
import re
from collections import Counter
from contextlib import suppress
from math import inf
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.tasks import TaskRow, Told
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.journal import Workflow
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.quotes import files, outputs
from wqtop.sources.quotes.picking import Collector

_LINE = re.compile(
    rb"^(?:# FILE \d{16} (?P<target>.+) 1 [1-9]\d*$"
    rb"|(?P<at>\d{16}) (?P<rule>\d{1,12}) (?P<state>\d) (?P<task>\d{1,12}) )",
    re.MULTILINE,
)
"""A rule's targets are expected, in state 1, just before the rule itself is running, also in state 1."""
_RUNNING, _FAILED = b"1", b"3"


def failed_rules(workflow: Workflow, quoter: Collector) -> Told:
    told: Told = {}
    expected: list[bytes] = []
    targets: dict[int, list[bytes]] = {}
    tries = Counter[int]()
    last_failed: dict[int, int] = {}
    with LogFile(workflow.path, allow_other_owners=True) as file:
        for line in (line for block in iter(file.block, None) for line in _LINE.finditer(block)):
            if line["target"]:
                expected.append(line["target"])
                continue
            rule, task, its_targets, expected = int(line["rule"]), int(line["task"]), expected, []
            if not workflow.started <= int(line["at"]) / SECOND <= workflow.rules.at:
                continue
            if line["state"] == _RUNNING:
                targets[rule] = its_targets
                if rule in last_failed:
                    told[last_failed.pop(rule)] = TaskRow(outcome="retried")
                continue
            name = " ".join(sorted(map(os.fsdecode, targets.pop(rule, ()))))
            if line["state"] == _FAILED:
                tries[rule] += 1
                last_failed[rule], told[task] = task, TaskRow(name=name, number=rule, tries=tries[rule])
    for rule, task in last_failed.items():
        told[task] = _with_info(told[task], workflow.path, rule)
    printed = outputs.written_between(workflow.path.parent, workflow.started, inf)
    for path in reversed(printed):  # the one nearest to the run has the last word
        with suppress(SourceError):
            _add_errors(told, path, quoter)
    return told


def _with_info(row: TaskRow, journal: Path, rule: int) -> TaskRow:
    """The row with what Makeflow has kept of the rule, unless a later run has put another rule's there."""
    info, _ = files.failed_rule(journal, rule)
    if info is None or " ".join(sorted(output.dag_name for output in info.outputs)) != row.name:
        return row
    inputs, cause = tuple(one.dag_name for one in info.inputs), Cause.EXIT_CODE if info.exit_code else None
    return replace(row, command=info.command, inputs=inputs, exit_code=info.exit_code, cause=cause)


def _add_errors(told: Told, path: Path, quoter: Collector) -> None:
    """Take error lines from a file, if it is Makeflow's output. There a task is known by its id and its command."""
    with LogFile(path) as file:
        text = ""
        for block in iter(file.block, None):
            if not text and b"job " not in block:
                return
            text = text[-(2**16) :] + outputs.ROUTINE.sub("", block.decode(errors="replace"))
            output_begins = unread = 0
            for own in outputs.MAKEFLOWS_OWN.finditer(text):
                row = told.get(int(own["task"])) if own["failed"] else None
                if row and row.command and row.command in own[0]:
                    told[int(own["task"])] = replace(row, error=quoter.error_line(text[output_begins : own.start()]))
                unread, output_begins = output_begins, own.end()
            text = text[unread:]  # whether the last job failed may be told in the next block
