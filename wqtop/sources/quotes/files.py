"""Bounded reads of the user's own regular files. A file that cannot be read gives no quote."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from wqtop.model.quotes import Speaker
from wqtop.model.value import Value
from wqtop.sources.failure import SourceError
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.quotes.picking import Piece

_TAIL_BYTES = 2**15
_RAISED = re.compile(rb"Result\x94N\x8c\x07Success\x94\x89\x8c\x06Reason\x94(?:\x8c.|X.{4})", re.DOTALL)
"""How the pickle of {'Result': None, 'Success': False, 'Reason': 'Traceback...'} begins."""
_HEAD_BYTES = 64
_LONGEST_RULE = 2**24


class _File(Value, frozen=True):
    dag_name: str


class FailedRule(Value, frozen=True):
    """What Makeflow keeps of a rule, in makeflow.failed.N/INFO.json."""

    command: str
    exit_code: int | None = None
    inputs: tuple[_File, ...] = ()
    outputs: tuple[_File, ...] = ()


def failed_rule(journal: Path, rule: int) -> tuple[FailedRule | None, Path]:
    """The rule, if its file can be read, and that file."""
    path = journal.with_name(f"makeflow.failed.{rule}") / "INFO.json"
    with suppress(SourceError, msgspec.MsgspecError, ValueError, RecursionError), LogFile(path) as file:
        return msgspec.json.decode(file.read_at(0, min(file.size, _LONGEST_RULE)), type=FailedRule), path
    return None, path


def tail(path: Path, speaker: Speaker) -> Piece | None:
    """The last whole lines, and the time of the last write. None if the file is empty or cannot be read."""
    try:
        with LogFile(path) as file:
            status = file.status()
            offset = max(status.st_size - _TAIL_BYTES, 0)
            data = file.read_at(offset, _TAIL_BYTES)
    except (SourceError, ValueError):  # a path from a log may hold a null byte
        return None
    whole_lines = data[data.find(b"\n") + 1 :] if offset else data
    text = whole_lines.replace(b"\0", b"").decode(errors="replace")
    return Piece(text, str(path), speaker, offset, at=status.st_mtime) if text.strip() else None


def exception_of_call(transactions: Path, name: str) -> Piece | None:
    """The traceback in a function call's result, if it raised. Unpickling would run code, so bytes are matched."""
    result = transactions.absolute().parent.parent / "staging" / "outputs" / name
    with LogFile(result) as file:
        raised = _RAISED.search(file.read_at(0, _HEAD_BYTES))
        if raised is None:
            return None
        offset = max(file.size - _TAIL_BYTES, raised.end())
        text = file.read_at(offset, _TAIL_BYTES).rpartition(b"\x94")[0].decode(errors="replace")
    whole_lines = text.partition("\n")[2] if offset > raised.end() else text  # half a line may hold half a secret
    return Piece(whole_lines, str(result), offset=offset)
