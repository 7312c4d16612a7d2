"""Keys take effect in the order typed, though a slow link delivers several at once.

Textual acts on an ordinary binding only after the key has passed through the focused widget, by when later keys have
gone to the same widget, even if the first one opens another screen.
"""

from typing import Protocol, runtime_checkable

from textual import events
from textual.binding import Binding


def bind(keys: str, action: str) -> Binding:
    return Binding(keys, action, priority=True)


@runtime_checkable
class TakesInput(Protocol):
    def take(self, event: events.Key | events.Paste) -> bool:
        """Sees input before any binding does, and says whether it has used it."""
