import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import LOOPBACK, closed_port

settings.register_profile(
    "quick", derandomize=True, max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would every program that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(monkeypatch: pytest.MonkeyPatch, tmp_path_factory: pytest.TempPathFactory) -> None:
    """No test may reach the public catalog, or depend on the settings, managers or scheduler of whoever runs it."""
    monkeypatch.setenv("CATALOG_HOST", f"{LOOPBACK}:{closed_port()}")
    monkeypatch.delenv("CATALOG_PORT", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    monkeypatch.delenv("HTTP_PROXY", raising=False)
    monkeypatch.setenv("WQTOP_NO_LOCAL", "1")
    monkeypatch.setenv("SLURM_CONF", "/nonexistent")
    monkeypatch.setenv("CONDOR_CONFIG", "/nonexistent")
    monkeypatch.setattr("wqtop.settings._user", lambda: "user1")
    monkeypatch.setattr("wqtop.sources.listen_queue._SHARED_FOLDER", str(tmp_path_factory.mktemp("shared")))
    monkeypatch.setenv("LANG", "C.UTF-8")
