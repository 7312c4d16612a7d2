"""Whether a task has room, as wqtop reckons it and as real managers decide it."""

import json
from pathlib import Path

from tests.live.lab import eventually, running


def await_file(lab, name):
    assert eventually(lambda: [one["project"] for one in lab.truths if not Path(one["home"], name).exists()], 90) == []


def test_task_has_room_exactly_if_a_real_manager_dispatches_it(prefix):
    with running(prefix, "sizes.py", settle=0) as lab:
        await_file(lab, "held")
        report = lab.report()
        for truth in lab.truths:
            Path(truth["home"], "release").touch()
        await_file(lab, "dispatched.json")
        dispatched = {one["port"]: json.loads(Path(one["home"], "dispatched.json").read_text()) for one in lab.truths}
    compared = [
        (report[port]["project"], group["size"], group["room_now"] > 0, group["category"] in ran)
        for port, ran in dispatched.items()
        for group in report[port]["explain"]["tasks"]
    ]
    assert [case for case in compared if case[2] != case[3]] == []
    sent = sum(was_sent for *_, was_sent in compared)
    assert len(compared) == 40 * len(dispatched)
    assert len(compared) / 5 < sent < len(compared) * 4 / 5
