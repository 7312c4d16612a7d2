"""The words in and beside one run's logs: the manager's complaints, commands, results, and the logs of libraries."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.failures import SystemErrors
from wqtop.model.flow import Apps
from wqtop.model.inside import Inside
from wqtop.model.log import RunLog
from wqtop.model.quotes import Quote, Speaker
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs import lines
from wqtop.sources.logs.debug import DebugFacts
from wqtop.sources.logs.runs import LogFiles
from wqtop.sources.quotes import files
from wqtop.sources.quotes.exceptions import Raised
from wqtop.sources.quotes.inside import InsideNotes
from wqtop.sources.quotes.parsl import ParslLog
from wqtop.sources.quotes.picking import SYSTEM_ERROR, SYSTEM_ERRORS, Collector, Piece

_OF_THE_NETWORK = re.compile(r"ECONN|EHOST|ENET|EPIPE|ETIMEDOUT|ENOTCONN|EAGAIN|EINTR|EINPROGRESS")
"""Errors that do not count: a manager meets them whenever a worker or a catalog goes away."""
_PYTHON_WRAPPER = re.compile(r" w\w*_[\da-f]{8}-")
_FAILED_RULE = re.compile(rb"\d{16} (?P<rule>\d{1,12}) 3 (?P<task>\d{1,12}) ")


class Spoken(Value, frozen=True):
    """What a run has said of itself so far. Fields that the RunLog has too are described there."""

    quotes: tuple[Quote, ...]
    commands: dict[int, Quote]
    system_errors: dict[str, SystemErrors]
    inside: Inside | None
    port: int | None
    raised: Raised
    tracebacks: Counter[str]
    application_log_read: bool
    apps: Apps | None
    unseen_results: int
    faults: tuple[str, ...]


class BesideLog:
    """Gathers quotes and exceptions as the run goes on."""

    def __init__(self, logs: LogFiles, debug: DebugFacts) -> None:
        self.debug = debug
        self.collector, self.raised = Collector(), Raised()
        self._logs = logs
        self._folder = logs.transactions.absolute().parent.parent
        parsl_log = logs.application_log
        self._parsl = ParslLog(parsl_log, logs.transactions, self.collector, self.raised) if parsl_log else None
        self._inside = InsideNotes(logs.transactions, self.collector, self.raised)
        self._errors: dict[str, SystemErrors] = {}
        self._commands: dict[int, Quote] = {}
        self._results_read = 0

    def read(self, pid: int | None, started: float) -> object:
        """Read what is new. Returns a value that changes whenever there is something new to say."""
        debug = self.debug
        self.collector.secrets |= debug.variables.keys()
        self._read_complaints(debug)
        self._inside.read(pid, started)
        self._read_results(debug)
        for name in list(debug.library_logs):
            if log := files.tail(self._folder / "library-logs" / Path(name).name, Speaker.LIBRARY):
                self.collector.add_failure(log)
                debug.library_logs.remove(name)
        if self._parsl:
            if debug.call_categories:  # each copy of a library takes one of the manager's ids
                self._parsl.ids_match = False
            with suppress(SourceError):
                self._parsl.read(started)
        apps = self._parsl and self._parsl.open_apps.counted()
        return self.collector.quotes(), self.raised.failed.total(), self.raised.tries.total(), self._inside.offset, apps

    def spoken(self, log: RunLog, journal: Path | None) -> Spoken:
        """All that has been read. The log says which tasks' commands are of interest."""
        parsl, inside = self._parsl, self._inside
        faults = inside.faults()
        if parsl and parsl.skipped_start:
            faults.append("Only the newest part of parsl.log was read, so earlier exceptions are not counted.")
        calls = sum(one.tasks.succeeded for name, one in log.categories.items() if name in self.debug.call_categories)
        self._keep_commands(log, journal)
        return Spoken(
            quotes=self.collector.quotes(),
            commands=self._commands,
            system_errors=dict(self._errors),
            port=inside.port,
            inside=inside.inside,
            raised=self.raised,
            tracebacks=inside.tracebacks(),
            application_log_read=parsl is not None and parsl.is_read,
            apps=parsl.open_apps.counted() if parsl else None,
            unseen_results=0 if parsl or inside.inside else max(calls - self._results_read, 0),
            faults=tuple(faults),
        )

    def _read_complaints(self, debug: DebugFacts) -> None:
        while debug.complaints:
            at, line, is_explained = debug.complaints.popleft()
            self.collector.add_output(Piece(line, str(self._logs.debug), Speaker.MANAGER, at=at))
            error = re.search(SYSTEM_ERROR, line)
            if error and not is_explained and not _OF_THE_NETWORK.match(name := SYSTEM_ERRORS[error[0]]):
                self._errors[name] = SystemErrors(self._errors[name].count + 1 if name in self._errors else 1, at)

    def _read_results(self, debug: DebugFacts) -> None:
        """Look into the newest results of function calls. An orderly exit deletes them."""
        while debug.results:
            at, task, host, name = debug.results.popleft()
            if (sent := debug.sent.get(task)) is None or not sent.is_call or self._inside.inside or self._parsl:
                continue
            with suppress(SourceError):
                piece = files.exception_of_call(self._logs.transactions, name)
                self._results_read += 1
                if piece and self.raised.add(task, sent.category, at):
                    self.collector.add_failure(replace(piece, task=task, category=sent.category, host=host, at=at))

    def _keep_commands(self, log: RunLog, journal: Path | None) -> None:
        """Keep the commands of the examples that have not simply succeeded, unless they only wrap a Python function."""
        if log.application == "parsl":
            return
        has_failed_rules = journal is not None and log.tasks.failed > 0 and not self.debug.sent
        of_rules = _commands_of_failed_rules(journal) if journal and has_failed_rules else {}
        raised, before, self._commands = self.raised.tasks, self._commands, {}
        for task in log.examples.values():
            if task.attempt_count == 1 and task.attempts[-1].outcome == "succeeded" and task.id not in raised:
                continue
            sent = self.debug.sent.get(task.id)
            command, file = (sent.command, self._logs.debug) if sent else of_rules.get(task.id, ("", None))
            if not command:
                command, file = self._inside.commands.get(task.id, ""), self._inside.path
            if task.id in before:
                self._commands[task.id] = before[task.id]
            elif command and not _PYTHON_WRAPPER.search(command):
                quote = Quote(self.collector.safe(command), 1, str(file), Speaker.COMMAND, tasks=(task.id,))
                self._commands[task.id] = replace(quote, category=task.category)


def _commands_of_failed_rules(journal: Path) -> dict[int, tuple[str, Path]]:
    """The commands of the last ten rules that failed, by task, each with its file in makeflow.failed.N."""
    commands = {}
    with suppress(SourceError):
        for failed in list(filter(None, map(_FAILED_RULE.match, lines.tail(journal, False))))[-10:]:
            rule, path = files.failed_rule(journal, int(failed["rule"]))
            if rule:
                commands[int(failed["task"])] = rule.command, path
    return commands
