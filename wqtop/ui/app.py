"""Wires the screens to the feed: Snapshots come in, Controls go out."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec.structs import replace
from textual.filter import LineFilter
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.reactive import var
from textual.screen import Screen
from textual.timer import Timer

from wqtop import words
from wqtop.diagnosis.tasks.look import jobs_to_look_into
from wqtop.ledger.snapshot import EventKind, Snapshot
from wqtop.model import Controls, Seek, Source, State
from wqtop.settings import Settings
from wqtop.ui import palette
from wqtop.ui.feed_thread import FeedThread
from wqtop.ui.pager import PagerError, pager_command, run_pager
from wqtop.ui.screens.frame import View
from wqtop.ui.screens.overview import Dismissed, Overview, Selected
from wqtop.ui.workarounds import SteadyApp, bind

REST_SECONDS = 1.0
"""How long the cursor must stay on a manager before it is asked."""

_INTERVALS = (0.5, 1, 2, 5, 10, 30, 60)
_SPEEDS = (0.5, 1, 2, 5, 10, 30, 100, 1000)
_ALERTS: dict[EventKind, SeverityLevel] = {
    "stuck": "error",
    "warning": "warning",
    "ended": "warning",
    "finished": "information",
}

Later = Callable[[float, Callable[[], object]], Timer]
"""Runs an action after so many seconds, unless the timer is stopped."""


class Wqtop(SteadyApp):
    """Holds the newest Snapshot and the Controls, and hands both to the screen in front."""

    CSS_PATH = "wqtop.tcss"
    TITLE = "wqtop"
    ENABLE_COMMAND_PALETTE = False
    COMPONENT_CLASSES = palette.ROLES
    NOTIFICATION_TIMEOUT = 4
    BINDINGS = [
        bind("q", "quit"),
        bind("ctrl+c", "quit"),
        bind("ctrl+z", "suspend_process"),
        bind("ctrl+l", "repaint"),
        bind("question_mark,f1", "manual"),
        bind("e", "events"),
        bind("y", "copy"),
        bind("o", "page"),
        bind("R", "record"),
        bind("p,space", "pause"),
        bind("r", "refresh"),
        bind("T", "all_tasks"),
        bind("L", "look"),
        bind("plus,equals_sign", "pace(1)"),
        bind("minus", "pace(-1)"),
        bind("full_stop", "step(1)"),
        bind("comma", "step(-1)"),
        bind("right_square_bracket", "seek('seconds', 30)"),
        bind("left_square_bracket", "seek('seconds', -30)"),
        bind("right_curly_bracket", "seek('seconds', 600)"),
        bind("left_curly_bracket", "seek('seconds', -600)"),
        bind("greater_than_sign", "seek('events', 1)"),
        bind("less_than_sign", "seek('events', -1)"),
    ]

    snapshot: var[Snapshot] = var(Snapshot(0), init=False)
    controls: var[Controls] = var(Controls(), init=False)

    class Published(Message):
        """The feed has a new Snapshot."""

    def __init__(self, feed_thread: FeedThread, settings: Settings, later: Later | None = None) -> None:
        super().__init__()
        self._later: Later = later or self.set_timer
        self.feed_thread = feed_thread
        self._settings = settings
        # The Linux console's font lacks most of the glyphs.
        self._ascii = [palette.AsciiOnly()] if settings.ascii or os.environ.get("TERM") == "linux" else []
        self._under_cursor: str | None = None
        self._rest_timer: Timer | None = None
        self._announced_stuck: str | None = None
        self._dismissed: set[str] = set()
        self.animation_level = "none"
        self.set_reactive(Wqtop.snapshot, feed_thread.take())
        self.set_reactive(Wqtop.controls, Controls(settings.options.interval))
        theme = palette.choose(settings.theme, self.console.color_system, os.environ)
        self.register_theme(theme)
        self.theme = theme.name

    def get_default_screen(self) -> Overview:
        return Overview(self._settings)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def on_mount(self) -> None:
        self.app_resume_signal.subscribe(self, lambda _: self.action_repaint())
        self.run_worker(lambda: self.feed_thread.run(lambda: self.post_message(self.Published())), "feed", thread=True)

    def on_unmount(self) -> None:
        self.feed_thread.stop()

    def on_wqtop_published(self) -> None:
        self.snapshot = self._without_dismissed(self.feed_thread.take())

    def on_dismissed(self, message: Dismissed) -> None:
        self._dismissed.add(message.key)
        self.snapshot = self._without_dismissed(self.snapshot)

    def _without_dismissed(self, snapshot: Snapshot) -> Snapshot:
        """The snapshot less the dismissed managers. One that starts again is listed again."""
        if not self._dismissed:
            return snapshot
        self._dismissed &= {status.key for status in self.feed_thread.latest.managers if status.ended}
        return replace(snapshot, managers=tuple(one for one in snapshot.managers if one.key not in self._dismissed))

    def on_view_came_to_front(self) -> None:
        self._show()

    def watch_snapshot(self, before: Snapshot, snapshot: Snapshot) -> None:
        self._show()
        self._announce(before, snapshot)

    def watch_controls(self, controls: Controls) -> None:
        self.feed_thread.steer(controls)
        self._show()

    def _show(self) -> None:
        """A Snapshot may come before a screen has its panes, or while the app closes and takes them apart."""
        if self.is_running and isinstance(self.screen, View) and self.screen.is_mounted:
            self.screen.show(self.snapshot, self.controls)

    def _announce(self, before: Snapshot, snapshot: Snapshot) -> None:
        """Tells the last of the new events that deserve it, and takes back a 'stuck' that no longer holds."""
        if self._announced_stuck:
            status = snapshot.find(self._announced_stuck)
            if status is None or status.state is not State.STUCK:
                self._announced_stuck = None
                self.clear_notifications()
        if snapshot.playback and snapshot.at - before.at > snapshot.playback.speed:
            return  # what a seek has jumped over is no news
        events = snapshot.events_since(before.event_count)
        if not (alerts := [event for event in events if event.watched and event.news and event.kind in _ALERTS]):
            return
        *earlier, last = alerts
        more = f"(+{len(earlier)} more: e) " if earlier else ""
        text = f"{more}{words.name(last.name)} {last.said}"
        self.notify(text, severity=_ALERTS[last.kind], timeout=2 * self.NOTIFICATION_TIMEOUT)  # nobody expects it
        self._announced_stuck = last.key if last.kind == "stuck" else None
        if self._settings.bell:
            self.bell()

    def notify(self, message: str, **options: Any) -> None:
        """Every notification passes here, so that none is markup or holds a secret."""
        options["markup"] = False
        super().notify(words.printable(message), **options)

    def on_notify(self) -> None:
        self.clear_notifications()  # a stack of them would hide the verdict

    def _set_controls(self, **changes: Any) -> None:
        self.controls = replace(self.controls, **changes)

    def on_selected(self, message: Selected) -> None:
        self._under_cursor = message.key
        if self._rest_timer:
            self._rest_timer.stop()
        if message.firmly:
            self._set_controls(selected=message.key)
        else:
            self._rest_timer = self._later(REST_SECONDS, lambda: self._set_controls(selected=message.key))

    def action_repaint(self) -> None:
        self.screen.refresh()

    def action_pause(self) -> None:
        self._set_controls(paused=not self.controls.paused)

    def action_refresh(self) -> None:
        self._set_controls(selected=self._under_cursor, refreshes=self.controls.refreshes + 1)

    def action_look(self) -> None:
        status = self.snapshot.find(self._under_cursor)
        jobs = jobs_to_look_into(status.run, ()) if status and not self.snapshot.playback else []
        if not any(job.system == "slurm" for job in jobs):
            self.notify("No task of this manager is known to run in a Slurm job.")
            return
        self._set_controls(selected=self._under_cursor, looks=self.controls.looks + 1)
        self.action_refresh()
        self.notify("Looking inside the jobs of its running tasks.")

    def action_all_tasks(self) -> None:
        self._set_controls(selected=self._under_cursor, task_fetches=self.controls.task_fetches + 1)
        status = self.snapshot.find(self._under_cursor)
        if status and not (status.ended or status.run.source is Source.FILE or self.snapshot.playback):
            self.notify("The task list will be fetched as soon as the manager has time.")

    def action_pace(self, direction: int) -> None:
        """Steps the interval up or down or, in a recording, the speed."""
        name, steps = ("speed", _SPEEDS) if self.snapshot.playback else ("interval", _INTERVALS)
        now = getattr(self.controls, name)
        further = (step for step in steps[::direction] if (step - now) * direction > 0)
        self._set_controls(**{name: next(further, now)})

    def action_seek(self, unit: Literal["seconds", "readings", "events"], amount: float) -> None:
        self._set_controls(seek=Seek(unit, amount), seeks=self.controls.seeks + 1)

    def action_step(self, readings: int) -> None:
        if self.snapshot.playback:
            self._set_controls(paused=True)
            self.action_seek("readings", readings)

    async def action_copy(self) -> None:
        from wqtop.ui.screens.copied import Copied

        if command := self.screen.command() if isinstance(self.screen, View) else None:
            self.copy_to_clipboard(command)
            self.clear_notifications()
            await self.push_screen(Copied(command))
        else:
            self.notify("There is no command to copy here.")

    def action_page(self) -> None:
        place = self.screen.place() if isinstance(self.screen, View) else None
        if place is None or self.snapshot.playback:  # a recording could name any file
            self.notify("A replay opens no file." if place else "There is no file to open here.")
            return
        try:
            command = pager_command(place)
        except PagerError as error:
            self.notify(str(error), severity="warning")
            return
        with self.suspend():
            trouble = run_pager(command)
        if trouble:
            self.notify(trouble, severity="warning")

    async def action_record(self) -> None:
        from wqtop.ui.screens.record import RecordScreen

        if isinstance(self.screen, RecordScreen):
            await self.pop_screen()
        elif isinstance(self.screen, View) and (status := self.screen.manager()):
            await self.push_screen(RecordScreen(status))

    async def action_events(self) -> None:
        from wqtop.ui.screens.events import EventsScreen

        await self._toggle(EventsScreen)

    async def action_manual(self) -> None:
        from wqtop.ui.screens.manual import Manual  # Markdown is slow to import

        await self._toggle(Manual)

    async def _toggle(self, kind: type[Screen[None]]) -> None:
        """Closes this screen if it is in front, and else brings it there. There is never more than one of a kind."""
        if isinstance(self.screen, kind):
            await self.pop_screen()
        elif not any(isinstance(screen, kind) for screen in self.screen_stack):
            await self.push_screen(kind())
        else:
            while not isinstance(self.screen, kind):
                await self.pop_screen()
