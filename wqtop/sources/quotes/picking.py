"""Picks the lines that tell what went wrong from any program's text, and groups and counts them.

It knows no program and no cause: only the system's own messages, and the words in which people complain.
"""

import errno
import os
import re
import signal
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

from wqtop import masking, words
from wqtop.model.quotes import OwnLine, Quote, Speaker
from wqtop.model.value import Value

_WIDTH = 240
_LONGEST_LINE = 2000
_LAST_LINES = 8
_MOST_GROUPS = 100
_MOST_TASKS = 100
_MOST_HOSTS = 1000
_MOST_TEXTS = 10
_WIDEST_PAIR = 24

SYSTEM_ERRORS = {os.strerror(number): name for number, name in errno.errorcode.items()}
# The long patterns are left to be compiled when they are first needed.
SYSTEM_ERROR = "|".join(map(re.escape, sorted(SYSTEM_ERRORS, key=len, reverse=True)))
_FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGKILL, signal.SIGXCPU)
_SIGNAL = re.compile("|".join(rf"\b{signal.strsignal(one)}\b|\b{one.name}\b" for one in _FATAL_SIGNALS))
_EXCEPTION = re.compile(r"^fatal: |\w(Error|Exception)(: |$)|\bwhat\(\): |(?i:oom.kill|out of memory)")
_COMPLAINT = r"""(?ix)
    (?<![\w/.-])(error|fatal|severe|exception|panic(ked)?|assertion|fail(s|ed|ure)?|abort(ed|ing)?|crash(ed)?
    |cannot|(ca|could|did|does|has|is|wo)n't|(can|could|did|does|is)\ not|unable|no\ such
    |(?<!if\ )not\ (found|set|enough|\w+ed)|no(\ \w+){1,2}\ (to|named|found|available)
    |invalid|illegal|unrecogni[sz]ed|undefined|unbound|unexpected|unsupported|corrupt(ed)?|truncated|mismatch|missing
    |denied|refused|rejected|forbidden|unauthorized|expired|exceed(s|ed)|exhausted|insufficient|violat(es|ion)
    |out\ of\ \w+|too\ (many|few|large|small|long|old)|timed\ out|due\ to)(?![\w/=-]|\.\w)"""
_NO_COMPLAINT = re.compile(r"\b(0|no) (error|fail)\w*|\b(error|fail\w*)\s*[:=]\s*(0\b|\d*\.\d)", re.IGNORECASE)
_CHATTER = re.compile(r"\b(INFO|DEBUG)\b")
_WARNING = re.compile(r"warn(ing)?\b", re.IGNORECASE)
_ECHO = re.compile(
    r"exit(ed)?( with)? (code|status)|non-?zero|\bhalted\b|MPI_ABORT|^Aborted|\*\*\* .*Error \d|another exception"
    r"|above exception|retry attempts",
    re.IGNORECASE,
)
_RAISED = re.compile(r"[\w.]*[A-Z][\w.]*(: |$)|[a-z_.]+: ")
_WORD = re.compile(r"\w")
_TRACEBACK = "Traceback (most recent call last):"

_COLOURS = re.compile(r"\x1b\[[\d;]*[mK]")
_STAMP = re.compile(
    r"^(?:\d{10}\.\d+ .*? (?=[A-Z]+: )|\[?\d{4}[/-]\d\d[/-]\d\d[ T][\d:.,]+Z?\]? (?:\S+\[\d+\] ?(?:(?!fatal)\w+: )?)?)",
    re.MULTILINE,
)
"""The time and the writer, with which a line of a log begins."""
_VARIABLE = re.compile(r"[/\d]|-rnd-")
_CODE = re.compile(
    r"(?i)\b(?:errno|(?:error|code|status|signal|http\S*|returned|response)\W{1,3})\s?(\d{1,3})\b(?!\.\d)"
)
"""A number that tells one fault from another."""
_ANY_SETTING = r"""(?x)
    (?P<kept>(?:\b[A-Z_][A-Z\d_]{1,80}|\bexport\ \w{1,80})=(?![/$]|\d{1,5}\b|['"]?\[masked\]))
    (?:"[^"]*"|'[^']*'|[^\s;]+)
    |(?P<address>://[^\s?]{0,500}\?)[^\s'"]+"""
"""Matches the value of any variable and the query of any URL, to mask them. Paths and small numbers stay."""


class Weight(IntEnum):
    """How likely a line is to name the cause of a failure."""

    ECHO = 0
    """It says only that something has ended badly, or nothing at all."""
    PLAIN = 1
    COMPLAINT = 2
    ERROR = 3
    """An exception, or an error of the system."""


class Piece(Value, frozen=True):
    """Text from a source, with what is known of where it belongs."""

    text: str
    file: str
    speaker: Speaker = Speaker.TASK
    offset: int | None = None
    task: int | None = None
    category: str | None = None
    host: str | None = None
    at: float | None = None
    count: int = 1
    """How many equal pieces it stands for."""


class _WeighedLine(NamedTuple):
    weight: Weight
    number: int
    text: str
    last_lines: list[str]


@lru_cache(maxsize=256)
def weigh(line: str) -> Weight:
    if _CHATTER.search(line):
        return Weight.PLAIN
    if _SIGNAL.search(line) or re.search(SYSTEM_ERROR, line):
        return Weight.ERROR
    echo = _ECHO.search(line)
    if echo and not re.search(r": +\S+ +\S", line[echo.end() :]):  # unless it goes on to say why
        return Weight.ECHO
    if _EXCEPTION.search(line):
        return Weight.ERROR
    is_complaint = re.search(_COMPLAINT, _NO_COMPLAINT.sub("", line)) and not _WARNING.search(line)
    return Weight.COMPLAINT if is_complaint else Weight.PLAIN


def last_traceback(text: str) -> str | None:
    """The traceback in which the text ends. Python's notice of one that it ignored while exiting does not count."""
    before, found, traceback = re.split(r"\n?Exception ignored ", text)[0].rpartition(_TRACEBACK)
    if not found or "Exception in thread" in before.rstrip().rpartition("\n")[2]:
        return None
    message = list(dropwhile(_is_frame, filter(str.strip, plain_lines(traceback))))
    goes_on = any(weigh(line) is Weight.PLAIN and not line[0].isspace() for line in message[1:])
    return None if goes_on or not message else found + traceback


def _is_frame(line: str) -> bool:
    """Whether a line of a traceback is a frame, and not the exception. A wrapped frame may have lost its indent."""
    return line[0].isspace() or not (_RAISED.match(line) or weigh(line) >= Weight.COMPLAINT)


def _weighed(printed: str) -> Iterator[_WeighedLine]:
    """Each line with its weight. A traceback yields only its last line; one that ends in ":" is joined to the next."""
    lines, in_traceback, heading = plain_lines(printed), False, None
    for number, line in enumerate(lines):
        if line.endswith(_TRACEBACK):
            in_traceback = True
            continue
        if not _WORD.search(line) or (in_traceback and _is_frame(line)):
            continue
        text = f"{heading} {line.strip()}" if heading else line.strip()
        weight = weigh(text)
        if in_traceback:
            weight = Weight.COMPLAINT if weight is Weight.ECHO else Weight.ERROR
        is_heading = weight >= Weight.COMPLAINT and text.endswith(":") and not heading and number + 1 < len(lines)
        in_traceback, heading = False, text if is_heading else None
        if not is_heading:
            yield _WeighedLine(weight, number, text, lines[max(number + 1 - _LAST_LINES, 0) : number + 1])


@lru_cache(maxsize=16)  # tasks mostly fail in the very same words
def _lines_to_quote(text: str) -> list[_WeighedLine]:
    """The lines to quote of a failure: the last one of the highest weight, and one more that may give its cause."""
    kept: dict[str, _WeighedLine] = {}
    is_epilogue = False  # such as mpirun's, after the line that says that it has aborted
    for line in _weighed(text):
        is_epilogue |= line.weight is Weight.ECHO and bool(kept)
        if not is_epilogue or line.weight is Weight.ERROR:
            kept[shape(line.text)] = line
    if (best := max(kept.values(), default=None)) is None:
        return []
    others = [line for line in kept.values() if line is not best]
    if complaints := [line for line in others if line.weight >= Weight.COMPLAINT]:
        return [best, max(complaints, key=lambda line: line.weight)]
    plain = [line for line in others if line.weight is Weight.PLAIN and not line.last_lines[-1][0].isspace()]
    return [best, *[line for line in plain if line.number > best.number or best.weight is Weight.PLAIN][-1:]]


@dataclass
class _AlikeLines:
    """Lines that have one `shape`. `line` is the latest of them, and `piece` the text that it came from."""

    line: _WeighedLine
    piece: Piece
    count: int = 0
    texts: set[str] = field(default_factory=set)
    """The first few that differ."""
    of_each: deque[OwnLine] = field(default_factory=lambda: deque(maxlen=_MOST_TASKS))
    hosts: set[str] = field(default_factory=set)
    quote: Quote | None = None


class Collector:
    """Takes pieces of text, and gives their quotes. It keeps a bounded number, so it can be fed for ever."""

    def __init__(self) -> None:
        self.secrets = set(masking.secrets_in_environment())
        """Values that no quote may show, wherever in a line they stand."""
        self._groups: dict[tuple[Speaker, str | None, str], _AlikeLines] = {}

    def add_failure(self, piece: Piece) -> None:
        """Take the words of one thing that has failed. If none of them complains, its last line is quoted."""
        for line in _lines_to_quote(piece.text):
            self._add(line, piece)

    def add_output(self, piece: Piece) -> None:
        """Take what a program has printed, which may all be well. Each line that complains is quoted."""
        for line in _weighed(piece.text):
            if line.weight >= Weight.COMPLAINT:
                self._add(line, piece)

    def error_line(self, text: str) -> str:
        """The one line that tells most of a failure, as it may be shown."""
        lines = _lines_to_quote(text)
        return self.safe(lines[0].text) if lines else ""

    def quotes(self) -> tuple[Quote, ...]:
        """A quote for each group of lines: the most telling first, and among those the most frequent."""
        ranked = sorted(self._groups.values(), key=lambda group: (-group.line.weight, -group.count))
        ranked.sort(key=lambda group: weigh(group.line.text) is Weight.ECHO)  # a traceback may end in one
        return tuple(group.quote or self._quote(group) for group in ranked)

    def safe(self, text: str) -> str:
        """The text as it may be shown: without secrets, printable and short."""
        text = masking.without_values(text, sorted(self.secrets, key=len, reverse=True))
        text = masking.mask(masking.cut(text, _LONGEST_LINE))
        text = re.sub(_ANY_SETTING, rf"\g<kept>\g<address>{masking.MASK}", text)
        text = words.printable(text.replace("\t", " ").replace("\n", " ").rstrip())
        return text if len(text) <= _WIDTH else f"{text[: _WIDTH // 2]}...{text[3 - _WIDTH // 2 :]}"

    def _add(self, line: _WeighedLine, piece: Piece) -> None:
        key = piece.speaker, piece.category, shape(line.text)
        if key not in self._groups and len(self._groups) >= _MOST_GROUPS:
            del self._groups[min(self._groups, key=lambda key: self._groups[key].count)]
        group = self._groups[key] = self._groups.get(key) or _AlikeLines(line, piece)
        group.line, group.piece, group.quote = line, piece, None
        group.count += piece.count
        if len(group.texts) < _MOST_TEXTS:
            group.texts.add(line.text)
        if piece.task is not None:
            lines = tuple(map(self.safe, line.last_lines))
            group.of_each.append(OwnLine(piece.task, self.safe(line.text), piece.file, piece.offset, lines))
        if piece.host and len(group.hosts) < _MOST_HOSTS:
            group.hosts.add(piece.host)

    def _quote(self, group: _AlikeLines) -> Quote:
        piece = group.piece
        group.quote = Quote(
            with_differences(*map(self.safe, (group.line.text, *group.texts))),
            group.count,
            piece.file,
            piece.speaker,
            piece.offset,
            lines=tuple(map(self.safe, group.line.last_lines)),
            tasks=tuple(own.task for own in group.of_each),
            hosts=tuple(sorted(group.hosts)),
            category=piece.category,
            of_each=tuple(group.of_each),
            at=piece.at,
        )
        return group.quote


def with_differences(latest: str, *others: str) -> str:
    """The latest line, with braces around each part in which the others differ from it.

    >>> with_differences("no /in/c.fa on n2", "no /in/a.fa on n1", "no /in/b.fa on n1")
    'no /in/{c,...}.fa on {n2,n1}'
    """

    def part(*variants: str) -> str:
        first, *rest = dict.fromkeys(variants)
        is_short_pair = len(rest) == 1 and len(first + rest[0]) <= _WIDEST_PAIR
        return f"{{{first},{rest[0] if is_short_pair else '...'}}}" if rest else first

    for separator in (r"(\W+)", r"(\s+)"):
        lines = [re.split(separator, line) for line in (latest, *others)]
        if len(set(map(len, lines))) == 1:
            return "".join(map(part, *lines))
    return part(latest, *others)


def plain_lines(text: str) -> list[str]:
    text = masking.without_private_keys(_STAMP.sub("", _COLOURS.sub("", text)))
    return [masking.cut(line, _LONGEST_LINE) for line in text.rstrip().splitlines()]


def shape(line: str) -> str:
    """The line with # for each number, path and id, and then its codes. Lines of one shape tell of the same fault."""
    return " ".join([*("#" if _VARIABLE.search(word) else word for word in line.split()), *_CODE.findall(line)])
