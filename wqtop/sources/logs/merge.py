"""Merges what the files beside a transactions log say into its RunLog. No other code corrects a log's counts."""

import math
from bisect import bisect_right
from collections import Counter

from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.failures import Failures
from wqtop.model.lists import TaskGroup
from wqtop.model.log import UNKNOWN_CATEGORY, Counts, LoggedCategory, RunLog, Standstill, Timeline
from wqtop.model.manager import Manager
from wqtop.model.resources import Resources
from wqtop.sources.logs.failures import MOST_HOSTS, failure_key
from wqtop.sources.logs.journal import Workflow
from wqtop.sources.logs.side_files import SideReading
from wqtop.sources.quotes.beside_log import Spoken
from wqtop.sources.quotes.exceptions import Raised

_MOSTLY = 0.8  # the notes of --run may lag behind the log, so not every failure of a group needs a traceback


def merge(log: RunLog, side: SideReading) -> RunLog:
    """The whole run, from its transactions and debug logs and the files beside them."""
    if side.workflow:
        log = _with_workflow(log, side.workflow)
    if side.spoken:
        log = _with_spoken(log, side.spoken)
    if side.performance:
        log = _with_performance(log, side.performance)
    return replace(log, faults=log.faults + side.faults)


def _with_workflow(log: RunLog, workflow: Workflow) -> RunLog:
    rules = workflow.rules
    log = replace(log, rules=rules, application="makeflow")
    if workflow.lacks_log:
        tasks = Counts(running=rules.running, succeeded=rules.complete, failed=rules.failed)
        caveat = "Only Makeflow's journal was found. It shows no workers, and no causes of failures."
        log = replace(log, started=workflow.started, last=rules.at, exited=workflow.is_over)
        return replace(log, tasks=tasks, skipped=0, faults=(caveat,))
    if log.engine == "wq" and workflow.submitted_early:
        return _with_early_rules(log, workflow)
    return log


def _with_early_rules(log: RunLog, workflow: Workflow) -> RunLog:
    """Add the tasks that Makeflow submitted before the log began. They waited, where the log shows no tasks."""
    first_join = min((worker.joined or 0 for worker in log.workers.values()), default=log.last or 0)
    log = log.with_reason(Standstill.NO_WORKERS, instead_of=Standstill.NO_TASKS, until=first_join)
    category = log.categories.get(UNKNOWN_CATEGORY, LoggedCategory(UNKNOWN_CATEGORY))
    unsent = min(workflow.submitted_early - category.dispatched, workflow.rules.running - log.tasks.left)
    if unsent <= 0:
        return log
    group = TaskGroup(UNKNOWN_CATEGORY, "waiting", Resources(), unsent, oldest=log.started, newest=log.started)
    category = replace(category, tasks=replace(category.tasks, waiting=category.tasks.waiting + unsent))
    tasks = replace(log.tasks, waiting=log.tasks.waiting + unsent)
    return replace(log, tasks=tasks, categories=log.categories | {category.name: category}, groups=(*log.groups, group))


def _with_performance(log: RunLog, manager: Manager) -> RunLog:
    if dict(manager.time).get("application", math.inf) < log.standstill.get(Standstill.SUBMITTING, 0) / 2:
        # It called wait() between its submissions, so a worker could have joined.
        log = log.with_reason(Standstill.NO_WORKERS, instead_of=Standstill.SUBMITTING, until=math.inf)
    return replace(log, manager_time=manager.time, bytes_sent=manager.bytes_sent, bytes_received=manager.bytes_received)


def _with_spoken(log: RunLog, spoken: Spoken) -> RunLog:
    log = replace(
        log,
        inside=spoken.inside,
        port=log.port or spoken.port,
        quotes=spoken.quotes,
        commands=spoken.commands,
        system_errors=spoken.system_errors,
        application_log_read=spoken.application_log_read,
        apps=spoken.apps,
        unseen_results=spoken.unseen_results,
        failures={key: _by_tracebacks(one, spoken.tracebacks[one.category]) for key, one in log.failures.items()},
    )
    if log.categories:
        busiest = max(log.categories.values(), key=lambda category: category.tasks.succeeded).name
        for name in spoken.raised.failed | spoken.raised.tries:
            category = log.categories[name if name and name in log.categories else busiest]
            log = _with_exceptions(log, category, spoken.raised, name)
    return log


def _by_tracebacks(failures: Failures, tracebacks: int) -> Failures:
    """TaskVine logs a Python task that raises as exiting with 1, or lacking its output. Tracebacks tell them apart."""
    may_have_raised = failures.cause is Cause.OUTPUT_MISSING or failures.exit_code == 1
    if may_have_raised and tracebacks >= _MOSTLY * failures.tasks:
        return replace(failures, cause=Cause.EXCEPTION, exit_code=None, name=None)
    return failures


def _with_exceptions(log: RunLog, category: LoggedCategory, raised: Raised, name: str | None) -> RunLog:
    """Move the tasks that raised under `name` from the category's successes to its failures."""
    failed = min(raised.failed[name], category.tasks.succeeded)  # a source may be ahead of the transactions log
    repeated = min(max(raised.tries[name] - raised.failed[name], 0), category.tasks.succeeded - failed)
    times = sorted(raised.times[name])[:failed]
    tasks, recent = _recounted(category.tasks, failed, repeated), category.recent
    lately = min(len(times) - bisect_right(times, (recent.since or 0) - 1), recent.succeeded)
    recent = replace(recent, succeeded=min(recent.succeeded - lately, tasks.succeeded), failed=recent.failed + lately)
    category = replace(
        category,
        tasks=tasks,
        recent=recent,
        exited_badly=category.exited_badly + failed,
        last_success=category.last_success if tasks.succeeded else None,
        last_failure=max([category.last_failure or 0, *times[-1:]]) or None,
    )
    log = replace(
        log, tasks=_recounted(log.tasks, failed, repeated), categories=log.categories | {category.name: category}
    )
    if not failed:
        return log
    key = failure_key(Cause.EXCEPTION, None, category.name)
    before = log.failures.get(key) or Failures(category.name, Cause.EXCEPTION, None, "SUCCESS", 0, times[0], 0)
    failures = replace(before, tasks=before.tasks + failed, recent=before.recent + lately, last=times[-1])
    log = replace(log, failures=log.failures | {key: failures}, timeline=_recounted_timeline(log, failed, times))
    return _with_failed_examples(log, key, raised)


def _recounted(tasks: Counts, failed: int, repeated: int) -> Counts:
    succeeded = tasks.succeeded - failed - repeated
    return replace(tasks, succeeded=succeeded, failed=tasks.failed + failed, repeated=tasks.repeated + repeated)


def _recounted_timeline(log: RunLog, failed: int, times: list[float]) -> Timeline:
    """The timeline with so many successes turned into failures, the latest of them at these times."""
    timeline, slices = log.timeline, {}
    for number, one in timeline.slices.items():
        later = len(times) - bisect_right(times, timeline.start + (number + 1) * timeline.step)
        so_far = min(failed - (later if number + 1 < len(timeline.slices) else 0), one.succeeded)
        # An exception is told a moment after its task has ended, but successes never become fewer.
        so_far = max(so_far, one.succeeded - log.tasks.succeeded - log.tasks.repeated)
        slices[number] = replace(one, succeeded=one.succeeded - so_far, failed=one.failed + so_far)
    return replace(timeline, slices=slices)


def _with_failed_examples(log: RunLog, key: str, raised: Raised) -> RunLog:
    """Put the examples that raised under the failure `key`. If all tasks are examples, recount their workers too."""
    examples, workers, hosts = dict(log.examples), dict(log.workers), Counter[str]()
    for task in log.examples.values():
        *earlier, last = task.attempts
        if task.id not in raised.tasks or task.category != log.failures[key].category or last.outcome != "succeeded":
            continue
        last = replace(last, outcome="failed", cause=Cause.EXCEPTION)
        examples[task.id] = replace(task, attempts=(*earlier, last), failure=key)
        if log.all_examples and (one := workers.get(last.worker or "")):
            hosts[one.host] += 1
            workers[one.id] = replace(one, succeeded=one.succeeded - 1, failed=one.failed + 1, main_failure=key)
    failures = replace(log.failures[key], hosts=dict(hosts.most_common(MOST_HOSTS)), host_count=len(hosts))
    return replace(log, examples=examples, workers=workers, failures=log.failures | {key: failures})
