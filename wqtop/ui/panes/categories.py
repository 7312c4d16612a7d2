"""The selected manager's categories."""

from textual.reactive import var

from wqtop import words
from wqtop.diagnosis.outcomes import failed_in
from wqtop.model import CategoryStatus, Status
from wqtop.ui.spans import GLYPHS, Line, plain, tone
from wqtop.ui.widgets.columns import Column, figure, only_if, trouble
from wqtop.ui.widgets.table import Table


def _why(category: CategoryStatus) -> str:
    finding = category.finding
    if finding is None:
        return category.state.word
    what = finding.label or finding.code.replace("-", " ")
    return f"{what}: {', '.join(finding.resources)}" if finding.resources else what


class Categories(Table[CategoryStatus]):
    TITLE = "Categories"

    status: var[Status | None] = var(None)

    def __init__(self) -> None:
        super().__init__(
            [
                Column("  CATEGORY", 11, self._category, sort=lambda one: one.name, text=lambda one: f"  {one.name}"),
                Column("STATE", 7, lambda one, _: plain(one.state.word, one.state.word), rank=7),
                only_if(self._runs, figure("WAITING", lambda one: one.tasks.waiting, rank=1)),
                only_if(self._runs, figure("RUNNING", lambda one: one.tasks.running, rank=2)),
                trouble("LEFT", lambda one: 0 if self._runs(one) else one.tasks.unfinished, rank=1),
                figure("DONE", lambda one: one.tasks.succeeded, rank=5, width=4),
                trouble("FAILED", self._failed, rank=1),
                Column("LAST OK", 7, self._last_success, rank=8, right=True, only_if=self._runs),
                Column("NEEDS", 18, lambda one, _: plain(one.asks), rank=3, text=lambda one: one.asks),
                Column("FITS", 4, self._fits, rank=4, right=True),
                Column("WHY", 15, lambda one, _: plain(_why(one), tone(one.state) or "dim"), text=_why),
            ],
            id="categories",
        )

    def key_of(self, row: CategoryStatus) -> str:
        return row.name

    def watch_status(self, before: Status | None, status: Status | None) -> None:
        if not (before and status and before.key == status.key):
            self.rewind()
        self.nothing = ["It lists no categories."] if status else []
        self.show(status.categories if status else ())

    def _category(self, category: CategoryStatus, width: int) -> Line:
        name = self.short_name(category, lambda one: one.name, width - 2)
        return ((f"{GLYPHS[category.state]} ", category.state.word), (name, ""))

    def _runs(self, _category: CategoryStatus) -> bool:
        return not (self.status and self.status.ended)

    def _failed(self, category: CategoryStatus) -> int | None:
        return failed_in(category, self.status) if self.status else None

    def _fits(self, category: CategoryStatus, _width: int) -> Line:
        workers = self.status.manager.workers.connected if self.status else None
        if category.fits is None:
            return plain(words.UNKNOWN, "dim")
        return plain(
            f"{category.fits}/{words.UNKNOWN if workers is None else workers}", "" if category.fits else "stuck"
        )

    def _last_success(self, category: CategoryStatus, _width: int) -> Line:
        return plain(since_success(category, self.status), "dim")


def since_success(category: CategoryStatus, status: Status | None) -> str:
    """As of the manager's last reading."""
    if status and status.heard and category.last_success:
        return words.age(status.heard - category.last_success)
    return "never" if category.tasks.succeeded == 0 else words.UNKNOWN
