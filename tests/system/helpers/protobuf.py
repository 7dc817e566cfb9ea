"""Reading and writing protocol buffers by hand."""
from collections import defaultdict


def read_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def fields(data):
    """A protocol buffer's values, by field number."""
    found, at = defaultdict(list), 0
    while at < len(data):
        tag, at = read_varint(data, at)
        assert tag & 7 in (0, 1, 2), "an unknown wire type"
        value, at = (8, at) if tag & 7 == 1 else read_varint(data, at)
        if tag & 7:
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    return found


def packed(values):
    numbers = []
    for value in values:
        at = 0
        while at < len(value):
            number, at = read_varint(value, at)
            numbers.append(number)
    return numbers


def protobuf(*pairs):
    """A message from pairs of a field's number and an integer or bytes."""
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return b"".join(varint(key << 3) + varint(value) if isinstance(value, int)
                    else varint(key << 3 | 2) + varint(len(value)) + value for key, value in pairs)
