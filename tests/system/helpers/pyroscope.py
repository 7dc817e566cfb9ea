"""A stand-in for Pyroscope's Push API that enforces its default limits, and can be made to fail."""
import gzip
import json
import re
import time
import uuid
from collections import Counter

import backend
from protobuf import fields, packed

WEIGHTS = {"process_cpu": ("cpu", "nanoseconds"), "off_cpu": ("off_cpu", "nanoseconds"),
           "resident_growth": ("resident_growth", "bytes")}
BURST_BYTES = 2 * 1024 * 1024
MAX_SAMPLES = 16000


def by_id(messages):
    table = {message[1][0]: message for message in map(fields, messages)}
    assert len(table) == len(messages) and 0 not in table, "an id is zero or repeated"
    return table


class Profile(backend.Profile):
    """The one profile of a request. Fails an assertion where Pyroscope would answer 400."""

    def __init__(self, body):
        [series] = map(fields, fields(body)[1])
        pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
        self.labels = dict(pairs)
        assert len(self.labels) == len(pairs) <= 30, "too many labels, or one twice"
        for name, value in pairs:
            assert re.fullmatch(r"[A-Za-z_]\w{0,1023}", name) and len(value.encode()) <= 2048
        assert self.labels["service_name"]
        self.kind = WEIGHTS[self.labels["__name__"]][0]
        [sample] = map(fields, series[2])
        self.id = uuid.UUID(sample[2][0].decode())
        plain = gzip.decompress(sample[1][0])
        self.size = len(plain)
        assert self.size <= BURST_BYTES, "larger than the burst"
        self.read_pprof(fields(plain))

    def read_pprof(self, pprof):
        strings = [text.decode() for text in pprof[6]]
        types = [(strings[t[1][0]], strings[t[2][0]]) for t in map(fields, pprof[1] + pprof[11])]
        assert types == [("samples", "count"), *[WEIGHTS[self.labels["__name__"]]] * 2]
        [self.time] = pprof[9]
        assert -3600 < self.time / 1e9 - time.time() < 600, "too old, or too far ahead"
        assert 0 < len(pprof[2]) <= MAX_SAMPLES
        locations, functions = by_id(pprof[4]), by_id(pprof[5])
        self.stacks = Counter()
        for sample in map(fields, pprof[2]):
            labels = [strings[label[1][0]] for label in map(fields, sample[3])]
            assert labels == [] or (self.kind, labels) == ("off_cpu", ["state"]), "more series"
            lines = [fields(line) for each in packed(sample[1]) for line in locations[each][4]]
            names = [strings[functions[line[1][0]][2][0]] for line in reversed(lines)]
            self.stacks[tuple(names)] += packed(sample[2])[self.kind != "cpu"]


class Receiver(backend.Receiver):
    route = "/push.v1.PusherService/Push"
    refusals = {"rate": (429, json.dumps({"message": backend.RATE_LIMIT}).encode())}

    def read(self, headers, body):
        assert headers["Content-Type"] == "application/proto"
        return Profile(body)

    def answer(self, status):
        return b"" if status == 200 else json.dumps({"message": backend.COMPLAINT}).encode()
