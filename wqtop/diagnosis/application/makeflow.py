"""A Makeflow that runs a rule itself, or will not complete its rules."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import flow
from wqtop.diagnosis.phrases import verb
from wqtop.model import Code, Finding, State
from wqtop.run.run import Run

_QUIET_SECONDS = 10  # before a retry, a rule is also written down as failed
_RUN_AGAIN = "run the same makeflow command again. It keeps the rules that are complete."


def rules_left(run: Run) -> Iterator[Finding]:
    """Makeflow waits for ever for rules whose inputs a failed rule was to make. Its manager's queue is then empty."""
    rules = run.makeflow_rules
    if rules is None or rules.complete == rules.total:
        return
    total, quiet = words.count(rules.total, "rule"), flow.since_application_moved(run) or 0
    counts = f"{rules.complete:,} of {total} complete, {rules.failed:,} failed, {rules.left:,} left."
    if run.ending:
        advice = f"Once the rule is fixed, {_RUN_AGAIN}" if rules.failed else f"To go on, {_RUN_AGAIN}"
        yield Finding(Code.RULES_LEFT, State.WARNING, f"{rules.complete:,} of {total} complete", counts, advice)
    elif rules.failed and rules.left and not rules.running and quiet >= _QUIET_SECONDS:
        yield Finding(
            Code.RULES_LEFT,
            State.STUCK,
            f"{words.count(rules.failed, 'rule')} failed, {rules.left:,} cannot run",
            f"{counts} None has run for {words.duration(quiet)}, and it does not exit.",
            f"Stop it with ctrl-c. Once the rule is fixed, {_RUN_AGAIN}",
            at_least=quiet,
            at_most=quiet,
        )


def local_rules(run: Run) -> Iterator[Finding]:
    """Its manager is idle and silent meanwhile, and all is well."""
    count = flow.local_rules(run)
    if not count or run.tasks.unfinished:
        return
    ages = [view.age for view in run.views.rules] or [flow.since_application_moved(run) or 0]
    rules = words.count(count, "LOCAL rule")
    summary = f"{rules} {verb(run, 'have', count)} run for {words.duration(min(ages))}, on Makeflow's machine."
    yield Finding(Code.LOCAL_RULE, State.RUNNING, f"{rules} {words.agree(count, 'run')}", summary, "")
