"""Polls the catalog."""

import asyncio

from wqtop.feeds.poller import PollContext, Poller, retry_after
from wqtop.sources.catalog import Catalog

_CATALOG_SECONDS = 30


class CatalogPoller(Poller):
    name = "the catalog"
    finds_managers = True

    def __init__(self, context: PollContext) -> None:
        super().__init__(context)
        options = context.options
        self._catalog = Catalog(options.catalogs, options.timeout, options.projects, options.where, options.proxies)
        self._failures = 0
        self.tried = asyncio.Event()
        """It has answered or failed at least once."""

    async def poll(self, *, urgent: bool) -> float:
        reading = await self._catalog.read(self.context.clock.now)
        await self.context.post(reading)
        self.tried.set()
        if reading.clock is None:
            self._failures += 1
            return retry_after(self._failures)
        self._failures = 0
        return _CATALOG_SECONDS
