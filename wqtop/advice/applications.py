"""Phrases that tell an application's user to change a setting, or to start it through `wqtop --run`."""

from msgspec.structs import replace

from wqtop import words
from wqtop.advice.spellings import spelling
from wqtop.model import Finding, Resources
from wqtop.run.run import Run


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
    """The end of a sentence: how to change a setting, where its spelling is known."""
    spelled = spelling(run, setting, f"{value:.0f}")
    return f": {spelled}" if spelled else "."


def request(run: Run, resource: str, amount: int) -> str:
    """How a task asks for cores, or for MB of memory or disk."""
    return spelling(run, resource, amount) or f"{Resources(**{resource: amount}).spelled()} for each task"


def factory_limit(run: Run) -> str:
    """Where its factory is told the most workers. An application's own factory has a configuration file, and no -W."""
    factory, spelled = next(iter(run.batch.factories), None), spelling(run, "factory-limit")
    if factory and "max-workers" not in factory.configured:
        return "-W"
    if spelled and run.application == "parsl":
        return spelled
    if not factory:
        return "-W"
    return f"max-workers in its configuration, or {spelled}" if spelled else "max-workers in its configuration"


def parsl_log(run: Run) -> str:
    return words.printable(run.parsl_log or "runinfo/NNN/parsl.log")


def keep_away(run: Run, hosts: list[str]) -> str:
    """How to keep tasks off these hosts."""
    them = "it" if len(hosts) == 1 else "them"
    calls = "; ".join(filter(None, (spelling(run, "block-host", repr(words.name(host))) for host in hosts[:3])))
    if calls:
        return f"{'Next time, block' if run.ending else 'Block'} {them} in the application: {calls}"
    first = "Next time," if run.ending else "Stop its workers, and"
    return f"{first} exclude {them} in the batch system (sbatch --exclude)."
