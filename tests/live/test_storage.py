"""TaskVine's caches, temporary files and max-workers, and the cures that are advised for them."""

from tests.live.lab import LAB, PREFIXES, WQTOP, eventually, running


def test_every_fault_of_storage_gets_its_verdict_and_is_cured_as_advised():
    with running(next(iter(PREFIXES), None), "storage.py", settle=20) as lab:
        assert eventually(lambda: lab.run(f"{LAB / 'check.py'} {WQTOP}").out.splitlines()[:-1], 90) == []
