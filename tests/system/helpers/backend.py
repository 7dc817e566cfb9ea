"""What the stand-ins for backends share: a server that can be made to fail, and a proxy."""
import select
import socket
import ssl
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from harness import Folded

RATE_LIMIT = "resource_exhausted: push rate limit (4.0 MiB) exceeded while adding 61 KiB"
COMPLAINT = "as \x1b[1masked"


class Profile:
    """Has `labels`, `time`, `stacks`, and as `kind` the name of what it weighs."""

    def has_process(self, name):
        return any(stack[0] == name for stack in self.stacks)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def judge(self, receiver, body):
        if urlsplit(self.path).path != receiver.prefix + receiver.route:
            return 404
        if any(self.headers[name] != value for name, value in receiver.demands.items()):
            return 401
        try:
            profile = receiver.read(self.headers, body)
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
        receiver.requests.append((time.time(), self.headers))
        if status in ("hang", "drop"):
            if status == "hang":
                self.rfile.read(1)
            self.close_connection = True
            return
        status, body = receiver.refusals.get(status) or (status, receiver.answer(status))
        self.send_response(200 if status == "partial" else status)
        if status == 503 and receiver.retry_after:
            self.send_header("Retry-After", receiver.retry_after)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection |= receiver.hangs_up


class Receiver:
    """`fault` sees each valid profile, and gives a status, "hang", "drop", or None to take it.

    A protocol's subclass has a `route`, and can `read` a request and make the body of an `answer`.
    Its `refusals` are more faults by name, each with the status and body that Pyroscope 1.21 gives.
    """

    def __init__(self, tls=None, demands=(), prefix=""):
        self.tls, self.demands, self.prefix = tls, dict(demands), prefix
        self.fault = lambda profile: None
        self.accepted, self.invalid, self.answers = [], [], Counter()
        self.requests, self.retry_after, self.hangs_up = [], None, False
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

    def folded(self, comm, kind="cpu"):
        result = Folded()
        for profile in list(self.accepted):
            result.stacks.update(profile.stacks if profile.kind == kind else {})
        return result.where(lambda stack: stack[0] == comm)


def server_tls(certificate, key, client_authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.load_verify_locations(client_authority)
    context.verify_mode = ssl.CERT_REQUIRED
    return context


class ProxyHandler(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        proxy, head = self.server, b""
        while (line := self.rfile.readline()) not in (b"\r\n", b""):
            head += line
        proxy.heads.append(head.decode())
        if proxy.refusal is not None:
            return self.wfile.write(proxy.refusal) if proxy.refusal else self.rfile.read(1)
        with socket.create_connection(("127.0.0.1", proxy.backend_port)) as backend:
            if head.startswith(b"CONNECT "):
                for part in b"HTTP/1.1 200 Connection established\r\n", b"Via: 1.1 it\r\n\r\n":
                    self.wfile.write(part)
            else:
                backend.sendall(head + b"\r\n")
            ends = {self.request: backend, backend: self.request}
            while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
                ends[ready].sendall(data)


class Proxy(ThreadingTCPServer):
    """Takes any host for the backend. With a `refusal` it sends that, or if it is empty, hangs."""
    daemon_threads = True

    def __init__(self, backend):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.backend_port, self.heads, self.refusal = backend.port, [], None
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, *_):
        pass

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
