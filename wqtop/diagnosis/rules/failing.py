"""Tasks that end in failure."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, State

_AT_LEAST = 5


def failing(evidence: Evidence) -> Iterator[Finding]:
    """The manager's own progress holds the failures of categories that are no longer listed."""
    history = evidence.history
    for category, progress in (*history.categories.items(), ("", history.overall)):
        succeeded, failed = progress.recent
        if failed < max(_AT_LEAST, succeeded):
            continue
        share = f"{failed:,} of {failed + succeeded:,}"
        kind = f'"{words.name(category)}" tasks' if category else "tasks"
        yield Finding(
            Code.FAILING,
            State.WARNING,
            f"{share} tasks failed",
            f"{share} {kind} that ended recently failed.",
            "Print task.result in the application: a missing input or output file, or a resource limit, is the "
            "usual cause. A non-zero exit status does not count as failure.",
            categories=(category,) if category else (),
            tasks=failed,
        )


RULE = Rule(Code.FAILING, failing, overruled_by=(Code.STALE, Code.RETRYING))
