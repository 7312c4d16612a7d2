"""The screen shows no secret, however narrow it is."""

import pytest
from msgspec.structs import replace

from tests.report.test_secrets import planted
from tests.ui.driving import demo_at, running
from wqtop.feeds.feed import Feed
from wqtop.ui.screens.manual import PAGES
from wqtop.ui.screens.record import RecordScreen


@pytest.mark.parametrize("size", [(60, 24), (200, 60)])
async def test_no_tab_or_page_shows_a_secret(size):
    with planted() as manager:
        async with running(manager.address, size=size) as user:
            await user.sees("masked")
            await user.press("enter")
            await user.until(lambda: user.app.snapshot.managers[0].run.lists.tasks)
            seen = ""
            for key in ["R", "escape", "e", "escape", *"1234567"]:
                await user.press(key)
                seen += user.text
                if "COMMAND" in user.text:
                    await user.press("enter")
                    seen += user.text
                    await user.press("escape")
    assert 'command  fit --db-password "[masked]"' in seen
    assert "hunt" not in seen
    assert "ter2" not in seen


def advising(command):
    snapshot = demo_at(41).first
    status = next(one for one in snapshot.managers if one.findings and one.findings[0].command)
    status = replace(status, findings=(replace(status.findings[0], command=command),))
    return Feed(replace(snapshot, managers=(status,)))


async def test_masked_command_is_not_offered_for_pasting_but_is_copied_whole():
    command = "kill 7; vine_factory --env=API_TOKEN=hunter2"
    async with running("--demo", feed=advising(command), size=(200, 60)) as user:
        await user.sees("Not ready to paste")
        assert "# kill 7" in user.text
        await user.press("y")
        await user.sees("with its secret")
        assert "hunter2" not in user.text
        assert user.app.clipboard == command


async def test_password_file_stays_when_it_is_wrapped_away_from_its_program():
    command = f"vine_factory --manager-name={'x' * 120} --password=mine.txt"
    async with running("--demo", feed=advising(command), size=(80, 60)) as user:
        await user.sees("--password=mine.txt")
        await user.press("y")
        await user.sees("Sent to the clipboard.")
        assert "masked" not in user.text


async def test_crash_shows_no_secret(monkeypatch, capfd):
    def fail(*_):
        command = "fit --token " + "2retnuh"[::-1]
        raise ValueError(command)

    with pytest.raises(ValueError, match="fit"):
        async with running("--demo", feed=demo_at(41)) as user:
            monkeypatch.setattr(RecordScreen, "show", fail)
            await user.press("R")
    printed = capfd.readouterr().err
    assert ("--token [masked]" in printed, "hunter2" in printed) == (True, False)


async def test_manual_shows_its_examples():
    async with running("--demo", feed=demo_at(41), size=(200, 60)) as user:
        await user.press("?")
        user.app.screen.action_page(list(PAGES).index("Secrets"))
        await user.sees("API_TOKEN=X")
