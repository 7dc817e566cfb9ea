"""The routes, on the local socket."""
import gzip
import json
import os
import re
import signal
import socket
from pathlib import Path
from urllib.parse import quote

import pytest

from expect import Steal, assert_total
from harness import Folded, emberctl, unique_name, wait_until
from serving import ask, child_named, connect, read_to_end, run, start_capture, unpacked


@pytest.fixture(scope="module", autouse=True)
def scrape_of_no_seconds(daemon):
    """Waits for its answer while the other tests run."""
    with connect(daemon) as client:
        client.sendall(f"GET /debug/pprof/profile?seconds=0&format=json&pid={os.getpid()} "
                       "HTTP/1.0\r\n\r\n".encode())
        yield client


def test_status_has_the_promised_fields(daemon):
    status = json.loads(ask(daemon, "/v1/status").body)
    assert {"version", "sampler", "frequency", "cpus", "uptime_seconds", "samples", "samples_lost",
            "stacks_complete", "stacks_truncated", "frames_named", "frames_unnamed"} <= set(status)
    assert status["frequency"] == 49 and status["cpu_seconds"] > 0 and status["memory_bytes"] > 0
    assert "49 Hz" in daemon.ctl("status").stdout


@pytest.mark.parametrize("method, path, status, phrase", [
    ("GET", "/v1/profile?lats=5m", 400, "lats"),
    ("GET", "/v1/profile?last=soon", 400, "last"),
    ("GET", "/v1/profile?pid=", 400, "pid"),
    ("GET", "/v1/profile?comm=a%00b", 400, "comm"),
    ("GET", "/v1/profile?comm=(", 400, "comm"),
    ("GET", "/v1/profile?list=main", 400, "list"),
    ("GET", "/v1/profile?%1b[2J=1", 400, "?[2J"),
    ("GET", "/v1/capture?frequency=1000", 400, "frequency"),
    ("GET", "/v1/capture?seconds=3601", 400, "seconds"),
    ("GET", "/v1/capture?seconds=1h&format=gif", 400, "format"),
    ("GET", "/debug/pprof/profile?seconds=-1", 400, "seconds"),
    ("GET", "/debug/pprof/goroutine", 404, "no such route"),
    ("POST", "/v1/captures/1/stop", 404, "no such capture"),
    ("GET", "/v1/captures", 405, "POST"),
    ("DELETE", "/v1/status", 405, "GET"),
    ("GET", "/v1/status?" + "x" * 17000, 431, "16 KB"),
], ids=lambda value: str(value)[:40])
def test_refusals_are_one_line_of_text(daemon, method, path, status, phrase):
    answer = ask(daemon, path, method)
    assert (answer.status, answer.headers.get_content_type()) == (status, "text/plain")
    assert phrase in answer.body.decode() and answer.body.count(b"\n") == 1
    assert answer.headers["X-Go-Pprof"]


def test_profile_is_dump_and_is_gzipped_on_request(daemon, build, spawn):
    spinner = spawn(build("spinner.c"), 0.3)
    spinner.wait()
    path = f"/v1/profile?last=5m&pid={spinner.pid}&annotate"
    plain = ask(daemon, path).body
    assert b";hot" in plain
    assert plain.decode() == daemon.ctl("dump", "-p", spinner.pid, "--annotate").stdout
    packed = ask(daemon, path, headers={"Accept-Encoding": "br, gzip"})
    assert packed.headers["Content-Encoding"] == "gzip" and gzip.decompress(packed.body) == plain
    assert ask(daemon, path, headers={"Accept-Encoding": "gzip;q=0"}).body == plain


def test_a_pattern_that_explodes_in_glibc_is_answered(daemon, build, spawn):
    name = unique_name()
    spinner = spawn(build("spinner.c", name=name), 0.3)
    spinner.wait()
    assert daemon.dump("--comm", r"(\b|\B)" * 24 + name).share("hot") > 0.5


def test_a_pattern_that_reaches_a_limit_fails_the_query(daemon, build, spawn, folder):
    spinner = spawn(build("spinner.c"), 600)
    costly = "(.?|.?|.?|.?){900}[#!]"
    saved = folder / "saved.ember"
    daemon.ctl("capture", "-p", spinner.pid, "--seconds", "0.5", "-o", saved)
    for command in (["dump"], ["timeline"], ["doctor"], ["capture", "--seconds", "1h"], ["threads"],
                    ["diff", "-2m..now", "-1m..now"], ["render", saved]):
        result = daemon.ctl(*command, "-p", spinner.pid, "--comm", costly, status=1)
        assert "too costly to match" in result.stdout + result.stderr, command
    for name in ("thread", "focus", "ignore", "peek"):
        answer = ask(daemon, f"/v1/profile?pid={spinner.pid}&{name}={quote(costly)}")
        assert answer.status == 422 and b"too costly to match" in answer.body, name


def test_capture_in_one_request(daemon, build, spawn):
    spinner = spawn(build("spinner.c"), 600)
    answer = ask(daemon, f"/v1/capture?seconds=0.3&frequency=499&pid={spinner.pid}")
    assert Folded(answer.body.decode()).share("outer", "hot") > 0.9


def test_start_and_stop_around_a_tree(daemon, build, spawn):
    gate, opener = os.pipe()
    held = spawn("sh", "-c", f"read go; exec {build('spinner.c')} 0.3", stdin=gate)
    started = ask(daemon, "/v1/captures", "POST", body=f"frequency=499&tree={held.pid}")
    path = "/v1/captures/" + json.loads(started.body)["id"]
    with Steal() as steal:
        os.close(opener)
        held.wait()
    os.close(gate)
    assert json.loads(ask(daemon, path).body)["running"]
    assert ask(daemon, path + "/stop?format=gif", "POST").status == 400
    profile = Folded(ask(daemon, path + "/stop", "POST").body.decode())
    assert_total(profile.through("outer", "hot"), 0.3, 499, steal.seconds)
    assert ask(daemon, path + "/stop", "POST").status == 404


def test_abandoned_captures_are_freed_and_the_seventeenth_is_refused(start_daemon):
    daemon = start_daemon()
    kept = [start_capture(daemon) for _ in range(14)]
    with connect(daemon) as waiting:
        waiting.sendall(f"GET /v1/capture?seconds=1h&pid={os.getpid()} HTTP/1.1\r\n\r\n".encode())
        kept.append(start_capture(daemon))
        wait_until(lambda: daemon.status()["captures"] == 16, "sixteen captures")
        assert ask(daemon, "/v1/captures", "POST").status == 429
        assert "16 captures" in daemon.ctl("capture", status=1).stderr
    wait_until(lambda: daemon.status()["captures"] == 15, "the hang-up to be noticed")
    leased = start_capture(daemon, "lease=100ms")
    wait_until(lambda: daemon.status()["captures"] == 15, "the lease to run out")
    assert ask(daemon, leased).status == 404
    assert all(ask(daemon, path + "/stop", "POST").status == 200 for path in kept)


def test_scrapes_come_from_the_always_on_samples(start_daemon, build, spawn, folder):
    daemon = start_daemon("--frequency", 499)
    spinner = spawn(build("spinner.c"), 600)
    for _ in range(2):
        answer = ask(daemon, f"/debug/pprof/profile?seconds=0.4&pid={spinner.pid}",
                     headers={"Accept-Encoding": "gzip"})
        assert "Content-Encoding" not in answer.headers and answer.body[:2] == b"\x1f\x8b"
        (folder / "scrape.pprof").write_bytes(answer.body)
        scraped = Folded(emberctl("render", folder / "scrape.pprof").stdout)
        assert 0 < scraped.through("outer", "hot").total < 0.4 * 499 * 1.2
    assert daemon.status()["captures_started"] == 0


def test_metrics_pass_promtool_and_agree_with_status(daemon):
    before = daemon.status()["samples"]
    text = ask(daemon, "/metrics").body.decode()
    run(unpacked("promtool"), "check", "metrics", input=text)
    values = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    assert before <= float(values["ember_samples_total"]) <= daemon.status()["samples"]
    assert {'ember_samples_lost_total{reason="ring_full"}', "ember_cpu_seconds_total",
            'ember_stacks_truncated_total{reason="no_unwind_rules"}',
            "ember_memory_bytes"} <= set(values)


def test_pipelined_requests_are_answered_in_order(daemon):
    with connect(daemon) as client:
        client.sendall(f"GET /debug/pprof/profile?seconds=0.1&pid={os.getpid()} HTTP/1.1\r\n\r\n"
                       "HEAD /healthz HTTP/1.1\r\n\r\n"
                       "GET /absent HTTP/1.1\r\nConnection: close\r\n\r\n".encode())
        answers = read_to_end(client).split(b"HTTP/1.1 ")[1:]
    assert [answer[:3] for answer in answers] == [b"200", b"200", b"404"]
    assert answers[1].endswith(b"\r\n\r\n")


def test_a_client_that_has_only_stopped_sending_gets_its_answer(daemon):
    with connect(daemon) as client:
        client.sendall(f"GET /v1/capture?seconds=0.1&pid={os.getpid()}&format=svg HTTP/1.1\r\n"
                       "\r\n".encode())
        client.shutdown(socket.SHUT_WR)
        assert read_to_end(client).rstrip().endswith(b"</svg>")


def test_a_client_that_never_reads_holds_up_nobody(start_daemon, build, spawn):
    daemon = start_daemon("--frequency", 499)
    with connect(daemon) as deaf:
        deaf.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 1000)
        with Steal() as steal:
            spinner = spawn(build("spinner.c"), 0.5)
            spinner.wait()
        assert_total(daemon.dump("-p", spinner.pid), 0.5, 499, steal.seconds)
        assert daemon.status()["listeners"]["local"]["requests"] < 1000
    wait_until(lambda: daemon.status()["listeners"]["local"]["connections"] == 1, "it to be freed")


def test_queries_leave_no_memory_behind(start_daemon, build, folder):
    name = unique_name()
    with start_daemon("--frequency", 999, folder=folder):
        run(build("spinner.c", name=name), 0.5)
    # New samples would take memory too.
    daemon = start_daemon("--set", "sampling.always_on=false", folder=folder)
    status = Path(f"/proc/{child_named(daemon, 'emberd-server')}/status")

    def memory_after(queries):
        for _ in range(queries):
            assert ask(daemon, f"/v1/profile?format=ember&comm={name}").status == 200
        return int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]) * 1024

    # Each answer is made from 500 rows of 32 bytes, so keeping them would take 1.6 MB.
    before = memory_after(20)
    assert memory_after(100) < before + 2**20


def test_a_stuck_collector_shows_and_times_out(start_daemon):
    daemon = start_daemon()
    collector = child_named(daemon, "emberd-collect")
    os.kill(collector, signal.SIGSTOP)
    try:
        assert "raise --timeout" in daemon.ctl("status", "--timeout", "100ms", status=1).stderr
        assert "the collector is not answering" in daemon.ctl("status").stdout
    finally:
        os.kill(collector, signal.SIGCONT)
    wait_until(lambda: daemon.status()["sampling"], "the collector to answer")


def test_a_scrape_of_no_seconds_takes_thirty_as_in_go(scrape_of_no_seconds):
    head, _, body = read_to_end(scrape_of_no_seconds).partition(b"\r\n\r\n")
    assert head.split()[1] == b"200", body
    assert json.loads(body)["duration_seconds"] == pytest.approx(30, abs=0.5)
