"""A cause's row, filled in for one run and spelled for the application that runs its manager."""

import re

from wqtop import words
from wqtop.facts.failures import megabytes_to_ask
from wqtop.facts.run import Run
from wqtop.model import Cause
from wqtop.model.causes import EXIT_CODES, SIGNALS
from wqtop.model.failures import Excess, Failures

_JX_WORKFLOW = re.compile(r"\.(jx|json)( \(|\.wqlog)")
"""In the name of a process, "blast.jx (genome)", or of a log, "blast.jx.wqlog.tr"."""
_KEEPALIVE_SECONDS = 900
_UNITS = {"memory": "MB", "disk": "MB", "wall_time": "s"}


def label(failures: Failures) -> str:
    """For a narrow column: 'exit 127', 'output missing'."""
    if failures.cause is None:
        return words.name(failures.result)
    return failures.cause.label if failures.exit_code is None else f"{failures.cause.label} {failures.exit_code}"


def sentence(failures: Failures) -> str:
    """What follows a count of tasks, with the amounts: 'ran out of memory. Asked 30 MB, used 84.'"""
    if failures.cause is None:
        return f"ended with {words.name(failures.result)}."
    code = failures.exit_code
    told = failures.cause.sentence.format(
        exit=f"{code} ({EXIT_CODES[code].sentence})" if code in EXIT_CODES else code,
        **{kind: _named(kind, failures) for kind in ("input", "output", "library")},
    )
    return f"{told}.{_asked_and_used(failures.excess)}"


def _named(kind: str, failures: Failures) -> str:
    if not failures.name:
        return f"their {kind}"
    name = words.printable(failures.name) if "://" in failures.name else words.name(failures.name)
    if failures.tasks > 1 and kind != "library":  # the name is the last task's, and the others may have their own
        return f'an {kind}, such as "{name}"'
    return f'the {kind} "{name}"'


def _asked_and_used(excess: Excess | None) -> str:
    if excess is None or excess.limit is None or excess.resource == "end":
        return ""
    used = f", used {words.number(round(excess.used))}" if excess.used else ""
    return f" Asked {words.number(excess.limit)} {_UNITS.get(excess.resource, excess.resource)}{used}."


def cure(failures: Failures, run: Run) -> str:
    cause, code = failures.cause, failures.exit_code
    if cause is None:
        return where_output_is(run)
    if cause is Cause.INPUT_MISSING and "://" in (failures.name or ""):
        cause = Cause.INPUT_FETCH
    told = cause.cure.format(
        where_output_is=where_output_is(run),
        request=_larger_request(cause, failures, run),
        longer_keepalive=tuning(run, "keepalive-timeout", max(_KEEPALIVE_SECONDS, 2 * _limit(failures))),
    )
    if code in EXIT_CODES:
        return f"{EXIT_CODES[code].cure} {told}"
    if code in SIGNALS:
        return f"{told} The code may also stand for signal {code}, {SIGNALS[code]}."
    return told


def _limit(failures: Failures) -> float:
    return (failures.excess and failures.excess.limit) or 0


def tuning(run: Run, setting: str, value: float) -> str:
    """The end of a sentence: the call that changes a manager's setting. Only a script has the manager at hand."""
    return "." if run.application else f': manager.tune("{setting}", {value:.0f})'


def _larger_request(cause: Cause, failures: Failures, run: Run) -> str:
    if cause not in (Cause.MEMORY, Cause.DISK):
        return ""
    amount = megabytes_to_ask(run, failures.category, cause, failures.excess)
    if amount is None:
        return f" {cause}."
    return f", and raise it again if they still run out: {request(run, cause, amount)}"


def request(run: Run, resource: str, amount: int) -> str:
    """How a task asks for cores, or for MB of memory or disk."""
    if run.application == "makeflow":  # at the top of a file, a setting would yield to the category's own
        if any(map(_JX_WORKFLOW.search, run.file_names)):
            return f'"{resource}": {amount} in the "resources" of their rules'
        return f"{resource.upper()}={amount} directly above their rules"
    if run.application == "parsl":
        if resource != "cores":
            return f"'{resource}': {amount} in the app's parsl_resource_specification"
        # Its Work Queue executor wants all three keys, but None leaves the others to the manager.
        specification = {"cores": amount, "memory": None, "disk": None}
        return f"the app's parameter parsl_resource_specification={specification}"
    return f"task.{run.manager.engine_facts.set_cores.replace('cores', resource)}({amount})"


def where_output_is(run: Run) -> str:
    """No log of CCTools holds what a task printed."""
    if run.application == "makeflow":
        return "Makeflow prints each failed rule's output, and keeps its command in makeflow.failed.*."
    if run.application == "parsl":
        return f"Read {parsl_log(run)}."
    return "Print a failed task's output in the application: task.output."


def parsl_log(run: Run) -> str:
    return words.printable(run.parsl_log or "runinfo/NNN/parsl.log")


def keep_away(run: Run, hosts: list[str]) -> str:
    """How to keep tasks off these hosts. Only a script has the manager at hand."""
    if run.application is None:
        calls = "; ".join(f"manager.block_host({words.name(host)!r})" for host in hosts[:3])
        return f"Block {'it' if len(hosts) == 1 else 'them'} in the application: {calls}"
    return "Stop its workers, and exclude it in the batch system (sbatch --exclude)."
