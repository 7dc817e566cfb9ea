"""The labels and trace ids that programs give their samples: Go's, and OpenTelemetry's."""
import gzip
import json
import platform
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import go
from captures import Capture
from expect import SIGMAS, assert_share, complete_share
from harness import Folded, emberctl, wait_until
from native import tool

SLOW = f"{0xabc0000 + 500:032x}"
ODD_KEY, ODD_VALUE = '<b>&"key', "</text><script>;?[2J?'\"?%41"
DIALECTS = {"x86_64": ("gnu2", "gnu"), "aarch64": ("desc", "trad")}[platform.machine()]
EXECUTABLES = {"executable": ["-rdynamic"],
               "executable that does not export it": ["-Wl,--export-dynamic-symbol=sdk_*"]}
LIBRARIES = {
    "descriptor": [f"-mtls-dialect={DIALECTS[0]}"],
    "dynamic descriptor": [f"-mtls-dialect={DIALECTS[0]}", "-DBALLAST=100000"],
    "general dynamic": [f"-mtls-dialect={DIALECTS[1]}"],
    "initial exec": ["-ftls-model=initial-exec"],
}


def start_known(daemon, spawn, *command, **options):
    """Until the daemon has sampled a program, it does not know where its labels are."""
    process = spawn(*command, **options)
    wait_until(lambda: daemon.dump("-p", process.pid).total, "the first sample")
    return process


def with_labels_read(stacks, key):
    """The manual says which few samples have unknown labels."""
    assert stacks.share(f"[unknown {key}]") < 0.05, stacks
    return stacks.where(lambda stack: f"[unknown {key}]" not in stack)


def requests(daemon, spawn, build, mode, release=go.OWN, cgo=False):
    return start_known(daemon, spawn, go.built(build.folder, release, "requests", cgo=cgo), mode,
                       1000).pid


def saved_capture(daemon, folder, pid, seconds, *options):
    daemon.ctl("capture", "-p", pid, "-F", 999, "--seconds", seconds, "-o", folder / "saved.ember",
               *options)
    return lambda *arguments: emberctl("render", folder / "saved.ember", *arguments).stdout


@pytest.mark.parametrize("release, cgo", [*((each, False) for each in go.releases()),
                                          (go.OWN, True)])
def test_two_tenants(daemon, spawn, build, folder, release, cgo):
    pid = requests(daemon, spawn, build, "tenants", release, cgo)
    render = saved_capture(daemon, folder, pid, 2)
    stacks = Folded(render("--by", "label:tenant"))
    at_work = with_labels_read(stacks, "tenant").through("runtime/pprof.Do", "main.labelled.func1")
    assert at_work.share("[no tenant]") == 0, at_work.through("[no tenant]")
    assert stacks.through("runtime.sysmon").where(lambda stack: stack[0] in "ab").total == 0
    # That C code uses the frame pointer for its own ends.
    assert not cgo or at_work.share("runtime.cgocall", "runtime.asmcgocall") > 0.9
    assert complete_share(stacks) > 0.98, stacks
    assert_share(stacks.where(lambda stack: stack[0] in "ab"), ["a"], 0.7)
    assert Folded(render("--label", "tenant=b")).total == stacks.through("b").total


def test_labels_on_a_migrating_page_are_unknown_and_not_absent(daemon, spawn, build, folder):
    pid = requests(daemon, spawn, build, "migrating")

    def has_unknown_labels():
        stacks = Folded(saved_capture(daemon, folder, pid, 1)("--by", "label:tenant"))
        # The stack may be on that page too, so only the leaf is sure.
        at_work = stacks.where(lambda stack: stack[-1] in ("main.init.func1", "main.glob..func1"))
        assert at_work.share("[no tenant]") == 0, at_work.through("[no tenant]")
        return at_work.through("[unknown tenant]").total > 5 and at_work.share("a") > 0

    wait_until(has_unknown_labels, "samples with unknown labels")


def test_the_first_samples_of_a_new_executable_never_seem_unlabelled(daemon, build, folder):
    program = shutil.copy(go.built(build.folder, go.OWN, "requests"), folder)
    stacks = daemon.capture("-F", 999, "--by", "label:tenant", "--", program, "tenants", 1)
    at_work = stacks.through("runtime/pprof.Do", "main.labelled.func1")
    assert at_work.share("[no tenant]") == 0 < at_work.share("a"), at_work


def test_a_capture_selects_by_label_and_pprof_carries_them(daemon, spawn, build, folder):
    pid = requests(daemon, spawn, build, "tenants")
    render = saved_capture(daemon, folder, pid, 1, "--label", "tenant=a")
    assert {stack[0] for stack in Folded(render("--by", "label:tenant")).stacks} == {"a"}
    render("-o", folder / "saved.pprof")
    tags = tool("go", "tool", "pprof", "-tags", folder / "saved.pprof")
    assert "tenant: " in tags and tags.count(": secret") > 20, tags


def test_the_history_keeps_only_the_listed_keys(daemon, start_daemon, spawn, build, folder):
    (folder / "emberd.conf").write_text("[sampling]\nhistory_labels = other, tenant ,\n")
    listing = start_daemon(config=folder / "emberd.conf")
    pid = requests(listing, spawn, build, "tenants")
    listing.capture("-p", pid, "--seconds", 1)
    wait_until(lambda: listing.dump("-p", pid, "--label", "tenant=b").total > 5, "labelled samples")
    assert {"a", "b"} <= listing.dump("-p", pid, "--by", "label:tenant").frames

    def by_unlisted(each, key, *when):
        result = each.ctl("dump", "-p", pid, "--by", f"label:{key}", *when)
        assert "history_labels" in result.stderr
        return Folded(result.stdout)

    assert by_unlisted(daemon, "tenant").share("[no tenant]") == 1
    # Labels are unknown in an executable's first samples, which here are a large part.
    stacks = by_unlisted(listing, "user")
    assert {stack[0] for stack in stacks.stacks} <= {"[unknown user]", "[no user]"}
    wait_until(lambda: by_unlisted(listing, "user", "--last", "2s").share("[no user]") > 0.95,
               "samples whose labels were read")
    assert "history_labels" in daemon.ctl("dump", "-p", pid, "--label", "tenant=a").stderr
    listing.ctl("dump", "-p", pid, "-o", folder / "all.ember")
    emberctl("render", folder / "all.ember", "-o", folder / "all.pprof")
    everything = gzip.decompress((folder / "all.pprof").read_bytes())
    assert b"tenant" in everything and b"secret" not in everything


@pytest.mark.parametrize("release", go.releases())
def test_many_and_odd_labels_stay_text(daemon, spawn, build, folder, release):
    pid = requests(daemon, spawn, build, "odd", release)
    render = saved_capture(daemon, folder, pid, 0.5)
    by = ("--by", f"label:{ODD_KEY}")

    assert Folded(render(*by)).share(ODD_VALUE.replace(";", ":")) > 0.9
    assert ODD_VALUE in render(*by, "--format", "groups")
    assert ODD_VALUE in "".join(ElementTree.fromstring(render(*by, "--format", "svg")).itertext())
    events = json.loads(render("--format", "trace"))["traceEvents"]
    whole = {ODD_KEY: ODD_VALUE, "long": "x" * 255, **{f"key{i}": f"value{i}" for i in range(15)}}
    assert whole in [event.get("args") for event in events]
    assert "some labels were cut" in emberctl("render", folder / "saved.ember").stderr
    waiting = daemon.capture("--type", "goroutine", "-p", pid, "--seconds", 0.5, *by,
                             "--label", "key14=value14", "--value", "time")
    assert waiting.share(ODD_VALUE.replace(";", ":")) == 1


def test_a_slow_go_request_is_found_by_its_trace_id(daemon, spawn, build):
    pid = requests(daemon, spawn, build, "traces")
    waits = Capture(daemon, type="goroutine", pid=pid, trace=SLOW.upper())
    wait_until(lambda: daemon.dump("-p", pid, "--trace", SLOW).total > 25, "a slow request or two")
    assert daemon.dump("-p", pid, "--trace", SLOW).share("main.slowWork") > 0.8
    by_trace = daemon.dump("-p", pid, "--by", "label:trace_id", "--focus", "main.traces.func")
    assert by_trace.through("main.slowWork").share(SLOW) > 0.5 < len(by_trace.stacks) / 4
    assert waits.folded(value="time").through("main.slowWait").share("[sleep]") > 0.8


def traced_server(daemon, spawn, build, model="executable"):
    if model in EXECUTABLES:
        command = [build("traced/server.c", go.WORKLOADS / "traced/sdk.c", *EXECUTABLES[model],
                         name=f"server-{len(model)}")]
    else:
        command = [build("traced/server.c"),
                   build("traced/sdk.c", "-shared", "-fPIC", *LIBRARIES[model], name="libsdk.so")]
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    wait_until(lambda: daemon.dump("-p", process.pid, "--service", "checkout <eu>").total,
               "the name of the service")
    return process


def ask(process, line=""):
    print(line, file=process.stdin)
    return process.stdout.readline()


@pytest.mark.parametrize("model", [*EXECUTABLES, *LIBRARIES])
def test_thread_contexts_in_each_model_of_thread_local_storage(daemon, spawn, build, model):
    process = traced_server(daemon, spawn, build, model)
    capture = Capture(daemon, pid=process.pid, frequency=999)
    ask(process)
    stacks = with_labels_read(capture.folded(by="service,label:route,label:tenant,label:trace_id"),
                              "tenant")

    assert stacks.through("slow_work").share("checkout <eu>", "/cart", "a", SLOW) == 1, stacks
    assert_share(stacks.through("usual_work"), ["/cart", "b"], 0.3)
    assert stacks.through("between_requests").share("[no route]", "[no tenant]",
                                                    "[no trace_id]") == 1


def test_the_history_has_the_time_and_the_wait_of_one_request(start_daemon, spawn, build, folder):
    daemon = start_daemon("--frequency", 499, folder=folder)
    process = traced_server(daemon, spawn, build)
    cpu, waited = map(float, ask(process).split())

    def check(daemon):
        stacks = daemon.dump("--trace", f"00-{SLOW}-{1:016x}-01", "-p", process.pid)
        assert stacks.share("slow_work") > 0.95
        assert abs(stacks.total - 499 * cpu) < SIGMAS * (499 * cpu) ** 0.5, stacks
        # The sleep is kept exactly. A short wait for a CPU after it counts 50 ms or nothing.
        waits = daemon.dump("--trace", SLOW.lstrip("0"), "-p", process.pid, "--type", "offcpu",
                            "--state", "sleeping")
        assert 0.99 * 0.6e6 < waits.through("slow_wait").total < 1.01 * waited * 1e6

    check(daemon)
    stalls = json.loads(daemon.ctl("stalls", "-p", process.pid, "--json").stdout)["stalls"]
    assert [stall["trace_id"] for stall in stalls if "slow_wait" in stall["stack"]] == [SLOW]
    daemon.stop()
    daemon = start_daemon(folder=folder)
    check(daemon)
    one = ("dump", "--trace", SLOW, "-p", process.pid)
    events = json.loads(daemon.ctl(*one, "--format", "trace").stdout)["traceEvents"]
    assert {(event["args"]["trace_id"], event["args"]["span_id"]) for event in events
            if event.get("cat") == "state"} == {(SLOW, f"{1:016x}")}
    for name in "pprof", "otlp":
        written = daemon.ctl(*one, "--format", name, text=False).stdout
        assert (SLOW.encode() in gzip.decompress(written) if name == "pprof"
                else bytes.fromhex(SLOW) in written)


def test_a_request_that_is_still_stuck_has_its_id(daemon, spawn, build):
    process = traced_server(daemon, spawn, build, "general dynamic")
    ask(process, "stuck")
    stacks = daemon.capture("--type", "wall", "-p", process.pid, "--seconds", 0.3, "--trace",
                            f"{0xabc0000 + 1000:x}")
    assert stacks.share("serve", "pause") + stacks.share("serve", "__libc_pause") > 0.9, stacks


@pytest.mark.parametrize("option, value, remedy", [
    ("--trace", "xyz", "hex digits"), ("--trace", "0", "not all 0"),
    ("--trace", "1" * 33, "32 hex digits"), ("--label", "tenant", "tenant=a"),
    ("--by", "label:", "label:tenant")])
def test_a_misspelt_label_is_refused(option, value, remedy):
    assert remedy in emberctl("render", "/dev/null", option, value, status=2).stderr
