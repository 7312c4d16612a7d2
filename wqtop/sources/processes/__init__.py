"""Finds the user's own managers and factories through /proc. Nothing here connects to anything."""
