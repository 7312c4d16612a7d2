from tests.live.lab import DEBIAN, LAB, PREFIXES, WQTOP, eventually, running

DEBIAN_STAGES = "flowing,full,no-workers,category-too-big,task-needs-gpu,failing,whole-worker"
NEWEST = next(iter(PREFIXES), None)


def test_every_staged_manager_gets_its_verdict(prefix):
    only, managers = (DEBIAN_STAGES, 7) if prefix == DEBIAN else ("", 39)
    with running(prefix, "stages.py", only, settle=8) as lab:
        for flag in ("", "--no-local"):
            assert lab.run(f"{LAB / 'check.py'} {WQTOP} {flag}").out == f"{managers} of {managers} verdicts right\n"


def test_every_fault_from_the_field_gets_its_cause_and_none_a_wrong_one_without_logs():
    with running(NEWEST, "field.py", settle=45) as lab:

        def wrong():
            return lab.run(f"{LAB / 'check.py'} {WQTOP}").out.splitlines()[:-1]

        assert eventually(wrong, 90) == []
        seen = lab.report("--no-local")
        for truth in lab.truths:
            assert {finding["cause"] for finding in seen[truth["port"]]["findings"]} <= {None, truth["cause"]}
