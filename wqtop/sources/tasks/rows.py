"""Gives each task's row as soon as the log has its outcome, so that a log of any length fits in memory."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from wqtop.model.causes import Cause
from wqtop.model.log import RunLog
from wqtop.model.resources import Resources
from wqtop.model.tasks import TaskOutcome, TaskRow, Told
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import fields
from wqtop.sources.logs.debug import Why
from wqtop.sources.logs.failures import RAN_TO_ITS_END
from wqtop.sources.logs.journal import Journal
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.logs.reader import Reader
from wqtop.sources.logs.runs import FoundRun
from wqtop.sources.logs.state import TrackedAttempt
from wqtop.sources.logs.transfers import Transfers
from wqtop.sources.quotes.inside import failures_noted
from wqtop.sources.quotes.picking import Collector
from wqtop.sources.tasks import makeflow, parsl, script, sent

_OUTCOMES: dict[str, TaskOutcome] = {"SUCCESS": "succeeded", "CANCELLED": "cancelled", "": "unfinished"}
_LACKS = (Cause.INPUT_MISSING, Cause.OUTPUT_MISSING, Cause.LIBRARY)
_NOT_MEASURED = Resources()
_OF_AN_EXCEPTION = (Cause.EXIT_CODE, Cause.OUTPUT_MISSING)
"""How TaskVine logs a Python task that has raised."""


class _NoTransfers(Transfers):
    """No row needs them, and they take a fifth of the time."""

    def _pass_over(self, *_: bytes) -> None:
        pass

    by_manager = by_worker = by_work_queue = _pass_over  # type: ignore[assignment]


class TaskRows:
    """The rows of one run, or `only_failed` ones. Reading them raises SourceError."""

    log: RunLog
    """The run, once the rows have been read. Its successes are not counted."""

    def __init__(self, run: FoundRun, *, only_failed: bool) -> None:
        self.run = run
        self.has_notes = False
        self.hides_exceptions = False
        """Some that are listed as succeeded, or not listed as failed, may have raised."""
        self.only_failed = only_failed
        self._reader = Reader(replace(run.files, may_be_quoted=False), run.span)
        self._sent: sent.SentTasks | None = None
        self._told: Told = {}
        self._application_decides = False
        """Parsl and Makeflow try again with a new task, so only they can say what has failed in the end."""
        self._rows: list[TaskRow] = []

    def __iter__(self) -> Iterator[TaskRow]:
        reader, files = self._reader, self.run.files
        with closing(reader), ExitStack() as stack:
            reader.read_until(0)  # all of the debug log, and no transaction yet
            tasks = reader.run.tasks
            tasks.on_outcome, tasks.transfers = self._add, _NoTransfers(tasks.workers)
            if reader.debug and reader.debug.matched and files.debug:
                file = stack.enter_context(LogFile(files.debug, files.allow_other_owners))
                self._sent = sent.SentTasks(file, reader.debug.time_of, wants_inputs=self.only_failed)
            reader.read_until(self.run.started or 0)
            self._told = self._ask_application()
            while not reader.read(deadline=0):
                yield from self._take_rows()
            reader.read_side_files()
            self.log = reader.log_to_its_end()
            yield from self._take_rows()
            waiting = ((task, TrackedAttempt(request, None, None)) for task, request in tasks.waiting.items())
            for task, attempt in chain(tasks.ended.items(), tasks.running.items(), waiting):
                self._add(task, attempt, "", None, None)
                yield from self._take_rows()
        if self.only_failed and self._application_decides:  # such as a rule that ran locally
            yield from (row for row in self._told.values() if row.outcome == "failed")

    def _take_rows(self) -> list[TaskRow]:
        rows, self._rows = self._rows, []
        return rows

    def _ask_application(self) -> Told:
        files, run, quoter = self.run.files, self._reader.run, Collector()
        debug = run.tasks.debug
        quoter.secrets |= debug.variables.keys()
        with suppress(SourceError):
            if files.application_log:
                told = parsl.failed_apps(self.run, files.application_log, quoter, ids_match=not debug.call_categories)
                self._application_decides = True
                self.hides_exceptions = min(told, default=0) < 0 and not self.only_failed
                return told
            if workflow := Journal(files).read(run):
                self._application_decides = True
                return makeflow.failed_rules(workflow, quoter)
        noted = failures_noted(files.transactions, run.pid, self.run.started or 0)
        self.has_notes = noted is not None
        self.hides_exceptions = files.application == "parsl" or (bool(debug.call_categories) and noted is None)
        return script.raised_calls(files.transactions, debug, quoter) | script.failed_tasks(noted or {}, quoter)

    def _add(self, task: int, attempt: TrackedAttempt, result: str, exit_code: int | None, why: Why | None) -> None:
        """Make a task's row. `result` is CCTools' word, and `why` is given if the manager saw it fail."""
        tasks, worker, told = self._reader.run.tasks, attempt.worker, self._told.pop(task, None)
        command, inputs = None, None
        if result == "INPUT_MISSING" and task in tasks.debug.missing:  # it was never sent
            inputs = self._inputs_of_unsent.get(task)
        elif self._sent and worker:
            command, inputs = self._sent.take(task)
        if self.only_failed and (told.outcome != "failed" if told else why is None or self._application_decides):
            return
        retried = tasks.failure_index.retried.get(task)
        row = TaskRow(
            task,
            attempt.request.category.name or None,
            "failed" if why else _OUTCOMES[result],
            exit_code if result in RAN_TO_ITS_END else None,
            (retried.task.attempt_count if retried else 0) + (worker is not None),
            worker.host if worker else None,
            fields.seconds(attempt.start),
            fields.seconds(attempt.end),
            attempt.request.size,
            fields.size(attempt.report.partition(b"}")[2]) if b'"cpu_time"' in attempt.report else _NOT_MEASURED,
            command,
        )
        if why:
            error = f"missing: {why.name}" if why.name and why.cause in _LACKS else None
            row = replace(row, cause=why.cause or result.lower().replace("_", "-"), error=error, inputs=inputs)
        self._rows.append(self._with_told(replace(row, inputs=inputs), told) if told else row)

    @cached_property
    def _inputs_of_unsent(self) -> dict[int, sent.Inputs]:
        graph = self.run.files.transactions.with_name("taskgraph")
        return sent.inputs_in_graph(graph, self._reader.run.tasks.debug.missing) if self.only_failed else {}

    def _with_told(self, row: TaskRow, told: TaskRow) -> TaskRow:
        """The application knows best, unless the manager names a limit or a file as the cause."""
        if told.cause is Cause.EXCEPTION and row.cause in _OF_AN_EXCEPTION:
            row = replace(row, cause=None)
        is_wrapper = self.only_failed and self.run.files.application == "parsl"
        return replace(
            row,
            outcome=told.outcome,
            exit_code=told.exit_code or (row.exit_code if row.cause else None),
            command=told.command if is_wrapper else row.command or told.command,
            cause=row.cause or told.cause,
            error=told.error if told.error or row.error is None else row.error,
            inputs=row.inputs if told.inputs is None else told.inputs,
            name=told.name,
            number=told.number,
            tries=told.tries,
        )
