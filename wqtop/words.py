"""Numbers, durations and untrusted text, as a person should read them."""

import os
import re
import time
import unicodedata
from collections.abc import Iterable

from wqtop import masking

UNKNOWN = "-"
UNSEEN = "?"
"""For failures that wqtop cannot see, where a dash would read as none."""
NOT_PASTABLE = f"Not ready to paste, fill in {masking.MASK}"

_NAME_WIDTH = 48
_RIGHT_TO_LEFT = {"R", "AL", "AN"}
_FUNCTION = re.compile(r"<(?:built-in.|bound.)?(?:function|method).(?:[\w.<>]+?\.)??(\w+?|<lambda>)(?:>|.at.0x|.of.<)")
_UNITS = ((31_557_600, "y", " years"), (86_400, "d", " days"), (3_600, "h", " hours"), (60, "m", " min"))


def printable(text: str) -> str:
    r"""The text as it may be shown. All that the screen, a table or a message shows passes here, before any cut.

    Secrets are masked. Characters that would command a terminal, or reorder or resize a line, are spelled as escapes.

    >>> print(printable("fit --token=abc123xyz \x1b[2J"))
    fit --token=[masked] \x1b[2J
    """
    text = masking.mask(text)
    if text.isascii() and text.isprintable():
        return text
    return "".join(char if _harmless(char) else char.encode("unicode_escape").decode() for char in text)


def _harmless(char: str) -> bool:
    selects_variant = "\ufe00" <= char <= "\ufe0f"
    return char.isprintable() and not selects_variant and unicodedata.bidirectional(char) not in _RIGHT_TO_LEFT


def category(text: str) -> str:
    """A category as its owner knows it. Dask files its tasks under the `repr` of their function.

    >>> category("<function load at 0x7f3c>")
    'load'
    """
    function = _FUNCTION.search(text[:200])
    return function[1] if function else text


def pastable(command: str) -> str:
    """The shell command, with `printf` for each byte of a quoted name that is not UTF-8, and so cannot be shown."""

    def printed(stray: re.Match[str]) -> str:
        octal = "".join(f"\\{byte:o}" for byte in os.fsencode(stray[0]))
        return f"""'"$(printf '{octal}')"'"""

    return re.sub("[\udc80-\udcff]+", printed, command)


def advised(command: str) -> str:
    """The command as it may be shown. With a part masked it is a comment, so that pasting it runs no half of it.

    >>> advised("fit --token=abc123xyz")
    '# Not ready to paste, fill in [masked]: fit --token=[masked]'
    """
    shown = masking.mask(command)
    return f"# {NOT_PASTABLE}: {shown}" if masking.MASK in shown else shown


def name(text: str) -> str:
    """A name from the network, fit to stand in a sentence."""
    text = masking.mask(category(text))
    if len(text) > _NAME_WIDTH:
        text = f"{text[: _NAME_WIDTH - 15]}...{text[-12:]}"
    return printable(text)


def number(value: float | None) -> str:
    """With commas, and two decimals at most.

    >>> number(12000), number(0.126), number(None)
    ('12,000', '0.13', '-')
    """
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if value == int(value) or value >= 100 else f"{value:,.2f}".rstrip("0").rstrip(".")


def count(value: float, noun: str) -> str:
    """A number and its noun.

    >>> count(1, "task"), count(2500, "task")
    ('1 task', '2,500 tasks')
    """
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def tasks(amount: int, category: str | None = None, noun: str = "task") -> str:
    """A count of one category's tasks.

    >>> tasks(20, "assemble")
    '20 "assemble" tasks'
    """
    return count(amount, f'"{name(category)}" {noun}' if category else noun)


def agree(value: float, verb: str) -> str:
    """The regular verb's form that follows a count."""
    return f"{verb}s" if value == 1 else verb


def listing(items: Iterable[str], most: int = 4) -> str:
    """At most so many items, as in a sentence.

    >>> listing("abc"), listing("abcdef")
    ('a, b and c', 'a, b, c and 3 more')
    """
    *first, last = list(items)
    if len(first) >= most:
        first, last = first[: most - 1], f"{len(first) - most + 2:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def size(byte_count: float | None) -> str:
    import humanize  # slow to import, and most reports do without it

    return UNKNOWN if byte_count is None else humanize.naturalsize(byte_count, binary=True).replace("Bytes", "B")


def metric(value: float) -> str:
    """For a narrow column: '1.23M'."""
    import humanize

    return humanize.metric(value).replace(" ", "")


def megabytes(amount: float | None) -> str:
    """Memory or disk, in the unit that CCTools' flags take."""
    return UNKNOWN if amount is None else f"{number(amount)} MB"


def storage(amount: float) -> str:
    """MB of memory or disk, for a sentence. GB are used only where they keep two close amounts apart.

    >>> storage(32_000), storage(1500), storage(15_936), storage(257_412)
    ('32 GB', '1.5 GB', '15,936 MB', '257.4 GB')
    """
    in_gigabytes = amount >= 100_000 or (amount >= 1000 and amount % 100 == 0)
    return f"{amount / 1000:,.1f}".removesuffix(".0") + " GB" if in_gigabytes else megabytes(amount)


def rate(per_minute: float | None) -> str:
    return UNKNOWN if per_minute is None else number(round(per_minute, 1 if per_minute < 10 else 0))


def duration(seconds: float) -> str:
    """For a sentence.

    >>> duration(90), duration(850), duration(600_000)
    ('90 s', '14 min', '6 days')
    """
    for unit, _, word in _UNITS:
        if seconds >= 2 * unit:
            return f"{seconds // unit:,.0f}{word}"
    return f"{max(seconds, 0):.0f} s"


def span(seconds: float) -> str:
    """Finer than `duration`, for the parts of a run, which should add up to the whole.

    >>> span(162), span(4000)
    ('2 min 42 s', '1 h 6 min')
    """
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if seconds < 120:
        return duration(seconds)
    parts = ((hours, "h"), (minutes, "min")) if seconds >= 600 else ((minutes, "min"), (rest, "s"))
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts if amount)


def age(seconds: float | None) -> str:
    """For a column.

    >>> age(45), age(850), age(None)
    ('45s', '14m', '-')
    """
    if seconds is None:
        return UNKNOWN
    for unit, letter, _ in _UNITS:
        if seconds >= 2 * unit:
            return f"{seconds // unit:.0f}{letter}"
    return f"{max(seconds, 0):.0f}s"


def time_of_day(moment: float | None, pattern: str = "%H:%M:%S") -> str:
    """In the local time zone."""
    try:
        return UNKNOWN if moment is None else time.strftime(pattern, time.localtime(moment))
    except (OverflowError, OSError, ValueError):
        return UNKNOWN


def percent(share: float) -> str:
    return f"{share:.0%}"
