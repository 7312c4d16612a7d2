"""How a Python application was started, so that the user can be told to start it through `wqtop --run`."""

import os
import shlex

from wqtop.inside.sitecustomize import VARIABLE, would_load_us
from wqtop.model.local import Launch
from wqtop.sources.processes.proc import Process


def is_started_by_a_script(process: Process) -> bool:
    """Whether Parsl or `multiprocessing` has started it, so that the application is its parent."""
    arguments = process.arguments()
    return arguments[0].startswith("parsl: ") or "--multiprocessing-fork" in arguments


def launch_of(process: Process) -> Launch:
    """How it was started. This touches the disk of its folder, which may hang."""
    if is_started_by_a_script(process):
        process = process.parent()
    arguments = process.arguments()
    if not would_load_us(arguments):
        return Launch(could_be_noted=False)
    if VARIABLE in process.variables("environ"):
        return Launch(is_through_wqtop=True)

    # It may have changed its folder since, but $PWD is out of date if no shell started it.
    folder, first_folder = process.folder(), process.starting_folder()
    script = next((word for word in arguments[1:] if not word.startswith("-")), "")
    if first_folder and not os.path.exists(f"{folder}/{script}") and os.path.exists(f"{first_folder}/{script}"):  # noqa: PTH110
        folder = first_folder
    command = f"cd {shlex.quote(folder)} && wqtop --run {shlex.join(arguments)}"
    return Launch(command if command.isprintable() and "ipykernel_launcher" not in arguments else None)
