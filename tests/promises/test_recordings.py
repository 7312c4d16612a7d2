"""Recordings of every released format open whole. The samples are never regenerated.

Each `format-N.wqtop` was written by the release of that format. It begins with readings of real managers, and ends with
made-up ones in which every key has a value other than its default, and every word that a source gave occurs.
"""

import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest

from wqtop.sources.recording import Recording, format, patch


def stored_documents(lines):
    last = {}
    for _, kind, source, change in lines:
        last[kind, source] = patch.apply(last.get((kind, source)), change)
        yield last[kind, source]


def lost(stored, now, path):
    """The paths of the stored values that `now` lacks or has changed. It may have more."""
    if isinstance(stored, dict) and isinstance(now, dict):
        return [one for key, value in stored.items() for one in lost(value, now.get(key), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        return [one for pair in zip(stored, now, strict=True) for one in lost(*pair, f"{path}[]")]
    is_default = now is None and not stored
    return [] if stored == now or is_default else [path]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_nothing_that_a_release_recorded_is_lost(version, monkeypatch):
    path = Path(__file__).with_name(f"format-{version}.wqtop")
    header, *lines = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    with closing(Recording(path)) as recording:
        readings = list(recording.readings())
    assert (header["version"], recording.fault, len(readings)) == (version, None, len(lines))
    monkeypatch.setattr(format, "without", lambda _, value: value)  # format 1 kept whole commands
    losses = set()
    for stored, reading in zip(stored_documents(lines), readings, strict=True):
        kind, now = format.to_document(reading)
        losses.update(lost(stored, now, kind))
    assert losses == set()
