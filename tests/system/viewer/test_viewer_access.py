"""Who may use the viewer: through emberctl web, and on the daemon's own port."""
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from chromium import start_browser
from harness import REPOSITORY, Daemon, emberctl, unique_name, wait_until
from serving import TOKEN, ask, assert_one_line, connect, port_of, secret
from viewer import Page, start_web

OURS = f"pid={os.getpid()}"


@pytest.fixture(scope="module")
def remote(root, scratch):
    folder = scratch / unique_name()
    folder.mkdir()
    with Daemon(folder, "--listen", "127.0.0.1:0", "--token-file", secret(folder / "token")) as own:
        yield own


@pytest.fixture(scope="module")
def browser():
    """Browsers trust loopback addresses. Under a name, they behave as on a network."""
    with start_browser("--no-proxy-server", "--host-resolver-rules=MAP *.test 127.0.0.1") as driver:
        yield driver


def web_at(spawn, *arguments):
    url = urlsplit(start_web(spawn, *arguments)[1])
    return url.port, url.path


def test_every_file_is_built_in(remote, spawn):
    port, prefix = web_at(spawn, "--socket", remote.socket)
    files = [path for path in (REPOSITORY / "daemon/viewer").iterdir()
             if path.suffix in (".js", ".css", ".svg", ".html")]
    assert len(files) > 20
    for path in files:
        name = "" if path.suffix == ".html" else f"viewer/{path.name}"
        for answer in (ask(remote, f"/{name}"), ask(port, prefix + name)):
            assert answer.body == path.read_bytes()
            assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert ask(remote, "/viewer/embedded.c").status == ask(port, f"{prefix}metrics").status == 404


def test_web_needs_its_token_and_a_loopback_name(remote, spawn):
    port, prefix = web_at(spawn, "--socket", remote.socket)
    assert re.fullmatch("/[0-9a-f]{32}/", prefix)
    assert prefix != web_at(spawn, "--socket", remote.socket)[1]
    assert f" 0100007F:{port:04X} 00000000:0000 0A " in Path("/proc/net/tcp").read_text()
    for wrong in ("/", prefix[:-2] + "/", prefix[:-2] + "x/", prefix[:-1] + "0/"):
        assert {ask(port, wrong + rest).status for rest in ("", "v1/status")} == {403}
    for host, status in [(f"127.0.0.1:{port}", 200), ("localhost:8080", 200), ("other.test", 403),
                         (f"localhost.other.test:{port}", 403), ("127.0.0.1.test", 403)]:
        assert ask(port, f"{prefix}v1/status", headers={"Host": host}).status == status
    assert ask(port, f"{prefix}v1/status", headers={"Sec-Fetch-Site": "same-site"}).status == 403


def test_web_relays_to_a_remote_daemon(remote, browser, spawn):
    host = ["--host", f"http://127.0.0.1:{port_of(remote)}"]
    _, url = start_web(spawn, *host, "--token-file", remote.folder / "token", "--comm", "^no one&$")
    browser.get(url)
    wait_until(lambda: "^no one&$" in browser.find_element("id", "chips").text, "the filter")
    port, prefix = urlsplit(url).port, urlsplit(url).path
    answer = ask(port, f"{prefix}v1/status")
    assert json.loads(answer.body)["listeners"]["tcp"]["requests"] > 0
    assert answer.headers["Content-Security-Policy"].startswith("sandbox")
    refusal = ask(port, f"{prefix}v1/profile?last=never")
    assert refusal.status == 400 and b"never" in refusal.body

    assert_one_line(emberctl("web", *host, status=None), 1, "token")
    second = ["--host", f"http://localhost:{port_of(remote)}"]
    assert_one_line(emberctl("web", *host, *second, status=None), 2, "one host")
    assert_one_line(emberctl("web", "--socket", remote.socket, "--port", port, status=None), 1,
                    "--port")


def test_web_drops_questions_that_the_page_gave_up(remote, spawn):
    port, prefix = web_at(spawn, "--socket", remote.socket)
    before = remote.status()["captures_started"]

    def send(path):
        connection = connect(port)
        connection.sendall(f"GET {prefix}{path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return connection

    with send(f"v1/capture?{OURS}&seconds=1"):
        wait_until(lambda: remote.status()["captures_started"] > before, "the slow question")
        send(f"v1/capture?{OURS}&seconds=0.1").close()
        assert ask(port, prefix).status == ask(port, f"{prefix}v1/status").status == 200
    assert remote.status()["captures_started"] == before + 1


def test_web_outlives_a_restart_of_the_daemon(start_daemon, spawn):
    first = start_daemon()
    port, prefix = web_at(spawn, "--socket", first.socket)
    first.stop()
    answer = ask(port, f"{prefix}v1/status")
    assert answer.status == 502 and b"not running" in answer.body
    start_daemon(folder=first.folder)
    assert ask(port, f"{prefix}v1/status").status == 200


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<title>elsewhere</title>")

    def log_message(self, *_):
        pass


@pytest.fixture
def other_port():
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server.server_port
        server.shutdown()


TRY_FROM_ELSEWHERE = """
const [daemon, query, done] = arguments;
const load = (tag, src) => new Promise((resolve) => document.body.append(Object.assign(
  document.createElement(tag),
  { src, onload: () => resolve(true), onerror: () => resolve(false) })));
const send = (path, options) => fetch(daemon + path, { credentials: 'include', ...options })
  .then((answer) => answer.text(), () => '');
Promise.all([
  load('img', `${daemon}v1/capture?${query}&format=svg`),
  load('img', `${daemon}v1/profile?${query.split('&')[0]}&format=svg`),
  load('iframe', daemon).then(() => frames[0].length),
  send(`v1/captures?${query}`, { method: 'POST', mode: 'no-cors' }),
  send(`v1/capture?${query}`, { mode: 'no-cors', referrerPolicy: 'no-referrer' }),
  send(`v1/capture?${query}`, { headers: { 'X-Requested-With': 'ember' } }),
  send(`v1/threads?${query}`, { mode: 'no-cors' }),
  send('v1/status'),
]).then(done);
"""


@pytest.mark.parametrize("name", ["127.0.0.1", "daemon.test"])
def test_another_origin_cannot_use_the_password(remote, browser, other_port, name):
    address = f"{name}:{port_of(remote)}/"
    page = Page(browser, f"http://anyone:{TOKEN}@{address}", pid=os.getpid())
    before = remote.status()["captures_started"]
    page.click("#open-capture")
    page.find("#start-capture").click()
    page.wait_for("#progress", "of 10 s")
    page.click("#progress .stop")
    assert "Capture" in page.text("#source") and not page.errors()

    browser.get(f"http://{name}:{other_port}/")
    query = f"{OURS}&seconds=0.1"
    assert not any(browser.execute_async_script(TRY_FROM_ELSEWHERE, f"http://{address}", query))
    browser.execute_script("location = arguments[0]", f"http://{address}v1/capture?{query}")
    # This is not the refusal of a missing token, so the browser did send the password.
    wait_until(lambda: "another origin" in browser.page_source, "the refusal")
    assert remote.status()["captures_started"] == before + 1

    browser.get(f"http://{name}:{other_port}/")
    browser.execute_script("location = arguments[0]", f"http://{address}#{OURS}")
    wait_until(lambda: browser.title.endswith("· Ember"), "a link to open the viewer")
