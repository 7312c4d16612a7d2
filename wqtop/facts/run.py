"""One picture of a run, merged from all that was observed of it."""

import copy
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from msgspec.structs import replace

from wqtop import words
from wqtop.facts import activity, loops
from wqtop.facts.bad_workers import BadWorkers, bad_workers_of
from wqtop.facts.ending import Ending, ending_of
from wqtop.facts.failures import Tally, rejections_of, tallies
from wqtop.facts.history import History, TimeUse
from wqtop.facts.observations import FRESH_SECONDS, Observations, category_of
from wqtop.facts.pool import Amounts, Ranking, without
from wqtop.facts.route import Route, route_to
from wqtop.model import (
    Category,
    Cause,
    Depth,
    Factory,
    Lists,
    Manager,
    Source,
    TaskCounts,
    TaskGroup,
    Trouble,
    WaitingGroup,
)
from wqtop.model.batch import Batch
from wqtop.model.failures import Rejections, Rules, SystemErrors
from wqtop.model.inside import Inside
from wqtop.model.lists import by_category, task_count
from wqtop.model.local import ANY_RERUN, LocalManager
from wqtop.model.log import Arriving, Counts, LoggedWorker, RunLog
from wqtop.model.manager import Application, split_endpoint
from wqtop.model.options import Options
from wqtop.model.quotes import Quote

_LEAST_SKEW = 30
_WORST_SKEW = 1800
_EXIT_SECONDS = 10
_QUIET_SECONDS = 5
_MADE_UP_PROJECT = re.compile(r"parsl-vine-[0-9a-f-]{36}")
_TROUBLES = {
    "password": "It wants a password",
    "refused": "It refuses our connection",
    "unreachable": "It cannot be reached from here",
}
_WHOSE = {Source.LIVE: "its last", Source.CATALOG: "the catalog's", Source.FILE: "a file's", Source.LOG: "its log's"}


@dataclass(frozen=True)
class Run:
    """What rules, accounts, panes and reports read, so that they cannot disagree.

    Each field takes its best source, and is None or empty where none tells. Each is worked out when it is first read,
    since 10,000 managers may be listed. A run that has ended is as it stood at its last moment.
    """

    observed: Observations
    options: Options
    catalog_heard: float | None = None
    """When the catalog was last read."""

    # Who it is

    @property
    def key(self) -> str:
        return self.observed.key

    @cached_property
    def manager(self) -> Manager:
        """Its summary. Its process tells the engine and the folder before it has answered."""
        manager, process = self.observed.manager, self.process
        if process is None or (manager.working_dir and "\ufffd" not in manager.working_dir):
            return manager  # a reply loses the bytes of a name that is not UTF-8
        return replace(manager, engine=process.engine, working_dir=process.folder)

    @property
    def process(self) -> LocalManager | None:
        return self.observed.process

    @property
    def pid(self) -> int | None:
        return self.process.pid if self.process else None

    @property
    def name(self) -> str:
        """What its owner knows it by: the project, or else the script and its folder."""
        project, folder = self.manager.project, self.manager.working_dir
        if project and not _MADE_UP_PROJECT.fullmatch(project):
            return project
        if self.process:
            return self.process.name
        if self.log and self.log.name and self.observed.opened:
            return self.log.name
        return f"parsl ({PurePath(folder).name})" if project and folder else project or self.key

    @property
    def application(self) -> Application | None:
        return (self.process and self.process.application) or (self.log and self.log.application) or None

    @property
    def runs_dask(self) -> bool:
        """DaskVine names each category after the function that its tasks call."""
        return any(one.name.startswith(("<function_", "<built-in_function_")) for one in self.categories)

    @property
    def parsl_log(self) -> str | None:
        return (self.process and self.process.parsl_log) or (self.log and self.log.application_log) or None

    @property
    def file_names(self) -> tuple[str, str]:
        """The names of its process and of its log, in which a workflow's file may show."""
        return self.process.name if self.process else "", self.log.path if self.log else ""

    @property
    def mine(self) -> bool:
        return self.manager.owner == self.options.user or self.process is not None or self.observed.opened

    @property
    def named(self) -> bool:
        return self.observed.named is not None

    @property
    def watched(self) -> bool:
        return self.mine or self.named

    @cached_property
    def address(self) -> tuple[str | None, int | None]:
        """The host and port at which it is reached."""
        observed = self.observed
        if observed.named:
            return observed.named.host, observed.named.port
        if observed.process and observed.process.port and not observed.listing:
            return observed.process.address, observed.process.port
        found = observed.listing.manager if observed.listing else observed.manager
        if found.key is None and self.source is Source.LIVE:  # it has left the catalog, and still answers
            return split_endpoint(observed.former_key or observed.key)
        return found.address, found.port

    @property
    def host(self) -> str | None:
        listing = self.observed.listing
        return (listing and listing.manager.host) or self.address[0]

    @property
    def port(self) -> int | None:
        return self.address[1]

    @cached_property
    def route(self) -> Route | None:
        listing = self.observed.listing
        return route_to(
            self.manager,
            by_name=listing is not None and listing.unique and listing.manager.project == self.manager.project,
            catalog=listing.catalog if listing else None,
            host=self.address[0],
            port=self.port,
            tls=self.options.tls and self.named,
            server_name=self.options.server_name if self.named else None,
            password=self.trouble is not None and self.trouble.cause == "password",
        )

    # What is known of it, and how old that is

    @property
    def source(self) -> Source:
        return self.observed.source

    @property
    def history(self) -> History:
        return self.observed.history

    @property
    def log(self) -> RunLog | None:
        """For showing the past, which only a log has. Rules never read it: they ask for a merged fact."""
        return self.observed.log

    @property
    def inside(self) -> Inside | None:
        return self.log.inside if self.log else None

    @property
    def rerun(self) -> str | None:
        """The command that starts its application through `wqtop --run`. None where that would show no more."""
        launch = self.process.launch if self.process else None
        if self.inside or self.application == "makeflow" or (self.process and self.process.is_foreman):
            return None
        return launch.again if launch else ANY_RERUN

    @property
    def knows_exit_codes(self) -> bool:
        return self.log is not None and self.log.whole

    @property
    def sees_failures(self) -> bool:
        """Whether `failed` is the whole count. A manager counts no non-zero exit, and Parsl hides its exceptions."""
        most_are_unseen = self.log is not None and 2 * self.log.unseen_results > self.log.tasks.outcomes
        return self.knows_exit_codes and not self.hides_exceptions and not most_are_unseen

    @property
    def knows_why_attempts_end(self) -> bool:
        return self.log is not None and self.log.has_debug

    @property
    def is_loading(self) -> bool:
        """Its log was opened as a file, and is still being read."""
        return self.observed.opened and self.log is not None and self.log.progress is not None

    @property
    def is_only_its_beginning(self) -> bool:
        """What has been read so far says nothing of how the run stands now."""
        return self.is_loading and self.log is not None and not self.log.newest_only

    @cached_property
    def depth(self) -> Depth:
        if self.history.manager is None:
            return Depth.NOTHING
        if self.lists.workers is None:
            return Depth.SUMMARY
        knows_sizes = self.lists.groups is not None or any(group.key for group in self.observed.waiting)
        return Depth.TASKS if knows_sizes else Depth.WORKERS

    @property
    def at(self) -> float:
        """The time of its last reading, as of which it is judged."""
        heard = self.observed.heard or 0
        return max(heard, self.observed.lists_heard or 0) if self.source is Source.LIVE else heard

    @property
    def heard(self) -> float | None:
        """When its figures were current. Those of a log that is over are as old as it, whenever it is read."""
        observed = self.observed
        if self.log and observed.opened and observed.log_says_alive is not True:
            return self.log.last
        if self.log and self.source is Source.LOG and self.ending:
            return self.log.last or observed.heard
        is_undated = self.source is Source.FILE and self.manager.reported is None
        return None if is_undated else observed.heard

    @property
    def gone_since(self) -> float | None:
        """The last sign of life of a watched manager whose process, port or log shows that it has ended."""
        observed = self.observed
        is_shown = observed.gone_at is not None or observed.log_says_alive is False
        if not (self.watched and is_shown and self.ending and self.ending.certain):
            return None
        signs = [one.heard or 0 for one in (observed.answer, observed.record) if one]
        return max([self.heard or 0, *signs]) or None

    @property
    def lists_lag(self) -> float:
        """Seconds by which the lists are older than the summary."""
        heard = self.observed.heard or 0
        return max(heard - (self.observed.lists_heard or heard), 0)

    @property
    def tasks_heard(self) -> float | None:
        return self.observed.tasks_heard

    @cached_property
    def clock(self) -> float:
        """The present by the clock of its log, which stops when the manager ends."""
        if self.ending or self.observed.gone_at:
            return (self.log and self.log.last) or 0
        return self.observed.log_clock(self.at)

    @cached_property
    def uptime(self) -> float | None:
        """None for a record that does not tell."""
        manager, log, observed = self.manager, self.log, self.observed
        if self.source is Source.LOG and log:
            return self.lists.clock - log.started if self.lists.clock and log.started and log.whole else None
        if manager.started is None or observed.heard is None:
            return None
        accounted = sum(seconds for _, seconds in manager.time)
        if self.source.is_record:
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

    @property
    def grace(self) -> float:
        return self.options.grace

    def is_past_grace(self, seconds: float | None) -> bool:
        """A time that is not known counts as long."""
        return seconds is None or seconds >= self.grace

    @property
    def is_first_record(self) -> bool:
        """All that is known is the record sent on first entering wait(), which cannot show a worker yet."""
        spent = dict(self.manager.time)
        has_waited = spent.get("waiting", 1) >= 1
        was_starting_up = spent.get("application", 0) >= (self.uptime or 0) / 2 - 1
        return self.source.is_record and was_starting_up and not has_waited

    @cached_property
    def limits(self) -> tuple[str, ...]:
        """Sentences on what the evidence lacks, and why."""
        limits = list(self.log_caveats)
        if not self.ending:
            limits += self._limits_of_asking()
        if self.batch.unread:
            limits.append(f"Not looked into yet: {words.count(self.batch.unread, 'batch job')}.")
        if self.manager.garbled:
            limits.append(f"Unreadable in its record: {words.listing(self.manager.garbled)}.")
        return (*limits, *self.pacing)

    @property
    def pacing(self) -> tuple[str, ...]:
        """Those of `limits` that only say how seldom it is asked."""
        periods = (("Asked", self.observed.figures.period), ("Its lists are read", self.lists.period))
        return tuple(
            f"{what} only every {words.duration(period)}, to keep the cost of watching low."
            for what, period in periods
            if period and not self.ending
        )

    @property
    def log_caveats(self) -> Iterator[str]:
        if (log := self.log) is None:
            return
        if log.progress is not None:
            yield f"Only {'the newest' if log.newest_only else 'a'} part of the log has been read so far."
        if log.start_missing:
            yield "The log lacks its start, so the counts are too low."
        if log.unseen_results:
            results = f"the results of {words.count(log.unseen_results, 'task')}"
            yield f"Not looked into for exceptions: {results}. To see them all, start it as {ANY_RERUN}."
        if log.skipped:
            yield f"Skipped: {words.count(log.skipped, 'line')} that made no sense."
        if log.clock_steps:
            yield f"The clock stepped back {words.count(log.clock_steps, 'time')}, so later times are shifted."
        yield from map(words.printable, log.faults)

    def _limits_of_asking(self) -> Iterator[str]:
        if process := self.process:
            if process.port is None:
                ports = " or ".join(map(str, process.ports[:4])) or "a port"
                yield f"It is not asked, as nothing shows that {ports} is a manager's. If it is, name it: wqtop PORT"
            is_work_queue_script = process.engine == "wq" and process.application is None and not process.is_foreman
            if process.launch and process.launch.is_through_wqtop:
                would_have_read_them = self.knows_exit_codes or not process.transactions_log
                if would_have_read_them and self.tasks.unfinished and not self.inside:
                    yield "wqtop --run has left no notes: it needs 1 GB free beside the logs."
            elif is_work_queue_script and process.transactions_log is None:
                cure = f"start it so: {words.advised(self.rerun)}" if self.rerun else "give it a transactions log."
                yield f"It writes no log, so exit codes and causes are hidden. To see them, {cure}"
        if self.observed.answer and self.observed.answer.manager.is_counted:
            yield (
                "Its summary is not asked for, as that can crash Work Queue after 7.17.1. Without a log, "
                "failed tasks and lost workers may go unseen."
            )
        if self.trouble and self.observed.heard is not None:
            why = _TROUBLES.get(self.trouble.cause) or f"Asked directly: {self.trouble.message}"
            yield f"{why}, so these are {_WHOSE[self.source]} figures."
        if self.lists.task_cost is not None and self.lists.groups is None:
            yield (
                f"Judged without the task list, which would stall the manager for about {self.lists.task_cost:.1f} s "
                "(T or --all-tasks fetches it)."
            )
        yield from (f"Its {fault}." for fault in self.lists.faults)

    # Whether it answers, or has ended

    @cached_property
    def ending(self) -> Ending | None:
        return ending_of(self)

    @property
    def trouble(self) -> Trouble | None:
        """Why the last direct request failed."""
        return self.observed.trouble

    @property
    def is_silent(self) -> bool:
        """It accepts connections, and does not reply."""
        return self.trouble is not None and self.trouble.cause == "silent"

    @property
    def is_spared(self) -> bool:
        """It is not asked, since earlier connections still wait for it. Those of its workers may be among them."""
        return self.trouble is not None and self.trouble.held_back

    @property
    def is_outside_wait(self) -> bool:
        """It is silent, and is judged by its log. Meanwhile it takes in no worker and sends no task."""
        return self.is_silent and self.source is Source.LOG

    @property
    def is_unreachable(self) -> bool:
        """It cannot be asked, and neither a record nor a log stands in."""
        if self.trouble is None or self.is_silent:
            return False
        if self.observed.listing or self.source is Source.LOG:
            return False
        return self.unheard_seconds >= _EXIT_SECONDS  # one that exits drops a request, and refuses only the next

    @property
    def unheard_seconds(self) -> float:
        """For how long we have asked in vain for newer figures. A catalog that is down ages no manager."""
        heard = self.observed.heard or 0
        if self.source is Source.FILE:
            return 0
        if self.source is Source.CATALOG:
            return max((self.catalog_heard or heard) - heard, 0)
        return max(self.trouble.at - heard, 0) if self.trouble else 0

    @property
    def has_a_fresh_record(self) -> bool:
        listing = self.observed.listing
        return listing is not None and (self.catalog_heard or listing.heard) - listing.heard <= FRESH_SECONDS

    @property
    def shows_signs_of_work(self) -> bool:
        if self.log and self.log.last:
            return self.clock - self.log.last < max(self.grace, _QUIET_SECONDS)
        return self.has_a_fresh_record

    # Its workers

    @property
    def lists(self) -> Lists:
        return self.observed.lists

    @property
    def batch(self) -> Batch:
        return self.observed.batch

    @property
    def factories(self) -> tuple[Factory, ...] | None:
        """None if no catalog could say."""
        return self.observed.listing.factories if self.observed.listing else None

    @cached_property
    def machines(self) -> int | None:
        """How many workers can run a task, by the newer of the summary and the worker list."""
        if self.lists.workers is not None and (not self.lists_lag or self.manager.workers.machines is None):
            return sum(worker.machines for worker in self.lists.workers)
        return self.manager.workers.machines

    @cached_property
    def workers_by_age(self) -> Ranking:
        return Ranking([self.lists.age(worker.started) or 0 for worker in self.lists.workers or ()])

    @cached_property
    def logged_workers(self) -> dict[str, LoggedWorker]:
        """What the log knows of each worker, by the address that it has in the worker list. The latest wins."""
        workers = sorted(self.log.workers.values(), key=lambda worker: worker.left is None) if self.log else []
        return {worker.address or worker.id: worker for worker in workers}

    @property
    def workers_may_expire(self) -> bool:
        """False if the log shows that no worker has told of a time at which it will end."""
        return not (self.log and self.log.whole and self.log.workers_expire is False)

    @property
    def rejections(self) -> Rejections | None:
        return rejections_of(self)

    # Its tasks

    @cached_property
    def tasks(self) -> TaskCounts:
        """Without libraries and, in `succeeded`, without the non-zero exits that a log shows."""
        tasks = _without_libraries(self.manager.tasks, self.libraries.total())
        if self.log is None or self.source is Source.LOG:
            return tasks
        exited_badly = sum(category.exited_badly for category in self.log.categories.values())
        return self._without_bad_exits(tasks, self.log.tasks, exited_badly)

    @cached_property
    def categories(self) -> list[Category]:
        """Counted as `tasks` is. The task list and the log supply those that the summary leaves out."""
        listed = {
            one.name: replace(one, tasks=_without_libraries(one.tasks, self.libraries[one.name]))
            for one in self.manager.categories
        }
        if self.lists.groups is not None:
            waiting = by_category(self.waiting)
            for name in (self.running.keys() | waiting.keys()) - listed.keys():
                listed[name] = Category(name, TaskCounts(task_count(waiting.get(name, [])), self.running[name]))
        if self.log and self.source is not Source.LOG:
            for name, logged in self.log.categories.items():
                if name in listed:
                    tasks = self._without_bad_exits(listed[name].tasks, logged.tasks, logged.exited_badly)
                    listed[name] = replace(listed[name], tasks=tasks)
                else:  # a manager no longer lists a category once all its tasks have failed
                    listed[name] = category_of(logged)
        return list(listed.values())

    def _without_bad_exits(self, tasks: TaskCounts, logged: Counts, exited_badly: int) -> TaskCounts:
        """The manager counts a non-zero exit as a success. A part of a log shows only some of them."""
        if self.knows_exit_codes and (exited_badly or logged.repeated):
            return replace(tasks, succeeded=logged.succeeded)
        return replace(tasks, succeeded=max(tasks.succeeded - exited_badly, 0)) if tasks.succeeded else tasks

    @cached_property
    def waiting(self) -> tuple[WaitingGroup, ...]:
        """The task list is read a moment after the summary. So that both show one number, the summary's is taken."""
        groups = self.observed.waiting
        counted = {category.name: category.tasks.waiting for category in self.manager.categories}
        changed: dict[int, WaitingGroup] = {}
        for name, of_category in by_category(groups).items():
            if (waiting := counted.get(name)) is None:
                continue
            flowing = max(of_category, key=lambda group: (bool(group.if_empty), group.count))
            count = flowing.count + waiting - task_count(of_category)
            if count > 0 and count != flowing.count:
                changed[id(flowing)] = replace(flowing, count=count)
        return tuple(changed.get(id(group), group) for group in groups) if changed else groups

    def with_waiting(self, groups: Iterable[WaitingGroup]) -> "Run":
        """The same run, as if no other tasks waited."""
        run = copy.copy(self)
        vars(run)["waiting"] = tuple(groups)
        return run

    def never_fitted(self, group: WaitingGroup) -> bool:
        """Whether the log shows that no worker of the whole run was large enough."""
        sizes = self._sizes_of_all_workers
        everyone = (1 << len(sizes.sizes)) - 1
        return bool(everyone) and not without(everyone, sizes.too_little(group.size, everyone))

    @cached_property
    def _sizes_of_all_workers(self) -> Amounts:
        return Amounts([worker.size for worker in self.log.workers.values()] if self.log else [])

    @property
    def fit_nowhere(self) -> int:
        """How many waiting tasks no worker could take. It counts all of them, also after `with_waiting`."""
        return task_count(
            group for group in self.observed.waiting if group.ruled_out and group.if_empty == group.blocked
        )

    def start_times(self, category: str) -> tuple[float, float] | None:
        """See `LoggedCategory.start_times`. None where no log tells."""
        logged = self.log.categories.get(category) if self.log and self.log.whole else None
        return logged.start_times if logged else None

    def features_needed(self, groups: Iterable[WaitingGroup]) -> tuple[str, ...]:
        """The features that unfinished tasks of these groups' categories need, as far as `wqtop --run` noted them."""
        categories, needs = {group.category for group in groups}, self.inside.needs if self.inside else ()
        return tuple(sorted({name for need in needs if need.category in categories for name in need.features}))

    def unused_room(self, group: WaitingGroup) -> activity.Room | None:
        return activity.unused_room(self, group)

    @cached_property
    def running_groups(self) -> list[TaskGroup]:
        return [group for group in self.lists.groups or () if group.phase == "running"]

    @cached_property
    def running_tasks(self) -> list[TaskGroup]:
        """The running groups, without libraries."""
        return [group for group in self.running_groups if not group.is_library]

    @cached_property
    def libraries(self) -> Counter[str]:
        """Running libraries by category."""
        if self.lists.groups is None:
            return Counter({one.name: one.libraries for one in self.manager.categories if one.libraries})
        return _tally(group for group in self.running_groups if group.is_library)

    @cached_property
    def running(self) -> Counter[str]:
        """Running tasks by category, without libraries."""
        if self.lists.groups is not None:
            return _tally(self.running_tasks)
        if not self.manager.categories:
            return Counter({"": self.manager.tasks.running or 0})
        return Counter({one.name: one.tasks.running or 0 for one in self.manager.categories}) - self.libraries

    @property
    def paces(self) -> list[activity.Pace]:
        return activity.paces(self)

    @cached_property
    def busy_workers(self) -> list[activity.BusyWorker]:
        return activity.busy_workers(self)

    @property
    def sending(self) -> Arriving | None:
        """The file that the manager has been sending for a while."""
        return activity.if_slow(self.log.sending, self.clock) if self.log else None

    @property
    def time_use(self) -> TimeUse | None:
        return activity.time_use(self)

    @property
    def makeflow_rules(self) -> Rules | None:
        return self.log.rules if self.log else None

    @property
    def seconds_without_success(self) -> float | None:
        """As far as we know: without a log, a success before our first reading has no time."""
        if self.log and self.log.last_success:
            return max(self.clock - self.log.last_success, 0)
        if not self.tasks.succeeded:
            return self.uptime
        return self.at - (self.history.overall.last_success or self.history.first_seen)

    def task_seconds(self, category: str) -> float | None:
        """How long one of its tasks usually takes. The manager itself tells only the time of all categories."""
        logged = self.log.categories.get(category) if self.log else None
        if logged and logged.run_times:
            return logged.run_times.median
        manager = self.manager
        if any(other.name != category and other.tasks.succeeded for other in manager.categories):
            return None
        if not manager.task_seconds or not manager.tasks.succeeded:
            return None
        return manager.task_seconds / manager.tasks.succeeded

    # What went wrong

    @property
    def failed(self) -> int | None:
        """Without a log it is the manager's count, which can include attempts that were retried."""
        return self._failed(self.tasks.failed, self.log.tasks if self.log else None)

    @property
    def failed_for_good(self) -> int | None:
        return self._failed(self.manager.final_failures, self.log.tasks if self.log else None)

    @property
    def cancelled(self) -> int:
        return self.log.tasks.cancelled if self.log else self.manager.cancelled or 0

    def failed_in(self, category: str, counted: TaskCounts) -> int | None:
        logged = self.log.categories.get(category) if self.log else None
        return self._failed(counted.failed, logged.tasks if logged else None)

    @property
    def what_fails(self) -> str:
        """The noun for what `failed` counts."""
        return "rule" if self.makeflow_rules and self.makeflow_rules.failing is not None else "task"

    def in_rules(self, failed: int) -> int:
        """For Makeflow, the rules that so many failed tasks stand for: it makes a new task for each try."""
        rules = self.makeflow_rules
        if rules is None or rules.failing is None or not (self.log and self.log.tasks.failed):
            return failed
        return min(math.ceil(failed * rules.failing / self.log.tasks.failed), failed)

    def _failed(self, counted: int | None, logged: Counts | None) -> int | None:
        """The failed tasks. Unless it `sees_failures` that is only a lower bound, and then None in place of 0."""
        failed = self.in_rules(logged.failed) if logged else 0
        if logged is None or not self.knows_exit_codes:
            failed = max(counted or 0, failed)
        return failed if failed or self.sees_failures else None

    @property
    def keeps_library_logs(self) -> bool:
        return self.log is not None and self.log.keeps_library_logs

    def has_crashed(self, library: str | None) -> bool:
        """Whether the log shows calls that were lost because this library failed."""
        retries = self.log.retries.values() if self.log else ()
        return any(one.cause is Cause.LIBRARY and one.name in (library, None) for one in retries)

    def has_attempts_that_ended_by(self, cause: Cause | None) -> bool:
        """Whether the log has failures or retries of this cause."""
        if self.log is None or cause is None:
            return False
        failed = any(one.cause is cause for one in self.log.failures.values())
        return failed or any(one.cause is cause for one in self.log.retries.values())

    @cached_property
    def failures(self) -> list[Tally]:
        return tallies(self)

    @property
    def quotes(self) -> tuple[Quote, ...]:
        """All its own words that tell of a fault. `facts/quotes.py` says which belong to what."""
        output = self.observed.output
        return (self.log.quotes if self.log else ()) + (output.quotes if output else ())

    @property
    def ends_in_traceback(self) -> bool:
        """Whether the application ended with an uncaught exception, by its notes or by its output."""
        if self.inside and self.inside.has_raised:
            return True
        return self.observed.output is not None and self.observed.output.ends_in_traceback

    @property
    def hides_exceptions(self) -> bool:
        """Whether it is Parsl, and parsl.log is unread. To the manager, an app that raises has succeeded."""
        return self.application == "parsl" and not (self.log and self.log.application_log_read)

    @property
    def system_errors(self) -> dict[str, SystemErrors]:
        return self.log.system_errors if self.log else {}

    @cached_property
    def bad_workers(self) -> BadWorkers | None:
        return bad_workers_of(self)

    @cached_property
    def loop(self) -> loops.Loop | None:
        return loops.loop_of(self)


def _without_libraries(tasks: TaskCounts, libraries: int) -> TaskCounts:
    return replace(tasks, running=max(tasks.running - libraries, 0)) if tasks.running and libraries else tasks


def _tally(groups: Iterable[TaskGroup]) -> Counter[str]:
    tally = Counter[str]()
    for group in groups:
        tally[group.category] += group.count
    return tally
