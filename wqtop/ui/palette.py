"""The themes, whose colours `wqtop.tcss` gives to each role of a span; and plain ASCII."""

import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES, Theme

from wqtop.model import State
from wqtop.ui.spans import Faded, Role, Shaded

ROLES = {
    *("dim", "rule", "strong", "heading", "accent", "column", "key", "command", "brand", "alarm", "cursor", "shadow"),
    *(state.word for state in State),
}
_DARK = Theme(
    "dark",
    primary="#7aa2f7",
    secondary="#bb9af7",
    accent="#56c8d8",
    success="#8fd16a",
    warning="#f0b454",
    error="#ff6b7a",
    foreground="#d7dae0",
    background="#14161b",
    panel="#24272d",
    variables={"text-muted": "#8b93a3", "border-blurred": "#4a5162", "block-cursor-background": "#343a45"},
)
_LIGHT = Theme(
    "light",
    dark=False,
    primary="#1f5fcf",
    secondary="#7a3fc4",
    accent="#0b7285",
    success="#2a7a2e",
    warning="#935f00",
    error="#c4192d",
    foreground="#24292f",
    background="#fbfbf9",
    panel="#e9eaee",
    variables={"text-muted": "#5f6773", "border-blurred": "#b4bac4", "block-cursor-background": "#d3def5"},
)
_TERMINAL = replace(
    BUILTIN_THEMES["ansi-dark"],
    name="terminal",
    secondary="ansi_magenta",
    accent="ansi_cyan",
    variables=dict.fromkeys(("text-muted", "border-blurred", "ansi-background", "ansi-foreground"), "ansi_default"),
)
_DRAWN = "─━│┃✖▲▼◐●►○·…•▸└▁▂▃▄▅▆▇█▌▐▊▎▔▀✓✗×↓↑→"
_ASCII = "-=|#X!v~*>o.~*>`__.-=+##||||--+xxv^>"
_STAND_INS = dict(zip(_DRAWN, _ASCII, strict=True))


def choose(wanted: str, colour_system: str | None, environment: Mapping[str, str]) -> Theme:
    """The theme for `--theme`. The terminal's own colours suit whatever background it has."""
    has_few_colours = colour_system not in ("256", "truecolor")
    if wanted == "terminal" or environment.get("NO_COLOR") or (wanted == "auto" and has_few_colours):
        return _TERMINAL
    has_light_background = environment.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return _LIGHT if wanted == "light" or (wanted == "auto" and has_light_background) else _DARK


@lru_cache(maxsize=512)
def style(app: App[object], role: Role) -> Style:
    """The look that the stylesheet gives to a role."""
    if isinstance(role, Shaded):
        return style(app, role.role) + style(app, role.shade)
    if isinstance(role, Faded):
        if app.current_theme is _TERMINAL:
            return style(app, role.role)
        faded = app.styles.background.blend(app.get_component_styles(role.role).color, role.percent / 100)
        return Style(color=faded.rich_color)
    return app.get_component_styles(role).partial_rich_style if role else Style()


def _stand_in(char: str) -> str:
    if char.isascii():
        return char
    if char in _STAND_INS:
        return _STAND_INS[char]
    if "\u2500" <= char <= "\u259f":  # box drawing and blocks
        return "+"
    base = unicodedata.normalize("NFKD", char)[0]
    return (base if base.isascii() else "?") * cell_len(char)


class AsciiOnly(LineFilter):
    """Turns whatever any widget draws into ASCII of the same width."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [one if one.text.isascii() else one._replace(text="".join(map(_stand_in, one.text))) for one in segments]
