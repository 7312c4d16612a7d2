"""Readings in, Snapshots out. It has no clock and does no I/O, so whatever was live replays to the same verdicts."""
