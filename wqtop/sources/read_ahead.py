"""The first reading of the catalog, made by a child process while this one imports Textual.

Importing httpx and parsing the reply take a third as long as starting Textual, and a thread could only take turns.
"""

import os
import pickle
import signal
from contextlib import suppress

from wqtop.model import CatalogReading
from wqtop.model.options import Options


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
                pickle.dump(asyncio.run(catalog.read()), pipe)
        finally:
            os._exit(0)

    def result(self) -> CatalogReading | None:
        """Blocks until the child is done. None if it failed to tell anything."""
        with os.fdopen(self._reply, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
            reading: CatalogReading = pickle.load(pipe)
            return reading
        return None

    def close(self) -> None:
        if self._child:
            os.kill(self._child, signal.SIGKILL)
            os.waitpid(self._child, 0)
            self._child = 0
