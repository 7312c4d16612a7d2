"""Secrets that are planted in what a manager sends reach no output."""

import gzip
import logging

import pytest

from tests.servers import FakeManager, array, summary

COMMANDS = [
    'fit --db-password "hunter2" --cores 4',
    "curl -H 'X-Api-Key: hunter2' host",
    f"{'x' * 4075} https://me:hunter2hunter2@host",
]


def planted():
    """A manager with a secret in each kind of text."""
    figures = {"tasks_waiting": 3, "categories": [{"category": "pwd=hunter2", "tasks_waiting": 3}]}
    manager = FakeManager(
        summary(project="fit token=hunter2", working_dir="/a/pwd=hunter2", token="hunter2", **figures)
    )
    tasks = [
        {"task_id": number, "state": "READY", "category": "pwd=hunter2", "command": command, "api_key": "hunter2"}
        for number, command in enumerate(COMMANDS, 1)
    ]
    manager.replies["task_status"] = array(*tasks)
    return manager


@pytest.mark.parametrize("flags", ["--once", "--json", "--explain", "--check", "--csv", "-l", "-A", "-T", "-T -l"])
def test_no_report_or_recording_holds_a_secret(wqtop, tmp_path, flags):
    recording = tmp_path / "run.wqtop"
    with planted() as manager:
        outcome = wqtop(manager.address, *flags.split(), "--record", recording)
    assert "[masked]" in outcome.out
    assert "hunt" not in outcome.out + outcome.err + gzip.decompress(recording.read_bytes()).decode()
    assert wqtop("--replay", recording, "--json").json["managers"][0]["tasks"]["waiting"] == 3


def test_masked_tables_can_still_be_parsed(wqtop):
    with planted() as manager:
        assert wqtop(manager.address, "-T", "-l").json[0]["command"] == 'fit --db-password "[masked]" --cores 4'
        assert '"fit --db-password ""[masked]"" --cores 4"' in wqtop(manager.address, "-T", "--csv").out


def test_error_and_debug_file_hold_no_secret(wqtop, tmp_path, monkeypatch):
    def fail(*_):
        raise ValueError(f"cannot get https://me:{'hunter2'}@host")

    monkeypatch.setattr(logging.getLogger("wqtop"), "handlers", [])
    monkeypatch.setattr("wqtop.opening.open_feed", fail)
    wqtop("--once", "--debug-file", tmp_path / "debug")
    logging.getLogger("wqtop").handlers[0].close()
    assert "ValueError: cannot get https://me:[masked]@host" in (tmp_path / "debug").read_text()
    assert "--token=[masked]" in wqtop("--token=hunter2").err
