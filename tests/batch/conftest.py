import os

import pytest

from tests.batch.schedulers import Schedulers


@pytest.fixture
def schedulers(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    monkeypatch.setenv("CONDOR_CONFIG", os.devnull)
    return Schedulers(folder)
