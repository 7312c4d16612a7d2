"""A Snapshot as text, JSON or CSV."""
