"""Who gets in over TCP, and what unruly clients can and cannot do."""
import base64
import os
import re
import resource
import select
import shutil
import socket
import ssl
import struct
from contextlib import ExitStack
from pathlib import Path

import pytest

from expect import Steal, assert_total
from harness import REPOSITORY, emberctl, wait_until
from serving import (BEARER, TOKEN, Authority, ask, assert_one_line, child_named, connect, port_of,
                     read_to_end, reload, secret, start_capture, tls_options)


@pytest.fixture
def listen(start_daemon, folder):
    def start(*arguments):
        daemon = start_daemon("--listen", "127.0.0.1:0", "--token-file", secret(folder / "token"),
                              *arguments)
        return daemon, port_of(daemon)
    return start


def basic(text):
    return {"Authorization": "Basic " + base64.b64encode(text.encode()).decode()}


def test_tcp_is_off_by_default(daemon):
    assert "tcp" not in daemon.status()["listeners"] and "listening" not in daemon.log


def test_without_the_token_only_healthz_answers(listen):
    daemon, port = listen()
    manual = (REPOSITORY / "docs/man/emberd.8.scd").read_text()
    paths = {*re.findall(r"\*(?:GET|POST) (/[^*]*)\*", manual), "/", "/absent", "/healthz/",
             "/healthz/../v1/status", "//v1/status", start_capture(daemon) + "/stop"} - {"/healthz"}
    strangers = [{}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {TOKEN[:-1]}"},
                 {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": TOKEN},
                 {"Authorization": "Basic !"}, basic(f"{TOKEN}:"), basic(TOKEN)]
    answers = {ask(port, path, method, headers)[::2]
               for path in paths for method in ("GET", "POST") for headers in strangers}
    assert len(paths) > 10 and [status for status, _ in answers] == [401]
    assert daemon.status()["captures_started"] == 1
    assert ask(port, "/healthz")[::2] == (200, b"ok\n")
    for headers in BEARER, basic(f"anyone:{TOKEN}"), {"authorization": f"bearer {TOKEN}"}:
        assert ask(port, "/v1/status", headers=headers).status == 200
    assert TOKEN[:-1] not in daemon.log


def test_tokens_rotate_on_sighup(listen, folder):
    daemon, port = listen()
    newer = {"Authorization": "Bearer newer"}
    secret(folder / "token", f"\ufeff# both\r\n{TOKEN}\r\n\r\n newer \r\n")
    reload(daemon)
    start_capture(port, headers=newer)
    assert re.search(r"capture \w+ for 127.0.0.1 port \d+, token 2: cpu at 99 Hz", daemon.log)
    secret(folder / "token", "newer").chmod(0o604)
    assert "chmod 600" in reload(daemon)
    assert ask(port, "/v1/status", headers=BEARER).status == 200
    (folder / "token").chmod(0o640)
    reload(daemon)
    assert [ask(port, "/v1/status", headers=each).status for each in (BEARER, newer)] == [401, 200]


@pytest.mark.parametrize("probe, key", [
    ("type=alloc", "allow_probes"), ("jvm-perfmap=true", "allow_probes"),
    ("dotnet-perfmap=true", "allow_probes"),
    ("type=io", "allow_sensitive"), ("type=io-time", "allow_sensitive")])
def test_probes_and_names_of_files_need_the_configs_leave(listen, folder, probe, key):
    config = folder / "emberd.conf"
    path = f"/v1/capture?{probe}&seconds=0.1&pid=2147483647"
    config.touch()
    daemon, port = listen("--config", config)
    refusal = ask(port, path, headers=BEARER)
    assert refusal.status == 403 and key.encode() in refusal.body
    assert ask(daemon, path).status != 403
    config.write_text(f"[remote]\n{key} = true\n")
    reload(daemon)
    assert ask(port, path, headers=BEARER).status != 403


def test_events_need_the_configs_leave(listen, folder):
    config = folder / "emberd.conf"
    config.write_text("[remote]\nallow_probes = true\n[capture]\nallow_sensitive = true\n")
    daemon, port = listen("--config", config)
    counter, probe = (f"/v1/capture?event={event}&seconds=0.1&pid=2147483647"
                      for event in ("software:faults", "uprobe:main"))
    for path in counter, probe, "/v1/probes":
        refusal = ask(port, path, headers=BEARER)
        assert refusal.status == 403 and b"allow_sensitive in [remote]" in refusal.body
    config.write_text("[remote]\nallow_sensitive = true\n")
    reload(daemon)
    assert ask(port, counter, headers=BEARER).status == 200
    assert b"allow_probes" in ask(port, probe, headers=BEARER).body


def test_certificates_of_both_sides(listen, folder):
    first, second = Authority(folder), Authority(folder)
    identity = first.issue("server", "127.0.0.1")
    daemon, port = listen(*tls_options(*identity), "--set",
                          f"remote.client_ca_file={first.certificate}")

    def capture(authority, client=None, host="127.0.0.1"):
        shown = ["--cert-file", client[0], "--key-file", client[1]] if client else []
        return emberctl("--host", f"{host}:{port}", "--ca-file", authority.certificate, *shown,
                        "capture", "10ms", "-p", os.getpid(), env={"EMBER_TOKEN": TOKEN},
                        status=None)

    alice = first.issue("alice")
    assert capture(first, alice).returncode == 0 and "certificate /CN=alice" in daemon.log
    assert_one_line(capture(first), 1, "--cert-file")
    assert_one_line(capture(first, second.issue("mallory")), 1, "--cert-file")
    assert_one_line(capture(first, alice, "localhost"), 1, "name in its certificate")

    renewed = second.issue("renewed", "127.0.0.1")
    shutil.copy(renewed[0], identity[0])
    assert "is not the key of" in reload(daemon)
    assert capture(first, alice).returncode == 0
    shutil.copy(renewed[1], identity[1])
    reload(daemon)
    assert [capture(each, alice).returncode for each in (first, second)] == [1, 0]


def test_remote_captures_make_way_for_a_local_one(listen):
    daemon, port = listen()
    remote = [start_capture(port, headers=BEARER) for _ in range(16)]
    assert ask(port, "/v1/captures", "POST", BEARER).status == 429
    daemon.ctl("capture", "50ms", "-p", os.getpid())
    assert b"ended early" in ask(port, remote[0], headers=BEARER).body
    assert daemon.status()["captures"] == 15


def sockets_and_memory(daemon):
    pid = child_named(daemon, "emberd-server")
    memory = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    # The history opens its files when it needs them.
    sockets = [path for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_socket()]
    return len(sockets), int(memory[1]) * 1024


def tcp_status(daemon):
    return daemon.status()["listeners"]["tcp"]


def send_what_fits(connection, data):
    try:
        connection.sendall(data)
    except OSError:
        pass


def misbehave(daemon, port, wrap):
    head = f"HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()
    ours = f"pid={os.getpid()}".encode()
    for oversized in (b"GET /" + b"x" * 10**6, b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 10**5,
                      b"POST /v1/captures HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n",
                      b"\x00\xff nonsense\r\n\r\n"):
        with wrap(connect(port)) as client:
            send_what_fits(client, oversized)
            try:
                assert re.match(rb"HTTP/1.1 4|$", read_to_end(client))
            except ssl.SSLError:
                pass
    with wrap(connect(port)) as client:
        client.sendall((b"GET /metrics " + head) * 50 + b"GET /healthz HTTP/1.0\r\n\r\n")
        assert read_to_end(client).count(b" 200 OK\r\n") == 51
    for abandoned in (b"/v1/capture?seconds=1h&", b"/debug/pprof/profile?seconds=1h&",
                      b"/v1/profile?format=svg&"):
        for resets in [0, 1] * 5:
            with wrap(connect(port)) as client:
                client.sendall((b"GET " + abandoned + ours + b" " + head) * 2)
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
    wait_until(lambda: tcp_status(daemon)["connections"] == 0, "the abandoned to be freed")

    refused = tcp_status(daemon)["connections_refused"]
    with ExitStack() as crowd:
        for _ in range(1000):
            crowd.enter_context(connect(port))
        wait_until(lambda: tcp_status(daemon)["connections_refused"] > refused, "the limit")
        assert tcp_status(daemon)["connections"] <= 256
        daemon.ctl("capture", "10ms", "-p", os.getpid())
    wait_until(lambda: tcp_status(daemon)["connections"] == 0, "the crowd to be freed")


@pytest.fixture
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def listen_and_wrap(listen, folder, encrypted):
    authority = Authority(folder)
    context = ssl.create_default_context(cafile=authority.certificate)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    daemon, port = listen(*tls_options(*authority.issue("localhost")) if encrypted else ())

    def wrap(connection):
        return context.wrap_socket(connection, server_hostname="localhost") if encrypted \
            else connection

    return daemon, port, wrap


@pytest.mark.parametrize("encrypted", [False, True], ids=["plain", "tls"])
def test_unruly_clients_lose_no_sample_and_leak_nothing(listen, folder, build, spawn, encrypted,
                                                        many_descriptors):
    daemon, port, wrap = listen_and_wrap(listen, folder, encrypted)
    misbehave(daemon, port, wrap)
    sockets, memory = sockets_and_memory(daemon)
    with Steal() as steal:
        spinner = spawn(build("spinner.c"), 1.5)
        for _ in range(2):
            misbehave(daemon, port, wrap)
        spinner.wait()
    assert_total(daemon.dump("-p", spinner.pid), 1.5, 49, steal.seconds)
    assert (daemon.status()["samples_lost"], daemon.status()["captures"]) == (0, 0)
    wait_until(lambda: sockets_and_memory(daemon)[0] <= sockets, "sockets to close")
    # The history of the same seconds takes a little.
    assert sockets_and_memory(daemon)[1] < memory + 3 * 2**20


def is_served(connection):
    request = f"HEAD /healthz HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    connection.sendall(request.encode())
    return connection.recv(65536).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("encrypted", [False, True], ids=["plain", "tls"])
def test_strangers_cannot_keep_a_client_out(listen, folder, encrypted, many_descriptors):
    daemon, port, wrap = listen_and_wrap(listen, folder, encrypted)
    with ExitStack() as crowd:
        known = crowd.enter_context(wrap(connect(port)))
        assert is_served(known)
        slow_from_elsewhere = crowd.enter_context(
            socket.create_connection(("127.0.0.1", port), 60, ("127.0.0.2", 0)))
        for _ in range(600):
            crowd.enter_context(connect(port))
        wait_until(lambda: tcp_status(daemon)["connections_refused"] == 602 - 256, "the crowd")
        newcomer = crowd.enter_context(wrap(connect(port)))
        for client in newcomer, known, crowd.enter_context(wrap(slow_from_elsewhere)):
            assert is_served(client)


def test_clients_with_a_token_keep_their_places(listen, many_descriptors):
    _, port = listen()
    with ExitStack() as crowd:
        clients = [crowd.enter_context(connect(port)) for _ in range(256)]
        assert all(map(is_served, clients))
        with connect(port) as late:
            assert b"256 connections" in read_to_end(late)
        assert all(map(is_served, clients))


def test_slow_clients_are_dropped(listen, many_descriptors):
    daemon, port = listen()
    with ExitStack() as crowd:
        slow = [crowd.enter_context(connect(port)) for _ in range(256)]
        wait_until(lambda: tcp_status(daemon)["connections"] == 256, "the listener to fill")

        def drip():
            send_what_fits(slow[0], b"G")
            last_was_dropped = select.select([slow[-1]], [], [], 0.5)[0]
            return last_was_dropped and tcp_status(daemon)["connections"] == 0

        wait_until(drip, "the slow to be dropped")
    assert ask(port, "/healthz").status == 200
