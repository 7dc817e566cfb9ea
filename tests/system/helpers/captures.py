"""Captures that are started and stopped at the test's own moments, through the routes."""
import http.client
import json
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from harness import Folded, wait_until


class LocalConnection(http.client.HTTPConnection):
    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.host)


class Capture:
    """Armed once constructed."""

    def __init__(self, daemon, seconds=300, **parameters):
        self.daemon = daemon
        self.id = json.loads(self.post("/v1/captures", seconds=seconds, **parameters))["id"]

    def post(self, path, **parameters):
        connection = LocalConnection("localhost")
        connection.host = str(self.daemon.socket)
        connection.request("POST", f"{path}?{urlencode(parameters)}", headers={"Host": "localhost"})
        reply = connection.getresponse()
        body = reply.read().decode()
        self.warning = reply.headers["Ember-Warning"]
        connection.close()
        assert reply.status < 300, body
        return body

    def stop(self, **parameters):
        return self.post(f"/v1/captures/{self.id}/stop", **parameters)

    def folded(self, **parameters):
        return Folded(self.stop(**parameters))


def wait_until_reading(pid):
    threads = Path(f"/proc/{pid}/task")
    wait_until(lambda: any("pipe" in path.read_text() for path in threads.glob("*/wchan")),
               "the workload to read its input")


def start_waiting(spawn, *command, word="wait", **options):
    """Runs a workload up to where it reads its input. communicate() lets it go on."""
    process = spawn(*command, word, stdin=subprocess.PIPE, **options)
    wait_until_reading(process.pid)
    return process


def introduce_python(daemon):
    """The first samples of an executable that is new to the daemon lack its runtime's frames."""
    wait_until(lambda: "<module> (<string>)" in daemon.run(
        "/usr/bin/python3", "-c", "for _ in range(2000000): pass").frames, "Python's frames")
