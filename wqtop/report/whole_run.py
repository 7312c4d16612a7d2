"""The account of a run that has a log, as text and as JSON. The JSON's keys are public."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from wqtop import words
from wqtop.diagnosis.whole_run.account import Account
from wqtop.diagnosis.whole_run.sections import sections
from wqtop.model.log import LoggedCategory, Retries
from wqtop.report import grid


def text(account: Account) -> Iterator[str]:
    log = account.log
    began = f", from {datetime.fromtimestamp(log.started).isoformat(' ', 'seconds')}" if log.started else ""
    yield words.printable(f"  Log: {log.path}{began}")
    for section in sections(account):
        yield ""
        yield section.title
        yield from (f"  {line}" for line in section.lines)
        if section.header:
            yield from (f"  {line}" for line in grid.as_text(section.header, section.rows, separators=True))


def document(account: Account) -> dict[str, Any]:
    log = account.log
    return {
        "ending": account.ending,
        "started": log.started,
        "seconds": account.seconds,
        "tasks": {key: getattr(log.tasks, key) for key in ("succeeded", "failed", "cancelled", "left")},
        "rules": log.rules and {key: getattr(log.rules, key) for key in ("complete", "failed", "left")},
        "workers": {"joined": log.joined, "left": log.departures},
        "libraries": msgspec.structs.asdict(log.libraries),
        "retries": [_retries(retries) for retries in log.retries.values()],
        "stretches": [msgspec.structs.asdict(stretch) for stretch in log.stretches],
        "time": account.time,
        "tail": account.tail and msgspec.structs.asdict(account.tail),
        "core_seconds": account.core_seconds,
        "categories": [_category(category, account) for category in log.categories.values()],
        "whole": log.whole and not log.end_missing,
        "skipped_lines": log.skipped,
        "clock_steps": log.clock_steps,
    }


def _retries(retries: Retries) -> dict[str, Any]:
    return {key: getattr(retries, key) for key in ("category", "cause", "worker_left", "attempts", "recovered", "name")}


def _category(category: LoggedCategory, account: Account) -> dict[str, Any]:
    advised = account.advised.get(category.name)
    return {
        "name": category.name or None,
        "run_seconds": category.run_times and msgspec.structs.asdict(category.run_times),
        "requested": category.request._asdict(),
        "used": category.measured and category.measured.most._asdict(),
        "advised": advised and advised.size._asdict(),
    }
