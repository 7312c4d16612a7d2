"""The JSON report. Its keys are public: add to them, and never change one."""

from collections import Counter
from typing import Any

from msgspec.structs import asdict, replace

from wqtop import words
from wqtop.diagnosis.tasks.use import Use, used
from wqtop.explain.account import Account, account
from wqtop.explain.waiting import Explainer, Explanation, worker_sizes
from wqtop.ledger.snapshot import CategoryStatus, Event, Snapshot, Status
from wqtop.model import Cause, Factory, Finding
from wqtop.model.batch import Batch, Job
from wqtop.model.log import RunLog
from wqtop.model.quotes import Quote
from wqtop.model.views import View

SCHEMA = 1
Json = dict[str, Any]


def report(snapshot: Snapshot) -> Json:
    return {
        "schema": SCHEMA,
        "time": snapshot.at,
        "recording": snapshot.playback is not None,
        "errors": [_fields(fault, "source", "message") for fault in snapshot.errors],
        "totals": _fields(snapshot.totals, "stuck", "warning", "waiting", "running", "workers"),
        "managers": [_manager(status, snapshot) for status in snapshot.managers],
        "untied_jobs": [_job(job, snapshot.at) for job in snapshot.untied_jobs],
    }


def event(happened: Event) -> Json:
    return {
        "schema": SCHEMA,
        "time": happened.at,
        "event": happened.kind,
        "manager": happened.former_key or happened.key,
        "name": happened.name,
        "pid": happened.pid,
        "project": happened.project,
        "text": happened.text,
        "command": _command(happened.command),
        "quotes": _quotes(happened.quotes),
    }


def _manager(status: Status, snapshot: Snapshot) -> Json:
    manager, uses = status.run.manager, used(status.run)
    sizes = [{"size": size._asdict(), "workers": count} for size, count in worker_sizes(status.run)]
    return {
        "id": status.key,
        "project": manager.project,
        "name": status.name,
        "pid": status.run.pid,
        "application": status.run.application,
        "log": status.run.log.path if status.run.log else None,
        "host": status.run.host,
        "port": status.run.port,
        "owner": manager.owner,
        "engine": manager.engine,
        "version": manager.version,
        "source": status.run.source,
        "age_seconds": _whole(snapshot.age(status)),
        "uptime_seconds": _whole(status.run.uptime),
        "state": status.state.word,
        "stuck_seconds": _whole(status.stuck_seconds),
        "evidence": status.run.depth.name.lower(),
        "limits": status.limits,
        "tasks": asdict(status.tasks),
        "failures": _failures(status.run.log),
        "workers": status.workers,
        "resources": {"total": manager.total._asdict(), "used": manager.used._asdict()},
        "finished_per_minute": status.per_minute,
        "drains_in_seconds": _whole(status.progress.seconds_left) if status.progress else None,
        "progress": status.progress and _fields(status.progress, "share", "done", "total", "of"),
        "outcome": status.outcome and status.outcome.kind,
        "foreman_of": status.parent,
        "factories": None if status.run.factories is None else [_factory(factory) for factory in status.run.factories],
        "batch": _batch(status.run.batch, snapshot.at),
        "categories": [_category(one, status.run.log, uses.get(one.name)) for one in status.categories],
        "processes": [_view(view) for view in status.run.views.all],
        "findings": [_finding(finding) for finding in status.findings],
        "run": whole_run(told) if (told := account(status.run)) else None,
        "explain": {
            "tasks": [_explanation(why) for why in map(Explainer(status).explain, status.run.waiting)],
            "workers": None if status.run.lists.workers is None else sizes,
        },
    }


def _command(command: str | None) -> str | None:
    return command and words.advised(command)


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else max(round(seconds), 0)


def _fields(value: object, *names: str) -> Json:
    return {name: getattr(value, name) for name in names}


def _failures(log: RunLog | None, category: str | None = None) -> list[Json] | None:
    """Failed tasks by cause, the commonest first. With `category` None, those of all categories together."""
    if log is None:
        return None
    tasks = Counter[tuple[Cause | None, int | None]]()
    for failures in log.failures.values():
        if category in (None, failures.category):
            tasks[failures.cause, failures.exit_code] += failures.tasks
    return [{"cause": cause, "exit_code": code, "tasks": count} for (cause, code), count in tasks.most_common()]


def _category(category: CategoryStatus, log: RunLog | None, use: Use | None) -> Json:
    return {
        "name": category.name,
        "state": category.state.word,
        "tasks": asdict(category.tasks),
        "succeeded": category.tasks.succeeded,
        "failures": _failures(log, category.name),
        "needs": category.needs and category.needs._asdict(),
        "used": use and _fields(use, "memory", "cores", "tasks", "source"),
        "fits": category.fits,
    }


def _finding(finding: Finding) -> Json:
    return {
        "code": finding.code,
        "cause": finding.cause,
        "place": finding.place,
        "state": finding.state.word,
        "hosts": finding.hosts,
        "category": finding.category,
        "categories": finding.categories,
        "tasks": finding.tasks,
        "resources": finding.resources,
        "certain": finding.certain,
        "summary": finding.summary,
        "advice": replace(finding, command=_command(finding.command)).full_advice,
        "command": _command(finding.command),
        "quotes": _quotes(finding.quotes),
    }


def _view(view: View) -> Json:
    return {
        **_fields(view, "role", "pid", "program", "job", "doing"),
        "seconds": _whole(view.seconds),
        "waits_for": view.wait and _fields(view.wait, "kind", "on", "holder"),
        **_fields(view, "cpu", "threads", "starved", "memory", "peak", "task", "category"),
        "reserved": None if view.task is None else view.reserved._asdict(),
        **_fields(view, "sandbox", "worker", "outputs", "lines"),
    }


def _quotes(quotes: tuple[Quote, ...]) -> list[Json]:
    return [_fields(quote, "text", "count", "file") for quote in quotes]


def _factory(factory: Factory) -> Json:
    return _fields(factory, "host", "owner", "needed", "submitted", "to_connect", "max_workers")


def _explanation(why: Explanation) -> Json:
    fit, miss, listed = why.group, why.nearest_miss, why.workers is not None
    return {
        "category": fit.category or None,
        "tasks": fit.count,
        "size": fit.size._asdict(),
        "library": fit.library,
        "certain": fit.key is not None,
        "workers": why.workers,
        "ruled_out": why.ruled_out,
        "fit_if_empty": len(fit.if_empty) if listed else None,
        "blocked": len(fit.blocked) if listed else None,
        "room_now": len(fit.room) if listed else None,
        "nearest_miss": miss and {**_fields(miss.worker, "host", "address"), "short": miss.short._asdict()},
        "worker_command": _command(why.worker_command),
        "factory_command": _command(why.factory_command),
    }


def _batch(batch: Batch, at: float) -> Json | None:
    """None if no batch system has answered, and no factory on this machine serves the manager."""
    if batch.cluster is None and not batch.factories:
        return None
    return {
        "system": batch.cluster.system if batch.cluster else None,
        **{state: None if batch.at is None else batch.count(state) for state in ("queued", "held", "running")},
        "jobs": [_job(job, at) for job in batch.jobs],
        "factories": [
            {"pid": one.pid, "batch_type": one.batch_type, "size": one.size._asdict(), "max_workers": one.max_workers}
            for one in batch.factories
        ],
    }


def _job(job: Job, at: float) -> Json:
    left = job.seconds_left(at)
    return {
        "system": job.system,
        "id": job.id,
        "count": job.count,
        "state": job.state,
        "reason": job.reason,
        "started_by": job.starter,
        "engine": job.destination.engine,
        "seeks": _fields(job.destination, "project", "host", "port"),
        "size": job.size._asdict(),
        "partition": job.partition,
        "submitted": job.submitted,
        "start": job.starts,
        "seconds_left": None if left is None else round(left),
        "exit_code": job.exit_code,
        "ended_by": job.ended_by,
        "peak_memory": job.peak,
        "output": job.output,
    }


def whole_run(account: Account) -> Json:
    """The account of a run that has a log."""
    log = account.log
    categories = [
        {
            "name": category.name or None,
            "run_seconds": category.run_times and asdict(category.run_times),
            "requested": category.request._asdict(),
            "used": category.measured and category.measured.most._asdict(),
            "advised": advised.size._asdict() if (advised := account.advised.get(category.name)) else None,
        }
        for category in log.categories.values()
    ]
    retry_keys = ("category", "cause", "worker_left", "attempts", "recovered", "name")
    return {
        "ending": account.ending,
        "started": log.started,
        "seconds": account.seconds,
        "tasks": _fields(log.tasks, "succeeded", "failed", "cancelled", "left"),
        "rules": log.rules and _fields(log.rules, "complete", "failed", "left"),
        "workers": {"joined": log.joined, "left": log.departures},
        "libraries": asdict(log.libraries),
        "retries": [_fields(retries, *retry_keys) for retries in log.retries.values()],
        "stretches": [asdict(stretch) for stretch in log.stretches],
        "time": account.time,
        "tail": account.tail and asdict(account.tail),
        "core_seconds": account.core_seconds,
        "unused": account.unused and asdict(account.unused),
        "phases": log.phases and asdict(log.phases),
        "files": [
            {**_fields(file, "name", "way", "copies", "seconds"), "megabytes": round(file.size / 2**20, 1)}
            for file in log.files
        ],
        "stragglers": [_fields(one, "task", "host", "phase", "seconds") for one in account.stragglers],
        "changes": [asdict(change) | {"seconds": round(change.seconds, 1)} for change in account.changes],
        "categories": categories,
        "whole": log.whole and not log.end_missing,
        "skipped_lines": log.skipped,
        "clock_steps": log.clock_steps,
    }
