"""A regular expression for project names, as CCTools takes them: POSIX, and matched against the whole name."""

import functools

_PATIENCE = 0.2
_PATIENCE_ONCE_TOO_SLOW = 0.001


class ProjectPattern:
    """One such as `(a|aa)+b` can take years on a name. That name then does not match, and `too_slow` is set."""

    def __init__(self, pattern: str) -> None:
        """Raises ValueError if it is no regular expression."""
        import regex  # slow to import, and seldom needed

        try:
            self._compiled = regex.compile(pattern)
        except (regex.error, OverflowError, RecursionError, MemoryError) as error:
            raise ValueError(str(error) or "too large") from None
        self.pattern = pattern
        self.too_slow = False
        self.matches = functools.lru_cache(maxsize=100_000)(self._matches)

    @property
    def complaint(self) -> str:
        return f"{self.pattern!r} takes more than {_PATIENCE} s on some project's name: write it more simply"

    def _matches(self, name: str) -> bool:
        patience = _PATIENCE_ONCE_TOO_SLOW if self.too_slow else _PATIENCE
        try:
            return self._compiled.fullmatch(name, timeout=patience) is not None
        except (TimeoutError, MemoryError):
            self.too_slow = True
            return False
