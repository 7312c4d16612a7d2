"""What an application, its factories and its workers' jobs have printed, where that went to a file."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from wqtop.model.quotes import OutputReading, Speaker
from wqtop.sources.batch.job_ends import job_ends_in
from wqtop.sources.quotes import files
from wqtop.sources.quotes.picking import Collector, Piece, last_traceback

_MOST_NEIGHBOURS = 1000
_LAST_LINES = 2
_NAME_OF_OUTPUT = re.compile(r"(\b|_)(std)?(out|err|log|txt|output|[oe]\d+)$")
ROUTINE = re.compile(
    r"^(couldn't connect to |(dis)?connected \w+ manager |(vine|work_queue)_worker: |Terminating workers"
    r"|checking files for |warning: (using plain|use encryption)"
    r"|.*: (This usually means|Failed to insert key|Cannot stat file)).*\n?",
    re.MULTILINE,
)
"""Lines that CCTools adds to an application's output, also after its end if it has started workers itself."""
_OF_A_TASK = re.compile(
    r'^Traceback .*\n  File \n?".*/(?:t|task|libr)\.\d+/.*\n(?:(?: |"|line \d|in \w).*\n)*.*', re.MULTILINE
)
"""A traceback that begins in a worker's sandbox. The application has only printed it, and coffea wraps its lines."""
_SIGNED = r"\b{}_(worker|factory)(\[\d+\]|: )"
_ITS_PORT = re.compile(r"(?:manager|connect to) \S+:(\d+)")
_OVERCOME = re.compile(r"^couldn't connect to .*\n", re.MULTILINE)
MAKEFLOWS_OWN = re.compile(
    r"^(?:job (?P<task>\d{1,12}) completed"
    r"(?P<failed>\n.* (?:failed with exit code|crashed with signal|did not create file) )?"
    r"|submitt(?:ing|ed) job|deleted |rule \d+ failed, |.*notice: (?:will retry|job )).*",
    re.MULTILINE,
)


def read_outputs(outputs: Iterable[tuple[Path, Speaker]], since: float, *, is_makeflow: bool) -> OutputReading:
    """The quotes from the ends of the files written `since` the run began. The caller sets `at` and `source`."""
    collector, ends_in_traceback, job_ends = Collector(), False, []
    for path, speaker in outputs:
        piece = files.tail(path, speaker)
        if piece is None or (piece.at or 0) < since:
            continue
        if speaker is Speaker.WORKER or "_worker: " in piece.text:
            job_ends += job_ends_in(piece.text)
        if speaker is Speaker.APPLICATION:
            piece = replace(piece, text=ROUTINE.sub("", piece.text))
            piece = _without_rules(piece, collector) if is_makeflow else _without_tasks(piece, collector)
            traceback = last_traceback(piece.text)
            ends_in_traceback |= traceback is not None
            last_lines = "\n".join(piece.text.rstrip().splitlines()[-_LAST_LINES:])
            collector.add_output(replace(piece, text=traceback or last_lines, speaker=Speaker.EXIT))
        elif speaker is Speaker.WORKER:
            before, connected, since_then = piece.text.rpartition("connected to manager ")
            piece = replace(piece, text=_OVERCOME.sub("", before) + connected + since_then)
        collector.add_output(piece)
    return OutputReading(0, "", collector.quotes(), ends_in_traceback, job_ends=tuple(job_ends))


def _without_tasks(piece: Piece, collector: Collector) -> Piece:
    """Quote the tracebacks of tasks. Return the rest, with a plain line in the place of each."""
    for traceback in _OF_A_TASK.findall(piece.text):
        collector.add_failure(replace(piece, text=traceback, speaker=Speaker.TASK))
    return replace(piece, text=_OF_A_TASK.sub("a task's output", piece.text))


def _without_rules(piece: Piece, collector: Collector) -> Piece:
    """Quote the output of each failed rule, which Makeflow prints just before "job 7 completed". Return the rest."""
    rest, start = [], 0
    for own in MAKEFLOWS_OWN.finditer(piece.text):
        before, start = piece.text[start : own.start()], own.end()
        if own["failed"]:
            collector.add_failure(replace(piece, text=before, speaker=Speaker.TASK, task=int(own["task"])))
        elif not own["task"]:
            rest.append(before)
    return replace(piece, text="".join([*rest, piece.text[start:]]))


def speaker_of(path: Path, program: str, port: int | None) -> Speaker | None:
    """Whether a file is the output of an engine's worker or factory, and not of one that serves another port."""
    piece = files.tail(path, Speaker.WORKER)
    signed = re.search(_SIGNED.format(program), piece.text) if piece else None
    ports = _ITS_PORT.findall(piece.text) if piece else []
    return Speaker(signed[1]) if signed and (not ports or str(port) in ports) else None


def written_between(folder: Path, earliest: float, latest: float) -> list[Path]:
    """The folder's files that are named like an output, and were last written between these times. Newest last."""
    with suppress(OSError), os.scandir(folder) as entries:
        named = (entry for entry in islice(entries, _MOST_NEIGHBOURS) if _NAME_OF_OUTPUT.search(entry.name))
        times = sorted((one.stat().st_mtime, Path(one.path)) for one in named if one.is_file())
        return [path for written, path in times if earliest <= written <= latest]
    return []
