"""Hosts, patterns and numbers as a user types them."""

import math
import re
import shlex
from collections.abc import Sequence

from wqtop.model import Target
from wqtop.model.pattern import ProjectPattern

MANAGER_PORT = 9123

_ENDPOINT = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w][\w.-]{0,252}))(?::(\w*))?", re.ASCII)


class UsageError(Exception):
    """A wrong call. The message is for the user."""


def port(text: str, where: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65_536):
        raise UsageError(f"{where}: {text!r} is not a port from 1 to 65535")
    return int(text)


def target(text: str, default_port: int, where: str) -> Target:
    if not (found := _ENDPOINT.fullmatch(f"[{text}]" if _is_bare_ipv6(text) else text.strip())):
        raise UsageError(f"{where}: {text!r} is not HOST, HOST:PORT or [IPV6]:PORT")
    return Target(found[1] or found[2], default_port if found[3] is None else port(found[3], where))


def _is_bare_ipv6(text: str) -> bool:
    return text.count(":") > 1 and "[" not in text


def is_path(word: str) -> bool:
    return word in (".", "..") or ("/" in word and "://" not in word)


def managers(words: Sequence[str], where: str = "manager") -> tuple[Target, ...]:
    """HOST:PORT, a PORT on this machine, or HOST followed by PORT as the status tools take them."""
    named: list[Target] = []
    awaits_port = False
    for word in words:
        if word.isdecimal():
            named.append(Target(named.pop().host if awaits_port else "localhost", port(word, where)))
        else:
            named.append(_manager(word, where))
        awaits_port = not word.isdecimal() and (":" not in word or word.endswith("]") or _is_bare_ipv6(word))
    return tuple(dict.fromkeys(named))


def _manager(word: str, where: str) -> Target:
    try:
        return target(word, MANAGER_PORT, where)
    except UsageError as error:
        if ":" in word or not word.isprintable():
            raise
        raise UsageError(f"{error}; for a project, use -M {shlex.quote(word)}") from None


def catalogs(hosts: Sequence[str], default_port: int, where: str) -> tuple[Target, ...]:
    found = tuple(dict.fromkeys(target(host, default_port, where) for host in hosts if host.strip()))
    if not found:
        raise UsageError(f"{where}: no catalog is named")
    return found


def pattern(text: str) -> ProjectPattern:
    try:
        return ProjectPattern(text)
    except ValueError as error:
        raise UsageError(f"-M: {text!r} is not a regular expression: {error}") from None


def proxies(text: str) -> tuple[str, ...]:
    """As CCTools reads HTTP_PROXY: a list with semicolons, of which all but http:// URLs are passed over."""
    return tuple(url for part in text.split(";") if (url := part.strip()).startswith("http://"))


def shell_words(text: str, where: str) -> tuple[str, ...]:
    if not text.isprintable():
        raise UsageError(f"{where}: {text!r} holds a control character")
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"{where}: {text!r}: {str(error).lower()}") from None


def seconds(value: float, least: float, where: str) -> float:
    if not (math.isfinite(value) and least <= value <= 86_400):
        raise UsageError(f"{where}: {value:g} is not from {least:g} to 86400 seconds")
    return value
