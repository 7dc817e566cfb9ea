"""A JVM of an unknown version: names from its map, and that asking for one harms nothing."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from expect import Steal, assert_share
from harness import WORKLOADS, Folded, cpu_seconds, wait_until
from jdk import NOBODY, with_own_tmp
from runtimes import NAMED, SYSTEM_PYTHON, advice, findings, missing_share, remove_map, whole_share

FLAGS = ["-XX:+PreserveFramePointer", "-XX:-Inline"]
IN_OWN_TMP = "-agentpath:/tmp/future_jvm"
HEAVY, LIGHT = (("Split.round", f"Split.{name}", "Split.spin") for name in ["heavy", "light"])


@pytest.fixture(scope="module")
def classes(scratch, build):
    subprocess.run(["javac", "-d", scratch / "classes", WORKLOADS / "Split.java"], check=True)
    shutil.copy(build("java/future_jvm.c", "-shared", "-fPIC"), scratch / "classes")
    return scratch / "classes"


@pytest.fixture
def unknown(classes):
    """The option that makes a JVM claim an unknown version."""
    return f"-agentpath:{classes / 'future_jvm'}"


@pytest.fixture
def java(spawn, classes, folder, unknown):
    """Starts a JVM, and returns once it has warmed up."""
    started = []

    def start(*flags, prefix=(), agent=unknown):
        output = folder / f"output{len(started)}"
        with output.open("w") as file:
            process = spawn(*prefix, "java", agent, "-cp", classes, *flags, "Split", 1000,
                            stdout=file, cwd=folder)
        started.append(process)
        process.output = output
        wait_until(lambda: "warm" in output.read_text(), "the JVM to warm up")
        return process

    yield start
    for process in started:
        remove_map(process.pid)
        for left in Path("/tmp").glob(f"hsperfdata_*/{process.pid}"):
            left.unlink()
        Path(f"/tmp/.java_pid{process.pid}").unlink(missing_ok=True)


def ask(daemon, pid, seconds=0.3):
    """The main thread's samples, and what was said on stderr."""
    result = daemon.ctl("capture", "--jvm-perfmap", "--pid", pid, "--thread", "^java$",
                        "-F", 999, "--seconds", seconds)
    return Folded(result.stdout), result.stderr


def assert_unharmed(process):
    assert process.poll() is None
    assert process.output.read_text() == "warm\n"
    assert not Path(f"/tmp/.attach_pid{process.pid}").exists()


def test_a_jvm_that_could_not_be_read_at_first_is_tried_again(start_daemon, java, unknown, folder):
    pid = java(agent=f"{unknown}={folder / 'known'}").pid
    daemon = start_daemon()

    def capture():
        return daemon.capture("--pid", pid, "--thread", "^java$", "-F", 999, "0.3")

    wait_until(lambda: capture().through("[unknown]").total, "frames without names")
    (folder / "known").touch()
    wait_until(lambda: capture().through(*HEAVY).total, "Java names")


def test_java_frames_lie_between_the_native_ones(each_sampler, java):
    process = java(*FLAGS)
    with Steal() as steal:
        profile, _ = ask(each_sampler, process.pid, seconds=1)
    assert whole_share(profile) >= NAMED, profile
    assert profile.through("start_thread").share("JavaMain") >= NAMED, profile
    assert_share(profile, HEAVY, 0.7, steal.seconds * 999)
    assert_share(profile, LIGHT, 0.3, steal.seconds * 999)
    assert ask(each_sampler, process.pid)[0].share(*HEAVY) > 0.4
    assert_unharmed(process)


def test_samples_lack_java_frames_until_there_is_a_map(daemon, java):
    pid, main = java(*FLAGS).pid, ["--thread", "^java$"]
    assert missing_share(daemon, pid, "jit_no_map", main) > 0.97
    assert missing_share(daemon, pid, options=[*main, "--jvm-perfmap"]) < 0.05


def test_stacks_that_are_cut_in_compiled_code_lack_java_frames(daemon, java):
    options = ["--thread", "^java$", "--jvm-perfmap"]
    assert missing_share(daemon, java("-XX:-Inline").pid, "jit_no_frame_pointer", options) > 0.5


def test_a_method_that_is_interpreted_is_missing(daemon, java):
    pid = java("-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Split::spin", *FLAGS).pid
    assert missing_share(daemon, pid, "not_compiled", ["--thread", "^java$", "--jvm-perfmap"]) > 0.9


def test_the_new_map_overrules_the_one_before(daemon, java):
    process = java(*FLAGS)
    ask(daemon, process.pid)
    path = Path(f"/tmp/perf-{process.pid}.map")
    path.write_text(path.read_text().replace("Split.spin", "Since.freed"))
    assert "Since.freed" in daemon.capture("--pid", process.pid, "--seconds", 0.3).frames
    profile, _ = ask(daemon, process.pid)
    assert "Split.spin" in profile.frames and "Since.freed" not in profile.frames


def test_another_users_jvm_in_a_container(daemon, java, classes):
    process = java(*FLAGS, "-cp", "/tmp", agent=IN_OWN_TMP, prefix=[
        "unshare", "--pid", "--mount-proc", "--fork", *with_own_tmp(classes), *NOBODY])
    pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    assert ask(daemon, pid)[0].share(*HEAVY) > 0.4
    assert_unharmed(process)


def test_a_commands_jvm_is_asked_while_it_runs(daemon, classes, folder, unknown):
    profile = daemon.run("sh", "-c", 'echo $$ > pid; exec "$@" > /dev/null', "sh", "java", unknown,
                         "-cp", classes, *FLAGS, "Split", 2.5, options=["--jvm-perfmap"],
                         cwd=folder)
    remove_map(int((folder / "pid").read_text()))
    assert profile.through("Split.spin").total > 30, profile


@pytest.mark.parametrize("flags", [["-Xrs"], ["-XX:-UsePerfData"]], ids=" ".join)
def test_these_are_named_without_harm(daemon, java, flags):
    process = java(*FLAGS, *flags)
    assert ask(daemon, process.pid)[0].share(*HEAVY) > 0.4
    assert_unharmed(process)


def test_xrs_without_its_socket_is_not_signalled(daemon, java):
    process = java("-Xrs")
    Path(f"/tmp/.java_pid{process.pid}").unlink()
    assert "does not handle SIGQUIT" in ask(daemon, process.pid)[1]
    assert_unharmed(process)


@pytest.mark.parametrize("flags, said", [
    (["-XX:+DisableAttachMechanism"], "takes no requests"),
    (["-XX:+DisableAttachMechanism", "-XX:-UsePerfData"], "takes no requests"),
    (["@options"], "takes no requests"),
    (["@options", "-XX:-UsePerfData"], "does not show whether"),
], ids=["plain", "no counters", "in a file", "in a file, no counters"])
def test_a_jvm_that_takes_no_requests_is_not_signalled(daemon, java, folder, flags, said):
    (folder / "options").write_text("-XX:+DisableAttachMechanism\n")
    process = java(*flags)
    assert said in ask(daemon, process.pid)[1]
    assert_unharmed(process)


def test_a_jvm_is_not_made_to_write_to_a_fifo(daemon, java):
    process = java()
    os.mkfifo(f"/tmp/perf-{process.pid}.map")
    assert "is not a plain file" in ask(daemon, process.pid)[1]
    assert_unharmed(process)


def test_a_jvm_in_early_start_up_is_not_signalled(daemon, spawn, build, classes, unknown):
    """It is held by an agent that spins in generated code, and would die of SIGQUIT."""
    agent = build("stalling_agent.c", "-shared", "-fPIC")
    process = spawn("java", unknown, f"-agentpath:{agent}", "-XX:-UsePerfData", "-cp", classes,
                    "Split", 1)
    wait_until(lambda: cpu_seconds(process.pid) > 0.2, "the agent to spin")
    assert "let it finish starting" in ask(daemon, process.pid)[1]
    assert process.poll() is None


def test_a_program_that_only_looks_like_a_jvm_is_not_signalled(daemon, spawn, build):
    library = build("stalling_agent.c", "-shared", "-fPIC", name="libjvm.so")
    for flags in [], ["-Wl,--no-as-needed", str(library)]:
        process = spawn(build("fake_jit.c", *flags, name="java"), "run", 0, 1000)
        wait_until(lambda: cpu_seconds(process.pid) > 0.05, "it to spin")
        profile, said = ask(daemon, process.pid)
        assert profile.total > 0 and ("left alone" in said) == bool(flags)
        assert process.poll() is None
        process.send_signal(signal.SIGKILL)


@pytest.mark.parametrize("listens", [False, True])
def test_a_program_that_embeds_a_jvm_is_not_signalled(daemon, java, build, unknown, listens):
    library = Path(shutil.which("javac")).resolve().parents[1] / "lib/server/libjvm.so"
    process = java(prefix=[
        "env", f"JAVA_TOOL_OPTIONS=-XX:{'+' if listens else '-'}StartAttachListener {unknown}",
        SYSTEM_PYTHON, WORKLOADS / "jvm_host.py", library,
        build("stalling_agent.c", "-shared", "-fPIC")])
    said = ask(daemon, process.pid)[1]
    assert_unharmed(process)
    assert ("is embedded" in said) != listens, said
    assert Path(f"/tmp/perf-{process.pid}.map").exists() == listens


def test_doctor_prints_what_a_jvm_lacks(daemon, java):
    process = java()
    wait_until(lambda: len(advice(daemon, process.pid)) == 3, "advice")
    assert "HotSpot 8 to" in findings(daemon, process.pid)["jvm_unknown_version"]["why"]
    assert "--jvm-perfmap" in advice(daemon, process.pid)["jvm_no_map"]
    assert "-XX:+PreserveFramePointer" in daemon.ctl("doctor", "--pid", process.pid).stdout
    process.kill()

    process = java(prefix=["env", "JAVA_TOOL_OPTIONS=-XX:+PreserveFramePointer"])
    ask(daemon, process.pid)
    assert advice(daemon, process.pid) == {}


def test_the_history_gets_names_periodically(start_daemon, java, classes):
    """The daemon has a pid namespace of its own, so it sees no JVM but this one."""
    daemon = start_daemon("--set", "runtimes.jvm_perfmap_interval=1s",
                          prefix=["unshare", "--pid", "--mount-proc", "--kill-child"])
    process = java(*FLAGS, "-cp", "/tmp", agent=IN_OWN_TMP, prefix=[
        "nsenter", "--target", daemon.pids[1], "--pid", "--mount", "unshare", "--mount",
        *with_own_tmp(classes)])
    wait_until(lambda: daemon.dump("--comm", "^java$").through(*HEAVY).total, "Java names")
    assert_unharmed(process)
    daemon.kill()
