"""What each process of the daemon may do. docs/security.md states it."""
import os
import re
import resource
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from captures import Capture, start_waiting
from harness import EMBERD, cpu_seconds, wait_until
from rights import NOBODY, perf_needs_admin, process_status
from serving import assert_one_line, child_named, secret

DAC_READ_SEARCH, IPC_LOCK, PTRACE, ADMIN, SYSLOG, PERFMON, BPF, RESTORE = \
    2, 14, 19, 21, 34, 38, 39, 40
NETWORK = {"tcp", "udp", "tcp6", "unix", "socketpair", "connect"}
# Of the calls in try_calls.c.
ALLOWED = {
    "emberd-collect": {"perf_event_open", "bpf_load", "read_memory"},
    "emberd-server": NETWORK | {"unlink"},
    "ember-lines": {"fork"},
    "ember-fetch": NETWORK | {"unlink", "fork"},
    "ember-jvm": {"unix", "connect", "pidfd_send_signal", "unlink"},
}


def threads_of(pid):
    return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]


def capabilities(status, kind):
    return {bit for bit in range(64) if int(status[kind], 16) >> bit & 1}


def test_every_thread_has_only_its_rights(daemon, build, spawn):
    # The trigger has a thread of its own.
    capture = Capture(daemon, type="alloc", pid=start_waiting(spawn, build("allocations.c"), 1).pid)
    sampling = {DAC_READ_SEARCH, PTRACE, SYSLOG, PERFMON, BPF, RESTORE,
                *[ADMIN] * perf_needs_admin()}
    for name, expected, optional in [("emberd-server", set(), set()),
                                     ("emberd-collect", sampling, {IPC_LOCK})]:
        statuses = []
        for tid in threads_of(child_named(daemon, name)):
            try:
                statuses.append(process_status(tid))
            except (FileNotFoundError, ProcessLookupError):
                pass
        assert len(statuses) > 1
        for thread in statuses:
            assert "0" not in thread["Uid"].split() + thread["Gid"].split()
            assert (thread["Groups"], thread["Seccomp"], thread["NoNewPrivs"]) == ("", "2", "1")
            for kind in "CapPrm", "CapEff", "CapBnd":
                assert capabilities(thread, kind) - optional == expected
            assert capabilities(thread, "CapInh") == capabilities(thread, "CapAmb") == set()
    capture.stop()


def test_calls_are_refused_in_every_thread_and_helper(start_daemon, build, spawn):
    def reports():
        return {int(tid): (name, set(calls.split()))
                for tid, name, calls in re.findall(r"^(\d+) (\S+) may:(.*)", daemon.log, re.M)}

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        daemon = start_daemon(
            "--set", "symbols.debuginfod=http://127.0.0.1:%d" % deaf.getsockname()[1],
            env={"LD_PRELOAD": build("try_calls.c", "-shared", "-fPIC")})
        daemon.run(build("spinner.c", "-s"), 0.1, options=["--lines"])
        library = build("stalling_agent.c", "-shared", "-fPIC", name="libjvm.so")
        like_a_jvm = spawn(build("fake_jit.c", "-Wl,--no-as-needed", str(library), name="java"),
                           "run", 0, 1000)
        wait_until(lambda: cpu_seconds(like_a_jvm.pid) > 0.05, "it to spin")
        daemon.capture("0.3", "-F", 999, "--jvm-perfmap", "--pid", like_a_jvm.pid)

    for name in "emberd-collect", "emberd-server":
        pid = child_named(daemon, name)
        wait_until(lambda: set(threads_of(pid)) <= set(reports()), "each thread to report")
        tried = reports()
        assert all(tried[tid][1] == ALLOWED[name] for tid in threads_of(pid)), tried
    # The same attempts get through where there is no filter.
    assert tried.pop(daemon.process.pid)[1] > set().union(*ALLOWED.values()) | {
        "execve", "ptrace", "write_memory", "kill", "listen", "bpf_pin", "new_namespace"}
    for name, expected in ALLOWED.items():
        found = [calls for each, calls in tried.values() if each == name]
        assert found and all(calls == expected for calls in found), (name, found)


def descriptors_of(pid):
    return {int(path.name): os.path.realpath(path) for path in Path(f"/proc/{pid}/fd").iterdir()}


def test_the_children_inherit_no_descriptor(start_daemon, folder):
    with open(folder / "inherited", "w") as inherited:
        daemon = start_daemon("--listen", "127.0.0.1:0", "--token-file", secret(folder / "token"),
                              stdin=inherited, stdout=inherited, pass_fds=[inherited.fileno()])
    supervisor, collector, server = (
        descriptors_of(pid) for pid in [daemon.process.pid, child_named(daemon, "emberd-collect"),
                                        child_named(daemon, "emberd-server")])
    assert inherited.name in supervisor.values()
    assert not {inherited.name, str(folder / "token")} & {*collector.values(), *server.values()}
    assert not [path for path in collector.values() if path.startswith(str(daemon.data))]
    # Its pairs with the server and the supervisor have no names, unlike the listeners.
    unnamed = {f"socket:[{line.split()[6]}]" for line in
               Path("/proc/net/unix").read_text().splitlines() if len(line.split()) == 7}
    sockets = {os.path.basename(path) for path in collector.values() if "socket:" in path}
    assert len(sockets) == 3 and sockets <= unnamed


@pytest.mark.parametrize("name", ["emberd", "emberd-collect", "emberd-server"])
def test_no_process_dumps_core(start_daemon, folder, name):
    folder.chmod(0o777)
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    daemon = start_daemon(folder=folder, cwd=folder,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))
    pid = child_named(daemon, name)
    assert re.search(r"core file size +0 +0 ", Path(f"/proc/{pid}/limits").read_text())
    # A core_pattern with a pipe ignores the limit, but not this: /proc hands the files of a
    # process that is not dumpable to root.
    assert os.stat(f"/proc/{pid}/mem").st_uid == 0
    os.kill(pid, signal.SIGABRT)
    assert daemon.process.wait(60) != 0
    assert not list(folder.rglob("core*"))


def test_the_history_is_private(daemon):
    assert stat.S_IMODE((daemon.data / "history").stat().st_mode) == 0o700


def test_the_socket_keeps_others_out(daemon, folder):
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660
    program = shutil.copy(EMBERD.with_name("emberctl"), folder)
    result = subprocess.run([program, "--socket", daemon.socket, "status"], capture_output=True,
                            text=True, **NOBODY)
    assert_one_line(result, 1, "no permission", "group ember")
