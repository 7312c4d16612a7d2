from tests.live.lab import LAB, PREFIXES, WQTOP, eventually, running


def test_views_tell_hung_tasks_from_their_look_alikes():
    with running(next(iter(PREFIXES), None), "running.py", settle=30) as lab:

        def wrong():
            *faults, score = lab.run(f"{LAB / 'check.py'} {WQTOP}").out.splitlines() or ["no report"]
            return [] if score == "11 of 11 verdicts right" else [*faults, score]

        assert eventually(wrong, 120) == []
