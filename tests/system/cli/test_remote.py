"""Asking from another network namespace, over TLS and ssh, and several hosts at once."""
import json
import os
import signal
import socket
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from conftest import folder_in
from harness import EMBERCTL, Daemon, Folded, Processes, emberctl, unique_name, wait_until, words
from serving import (TOKEN, Authority, Network, assert_one_line, child_named, port_of, run, secret,
                     tls_options)
from ssh import SshAccount

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def site(root, scratch, build):
    """A daemon on the far side, on the default port, which has seen one workload come and go."""
    folder = folder_in(scratch)
    authority = Authority(folder)
    token = secret(folder / "token")
    identity = authority.issue("far", Network.ADDRESS, Network.ADDRESS6)
    name = unique_name()
    arguments = "--frequency", 499, "--listen", "[::]", "--token-file", token
    with Network() as network, \
            Daemon(folder, *arguments, *tls_options(*identity), prefix=network.far) as far:
        run(build("spinner.c", name=name), 0.3)
        local = far.dump("--comm", name)
        assert local.through("main", "outer", "hot").total > 50
        yield SimpleNamespace(network=network, daemon=far, name=name, local=local, token=token,
                              authority=authority.certificate, folder=folder)


def near(site, *command, prefix=(), **options):
    return subprocess.run(words([*site.network.near, *prefix, *command]), timeout=180,
                          stdin=subprocess.DEVNULL, **PIPES, **options)


def over_https(site, *arguments, host=Network.ADDRESS):
    return near(site, EMBERCTL, "--host", host, "--ca-file", site.authority, "--token-file",
                site.token, *arguments)


@pytest.mark.parametrize("address", [Network.ADDRESS, f"[{Network.ADDRESS6}]"])
def test_curl_and_emberctl_get_the_local_stacks(site, address):
    by_curl = near(site, "curl", "-fsS", "--compressed", "--cacert", site.authority, "-u",
                   f"anyone:{TOKEN}", f"https://{address}:7499/v1/profile?comm={site.name}")
    assert Folded(by_curl.stdout).stacks == site.local.stacks, by_curl.stderr
    by_emberctl = over_https(site, "dump", "--comm", site.name, host=address)
    assert Folded(by_emberctl.stdout).stacks == site.local.stacks, by_emberctl.stderr


def go_traces(site, route):
    """The samples of each stack, as `go tool pprof` shows them."""
    # Newer releases compile the tool on first use, which takes a minute with an empty cache.
    cache = subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()
    subprocess.run(["go", "tool", "-n", "pprof"], check=True, stdout=subprocess.DEVNULL)
    result = near(site, "go", "tool", "pprof", "-traces", "-sample_index=samples",
                  f"https://anyone:{TOKEN}@{Network.ADDRESS}:7499{route}",
                  env={**os.environ, "SSL_CERT_FILE": str(site.authority), "HOME": str(site.folder),
                       "PPROF_TMPDIR": str(site.folder), "GOCACHE": cache})
    assert result.returncode == 0, result.stderr
    stacks = Counter()
    for trace in result.stdout.split("-----------+")[1:-1]:
        count, *frames = " ".join(line for line in trace.splitlines()[1:]
                                  if not line.split()[0].endswith(":")).split()
        stacks[tuple(reversed(frames))] += int(count)
    return stacks


def test_go_tool_pprof_gets_the_local_stacks(site, build, spawn):
    expected = site.daemon.dump("--comm", site.name, "--by", "none").stacks
    assert go_traces(site, f"/v1/profile?format=pprof&comm={site.name}") == expected
    spinner = spawn(build("spinner.c"), 600)
    scraped = go_traces(site, f"/debug/pprof/profile?seconds=1&pid={spinner.pid}")
    assert scraped.most_common(1)[0][0][-3:] == ("main", "outer", "hot")


def test_every_command_that_asks_works_remotely(site, build, spawn):
    spinner = spawn(build("spinner.c"), 600)
    captured = over_https(site, "capture", "-F", 499, "-p", spinner.pid, "--", "sleep", 0.3)
    assert Folded(captured.stdout).share("outer", "hot") > 0.9, captured.stderr
    assert "for ::ffff:192.0.2.2 port" in site.daemon.log and TOKEN not in site.daemon.log
    assert json.loads(over_https(site, "status", "--json").stdout)["frequency"] == 499
    for command in ["top"], ["diff", "-10m..now", "-5m..now"], ["timeline"], ["doctor"]:
        selection = ["-p", spinner.pid] if command != ["doctor"] else []
        result = over_https(site, *command, *selection)
        assert result.returncode == 0 and result.stdout, result.stderr
    assert_one_line(over_https(site, "capture", "--", "true"), 2, "-a")


def test_failures_over_https_name_their_remedy(site):
    command = EMBERCTL, "status", "--host"
    trusting = "--ca-file", site.authority
    assert_one_line(near(site, *command, Network.ADDRESS), 1, "--ca-file")
    assert_one_line(near(site, *command, Network.ADDRESS, *trusting), 1, "needs a token")
    assert_one_line(near(site, *command, Network.ADDRESS, *trusting,
                         env={**os.environ, "EMBER_TOKEN": "wrong"}), 1, "refused the token")
    assert_one_line(near(site, *command, f"http://{Network.ADDRESS}"), 1, "https://")
    assert_one_line(near(site, *command, f"{Network.ADDRESS}:1"), 1, "--listen")


@pytest.mark.parametrize("host, phrase", [
    ("ftp://localhost", "ftp://"), ("ssh://-oProxyCommand=x", "not a host"),
    ("ssh://-x@localhost", "not a host"), ("https://user:hunter2@localhost", "--token-file"),
    ("localhost:port", "not a host"),
])
def test_a_bad_host_is_wrong_usage(host, phrase):
    result = emberctl("status", "--host", host, status=None)
    assert_one_line(result, 2, phrase)
    assert "hunter2" not in result.stderr


@pytest.fixture(scope="module")
def ssh_user(site):
    """Starts sshd on the far side. Gives the prefix for a user who has it as `far` in ~/.ssh."""
    account = SshAccount(site.daemon, Network.ADDRESS)
    with Processes() as processes:
        server = processes.start(*site.network.far, *account.sshd, "-De", "-oLogLevel=INFO",
                                 stderr=subprocess.PIPE, text=True)
        assert any("Server listening" in line for line in server.stderr)
        yield account.prefix


def test_ssh_gets_the_local_stacks(site, ssh_user):
    odd_path = site.folder / "it's $(odd).sock"
    odd_path.symlink_to(site.daemon.socket)
    for host in "ssh://far", f"ssh://root@far:22{odd_path}".replace(" ", "%20"):
        result = near(site, EMBERCTL, "--host", host, "dump", "--comm", site.name, prefix=ssh_user)
        assert Folded(result.stdout).stacks == site.local.stacks, result.stderr


def test_ssh_failures_are_one_line_and_never_a_prompt(site, ssh_user):
    asked = site.folder / "asked"
    prompter = site.folder / "prompter"
    prompter.write_text(f"#!/bin/sh\ntouch {asked}\n")
    prompter.chmod(0o755)
    result = near(site, EMBERCTL, "--host", "ssh://keyless", "status", prefix=ssh_user,
                  env={**os.environ, "SSH_ASKPASS": str(prompter), "SSH_ASKPASS_REQUIRE": "force"})
    assert_one_line(result, 1, "Permission denied")
    assert not asked.exists()
    assert_one_line(near(site, EMBERCTL, "--host", "ssh://far/absent.sock", "status",
                         prefix=ssh_user), 1, "not running", "/absent.sock")


def test_ctrl_c_over_ssh_still_brings_the_profile(site, ssh_user, build, spawn):
    spinner = spawn(build("spinner.c"), 600)
    client = spawn(*site.network.near, *ssh_user, EMBERCTL, "--host", "ssh://far", "capture", "-F",
                   499, "-p", spinner.pid, "--", "perl", "-e",
                   # Not a shell, which loses a SIGINT that comes just before its exec.
                   r'select undef, undef, undef, 0.3; print STDERR "armed\n"; sleep 600', **PIPES)
    assert client.stderr.readline() == "armed\n"
    os.killpg(client.pid, signal.SIGINT)
    output, errors = client.communicate(timeout=60)
    assert client.returncode == 0 and Folded(output).share("outer", "hot") > 0.9, errors


@pytest.fixture(scope="module")
def fleet(root, scratch, build):
    """Two daemons on loopback that saw one workload, a host that is mute, and one that is down."""
    token = secret(folder_in(scratch) / "token")
    arguments = "--listen", "127.0.0.1:0", "--token-file", token, "--frequency", 199
    name = unique_name()
    with Daemon(folder_in(scratch), *arguments) as one, \
            Daemon(folder_in(scratch), *arguments) as two, \
            socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        run(build("spinner.c", name=name), 0.3)
        yield SimpleNamespace(
            name=name, daemons=[one, two],
            dumps={f"127.0.0.1:{port_of(each)}": each.dump("--comm", name) for each in (one, two)},
            mute="127.0.0.1:%d" % mute.getsockname()[1],
            down="127.0.0.1:%d" % down.getsockname()[1])


def ask_fleet(hosts, *arguments, **options):
    return emberctl(*arguments, env={"EMBER_TOKEN": TOKEN, "EMBER_HOST": ",".join(
        f"http://{host}" for host in hosts)}, **options)


def test_hosts_merge_or_split(fleet, folder):
    dump = "dump", "--comm", fleet.name
    twice_over = [*fleet.dumps, *fleet.dumps]
    merged = Folded(ask_fleet(twice_over, *dump).stdout)
    assert merged.stacks == sum((each.stacks for each in fleet.dumps.values()), Counter())
    by_host = Folded(ask_fleet(fleet.dumps, *dump, "--by", "host").stdout)
    ask_fleet(fleet.dumps, *dump, "-o", folder / "{host}.folded")
    for host, local in fleet.dumps.items():
        assert by_host.through(host).total == local.total > 0
        assert Folded((folder / f"{host}.folded").read_text()).stacks == local.stacks


def test_a_diff_gives_each_host_its_file(fleet, folder):
    old = folder / "old"
    old.write_text("gone 1\n")
    output = "-o", folder / "{host}.folded"
    for before in "-1h..now", old:
        ask_fleet([fleet.down, *fleet.dumps], "diff", before, "-1h..now", "--comm", fleet.name,
                  "--normalize", "none", *output, status=3)
        for host, local in fleet.dumps.items():
            lines = (folder / f"{host}.folded").read_text().splitlines()
            assert sum(float(line.split()[-1]) for line in lines) == local.total > 0
            (folder / f"{host}.folded").unlink()
    assert_one_line(emberctl("diff", old, old, *output, status=None), 2, "{host}", "--by host")
    assert os.listdir(folder) == ["old"]


def test_failed_hosts_are_named_and_the_rest_written(fleet, folder):
    hosts = [fleet.mute, *fleet.dumps, fleet.down]
    listing = folder / "hosts"
    listing.write_text("\ufeff# the fleet\r\n\r\n" + "".join(
        f"  HTTP://{host}/  # a host\r\n" for host in hosts), newline="")
    result = ask_fleet([], "dump", "--hosts-file", listing, "--comm", fleet.name, "--timeout", 3,
                       "--summary", folder / "summary.json", status=3)
    assert Folded(result.stdout).total == sum(each.total for each in fleet.dumps.values())
    assert f"{fleet.mute}: timed out" in result.stderr and f"{fleet.down}: " in result.stderr
    summary = json.loads((folder / "summary.json").read_text())["hosts"]
    assert [(each["host"], bool(each["error"])) for each in summary] == \
        [(host, host not in fleet.dumps) for host in hosts]
    assert summary[1]["from"] == summary[2]["from"] and summary[1]["to"] == summary[2]["to"]

    statuses = json.loads(ask_fleet(hosts[1:], "status", "--json", status=3).stdout)
    assert [each.get("frequency") for each in statuses] == [199, 199, None]
    ask_fleet([fleet.down, fleet.down + "/other"], "dump", "-o", folder / "none.folded", status=1)
    assert not (folder / "none.folded").exists()


def test_a_capture_runs_on_all_hosts_at_once(fleet, build, folder):
    name = unique_name()
    result = ask_fleet([*fleet.dumps, fleet.down], "capture", "-F", 499, "--comm", name, "--by",
                       "host", "--", build("spinner.c", name=name), 0.3, status=3)
    assert all(Folded(result.stdout).through(host).total > 75 for host in fleet.dumps)
    assert result.stderr.count(fleet.down + ": ") == 1


def test_a_capture_survives_a_host_that_stalls(fleet, build, spawn):
    daemon = fleet.daemons[0]
    server = child_named(daemon, "emberd-server")
    spinner = spawn(build("spinner.c"), 600)
    # The command outlasts the first question about progress, and that question's timeout.
    stall = f"kill -STOP {server}; sleep 4.3; kill -CONT {server}"
    result = ask_fleet([f"127.0.0.1:{port_of(daemon)}"], "capture", "-p", spinner.pid, "--",
                       "sh", "-c", stall)
    assert Folded(result.stdout).share("outer", "hot") > 0.9


def test_aligned_windows_neither_overlap_nor_leave_gaps(fleet, build, spawn, folder):
    spinner = spawn(build("spinner.c"), 600)
    summary = folder / "summary.json"
    windows = {}

    def fetch_two_in_a_row():
        result = ask_fleet(fleet.dumps, "dump", "--last", "1s", "--align", "-p", spinner.pid,
                           "--summary", summary)
        host = json.loads(summary.read_text())["hosts"][0]
        assert host["from"] % 1 == 0 and host["to"] == host["from"] + 1
        windows[int(host["from"])] = Folded(result.stdout).total
        return windows.get(host["from"] - 1) and int(host["from"])

    second = wait_until(fetch_two_in_a_row, "two windows in a row")
    whole = ask_fleet(fleet.dumps, "dump", "--from", second - 1, "--to", second + 1, "-p",
                      spinner.pid)
    assert Folded(whole.stdout).total == windows[second - 1] + windows[second]
