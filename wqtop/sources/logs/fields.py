"""The lines of a transactions log and the values in them, in every spelling since 2023."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from wqtop import masking
from wqtop.model.causes import Cause
from wqtop.model.failures import Excess
from wqtop.model.log import Departure
from wqtop.model.resources import RESOURCES, Resources

SECOND = 1_000_000
"""The transactions log counts microseconds, and so does the state that is built from it."""
MEGABYTE = 2**20

LINE = re.compile(rb"^(\d{16}) +(\d{1,9}) +(?:TASK|WORKER|MANAGER|MASTER|CATEGORY|LIBRARY|TRANSFER) ", re.MULTILINE)
"""The start of any line. Its groups, like those of START, are the time and the process."""
START = re.compile(rb"(\d{16}) +(\d{1,9}) +(?:MANAGER|MASTER) (?:\d+ )?START\b")
END = re.compile(rb"\d{16} +\d+ +(?:MANAGER|MASTER) (?:\d+ )?END\b")

_MAX_NAME = 300
_AMOUNT = re.compile(rb'"(\w{1,20})": ?\[ ?(\d{1,12}(?:\.\d{1,20})?)[,\]]')
_WORK_QUEUE_RESULTS = {
    "INPUT_MISS": "INPUT_MISSING",
    "OUTPUT_MISS": "OUTPUT_MISSING",
    "STDOUT_MISS": "STDOUT_MISSING",
    "END_TIME": "MAX_END_TIME",
    "CANCELED": "CANCELLED",
}
RESULT_CAUSES = {
    "INPUT_MISSING": Cause.INPUT_MISSING,
    "FIXED_LOCATION_MISSING": Cause.INPUT_MISSING,
    "OUTPUT_MISSING": Cause.OUTPUT_MISSING,
    "MAX_WALL_TIME": Cause.TIME_LIMIT,
    "MAX_END_TIME": Cause.TIME_LIMIT,
    "SANDBOX_EXHAUSTION": Cause.DISK,
    "DISK_FULL": Cause.DISK,
    "MONITOR_ERROR": Cause.MONITOR,
    "MISSING_LIBRARY": Cause.LIBRARY,
}
EXCESS_CAUSES = {"memory": Cause.MEMORY, "disk": Cause.DISK, "wall_time": Cause.TIME_LIMIT, "end": Cause.TIME_LIMIT}
DEPARTURES = {
    b"IDLE_OUT": Departure.IDLE,
    b"EXPLICIT": Departure.RELEASED,
    b"FAST_ABORT": Departure.SLOW,
    b"XFER_ERRORS": Departure.TRANSFERS,
}


def starts(block: bytes) -> list[re.Match[bytes]]:
    """The lines with which a run begins."""
    found, at = [], block.find(b" START")
    while at >= 0:
        if start := START.match(block, block.rfind(b"\n", 0, at) + 1):
            found.append(start)
        at = block.find(b" START", block.index(b"\n", at))
    return found


def text(raw: bytes) -> str:
    return masking.cut(raw.decode(errors="replace"), _MAX_NAME)


def seconds(microseconds: int | None) -> float | None:
    return None if microseconds is None else microseconds // 1000 / 1000


@lru_cache(maxsize=1024)
def outcome(line: bytes) -> tuple[str, int]:
    """The result and the exit code, from the beginning of the rest of a DONE line."""
    word, code, *_ = [*line.split(), b"0"]  # early in 2023, a DONE line had no exit code
    if not re.fullmatch(rb"[A-Z_]{1,40}", word):
        raise ValueError("not a result")
    return _WORK_QUEUE_RESULTS.get(word.decode(), word.decode()), _exit_code(int(code[:11]))


def _exit_code(logged: int) -> int:
    """For a function call, TaskVine logs the raw wait status, which has the code in its high byte."""
    return logged >> 8 if 0 < logged <= 0xFF00 and logged % 256 == 0 else logged


def amounts(raw: bytes) -> dict[str, float]:
    """The numbers in `{"memory":[100,"MB"],...}`, by name."""
    return {name.decode(): float(amount) if b"." in amount else int(amount) for name, amount in _AMOUNT.findall(raw)}


def size(raw: bytes) -> Resources:
    found = amounts(raw)
    return Resources(*(found.get(resource) for resource in RESOURCES))


def request(raw: bytes) -> Resources:
    """The size that a task asked for. TaskVine writes 0 for what it did not ask for."""
    return Resources(*(amount or None for amount in size(raw)))


def excess(limits: bytes, measured: bytes = b"") -> Excess | None:
    """The first of the limits that a task broke, with what it was measured to use."""
    broken = amounts(limits)
    for resource in ("memory", "disk", "wall_time", "end", "cores", "gpus"):
        if resource == "end" and resource in broken:
            return Excess("end")
        if resource in broken:
            return Excess(resource, broken[resource], amounts(measured).get(resource))
    return None


def host(address: str) -> str:
    return address.rpartition(":")[0].strip("[]") or address


def public_url(raw: bytes) -> str | None:
    """The URL without its user, password and query, which often hold a secret."""
    try:
        parts = urlsplit(raw.decode(errors="replace"))
    except ValueError:
        return None
    if "@" in parts.path + parts.query + parts.fragment:  # a password with a slash in it hides where the host begins
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:_MAX_NAME]
