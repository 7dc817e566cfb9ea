"""Writing pprof files by hand."""


def protobuf(*fields):
    """A message from pairs of a field's number and an integer or bytes."""
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return b"".join(varint(key << 3) + varint(value) if isinstance(value, int)
                    else varint(key << 3 | 2) + varint(len(value)) + value for key, value in fields)
