"""Bytes through a reader, the ledger and the reports. None of these may raise."""

import gzip
import json
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from wqtop.ledger.ledger import Ledger
from wqtop.model import Lists, ListsReading, Named, Reading, SummaryReading, Target
from wqtop.model.options import Options
from wqtop.report import document, text
from wqtop.sources import jx
from wqtop.sources.failure import SourceError
from wqtop.sources.file import read_text
from wqtop.sources.lists import with_tasks, with_workers
from wqtop.sources.recording import Recording
from wqtop.sources.summary import read_manager

_START = 1_798_202_000
_KEY = "127.0.0.1:9123"


def replies(data: bytes) -> None:
    """A summary, a worker list and a task list, with a zero byte between them, read twice."""
    summary, workers, tasks, *_ = *data.split(b"\0"), b"", b""
    manager = read_manager(next(jx.Reply(summary, 1).records(), {}))
    lists = with_tasks(with_workers(Lists(), workers), tasks)
    readings: list[Reading] = [Named(_START, _KEY, Target("localhost", 9123))]
    for at in (_START, _START + 200):
        readings += [SummaryReading(at, _KEY, manager), ListsReading(at, _KEY, lists)]
    _report(readings)


def saved(data: bytes) -> None:
    _report([read_text(data.decode(errors="replace"), "saved", _START)])


def recording(data: bytes) -> None:
    """`data` is what the file holds once it is unzipped."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(gzip.compress(data, 0))
        file.flush()
        try:
            opened = Recording(Path(file.name))
        except SourceError:
            return
        with closing(opened):
            opened.end()
            _report(opened.readings())


def _report(readings: Iterable[Reading]) -> None:
    ledger = Ledger(Options(), _START)
    for reading in readings:
        ledger.apply(reading)
    snapshot = ledger.snapshot(_START + 200)
    json.dumps(document.report(snapshot), allow_nan=False)
    if snapshot.managers:
        "\n".join((*text.once(snapshot), *text.explanation(snapshot))).encode()


TARGETS: dict[str, Callable[[bytes], None]] = {"replies": replies, "saved": saved, "recording": recording}
