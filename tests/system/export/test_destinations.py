"""OTLP, several destinations at once, waiting time and memory growth, and proxies."""
import base64
import email.utils
import gzip
import itertools
import os
import subprocess
import sys
import time
from collections import Counter

import pytest

from backend import Proxy, server_tls
from harness import EMBERD, WORKLOADS, Folded, unique_name, wait_until
from otlp import Collector
from protobuf import fields
from pushing import assert_all_arrives, push_settings, push_status, restart, trouble
from pyroscope import Receiver
from reports import render
from serving import Authority, ask, reload, run, secret

GROWING = """
import time
kept = []
while True:
    kept = kept if len(kept) == 64 else [*kept, b"x" * (4 << 20)]
    time.sleep(0.4)
"""


def otlp_settings(section="push", **settings):
    return push_settings(section, protocol="otlp", **settings)


@pytest.fixture
def sampled(start_daemon, spin):
    """Gives the name of a process in the history, and a way to start a daemon that pushes that."""
    daemon = start_daemon()
    return spin(0.3), lambda *words, **options: restart(start_daemon, daemon, *words, **options)


def test_otlp_arrives_once_through_the_faults_that_it_retries(sampled, folder):
    name, start = sampled
    headers = secret(folder / "headers", "# for the vendor\nApi-Key: hunter 2\n")
    with Collector(demands={"Api-Key": "hunter 2", "X-Scope-OrgID": "team"}) as collector:
        faults, ids = iter([429, 502, 503, 504, "drop", 401, 404]), set()

        def fault(profile):
            if profile.has_process(name) and profile.kind == "cpu":
                ids.add(profile.id)
                return next(faults, None)

        collector.fault = fault
        daemon = start(*otlp_settings(url=collector.url, tenant="team", headers_file=headers,
                                      label="deployment.environment.name=test"))
        assert_all_arrives(collector, daemon, name)
        ours = [p for p in collector.accepted if p.has_process(name) and p.kind == "cpu"]
        assert collector.answers[404] == 1 and ids == {profile.id for profile in ours}
        for profile in ours:
            assert profile.period == ("cpu", "nanoseconds", pytest.approx(10**9 / 49))
            assert profile.labels["host.name"] == os.uname().nodename
            assert profile.labels["deployment.environment.name"] == "test"
            assert not any(sample.attributes for sample in profile.samples)
        assert push_status(daemon)["samples_rejected"] == 0 and "hunter" not in daemon.log


@pytest.mark.parametrize("answer, status", [(400, 400), (500, 500), ("partial", 200)])
def test_what_otlp_rejects_is_not_sent_again(sampled, spawn, build, answer, status):
    name, start = sampled
    with Collector() as collector:
        seen = []
        collector.fault = lambda p: p.has_process(name) and (seen.append(p.id) or answer)
        daemon = start(*otlp_settings(url=collector.url, types="cpu", label="service_name=all"))
        stored = daemon.dump("--comm", name).total
        wait_until(lambda: push_status(daemon)["samples_rejected"] >= stored > 0, "the rejection")
        assert f"was rejected: HTTP {status}: as ?[1masked;" in daemon.log
        taken = len(collector.accepted)
        spawn(build("spinner.c"), 600)
        wait_until(lambda: len(collector.accepted) > taken, "a later profile")
        assert len(seen) == len(set(seen))
        assert {(p.kind, p.labels["service.name"]) for p in collector.accepted} == {("cpu", "all")}


def test_retry_after_may_be_a_date(sampled):
    with Collector() as collector:
        faults, asked = itertools.count(), []

        def fault(profile):
            if next(faults) == 0:
                asked.append(int(time.time()) + 3)
                collector.retry_after = email.utils.formatdate(asked[0], usegmt=True)
                return 503

        collector.fault = fault
        sampled[1](*otlp_settings(url=collector.url))
        wait_until(lambda: len(collector.requests) > 1, "the second try")
        assert collector.requests[1][0] >= asked[0]


def test_each_destination_keeps_its_place_by_name(start_daemon, spin, folder):
    config = folder / "emberd.conf"
    with Receiver() as pyroscope, Collector() as first, Collector() as second:
        def configure(*names):
            urls = {"first": first.url, "second": second.url}
            config.write_text(f"[push]\nurl = {pyroscope.url}\ninterval = 1s\n" + "".join(
                f"[push {name}]\nprotocol = otlp\nurl = {urls[name.lower()]}\ninterval = 1s\n"
                f"label = env={name}\n" for name in names))

        second.stop()
        configure("first", "second")
        daemon = start_daemon()
        early = spin(0.3)
        daemon = restart(start_daemon, daemon, config=config)
        for receiver in pyroscope, first:
            assert_all_arrives(receiver, daemon, early)
        wait_until(lambda: "[push second]" in trouble(daemon, "second"), "the outage to show")
        assert f"Push       second to {second.url}, " in daemon.ctl("status").stdout
        metrics = ask(daemon, "/metrics").body.decode()
        assert metrics.count("# TYPE ember_push_working ") == 1
        for line in ' 1', '{destination="first"} 1', '{destination="second"} 0':
            assert f"\nember_push_working{line}\n" in metrics

        sent = push_status(daemon, "first")["samples_sent"]
        configure("first")
        assert "reloaded" in reload(daemon)
        assert list(daemon.status()["destinations"]) == ["first"]
        assert push_status(daemon, "first")["samples_sent"] >= sent > 0

        late = spin(0.3)
        second.start()
        configure("SECOND", "first")
        daemon = restart(start_daemon, daemon, config=config)
        for receiver, name in itertools.product([pyroscope, first, second], [late, early]):
            assert_all_arrives(receiver, daemon, name)
        assert {profile.labels["env"] for profile in second.accepted} == {"SECOND"}
        assert {profile.kind for profile in pyroscope.accepted} == {"cpu"}


def test_named_sections_are_printed_and_counted(folder):
    config = folder / "emberd.conf"
    config.write_text("[push a]\nlabel = x=1\n[push]\nlabel = x=2\n[Push  A]\nlabel = y=3\n")
    printed = run(EMBERD, "--config", config, "--set", "push a.timeout=3s", "--print-config")
    unnamed, named = printed.partition("[push]\n")[2].split("[push a]\n")
    assert "\nlabel = x=2\ntenant" in unnamed and "timeout = 10s" in unnamed
    assert "\nlabel = x=1\nlabel = y=3\ntenant" in named and "timeout = 3s" in named

    config.write_text("".join(f"[push n{number}]\nurl =\n" for number in range(8)))
    result = subprocess.run([EMBERD, "--config", config, "--check-config"], capture_output=True)
    assert result.returncode and b":16: [push n7] is one too many" in result.stderr


@pytest.mark.parametrize("backend, settings", [
    (Collector, {"protocol": "otlp"}), (Receiver, {"types": "offcpu, rss"})])
def test_waiting_time_and_memory_growth_go_too(start_daemon, spawn, folder, backend, settings):
    daemon = start_daemon()
    program = folder / unique_name()
    program.symlink_to(sys.executable)
    process = spawn(program, "-c", GROWING)

    def stored(*words):
        return daemon.dump("--comm", program.name, "--type", *words)

    wait_until(lambda: stored("rss").total > 0 and stored("offcpu").total > 1e6, "the recorder")
    assert daemon.stop() == 0
    process.kill()
    process.wait()
    with backend() as receiver:
        daemon = start_daemon(*push_settings(url=receiver.url, interval="10m", **settings),
                              folder=daemon.folder)
        waits, growth = stored("offcpu"), stored("rss")
        wait_until(lambda: receiver.folded(program.name, "off_cpu").total / 1000 >= waits.total - 1
                   and receiver.folded(program.name, "resident_growth").total >= growth.total,
                   "both types")
        pushed = receiver.folded(program.name, "off_cpu").stacks
        assert {stack: time / 1000 for stack, time in pushed.items()} == pytest.approx(
            waits.stacks, abs=1)
        assert receiver.folded(program.name, "resident_growth").stacks == growth.stacks
        assert receiver.invalid == []
        if backend is Collector:
            states = {sample.attributes.get("ember.state") for profile in receiver.accepted
                      for sample in profile.samples if profile.kind == "off_cpu"}
            assert "sleeping" in states and "idle" not in states


def test_a_programs_service_and_trace_ids_are_pushed(start_daemon, spawn, build):
    daemon = start_daemon()
    program = build("traced/server.c", WORKLOADS / "traced/sdk.c", "-rdynamic", name=unique_name())
    process = spawn(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    def by_trace():
        totals = Counter()
        for stack, count in daemon.dump("--comm", program.name, "--service", "checkout <eu>",
                                        "--by", "label:trace_id").stacks.items():
            totals[stack[0].replace("[no trace_id]", "0" * 32)] += count
        return totals

    def serve_requests():
        print(file=process.stdin)
        process.stdout.readline()
        return len(by_trace()) > 5

    def pushed():
        totals = Counter()
        for profile in list(collector.accepted):
            for sample in profile.samples:
                if (sample.stack[0], profile.labels["service.name"]) == (program.name,
                                                                         "checkout <eu>"):
                    totals[sample.trace_id] += sample.value
        return totals

    wait_until(serve_requests, "samples of several requests")
    process.communicate()
    with Collector() as collector:
        daemon = restart(start_daemon, daemon, *otlp_settings(url=collector.url, types="cpu"))
        stored = by_trace()
        wait_until(lambda: pushed().total() >= stored.total(), "the push")
        assert pushed() == stored


def test_plain_requests_go_through_the_environments_proxy(sampled):
    name, start = sampled
    with Collector() as far, Collector() as near, Proxy(far) as proxy:
        # As Tinyproxy does after each answer, without saying so.
        far.hangs_up = True
        daemon = start(*otlp_settings(url="http://backend.invalid:4318", timeout="1m"),
                       *otlp_settings("push near", url=near.url),
                       env={"http_proxy": f"http://me:hunter%402@{proxy.address}"})
        for receiver in far, near:
            assert_all_arrives(receiver, daemon, name)
        wait_until(lambda: len(far.accepted) > 3, "several requests")
        assert push_status(daemon)["requests_failed"] == 0
        for head in proxy.heads:
            assert head.startswith("POST http://backend.invalid:4318/v1development/profiles ")
            assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:hunter@2').decode()}" in head


def test_tls_is_tunnelled_and_verified_against_the_backends_name(sampled, folder):
    name, start = sampled
    authority = Authority(folder)
    certificate, key = authority.issue("client")
    tls = server_tls(*authority.issue("backend.invalid"), authority.certificate)
    names = set()
    tls.sni_callback = lambda _, server_name, __: names.add(server_name)
    settings = {"ca_file": authority.certificate, "cert_file": certificate, "key_file": key,
                "token_file": secret(folder / "token", "t0ken")}
    with Collector(tls, {"Authorization": "Bearer t0ken"}) as collector, Proxy(collector) as proxy:
        proxy.refusal = b"HTTP/1.1 407 Who are you\r\n\r\n"
        daemon = start(*otlp_settings(url="https://backend.invalid", **settings),
                       *otlp_settings("push other", url="https://other.invalid", **settings),
                       env={"HTTPS_PROXY": f"me:hunter2@{proxy.address}"})
        wait_until(lambda: f"through the proxy {proxy.address}, CONNECT was refused (HTTP/1.1 407"
                   in trouble(daemon), "the refusal")
        proxy.refusal = None
        assert_all_arrives(collector, daemon, name)
        wait_until(lambda: "mismatch" in trouble(daemon, "other"), "the wrong name to show")
        assert names == {"backend.invalid", "other.invalid"}
        assert {head.split(" HTTP/")[0] for head in proxy.heads} == {
            "CONNECT backend.invalid:443", "CONNECT other.invalid:443"}
        assert all("Proxy-Authorization" in head and "t0ken" not in head for head in proxy.heads)
        assert not any(headers["Proxy-Authorization"] for _, headers in collector.requests)
        assert "hunter2" not in daemon.log


def test_a_proxy_that_hangs_does_not_delay_stopping(sampled):
    with Collector() as collector, Proxy(collector) as proxy:
        proxy.refusal = b""
        daemon = sampled[1](*otlp_settings(url="https://backend.invalid", proxy=proxy.address,
                                           timeout="5m"))
        wait_until(lambda: proxy.heads, "CONNECT")
        assert daemon.stop() == 0 and "no answer came to CONNECT" in daemon.log


def test_a_scrape_for_pyroscope_has_frames_in_place_of_labels(daemon, spawn, build, folder):
    program = folder / unique_name()
    program.symlink_to(build("spinner.c"))
    spawn(program, 600)
    query = f"seconds=1&comm={program.name}&fit-pyroscope=true"
    body = ask(daemon, f"/debug/pprof/profile?{query}").body
    stacks = Folded(render("-", input=body, text=False).decode()).stacks
    assert stacks and {stack[0] for stack in stacks} == {program.name}

    pprof = fields(gzip.decompress(body))
    assert {pprof[6][label[1][0]] for sample in map(fields, pprof[2])
            for label in map(fields, sample[3])} == {b"host"}


@pytest.mark.parametrize("protocol, fault", [("pyroscope", "rate"), ("otlp", "rate"),
                                             ("otlp", "starting")])
def test_pyroscopes_passing_refusals_lose_nothing(start_daemon, spin, protocol, fault):
    with (Collector if protocol == "otlp" else Receiver)() as receiver:
        faults = iter([fault] * 4)
        receiver.fault = lambda profile: next(faults, None)
        daemon = start_daemon()
        name = spin(0.5)
        daemon = restart(start_daemon, daemon, *push_settings(url=receiver.url, protocol=protocol,
                                                              types="cpu"))
        assert_all_arrives(receiver, daemon, name)
        assert receiver.answers[fault] > 0 and push_status(daemon)["samples_rejected"] == 0
