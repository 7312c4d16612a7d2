"""--check: one line and an exit status, by the conventions of a Nagios plugin."""

from collections.abc import Sequence

from msgspec.structs import asdict

from wqtop import words
from wqtop.ledger import roster
from wqtop.ledger.snapshot import Fault, Status
from wqtop.model import Depth, State

UNKNOWN = 3
_FIGURES = ("stuck", "warning", "waiting", "running", "workers", "pending")
_LEVELS = {State.STUCK: (2, "CRITICAL"), State.WARNING: (1, "WARNING")}


def check(managers: Sequence[Status], errors: Sequence[Fault], nobody: str) -> tuple[int, str]:
    """The exit status and the line. `nobody` says why there are no managers, if there are none."""
    if not any(map(_is_known, managers)):
        faults = "; ".join(f"{fault.source}: {fault.message}" for fault in errors[:3])
        why = f"{words.name(managers[0].name)}: {managers[0].why}" if managers else nobody
        return UNKNOWN, unknown(faults or why)
    worst = max(managers, key=lambda status: status.state)
    status, level = _LEVELS.get(worst.state, (0, "OK"))
    totals = asdict(roster.totals(managers))
    figures = " ".join(f"{name}={'U' if totals[name] is None else totals[name]}" for name in _FIGURES)
    return status, f"WQTOP {level} - {_plain(_text(worst, managers))} | {figures}"


def _is_known(status: Status) -> bool:
    return status.run.depth is not Depth.NOTHING and (status.state is not State.PENDING or bool(status.findings))


def _text(worst: Status, managers: Sequence[Status]) -> str:
    lead = f"{words.name(worst.name)} {worst.state.word}"
    if worst.state in _LEVELS:
        others = sum(one.state in _LEVELS for one in managers) - 1
        more = f" ({others:,} more with problems)" if others else ""
        finding = worst.findings[0]
        quote = f" [{finding.quotes[0].line}]" if finding.quotes else ""
        return f"{lead}: {finding.summary}{quote}{more}"
    if len(managers) == 1:
        return f"{lead}: {worst.why}"
    return f"{len(managers):,} managers, none worse than {worst.state.word}"


def unknown(why: str) -> str:
    return f"WQTOP UNKNOWN - {_plain(why)}"


def _plain(text: str) -> str:
    """The text without bars, since to Nagios a bar begins the performance data."""
    return words.printable(text).replace("|", "/")
