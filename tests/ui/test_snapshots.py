"""After a change to the look: pytest tests/ui --snapshot-update, and read the difference."""

import pytest

from tests.ui.driving import demo_at, running

DOCKING = ["/", *"dock", "enter", "enter"]
VIEWS = {
    "overview": [],
    "why": ["enter"],
    "tasks": ["enter", "3"],
    "workers": ["enter", "4"],
    "events": ["e"],
    "failures": [*DOCKING, "2"],
    "task": [*DOCKING, "2", "enter", "enter"],
    "time": [*DOCKING, "5"],
}


@pytest.mark.parametrize("size", [(80, 24), (160, 50)], ids=["80x24", "160x50"])
@pytest.mark.parametrize("view", VIEWS)
async def test_screen_looks_as_it_did(view, size, snapshot):
    async with running("--demo", feed=demo_at(110), size=size) as user:
        await user.press(*VIEWS[view])
        assert user.text == snapshot
