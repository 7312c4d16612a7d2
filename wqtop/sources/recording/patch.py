"""The difference between two JSON documents, small when counters have only ticked on.

A patch is an integer to add, an object of patches for some keys or indices, `[value]` to replace, or `[]` to remove.
"""

from typing import Any


def diff(old: Any, new: Any) -> Any:
    if type(old) is not type(new):
        return [new]
    if type(old) is int and abs(new - old) < 2**63:
        return new - old
    if isinstance(old, dict):
        changes = {}
        for key, value in new.items():
            if key not in old:
                changes[key] = [value]
            elif old[key] != value:
                changes[key] = diff(old[key], value)
        return changes | {key: [] for key in old if key not in new}
    if isinstance(old, list) and len(old) == len(new):
        return {str(index): diff(a, b) for index, (a, b) in enumerate(zip(old, new, strict=True)) if a != b}
    return [new]


def apply(old: Any, patch: Any) -> Any:
    """A new document that shares its unchanged parts with `old`. Raises ValueError if the two do not match."""
    if type(patch) is int and type(old) is int:
        return old + patch
    if isinstance(patch, list) and len(patch) == 1:
        return patch[0]
    if isinstance(patch, dict):
        if isinstance(old, dict):
            return _apply_to_object(old, patch)
        if isinstance(old, list):
            return [apply(item, patch[str(i)]) if str(i) in patch else item for i, item in enumerate(old)]
    raise ValueError("a change does not match the reading before it")


def _apply_to_object(old: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """The first two cases repeat those of `apply`, to save a call: a day's recording has millions of them."""
    new = old.copy()
    for key, part in patch.items():
        before = old.get(key)
        if type(part) is int and type(before) is int:
            new[key] = before + part
        elif type(part) is dict and type(before) is dict:
            new[key] = _apply_to_object(before, part)
        elif part == []:
            new.pop(key, None)
        else:
            new[key] = apply(before, part)
    return new
