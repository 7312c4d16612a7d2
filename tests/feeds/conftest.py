import pytest

from wqtop.feeds import monitor, pace, player, watcher


@pytest.fixture(autouse=True)
def hurried(monkeypatch: pytest.MonkeyPatch) -> None:
    """The same behaviour with short waits."""
    monkeypatch.setattr(monitor, "CATALOG_SECONDS", 0.1)
    monkeypatch.setattr(monitor, "_RETRY_SECONDS", (0.05, 0.1))
    monkeypatch.setattr(monitor, "_CATALOG_REST", 0.02)
    monkeypatch.setattr(monitor, "_BETWEEN_SNAPSHOTS", 0)
    monkeypatch.setattr(monitor, "_GATHER_SECONDS", 0.01)
    monkeypatch.setattr(watcher, "_SECOND_READING_SECONDS", 0.05)
    monkeypatch.setattr(player, "_FRAME_SECONDS", 0.05)
    monkeypatch.setattr(player, "_WORK_SECONDS", 60)
    monkeypatch.setattr(pace, "_SLOW_MACHINE", 0.1)
