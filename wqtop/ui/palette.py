"""The look that a terminal can show: colours for each role of a span and for the stylesheet, and plain ASCII."""

import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES, Theme

from wqtop.ui.spans import Faded, Role, Shaded


class _Colours(NamedTuple):
    """The defaults are the terminal's own colours, which suit whatever background it has."""

    background: str = "default"
    bar: str = "default"
    cursor: str = "default"
    text: str = "default"
    dim: str = "default"
    rule: str = "default"
    accent: str = "blue"
    red: str = "red"
    yellow: str = "yellow"
    violet: str = "magenta"
    cyan: str = "cyan"
    green: str = "green"


_COLOURS = {
    "dark": _Colours(
        *("#14161b", "#24272d", "#343a45", "#d7dae0", "#8b93a3", "#4a5162"),
        *("#7aa2f7", "#ff6b7a", "#f0b454", "#bb9af7", "#56c8d8", "#8fd16a"),
    ),
    "light": _Colours(
        *("#fbfbf9", "#e9eaee", "#d3def5", "#24292f", "#5f6773", "#b4bac4"),
        *("#1f5fcf", "#c4192d", "#935f00", "#7a3fc4", "#0b7285", "#2a7a2e"),
    ),
    "terminal": _Colours(),
}
_ROLES = {
    "": "none",
    "dim": "{dim}",
    "rule": "{rule}",
    "strong": "bold",
    "heading": "bold {accent}",
    "accent": "{accent}",
    "column": "bold {dim}",
    "key": "bold {accent}",
    "command": "bold {green}",
    "flag": "bold reverse {yellow}",
    "brand": "bold reverse {accent}",
    "stuck": "bold {red}",
    "warning": "{yellow}",
    "alarm": "bold reverse {yellow}",
    "pending": "{violet}",
    "busy": "{cyan}",
    "running": "{green}",
    "idle": "{dim}",
    "note": "{dim}",
    "cursor": "on {cursor}",
    "shadow": "on {bar}",
}
_WITHOUT_SHADES = {"cursor": "reverse default", "shadow": "bold", "rule": "dim", "heading": "bold", "key": "bold"}
_DRAWN = "─━│┃✖▲▼◐●►○·…•▸└▁▂▃▄▅▆▇█▌▐▊▎▔▀✓✗×↓↑"
_ASCII = "-=|#X!v~*>o.~*>`__.-=+##||||--+xxv^"
_STAND_INS = dict(zip(_DRAWN, _ASCII, strict=True))


def choose(wanted: str, colour_system: str | None, environment: Mapping[str, str]) -> str:
    """The name of the palette to use."""
    if environment.get("NO_COLOR") or (wanted == "auto" and colour_system not in ("256", "truecolor")):
        return "terminal"
    if wanted != "auto":
        return wanted
    light = environment.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return "light" if light else "dark"


@cache
def style(palette: str, role: Role) -> Style:
    if isinstance(role, Shaded):
        return style(palette, role.role) + style(palette, role.shade)
    if isinstance(role, Faded):
        full = style(palette, role.role)
        if palette == "terminal" or full.color is None:
            return full
        background = Color.parse(_COLOURS[palette].background)
        return Style.parse(background.blend(Color.from_rich_color(full.color), role.percent / 100).hex6)
    roles = _ROLES | _WITHOUT_SHADES if palette == "terminal" else _ROLES
    return Style.parse(roles[role].format(**_COLOURS[palette]._asdict()))


def theme(palette: str) -> Theme:
    if palette == "terminal":
        ansi = BUILTIN_THEMES["ansi-dark"]
        own = dict.fromkeys(("border-blurred", "ansi-background", "ansi-foreground"), "ansi_default")
        return replace(ansi, name=palette, variables=ansi.variables | own)
    colours = _COLOURS[palette]
    return Theme(
        name=palette,
        dark=palette == "dark",
        primary=colours.accent,
        warning=colours.yellow,
        error=colours.red,
        success=colours.green,
        foreground=colours.text,
        background=colours.background,
        surface=colours.bar,
        panel=colours.bar,
        variables={"border-blurred": colours.rule},
    )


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
