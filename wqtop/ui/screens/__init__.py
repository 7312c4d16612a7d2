"""Arrangements of panes."""
