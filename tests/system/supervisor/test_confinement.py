"""What each process of the daemon may do. docs/security.md states it."""
import grp
import os
import pwd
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
from harness import EMBERCTL, EMBERD, cpu_seconds, lasting_processes, unique_name, wait_until
from rights import NOBODY, process_status
from serving import assert_one_line, child_named, secret

DAC_READ_SEARCH, IPC_LOCK, PTRACE, SYSLOG, PERFMON, BPF, RESTORE = 2, 14, 19, 34, 38, 39, 40
NETWORK = {"tcp", "udp", "tcp6", "unix", "socketpair", "connect"}
# Of the calls in try_calls.c.
ALLOWED = {
    "emberd-collect": {"bpf_load", "read_memory"},
    "emberd-server": NETWORK | {"unlink"},
    "ember-lines": {"fork"},
    "ember-names": {"fork", "execve"},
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
    sampling = {DAC_READ_SEARCH, PTRACE, SYSLOG, PERFMON, BPF, RESTORE}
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
        daemon.run(build("spinner.c", "-s"), 0.1)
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
        "execve", "ptrace", "write_memory", "kill", "listen", "bpf_pin", "new_namespace",
        "perf_event_open"}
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
    assert len(sockets) == 4 and sockets <= unnamed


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


def without_the_user_ember(folder):
    """A prefix for a command, which then sees only root and nobody."""
    (folder / "passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")
    return ("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/passwd; exec "$@"',
            folder / "passwd")


def account_of(pid):
    status = process_status(pid)
    (uid,), (gid,) = set(status["Uid"].split()), set(status["Gid"].split())
    return int(uid), int(gid)


def assert_private(uid, gid):
    assert uid not in {user.pw_uid for user in pwd.getpwall()} | {65534}
    assert gid not in {group.gr_gid for group in grp.getgrall()} | {65534}


def test_without_its_user_it_shares_no_account_and_keeps_the_history(start_daemon, folder, build):
    program = build("spinner.c", name=unique_name())
    old = start_daemon("--set", "daemon.user=nobody", folder=folder)
    subprocess.run([program, "0.5"], check=True)
    before = old.dump("--comm", program.name).through("hot").total
    assert before > 0 and old.stop() == 0
    history = old.data / "history"
    saved = list(history.iterdir())
    subprocess.run(["cp", "-al", history, folder / "backup"], check=True)
    # What another service of that account could have left.
    foreign = secret(folder / "foreign")
    os.link(foreign, history / "hard")
    (history / "soft").symlink_to(foreign)
    history.chmod(0o777)

    new = start_daemon(folder=folder, prefix=without_the_user_ember(folder))
    uid, gid = account_of(child_named(new, "emberd-server"))
    assert_private(uid, gid)
    assert account_of(child_named(new, "emberd-collect")) == (uid, gid)
    assert new.dump("--comm", program.name).through("hot").total == before
    assert {path.stat().st_uid for path in [history, *saved]} == {uid}
    assert os.stat(foreign).st_uid == 0
    assert subprocess.run(["ls", history], capture_output=True, **NOBODY).returncode != 0


def test_an_id_that_an_account_has_is_passed_over(start_daemon, folder):
    prefix = without_the_user_ember(folder)
    first = start_daemon(prefix=prefix)
    uid, gid = account_of(child_named(first, "emberd-server"))
    with open(folder / "passwd", "a") as users:
        users.write(f"someone:x:{uid}:{gid}::/:/bin/sh\n")
    assert account_of(child_named(start_daemon(prefix=prefix), "emberd-server"))[0] != uid


def test_the_cache_of_debug_files_changes_hands(start_daemon, folder, build):
    cached = folder / "data/debuginfod/cache/0123/debuginfo"
    cached.parent.mkdir(parents=True)
    cached.touch()
    subprocess.run(["chown", "-R", "65534:65534", folder / "data/debuginfod"], check=True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        daemon = start_daemon(
            "--set", "symbols.debuginfod=http://127.0.0.1:%d" % deaf.getsockname()[1],
            folder=folder)
        uid, _ = account_of(child_named(daemon, "emberd-server"))
        daemon.run(build("spinner.c", "-s"), 0.1, options=["--lines"])
    assert {path.stat().st_uid for path in [cached, *cached.parents[:3]]} == {uid}


def test_a_standalone_capture_shares_no_account(root, folder):
    with subprocess.Popen(
            [*without_the_user_ember(folder), EMBERCTL, "capture", "--standalone", "-o",
             folder / "out.folded", "--", "sh", "-c", "echo; read -r _"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as capture:
        capture.stdout.readline()
        accounts = [account_of(pid) for pid in lasting_processes(capture.pid)
                    if process_status(pid)["Name"].startswith("emberd-")]
    assert len(accounts) == 2
    for account in accounts:
        assert_private(*account)


def test_the_socket_keeps_others_out(daemon, folder):
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660
    program = shutil.copy(EMBERD.with_name("emberctl"), folder)
    result = subprocess.run([program, "--socket", daemon.socket, "status"], capture_output=True,
                            text=True, **NOBODY)
    assert_one_line(result, 1, "no permission", "group ember")
