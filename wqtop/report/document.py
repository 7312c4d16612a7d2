"""The JSON report. Its keys are public: add to them, and never change one."""

from collections import Counter
from typing import Any

from msgspec.structs import asdict

from wqtop.diagnosis.explain import Explainer, Explanation, worker_sizes
from wqtop.diagnosis.whole_run.account import account
from wqtop.model import CategoryStatus, Cause, Event, Factory, Finding, Snapshot, Status, TaskCounts
from wqtop.model.log import RunLog
from wqtop.report import whole_run
from wqtop.report.batch import batch_document, job_document

SCHEMA = 1
Json = dict[str, Any]


def report(snapshot: Snapshot) -> Json:
    return {
        "schema": SCHEMA,
        "time": snapshot.at,
        "recording": snapshot.playback is not None,
        "errors": [{"source": fault.source, "message": fault.message} for fault in snapshot.errors],
        "totals": {key: getattr(snapshot.totals, key) for key in ("stuck", "warning", "waiting", "running", "workers")},
        "managers": [_manager(status, snapshot) for status in snapshot.managers],
        "untied_jobs": [job_document(job, snapshot.at) for job in snapshot.untied_jobs],
    }


def event(happened: Event) -> Json:
    return {
        "schema": SCHEMA,
        "time": happened.at,
        "event": happened.kind,
        "manager": happened.key,
        "project": happened.project,
        "text": happened.text,
        "command": happened.command,
    }


def _manager(status: Status, snapshot: Snapshot) -> Json:
    manager = status.manager
    return {
        "id": status.key,
        "project": manager.project,
        "name": status.name,
        "application": status.application,
        "log": status.log.path if status.log else None,
        "host": status.host,
        "port": status.port,
        "owner": manager.owner,
        "engine": manager.engine,
        "version": manager.version,
        "source": status.source,
        "age_seconds": _whole(snapshot.age(status)),
        "uptime_seconds": _whole(status.uptime),
        "state": status.state.word,
        "stuck_seconds": None if status.since is None or status.heard is None else _whole(status.heard - status.since),
        "evidence": status.depth.name.lower(),
        "limits": status.limits,
        "tasks": _tasks(status.tasks),
        "failures": _failures(status.log),
        "workers": status.workers,
        "resources": {"total": manager.total._asdict(), "used": manager.used._asdict()},
        "finished_per_minute": status.per_minute,
        "drains_in_seconds": _whole(status.drains_in),
        "foreman_of": status.parent,
        "factories": None if status.factories is None else [_factory(factory) for factory in status.factories],
        "batch": batch_document(status.batch, snapshot.at),
        "categories": [_category(category, status.log) for category in status.categories],
        "findings": [_finding(finding) for finding in status.findings],
        "run": whole_run.document(account(status.log, status.alive)) if status.log else None,
        "explain": {
            "tasks": [_explanation(why) for why in map(Explainer(status).explain, status.fits)],
            "workers": None
            if status.lists.workers is None
            else [{"size": size._asdict(), "workers": count} for size, count in worker_sizes(status)],
        },
    }


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else max(round(seconds), 0)


def _tasks(tasks: TaskCounts) -> Json:
    return asdict(tasks)


def _failures(log: RunLog | None, category: str | None = None) -> list[Json] | None:
    """The most frequent first. With `category` None, those of all categories together."""
    if log is None:
        return None
    tasks = Counter[tuple[Cause | None, int | None]]()
    for failures in log.failures.values():
        if category in (None, failures.category):
            tasks[failures.cause, failures.exit_code] += failures.tasks
    return [{"cause": cause, "exit_code": code, "tasks": count} for (cause, code), count in tasks.most_common()]


def _category(category: CategoryStatus, log: RunLog | None) -> Json:
    return {
        "name": category.name,
        "state": category.state.word,
        "tasks": _tasks(category.tasks),
        "succeeded": category.tasks.succeeded,
        "failures": _failures(log, category.name),
        "needs": category.needs and category.needs._asdict(),
        "fits": category.fits,
    }


def _finding(finding: Finding) -> Json:
    return {
        "code": finding.code,
        "cause": finding.cause,
        "state": finding.state.word,
        "hosts": finding.hosts,
        "category": finding.category,
        "categories": finding.categories,
        "tasks": finding.tasks,
        "resources": finding.resources,
        "certain": finding.certain,
        "summary": finding.summary,
        "advice": finding.full_advice,
        "command": finding.command,
    }


def _factory(factory: Factory) -> Json:
    return {key: getattr(factory, key) for key in ("host", "owner", "needed", "submitted", "to_connect", "max_workers")}


def _explanation(why: Explanation) -> Json:
    fit, miss, listed = why.fit, why.nearest_miss, why.workers is not None
    return {
        "category": fit.category or None,
        "tasks": fit.count,
        "size": fit.size._asdict(),
        "library": fit.library,
        "certain": fit.group is not None,
        "workers": why.workers,
        "ruled_out": why.ruled_out,
        "fit_if_empty": fit.if_empty.bit_count() if listed else None,
        "blocked": fit.blocked.bit_count() if listed else None,
        "room_now": fit.room.bit_count() if listed else None,
        "nearest_miss": miss
        and {"host": miss.worker.host, "address": miss.worker.address, "short": miss.short._asdict()},
        "worker_command": why.worker_command,
        "factory_command": why.factory_command,
    }
