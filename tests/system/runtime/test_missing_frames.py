"""Samples that lack their runtime's own frames are counted, and doctor's advice fits."""
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, Folded, emberctl, unique_name, wait_until
from runtimes import SYSTEM_PYTHON, findings, missing_share, warmed_up

LUA = "local function f(n) for i = 1, 1e5 do n = (n + i) % 7 end return n end while f(1) do end"
TCL = "proc f {n} { expr {$n % 7} }; while 1 { f [incr i] }"
ERLANG = "F = fun L(N) -> lists:sum(N), L(N) end, F(lists:seq(1, 100000))."
# The command, the language, and what doctor must name.
RUNTIMES = {
    "lua": (["lua5.4", "-e", LUA], "Lua", "debug.sethook"),
    "luajit": (["luajit", "-e", LUA], "LuaJIT", "luajit -jp"),
    "luajit-interpreted": (["luajit", "-joff", "-e", LUA], "LuaJIT", "luajit -jp"),
    "tcl": (["sh", "-c", f"exec tclsh <<'end'\n{TCL}\nend"], "Tcl", "Tcllib"),
}
ADVICE_OF_OTHERS = {"Java": "java|JVM|-XX:", "JavaScript": "[Nn]ode", "Python": "[Pp]ython",
                    "Erlang": "JPperf", ".NET": "DOTNET"}


def share_in(line):
    found = re.search(r"([\d.]+)% lack their runtime's frames", line)
    return float(found[1]) / 100 if found else 0


def assert_advice_fits(text, language):
    for other, words in ADVICE_OF_OTHERS.items():
        assert other == language or not re.search(words, text), text


@pytest.fixture
def busy(spawn, folder):
    with warmed_up(spawn) as start:
        yield lambda *command: start(*command, cwd=folder, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_runtime_whose_frames_cannot_be_read(daemon, busy, folder, runtime):
    command, language, fix = RUNTIMES[runtime]
    pid = busy(*command)
    saved = folder / "saved.ember"
    line = daemon.ctl("capture", "--pid", pid, "-F", 999, "0.6", "-o", saved).stderr
    assert share_in(line) > 0.85, line
    quality = json.loads(emberctl("render", saved, "--format", "json").stdout)["quality"]
    assert quality["samples_missing_frames"] / quality["samples"] == pytest.approx(share_in(line),
                                                                                   abs=0.002)
    emberctl("render", saved, "-o", folder / "saved.pprof")
    assert share_in(emberctl("render", folder / "saved.pprof").stderr) == share_in(line)

    # The history has its start too.
    assert share_in(daemon.ctl("dump", "--pid", pid).stderr) > 0.4
    assert share_in(daemon.ctl("doctor", "--pid", pid).stdout) > 0.4
    own = findings(daemon, pid).values()
    assert max(each["share"] for each in own
               if each["runtime"] == language and fix in each["fix"]) > 0.4, own
    assert_advice_fits(" ".join(each["why"] + each["fix"] for each in own), language)


def test_an_unknown_erlang_is_whole_by_its_map(daemon, busy, folder):
    """A stand-in for a future release: a copy whose banner says 99."""
    emulator, = Path("/usr/lib/erlang").glob("erts-*/bin/beam.smp")
    future = folder / "beam.smp"
    future.write_bytes(re.sub(rb"\d\d(%s \[erts-)", rb"99\1", emulator.read_bytes()))
    future.chmod(0o755)
    command = ["env", f"BINDIR={emulator.parent}", future, "-S", "1", "-sbwt", "none"]
    script = ["--", "-root", "/usr/lib/erlang", "-bindir", emulator.parent, "-noshell", "-eval",
              ERLANG]
    unread = busy(*command, *script)
    assert missing_share(daemon, unread) > 0.85
    assert "+JPperf true" in findings(daemon, unread)["jit_no_map"]["fix"]
    pid = busy(*command, "-JPperf", "true", *script)
    summing = wait_until(lambda: daemon.dump("--pid", pid).where(
        lambda stack: stack[-1].endswith("lists:sum/2")).stacks, "the loop")
    assert any("[truncated]" not in stack for stack in summing), summing
    assert missing_share(daemon, pid) < 0.1


@pytest.mark.parametrize("flags", [["-llua5.4"], ["-l:liblua5.4.a", "-lm"],
                                   ["-l:liblua5.4.a", "-lm", "-s", "-Wl,-E"]],
                         ids=["shared", "static", "static-stripped"])
def test_only_the_samples_in_an_embedded_runtime_count(each_sampler, build, flags):
    result = each_sampler.ctl("capture", "-F", 999, "--", build("embedded_lua.c", *flags), 0.2)
    profile = Folded(result.stdout)
    assert 0.35 < share_in(result.stderr) < 0.65, profile
    assert profile.share("[Lua frames missing]") == pytest.approx(share_in(result.stderr), abs=0.01)
    assert not profile.through("in_c").through("[Lua frames missing]").total
    assert share_in(emberctl("render", "-", input=result.stdout).stderr) == share_in(result.stderr)


def test_python_on_the_perf_sampler(daemon, perf_daemon, busy):
    pid = busy(SYSTEM_PYTHON, WORKLOADS / "split.py", "split", 1000)
    assert missing_share(perf_daemon, pid, "runtime_needs_bpf") > 0.97
    wait_until(lambda: missing_share(daemon, pid) < 0.03, "the bpf sampler to read it")


def test_a_new_python_has_its_frames_almost_at_once(daemon, folder):
    new = shutil.copy(SYSTEM_PYTHON, folder / "python3")
    result = daemon.ctl("capture", "-F", 999, "--", "env", "PYTHONHOME=/usr", new, "-S", "-c",
                        "import time\nwhile time.process_time() < 1.5: sum(range(9999))")
    profile = Folded(result.stdout)
    assert profile.share("<module> (<string>)") > 0.9, profile
    unread = profile.through("_PyEval_EvalFrameDefault")
    assert unread.through("[Python frames missing]").total == unread.total, unread


def test_plain_c_lacks_nothing(daemon, build):
    name = unique_name()
    assert "lack" not in daemon.ctl("capture", "--", build("spinner.c", name=name), 0.2).stderr
    assert "missing" not in daemon.ctl("doctor", "--comm", name).stdout


def test_a_code_generator_in_c_is_told_of_no_other_runtime(daemon, busy, build):
    own = findings(daemon, busy(build("fake_jit.c"), "run", 0, 1000))
    assert own["jit_no_map"]["runtime"] == "" and "perf map" in own["jit_no_map"]["fix"]
    assert_advice_fits(" ".join(each["why"] + each["fix"] for each in own.values()), None)
