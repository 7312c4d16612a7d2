"""Takes the secrets out of text, by their form: docs/secrets.md lists the forms.

Every search reads a bounded way from each place, or skips what it has read, so hostile text takes linear time.
Patterns are compiled when first needed, since most text has no hint of a secret.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

MASK = "[masked]"
SHORTEST_VALUE = 6
"""A shorter value would be found in healthy text by chance."""

_PAST_A_CUT = 500  # enough to reach the @ of a URL, or the length by which a token is known
_LONGEST_CACHED = 200
_Span = tuple[int, int]

# Names, and what stands between a name and its value

# "auth: " begins lines of CCTools' debug log.
_SECRET_WORD = r"""(?x:
    (?i:pass(?:word|wd|phrase|code)|secret|token|credentials?|authorization|cookie|(?:ssh|db|store|key)pass
      |(?:api|app|access|account|auth|client|private|priv|service|license|encryption|signing|master)[_-]?key)
    |(?<![A-Za-z])(?i:pwd|pw|pass|auth(?!:\ ))|_KEY|_PAT
    |(?<=[?&-])(?i:sig|signature)(?==)|(?<=[?&])key(?==)
    )(?![a-z])(?!(?<=[A-Z])[A-Z])"""
_ABOUT_A_SECRET = r"""(?xi)
    (?:file|path|dir|folder|name|user|ur[il]|host|port|sock|type|mode|method|stdin|env|var|ids?|count|limit|len|length
    |size|rate|budget|ttl|timeout|expiry|error|exception|\.(?:py|sh|c|txt|json|ya?ml|log))$"""
"""The end of a name such as TOKEN_FILE, whose value is no secret itself."""
_SWITCH = r"--?(?:no|ask|use|with|skip|one|two|single|multi|first|second)-"
_QUOTE = r"""(?:'"'"'|'\\''|\\{0,3}["'])"""
"""Also as it is written inside another string, of the shell, JSON or Python."""
_NEXT_WORD = rf"(?:{_QUOTE},[ ]?(?=\\{{0,3}}[\"'])|[ ])"
"""Between the words of a command, also if that is printed as a list."""
_NAMED = rf"""(?x)(?P<name>{_SECRET_WORD}[\w.-]{{0,40}}+)
    (?:{_QUOTE}?\]?(?:[ \t]{{0,20}}(?:=>|:=|:(?!:))[ \t]{{0,20}}+|[ \t]{{1,20}}=(?!=)[ \t]{{0,20}}+|=(?!=))
      |>(?=[^<\s]{{1,200}}</)|(?P<space>{_NEXT_WORD}[ ]{{0,20}}+))
    (?:(?i:bearer|basic|token|digest|negotiate|apikey)\ (?=\S))?"""

_OPENING_QUOTE = rf"b?({_QUOTE})(?![,)\]}}]?(?:\s|$))"
_WORD = r"""(?:\\ |(?![;&,)\]}'"\\]{0,6}(?:\s|$)|[;&]\w{1,30}=|\\?["'],)\S)*+"""
_END_OF_A_WORD = r"""(?=[;,.:)\]}'"\\]{0,6}(?:\s|$))"""
_POINTER = r"""(?x:
    \[masked\]|\$[({]|\{[{'"]|(?:self|args|os)\.|[a-z]{1,20}_[a-z_]{1,40}\(
    |(?:~|\.\.?)/|/[a-z_.]{2,20}/)"""
"""How a value begins that only says where a secret is: a variable, code or a path."""
_NO_SECRET = r"""(?x:
      \$[A-Z_][A-Z_\d]{0,60}|<[\w/ -]{1,40}>|\{\w{0,40}\}|%s|\*{1,40}|\.\.\.|\d{1,3}
      |--[a-z-]{1,40}|-[a-zA-Z]|FILE
      |(?i:none|null|true|false|yes|no|not|str|is|an?|the|or|and|to|for|bad|invalid|expired|missing|required|empty
        |unknown|unable|cannot|failed|error|permission|connection|command|option|flag|authentication|unauthorized)
    )"""
"""A whole value that only stands for a secret, or is the start of a complaint."""
_NO_SECRET_IN_QUOTES = rf"{_POINTER}|{_NO_SECRET}(?:{_QUOTE}|$)"
_NO_SECRET_AS_A_WORD = f"{_POINTER}|{_NO_SECRET}{_END_OF_A_WORD}"

# Places where a password follows, without a name

_SAME_COMMAND = r"""\b[^;|&\n]{0,300}?[ '"]"""
_BEFORE_A_PASSWORD = {
    "mysql|mariadb": rf"\b(?:mysql|mariadb)[a-z-]{{0,10}}{_SAME_COMMAND}-p(?!['\"],)",
    "sshpass": rf"\bsshpass(?:{_NEXT_WORD}{_QUOTE}?-v)?{_NEXT_WORD}{_QUOTE}?-p{_NEXT_WORD}?",
    "login|mongo": rf"\b(?:(?:docker|podman|registry|az|oc)\W+login|mongo[a-z]{{0,7}}){_SAME_COMMAND}-p{_NEXT_WORD}",
    "redis-cli": rf"\bredis-cli{_SAME_COMMAND}-a{_NEXT_WORD}",
    "sqlcmd|zip": rf"\b(?:sqlcmd|zip|unzip){_SAME_COMMAND}-P{_NEXT_WORD}",
    "ldap": rf"\bldap[a-z]{{3,6}}{_SAME_COMMAND}-w{_NEXT_WORD}",
    "-u": rf"""(?<![\w-])(?:-u|--user|--proxy-user)(?:=|{_NEXT_WORD})?{_QUOTE}?(?!\d+:\d)[\w.@-]{{1,80}}:(?!//)""",
    "smbclient": rf"\bsmbclient{_SAME_COMMAND}-U ?[^\s%]{{1,80}}%",
    "--key": r"--key[= ](?=[A-Za-z_-]{0,40}\d)(?=[\w-]{16,200}(?![\w./-]))",
    "bearer|basic": r"\b(?:[Bb]earer|Basic) (?![A-Z]?[a-z]{1,14}\b)",
    "password|identified": r"(?i:\b(?:password|identified by) (?=['\"])|\blogin \S{1,80} password )",
    "auth": r"""[aA]uth=?\(['"][^'"]{1,80}['"], ?(?=['"])""",
}
"""By the hint that a text must have, in lower case, for the search to be worth it."""

# Secrets that are known by their own looks

_TOKEN_STARTS = (
    "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|glrt-|gldt-|glcbt-|xoxb-|xoxp-|xoxe-|xapp-|sk-ant-|sk-proj-|sk-svcacct-"
    "|sk_live_|rk_live_|sk_test_|pypi-Ag|AIza|ya29.|AGE-SECRET-KEY-|dop_v1_|hvs.|sha256~"
)
_BASE64_LINES = r"(?:(?:\s|\\+[nr])++[A-Za-z\d+/=]++(?=[\r\n\\'\"]|[ ][\w+/=]{16}|[\w+/= ]{0,17}-----|$))*+"
_PRIVATE_KEY = rf"""(?x)
    -----BEGIN[A-Z\d ]{{0,30}}PRIVATE\ KEY[A-Z ]{{0,6}}-----
    (?P<secret>(?:(?:\s|\\+[nr])++[A-Z][\w-]{{1,20}}:\ [^\n\\]{{1,80}}){{0,3}}{_BASE64_LINES})
    |\A(?P<rest>[\w+/=.]{{0,80}}+{_BASE64_LINES})(?:\s|\\+[nr])*+-----END[A-Z\d ]{{0,30}}PRIVATE\ KEY"""
"""A key, or what a cut has left of its start or its end."""
_SHAPES = {
    "://": r"""(?x)://(?:
        (?:[^\s/:@'"]{0,100}:(?!\d{1,5}/))(?P<secret>(?:(?!://)\S){1,500})@
        |(?P<token>[\w.~%-]{20,500})@
        |[\w.%-]{1,100}:(?!\d{1,5}(?![\w%!$*+=~^-])|[$<{\[]|PORT\b)(?P<cut>[^\s/@'"]++)(?![/@])
        |(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<hook>[\w/-]++))""",
    f"{_TOKEN_STARTS.lower()}|sk-|hf_|npm_|akia|asia|eyj|sg.": rf"""(?x)(?:(?<![A-Za-z\d])|(?<=\\n))(?P<secret>
        (?:{_TOKEN_STARTS.replace(".", "[.]")})[\w.-]{{12,}}+|(?:sk-|hf_|npm_)[A-Za-z\d]{{30,}}+|A[KS]IA[A-Z\d]{{16}}\b
        |eyJ[\w-]{{12,}}+[\w.-]*+|SG\.[\w-]{{22}}\.[\w-]++)""",
    "private key": _PRIVATE_KEY,
}
"""By hint, as above. The group that matches is the secret."""

_NAME_HINTS = ("pass", "secret", "token", "credential", "auth", "cookie", "key", "pw", "_pat", "sig")
_BEFORE_A_HINT = len("encryption_")
_PASSWORD_BY_HINT = {hint: pattern for hints, pattern in _BEFORE_A_PASSWORD.items() for hint in hints.split("|")}
_SHAPE_BY_HINT = {hint: pattern for hints, pattern in _SHAPES.items() for hint in hints.split("|")}
_HINTS = tuple({*_NAME_HINTS, *_PASSWORD_BY_HINT, *_SHAPE_BY_HINT})
_compiled: "Callable[[str], Any]" = cache(re.compile)
"""Not typed as a Pattern, since several of those here match any text, and never give None."""


class Masked(str):
    """A part of a text that was masked whole. Judged again without its context, it could lose healthy words."""

    __slots__ = ()


def mask(text: str) -> str:
    """The text with MASK in the place of each secret.

    >>> mask("TOKEN=abc123xyz TOKEN_FILE=/etc/token curl https://me:hunter2@example.org")
    'TOKEN=[masked] TOKEN_FILE=/etc/token curl https://me:[masked]@example.org'
    """
    if len(text) < SHORTEST_VALUE or isinstance(text, Masked):
        return text
    return _mask_short(text) if len(text) <= _LONGEST_CACHED else _mask(text)


def cut(text: str, length: int) -> str:
    """The start of the text. If it has to be cut it is masked first, since half a secret has lost its form.

    >>> cut("https://me:hunter2@example.org", 15)
    'https://me:[mas'
    """
    return text if len(text) <= length else mask(text[: length + _PAST_A_CUT])[:length]


def mask_json(value: object, name: str = "") -> object:
    """A JSON value with every text in it masked, and without the texts whose keys name a secret.

    >>> mask_json({"api_key": "abc123xyz", "port": 9123})
    {'api_key': '[masked]', 'port': 9123}
    """
    if isinstance(value, str):
        return MASK if _is_secret(name, value) else mask(value)
    if isinstance(value, dict):
        return {mask(str(key)): item if type(item) is int else mask_json(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_json(item, name) for item in value]
    return value


def without_values(text: str, values: Iterable[str]) -> str:
    """The text without these known values, nor the start of one that a cut has left at its end."""
    for value in values:
        if len(value) >= SHORTEST_VALUE and value[:SHORTEST_VALUE] in text:
            text = text.replace(value, MASK)
            start = text.rfind(value[:SHORTEST_VALUE])
            if start >= 0 and len(text) - start > len(MASK) and value.startswith(text[start:]):
                text = text[:start] + MASK
    return text


def without_private_keys(text: str) -> str:
    """For a text that is about to be split into lines, none of which would look like a key."""
    return _without(text, _shaped(text, _PRIVATE_KEY)) if "PRIVATE KEY" in text else text


def secrets_in_environment() -> list[str]:
    """The values of wqtop's own variables that are named like secrets, the longest first."""
    return sorted((value for name, value in os.environ.items() if _is_secret(name, value)), key=len, reverse=True)


@cache
def _own_secrets() -> list[str]:
    """Without plain words, such as a password 'postgres': to mask those everywhere would give them away."""
    return [value for value in secrets_in_environment() if not (value.isalpha() and len(value) < 12)]


def _mask(text: str) -> str:
    text = without_values(text, _own_secrets())
    lower = text.lower()
    hints = [hint for hint in _HINTS if hint in lower]
    if not hints:
        return text
    spans: list[_Span] = []
    if places := [lower.find(hint) for hint in hints if hint in _NAME_HINTS]:
        spans += _named(text, max(min(places) - _BEFORE_A_HINT, 0) if text.isascii() else 0)
    for pattern in {_PASSWORD_BY_HINT[hint] for hint in hints if hint in _PASSWORD_BY_HINT}:
        spans += _following(text, pattern)
    for pattern in {_SHAPE_BY_HINT[hint] for hint in hints if hint in _SHAPE_BY_HINT}:
        spans += _shaped(text, pattern)
    return _without(text, spans)


_mask_short = lru_cache(maxsize=4096)(_mask)


def _without(text: str, spans: Iterable[_Span]) -> str:
    """The text with one MASK for each span, or for each run of spans that overlap."""
    kept: list[str] = []
    position = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start > position or not kept:
            kept += [text[position:start], MASK]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _shaped(text: str, pattern: str) -> Iterator[_Span]:
    for found in _compiled(pattern).finditer(text):
        if not found[found.lastgroup].startswith(("${", "$(")):
            yield found.span(found.lastgroup)


def _following(text: str, pattern: str) -> Iterator[_Span]:
    position = 0
    while found := _compiled(pattern).search(text, position):
        start, position = _value(text, found.end())
        yield start, position


def _named(text: str, position: int) -> Iterator[_Span]:
    while found := _compiled(_NAMED).search(text, position):
        position = found.end()
        if _names_a_secret(text, found):
            start, position = _value(text, position)
            if found["name"].lower() == "cookie" and start < position:  # a header holds several
                position = _compiled(r"""(?:; [^\s;'"]++)*+""").match(text, position).end()
            yield start, position


def _names_a_secret(text: str, found: re.Match[str]) -> bool:
    """Whether a name with a secret's word in it is followed by the secret itself."""
    before = text[max(found.start() - 60, 0) : found.start()]
    name = _compiled(r"[\w.-]*").match(before[::-1])[0][::-1] + found["name"]
    if _compiled(_ABOUT_A_SECRET).search(name[-10:]) or _compiled(_SWITCH).match(name):
        return False
    if found["space"] and not name.startswith("-") and name != "aws_secret_access_key":
        return False
    if name.upper() == "PWD" and _compiled(f"{_QUOTE}?/").match(text, found.end()):
        return False
    return not (name == "--password" and _is_of_cctools(text, found.start()))


def _is_of_cctools(text: str, option: int) -> bool:
    """Whether the option is one of a CCTools program, whose --password names a file."""
    command = text[max(option - 1000, 0) : option]
    program = max(map(command.rfind, ("vine_worker ", "vine_factory ", "queue_worker ", "queue_factory ", "makeflow ")))
    between = command[program:].removesuffix("--").removesuffix("'")
    is_in_an_argument = between.count("'") % 2 or between.count('"') % 2
    return program >= 0 and not is_in_an_argument and not any(mark in between for mark in ";|&\n")


def _is_secret(name: str, value: str) -> bool:
    """Whether a variable, or a key of a record, holds a secret."""
    return (
        _is_secret_name(name)
        and not (name.upper() == "PWD" and value.startswith("/"))
        and not _compiled(_NO_SECRET_IN_QUOTES).match(value or "none")
    )


@lru_cache(maxsize=1024)
def _is_secret_name(name: str) -> bool:
    if not any(hint in name.lower() for hint in _NAME_HINTS):
        return False
    return bool(_compiled(_SECRET_WORD).search(name)) and not _compiled(_ABOUT_A_SECRET).search(name[-10:])


def _value(text: str, start: int) -> _Span:
    """Where the value lies that begins here, less its quotes. The span is empty if it is no secret."""
    if opening := _compiled(_OPENING_QUOTE).match(text, start):
        start, quote = opening.end(), opening[1]
    else:
        quote = _quote_around(text, start)
    if _compiled(_NO_SECRET_IN_QUOTES if quote else _NO_SECRET_AS_A_WORD).match(text, start):
        return start, start
    return start, _closing(text, start, quote) if quote else _compiled(_WORD).match(text, start).end()


def _quote_around(text: str, start: int) -> str | None:
    """The quote that a value's word began with, as in '--env=TOKEN=two words'. That of `sh -c` holds a command."""
    before = text[max(start - 100, 0) : start]
    if "'" not in before and '"' not in before:
        return None
    opening = _compiled(r"""(?:^|(?<!-c) |[\[(=])(['"])[\w.=,-]++\Z""").search(before)
    return opening[1] if opening else None


def _closing(text: str, start: int, quote: str) -> int:
    """Where the quote is closed, or else the line ends. A shell writes an apostrophe within one as '"'"' or '\\''."""
    apostrophe = r"""'"'"'|'\\''|""" if quote == "'" else ""
    inside = _compiled(rf"(?:{apostrophe}(?!{re.escape(quote)})\\?.)*+").match(text, start)
    return int(inside.end())
