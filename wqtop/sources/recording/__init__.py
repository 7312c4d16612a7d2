"""Readings on disk: gzip-compressed JSON lines, each a patch on the one before. `docs/recordings.md` has the format."""

from wqtop.sources.recording.reader import Recording
from wqtop.sources.recording.writer import Recorder

__all__ = ["Recorder", "Recording"]
