"""Starting, reloading and stopping emberd."""
import os
import re
import shutil
import signal
import socket

import pytest

from harness import EMBERD, emberctl, wait_until
from rights import NOBODY, emberd, process_status
from serving import assert_one_line, child_named, reload, run, secret


def has_ended(pid):
    try:
        return process_status(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("arguments, phrases", [
    (["--frobnicate"], ["--frobnicate", "--help"]),
    (["status"], ["status", "emberctl"]),
    (["--frequency"], ["needs a value"]),
    (["--frequency", "fast"], ["frequency", "fast"]),
    (["--frequency", "1000"], ["1 to 999"]),
    (["--sampler", "magic"], ["auto, bpf, perf"]),
    (["--set", "frequency"], ["SECTION.KEY=VALUE"]),
    (["--set", "sampling.rate=5"], ["rate", "frequency"]),
    (["--set", "history.frequency=5"], ["[sampling]"]),
    (["--set", "daemon.socket_group=no-such-group"], ["no-such-group"]),
    (["--listen", "7499"], ["127.0.0.1:7499"]),
    (["--listen", "127.0.0.1:99999"], ["99999"]),
    (["--listen", "127.0.0.1:0"], ["--token-file"]),
    (["--set", "remote.cert_file=x"], ["key_file"]),
])
def test_wrong_usage(folder, arguments, phrases):
    assert_one_line(emberd(folder, *arguments), 2, *phrases)


@pytest.mark.parametrize("text, phrases", [
    ("[sampling]\n\nfrequncy = 9\n", [":3:", "frequncy", "frequency"]),
    ("[smapling]\nfrequency = 9\n", [":2:", "smapling", "sampling"]),
    ("frequency = 9\n", [":1:", "[sampling]"]),
    ("[sampling]\nfrequency = 9 Hz\n", [":2:", "9 Hz"]),
    ("[sampling]\nfrequency 9\n", [":2:", "key = value"]),
    ("[daemon]\nuser = " + "x" * 5000, [":2:", "too long"]),
])
def test_a_bad_config_names_its_line(folder, text, phrases):
    config = folder / "emberd.conf"
    config.write_text(text)
    assert_one_line(emberd(folder, config=config), 2, config, *phrases)
    assert not (folder / "data").exists()


def test_a_config_as_people_save_it(folder):
    config = folder / "emberd.conf"
    long_path = "/debug" * 100
    config.write_text("\ufeff[ Sampling ]\r\n; a comment\r\n\r\n  FREQUENCY=97 # prime\r\n"
                      f"  debug-folders = \"{long_path}\" ; quoted\r\n"
                      "[history]\r\nmax_age : 2D", newline="")
    printed = emberd(folder, "--print-config", "--set", "history.max_size=2M", config=config).stdout
    for line in ["frequency = 97", f"debug_folders = {long_path}", "max_age = 2D", "max_size = 2M"]:
        assert line in printed.splitlines()
    config.write_text("[sampling]\n", encoding="utf-16")
    assert_one_line(emberd(folder, config=config), 1, "UTF-8")


def test_check_config_reads_the_files_and_starts_nothing(folder):
    token = secret(folder / "token")
    arguments = "--check-config", "--token-file", token, "--listen"
    assert emberd(folder, *arguments, "[::1]:7499").returncode == 0
    assert_one_line(emberd(folder, *arguments, ":7499"), 2, "TLS", "allow_plain_text")
    assert emberd(folder, *arguments, ":7499", "--set",
                  "remote.allow_plain_text=yes").returncode == 0
    secret(token, "# none yet\n")
    assert_one_line(emberd(folder, *arguments, "localhost"), 2, "no token")
    token.chmod(0o644)
    assert_one_line(emberd(folder, *arguments, "localhost"), 2, "chmod 600")
    assert os.listdir(folder) == ["token"]


def test_failures_to_start_are_one_line(root, folder):
    assert_one_line(emberd(folder, config=folder / "absent"), 1, "absent")
    program = shutil.copy(EMBERD, folder)
    assert_one_line(emberd(folder, program=program, **NOBODY), 1, "sudo")
    os.chown(folder, 65534, 65534)
    assert_one_line(emberd(folder, program=program, **NOBODY), 1, "CAP_PERFMON")
    empty = secret(folder / "token", "\n")
    assert_one_line(emberd(folder, "--token-file", empty), 2, "no token")
    (folder / "emberd.sock").write_text("precious")
    assert_one_line(emberd(folder), 1, "not a socket")
    assert (folder / "emberd.sock").read_text() == "precious"


def test_a_second_daemon_refuses(daemon, folder):
    assert_one_line(emberd(folder, "--socket", daemon.socket), 1, "already", daemon.socket)
    assert_one_line(emberd(folder, "--data-dir", daemon.data), 1, "already", daemon.data)
    assert daemon.answers()


def test_sigterm_loses_nothing_even_beneath_a_private_folder(start_daemon, folder, build, spawn):
    folder.chmod(0o700)
    settings = "--frequency", 499, "--set", "history.save_interval=1h"
    first = start_daemon(*settings, folder=folder)
    spinner = spawn(build("spinner.c"), 0.4)
    spinner.wait()
    # As a terminal or a service manager does it.
    os.killpg(first.process.pid, signal.SIGTERM)
    assert first.process.wait(60) == 0
    assert not first.socket.exists() and "error" not in first.log

    second = start_daemon(*settings, "--set", "daemon.user=daemon", folder=folder)
    assert second.dump("--pid", spinner.pid).through("outer", "hot").total > 0.4 * 499 * 0.7
    assert second.status()["history"]["error"] is None
    assert (folder / "data").stat().st_uid == 0


@pytest.mark.parametrize("name", ["emberd-collect", "emberd-server"])
def test_if_one_process_dies_all_end(start_daemon, name):
    daemon = start_daemon()
    pids = daemon.pids
    os.kill(child_named(daemon, name), signal.SIGKILL)
    assert daemon.process.wait(60) == 1
    assert all(map(has_ended, pids))
    assert len(re.findall("error: the (collector|server) has died", daemon.log)) == 1


def test_a_killed_supervisor_leaves_only_a_stale_socket(start_daemon, folder):
    first = start_daemon(folder=folder)
    pids = first.pids
    first.process.kill()
    wait_until(lambda: all(map(has_ended, pids)), "the children to end")
    assert_one_line(first.ctl("status", status=None), 1, "stale", "start")
    assert start_daemon(folder=folder).status()["sampling"]


def test_reload(start_daemon, folder):
    config = folder / "emberd.conf"
    config.write_text("[sampling]\nfrequency = 19\n")
    daemon = start_daemon(config=config)
    assert daemon.status()["frequency"] == 19

    config.write_text("[sampling]\nfrequency = 97\nsampler = perf\n")
    assert "sampling.sampler has changed, which takes a restart" in reload(daemon)
    wait_until(lambda: daemon.status()["frequency"] == 97, "the new rate")

    # The supervisor finds the first mistake, and the server the second.
    for mistake in ["[history]\nmax_age = soon",
                    f"[remote]\ntoken_file = {secret(folder / 'token', '')}"]:
        config.write_text(f"[sampling]\nfrequency = 5\n{mistake}\n")
        assert "stay in force" in reload(daemon)
        assert daemon.status()["frequency"] == 97


def test_readiness_and_the_watchdog(start_daemon, folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))
        manager.settimeout(60)
        daemon = start_daemon(env={**os.environ, "NOTIFY_SOCKET": manager.getsockname(),
                                   "WATCHDOG_USEC": "150000"})
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]

        collector = child_named(daemon, "emberd-collect")
        os.kill(collector, signal.SIGSTOP)
        manager.settimeout(0.5)
        with pytest.raises(socket.timeout):
            for _ in range(50):
                manager.recv(99)
        os.kill(collector, signal.SIGCONT)
        manager.settimeout(60)
        assert manager.recv(99) == b"WATCHDOG=1"
        daemon.process.terminate()
        wait_until(lambda: manager.recv(99) == b"STOPPING=1", "the last word")


def test_versions():
    assert run(EMBERD, "--version").split()[1] == emberctl("--version").stdout.split()[1]


def test_the_collector_runs_ahead_of_the_load(daemon):
    assert os.getpriority(os.PRIO_PROCESS, child_named(daemon, "emberd-collect")) == -10


def test_a_sample_of_the_perf_sampler_does_not_preempt_its_program(start_daemon):
    collector = child_named(start_daemon("--sampler", "perf"), "emberd-collect")
    assert os.sched_getscheduler(collector) == os.SCHED_BATCH
