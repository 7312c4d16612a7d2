"""The tabs of one manager. Each arranges its panes, and hands them their part of the Status."""

from typing import Any, ClassVar

from textual.containers import Vertical

from wqtop import words
from wqtop.diagnosis.explain import explain
from wqtop.diagnosis.outcomes import failed
from wqtop.model import Fit, Snapshot, Status
from wqtop.model.log import LoggedTask
from wqtop.ui.panes.absent_workers import Departed, Jobs, listed_jobs
from wqtop.ui.panes.account import Account
from wqtop.ui.panes.attempts import Attempts
from wqtop.ui.panes.bars import Hints
from wqtop.ui.panes.failures import Hosts, Kinds, host_records, kinds
from wqtop.ui.panes.findings import NO_LOG, advised_command
from wqtop.ui.panes.history import Events, Graphs
from wqtop.ui.panes.list_age import list_age, notes, read_apart
from wqtop.ui.panes.record import Record
from wqtop.ui.panes.tasks import Tasks
from wqtop.ui.panes.timeline import Timeline
from wqtop.ui.panes.why import Findings, Groups, Proof
from wqtop.ui.panes.workers import Workers
from wqtop.ui.widgets.table import Table


class Page(Vertical):
    """Only the page in view is kept current."""

    NAME: ClassVar[str]

    def show(self, status: Status, snapshot: Snapshot) -> None:
        raise NotImplementedError

    def follow_cursor(self, status: Status) -> None:
        """Bring up to date the panes that depend on another one's cursor."""

    def command(self, status: Status) -> str | None:
        return advised_command(status)

    def hints(self) -> Hints:
        return ()


class WhyPage(Page):
    NAME = "Why"

    def __init__(self) -> None:
        self.findings, self.groups, self.proof = Findings(), Groups(), Proof()
        self._explained: Findings | Groups = self.findings
        super().__init__(self.findings, self.groups, self.proof)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.findings.needs_rows(len(status.findings))
        self.findings.show(status.findings)
        self.groups.display = bool(status.fits)
        self.groups.needs_rows(len(status.fits))
        apart = list_age(status) or read_apart(sum(fit.count for fit in status.fits), status)
        self.groups.subtitle(notes(Groups.LEGEND, "as at its end" if status.ended else apart))
        self.groups.show(status.fits)

    def follow_cursor(self, status: Status) -> None:
        if isinstance(self.screen.focused, Findings | Groups):
            self._explained = self.screen.focused
        self.proof.subject = (status, self._explained.selected)

    def command(self, status: Status) -> str | None:
        subject = self._explained.selected
        if isinstance(subject, Fit):
            return explain(status, subject).worker_command
        return subject.command if subject else None


class WorkersPage(Page):
    NAME = "Workers"

    def __init__(self) -> None:
        self.connected, self.jobs, self.departed = Workers(), Jobs(), Departed()
        super().__init__(self.connected, self.jobs, self.departed)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        jobs = listed_jobs(status.batch, snapshot.untied_jobs if status.watched else ())
        departed = [worker for worker in status.log.workers.values() if worker.left] if status.log else []
        self.connected.status = status
        self.jobs.show(jobs)
        self.departed.show(departed)
        lengths: dict[Table[Any], int] = {
            self.connected: len(status.lists.workers or ()),
            self.jobs: len(jobs),
            self.departed: len(departed),
        }
        longest = max(lengths, key=lengths.__getitem__)
        for table, length in lengths.items():
            table.display = table is longest or length > 0
            table.needs_rows(None if table is longest else length)


class TasksPage(Page):
    NAME = "Tasks"

    def __init__(self) -> None:
        self.tasks, self.attempts = Tasks(), Attempts()
        super().__init__(self.tasks, self.attempts)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        """Where the manager cannot list its tasks, its log's sample joins the groups."""
        self.tasks.status = status
        log = status.log if status.ended or status.lists.tasks is None else None
        self.attempts.display = bool(log and log.examples)
        self.tasks.needs_rows(max(len(status.lists.groups or ()), 2) if self.attempts.display else None)
        if log:
            self.attempts.show_tasks(log.examples.values(), status)


class TimePage(Page):
    NAME = "Time"

    def __init__(self) -> None:
        self.graphs, self.events = Graphs(), Events(with_managers=False)
        super().__init__(self.graphs, self.events)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.graphs.status = status
        self.events.show_if_any([event for event in reversed(snapshot.events) if event.key == status.key])


class RecordPage(Page):
    NAME = "Record"

    def __init__(self) -> None:
        self.record = Record()
        super().__init__(self.record)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.record.status = status


class FailuresPage(Page):
    NAME = "Failures"

    def __init__(self) -> None:
        self.kinds, self.hosts, self.attempts = Kinds(), Hosts(), Attempts()
        super().__init__(self.kinds, self.hosts, self.attempts)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        rows = kinds(status.log) if status.log else []
        self.kinds.nothing = _without_causes(status)
        self.kinds.needs_rows(len(rows) or None)
        self.kinds.show(rows)

    def follow_cursor(self, status: Status) -> None:
        kind, log = self.kinds.selected, status.log
        self.hosts.show_if_any(host_records(kind, log) if log else [])
        self.attempts.display = kind is not None
        if kind and log:
            tasks = [task for task in log.examples.values() if kind.includes(task) and self._on_chosen_host(task)]
            self.attempts.show_tasks(tasks, status)

    def _on_chosen_host(self, task: LoggedTask) -> bool:
        """A host is chosen from when its table gets the focus until the causes get it back."""
        record = self.hosts.selected
        if record is None or self.screen.focused is self.kinds:
            return True
        return any(attempt.host == record.host for attempt in task.attempts)


def _without_causes(status: Status) -> list[str]:
    if status.log is None:
        counted = f"The manager counts {words.number(failed(status))} failed, without those that exited non-zero."
        return [counted, NO_LOG]
    if status.log.application == "parsl":
        where = status.log.application_log or "parsl.log"
        return [f"Its log shows no failure, but Parsl hides its apps' exceptions from it. They are in {where}."]
    return ["Its log shows no failure and no retry."]


class TimelinePage(Page):
    NAME = "Timeline"

    def __init__(self) -> None:
        self.timeline = Timeline()
        super().__init__(self.timeline)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.timeline.nothing = ["No worker has joined."] if status.log else [NO_LOG]
        self.timeline.run = status.log

    def hints(self) -> Hints:
        return Timeline.ZOOMED_KEYS if self.timeline.zoomed else Timeline.KEYS


class RunPage(Page):
    NAME = "Run"

    def __init__(self) -> None:
        self.account = Account()
        super().__init__(self.account)

    def show(self, status: Status, snapshot: Snapshot) -> None:
        self.account.status = status
