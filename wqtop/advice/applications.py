"""How each kind of application spells a setting, and how it is started through `wqtop --run`."""

import re

from msgspec.structs import replace

from wqtop import words
from wqtop.model import Finding
from wqtop.run.run import Run

_JX_WORKFLOW = re.compile(r"\.(jx|json)( \(|\.wqlog)")
"""In the name of a process, "blast.jx (genome)", or of a log, "blast.jx.wqlog.tr"."""


def rerun_would_help(run: Run) -> bool:
    """Whether starting its application through `wqtop --run` would show more."""
    if run.inside or run.application == "makeflow" or (run.process and run.process.is_foreman):
        return False
    launch = run.process.launch if run.process else None
    return launch is None or (launch.could_be_noted and not launch.is_through_wqtop)


def rerun_command(run: Run) -> str | None:
    return run.process.launch.again if run.process and run.process.launch else None


def with_rerun(finding: Finding, run: Run, hidden: str) -> Finding:
    """The finding with advice to use `wqtop --run`, if that would show what is `hidden`."""
    if not rerun_would_help(run):
        return finding
    lead = f"{finding.advice} To see {hidden},".lstrip()
    if command := rerun_command(run):
        return replace(finding, advice=f"{lead} start it like this:", command=command)
    elsewhere = "" if run.process or run.knows_exit_codes else ", and watch it on its own machine"
    return replace(finding, advice=f"{lead} start it as wqtop --run COMMAND{elsewhere}.")


def tuning(run: Run, setting: str, value: float) -> str:
    """The end of a sentence: the call that changes a manager's setting. Only a script has the manager at hand."""
    return "." if run.application else f': manager.tune("{setting}", {value:.0f})'


def request(run: Run, resource: str, amount: int) -> str:
    """How a task asks for cores, or for MB of memory or disk."""
    if run.application == "makeflow":  # at the top of a file, a setting would yield to the category's own
        names = (run.process.name if run.process else "", run.log.path if run.log else "")
        if any(map(_JX_WORKFLOW.search, names)):
            return f'"{resource}": {amount} in the "resources" of their rules'
        return f"{resource.upper()}={amount} directly above their rules"
    if run.application == "parsl":
        if resource != "cores":
            return f"'{resource}': {amount} in the app's parsl_resource_specification"
        # Its Work Queue executor wants all three keys, but None leaves the others to the manager.
        specification = {"cores": amount, "memory": None, "disk": None}
        return f"the app's parameter parsl_resource_specification={specification}"
    if _runs_dask(run):
        return f'resources={{"{resource}": {amount}}} in the call of compute() or get()'
    return f"task.{run.manager.engine_facts.set_cores.replace('cores', resource)}({amount})"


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


def _runs_dask(run: Run) -> bool:
    """DaskVine names each category after the function that its tasks call."""
    return any(one.name.startswith(("<function_", "<built-in_function_")) for one in run.categories)
