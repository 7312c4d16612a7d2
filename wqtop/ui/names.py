"""Names and quotes that must be cut: which part of them stays."""

import re
from collections.abc import Iterable
from os.path import commonprefix

from rich.cells import cell_len

from wqtop import words
from wqtop.model.name import Name
from wqtop.ui.spans import shortened

_MODULE_OF_A_CLASS = re.compile(r"^(?:\w+\.)+(?=[A-Z][a-zA-Z]*[a-z]\w*: )")


def short_name(name: Name, width: int) -> str:
    """The name in so many cells. Its folder is cut before its script is.

    >>> short_name(Name("analyse.py", "spectra-of-run3"), 18)
    'analyse.py (…run3)'
    """
    room_for_folder = width - cell_len(name.title) - len(" (…")
    if name.folder and room_for_folder > 2:
        return shortened(str(name), width, tail=room_for_folder)
    return shortened(str(name), width)


def told_apart(names: Iterable[Name], width: int) -> dict[Name, str]:
    """Short names. Those that would look alike show their folder instead, or the part in which they first differ.

    >>> names = [Name("analyse.py", "muons"), Name("analyse.py", "photons"), Name("flow.mf", "genome-of-yeast")]
    >>> list(told_apart(names, 12).values())
    ['anal…muons', 'anal…photons', 'flow.mf']
    """
    alike: dict[str, list[Name]] = {}
    for name in dict.fromkeys(names):
        fits = cell_len(str(name)) <= width
        alike.setdefault(short_name(name if fits else Name(name.title), width), []).append(name)
    short = {}
    for usual, group in alike.items():
        wholes = [words.printable(str(name)) for name in group]
        shared = max(len(commonprefix(wholes)) - 2, 0)  # noqa: RUF071 (these are no paths)
        for name, whole in zip(group, wholes, strict=True):
            head, folder = whole[: width // 3], words.printable(name.folder)
            rest = folder if folder and len(head) + len(folder) < width else whole[shared:].lstrip(" (")
            short[name] = usual if len(group) == 1 else f"{head}…{rest}"
    return short


def gist(quote: str, width: int) -> str:
    """The quote in so many cells.

    >>> gist("botocore.exceptions.ClientError: Access Denied", 36)
    'ClientError: Access Denied'
    >>> gist("ModuleNotFoundError: No module named 'uproot'", 36)
    "…No module named 'uproot'"
    >>> gist("run.sh: line 3: /opt/software/bin/blastp: not found", 36)
    'run.sh: line 3: /opt/so…p: not found'
    """
    quote = words.printable(quote)
    if cell_len(quote) > width:
        quote = _MODULE_OF_A_CLASS.sub("", quote)
    _, _, message = quote.partition(": ")
    if width // 3 <= cell_len(message) < width < cell_len(quote):
        return f"…{message}"
    return shortened(quote, width, tail=width // 3)
