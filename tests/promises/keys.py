"""The keys of a JSON document, each with its path and the types of its values."""

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def typed_keys(value, path=""):
    """Such as `.managers[].tasks.done: number`. A null, which stands for unknown, is left out."""
    if value is not None and path:
        yield f"{path}: {_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, part in value.items():
            yield from typed_keys(part, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from typed_keys(item, f"{path}[]")
