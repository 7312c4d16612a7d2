"""The one merge: from all that was observed of a manager to its `Run`."""

import re
from pathlib import PurePath

from msgspec.structs import replace

from wqtop.model import Depth, Manager, Source
from wqtop.model.log import LoggedWorker, RunLog
from wqtop.model.manager import split_endpoint
from wqtop.model.name import Name
from wqtop.model.options import Options
from wqtop.run import counts
from wqtop.run.application import application_of, would_tell_application
from wqtop.run.ending import ending_of
from wqtop.run.observations import Observations
from wqtop.run.run import Run
from wqtop.run.views import views_of

_LEAST_SKEW = 30  # less may be the time that a manager leaves uncounted
_WORST_SKEW = 1800  # more is no wrong clock, but a wrong figure
_MADE_UP_PROJECT = re.compile(r"parsl-vine-[0-9a-f-]{36}")


def merge(observed: Observations, options: Options, catalog_heard: float | None = None) -> Run:
    process, log, listing = observed.process, observed.log, observed.listing
    manager = _summary(observed)
    address, port = _address(observed)
    application = application_of(observed)

    running_groups = [group for group in observed.lists.groups or () if group.phase == "running"]
    libraries, running = counts.libraries_and_running(observed, running_groups)
    waiting = counts.waiting(observed)
    tasks = counts.tasks(observed, libraries)

    hides_exceptions = application == "parsl" and not (log and log.application_log_read)
    sees_failures = _shows_most_results(log) and not hides_exceptions
    logged = log.tasks if log else None

    run = Run(
        observed=observed,
        options=options,
        grace=options.grace,
        catalog_heard=catalog_heard,
        key=observed.key,
        name_parts=_name(observed, manager),
        application=application,
        is_script=application is None and would_tell_application(observed),
        process=process,
        address=address,
        host=(listing and listing.manager.host) or address,
        port=port,
        mine=manager.owner == options.user or process is not None or observed.opened,
        named=observed.named is not None,
        manager=manager,
        source=observed.source,
        depth=_depth(observed),
        at=_last_reading(observed),
        uptime=_uptime(observed),
        history=observed.history,
        lists=observed.lists,
        log=log,
        inside=log.inside if log else None,
        quotes=(log.quotes if log else ()) + (observed.output.quotes if observed.output else ()),
        views=views_of(observed),
        trouble=observed.trouble,
        machines=_machines(observed),
        logged_workers=_by_address(log) if log else {},
        batch=observed.batch,
        factories=listing.factories if listing else None,
        tasks=tasks,
        categories=counts.categories(observed, libraries, waiting, running),
        waiting=waiting,
        running=running,
        running_groups=running_groups,
        running_tasks=[group for group in running_groups if not group.is_library],
        sees_failures=sees_failures,
        hides_exceptions=hides_exceptions,
        failed=counts.failed(tasks.failed, logged, log, sees_failures),
        failed_for_good=counts.failed(manager.final_failures, logged, log, sees_failures),
        cancelled=logged.cancelled if logged else manager.cancelled or 0,
        makeflow_rules=log.rules if log else None,
    )
    ending = ending_of(run)
    return replace(run, ending=ending) if ending else run


def _summary(observed: Observations) -> Manager:
    """Its process tells the engine and the folder before it has answered."""
    manager, process = observed.manager, observed.process
    if process is None or (manager.working_dir and "\ufffd" not in manager.working_dir):
        return manager  # a reply loses the bytes of a name that is not UTF-8
    return replace(manager, engine=process.engine, working_dir=process.folder)


def _name(observed: Observations, manager: Manager) -> Name:
    project, folder = manager.project, manager.working_dir
    if project and not _MADE_UP_PROJECT.fullmatch(project):
        return Name(project)
    if process := observed.process:  # recordings hold its name in one piece
        folder = PurePath(process.folder).name or process.folder
        script = process.name.removesuffix(f" ({folder})")
        return Name(script, "" if script == process.name else folder)
    if observed.log and observed.log.name and observed.opened:
        return Name(observed.log.name)
    return Name("parsl", PurePath(folder).name) if project and folder else Name(project or observed.key)


def _address(observed: Observations) -> tuple[str | None, int | None]:
    """The host and port at which it is reached."""
    if observed.named:
        return observed.named.host, observed.named.port
    if observed.process and observed.process.port and not observed.listing:
        return observed.process.address, observed.process.port
    found = observed.listing.manager if observed.listing else observed.manager
    if found.key is None and observed.source is Source.LIVE:  # it has left the catalog, and still answers
        return split_endpoint(observed.former_key or observed.key)
    return found.address, found.port


def _depth(observed: Observations) -> Depth:
    if observed.history.manager is None:
        return Depth.NOTHING
    if observed.lists.workers is None:
        return Depth.SUMMARY
    knows_sizes = observed.lists.groups is not None or any(group.key for group in observed.waiting)
    return Depth.TASKS if knows_sizes else Depth.WORKERS


def _last_reading(observed: Observations) -> float:
    heard = observed.heard or 0
    return max(heard, observed.lists_heard or 0) if observed.source is Source.LIVE else heard


def _uptime(observed: Observations) -> float | None:
    """None for a record that does not tell."""
    manager, log, clock = observed.manager, observed.log, observed.lists.clock
    if observed.source is Source.LOG and log:
        return clock - log.started if clock and log.started and log.whole else None
    if manager.started is None or observed.heard is None:
        return None
    accounted = sum(seconds for _, seconds in manager.time)
    if observed.source.is_record:
        if manager.reported is None:
            return None
        uptime = manager.reported - manager.started
    else:
        uptime = observed.heard - manager.started
        if observed.clock_offset is not None and abs(observed.clock_offset) < _WORST_SKEW:
            uptime += observed.clock_offset
        elif accounted and _LEAST_SKEW < uptime - accounted < _WORST_SKEW:  # its clock is behind ours
            uptime = accounted
    return uptime if uptime >= 0 else accounted


def _machines(observed: Observations) -> int | None:
    listed, counted = observed.lists.workers, observed.manager.workers.machines
    if listed is not None and (not observed.lists_lag or counted is None):
        return sum(worker.machines for worker in listed)
    return counted


def _by_address(log: RunLog) -> dict[str, LoggedWorker]:
    """Of two workers with one address, the connected one wins."""
    workers = sorted(log.workers.values(), key=lambda worker: worker.left is None)
    return {worker.address or worker.id: worker for worker in workers}


def _shows_most_results(log: RunLog | None) -> bool:
    """Half will do, since a fault that hits many tasks would show among those."""
    return log is not None and log.whole and 2 * log.unseen_results <= log.tasks.outcomes
