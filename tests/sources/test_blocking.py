"""What /proc tells of a process that does not answer."""

import pytest

from tests.sources.machine import Machine
from wqtop.sources.processes import blocking


@pytest.mark.parametrize(
    ("state", "wchan", "sleeps", "seconds", "doing"),
    [
        ("S", "hrtimer_nanosleep", 5, 4, "sleep"),
        ("S", "hrtimer_nanosleep", 18, 4, "awake"),
        ("S", "hrtimer_nanosleep", 5, 1, None),
        ("S", "__futex_wait", 5, 4, "lock"),
        ("S", "do_wait", 5, 4, "child"),
        ("S", "0", 5, 4, "blocked"),
        ("T", "do_signal_stop", 5, 4, "suspended"),
        ("R", "0", 5, 4, "awake"),
    ],
)
def test_two_scans_tell_whether_a_manager_is_blocked(tmp_path, monkeypatch, state, wchan, sleeps, seconds, doing):
    machine = Machine(tmp_path)
    home = machine.proc / str(machine.vine_script().pid)
    (home / "wchan").write_text(wchan)

    def scan(at, switches):
        monkeypatch.setattr(blocking, "monotonic", lambda: at)
        counts = f"voluntary_ctxt_switches:\t{switches}\nnonvoluntary_ctxt_switches:\t{at}\n"
        (home / "status").write_text(f"Name:\tpython3\nState:\t{state} (word)\n{counts}")
        return machine.managers()[0].doing

    assert (scan(100, 5), scan(100 + seconds, sleeps)) == (None, doing)
