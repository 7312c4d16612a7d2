"""Turns whatever any widget draws into ASCII of the same width."""

import unicodedata

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_STAND_INS = dict(zip("─━│┃✖▲▼◐●►○·…•▸└▁▂▃▄▅▆▇█▌▐▊▎▔▀", "-=|#X!v~*>o.~*>`__.-=+##||||--", strict=True))


def _stand_in(char: str) -> str:
    if char in _STAND_INS:
        return _STAND_INS[char]
    if "\u2500" <= char <= "\u259f":
        return "+"
    base = unicodedata.normalize("NFKD", char)[0]
    return (base if base.isascii() else "?") * cell_len(char)


class AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            one
            if one.text.isascii()
            else one._replace(text="".join(c if c.isascii() else _stand_in(c) for c in one.text))
            for one in segments
        ]
