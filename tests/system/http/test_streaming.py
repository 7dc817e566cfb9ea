"""Large answers are streamed, at their client's pace, and nothing else waits for them."""
import gzip
import http.client
import json
import os
import re
import resource
import select
import signal
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

import pytest

from captures import Capture
from conftest import folder_in
from harness import EMBERCTL, Daemon, cpu_seconds, unique_name, wait_until
from large import MB, Watch, cost_of
from serving import BEARER, Authority, ask, child_named, connect, port_of, secret, tls_options

NAME = unique_name()
FORMATS = ["folded", "svg", "pprof", "json", "speedscope", "dot", "top", "perf-script", "ember"]
LONG_NAME = "-Dleak=" + "x" * 4000
# On that name each of these computes for 3 s, which is its limit.
COSTLY = "".join(f"&{name}={quote('(.?){400}[#!]')}" for name in ("focus", "ignore", "hide"))
QUIET = "--set", "sampling.always_on=false"


class History:
    """Some hundred samples of 400 frames: tens of megabytes as text."""

    def __init__(self, folder, program):
        self.folder = folder
        with Daemon(folder, "--frequency", 999) as daemon:
            subprocess.run([program, "1", "400"], check=True, capture_output=True)
            status = daemon.status()["history"]
        self.path = (f"/v1/profile?from={status['from']}&to={status['to']}&comm={NAME}&format=")
        self.span = f"{status['from']}..{status['to']}"
        self.large = self.path + "perf-script"
        self.remote = "--listen", "127.0.0.1:0", "--token-file", secret(folder / "token")

    def serve(self, *arguments):
        return Daemon(self.folder, *QUIET, *arguments)


@pytest.fixture(scope="module")
def history(root, scratch, build):
    return History(folder_in(scratch), build("maze.c", LONG_NAME, name=NAME))


@contextmanager
def begun(target, path, version="1.1"):
    """An answer whose head has come, and whose body nobody reads yet."""
    with connect(target) as client:
        client.sendall(f"GET {path} HTTP/{version}\r\nHost: localhost\r\n"
                       f"Authorization: {BEARER['Authorization']}\r\n\r\n".encode())
        with http.client.HTTPResponse(client) as response:
            response.begin()
            assert response.status == 200
            yield response


def size_and_checksum(response):
    size = checksum = 0
    while part := response.read(MB):
        size, checksum = size + len(part), zlib.crc32(part, checksum)
    return size, checksum


def test_every_format_is_the_same_in_chunks_gzipped_and_over_http_1_0(history):
    diff = f"/v1/diff?before={history.span}&after={history.span}&comm={NAME}&format="
    chunked = set()
    with history.serve(*history.remote) as daemon:
        for path in [history.path + form for form in FORMATS] + [diff + "folded", diff + "svg"]:
            plain = ask(daemon, path)
            assert plain.status == 200
            if plain.headers["Transfer-Encoding"] == "chunked":
                chunked.add(path.rpartition("=")[2])
            else:
                assert len(plain.body) <= 65536
            packed = ask(port_of(daemon), path, headers={**BEARER, "Accept-Encoding": "gzip"})
            unpack = gzip.decompress if packed.headers["Content-Encoding"] else bytes
            assert zlib.crc32(unpack(packed.body)) == zlib.crc32(plain.body), path
            with begun(daemon, path, "1.0") as old:
                assert old.length == len(plain.body)
                assert size_and_checksum(old) == (len(plain.body), zlib.crc32(plain.body))
        assert ask(daemon, history.large, "HEAD")[::2] == (200, b"")
    assert chunked >= {"folded", "svg", "pprof", "json", "speedscope", "perf-script"}


def test_a_streamed_answer_is_what_emberctl_writes_and_the_next_request_follows(history):
    with history.serve() as daemon:
        written = daemon.ctl("dump", history.span, "--comm", NAME, "--format", "perf-script",
                             text=False).stdout
        connection = http.client.HTTPConnection("localhost")
        with connect(daemon) as connection.sock:
            for path, expected in (history.large, written), ("/healthz", b"ok\n"):
                connection.request("GET", path)
                assert zlib.crc32(connection.getresponse().read()) == zlib.crc32(expected)
    assert len(written) > 16 * MB


@pytest.mark.parametrize("ceiling", ["auto", "0"])
def test_slow_clients_hold_little_memory_and_delay_nobody(history, ceiling):
    with history.serve(*history.remote, "--max-memory", ceiling) as daemon, ExitStack() as slow:
        with begun(daemon, history.large) as alone:
            whole = size_and_checksum(alone)
        idle = cost_of(daemon.pids).memory
        with Watch(daemon) as watch, ThreadPoolExecutor(12) as pool:
            # More than there are slots for queries, on either listener.
            answers = [slow.enter_context(begun(target, history.large))
                       for target in [daemon, port_of(daemon)] * 6]
            for target in daemon, port_of(daemon):
                for path in "/v1/status", "/metrics", history.path + "top":
                    assert ask(target, path, headers=BEARER).status == 200
            assert set(pool.map(size_and_checksum, answers)) == {whole}
        assert watch.peak.memory - idle < len(answers) * whole[0] / 5
        assert daemon.status()["memory"]["answers_coarsened"] == 0


def test_status_and_metrics_overtake_queries(history):
    costly = history.path + "top" + COSTLY
    with history.serve(*history.remote) as daemon, ExitStack() as crowd:
        targets = daemon, port_of(daemon)
        clients = [crowd.enter_context(connect(target)) for target in targets * 8]
        for client in clients:
            client.sendall(f"GET {costly} HTTP/1.1\r\nAuthorization: {BEARER['Authorization']}"
                           "\r\n\r\n".encode())
        server = child_named(daemon, "emberd-server")
        wait_until(lambda: len(os.listdir(f"/proc/{server}/task")) > len(clients)
                   and cpu_seconds(server) > 1, "the queries to be under way")
        for target in targets:
            for path in "/v1/status", "/metrics":
                assert ask(target, path, headers=BEARER).status == 200
        assert not select.select(clients, [], [], 0)[0]
        daemon.kill()


def test_stopping_waits_for_no_query_and_still_saves(start_daemon, build, folder):
    name = unique_name()
    daemon = start_daemon("--frequency", 499, folder=folder)
    subprocess.run([build("maze.c", LONG_NAME, name=name), "0.3", "20"], check=True,
                   capture_output=True)
    total = daemon.dump("--comm", name).total
    server = child_named(daemon, "emberd-server")
    before = cpu_seconds(server)
    with connect(daemon) as client:
        client.sendall(f"GET /v1/profile?comm={name}{COSTLY} HTTP/1.1\r\n\r\n".encode())
        wait_until(lambda: cpu_seconds(server) > before + 0.2, "the query to be under way")
        assert not select.select([client], [], [], 0)[0]
        used = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        assert daemon.stop() == 0
    # To its end, the query would take 3 s of CPU time for each pattern.
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - used < 6
    assert start_daemon(*QUIET, folder=folder).dump("--comm", name).total == total > 50


def test_readers_of_one_capture_share_a_copy_of_it(start_daemon, build):
    """The event loop makes the copies, so their number is what status would wait for."""
    name = unique_name()
    daemon = start_daemon(*QUIET)
    capture = Capture(daemon, frequency=999, comm=name)
    subprocess.run([build("maze.c", name=name), "1", "900"], check=True, capture_output=True)
    path = f"/v1/captures/{capture.id}"
    ask(daemon, path + "/finish", "POST")
    wait_until(lambda: json.loads(ask(daemon, path).body)["done"], "the last samples")
    server = child_named(daemon, "emberd-server")
    before = peak_memory(server)
    nothing = path + "/profile?format=top&tid=1"
    alone = ask(daemon, nothing).body
    for_one = peak_memory(server) - before
    with ThreadPoolExecutor(48) as pool:
        answers = pool.map(lambda _: ask(daemon, nothing).body, range(48))
        assert set(answers) == {alone}
    assert peak_memory(server) - before < 8 * for_one


def test_a_client_that_leaves_ends_its_answer(history):
    with history.serve(*history.remote) as daemon:
        tasks = f"/proc/{child_named(daemon, 'emberd-server')}/task"
        for target in daemon, port_of(daemon):
            # By id, since the thread of an earlier answer may still be ending.
            earlier = set(os.listdir(tasks))
            with begun(target, history.large):
                assert set(os.listdir(tasks)) - earlier
            wait_until(lambda: set(os.listdir(tasks)) <= earlier, "its thread to end")
        assert ask(daemon, history.large).status == 200


@pytest.mark.parametrize("version", ["1.1", "1.0"])
def test_an_answer_that_is_broken_off_never_looks_whole(history, version):
    with history.serve(*history.remote) as daemon, ExitStack() as clients:
        answers = [clients.enter_context(begun(target, history.large, version))
                   for target in (daemon, port_of(daemon))]
        assert daemon.stop() == 0
        for answer in answers:
            with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
                answer.read()


def test_tls_streams_too(history, folder):
    authority = Authority(folder)
    with history.serve(*history.remote, *tls_options(*authority.issue("localhost"))) as daemon:
        fetched = subprocess.run(
            ["curl", "-sSf", "--noproxy", "*", "--cacert", authority.certificate, "-H",
             f"Authorization: {BEARER['Authorization']}",
             f"https://localhost:{port_of(daemon)}{history.large}"],
            capture_output=True, check=True)
        assert zlib.crc32(fetched.stdout) == zlib.crc32(ask(daemon, history.large).body)


def peak_memory(pid):
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) * 1024


def test_emberctl_web_passes_an_answer_on_as_it_comes(history, spawn):
    with history.serve() as daemon:
        web = spawn(EMBERCTL, "--socket", daemon.socket, "web", stdout=subprocess.PIPE, text=True)
        port, prefix = re.match(r"http://127.0.0.1:(\d+)(/\w+)/", web.stdout.readline()).groups()
        idle = peak_memory(web.pid)
        whole = ask(daemon, history.large).body
        with begun(int(port), prefix + history.large):
            pass
        with begun(int(port), prefix + history.large) as answer:
            assert size_and_checksum(answer) == (len(whole), zlib.crc32(whole))
        assert peak_memory(web.pid) - idle < len(whole) / 4
        with begun(int(port), prefix + history.large) as answer:
            daemon.stop()
            with pytest.raises(http.client.IncompleteRead):
                answer.read()
    with history.serve(), begun(int(port), prefix + history.large):
        web.send_signal(signal.SIGTERM)
        assert web.wait(60) == 0
