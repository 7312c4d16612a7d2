"""Colours, for each role of a span and for the stylesheet."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

_NAMES = ("background", "bar", "cursor", "text", "dim", "rule", "accent", "red", "yellow", "violet", "cyan", "green")
_COLOURS = {
    name: dict(zip(_NAMES, colours.split(), strict=True))
    for name, colours in {
        "dark": "#14161b #24272d #343a45 #d7dae0 #8b93a3 #4a5162 #7aa2f7 #ff6b7a #f0b454 #bb9af7 #56c8d8 #8fd16a",
        "light": "#fbfbf9 #e9eaee #d3def5 #24292f #5f6773 #b4bac4 #1f5fcf #c4192d #935f00 #7a3fc4 #0b7285 #2a7a2e",
        # The terminal's own colours suit whatever background it has.
        "terminal": "default default default default default default blue red yellow magenta cyan green",
    }.items()
}
_ROLES = {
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
    "pending": "{violet}",
    "busy": "{cyan}",
    "running": "{green}",
    "idle": "{dim}",
    "note": "{dim}",
    "cursor": "on {cursor}",
    "shadow": "on {bar}",
}
_WITHOUT_SHADES = {"cursor": "reverse default", "shadow": "bold", "rule": "dim", "heading": "bold", "key": "bold"}


def choose(wanted: str, colour_system: str | None, environment: Mapping[str, str]) -> str:
    if environment.get("NO_COLOR") or (wanted == "auto" and colour_system not in ("256", "truecolor")):
        return "terminal"
    light = environment.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return wanted if wanted != "auto" else "light" if light else "dark"


@cache
def style(palette: str, roles: str) -> Style:
    """`roles` are separated by spaces, and later ones win. 'busy/40' is 40% of that colour, over the background."""
    return sum((_style(palette, *role.split("/")) for role in roles.split()), Style())


def _style(palette: str, role: str, strength: str | None = None) -> Style:
    colours = _COLOURS[palette]
    if palette == "terminal":
        return Style.parse((_ROLES | _WITHOUT_SHADES)[role].format(**colours))
    described = _ROLES[role].format(**colours)
    if strength:
        described = Color.parse(colours["background"]).blend(Color.parse(described), int(strength) / 100).hex6
    return Style.parse(described)


def theme(palette: str) -> Theme:
    if palette == "terminal":
        ansi = BUILTIN_THEMES["ansi-dark"]
        own = dict.fromkeys(("border-blurred", "ansi-background", "ansi-foreground"), "ansi_default")
        return replace(ansi, name=palette, variables=ansi.variables | own)
    colours = _COLOURS[palette]
    return Theme(
        name=palette,
        dark=palette == "dark",
        primary=colours["accent"],
        warning=colours["yellow"],
        error=colours["red"],
        success=colours["green"],
        foreground=colours["text"],
        background=colours["background"],
        surface=colours["bar"],
        panel=colours["bar"],
        variables={"border-blurred": colours["rule"]},
    )
