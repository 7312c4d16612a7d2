"""No key, click or resize may end the app, or leave anything behind."""

import asyncio
import random

import pytest
from msgspec.structs import replace
from textual import events

from tests.terminal import WQTOP, Terminal
from tests.ui.driving import demo_at, key_event, running
from wqtop.ledger.snapshot import Event

KEYS = [
    *"123456oR?eytrsSunjkgGhlzZbdT/!+-.,[]<>x",
    *["enter", "escape", "tab"] * 4,
    *["left", "right", "up", "down", "pagedown", "space", "backspace", "shift+tab"],
]
SIZES = [(1, 1), (20, 5), (39, 11), (60, 15), (80, 24), (80, 24), (132, 44)]


def click(app, x, y):
    """As the driver reports it, without waiting for the screen to settle."""
    for kind in (events.MouseDown, events.MouseUp):
        app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, x, y))


async def handle_roughly(user, seed, steps):
    chance, app = random.Random(seed), user.app
    for _ in range(steps):
        action = chance.random()
        if action < 0.75:
            app.post_message(key_event(chance.choice(KEYS)))
        elif action < 0.96:
            x, y = chance.randrange(app.size.width), chance.randrange(app.size.height)
            for _ in range(chance.randint(1, 2)):
                click(app, x, y)
        else:
            await user.pilot.resize_terminal(*chance.choice(SIZES))
        if chance.random() < 0.2:
            await user.pilot.pause(0)
        assert len(app.screen_stack) <= 8
    await user.pilot.resize_terminal(80, 24)
    await user.settle()
    await user.press("escape")
    while len(app.screen_stack) > 1:
        await user.press("escape")
    await user.press("escape")
    await user.sees("Managers")


@pytest.mark.parametrize("seed", [1, 2])
async def test_random_keys_clicks_and_resizes(seed):
    async with running("--demo", feed=demo_at(110)) as user:
        await handle_roughly(user, seed, 120)


async def test_clicks_on_the_manual_while_its_page_turns():
    async with running("--demo", feed=demo_at(110)) as user:
        await user.press("?", "2")
        y, line = next((y, line) for y, line in enumerate(user.lines) if "Move in" in line)
        user.app.post_message(events.Key("right", None))
        while "Verdicts" not in user.text.split("\n", 1)[1]:
            click(user.app, line.index("Move in"), y)
            await asyncio.sleep(0)
        await user.press("escape")
        assert "Managers 10" in user.text


async def test_manual_and_events_do_not_stack():
    async with running("--demo", feed=demo_at(110)) as user:
        await user.press("e", "?", "e", "?", "e")
        assert "Events" in user.text
        await user.press("escape")
        assert "Managers 10" in user.text


async def test_toasts_replace_each_other_and_go_on_a_click_or_in_time():
    async with running("--demo", feed=demo_at(110)) as user:
        for number in range(20):
            snapshot = user.app.snapshot
            event = Event(snapshot.at, "key", f"run{number}", "ended", "has ended", None, watched=True, news=True)
            user.app.snapshot = replace(snapshot, events=(event,), event_count=snapshot.event_count + 1)
        await user.sees("run19 has ended")
        assert user.text.count("has ended") == 1
        await user.pilot.double_click(offset=(5, 22))
        await user.until(lambda: "has ended" not in user.text)
        await user.press("d")
        await user.sees("Only a manager that has ended")
        assert "q Quit" in user.lines[-1]
        user.app.NOTIFICATION_TIMEOUT = 0.1
        await user.press("d")
        await user.until(lambda: "Only a manager" not in user.text)


@pytest.mark.parametrize("keys", [[], *(["enter", tab] for tab in "12345"), ["e"], ["R"], ["/"]], ids=" ".join)
async def test_snapshots_that_arrive_while_it_closes_are_dropped(keys):
    async def publish(app):
        while True:
            app.snapshot = demo_at(110 if app.snapshot is demo_at(100).first else 100).first
            await asyncio.sleep(0)

    async with running("--demo", feed=demo_at(110)) as user:
        await user.press(*keys)
        with user.app._context():
            publishing = asyncio.create_task(publish(user.app))
    assert publishing.cancel(), publishing.exception()


async def test_filter_can_be_edited_and_shows_no_secret_and_no_markup():
    async with running("--demo", feed=demo_at(110)) as user:
        await user.press("/", *"sim", "left", "left", "k")
        assert (user.lines[-1].strip(), "Managers 1 of " in user.text) == ("skim", True)
        await user.press("end")
        user.app.post_message(events.Paste(" [red]\x1b API_TOKEN=hunter2"))
        await user.sees("skim[red]\\x1b API_TOKEN=[masked]")
        assert "hunter2" not in user.text
        await user.press("escape")
        assert ("q Quit" in user.lines[-1], "/skim" in user.text) == (True, False)


async def test_notification_shows_no_secret_and_no_markup():
    async with running("--demo", feed=demo_at(110)) as user:
        user.app.screen.notify("[red]\x1b API_TOKEN=hunter2")
        await user.sees("[red]\\x1b API_TOKEN=[masked]")


async def test_click_chooses_a_tab():
    async with running("--demo", feed=demo_at(110)) as user:
        await user.press("enter")
        await user.pilot.click(offset=(user.lines[2].index("Workers"), 2))
        await user.sees("╭─ Workers")


def test_bytes_that_are_no_text_and_reports_that_are_no_keys():
    latin_1, old_mouse_report, no_character = b"caf\xe9", b"\x1b[M\x23\xc8\xff", b"\x1b[99999999999u\x1b[97;;1114112u"
    with Terminal(*WQTOP, "--demo") as terminal:
        terminal.sees("Managers")
        terminal.send(old_mouse_report + no_character + b"/" + latin_1 + b"s")
        terminal.sees("/caf\ufffds")
        terminal.type("\rq")
        assert terminal.exit_status() == 0
