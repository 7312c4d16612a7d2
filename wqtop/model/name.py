"""What a run is called."""

from typing import NamedTuple


class Name(NamedTuple):
    """A project, or a script and the folder that it runs in. A narrow column may show only one of the two.

    >>> print(Name("fit.py", "genome"))
    fit.py (genome)
    """

    title: str
    folder: str = ""

    def __str__(self) -> str:
        return f"{self.title} ({self.folder})" if self.folder else self.title
