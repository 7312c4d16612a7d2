"""The Timeline tab: workers down, time across."""

from collections.abc import Callable, Hashable

from textual.reactive import var

from wqtop import words
from wqtop.model.log import LoggedTask, RunLog
from wqtop.ui import lanes
from wqtop.ui.lanes import Grouping, Lane
from wqtop.ui.spans import Line, shortened
from wqtop.ui.widgets.columns import Column, figure, trouble
from wqtop.ui.widgets.table import Table
from wqtop.ui.workarounds import bind

_FEWEST_SLICES = 16
_TICK_CELLS = 16
_NEEDS_SECONDS_BELOW = 1800
_NEEDS_DAYS_FROM = 86_400


class Timeline(Table[Lane]):
    """Shows the whole run until it is zoomed. A window that is at the end of a growing run stays there."""

    TITLE = "Timeline"
    BINDINGS = [bind("z", "zoom(0.5)"), bind("Z", "zoom(2)"), bind("b", "group")]
    KEYS = (("z/Z", "Zoom"), ("b", "Group"))
    ZOOMED_KEYS = (("z/Z", "Zoom"), ("left/right", "Move"), ("b", "Group"))

    run: var[RunLog | None] = var(None)

    def __init__(self) -> None:
        self._chart: Column[Lane] = Column("", 20, self._picture)
        name: Column[Lane] = Column("WORKERS", 11, self._name_cell, sort=lambda lane: lane.name, text=_short_name)
        done: Column[Lane] = figure("DONE", lambda lane: lane.succeeded, rank=2, width=5)
        super().__init__([name, done, trouble("FAILED", lambda lane: lane.failed, rank=1), self._chart], id="timeline")
        self.border_subtitle = lanes.LEGEND
        self._grouping = Grouping.FIT
        self._share = 1.0
        """How much of the run is in view; `_offset` is the share before it."""
        self._offset = 0.0
        self._columns: list[bytes] = []
        self._pictures: dict[tuple[int, ...], Line] = {}

    @property
    def zoomed(self) -> bool:
        return self._share < 1

    def key_of(self, row: Lane) -> Hashable:
        return row.rows[0]

    def searched_text(self, row: Lane) -> str:
        return " ".join([row.name, *row.hosts])

    def title_notes(self) -> list[str]:
        begin, end = self._period()
        span = words.duration(end - begin)
        return [self._grouping, f"{span} of the run" if self.zoomed else f"all {span}"] if self.run else []

    def counted(self) -> str:
        return words.count(sum(len(lane.rows) for lane in self.rows), "worker")

    def watch_run(self) -> None:
        self._rebuild()

    def on_resize(self) -> None:
        self._rebuild()

    def action_group(self) -> None:
        groupings = list(Grouping)
        self._grouping = groupings[(groupings.index(self._grouping) + 1) % len(groupings)]
        self.rewind()
        self._rebuild()

    def action_zoom(self, factor: float) -> None:
        """About the middle; but from the whole run, onto its end, where what is new or went wrong last is."""
        share = min(self._share * factor, 1)
        if factor < 1 and self._slice_count() * share < _FEWEST_SLICES:
            return
        at_end = self._offset + self._share >= 1
        self._look_at(1 - share if at_end else self._offset + (self._share - share) / 2, share)

    def pan(self, direction: int) -> None:
        self._look_at(self._offset + direction * self._share / 4, self._share)

    def tasks_in_view(self, lane: Lane) -> Callable[[LoggedTask], bool]:
        """A test for the tasks with an attempt on this line."""
        known = self.run.workers.values() if self.run else ()
        rows = set(lane.rows)
        workers = {worker.id for worker in known if worker.row in rows}
        begin, end = self._period()
        return lambda task: any(
            one.worker in workers and (one.start or begin) <= end and (one.end or end) >= begin for one in task.attempts
        )

    def _look_at(self, offset: float, share: float) -> None:
        self._offset, self._share = max(min(offset, 1 - share), 0), share
        self._rebuild()

    def _rebuild(self) -> None:
        self._columns, self._pictures = [], {}
        self.show(lanes.lanes(self.run, self._grouping, max(self.size.height - 1, 1)) if self.run else [])

    def _slice_count(self) -> int:
        return len(self.run.timeline.slices) if self.run else 0

    def _window(self) -> range:
        count = self._slice_count()
        return range(int(count * self._offset), round(count * (self._offset + self._share)))

    def _period(self) -> tuple[float, float]:
        if self.run is None:
            return 0, 0
        timeline, window = self.run.timeline, self._window()
        end = timeline.start + window.stop * timeline.step
        return timeline.start + window.start * timeline.step, min(end, self.run.last or end)

    def _name_cell(self, lane: Lane, width: int) -> Line:
        return ((shortened(lane.name, width), "stuck" if lane.mostly_fails else ""),)

    def _picture(self, lane: Lane, width: int) -> Line:
        if self.run is None or not width:
            return ()
        if len(self._columns) != width:
            self._columns, self._pictures = lanes.columns(self.run.timeline, self._window(), width), {}
        if lane.rows not in self._pictures:
            self._pictures[lane.rows] = lanes.picture(lane, self._columns)
        return self._pictures[lane.rows]

    def title_cell(self, column: Column[Lane], width: int) -> Line:
        if column is not self._chart:
            return super().title_cell(column, width)
        begin, end = self._period()
        pattern = _tick_pattern(end - begin)
        ticks = range(0, width - _TICK_CELLS // 2 - 2, _TICK_CELLS)
        labels = (f"│{words.time_of_day(begin + (end - begin) * x / width, pattern)}" for x in ticks)
        return (("".join(label.ljust(_TICK_CELLS) for label in labels).rstrip(), "dim"),)


def _short_name(lane: Lane) -> str:
    return shortened(lane.name, 18)


def _tick_pattern(seconds: float) -> str:
    if seconds < _NEEDS_SECONDS_BELOW:
        return "%H:%M:%S"
    return "%H:%M" if seconds < _NEEDS_DAYS_FROM else "%a %H:%M"
