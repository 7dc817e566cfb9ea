"""A stand-in for Pyroscope's Push API that enforces its default limits, and can be made to fail."""
import gzip
import json
import re
import socket
import ssl
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Folded
from protobuf import fields, packed

ROUTE = "/push.v1.PusherService/Push"
BURST_BYTES = 2 * 1024 * 1024
MAX_SAMPLES = 16000


def by_id(messages):
    table = {message[1][0]: message for message in map(fields, messages)}
    assert len(table) == len(messages) and 0 not in table, "an id is zero or repeated"
    return table


class Profile:
    """The one profile of a request. Fails an assertion where Pyroscope would answer 400."""

    def __init__(self, body):
        [series] = map(fields, fields(body)[1])
        pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
        self.labels = dict(pairs)
        assert len(self.labels) == len(pairs) <= 30, "too many labels, or one twice"
        for name, value in pairs:
            assert re.fullmatch(r"[A-Za-z_]\w{0,1023}", name) and len(value.encode()) <= 2048
        assert self.labels["__name__"] == "process_cpu" and self.labels["service_name"]
        [sample] = map(fields, series[2])
        self.id = uuid.UUID(sample[2][0].decode())
        plain = gzip.decompress(sample[1][0])
        self.size = len(plain)
        assert self.size <= BURST_BYTES, "larger than the burst"
        self.read_pprof(fields(plain))

    def read_pprof(self, pprof):
        strings = [text.decode() for text in pprof[6]]
        types = [(strings[t[1][0]], strings[t[2][0]]) for t in map(fields, pprof[1] + pprof[11])]
        assert types == [("samples", "count"), ("cpu", "nanoseconds"), ("cpu", "nanoseconds")]
        [self.time] = pprof[9]
        assert -3600 < self.time / 1e9 - time.time() < 600, "too old, or too far ahead"
        assert 0 < len(pprof[2]) <= MAX_SAMPLES
        locations, functions = by_id(pprof[4]), by_id(pprof[5])
        self.stacks = Counter()
        for sample in map(fields, pprof[2]):
            assert not sample[3], "a sample's labels multiply series"
            lines = [fields(line) for each in packed(sample[1]) for line in locations[each][4]]
            names = [strings[functions[line[1][0]][2][0]] for line in reversed(lines)]
            self.stacks[tuple(names)] += packed(sample[2])[0]

    def has_process(self, name):
        return any(stack[0] == name for stack in self.stacks)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def judge(self, receiver, body):
        if self.path != receiver.prefix + ROUTE:
            return 404
        if any(self.headers[name] != value for name, value in receiver.demands.items()):
            return 401
        try:
            assert self.headers["Content-Type"] == "application/proto"
            profile = Profile(body)
        except Exception as problem:
            receiver.invalid.append(repr(problem))
            return 400
        status = receiver.fault(profile)
        if not status:
            receiver.accepted.append(profile)
        return status or 200

    def do_POST(self):
        receiver = self.server.receiver
        status = self.judge(receiver, self.rfile.read(int(self.headers["Content-Length"])))
        receiver.answers[status] += 1
        if status in ("hang", "drop"):
            if status == "hang":
                self.rfile.read(1)
            self.close_connection = True
            return
        body = b"" if status == 200 else json.dumps({"message": "as \x1b[1masked"}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Receiver:
    """`fault` sees each valid profile, and gives a status, "hang", "drop", or None to take it."""

    def __init__(self, tls=None, demands=(), prefix=""):
        self.tls, self.demands, self.prefix = tls, dict(demands), prefix
        self.fault = lambda profile: None
        self.accepted, self.invalid, self.answers = [], [], Counter()
        # Bound but not listening, this keeps the port through an outage, and refuses.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}{prefix}"
        self.server = None

    def start(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.server.receiver = self
        self.server.handle_error = lambda *_: None
        if self.tls:
            self.server.socket = self.tls.wrap_socket(self.server.socket, server_side=True,
                                                      do_handshake_on_connect=False)
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
        self.server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.reservation.close()

    def folded(self, comm):
        result = Folded()
        for profile in list(self.accepted):
            result.stacks.update(profile.stacks)
        return result.where(lambda stack: stack[0] == comm)


def server_tls(certificate, key, client_authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.load_verify_locations(client_authority)
    context.verify_mode = ssl.CERT_REQUIRED
    return context
