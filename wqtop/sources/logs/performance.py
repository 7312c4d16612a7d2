"""The last row of a performance log, which Work Queue calls its statistics log."""

from pathlib import Path

from msgspec.structs import replace

from wqtop.model.log import RunLog
from wqtop.sources.logs import lines
from wqtop.sources.logs.fields import SECOND
from wqtop.sources.logs.files import last_lines
from wqtop.sources.summary import read_manager

_SECONDS_APART = 600


def last_row(path: Path, anyones: bool) -> dict[str, int]:
    """By name, since versions differ in their columns."""
    header = next((line for line in lines.head(path, anyones).splitlines() if line.startswith(b"#")), b"")
    names = header[1:].decode(errors="replace").split()
    tail = last_lines(path, anyones)
    values = tail[-1].split() if tail else []
    if len(values) != len(names):
        return {}
    return {name: int(value) for name, value in zip(names, values, strict=True) if value.isdigit() and len(value) < 19}


def with_performance(log: RunLog, row: dict[str, int]) -> RunLog:
    """The columns have the names of a summary's keys. A row of another run is left out."""
    written = row.get("timestamp", 0) / SECOND
    if log.started is None or log.last is None or not log.started <= written <= log.last + _SECONDS_APART:
        return log
    manager = read_manager({name: value for name, value in row.items() if name.startswith(("time_", "bytes_"))})
    return replace(log, manager_time=manager.time, bytes_sent=manager.bytes_sent, bytes_received=manager.bytes_received)
