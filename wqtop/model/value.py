import msgspec


class Value(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """Base of the model. Frozen values form no cycles, so the collector need not pause for a million of them."""
