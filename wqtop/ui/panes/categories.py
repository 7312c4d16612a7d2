"""The first screen's table of the selected manager's categories, the worst first."""

from math import ceil

from wqtop import words
from wqtop.diagnosis.tasks.use import Use, used
from wqtop.explain.standing import category_name
from wqtop.ledger.snapshot import CategoryStatus, Status
from wqtop.model import State
from wqtop.model.name import Name
from wqtop.ui.spans import GLYPHS, Line, first_that_fits, plain, tone
from wqtop.ui.table import Column, Table, count_column, failed_column, problem_column, text_column

_WITHOUT_FINDING = {State.BUSY: "tasks wait their turn", State.RUNNING: "nothing waits", State.IDLE: "no task is left"}


def _needs(category: CategoryStatus) -> str:
    """What its waiting tasks ask for; only the part that is in the way, if its finding names one."""
    if category.needs and category.finding and category.finding.resources and not category.library:
        return category.needs.only(category.finding.resources).brief() or category.asks
    return category.asks


def _needs_cell(category: CategoryStatus, width: int) -> Line:
    """A narrow column leaves out the last resources, rather than cut a figure."""
    parts = _needs(category).split(", ")
    more = (", ".join(parts[:count]) + "…" for count in range(len(parts) - 1, 0, -1))
    return first_that_fits(map(plain, (_needs(category), *more)), width)


class Categories(Table[CategoryStatus]):
    status: Status | None = None

    def __init__(self) -> None:
        def runs(_category: CategoryStatus) -> bool:
            return not (self.status and self.status.ended)

        def waits(category: CategoryStatus) -> bool:
            return bool(category.tasks.waiting)

        columns: list[Column[CategoryStatus]] = [
            Column("  CATEGORY", 11, self._name_cell, sort=category_name, text=lambda one: f"  {category_name(one)}"),
            count_column("WAITING", 7, lambda one: one.tasks.waiting, only_if=runs),
            count_column("RUNNING", 7, lambda one: one.tasks.running, only_if=runs),
            problem_column("LEFT", lambda one: 0 if runs(one) else one.tasks.unfinished, rank=1),
            count_column("DONE", 4, lambda one: one.tasks.succeeded, rank=5, only_if=lambda one: one.tasks.succeeded),
            failed_column(lambda one: self.status.run.failed_in(one.name, one.tasks) if self.status else None),
            Column("NEEDS", 5, _needs_cell, rank=3, text=_needs, only_if=waits, least_share=0.23),
            text_column("USED", 8, self._used, rank=4, right=True, only_if=lambda one: one.name in self._uses),
            Column("FITS", 4, self._fits_cell, rank=4, right=True, only_if=lambda one: one.fits is not None),
            text_column("WHY", 15, self._why, lambda one: tone(one.state) or "dim", widens=True),
        ]
        super().__init__("Categories", columns, key=lambda category: category.name, id="categories")
        self._uses: dict[str, Use] = {}
        self.if_empty = ["No category is known."]

    def show_status(self, status: Status | None) -> None:
        self.status, self._uses = status, used(status.run) if status else {}
        self.show(status.categories if status else ())

    def _name_cell(self, category: CategoryStatus, width: int) -> Line:
        name = self.short_name(category, lambda one: Name(category_name(one)), width - 2)
        return ((f"{GLYPHS[category.state]} ", category.state.word), (name, ""))

    def _used(self, category: CategoryStatus) -> str:
        """The most memory that one of its tasks was seen to use. Slurm tells only that of a whole job."""
        if (use := self._uses.get(category.name)) is None:
            return words.UNKNOWN
        return ("<" if use.source == "slurm" else "") + words.megabytes(ceil(use.memory))

    def _fits_cell(self, category: CategoryStatus, _width: int) -> Line:
        if category.fits is None:
            return plain(words.UNKNOWN, "dim")
        workers = self.status.run.manager.workers.connected if self.status else None
        text = f"{category.fits}/{words.UNKNOWN if workers is None else workers}"
        return plain(text, "" if category.fits else "stuck")

    def _why(self, category: CategoryStatus) -> str:
        finding = category.finding
        if finding is None:
            return _WITHOUT_FINDING.get(category.state, "")
        what = finding.label or finding.code.replace("-", " ")
        return f"{what}: {', '.join(finding.resources)}" if finding.resources else what
