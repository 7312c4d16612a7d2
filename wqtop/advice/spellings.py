"""How each application spells each setting. `tests/lab/spelled.py` applies the cells to the real applications."""

import re
from collections.abc import Callable

from wqtop.run.run import Run

_JX_WORKFLOW = re.compile(r"\.(jx|json)( \(|\.wqlog)")
"""In the name of a process, "blast.jx (genome)", or of a log, "blast.jx.wqlog.tr"."""

_RESOURCES = ("cores", "memory", "disk")
_TUNED_IN_WORK_QUEUE = ("wait-for-workers", "keepalive-timeout", "attempt-schedule-depth")
_TUNED_IN_TASKVINE = ("wait-for-workers", "keepalive-timeout", "max-workers")


def _each(settings: tuple[str, ...], spell: Callable[[str], str]) -> dict[str, str]:
    return {setting: spell(setting) for setting in settings}


_MANAGER = {"block-host": "manager.block_host(VALUE)", "factory-limit": "factory.max_workers"}
_WORK_QUEUE = _MANAGER | _each(_TUNED_IN_WORK_QUEUE, lambda name: f'manager.tune("{name}", VALUE)')
_TASKVINE = _MANAGER | _each((*_TUNED_IN_TASKVINE, "temp-replica-count"), lambda name: f'manager.tune("{name}", VALUE)')
_MAKEFLOW = {"keepalive-timeout": "makeflow --keepalive-timeout=VALUE"}

SPELLINGS: dict[str, dict[str, str]] = {
    "script-wq": _WORK_QUEUE | _each(_RESOURCES, lambda name: f"task.specify_{name}(VALUE)"),
    "script-vine": {
        **_TASKVINE,
        **_each(_RESOURCES, lambda name: f"task.set_{name}(VALUE)"),
        "function-slots": "library.set_function_slots(VALUE)",
    },
    "dask": {
        **_TASKVINE,
        **_each(_RESOURCES, lambda name: f'resources={{"{name}": VALUE}} in the call of compute() or get()'),
        "function-slots": 'lib_resources={"slots": VALUE} in the call of compute() or get()',
    },
    "parsl-wq": {  # it refuses a specification that lacks one of the three, but None leaves that one to the manager
        "cores": "the app's parameter parsl_resource_specification={'cores': VALUE, 'memory': None, 'disk': None}",
        "memory": "'memory': VALUE in the app's parsl_resource_specification, beside 'cores' and 'disk'",
        "disk": "'disk': VALUE in the app's parsl_resource_specification, beside 'cores' and 'memory'",
    },
    "parsl-vine": {
        **_each(_RESOURCES, lambda name: f"'{name}': VALUE in the app's parsl_resource_specification"),
        "cores": "the app's parameter parsl_resource_specification={'cores': VALUE}",
        **_each(_TUNED_IN_TASKVINE, lambda name: f"tune_parameters={{'{name}': VALUE}} in TaskVineManagerConfig"),
        "wait-for-workers": "wait_for_workers=VALUE in TaskVineManagerConfig",
        "function-slots": "library_config={'num_slots': VALUE} in TaskVineManagerConfig",
        "factory-limit": "max_workers in TaskVineFactoryConfig",
    },
    "coffea-wq": _each(_RESOURCES, lambda name: f"{name}=VALUE in WorkQueueExecutor"),
    "coffea-vine": _each(_RESOURCES, lambda name: f"{name}=VALUE in TaskVineExecutor"),
    # At the top of a file, a request would yield to the category's own.
    "makeflow": _MAKEFLOW | _each(_RESOURCES, lambda name: f"{name.upper()}=VALUE directly above their rules"),
    "jx": _MAKEFLOW | _each(_RESOURCES, lambda name: f'"{name}": VALUE in the "resources" of their rules'),
}
"""By application and setting. A cell is missing where the application has no such setting."""


def spelling(run: Run, setting: str, value: object = "...") -> str | None:
    """What to write in this run's application. None if it lacks the setting, or if nothing tells what it is."""
    cell = SPELLINGS.get(_row(run), {}).get(setting)
    return cell and cell.replace("VALUE", str(value))


def _row(run: Run) -> str:
    if run.application == "makeflow":
        names = (run.process.name if run.process else "", run.log.path if run.log else "")
        return "jx" if any(map(_JX_WORKFLOW.search, names)) else "makeflow"
    if run.application in ("parsl", "coffea"):
        return f"{run.application}-{run.manager.engine}"
    return f"script-{run.manager.engine}" if run.is_script else run.application or ""
