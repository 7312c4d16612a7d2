"""What several panes say of a manager: its name, its findings, and how fresh its figures are."""

from typing import ClassVar

from textual.containers import Vertical
from textual.widget import Widget

from wqtop import masking, words
from wqtop.diagnosis.limits import of_evidence
from wqtop.explain.standing import began, finished_well, state_word, when_it_began
from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Code, Finding, Source, State
from wqtop.model.quotes import Quote, Speaker
from wqtop.ui.charts import bar
from wqtop.ui.pager import Place
from wqtop.ui.spans import GLYPHS, INDENT, Line, badge, commented, fitted, plain, shortened, tone, width_of, wrapped
from wqtop.ui.widgets import Age, Hints

ENGINES = {"wq": "Work Queue", "vine": "TaskVine", None: ""}
NO_LOG = (
    "This needs the manager's log, and none was found. wqtop reads the logs of your own managers, on this machine or a "
    "shared disk. To open one yourself: wqtop ./PATH"
)

_OUTCOMES = {"done": ("✓", "running"), "failed": ("✗", "stuck"), "died": ("✗", "stuck"), "unknown": ("?", "dim")}
_SHORTEST_BAR, _LONGEST_BAR = 8, 40
_MOST_FINDINGS = 6
_WORTH_ADVICE = (Code.OVERSIZED, Code.LONG_TASKS)  # they are no faults, but their advice is their point
_NOTABLE_LAG_SECONDS = 5  # more than two intervals


class Page(Vertical):
    """A tab of the manager screen. It arranges its panes, and is kept current only while it is in view."""

    NAME: ClassVar[str]

    def show(self, status: Status, snapshot: Snapshot) -> None:
        raise NotImplementedError

    def follow_cursor(self, status: Status, focused: Widget | None) -> None:
        """Updates the panes that depend on another one's cursor."""

    def command(self, status: Status) -> str | None:
        """What `y` copies."""
        return advised_command(status)

    def place(self, status: Status) -> Place | None:
        """What `o` opens."""
        return quoted_place(status)

    def hints(self) -> Hints:
        return ()


def title_of(status: Status) -> str:
    manager = status.run.manager
    version = f"{ENGINES[manager.engine]} {manager.version or ''}".strip()
    parts = (status.name, None if status.run.mine else manager.owner, status.place, version)
    return " · ".join(words.name(part) for part in parts if part)


def standing(status: Status, state_width: int = 0) -> Line:
    """Its state and how far it is, as in '● busy 62% ~14m'; or, once it has ended, its outcome."""
    if outcome := status.outcome:
        mark, role = _OUTCOMES[outcome.kind]
        return plain(f"{mark} {outcome.brief}", role)
    state = badge(status.state, state_word(status))
    if status.progress is None or 0 < state_width < width_of(state):  # a long word takes the place of the share
        return state
    if not state_width:
        return state + plain(f" {status.progress.brief}")
    percent, _, left = status.progress.brief.partition(" ")
    return fitted(state, state_width) + plain(f" {percent:>3} {left}".rstrip())


def progress_line(status: Status, width: int) -> Line:
    """How far it is in words, which say what is counted, and as a bar if there is room."""
    if (share := status.run.share_of_log_read) is not None:
        return plain(f"reading its log: {int(share * 100)}%  ") + bar([(share, "accent")], 1, min(width, _LONGEST_BAR))
    if (progress := status.progress) is None:
        return ()
    failed = min(status.run.failed_for_good or 0, progress.done) if progress.of == "tasks" else 0
    sentence = progress.sentence + (f", {words.rate(status.per_minute)}/min" if status.per_minute else "")
    room = min(width - len(sentence) - 2, _LONGEST_BAR)
    drawn = bar([(progress.done - failed, "running"), (failed, "stuck")], progress.total, room)
    return plain(sentence) + (plain("  ") + drawn if room >= _SHORTEST_BAR else ())


def _whole_minutes(seconds: float) -> str:
    """An age that seldom repaints.

    >>> _whole_minutes(59), _whole_minutes(119), _whole_minutes(7200)
    ('<1m', '1m', '2h')
    """
    if seconds < 120:
        return "<1m" if seconds < 60 else "1m"
    return words.age(seconds)


def stuck_for(status: Status) -> str | None:
    return None if status.stuck_seconds is None else _whole_minutes(status.stuck_seconds)


def lasted(status: Status) -> str:
    """'stuck for 4m · up 2h', or 'started Mar 01 10:15 · ran 12 min'."""
    uptime = status.run.uptime
    parts = [f"stuck for {stuck_for(status)}"] if stuck_for(status) else []
    if status.ended and began(status):
        parts.append(f"started {when_it_began(status)}")
    if uptime is not None:
        parts.append(f"ran {words.span(uptime)}" if status.ended else f"up {_whole_minutes(uptime)}")
    return " · ".join(parts)


def show_age(widget: Age, status: Status | None, now: float) -> None:
    """Shows where the manager's figures come from, and how old they are."""
    if status is None:
        widget.show(None)
    elif status.run.heard is None:
        source = "file, no date" if status.run.source is Source.FILE else "no answer yet"
        widget.show(None, _source_role(status), source)
    else:
        source = "answered" if status.run.source is Source.LIVE else status.run.source
        widget.show(now - status.run.heard, _source_role(status), source)


def _source_role(status: Status) -> str:
    return "warning" if status.run.trouble and not status.ended else "dim"


def verdict_lines(status: Status, width: int, height: int) -> list[Line]:
    """Its findings. Only a problem comes with advice, and beside a problem nothing is said of full workers."""
    if not status.findings:
        return wrapped(f"{status.why.capitalize()}.", width, "", ((f" {GLYPHS[status.state]} ", status.state.word),))
    worst, *others = status.findings
    findings = [worst, *(one for one in others if one.code is not Code.WORKERS_FULL or worst.state < State.WARNING)]
    if status.ended and others and others[0].state >= State.WARNING:  # what went wrong matters more than the exit
        findings.sort(key=lambda finding: finding is status.end)
    lines: list[Line] = []
    for finding in findings[:_MOST_FINDINGS]:
        if finding is status.end and (finished := finished_well(status)):
            lines += wrapped(finished, width, "", ((" ✓ ", "running"),))
            continue
        is_problem = finding.state >= State.PENDING or finding is status.end or finding.code in _WORTH_ADVICE
        lines += finding_lines(finding, status, width, height, advise=is_problem)
    if (hidden := len(findings) - _MOST_FINDINGS) > 0:
        lines += wrapped(f"and {hidden:,} more: enter lists them", width, "dim", INDENT)
    return lines


def finding_lines(finding: Finding, status: Status, width: int, height: int, *, advise: bool = True) -> list[Line]:
    """Its summary, quotes, advice and command. If they exceed `height`, the first quote and the command lead."""
    glyph = ((f" {GLYPHS[finding.state]} ", finding.state.word),)
    summary = wrapped(finding.summary, width, tone(finding.state), glyph)
    quotes = [_quote_lines(quote, status, width) for quote in finding.quotes]
    leading, other_quotes = quotes[0] if quotes else [], [line for lines in quotes[1:] for line in lines]
    if not advise:
        return summary + leading
    advice, command = wrapped(finding.advice, width, "dim", INDENT), command_lines(finding.command, width)
    in_order = summary + leading + other_quotes + advice + command
    if len(in_order) <= height:
        return in_order
    above = max(height - len(leading), 1)  # a long summary must not push the quote out of view
    return summary[:above] + leading + summary[above:] + command + other_quotes + advice


def _quote_lines(quote: Quote, status: Status, width: int) -> list[Line]:
    """Its count, its words and its file, which takes a line of its own if it must."""
    count = INDENT + plain(f"{quote.lead} ", "dim")
    if quote.speaker is Speaker.COMMAND:
        return wrapped(quote.text, width, "", count)
    lines = wrapped(quote.text, width, "strong", count)
    if not (file := quote.brief_file(status.run.manager.working_dir)):
        return lines
    if len(file) + 2 <= width - width_of(lines[-1]):
        return [*lines[:-1], lines[-1] + plain(f"  {file}", "accent")]
    return [*lines, plain(" " * width_of(count) + shortened(file, width - width_of(count)), "accent")]


def command_lines(command: str | None, width: int) -> list[Line]:
    if not command:
        return []
    if masking.MASK not in masking.mask(command):
        return wrapped(command, width, "command", ((" $ ", "dim"),))
    note = commented("Not ready to paste: a secret is masked. y copies it whole.", width, "warning")
    return note + commented(command, width)


def limit_lines(status: Status, width: int) -> list[Line]:
    """What its evidence lacks. How often it is asked is left out, since the age shows that."""
    limits = of_evidence(status.run)
    return [line for limit in limits for line in wrapped(limit, width, _source_role(status), ((" · ", "dim"),))]


def advised_command(status: Status | None) -> str | None:
    """The command of the worst finding that has one."""
    findings = status.findings if status else ()
    return next((finding.command for finding in findings if finding.command), None)


def place_of(quote: Quote | None) -> Place | None:
    return Place(quote.file, quote.text, quote.offset) if quote and quote.file else None


def quoted_place(status: Status | None) -> Place | None:
    """Where the leading quote stands."""
    findings = status.findings if status else ()
    return place_of(next((quote for finding in findings for quote in finding.quotes if quote.file), None))


def use_text(resource: str, used: float | None, total: float | None) -> str:
    """How much of a resource is reserved.

    >>> use_text("cores", 3, 4), use_text("memory", 500, 2000), use_text("gpus", 0, 0)
    ('3/4', '500/2,000 MB', 'none')
    """
    if not total:
        return words.UNKNOWN if total is None else "none"
    amounts = f"{words.number(used)}/{words.number(total)}"
    return f"{amounts} MB" if resource in ("memory", "disk") else amounts


def is_fetched_on_request(status: Status) -> bool:
    """Whether the tasks in view are those that T fetched, so that the other lists may be newer."""
    return status.run.lists.task_cost is not None and status.run.lists.tasks is not None


def list_note(status: Status, waiting: int | None = None) -> str | None:
    """Why a list differs from the totals, which a manager gives more often. `waiting` is the list's own count."""
    if status.ended:
        return None
    if status.run.source is Source.LIVE and not is_fetched_on_request(status):
        heard, tasks_heard = status.run.heard, status.run.tasks_heard
        lag = 0 if heard is None or tasks_heard is None else heard - tasks_heard
        if lag >= _NOTABLE_LAG_SECONDS:
            return f"list is {words.duration(lag)} older than the totals"
    if status.run.lists.groups is not None and waiting not in (None, status.tasks.waiting):
        return f"{waiting:,} waited when this list was read"
    return None


def why_not_read(what: str, status: Status) -> list[str]:
    return [
        f"The {what} list has not been read.",
        *(status.limits or ["Only a manager that is asked directly gives it."]),
    ]
