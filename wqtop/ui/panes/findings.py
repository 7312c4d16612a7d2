"""A finding as lines: what is wrong, what to do, and the command."""

from wqtop.model import Finding, State, Status
from wqtop.ui.spans import GLYPHS, Line, tone, wrapped

_INDENT: Line = (("   ", ""),)
NO_LOG = (
    "Only its log can show this, and none was read. wqtop reads the logs of your own managers, on this machine or a "
    "shared disk, and any log that --file names."
)


def command_lines(command: str | None, width: int) -> list[Line]:
    return wrapped(command, width, "command", ((" $ ", "dim"),)) if command else []


def finding_lines(finding: Finding, width: int, height: int, *, advise: bool = True) -> list[Line]:
    """Where it is taller than `height`, the command comes before the advice, so that it shows."""
    glyph = ((f" {GLYPHS[finding.state]} ", finding.state.word),)
    summary = wrapped(finding.summary, width, tone(finding.state), glyph)
    if not advise:
        return summary
    advice, command = wrapped(finding.advice, width, "dim", _INDENT), command_lines(finding.command, width)
    fits = len(summary) + len(advice) + len(command) <= height
    return summary + (advice + command if fits else command + advice)


def verdict_lines(status: Status, width: int, height: int, most: int = 6) -> list[Line]:
    lines: list[Line] = []
    for index, finding in enumerate(status.findings[:most]):
        lines += finding_lines(finding, width, height, advise=index == 0 or finding.state >= State.PENDING)
    if not status.findings:
        lines += wrapped(f"{status.why.capitalize()}.", width, "", ((f" {GLYPHS[status.state]} ", status.state.word),))
    if (hidden := len(status.findings) - most) > 0:
        lines += wrapped(f"and {hidden:,} more: enter lists them", width, "dim", _INDENT)
    return lines


def limit_lines(status: Status, width: int) -> list[Line]:
    role = "warning" if status.trouble and not status.ended else "dim"
    limits = (limit for limit in status.limits if limit not in status.pacing)  # the last line says how often
    return [line for limit in limits for line in wrapped(limit, width, role, ((" · ", "dim"),))]


def advised_command(status: Status | None) -> str | None:
    """That of the worst finding which has one."""
    findings = status.findings if status else ()
    return next((finding.command for finding in findings if finding.command), None)
