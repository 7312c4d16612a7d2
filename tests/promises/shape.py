"""The shape of a recording's documents as lines of text, without the name of any Python class or field."""

import msgspec
from msgspec import inspect


def shape(described, path, keys_of):
    """Lines such as `log.alive: optional, null`, `log.alive: bool` and `trouble.cause: word refused`."""
    match described:
        case inspect.StructType():
            for key, field in keys_of(described.cls):
                default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
                need = "required" if field.required else f"optional, {msgspec.json.encode(default).decode()}"
                yield f"{path}.{key}: {need}"
                yield from shape(field.type, f"{path}.{key}", keys_of)
        case inspect.UnionType():
            for one in described.types:
                yield from shape(one, path, keys_of)
        case inspect.CollectionType():
            yield from shape(described.item_type, f"{path}[]", keys_of)
        case inspect.DictType():
            yield from shape(described.key_type, f"{path}{{key}}", keys_of)
            yield from shape(described.value_type, f"{path}{{}}", keys_of)
        case inspect.TupleType():
            for index, item in enumerate(described.item_types):
                yield from shape(item, f"{path}[{index}]", keys_of)
        case inspect.NamedTupleType():
            yield f"{path}: [{', '.join(field.name for field in described.fields)}]"
        case inspect.LiteralType():
            yield from (f"{path}: word {word}" for word in described.values)
        case inspect.EnumType():
            yield from (f"{path}: word {word.value}" for word in described.cls)
        case _:
            yield f"{path}: {type(described).__name__.removesuffix('Type').lower()}"
