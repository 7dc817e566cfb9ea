"""render and diff on URLs: of a real Go program, and of a server that misbehaves."""
import base64
import gzip
import os
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Folded, emberctl
from reports import build_go, render, saved
from serving import Authority, assert_one_line, secret

STACKS = b"main;work 3\n"


@pytest.fixture
def go_address(scratch, spawn):
    program = build_go(scratch, "serve_profiles")
    return spawn(program, stdout=subprocess.PIPE, text=True).stdout.readline().strip()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append(self)
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def serve():
    """Starts a server, whose `answer` gives a status, headers and a body for a request."""
    servers = []

    def start(answer=lambda request: (200, {}, STACKS), identity=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answer, server.requests, server.handle_error = answer, [], lambda *_: None
        server.url = f"http{'s' if identity else ''}://127.0.0.1:{server.server_port}/stacks"
        if identity:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*identity)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def redirect_to(url):
    return lambda request: (302, {"Location": url}, b"")


def with_password(url, password="hunter2"):
    return url.replace("://", f"://me:{password}@")


def refused(*arguments, phrases, status=1):
    result = emberctl(*arguments, status=None)
    assert_one_line(result, status, *phrases)
    assert "hunter2" not in result.stderr


def test_go_profiles_are_fetched_with_or_without_a_scheme(go_address, folder):
    port = go_address.partition(":")[2]
    for start in f"http://{go_address}", go_address, f":{port}":
        heap = Folded(render(f"{start}/debug/pprof/heap"))
        assert heap.through("main.shrink").total >= 30 * 65536
    waiting = Folded(render(f"http://{go_address}/debug/pprof/goroutine?debug=1"))
    assert waiting.through("main.wait").total == 7
    render(f"http://{go_address}/debug/pprof/heap", "-o", folder / "heap.svg")
    assert "main.shrink" in (folder / "heap.svg").read_text()


def test_the_time_that_go_samples_comes_on_top_of_the_timeout(go_address):
    url = f"http://{go_address}/debug/pprof/profile?seconds=5"
    result = emberctl("render", url, "--timeout", "4s", "--format", "json")
    assert f"fetching {url}, which takes 5s\n" in result.stderr
    assert '"type":"cpu"' in result.stdout


def test_one_go_program_is_asked_in_turn(go_address):
    """It answers 500 to a second CPU profile while the first runs."""
    url = f"http://{go_address}/debug/pprof/profile?seconds=1"
    assert f"after: {url}: " in emberctl("diff", url, url).stderr


def test_gos_refusals_are_quoted(go_address):
    root = f"http://{go_address}/debug/pprof/"
    refused("render", root + "hep", phrases=[root + "hep", "HTTP 404 (Unknown profile)"])
    refused("render", root + "heap?seconds=x", phrases=["HTTP 400", "positive integer"])
    refused("render", root, phrases=["is a web page", "/debug/pprof/heap"])
    refused("render", root + "heap?debug=1", phrases=["heap?debug=1 is a heap profile as text"])


def test_different_servers_are_asked_at_once(serve):
    both = threading.Barrier(2, timeout=60)

    def after_the_other(body):
        def answer(request):
            both.wait()
            return 200, {}, body
        return answer

    before, after = serve(after_the_other(STACKS)), serve(after_the_other(b"main;work 8\n"))
    result = emberctl("diff", before.url, after.url, "--format", "folded", "--normalize", "none")
    assert result.stdout == "main;work 3 8\n"


def test_a_failure_does_not_wait_for_the_other_server(serve):
    done = threading.Event()
    slow, broken = serve(lambda _: done.wait()), serve(lambda _: (500, {}, b"no \x1b[1mluck\nmore"))
    refused("diff", slow.url + "?seconds=3600", broken.url, "-q", phrases=["500 (no ?[1mluck)"])
    refused("render", slow.url, "--timeout", "100ms", phrases=["timed out", "--timeout"])
    done.set()


def test_urls_and_files_are_merged_and_a_file_wins(serve, folder):
    server = serve(lambda _: (200, {"Content-Encoding": "gzip"}, gzip.compress(STACKS)))
    assert render(server.url, saved(folder, "a.folded", STACKS)) == "main;work 6\n"

    (folder / server.url).parent.mkdir(parents=True)
    saved(folder, server.url, "main;local 1\n")
    assert render(server.url, cwd=folder) == "main;local 1\n"
    assert len(server.requests) == 1


def test_the_daemons_token_is_never_sent(serve, folder):
    server = serve()
    render(server.url, env={**os.environ, "EMBER_TOKEN": "hunter2"})
    emberctl("--token-file", secret(folder / "token", "hunter2"), "diff", server.url, server.url)
    assert len(server.requests) == 3
    assert not any(r.headers["Authorization"] or "hunter2" in str(r.headers)
                   for r in server.requests)


def test_a_password_goes_to_its_own_server_and_into_no_output(serve, folder):
    other = serve(lambda _: (200, {}, STACKS * 20 + b"not a stack\n"))
    server = serve(redirect_to(other.url))
    url = with_password(server.url)
    result = emberctl("diff", url, url, "--format", "json", "--summary", folder / "summary")
    assert f"{server.url}:21: left out" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr + (folder / "summary").read_text()
    assert {r.headers["Authorization"] for r in server.requests} == {
        "Basic " + base64.b64encode(b"me:hunter2").decode()}
    assert {r.headers["Authorization"] for r in other.requests} == {None}

    refused("render", with_password(serve(lambda _: (401, {}, b"")).url), phrases=["HTTP 401"])
    refused("render", with_password(server.url, "hunter2/x"), status=2, phrases=["not a valid"])
    refused("render", url.replace("http", "ftp"), status=2, phrases=["cannot be fetched"])
    refused("diff", url, url, url, status=2, phrases=[f"'{server.url}' is not expected"])


def test_redirects_stay_within_http(serve, folder):
    local = saved(folder, "local.folded", STACKS)
    refused("render", serve(redirect_to(local.as_uri())).url, phrases=["redirect only to"])
    refused("render", serve(redirect_to("/again")).url, phrases=["(10) redirects"])


def test_https_is_verified_and_never_left(serve, folder):
    authority = Authority(folder)
    identity = authority.issue("server", "127.0.0.1")
    secure, plain = serve(identity=identity), serve()
    trust = "--ca-file", authority.certificate
    assert render(serve(redirect_to(secure.url)).url, *trust) == STACKS.decode()
    refused("render", secure.url, phrases=["--ca-file"])
    refused("render", serve(redirect_to(plain.url), identity).url, *trust, phrases=["redirect"])
    assert not plain.requests


def test_loopback_is_not_asked_through_a_proxy(serve):
    proxy = serve(lambda _: (200, {}, b"main;proxied 1\n"))
    environment = {"http_proxy": proxy.url.removesuffix("stacks")}
    assert render(serve().url, env=environment) == STACKS.decode()
    assert render("http://app.invalid/stacks", env=environment) == "main;proxied 1\n"


def test_answers_that_are_too_large_cut_short_or_missing(serve):
    announced = serve(lambda _: (200, {"Content-Length": 1 << 30}, b""))
    inflating = serve(lambda _: (200, {"Content-Encoding": "gzip"},
                                 gzip.compress(bytes(257 << 20), 1)))
    for server in announced, inflating:
        refused("render", server.url, phrases=["is over 256"])
    refused("render", serve(lambda _: (200, {"Content-Length": 99}, STACKS)).url,
            phrases=["cannot fetch"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused("render", f"http://127.0.0.1:{closed.getsockname()[1]}/", phrases=["is running"])
