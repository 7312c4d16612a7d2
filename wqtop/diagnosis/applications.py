"""How a cure is spelled in the application that runs the manager."""

import re

from wqtop import words
from wqtop.diagnosis.evidence import Evidence

_JX_WORKFLOW = re.compile(r"\.(jx|json)( \(|\.wqlog)")
"""In the name of a process, "blast.jx (genome)", or of a log, "blast.jx.wqlog.tr"."""


def request(evidence: Evidence, resource: str, amount: int) -> str:
    """How a task asks for cores, or for MB of memory or disk."""
    if evidence.application == "makeflow":
        return _makeflow_request(evidence, resource, amount)
    if evidence.application == "parsl":
        return _parsl_request(resource, amount)
    method = evidence.manager.engine_facts.set_cores.replace("cores", resource)
    return f"task.{method}({amount})"


def _makeflow_request(evidence: Evidence, resource: str, amount: int) -> str:
    """At the top of a file, a setting would yield to the category's own."""
    names = (evidence.process.name if evidence.process else "", evidence.log.path if evidence.log else "")
    if any(map(_JX_WORKFLOW.search, names)):
        return f'"{resource}": {amount} in the "resources" of their rules'
    return f"{resource.upper()}={amount} directly above their rules"


def _parsl_request(resource: str, amount: int) -> str:
    """Its Work Queue executor wants all three keys, but None leaves the others to the manager."""
    specification = dict.fromkeys(("cores", "memory", "disk")) | {resource: amount}
    if resource == "cores":
        return f"the app's parameter parsl_resource_specification={specification}"
    return f"'{resource}': {amount} in the app's parsl_resource_specification"


def where_output_is(evidence: Evidence) -> str:
    """No log of CCTools holds what a task printed."""
    if evidence.application == "makeflow":
        return "Makeflow prints each failed rule's output, and keeps its command in makeflow.failed.*."
    if evidence.application == "parsl":
        return f"Read {parsl_log(evidence)}."
    return "Print a failed task's output in the application: task.output."


def parsl_log(evidence: Evidence) -> str:
    of_process = evidence.process.parsl_log if evidence.process else None
    of_log = evidence.log.application_log if evidence.log else None
    return words.printable(of_process or of_log or "runinfo/NNN/parsl.log")


def keep_away(evidence: Evidence, hosts: list[str]) -> str:
    """How to keep tasks off these hosts. Only a script has the manager at hand."""
    if evidence.application is None:
        calls = "; ".join(f"manager.block_host({words.name(host)!r})" for host in hosts[:3])
        return f"Block {'it' if len(hosts) == 1 else 'them'} in the application: {calls}"
    return "Stop its workers, and exclude it in the batch system (sbatch --exclude)."
