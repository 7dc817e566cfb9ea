"""A strict reader of OTLP profiles, and a stand-in for the Collector's HTTP receiver."""
import gzip
import struct
from collections import Counter, namedtuple

import backend
from protobuf import fields, packed, protobuf

Sample = namedtuple("Sample", "stack value attributes trace_id span_id locations")
Location = namedtuple("Location", "lines address attributes mapping")
Mapping = namedtuple("Mapping", "path limit attributes")
MAPPINGS, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS = range(1, 8)


def one(message, number, default=0):
    [value] = message[number] or [default]
    return value


def any_value(data):
    value = fields(data)
    return value[1][0].decode() if value[1] else value[3][0]


def unique(pairs):
    assert len(dict(pairs)) == len(pairs), f"a key is repeated in {pairs}"
    return dict(pairs)


class Dictionary:
    def __init__(self, data):
        self.tables = fields(data)
        self.used = {(table, 0) for table in range(1, 8)}
        for table in range(1, 8):
            entries = self.tables[table]
            assert len(set(entries)) == len(entries), f"table {table} repeats an entry"
            assert entries[0] == b"" or table == LINKS
        assert self.link(0) == (bytes(16), bytes(8))

    def entry(self, table, index):
        self.used.add((table, index))
        return self.tables[table][index]

    def assert_all_used(self):
        assert len(self.used) == sum(map(len, self.tables.values())), "an entry is not used"

    def string(self, message, number):
        return self.entry(STRINGS, one(message, number)).decode()

    def link(self, index):
        link = fields(self.entry(LINKS, index))
        assert (len(one(link, 1)), len(one(link, 2))) == (16, 8)
        return one(link, 1), one(link, 2)

    def attributes(self, indices):
        entries = [fields(self.entry(ATTRIBUTES, index)) for index in packed(indices)]
        return unique([(self.string(entry, 1), any_value(one(entry, 2))) for entry in entries])

    def value_type(self, data):
        return self.string(fields(data), 1), self.string(fields(data), 2)

    def line(self, line):
        function = fields(self.entry(FUNCTIONS, one(line, 1)))
        return self.string(function, 1), self.string(function, 3), one(line, 2)

    def location(self, index):
        location = fields(self.entry(LOCATIONS, index))
        entry = fields(self.entry(MAPPINGS, one(location, 1)))
        mapping = Mapping(self.string(entry, 4), one(entry, 2), self.attributes(entry[5]))
        assert not mapping.path or one(location, 2) < mapping.limit
        return Location([self.line(fields(line)) for line in location[3]], one(location, 2),
                        self.attributes(location[4]), mapping)

    def sample(self, data):
        sample = fields(data)
        # Pyroscope refuses several values beside a period.
        [value] = packed(sample[4])
        stack = fields(self.entry(STACKS, one(sample, 1)))
        locations = [self.location(index) for index in packed(stack[1])]
        names = tuple(line[0] for location in locations for line in location.lines)[::-1]
        return Sample(names, value, self.attributes(sample[2]),
                      *(part.hex() for part in self.link(one(sample, 3))), locations)


class Resource(backend.Profile):
    """A resource with its one profile."""

    def __init__(self, data, dictionary):
        whole = fields(data)
        self.labels = unique([(one(pair, 1).decode(), any_value(one(pair, 2)))
                              for pair in map(fields, fields(one(whole, 1))[1])])
        assert self.labels["service.name"]
        scoped = fields(one(whole, 2))
        assert one(fields(one(scoped, 1)), 1) == b"ember"
        profile = fields(one(scoped, 2))
        self.type = dictionary.value_type(one(profile, 1))
        self.period = *dictionary.value_type(one(profile, 5, b"")), one(profile, 6)
        self.kind = self.period[0] or self.type[0]
        [self.time] = struct.unpack("<Q", one(profile, 3, bytes(8)))
        self.duration, self.id = one(profile, 4), one(profile, 7, b"")
        self.samples = [dictionary.sample(sample) for sample in profile[2]]
        self.stacks = Counter()
        for sample in self.samples:
            self.stacks[sample.stack] += sample.value


def read_request(body):
    request = fields(body)
    dictionary = Dictionary(one(request, 2))
    resources = [Resource(each, dictionary) for each in request[1]]
    dictionary.assert_all_used()
    return resources


class Collector(backend.Receiver):
    """A fault of "partial" is a success that rejects the profile."""
    route = "/v1development/profiles"
    refusals = {name: (500, f"failed to make a GRPC request: {text}\n".encode())
                for name, text in [("rate", backend.RATE_LIMIT), ("starting", "empty ring")]}

    def read(self, headers, body):
        assert headers["Content-Type"] == "application/x-protobuf"
        assert headers["Content-Encoding"] == "gzip"
        [resource] = read_request(gzip.decompress(body))
        assert len(resource.id) == 16 and resource.samples
        assert all(resource.period) or resource.kind == "off_cpu", "Pyroscope has no name for it"
        return resource

    def answer(self, status):
        complaint = 2, backend.COMPLAINT.encode()
        if status == "partial":
            return protobuf((1, protobuf((1, 1), complaint)))
        # The Collector's success holds a partial success that is empty.
        return protobuf((1, b"")) if status == 200 else protobuf((1, 3), complaint)
