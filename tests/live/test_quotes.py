from tests.live.lab import LAB, PREFIXES, WQTOP, eventually, running

STAGES = "parsl-raises,makeflow-typo,function-call-raises,command-typo"


def test_running_managers_are_quoted():
    with running(next(iter(PREFIXES), None), "spoken.py", STAGES, settle=15) as lab:

        def wrong():
            *faults, score = lab.run(f"{LAB / 'check.py'} {WQTOP}").out.splitlines() or ["no report"]
            return [] if score == "6 of 6 verdicts right" else [*faults, score]

        assert eventually(wrong, 180) == []
