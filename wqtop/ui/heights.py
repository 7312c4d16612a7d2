"""How the first screen's three panes share its height."""

from typing import NamedTuple

_LEAST_MANAGERS = 5  # enough to compare with, and it leaves 80x24 room for a verdict and its command
_LEAST_CATEGORIES = 4  # the worst come first, and few runs have more
_LEAST_VERDICT = 4  # the flow, a summary of two lines and a command


class Needs(NamedTuple):
    """The lines that each part of the screen would fill."""

    managers: int
    verdict: int
    detail: int
    """The verdict, and the figures below it."""
    categories: int


class Heights(NamedTuple):
    managers: int
    detail: int
    categories: int


def share(room: int, needs: Needs, frames: Heights) -> Heights:
    """The lines of each pane, inside its frame. No pane gets more than it fills, so none is blank while another is cut.

    >>> share(22, Needs(managers=12, verdict=9, detail=12, categories=6), frames=Heights(2, 2, 2))
    Heights(managers=5, detail=7, categories=4)
    >>> share(22, Needs(managers=12, verdict=2, detail=4, categories=1), frames=Heights(2, 2, 2))
    Heights(managers=11, detail=4, categories=1)
    """
    most_urgent_first = (
        ("managers", 1),
        ("detail", 1),
        ("categories", 1),
        ("managers", 2),
        ("detail", min(needs.verdict, _LEAST_VERDICT)),
        ("managers", _LEAST_MANAGERS),
        ("categories", _LEAST_CATEGORIES),
        ("detail", min(needs.verdict, room // 2)),
        ("managers", room // 3),
        ("detail", min(needs.detail, room // 2)),
        ("managers", needs.managers),
        ("detail", needs.detail),
        ("categories", needs.categories),
    )
    lines = dict.fromkeys(Heights._fields, 0)
    for pane, wish in most_urgent_first:
        frame = 0 if lines[pane] else getattr(frames, pane)
        more = min(min(wish, getattr(needs, pane)) - lines[pane], room - frame)
        if more > 0:
            lines[pane] += more
            room -= more + frame
    return Heights(**lines)
