"""Talking HTTP to a daemon, and what a remote one needs: certificates and a network."""
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
from collections import namedtuple
from pathlib import Path

from harness import BUILD, Processes, unique_name, wait_until, words

TOKEN = "s3cret-" + unique_name()
BEARER = {"Authorization": f"Bearer {TOKEN}"}

Answer = namedtuple("Answer", "status headers body")


def run(*command, **options):
    result = subprocess.run(words(command), capture_output=True, text=True, timeout=180, **options)
    assert result.returncode == 0, f"exit {result.returncode}: {result.stdout}{result.stderr}"
    return result.stdout


def unpacked(program):
    """A program whose package tests/with-packages unpacks, unless it is installed."""
    places = [BUILD / "unpacked/usr/bin", BUILD / "unpacked/usr/sbin", os.environ["PATH"],
              "/usr/sbin"]
    path = shutil.which(program, path=":".join(words(places)))
    assert path, f"{program} is missing: run sudo make test"
    return path


def assert_one_line(result, status, *phrases):
    """An error is one line, in which a colon leads from the cause to the remedy."""
    assert result.returncode == status, result.stderr
    assert re.fullmatch(r"ember(d|ctl): error: .+: .+\n", result.stderr), result.stderr
    assert all(str(phrase) in result.stderr for phrase in phrases), result.stderr
    assert not result.stdout


def connect(target):
    """`target` is a daemon, for its local socket, or a port on loopback."""
    if isinstance(target, int):
        return socket.create_connection(("127.0.0.1", target), timeout=60)
    local = socket.socket(socket.AF_UNIX)
    local.connect(str(target.socket))
    local.settimeout(60)
    return local


def ask(target, path, method="GET", headers={}, body=None):
    connection = http.client.HTTPConnection("localhost")
    with connect(target) as connection.sock:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def start_capture(target, query="", headers={}):
    """Returns its path. It selects nothing that is not ours, unless the query says more."""
    answer = ask(target, f"/v1/captures?seconds=10m&pid={os.getpid()}&{query}", "POST", headers)
    assert answer.status == 200, answer
    return "/v1/captures/" + json.loads(answer.body)["id"]


def read_to_end(connection):
    received = b""
    try:
        while chunk := connection.recv(65536):
            received += chunk
    except ConnectionResetError:
        pass
    return received


def port_of(daemon):
    return int(re.findall(r"listening on \S+:(\d+)", daemon.log)[-1])


def child_named(daemon, name):
    return next(pid for pid in daemon.pids
                if Path(f"/proc/{pid}/comm").read_text().strip() == name)


def reload(daemon):
    """Sends SIGHUP, and returns what the daemon logs up to its verdict."""
    before = len(daemon.log)
    daemon.process.send_signal(1)
    wait_until(lambda: re.search("reloaded|stay in force", daemon.log[before:]), "the reload")
    return daemon.log[before:]


def secret(path, text=TOKEN + "\n"):
    path.touch(0o600)
    path.write_text(text)
    return path


class Authority:
    """A certificate authority of our own, in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.certificate, self.key = self.make(unique_name("authority"))

    def make(self, name, *options):
        paths = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", f"/CN={name}", "-out", paths[0], "-keyout", paths[1], *options)
        return paths

    def issue(self, name, *addresses):
        names = ",".join([f"DNS:{name}", *(f"IP:{address}" for address in addresses)])
        return self.make(name, "-CA", self.certificate, "-CAkey", self.key,
                         "-addext", "basicConstraints=CA:FALSE", "-addext",
                         f"subjectAltName={names}")


def tls_options(certificate, key):
    return "--set", f"remote.cert_file={certificate}", "--set", f"remote.key_file={key}"


class Network(Processes):
    """Two network namespaces and a cable. `near` and `far` run a command in one of them."""

    ADDRESS = "192.0.2.1"
    ADDRESS6 = "2001:db8::1"

    def __init__(self):
        super().__init__()
        (_, self.far), (near_pid, self.near) = self.namespace(), self.namespace()
        run(*self.far, "ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable",
            "netns", near_pid)
        for number, side in enumerate([self.far, self.near], 1):
            run(*side, "ip", "-batch", "-", input=(
                f"address add 192.0.2.{number}/24 dev cable\n"
                f"address add 2001:db8::{number}/64 dev cable nodad\n"
                "link set cable up\nlink set lo up\n"))

    def namespace(self):
        holder = self.start("unshare", "--net", "sh", "-c", "echo; exec sleep 3600",
                            stdout=subprocess.PIPE)
        assert holder.stdout.readline()
        without_proxies = [f"--unset={name}" for name in os.environ if "proxy" in name.lower()]
        return holder.pid, ("env", *without_proxies, "nsenter", f"--net=/proc/{holder.pid}/ns/net")
