"""A Makeflow that has not completed its rules and will not. Its manager's queue may well be empty."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, State
from wqtop.model.log import Rules

_QUIET_SECONDS = 10
"""Before a retry, a rule is also written down as failed."""
_RUN_AGAIN = "run the same makeflow command again. It keeps the rules that are complete."


def rules_left(evidence: Evidence) -> Iterator[Finding]:
    rules = evidence.log.rules if evidence.log else None
    if rules is None or rules.complete == rules.total:
        return
    quiet = evidence.log_clock - rules.at
    if evidence.ended:
        yield _after_the_end(rules)
    elif _is_blocked(rules) and quiet >= _QUIET_SECONDS:
        yield _while_it_hangs(rules, quiet)


def _is_blocked(rules: Rules) -> bool:
    return rules.failed > 0 and rules.left > 0 and rules.running == 0


def _after_the_end(rules: Rules) -> Finding:
    return Finding(
        Code.RULES_LEFT,
        State.WARNING,
        f"{rules.complete:,} of {words.count(rules.total, 'rule')} complete",
        _counts(rules),
        f"Mend what failed, and {_RUN_AGAIN}" if rules.failed else f"To go on, {_RUN_AGAIN}",
    )


def _while_it_hangs(rules: Rules, quiet: float) -> Finding:
    """Makeflow waits for ever for rules whose inputs a failed rule was to make."""
    return Finding(
        Code.RULES_LEFT,
        State.STUCK,
        f"{words.count(rules.failed, 'rule')} failed, {rules.left:,} cannot run",
        f"{_counts(rules)} None has run for {words.duration(quiet)}, and it does not exit.",
        f"Stop it with ctrl-c, mend what failed, and {_RUN_AGAIN}",
        at_least=quiet,
        at_most=quiet,
    )


def _counts(rules: Rules) -> str:
    total = words.count(rules.total, "rule")
    return f"Makeflow has completed {rules.complete:,} of {total}: {rules.failed:,} failed, {rules.left:,} left."


RULE = Rule(Code.RULES_LEFT, rules_left)
