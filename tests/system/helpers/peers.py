"""Real peers, on loopback. Each is named by a variable, and its tests are skipped without that.

EMBER_PYROSCOPES   Pyroscope's programs, separated by colons
EMBER_PARCA        Parca's program
EMBER_KUBERNETES   a folder with kube-apiserver, kubectl and etcd
EMBER_PODMAN       podman
EMBER_DOCKERD      a PATH with dockerd, docker, containerd and runc
"""
import json
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections import Counter

import pytest

from harness import wait_until, words

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"


def named_by(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch_json(url, body=None):
    request = urllib.request.Request(url, body and json.dumps(body).encode(),
                                     {"Content-Type": "application/json"})
    try:
        return json.load(urllib.request.urlopen(request, timeout=120))
    except urllib.error.HTTPError as refusal:
        raise OSError(f"{refusal}: {refusal.read()}") from None


def answers(url):
    try:
        return urllib.request.urlopen(url, timeout=5).status == 200
    except OSError:
        return False


class Pyroscope:
    """With its default limits. It keeps its ports and its data from one start to the next."""

    def __init__(self, program, folder):
        self.folder, port = folder, free_port()
        self.url = f"http://127.0.0.1:{port}"
        known = subprocess.run([program, "-help-all"], capture_output=True, text=True)
        flags = [line.split()[0] for line in (known.stdout + known.stderr).splitlines()
                 if line.startswith("  -")]
        raft = f"127.0.0.1:{free_port()}"
        grpc = free_port()
        settings = {
            "-server.http-listen-port": port, "-server.grpc-listen-port": grpc,
            "-memberlist.bind-port": free_port(), "-usage-stats.enabled": "false",
            "-self-profiling.disable-push": "true", "-log.level": "warn",
            "-metastore.address": f"127.0.0.1:{grpc}",
            "-query-backend.address": f"127.0.0.1:{grpc}",
            "-metastore.raft.bind-address": raft, "-metastore.raft.advertise-address": raft,
            "-metastore.raft.server-id": raft,
            **{flag: "127.0.0.1" for flag in flags if flag.endswith(
                ("listen-address", "instance-addr", "lifecycler.addr", "bind-addr",
                 "advertise-addr"))},
            **{flag: "0s" for flag in flags if flag.endswith("min-ready-duration")}}
        self.command = words([program, *(f"{flag}={value}" for flag, value in settings.items()
                                         if flag in flags)])
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)

        def is_ready():
            assert self.process.poll() is None, self.log
            return answers(f"{self.url}/ready")
        wait_until(is_ready, "Pyroscope", 180)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def ask(self, method, start, **fields):
        return fetch_json(f"{self.url}/querier.v1.QuerierService/{method}", {
            "start": int(start * 1000), "end": int((time.time() + 60) * 1000), **fields})

    def by_root(self, start, selector, profile_type=CPU):
        """The weight under each root frame."""
        graph = self.ask("SelectMergeStacktraces", start, profileTypeID=profile_type,
                         labelSelector=selector, maxNodes=5000)["flamegraph"]
        nodes = [int(value) for level in graph["levels"][1:2] for value in level["values"]]
        return Counter({graph["names"][name]: total
                        for total, name in zip(nodes[1::4], nodes[3::4])})

    def series(self, start):
        return [{label["name"]: label["value"] for label in each["labels"]}
                for each in self.ask("Series", start).get("labelsSet", [])]
