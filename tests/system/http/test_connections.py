"""What emberctl says when a connection is refused or dropped."""
import os
import resource
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import pytest

from harness import EMBERCTL, emberctl, wait_until
from serving import (BEARER, Authority, assert_one_line, connect, port_of, secret,
                     tls_options)


def test_the_limit_of_connections_is_named_on_the_socket(start_daemon):
    daemon = start_daemon()
    with ExitStack() as crowd:
        for _ in range(256):
            client = crowd.enter_context(connect(daemon))
            client.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
        for command in [["status"]] * 20 + [["dump", "-p", os.getpid()]]:
            assert_one_line(daemon.ctl(*command, status=1), 1, "has 256 connections open, which")
        # Clients that say nothing do not use up the places of those that are to be told.
        for _ in range(100):
            crowd.enter_context(connect(daemon))
        assert_one_line(daemon.ctl("status", status=1), 1, "has 256 connections open, which")
    wait_until(daemon.answers, "the crowd to go")
    assert daemon.status()["listeners"]["local"]["connections_refused"] >= 22


def test_the_limit_of_connections_is_named_over_tls(start_daemon, folder):
    authority = Authority(folder)
    token = secret(folder / "token")
    daemon = start_daemon("--listen", "127.0.0.1:0", "--token-file", token,
                          *tls_options(*authority.issue("localhost")))
    context = ssl.create_default_context(cafile=authority.certificate)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with ExitStack() as crowd:
        for _ in range(256):
            client = crowd.enter_context(context.wrap_socket(connect(port_of(daemon)),
                                                             server_hostname="localhost"))
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.sendall(f"GET /healthz HTTP/1.1\r\nAuthorization: {BEARER['Authorization']}"
                           "\r\n\r\n".encode())
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
        result = emberctl("--host", f"https://localhost:{port_of(daemon)}", "--ca-file",
                          authority.certificate, "--token-file", token, "status", status=1,
                          env={"PATH": os.environ["PATH"]})
    assert_one_line(result, 1, "has 256 connections open, which")


@contextmanager
def stand_in(path, answer, hangs_up=True):
    """A daemon cannot be made to fail at a chosen byte. With no `answer` it reads nothing."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()

        def serve():
            with listener.accept()[0] as client:
                if answer is not None:
                    client.recv(4096)
                    client.sendall(answer)
                if not hangs_up:
                    client.recv(1)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield
        thread.join()


HALF = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nEMBR\r\n"


@pytest.mark.parametrize("answer, hangs_up, phrase", [
    (None, True, "closed the connection"),
    (b"", True, "closed the connection"),
    (HALF, True, "broke off before its end"),
    (HALF, False, "timed out in the middle of the answer"),
    (b"SSH-2.0-other\r\n", True, "did not answer in HTTP"),
], ids=["at-once", "after-the-request", "in-the-body", "stalled", "not-http"])
def test_a_dropped_connection_is_named_and_leaves_the_old_file(folder, answer, hangs_up, phrase):
    output = folder / "old.folded"
    output.write_text("old 1\n")
    with stand_in(folder / "socket", answer, hangs_up):
        result = emberctl("--socket", folder / "socket", "dump", "-o", output, "--timeout",
                          "1m" if hangs_up else "2s", status=1)
    assert_one_line(result, 1, phrase)
    assert output.read_text() == "old 1\n"


def test_a_full_queue_of_connections_is_named(folder):
    path = str(folder / "socket")
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as first:
        listener.bind(path)
        listener.listen(0)
        first.connect(path)
        assert_one_line(emberctl("--socket", path, "status", "--timeout", "2s", status=1), 1,
                        "not accepting connections")


def test_a_lack_of_descriptors_is_named(daemon):
    def status(limit):
        return daemon.ctl("status", status=None, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (limit, limit)))

    failures = [result for result in map(status, range(4, 9)) if result.returncode]
    assert failures
    for result in failures:
        assert_one_line(result, 1, "ulimit -n")


def test_relay_carries_a_request_and_its_answer(daemon, spawn):
    relay = spawn(EMBERCTL, "relay", "--socket", daemon.socket, stdin=subprocess.PIPE,
                  stdout=subprocess.PIPE, bufsize=0)
    relay.stdin.write(b"GET /healthz HTTP/1.0\r\n\r\n")
    answer = relay.stdout.readall()
    assert answer.startswith(b"HTTP/1.0 200") and answer.endswith(b"\r\n\r\nok\n")
    assert relay.wait() == 0
