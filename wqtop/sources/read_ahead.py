"""The first reading of the catalog, made by a child process while this one imports Textual.

Importing httpx and parsing the reply take a third as long as starting Textual, and a thread could only take turns.
"""

import os
import pickle
import signal
from contextlib import suppress
from typing import TYPE_CHECKING

from wqtop.model import CatalogReading, Factory, Manager
from wqtop.model.options import Options

if TYPE_CHECKING:
    from wqtop.sources.catalog import Catalog


class ReadAhead:
    def __init__(self, options: Options) -> None:
        """Forks, so no other thread may be running. Raises OSError if no process can be started."""
        self._reply, into = os.pipe()
        self._child = os.fork()
        if self._child:
            os.close(into)
            return
        try:
            import asyncio

            from wqtop.sources.catalog import Catalog

            os.close(self._reply)
            catalog = Catalog(options.catalogs, options.timeout, options.projects, options.where, options.proxies)
            with os.fdopen(into, "wb") as pipe:
                pickle.dump((asyncio.run(catalog.read()), catalog.known), pipe)
        finally:
            os._exit(0)

    def result(self, catalog: "Catalog") -> CatalogReading | None:
        """Blocks until the child is done, and hands its parsed records to `catalog`. None if it failed."""
        with os.fdopen(self._reply, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
            told: tuple[CatalogReading, dict[int, Manager | Factory | None]] = pickle.load(pipe)
            reading, catalog.known = told
            return reading
        return None

    def close(self) -> None:
        if self._child:
            os.kill(self._child, signal.SIGKILL)
            os.waitpid(self._child, 0)
            self._child = 0
