"""One picture of a run. `merge.py` makes it."""

from collections import Counter
from typing import Literal

from wqtop.model import (
    Category,
    Depth,
    Factory,
    Lists,
    Manager,
    Source,
    TaskCounts,
    TaskGroup,
    Trouble,
    Value,
    WaitingGroup,
)
from wqtop.model.batch import Batch
from wqtop.model.failures import Rules
from wqtop.model.inside import Inside
from wqtop.model.local import LocalManager
from wqtop.model.log import LoggedWorker, RunLog
from wqtop.model.manager import Application
from wqtop.model.name import Name
from wqtop.model.options import Options
from wqtop.model.quotes import Quote
from wqtop.run import counts
from wqtop.run.history import History
from wqtop.run.observations import FRESH_SECONDS, Observations
from wqtop.run.views import Views

EndSign = Literal[
    "aborted",
    "log closed",
    "log cut short",
    "log left open",
    "log left open with tasks",
    "log quiet",
    "workers released",
    "process gone",
    "port taken",
    "port closed",
    "unheard",
]


class Ending(Value, frozen=True):
    """How a run has ended, and what it left."""

    sign: EndSign
    """What shows it."""
    cause: Literal["exited", "died"] | None = None
    certain: bool = True
    counts_are_final: bool = False
    quiet: float = 0
    """For how many seconds nothing was heard, where that is the only sign."""
    left: int = 0
    """The tasks that were unfinished at the last that is known."""
    may_have_finished: bool = False
    """Those may have finished between the last reading and the end."""
    provisional: bool = False
    """Its catalog has not been read since, and may know how it ended."""
    settled: bool = False
    """The last figures show how the run stood, rather than how it closed down."""

    @property
    def is_cut_short(self) -> bool:
        """Its log ends within a line, so the run may have gone on beyond it."""
        return self.sign == "log cut short"

    @property
    def how(self) -> Literal["exited", "died", "ended", "unknown"]:
        if not self.certain or self.may_have_finished or self.is_cut_short:
            return "unknown"
        return self.cause or "ended"


class Run(Value, frozen=True):
    """What rules, accounts, panes and reports read, so that they cannot disagree.

    Each field takes its best source, and is None or empty where none tells. A run that has ended is as it stood at its
    last moment.
    """

    observed: Observations
    options: Options
    grace: float
    catalog_heard: float | None
    """When the catalog was last read."""

    # Who it is
    key: str
    name_parts: Name
    """What its owner knows it by: the project, or else the script and its folder."""
    application: Application | None
    is_script: bool
    """The user's own code has the manager at hand. With no `application` either, nothing tells what runs it."""
    process: LocalManager | None
    address: str | None
    host: str | None
    port: int | None
    mine: bool
    named: bool

    # What is known of it, and as of when
    manager: Manager
    """Its summary, with the counts as the manager itself keeps them."""
    source: Source
    depth: Depth
    at: float
    """The time of its last reading, as of which it is judged."""
    uptime: float | None
    history: History
    lists: Lists
    log: RunLog | None
    inside: Inside | None
    """What `wqtop --run` has noted."""
    quotes: tuple[Quote, ...]
    """All its own words that tell of a fault. `diagnosis/quotes.py` says which belong to what."""
    views: Views
    """What its tasks, workers and application are seen to do."""
    trouble: Trouble | None
    """Why the last direct request failed."""

    # Its workers
    machines: int | None
    """How many workers can run a task, by the newer of the summary and the worker list."""
    logged_workers: dict[str, LoggedWorker]
    """What the log knows of each worker, by the address that it has in the worker list."""
    batch: Batch
    factories: tuple[Factory, ...] | None
    """None if no catalog could say."""

    # Its tasks
    tasks: TaskCounts
    """Without libraries and, in `succeeded`, without the non-zero exits that a log shows."""
    categories: list[Category]
    """Counted as `tasks` is."""
    waiting: tuple[WaitingGroup, ...]
    running: Counter[str]
    """Running tasks by category, without libraries."""
    running_groups: list[TaskGroup]
    running_tasks: list[TaskGroup]
    """The running groups, without libraries."""
    sees_failures: bool
    """Whether `failed` is the whole count. A manager counts no non-zero exit, and Parsl hides its exceptions."""
    hides_exceptions: bool
    """It is Parsl, and parsl.log is unread. To the manager, an app that raises has succeeded."""
    failed: int | None
    """Without a log it is the manager's count, which can include attempts that were retried."""
    failed_for_good: int | None
    cancelled: int
    makeflow_rules: Rules | None

    ending: Ending | None = None

    @property
    def name(self) -> str:
        return str(self.name_parts)

    @property
    def pid(self) -> int | None:
        return self.process.pid if self.process else None

    @property
    def watched(self) -> bool:
        return self.mine or self.named

    @property
    def parsl_log(self) -> str | None:
        return (self.process and self.process.parsl_log) or (self.log and self.log.application_log) or None

    def failed_in(self, category: str, counted: TaskCounts) -> int | None:
        logged = self.log.categories.get(category) if self.log else None
        return counts.failed(counted.failed, logged.tasks if logged else None, self.log, self.sees_failures)

    # What its log can tell

    @property
    def knows_exit_codes(self) -> bool:
        return self.log is not None and self.log.whole

    @property
    def knows_why_attempts_end(self) -> bool:
        return self.log is not None and self.log.has_debug

    @property
    def share_of_log_read(self) -> float | None:
        """None once all of it has been read, or if there is none."""
        return self.log.progress if self.log else None

    @property
    def is_loading(self) -> bool:
        """Its log was opened as a file, and is still being read."""
        return self.observed.opened and self.share_of_log_read is not None

    @property
    def is_only_its_beginning(self) -> bool:
        """What has been read so far says nothing of how the run stands now."""
        return self.is_loading and self.log is not None and not self.log.newest_only

    @property
    def ends_in_traceback(self) -> bool:
        """Whether the application ended with an uncaught exception, by its notes or by its output."""
        if self.inside and self.inside.has_raised:
            return True
        return self.observed.output is not None and self.observed.output.ends_in_traceback

    def has_attempts_that_ended_by(self, cause: str | None) -> bool:
        """Whether the log has failures or retries of this cause."""
        if self.log is None or cause is None:
            return False
        failed = any(one.cause == cause for one in self.log.failures.values())
        return failed or any(one.cause == cause for one in self.log.retries.values())

    # Times

    @property
    def clock(self) -> float:
        """The present by the clock of its log, which stops when the manager ends."""
        if self.ending or self.observed.gone_at:
            return (self.log and self.log.last) or 0
        return self.observed.log_clock(self.at)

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
    def tasks_heard(self) -> float | None:
        return self.observed.tasks_heard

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

    def is_past_grace(self, seconds: float | None) -> bool:
        """A time that is not known counts as long."""
        return seconds is None or seconds >= self.grace

    # Whether it answers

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
