"""emberctl: captures, where output goes, and its errors."""
import json
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from expect import Steal, assert_total
from harness import EMBERCTL, Folded, cpu_seconds, emberctl, unique_name, wait_until, words
from serving import assert_one_line

QUALITY = (r"[\d,]+ samples in [\d.]+ s, [\d.]+% complete stacks, [\d.]+% named frames, "
           r"[\d,]+ lost")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def spinner(build, spawn):
    return spawn(build("spinner.c"), 600)


@pytest.fixture
def nowhere(folder):
    return "--socket", folder / "absent.sock"


@pytest.mark.parametrize("arguments, phrases", [
    (["frobnicate"], ["frobnicate", "--help"]),
    (["dump", "--frobnicate"], ["--frobnicate", "emberctl dump --help"]),
    (["dump", "-Z"], ["-Z"]),
    (["dump", "--last", "soon"], ["--last", "soon"]),
    (["dump", "--pid", ""], ["--pid needs a value"]),
    (["dump", "--comm", "--quiet"], ["--comm needs a value"]),
    (["dump", "-o", "profile.xyz"], ["--format"]),
    (["status", "now"], ["'now'"]),
    (["capture", "-F1000"], ["1 to 999"]),
    (["capture", "2h"], ["1h"]),
    (["capture", "make"], ["put -- before"]),
    (["capture", "--"], ["command"]),
    (["capture", "--standalone"], ["--socket"]),
    (["status", "--host", "web1"], ["--socket and --host"]),
])
def test_wrong_usage(nowhere, arguments, phrases):
    assert_one_line(emberctl(*nowhere, *arguments, status=None), 2, *phrases)


def test_no_daemon(nowhere, folder):
    assert_one_line(emberctl("status", *nowhere, status=None), 1, "not running", "--standalone")
    result = emberctl("capture", "--", "touch", folder / "ran", status=None,
                      env={**os.environ, "EMBER_SOCKET": str(nowhere[1])})
    assert_one_line(result, 1, nowhere[1])
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("option", ["-o", "--summary"])
def test_a_bad_path_is_refused_before_the_daemon_is_asked(nowhere, folder, option):
    result = emberctl(*nowhere, "capture", option, folder / "absent/out.svg", status=None)
    assert_one_line(result, 1, "absent/out.svg", "create its folder")


def test_a_failure_leaves_the_old_file(nowhere, folder):
    old = folder / "out.folded"
    old.write_text("old 1\n")
    emberctl(*nowhere, "dump", "-o", old, status=1)
    assert os.listdir(folder) == [old.name] and old.read_text() == "old 1\n"


def test_output_keeps_links_and_modes_and_reports_a_full_disk(daemon, folder, spinner):
    target, link = folder / "target", folder / "link.folded"
    target.touch(0o600)
    link.symlink_to(target)
    daemon.ctl("capture", 0.3, "-F", 499, "-p", spinner.pid, "-o", link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert Folded(target.read_text()).total > 0
    result = emberctl("render", link, "-o", "/dev/full", "--format", "folded", status=None)
    assert_one_line(result, 1, "/dev/full", "space")


def on_terminal(*command):
    ours, theirs = pty.openpty()
    with subprocess.Popen(words(command), stdout=theirs, stderr=theirs,
                          env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        try:
            while True:
                shown += os.read(ours, 4096)
        except OSError:
            os.close(ours)
    return process.returncode, shown.decode()


def test_a_terminal_gets_a_bar_and_no_binary(daemon, spinner):
    command = EMBERCTL, "--socket", daemon.socket, "capture", 0.6, "-p", spinner.pid
    status, shown = on_terminal(*command)
    assert status == 0 and re.search(r"\r\[#*\.+\] .*\r\033\[K.*;hot \d+", shown, re.S), shown
    status, shown = on_terminal(*command, "--format", "pprof")
    assert status == 2 and "give -o FILE" in shown


def test_quality_line_summary_and_quiet(daemon, folder, spinner):
    arguments = "capture", 0.4, "-F", 499, "-p", spinner.pid
    result = daemon.ctl(*arguments, "--summary", folder / "summary.json")
    assert re.fullmatch(QUALITY + "\n", result.stderr)
    summary = json.loads((folder / "summary.json").read_text())
    host, = summary["hosts"]
    assert summary["samples"] + summary["samples_lost"] == Folded(result.stdout).total
    assert host["samples"] == summary["samples"] and host["error"] is None
    assert host["to"] - host["from"] == pytest.approx(host["seconds"], abs=0.01)
    assert daemon.ctl("-q", *arguments).stderr == ""


def test_nothing_matched(daemon):
    arguments = "capture", "50ms", "--comm", unique_name()
    assert "no samples matched" in daemon.ctl(*arguments).stderr
    assert "no samples matched" in daemon.ctl(*arguments, "--fail-empty", status=1).stderr
    assert "no process 2147483647" in daemon.ctl("capture", "50ms", "-p", 2147483647).stderr


def test_a_command_is_profiled_with_its_descendants_and_no_others(daemon, build, spinner):
    program = build("spinner.c", "-DHOT=descendant", name=unique_name())
    with Steal() as steal:
        result = daemon.ctl("capture", "-F", 499, "--", "sh", "-c",
                            f"echo hello; {program} 0.2; (sh -c '{program} 0.2'); exit 7")
    profile = Folded(result.stdout)
    assert_total(profile.through("outer", "descendant"), 0.4, 499, steal.seconds)
    assert "hot" not in profile.frames
    assert result.stderr.startswith("hello\n") and "exit status 7" in result.stderr


def test_a_command_keeps_its_stdout_and_user(start_daemon, folder):
    shared = start_daemon("--set", "daemon.socket_group=nogroup")
    os.chown(folder, 65534, 65534)
    result = subprocess.run(
        [shutil.copy(EMBERCTL, folder), "--socket", shared.socket, "capture", "-o",
         folder / "out.folded", "--", "id", "-u"], user=65534, group=65534, **PIPES)
    assert (result.returncode, result.stdout) == (0, "65534\n"), result.stderr
    assert "for uid 65534" in shared.log


def test_a_command_that_only_times(daemon, spinner):
    assert daemon.capture("-F", 499, "-p", spinner.pid, "--", "sleep", 0.3).share("hot") > 0.9
    assert "add -a" in daemon.ctl("capture", "--", "sleep", 0).stderr
    whole_host = daemon.ctl("capture", "-aF499", "--by", "pid", "--focus", "^hot$", "--", "sleep",
                            0.3)
    assert str(spinner.pid) in whole_host.stdout and "add -a" not in whole_host.stderr


def test_a_command_that_cannot_run(daemon):
    assert_one_line(daemon.ctl("capture", "--", "/absent", status=None), 1, "cannot run /absent")


def test_a_command_outlives_its_capture(daemon, folder):
    daemon.ctl("capture", "50ms", "--", "sh", "-c", f"sleep 0.4; touch {folder}/finished")
    assert (folder / "finished").exists()


def test_a_command_in_another_pid_namespace(daemon, build):
    result = subprocess.run(words(["unshare", "--pid", "--fork", EMBERCTL, "--socket",
                                   daemon.socket, "capture", "-F", 499, "--", build("spinner.c"),
                                   0.2]), **PIPES)
    assert Folded(result.stdout).through("outer", "hot").total > 50, result.stderr


def test_several_at_once_disturb_neither_each_other_nor_the_history(start_daemon, build, spawn):
    daemon = start_daemon("--frequency", 199)
    name = unique_name()
    rates = [97, 499, 999]
    clients = [spawn(EMBERCTL, "--socket", daemon.socket, "capture", "10m", "-F", rate, "--comm",
                     name, **PIPES) for rate in rates]
    wait_until(lambda: daemon.status()["captures_started"] == len(rates), "all to be armed")
    with Steal() as steal:
        spawn(build("spinner.c", name=name), 1).wait()
    for client, rate in zip(clients, rates):
        client.send_signal(signal.SIGINT)
        assert_total(Folded(client.communicate(timeout=60)[0]), 1, rate, steal.seconds)
        assert client.returncode == 0
    assert_total(daemon.dump("--comm", name), 1, 199, steal.seconds)


def test_a_killed_client_frees_its_capture(start_daemon, spawn, spinner):
    daemon = start_daemon()
    command = EMBERCTL, "--socket", daemon.socket, "capture", "1h", "-p", spinner.pid
    killed, survivor = spawn(*command), spawn(*command, **PIPES)
    wait_until(lambda: daemon.status()["captures_started"] == 2, "both to be armed")
    killed.kill()
    wait_until(lambda: daemon.status()["captures"] == 1, "the capture to be dropped")
    daemon.stop()
    assert "not running" in survivor.communicate(timeout=60)[1]
    assert survivor.returncode == 1


def test_standalone_leaves_nothing_behind(root, folder, build, spawn):
    environment = {**os.environ, "TMPDIR": str(folder)}
    result = emberctl("capture", "--standalone", "-F", 499, "--", build("spinner.c"), 0.2,
                      env=environment)
    assert Folded(result.stdout).through("main", "outer", "hot").total > 50
    assert re.fullmatch(QUALITY + "\n", result.stderr) and not os.listdir(folder)

    client = spawn(EMBERCTL, "capture", "--standalone", "1h", "-p", os.getpid(), env=environment)
    wait_until(lambda: list(folder.glob("*/emberd.sock")), "the private daemon")
    client.kill()
    wait_until(lambda: not os.listdir(folder), "the private daemon to clean up")


def test_standalone_without_privileges(root, folder):
    shutil.copy(EMBERCTL.with_name("emberd"), folder)
    os.chown(folder, 65534, 65534)
    result = subprocess.run([shutil.copy(EMBERCTL, folder), "capture", "--standalone"],
                            env={"TMPDIR": str(folder)}, user=65534, group=65534, **PIPES)
    assert_one_line(result, 1, "CAP_PERFMON")
    assert sorted(os.listdir(folder)) == ["emberctl", "emberd"]


@pytest.mark.parametrize("option, kind", [("--pid", "process"), ("--tid", "thread")])
def test_a_capture_ends_with_its_process_and_keeps_what_it_had(start_daemon, build, spawn, folder,
                                                               option, kind):
    daemon = start_daemon()
    spinner = spawn(build("spinner.c"), 1000)
    capture = spawn(EMBERCTL, "--socket", daemon.socket, "capture", "1h", "-F", 499, option,
                    spinner.pid, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: daemon.status()["captures"] == 1, "the capture to start")
    before = cpu_seconds(spinner.pid)
    wait_until(lambda: cpu_seconds(spinner.pid) > before + 0.5, "the spinner to run")
    assert daemon.status()["captures"] == 1
    # Nobody reaps it, so it stays a zombie.
    os.kill(spinner.pid, signal.SIGKILL)
    output, said = capture.communicate(timeout=60)
    assert capture.returncode == 0 and Folded(output).through("hot").total > 100
    assert f"ended early, since {kind} {spinner.pid} had exited" in said
