"""What the screens of one manager share: a headline, which stays when the manager is no longer listed."""

from functools import partial

from wqtop.ledger.snapshot import Snapshot, Status
from wqtop.model import Controls
from wqtop.ui.names import short_name
from wqtop.ui.panes.status import lasted, show_age, standing, stuck_for, title_of
from wqtop.ui.screens.frame import View
from wqtop.ui.spans import GLYPHS, MARGIN, Line, fitted, joined, plain
from wqtop.ui.widgets import Age, Bar

_WIDTH_FOR_WHOLE_TITLE = 110


class ManagerView(View):
    def __init__(self, status: Status) -> None:
        super().__init__()
        self.status = status
        self._age = Age(Age.WITH_SOURCE)
        self.headline = Bar(self._age, id="headline")

    def show(self, snapshot: Snapshot, controls: Controls) -> None:
        found = snapshot.find(self.status.key)
        self.status = found or self.status
        super().show(snapshot, controls)
        show_age(self._age, self.status, snapshot.at)
        self.headline.show(partial(_headline, self.status, found is not None))

    def manager(self) -> Status:
        return self.status


def _headline(status: Status, is_listed: bool, width: int) -> Line:
    is_wide = width >= _WIDTH_FOR_WHOLE_TITLE
    name = plain(title_of(status) if is_wide else short_name(status.run.name_parts, width * 2 // 5), "strong")
    if not is_listed:
        line = joined([name, plain("no longer listed", "warning")])
    elif stuck_for(status):
        line = joined([name, plain(f"{GLYPHS[status.state]} {lasted(status)}", "stuck")])
    else:
        line = joined([name, standing(status), plain(lasted(status), "dim") if lasted(status) else ()])
    return fitted(MARGIN + line, width - Age.WITH_SOURCE)
