"""top for Work Queue and TaskVine."""

__version__ = "1.0.0"
