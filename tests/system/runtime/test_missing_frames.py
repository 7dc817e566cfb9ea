"""Samples that lack their runtime's own frames are counted, and doctor's advice fits."""
import json
import re
import shutil
import subprocess

import pytest

from harness import WORKLOADS, Folded, emberctl, unique_name, wait_until
from runtimes import SYSTEM_PYTHON, findings, missing_share, warmed_up

LUA = "local function f(n) for i = 1, 1e5 do n = (n + i) % 7 end return n end while f(1) do end"
TCL = "proc f {n} { expr {$n % 7} }; while 1 { f [incr i] }"
ERLANG = "F = fun L(N) -> lists:sum(N), L(N) end, F(lists:seq(1, 100000))."
# The command, the language, and what doctor must name.
RUNTIMES = {
    "perl": (["perl", "-e", "sub f { $n += $_ for 1 .. 1000 } f() while 1"], "Perl", "NYTProf"),
    "ruby": (["ruby", "-e", "def f = (1..1000).sum { _1 * 2 }; Thread.new { loop { f } }.join"],
             "Ruby", "rbspy"),
    "php": (["php", "-r", "function f($n) { return $n % 7; } for ($i = 0;; $i++) f($i);"],
            "PHP", "phpspy"),
    "lua": (["lua5.4", "-e", LUA], "Lua", "debug.sethook"),
    "luajit": (["luajit", "-e", LUA], "LuaJIT", "luajit -jp"),
    "luajit-interpreted": (["luajit", "-joff", "-e", LUA], "LuaJIT", "luajit -jp"),
    "tcl": (["sh", "-c", f"exec tclsh <<'end'\n{TCL}\nend"], "Tcl", "Tcllib"),
    "erlang": (["erl", "-noshell", "+S", "1", "+sbwt", "none", "-eval", ERLANG], "Erlang",
               "+JPperf true"),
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


def test_following_the_advice_for_erlang_brings_its_functions(daemon, busy):
    pid = busy("erl", "+JPperf", "true", *RUNTIMES["erlang"][0][1:])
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


def test_python_in_a_sub_interpreter(daemon, busy):
    pid = busy(SYSTEM_PYTHON, "-c", "import _xxsubinterpreters as s; "
               "s.run_string(s.create(), 'while True: sum(n * n for n in range(99))')")
    wait_until(lambda: "<module> (<string>)" in daemon.dump("--pid", pid).frames, "its caller")
    assert missing_share(daemon, pid, "runtime_not_read") > 0.97
    assert "sub-interpreter" in findings(daemon, pid)["runtime_not_read"]["why"]


def test_each_sample_of_a_new_python_has_its_frames_or_is_counted(daemon, folder):
    new = shutil.copy(SYSTEM_PYTHON, folder)
    result = daemon.ctl("capture", "-F", 999, "--", "env", "PYTHONHOME=/usr", new, "-S", "-c",
                        "for n in range(3_000_000): pass")
    running = Folded(result.stdout).through("_PyEval_EvalFrameDefault")
    unread = running.where(lambda stack: not any(" (" in frame for frame in stack))
    assert unread.total > 0 and unread.share("[Python frames missing]") == 1, running
    assert share_in(result.stderr) >= unread.total / Folded(result.stdout).total


def test_plain_c_lacks_nothing(daemon, build):
    name = unique_name()
    assert "lack" not in daemon.ctl("capture", "--", build("spinner.c", name=name), 0.2).stderr
    assert "missing" not in daemon.ctl("doctor", "--comm", name).stdout


def test_a_code_generator_in_c_is_told_of_no_other_runtime(daemon, busy, build):
    own = findings(daemon, busy(build("fake_jit.c"), "run", 0, 1000))
    assert own["jit_no_map"]["runtime"] == "" and "perf map" in own["jit_no_map"]["fix"]
    assert_advice_fits(" ".join(each["why"] + each["fix"] for each in own.values()), None)
