"""Takes out of a value what its fields' annotations mark as private: see `model/value.py`."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, get_args, get_type_hints

from msgspec.structs import FieldInfo, fields, replace

from wqtop.model.value import Redacted, Value

Marks = tuple[type, ...]
"""What to take out: `NotRecorded`, `Redacted`, or a type such as `Quote`, for every field that holds one."""
_Change = Callable[[Any], Any]


def without(marks: Marks, value: Any) -> Any:
    """A copy in which each field with one of the marks, however deep, is redacted or has its default."""
    if isinstance(value, Value):
        changes = _changes(marks, type(value))
        return replace(value, **{name: change(getattr(value, name)) for name, change in changes.items()})
    if isinstance(value, tuple | list | frozenset):
        return tuple(without(marks, item) for item in value)
    if isinstance(value, dict):
        return {key: without(marks, item) for key, item in value.items()}
    return value


@cache
def _changes(marks: Marks, value_type: type[Value]) -> dict[str, _Change]:
    """What to do with each field that is private or has private parts. The others, nearly all, are never visited."""
    changes: dict[str, _Change] = {}
    for field in fields(value_type):
        for part in _parts(field.type):
            if part in marks:
                changes[field.name] = partial(_default, field)
                break
            if isinstance(part, Redacted) and Redacted in marks:
                changes[field.name] = part.safe_part
                break
            if isinstance(part, type) and issubclass(part, Value) and _changes(marks, part):
                changes[field.name] = partial(without, marks)
    return changes


def _parts(annotation: Any) -> Iterator[Any]:
    """The types and marks that an annotation is made of, down to the nearest Values."""
    yield annotation
    is_named_tuple = hasattr(annotation, "_fields")
    for part in get_type_hints(annotation, include_extras=True).values() if is_named_tuple else get_args(annotation):
        yield from _parts(part)


def _default(field: FieldInfo, _private: object) -> Any:
    return field.default_factory() if callable(field.default_factory) else field.default
