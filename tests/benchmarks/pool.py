"""Mock catalogs and managers that change as real ones do, in a process of their own."""

import multiprocessing
import time
from contextlib import contextmanager

import msgspec

from tests import servers
from tests.benchmarks import records

_REPORT_SECONDS = 60
_BETWEEN_REFRESHES = 30


class Catalog:
    """Each record changes once a minute. If `hurried`, half of them do for each request, as in a real refresh."""

    def __init__(self, managers, *, categories=None, hurried=False):
        self._categories, self._hurried, self._began = categories, hurried, time.time()
        self._texts = [(None, b"")] * managers
        self._server = servers.FakeCatalog()
        self._server.reply = lambda link: link.sendall(servers.headers() + self._body())
        self._body()

    def address(self):
        return self._server.address

    def refreshes(self):
        return len(self._server.requests)

    def _body(self):
        now = time.time()
        elapsed = max(self.refreshes() - 1, 0) * _BETWEEN_REFRESHES if self._hurried else now - self._began
        for number, (known, _) in enumerate(self._texts):
            minute, age = divmod(elapsed + number * 37 % _REPORT_SECONDS, _REPORT_SECONDS)
            if minute != known:
                heard = now if self._hurried and known is not None else now - age
                record = records.listed(number, int(minute), heard, self._categories)
                self._texts[number] = (minute, msgspec.json.encode(record))
        return b"[\n" + b",\n".join(text for _, text in self._texts) + b"\n]\n"


class Managers:
    """Busy managers, of which the first `silent` never answer, and a catalog that lists them."""

    def __init__(self, count, *, workers=10, tasks=100, sizes=1, silent=0, clock=time.time):
        self._asked = {}
        self._servers = [self._start(records.Busy(number, workers, tasks, clock, sizes)) for number in range(count)]
        for server in self._servers[:silent]:
            server.replies = dict.fromkeys(servers.REQUESTS, servers.silent)
            del self._asked[server.port]
        self._catalog = servers.FakeCatalog(*(servers.listed(server.record) for server in self._servers))

    def _start(self, busy):
        server = servers.FakeManager()
        server.report(**busy.summary() | {"port": server.port})
        asked = self._asked[server.port] = []

        def summary(link):
            link.sendall(records.array([busy.summary() | {"port": server.port}]))
            asked.append(time.time())

        server.replies = {
            "resources_status": summary,
            "worker_status": lambda link: link.sendall(records.array(busy.workers())),
            "task_status": lambda link: link.sendall(records.array(busy.tasks())),
        }
        return server

    def address(self):
        return self._catalog.address

    def first(self):
        return self._servers[0].target

    def refreshes(self):
        return self._servers[0].requests.count("task_status")

    def summaries(self):
        """The times at which each manager that answers gave its summary."""
        return list(self._asked.values())


@contextmanager
def apart(kind, *arguments, **keywords):
    """Yields a function that calls the mock's methods by name."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, kind, arguments, keywords), daemon=True)
    process.start()
    theirs.close()

    def ask(method):
        ours.send(method)
        return ours.recv()

    try:
        yield ask
    finally:
        process.kill()
        process.join()


def _serve(pipe, kind, arguments, keywords):
    mock = kind(*arguments, **keywords)
    while True:
        pipe.send(getattr(mock, pipe.recv())())
