from tests.live.lab import LAB, PREFIXES, WQTOP, eventually, running


def test_quiet_faults_are_told_from_healthy_runs():
    # A healthy run looks well at first whatever the rules are, so it must have been still for a while.
    with running(next(iter(PREFIXES), None), "quiet.py", settle=60) as lab:

        def wrong():
            *faults, score = lab.run(f"{LAB / 'check.py'} {WQTOP}").out.splitlines() or ["no report"]
            return [] if score == "9 of 9 verdicts right" else [*faults, score]

        assert eventually(wrong, 120) == []
