"""The tasks that wait. There can be millions, so each costs one slot in a list."""

import re

from wqtop.model.resources import Resources
from wqtop.sources.logs import fields
from wqtop.sources.logs.state import CategoryState, Request

TASK_IDS = range(2**40)
MAX_CATEGORIES = 1000
UNKNOWN_CATEGORY = ""
OTHER_CATEGORIES = "(others)"
_MOST_REQUESTS = 5000
_PAGE = 64
# A category's name may hold spaces and braces, so the line is matched from its end.
_REQUEST = re.compile(rb"(.*) (FIRST|MAX)_RESOURCES (?:(\d+) )? *(\{[^{}]*\})\s*")


class Waiting:
    def __init__(self) -> None:
        self.count = 0
        self.categories: dict[str, CategoryState] = {}
        self._requests: dict[tuple[str, Resources, float | None], Request] = {}
        self.by_line: dict[bytes, Request] = {}
        self._pages: dict[int, list[Request | None]] = {}

    def add(self, now: int, task: int, request: Request) -> None:
        page = self._pages.get(task // _PAGE)
        if page is None:
            if task not in TASK_IDS:
                raise ValueError("not a task")
            page = self._pages[task // _PAGE] = [None] * _PAGE
        if before := page[task % _PAGE]:
            before.waiting -= 1
        else:
            self.count += 1
        page[task % _PAGE] = request
        if not request.waiting:
            request.since = now
        request.waiting += 1
        request.newest = now

    def take(self, task: int) -> Request | None:
        page = self._pages.get(task // _PAGE)
        if page is None or (request := page[task % _PAGE]) is None:
            return None
        page[task % _PAGE] = None
        request.waiting -= 1
        self.count -= 1
        return request

    def requests(self) -> list[Request]:
        return [request for request in self._requests.values() if request.waiting]

    def unknown(self) -> Request:
        """For a task that was submitted before the log began."""
        return self._shared(self._category(UNKNOWN_CATEGORY), Resources(), None)

    def tidy(self) -> None:
        for category in self.categories.values():
            category.durations.thin()
        if len(self._pages) > 2 * self.count // _PAGE + 1000:
            self._pages = {number: page for number, page in self._pages.items() if any(page)}

    def parse(self, line: bytes) -> Request:
        """For the rest of a READY line that is not in `by_line`. Raises ValueError if it is not one."""
        if not (match := _REQUEST.fullmatch(line)):
            raise ValueError("not a request")
        name, allocation, attempt, resources = match.groups()
        category, size = self._category(fields.text(name)), fields.request(resources)
        if allocation == b"FIRST" and attempt in (None, b"1"):
            category.request = Resources.most((category.request, size))
        if len(self.by_line) > 2 * _MOST_REQUESTS:
            self.by_line.clear()
            self._requests = {key: request for key, request in self._requests.items() if request.waiting}
        if len(self._requests) > _MOST_REQUESTS and (category.name, size, None) not in self._requests:
            size = Resources()
        amounts = fields.amounts(resources)
        request = self.by_line[line] = self._shared(category, size, amounts.get("wall_time"))
        request.asks_no_cores = attempt is not None and amounts.get("cores") == 0
        return request

    def _shared(self, category: CategoryState, size: Resources, wall_time: float | None) -> Request:
        key = category.name, size, wall_time
        if key not in self._requests:
            self._requests[key] = Request(category, size, wall_time)
        return self._requests[key]

    def _category(self, name: str) -> CategoryState:
        if name not in self.categories and len(self.categories) >= MAX_CATEGORIES:
            name = OTHER_CATEGORIES
        if name not in self.categories:
            self.categories[name] = CategoryState(name)
        return self.categories[name]
