"""top for Work Queue and TaskVine."""

__version__ = "1.0.0"
VERSION_LINE = f"wqtop {__version__}"
