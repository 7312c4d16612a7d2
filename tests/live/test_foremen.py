import json

from tests.live.lab import eventually, running


def test_tasks_and_workers_behind_a_foreman_are_counted_once(prefix):
    with running(prefix, "workloads.py", "named-foreman") as lab:

        def report():
            return json.loads(lab.wqtop("--json --grace=0 --live=all"))

        def wrong_totals():
            totals = report()["totals"]
            return [] if totals == {"stuck": 0, "warning": 0, "waiting": 32, "running": 8, "workers": 2} else [totals]

        assert eventually(wrong_totals, 15) == []
        assert [one["project"] for one in report()["managers"]] == ["wq-named-foreman", "wq-named-foreman-rack"]
