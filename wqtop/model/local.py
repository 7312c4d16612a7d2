"""The user's own managers and factories, as their processes on this machine show them."""

from typing import Annotated, Literal

from wqtop.model.manager import Application, Engine, endpoint
from wqtop.model.reading import Reading
from wqtop.model.resources import Resources
from wqtop.model.value import NotRecorded, Redacted, Value

Doing = Literal["awake", "sleep", "lock", "child", "disk", "suspended", "blocked"]
"""What a manager's process did, in recordings of formats 2 and 3. Later ones have a `View` instead."""


class Launch(Value, frozen=True):
    """How an application was started."""

    again: str | None = None
    """The shell command that starts it through `wqtop --run`. None if there is none to paste, as in a notebook."""
    is_through_wqtop: bool = False
    could_be_noted: bool = True
    """It is a Python into which `wqtop --run` can get."""


class LocalManager(Value, frozen=True):
    """A manager that runs in one of the user's processes. A process can hold several."""

    pid: int
    engine: Engine
    name: str
    """What a person would call it, such as "fit.py (genome)": its script, and the folder that it runs in."""
    folder: str
    application: Application | None = None
    address: str | None = None
    port: int | None = None
    """Where to ask it. Both are None unless the port is surely the manager's."""
    ports: tuple[int, ...] = ()
    """With `port` None: the ports that it may have. They serve to recognise it in a catalog, and are never asked."""
    transactions_log: str | None = None
    debug_log: str | None = None
    performance_log: str | None = None
    parsl_log: str | None = None
    is_foreman: bool = False
    launch: Annotated[Launch | None, NotRecorded] = None
    outputs: Annotated[tuple[str, ...], NotRecorded] = ()
    """The files to which it prints."""
    doing: Doing | None = None

    @property
    def key(self) -> str:
        if self.address and self.port:
            return endpoint(self.address, self.port)
        return f"process {self.pid} {self.transactions_log or self.engine}"


class LocalFactory(Value, frozen=True):
    """A running factory. Where its configuration file and its arguments differ, the fields are the file's."""

    pid: Annotated[int | None, Redacted(lambda _: None)]
    """None in a replay, where the number may be another process's by now."""
    engine: Engine
    program: str
    """As it was typed, such as "vine_factory"."""
    options: Annotated[tuple[tuple[str, str | None], ...], NotRecorded] = ()
    """Its arguments in order, each under its long name: ("--batch-type", "slurm"), ("--ssl", None)."""
    folder: str | None = None
    """Where it was started: relative paths in `options` begin there."""
    scratch: str | None = None
    """The working directory of its jobs."""
    config_file: str | None = None
    configured: tuple[str, ...] = ()
    """The keys that the file sets, such as "memory". The factory reads it again while it runs."""
    batch_type: str | None = None
    project: str | None = None
    """A regular expression for the names of the managers that it serves."""
    host: str | None = None
    port: int | None = None
    size: Resources = Resources()
    max_workers: int | None = None
    started: float | None = None
    outputs: Annotated[tuple[str, ...], NotRecorded] = ()


class ProcessesReading(Reading, frozen=True):
    """All that runs now: a manager or factory that an earlier reading had, and this one lacks, has ended."""

    managers: tuple[LocalManager, ...] = ()
    factories: tuple[LocalFactory, ...] = ()
    host: str | None = None
    addresses: tuple[str, ...] = ()
    """This machine's own, loopback included."""
    lists_managers: bool = True
    """False if the user chose what to watch: then processes only add to managers that are listed already."""
