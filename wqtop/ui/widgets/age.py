"""An age that ticks. Textual repaints a line from its widget's left edge, so it gets a small widget of its own."""

from textual.reactive import var

from wqtop import words
from wqtop.ui.spans import Line, fitted
from wqtop.ui.widgets.canvas import Canvas

WIDTH = 10
_EXACT_SECONDS = 10
_STEP_SECONDS = 5


class Age(Canvas):
    """Lies over the bottom right corner of its parent, which leaves WIDTH cells free there."""

    line: var[Line] = var(())

    def __init__(self) -> None:
        super().__init__()
        self.styles.width, self.styles.height, self.display = WIDTH, 1, False

    def tell(self, seconds: float | None, role: str = "dim") -> None:
        self.display = seconds is not None
        if seconds is not None and seconds > _EXACT_SECONDS:  # repainting each second is most of an idle screen's cost
            seconds -= seconds % _STEP_SECONDS
        self.line = ((f"{words.age(seconds)} ago ", role),)

    def watch_line(self) -> None:
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        return [fitted(self.line, width, right=True)]
