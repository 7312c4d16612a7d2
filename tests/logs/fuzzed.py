"""Damaged logs through the reader, the rules and the reports: `python -m tests.logs.fuzzed SECONDS`."""

import json
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from tests.logs import real
from wqtop.ledger.ledger import Ledger
from wqtop.model.log import LogReading, RunLog
from wqtop.model.options import Options
from wqtop.report import document, text
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.reader import read_whole
from wqtop.sources.logs.runs import find_runs

_ODD_WORDS = (
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"9" * 16,
    b"9" * 400,
    b"\xff",
    b"\x1b[2J",
    b"{",
    b"}",
    b"\0",
    b"\n",
    b"START",
)


def mutated(log: bytes, chance: random.Random) -> bytes:
    lines = log.splitlines(keepends=True)
    for _ in range(chance.randrange(1, 30)):
        here, other = chance.randrange(len(lines)), chance.choice(lines)
        words = re.split(rb"(\W)", lines[here])
        words[chance.randrange(len(words))] = chance.choice([*_ODD_WORDS, *other.split()])
        cut = lines[here][: chance.randrange(len(lines[here]) + 1)]
        lines[here] = chance.choice([b"", other, other + lines[here], cut, b"".join(words), b"".join(words)])
    return b"".join(lines)


def every_reader(data: bytes) -> bool:
    """`data` is a transactions log, the bytes 0 and 1, and a debug log. False if it was refused."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in zip(("transactions", "debug"), data.split(b"\0\1"), strict=False):
            Path(folder, name).write_bytes(content)
        try:
            logs = [read_whole(run.files, run.span) for run in find_runs(Path(folder))]
        except SourceError:
            return False
    for log in logs:
        msgspec.json.decode(msgspec.json.encode(log), type=RunLog)
        assert min(*msgspec.structs.astuple(log.core_seconds), *msgspec.structs.astuple(log.tasks)) >= 0
        for alive in (True, False):
            _report(LogReading(log.last or 0, "run", log, alive))
    return True


def _report(reading: LogReading) -> None:
    ledger = Ledger(Options(), reading.at)
    ledger.apply(reading)
    snapshot = ledger.snapshot(reading.at)
    json.dumps(document.report(snapshot), allow_nan=False)
    assert b"\x1b" not in "\n".join((*text.once(snapshot), *text.explanation(snapshot))).encode()


def main() -> None:
    folders = [real.folder(name) for name in real.names()]
    seeds = [
        [next(folder.rglob(kind)).read_bytes()[:60_000] for kind in ("transactions", "debug")] for folder in folders
    ]
    deadline, chance, count = time.process_time() + float(sys.argv[1]), random.Random(), 0
    while time.process_time() < deadline:
        data = b"\0\1".join(mutated(log, chance) for log in chance.choice(seeds))
        try:
            every_reader(data)
        except Exception:
            Path("crash-logs").write_bytes(data)
            raise
        count += 1
    print(f"{count:,} damaged logs were read")


if __name__ == "__main__":
    main()
