"""The logged tasks behind a worker, a line of the timeline or a cause of failure."""

from collections.abc import Callable

from textual.app import ComposeResult

from wqtop.model.log import LoggedTask
from wqtop.ui.panes.attempts import Attempts
from wqtop.ui.panes.findings import advised_command
from wqtop.ui.panes.headline import Headline
from wqtop.ui.screens.base import View


class LoggedTasks(View):
    KEYS = (("esc", "Back"), ("?", "Help"), ("/", "Filter"), ("s", "Sort"))
    MORE_KEYS = (("q", "Quit"),)

    def __init__(self, key: str, choice: str, wanted: Callable[[LoggedTask], bool]) -> None:
        super().__init__()
        self._key, self._wanted = key, wanted
        self._headline, self.attempts = Headline(), Attempts(choice)

    def panes(self) -> ComposeResult:
        yield from (self._headline, self.attempts)

    def present(self) -> None:
        status = self.snapshot.find(self._key)
        if status and status.log:
            self._headline.show(status, self.snapshot.at)
            tasks = filter(self._wanted, status.log.examples.values())
            self.attempts.show_tasks(tasks, status)

    def command(self) -> str | None:
        return advised_command(self.snapshot.find(self._key))
