"""CPython's frames, read in BPF or named by -X perf, on every version that can be had."""
import os
import re
import shutil
import socket
import struct
import subprocess

import pytest

from expect import Steal, assert_share
from harness import WORKLOADS, Folded, wait_until
from php_servers import answers, free_port
from runtimes import (NAMED, SYSTEM_PYTHON, advice, findings, minor_of, missing_share,
                      python_of, python_versions, warmed_up, whole_share)

SCRIPT = WORKLOADS / "split.py"
VERSIONS = python_versions()


def frame(name):
    return f"{name} (split.py)"


MODULE, MAIN, SPIN = frame("<module>"), frame("main"), frame("spin")
HEAVY = (MAIN, frame("Work.heavy"), SPIN)
LIGHT = (MAIN, frame("through_c"), frame("light"), SPIN)


def interpreted(profile):
    """The same samples with only their Python frames and markers."""
    result = Folded()
    for stack, count in profile.stacks.items():
        result.stacks[tuple(name for name in stack if re.search(r" \(.*\)$|^\[", name))] += count
    return result


def introduce(daemon, *command):
    """The first samples of an executable only tell the daemon that it runs Python."""
    wait_until(lambda: SPIN in daemon.run(*command, SCRIPT, "split", 0.1).frames, "Python frames")


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def spelled(version):
    """Before 3.11 code does not know the class or the function that it is defined in."""
    return lambda name, file="split.py": (
        f"{name if minor_of(version) >= 11 else name.rpartition('.')[2]} ({file})")


@pytest.fixture(scope="module")
def python(version, daemon):
    path = python_of(version)
    introduce(daemon, path)
    return path


def assert_split(daemon, spelled, *command, mode="split", root="_start"):
    with Steal() as steal:
        everything = daemon.run(*command, SCRIPT, mode, 0.4, frequency=999)
    profile = everything.through(MAIN)
    assert profile.total > 250, everything
    assert whole_share(profile) >= NAMED and profile.share(root) >= NAMED, profile
    # Small numbers are cheaper, and the two calls reach different ones.
    disturbed = steal.seconds * 999 + 0.03 * profile.total
    assert_share(interpreted(profile), (MAIN, spelled("Work.heavy"), SPIN), 0.7, disturbed)
    assert_share(interpreted(profile), LIGHT, 0.3, disturbed)
    assert profile.share("_PyEval_EvalFrameDefault") < 0.02, profile
    return profile


def test_python_frames_take_the_place_of_the_interpreter(daemon, python, spelled):
    profile = assert_split(daemon, spelled, python)
    assert profile.share(MODULE, MAIN) >= NAMED
    for stack in profile.through(frame("light")).stacks:
        between = stack[stack.index(frame("through_c")) + 1:stack.index(frame("light"))]
        assert {"PyObject_CallOneArg", "list_sort_impl"} & set(between), stack


def test_another_thread_is_read_too(daemon, python, spelled):
    profile = assert_split(daemon, spelled, python, mode="thread",
                           root=spelled("Thread._bootstrap", "threading.py"))
    assert interpreted(profile).share(spelled("Thread.run", "threading.py"), MAIN) >= NAMED


def test_the_executing_lines_are_given(daemon, python, spelled):
    def numbers(comment):
        return {number for number, text in enumerate(SCRIPT.read_text().splitlines(), 1)
                if text.endswith(comment)}

    profile = daemon.run(python, SCRIPT, "split", 0.2, options=["--lines"])
    (call,) = numbers("the heavy call")
    called = profile.where(lambda stack: any("heavy (" in name for name in stack))
    assert sum(called.share(spelled("Work.heavy", f"split.py:{call}"), f"spin (split.py:{number})")
               for number in numbers("the hot loop")) > 0.95, called


def test_deep_stacks_and_unusual_names_are_whole(daemon, python, spelled):
    profile = daemon.run(python, SCRIPT, "deep,deep-c,unicode", 0.15).through(MAIN)
    assert whole_share(profile) >= NAMED and profile.share("_start") >= NAMED, profile
    for chain in [[frame("<lambda>"), *[frame("descend")] * 200],
                  [frame("<lambda>"), *[frame("descend_through_c")] * 50],
                  [frame("größe_測定"), spelled("größe_測定.<locals>.<genexpr>")]]:
        assert interpreted(profile).share(MODULE, *chain, MAIN) > 0.2, profile


def test_python_frames_go_on_where_the_native_stack_is_cut(daemon, python, spelled):
    profile = interpreted(daemon.run(python, SCRIPT, "past-the-copy", 0.1)).through(MAIN)
    assert profile.share("[truncated]", MODULE, frame("past_the_copy"),
                         spelled("past_the_copy.<locals>.inner"), MAIN) > 0.9, profile


def test_code_at_a_reused_address_has_its_own_name(daemon, python, spelled):
    profile = interpreted(daemon.run(python, SCRIPT, "churn", 0.4))
    for kind, callee in ("heavy", spelled("Work.heavy")), ("light", frame("through_c")):
        callers = {stack[stack.index(callee) - 1] for stack in profile.through(callee).stacks}
        assert len(callers) > 4 and all(kind in caller for caller in callers), callers


def test_a_broken_chain_ends_in_a_mark(daemon, python, version):
    profile = interpreted(daemon.run(python, SCRIPT, "broken", 0.4)).through(SPIN)
    assert profile.total > 100
    # Before 3.11 a null link is told from the chain's end by the loops that are left over.
    marks = ["[truncated]", *["[Python frames missing]"] * (minor_of(version) < 11)]
    assert set(profile.stacks) == {*((mark, frame("with_broken_chain"), SPIN) for mark in marks),
                                   ("[truncated]", SPIN)}


def test_scripts_that_end_before_they_are_looked_at_are_named(daemon, python):
    script = f"for _ in 1 2 3 4 5 6 7 8; do {python} -S {SCRIPT} split 0.01; done"
    profile = daemon.run("sh", "-c", script, frequency=999)
    assert profile.through(MODULE, MAIN).total > 40, profile
    assert whole_share(profile) >= 0.95, profile


# No library of 3.15 can be had yet.
@pytest.mark.parametrize("version", [each for each in VERSIONS if each != "3.15"], indirect=True)
def test_a_shared_build_in_a_container(daemon, build, python, spelled):
    library, prefix = subprocess.check_output([python, "-c", (
        "import sys, sysconfig as c; print('%s/libpython%s.so.1.0' % "
        "(c.get_config_var('LIBDIR'), c.get_config_var('LDVERSION')), sys.prefix)")],
        text=True).split()
    program = build("embedded_python.c", library, f"-Wl,-rpath,{os.path.dirname(library)}")
    command = ["env", f"PYTHONHOME={prefix}", "unshare", "--pid", "--mount", "--fork", program]
    introduce(daemon, *command)
    assert_split(daemon, spelled, *command)


def test_a_sub_interpreter_has_its_frames_after_those_of_its_caller(daemon, python):
    profile = interpreted(daemon.run(python, SCRIPT, "sub-interpreter", 0.4)).through(SPIN)
    assert sum(profile.share(MODULE, frame("in_sub_interpreter"), f"<module> ({source})", MODULE,
                             MAIN) for source in ["<string>", "<script>"]) >= NAMED, profile


def test_a_second_mount_of_uwsgi(daemon, spawn, folder):
    (folder / "app.py").write_text("def application(_, start):\n"
                                   "    while True: sum(n * n for n in range(99))\n")
    port = free_port()
    pid = spawn("uwsgi", "--plugin", "python3", "--http-socket", f"127.0.0.1:{port}", "--mount",
                "/first=app.py", "--mount", "/second=app.py", "--manage-script-name", cwd=folder,
                stderr=subprocess.DEVNULL).pid
    wait_until(lambda: answers(port), "uWSGI")
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET /second HTTP/1.0\r\n\r\n")
        wait_until(lambda: "application (app.py)" in daemon.dump("--pid", pid).frames, "work")
        assert daemon.capture("--pid", pid, "-F", 999, "0.3").share("application (app.py)") > 0.95


@pytest.fixture
def busy(spawn):
    with warmed_up(spawn) as start:
        yield lambda *command: start(*command, SCRIPT, "split", 1000)


def assert_x_perf(daemon, pid):
    with Steal() as steal:
        profile = daemon.capture("--pid", pid, "-F", 999, "--seconds", 0.5)
    assert whole_share(profile) >= NAMED and profile.share("_start") >= NAMED, profile
    disturbed = steal.seconds * 999 + 0.03 * profile.total
    assert_share(interpreted(profile), (MODULE, *HEAVY), 0.7, disturbed)
    assert_share(interpreted(profile), (MODULE, *LIGHT), 0.3, disturbed)
    assert profile.share("_PyEval_EvalFrameDefault") < 0.02, profile


if WITH_X_PERF := [each for each in VERSIONS if minor_of(each) >= 12 and "t" not in each]:
    @pytest.mark.parametrize("release", WITH_X_PERF)
    def test_x_perf_works_on_either_sampler(each_sampler, busy, release):
        assert_x_perf(each_sampler, busy(python_of(release), "-X", "perf"))


def test_doctor_says_that_the_perf_sampler_cannot_read_python(daemon, perf_daemon, busy):
    pid = busy(SYSTEM_PYTHON)
    assert "--sampler bpf" in advice(perf_daemon, pid)["python_needs_bpf"]
    assert advice(daemon, pid) == {}


def test_an_unknown_version_keeps_its_native_stack(daemon, busy, folder):
    """A stand-in for a future release: a copy whose Py_Version says 3.99."""
    future = folder / "python3.99"
    shutil.copy(SYSTEM_PYTHON, future)
    symbols = subprocess.check_output(["objdump", "-T", future], text=True)
    address = int(re.search(r"^(\w+) .* Py_Version$", symbols, re.M)[1], 16)
    listing = subprocess.check_output(["objdump", "-DF", f"--start-address={address}",
                                       f"--stop-address={address + 8}", future], text=True)
    with future.open("r+b") as file:
        file.seek(int(re.search(r"File Offset: (0x\w+)", listing)[1], 16))
        file.write(struct.pack("<Q", 0x036300f0))
    pid = busy("env", "PYTHONHOME=/usr", future)
    profile = daemon.dump("--pid", pid)
    assert profile.through("_start").share("_PyEval_EvalFrameDefault") > 0.5, profile
    assert SPIN not in profile.frames
    assert findings(daemon, pid)["python_unknown_version"]["problem"] == "advice"
    assert missing_share(daemon, pid, "runtime_version") > 0.97
