"""The command that would start an application again, through `wqtop --run`."""

from tests.sources.machine import Machine
from wqtop.sources.processes.launch import launch_of
from wqtop.sources.processes.proc import Process


def advised(tmp_path, *arguments):
    machine = Machine(tmp_path)
    return str(launch_of(Process(machine.proc, machine.start(*arguments).pid)))


def test_script_is_to_be_started_again_as_it_was(tmp_path):
    assert f"cd {tmp_path}/genome && wqtop --run python3 fit.py --fast" in advised(
        tmp_path, "python3", "fit.py", "--fast"
    )


def test_kernel_of_a_notebook_is_not_to_be_started_by_hand(tmp_path):
    assert "ipykernel" not in advised(tmp_path, "python3", "-m", "ipykernel_launcher", "-f", "7.json")
