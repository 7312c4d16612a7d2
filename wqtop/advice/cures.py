"""A cause's row, filled in for one run and spelled for the application that runs its manager."""

import re

from msgspec.structs import replace

from wqtop import words
from wqtop.facts.failures import megabytes_to_ask
from wqtop.facts.run import Run
from wqtop.model import Cause, Finding
from wqtop.model.causes import CRASHING_LIBRARY, EXIT_CODES, SIGNALS, Wording
from wqtop.model.failures import Excess, Failures
from wqtop.model.local import ANY_RERUN

_JX_WORKFLOW = re.compile(r"\.(jx|json)( \(|\.wqlog)")
"""In the name of a process, "blast.jx (genome)", or of a log, "blast.jx.wqlog.tr"."""
_KEEPALIVE_SECONDS = 900


def label(failures: Failures) -> str:
    """For a narrow column: 'exit 127', 'output missing'."""
    return failures.cause.label_with(failures.exit_code) if failures.cause else words.name(failures.result)


def sentence(failures: Failures, run: Run) -> str:
    """What follows a count of tasks, with the amounts: 'ran out of memory. Asked 30 MB, used 84.'"""
    if failures.cause is None:
        return f"ended with {words.name(failures.result)}."
    code = failures.exit_code
    told = _wording(failures.cause, failures, run).sentence.format(
        exit=f"{code} ({EXIT_CODES[code].sentence})" if code in EXIT_CODES else code,
        **{kind: _named(kind, failures) for kind in ("input", "output", "library")},
    )
    return f"{told}.{_asked_and_used(failures.excess)}"


def _wording(cause: Cause, failures: Failures, run: Run) -> Cause | Wording:
    return CRASHING_LIBRARY if cause is Cause.LIBRARY and run.has_crashed(failures.name) else cause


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
    return f" Asked {words.number(excess.limit)} {excess.unit}{used}."


def with_cure(finding: Finding, failures: Failures, run: Run) -> Finding:
    """The finding with its advice. Until a failed task's output is quoted, that also says how to see it."""
    finding = replace(finding, advice=cure(failures, run))
    if failures.cause not in (None, Cause.EXIT_CODE, Cause.LIBRARY):
        return finding
    finding = replace(finding, advice_if_quoted=finding.advice)
    if where := _where_output_is(failures.cause, run):
        return replace(finding, advice=f"{finding.advice} {where}".strip())
    return with_rerun(finding, run, "its output" if failures.cause is Cause.LIBRARY else "what they printed")


def with_rerun(finding: Finding, run: Run, hidden: str) -> Finding:
    """The finding with the command that would show what is `hidden`, if there is one."""
    if (command := run.rerun) is None:
        return finding
    lead = f"{finding.advice} To see {hidden},".lstrip()
    if command == ANY_RERUN:  # it cannot be pasted
        elsewhere = "" if run.process or run.knows_exit_codes else ", and watch it on its own machine"
        return replace(finding, advice=f"{lead} start it as {command}{elsewhere}.")
    return replace(finding, advice=f"{lead} start it like this:", command=command)


def cure(failures: Failures, run: Run) -> str:
    cause, code = failures.cause, failures.exit_code
    if cause is None:
        return ""
    if cause is Cause.INPUT_MISSING and "://" in (failures.name or ""):
        cause = Cause.INPUT_FETCH
    limit = (failures.excess and failures.excess.limit) or 0
    told = _wording(cause, failures, run).cure.format(
        request=_larger_request(cause, failures, run),
        longer_keepalive=tuning(run, "keepalive-timeout", max(_KEEPALIVE_SECONDS, 2 * limit)),
    )
    if code in EXIT_CODES:
        return EXIT_CODES[code].cure
    if code in SIGNALS:
        return f"{told} The code may also stand for signal {code}, {SIGNALS[code]}."
    return told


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
    if run.runs_dask:
        return f'resources={{"{resource}": {amount}}} in the call of compute() or get()'
    return f"task.{run.manager.engine_facts.set_cores.replace('cores', resource)}({amount})"


def _where_output_is(cause: Cause | None, run: Run) -> str | None:
    """Where the application keeps what a failed task printed. No log of CCTools holds that."""
    if cause is Cause.LIBRARY:
        return "Its output is in library-logs, beside vine-logs." if run.keeps_library_logs else None
    if run.application == "makeflow":
        return "Makeflow prints each failed rule's output, and keeps its command in makeflow.failed.*."
    if run.application == "parsl":
        return f"Read {parsl_log(run)}."
    return None


def factory_limit(run: Run) -> str:
    """Where its factory is told the most workers. A script's own factory has a configuration file, and no -W."""
    factory = next(iter(run.batch.factories), None)
    if factory and "max-workers" not in factory.configured:
        return "-W"
    if run.application == "parsl":
        return "max_workers in TaskVineFactoryConfig"
    return "max-workers in its configuration, or a script's factory.max_workers" if factory else "-W"


def parsl_log(run: Run) -> str:
    return words.printable(run.parsl_log or "runinfo/NNN/parsl.log")


def keep_away(run: Run, hosts: list[str]) -> str:
    """How to keep tasks off these hosts. Only a script has the manager at hand."""
    them = "it" if len(hosts) == 1 else "them"
    if run.application is None:
        calls = "; ".join(f"manager.block_host({words.name(host)!r})" for host in hosts[:3])
        return f"{'Next time, block' if run.ending else 'Block'} {them} in the application: {calls}"
    first = "Next time," if run.ending else "Stop its workers, and"
    return f"{first} exclude {them} in the batch system (sbatch --exclude)."
