"""--format otlp, from our own captures and from pprof files with labels."""
import json
import os
import subprocess
from collections import Counter
from urllib.request import ProxyHandler, build_opener

import go
from harness import Folded, emberctl
from otlp import read_request
from protobuf import protobuf
from reports import build_go, render, saved
from serving import ask

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
NO_TRACE, NO_SPAN = "0" * 32, "0" * 16


def as_otlp(*arguments):
    return read_request(render(*arguments, "--format", "otlp", text=False))


def labelled_pprof(folder, *samples):
    """Each sample is a number of bytes, and its labels as pairs."""
    strings = ["", "space", "bytes", "work"]

    def index(text):
        strings.append(text)
        return len(strings) - 1

    def label(key, value):
        return 3, protobuf((1, index(key)), (3, value) if isinstance(value, int)
                           else (2, index(value)))

    body = [(2, protobuf((1, 1), (2, weight), *(label(*pair) for pair in labels)))
            for weight, *labels in samples]
    return saved(folder, "labelled.pprof", protobuf(
        (1, protobuf((1, 1), (2, 2))), *body, (4, protobuf((1, 1), (4, protobuf((1, 1))))),
        (5, protobuf((1, 1), (2, 3))), *((6, text.encode()) for text in strings)))


def test_a_capture_keeps_its_stacks_rate_and_files(daemon, build, folder):
    path = folder / "capture.ember"
    program = build("call_tree.c", "-g")
    daemon.ctl("capture", "-F", 499, "--lines", "-o", path, "--", program, 0.5)
    facts = json.loads(render(path, "--format", "json"))
    render(path, "--lines", "-o", folder / "capture.otlp")
    resources = read_request((folder / "capture.otlp").read_bytes())
    samples = [sample for resource in resources for sample in resource.samples]

    assert sum((resource.stacks for resource in as_otlp(path)), Counter()) == Folded(
        render(path, "--by", "none")).stacks
    for resource in resources:
        assert resource.labels["host.name"] == os.uname().nodename
        assert resource.type == ("samples", "count")
        assert resource.period == ("cpu", "nanoseconds", 10**9 // 499)
        assert abs(resource.time / 1e9 - facts["coverage"][0]["start"]) < 0.01
        assert abs(resource.duration / 1e9 - facts["duration_seconds"]) < 0.01
    assert not any("process.pid" in sample.attributes for sample in samples)
    assert "call_tree" in {s.attributes.get("process.executable.name") for s in samples}

    main = next(location for sample in samples for location in sample.locations
                if location.lines[-1][0] == "main" and location.mapping.path == str(program))
    assert main.lines[-1][1].endswith("call_tree.c") and main.lines[-1][2] > 0
    assert main.attributes == {"profile.frame.type": "native"}
    assert main.mapping.attributes["process.executable.build_id.gnu"] in subprocess.run(
        ["readelf", "-n", program], capture_output=True, text=True).stdout.split()

    for sample in as_otlp(path, "--by", "pid")[0].samples:
        assert sample.stack[0].endswith(f"-{sample.attributes['process.pid']}")


def test_waiting_time_has_no_period_and_tells_its_state(daemon, folder):
    daemon.ctl("capture", "--type", "offcpu", "-o", folder / "waits.otlp", "--", "sleep", 0.3)
    [resource] = [each for each in read_request((folder / "waits.otlp").read_bytes())
                  if each.stacks.most_common(1)[0][1] > 0.25e9]
    longest = max(resource.samples, key=lambda sample: sample.value)
    assert (resource.type, resource.period) == (("off_cpu", "nanoseconds"), ("", "", 0))
    assert longest.attributes["ember.state"] == "sleeping"
    assert longest.locations[0].attributes == {"profile.frame.type": "kernel"}


def test_goroutines_are_counted_and_their_frames_are_gos(daemon, spawn, build, folder):
    process = spawn(go.built(build.folder, go.OWN, "plain"), "park", 100, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE)
    process.stdout.readline()
    daemon.ctl("capture", "--type", "goroutine", "-p", process.pid, "--seconds", 2, "--focus",
               "main.onChannel", "-o", folder / "parked.otlp")
    [resource] = read_request((folder / "parked.otlp").read_bytes())
    assert resource.type == ("goroutine", "count") and resource.stacks.total() == 60
    assert resource.samples[0].locations[-1].attributes == {"profile.frame.type": "go"}


def test_an_empty_answer_is_a_valid_request(daemon):
    answer = ask(daemon, "/v1/profile?last=1s&comm=^no-such-name$&format=otlp")
    assert answer.headers["Content-Type"] == "application/x-protobuf"
    assert read_request(answer.body) == []


def test_ids_become_links_and_other_labels_attributes(folder):
    odd = 'a=b&c %41 "<é>'
    [resource] = as_otlp(labelled_pprof(
        folder,
        (1, ("trace_id", TRACE), ("span_id", SPAN), (odd, odd)),
        (2, ("trace_id", TRACE), ("span_id", SPAN), (odd, odd)),
        (4, ("trace_id", TRACE)),
        (8, ("span_id", SPAN), ("trace_id", "request 7")),
        (16, ("trace_id", TRACE[1:]), ("span_id", "z" * 16)),
        (32, ("trace_id", NO_TRACE), ("bytes", 512)),
        (64, ("thread", "ours"), ("thread.name", "theirs"), ("pid", "text"), ("bell", "\a"))))
    assert resource.type == ("space", "bytes")
    assert {s.value: (s.trace_id, s.span_id, s.attributes) for s in resource.samples} == {
        3: (TRACE, SPAN, {odd: odd}),
        4: (TRACE, NO_SPAN, {}),
        8: (NO_TRACE, SPAN, {"trace_id": "request 7"}),
        16: (NO_TRACE, NO_SPAN, {"trace_id": TRACE[1:], "span_id": "z" * 16}),
        32: (NO_TRACE, NO_SPAN, {}),
        64: (NO_TRACE, NO_SPAN, {"thread.name": "ours", "pid": "text", "bell": "?"})}


def test_each_service_and_container_is_a_resource(folder):
    first, second = "a" * 64, "b" * 64
    resources = as_otlp(labelled_pprof(
        folder,
        (1, ("service", "cart"), ("container", first), ("pod", "uid"), ("unit", "x.service")),
        (2, ("service", "cart"), ("container", second)),
        (4, ("container", second)),
        (8, ("unit", "api.service"), ("comm", "java")),
        (16, ("unit", "api.service"), ("comm", "sh"))))
    assert {resource.stacks["work",]: resource.labels for resource in resources} == {
        1: {"service.name": "cart", "container.id": first, "k8s.pod.uid": "uid"},
        2: {"service.name": "cart", "container.id": second},
        4: {"service.name": "unknown", "container.id": second},
        24: {"service.name": "api"}}


def test_labels_that_do_not_fit_are_noted(folder):
    path = labelled_pprof(folder, (1, ("a", "x" * 3000), ("b", "x" * 3000), ("c", "x")))
    assert set(as_otlp(path)[0].samples[0].attributes) == {"a", "c"}
    assert "labels past 4 KB" in emberctl("render", path).stderr


def test_labels_outlast_the_summing_of_a_change(folder):
    path = labelled_pprof(folder, (5, ("tenant", "a")), (2**64 - 1, ("tenant", "a")),
                          (2**64 - 2, ("tenant", "b")))
    assert [(s.value, s.attributes) for s in as_otlp(path)[0].samples] == [(4, {"tenant": "a"})]


def test_gos_own_labels_and_counts_are_kept(scratch, spawn):
    program = build_go(scratch, "serve_profiles")
    root = "http://" + spawn(program, stdout=subprocess.PIPE, text=True).stdout.readline().strip()
    build_opener(ProxyHandler({})).open(root + "/tenants").read()
    tenants = Counter()
    for sample in as_otlp(root + "/debug/pprof/goroutine")[0].samples:
        tenants[sample.attributes.get("tenant")] += sample.value
    assert (tenants["a&b"], tenants["c"]) == (2, 1)

    [heap] = as_otlp(root + "/debug/pprof/heap", "--value", "count", "--focus", "main.shrink")
    assert heap.type == ("inuse_objects", "count") and 30 <= heap.stacks.total() < 40
