"""The difference between two JSON documents, small when counters have only ticked on.

A patch is an integer to add, an object of patches for some keys or indices, `[value]` to replace, or `[]` to remove.
"""

from typing import Any


def diff(old: Any, new: Any) -> Any:
    if type(old) is int and type(new) is int and abs(new - old) < 2**63:
        return new - old
    if isinstance(old, dict) and isinstance(new, dict):
        changed = {k: diff(old[k], v) if k in old else [v] for k, v in new.items() if k not in old or old[k] != v}
        return changed | {key: [] for key in old if key not in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return {str(index): diff(a, b) for index, (a, b) in enumerate(zip(old, new, strict=True)) if a != b}
    return [new]


def apply(old: Any, patch: Any) -> Any:
    """A new document that shares its unchanged parts with `old`. Raises ValueError if the two do not match."""
    if isinstance(patch, list) and len(patch) == 1:
        return patch[0]
    if type(patch) is int and type(old) is int:
        return old + patch
    if isinstance(patch, dict) and isinstance(old, dict):
        patched = old | {key: apply(old.get(key), part) for key, part in patch.items() if part != []}
        return {key: value for key, value in patched.items() if patch.get(key) != []}
    if isinstance(patch, dict) and isinstance(old, list):
        return [apply(item, patch[str(i)]) if str(i) in patch else item for i, item in enumerate(old)]
    raise ValueError("a change does not match the reading before it")
