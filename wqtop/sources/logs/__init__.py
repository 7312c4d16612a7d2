"""Reads the logs that a manager writes: `runs` finds them, and `reader` reads them. See `docs/logs.md`."""
