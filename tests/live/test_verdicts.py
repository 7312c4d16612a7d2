from tests.live.lab import DEBIAN, LAB, WQTOP, running

DEBIAN_STAGES = "flowing,full,no-workers,category-too-big,task-needs-gpu,failing,whole-worker"


def test_every_staged_manager_gets_its_verdict(prefix):
    only, managers = (DEBIAN_STAGES, 7) if prefix == DEBIAN else ("", 39)
    with running(prefix, "stages.py", only, settle=8) as lab:
        assert lab.run(f"{LAB / 'check.py'} {WQTOP}").out == f"{managers} of {managers} verdicts right\n"
