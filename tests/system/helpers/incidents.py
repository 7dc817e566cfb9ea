"""Real servers and cgroups to plant incidents in, and reading what the recorder says of them."""
import json
import math
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, WORKLOADS, unique_name, wait_until, words
from rights import NOBODY

CGROUPS = Path("/sys/fs/cgroup")
UNIFIED_CGROUPS = CGROUPS / "unified" if (CGROUPS / "unified").exists() else CGROUPS
UNIT_SUFFIX = f"-{unique_name('ember')}.service"


def next_millisecond():
    """Waits for it. The history's times are whole milliseconds, so a range cannot split one."""
    moment = math.ceil(time.time() * 1000) / 1000
    while (left := moment - time.time()) > 0:
        time.sleep(left)
    return moment


class Window:
    """The time of a `with` block, as a RANGE that has all its samples and none from around it."""

    def __enter__(self):
        self.start = next_millisecond()
        return self

    def __exit__(self, *_):
        self.end = next_millisecond()

    @property
    def seconds(self):
        return self.end - self.start

    def __str__(self):
        return f"{self.start:.3f}..{self.end:.3f}"


def ask(daemon, command, *arguments):
    return json.loads(daemon.ctl(command, "--json", *arguments).stdout)


def waited(daemon, *arguments):
    """The rows of a table of waiting time, as pairs of a function and its flat seconds."""
    table = daemon.ctl("dump", "--type", "offcpu", "--format", "top", *arguments).stdout
    return [(name, float(number) / (1000 if unit == "ms" else 1)) for number, unit, name
            in re.findall(r"^ *([\d.]+) (m?s) .*?%.*?%.*?%  (.*)$", table, re.MULTILINE)]


def start_ready(spawn, *command, **options):
    """Starts a scene of incidents.c, which waits for go_on."""
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
    assert process.stdout.readline() == b"ready\n"
    return process


def go_on(process):
    """Returns when it is ready again, or has ended."""
    process.stdin.write(b"\n")
    process.stdout.readline()


@contextmanager
def cgroup(path):
    path.mkdir()
    try:
        yield path
    finally:
        wait_until(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
        path.rmdir()


@contextmanager
def limited(controller, limit):
    """A cgroup with so many bytes of memory, or microseconds of CPU time in 100 ms."""
    version_1 = (CGROUPS / controller / "tasks").exists()
    files = {"cpu": ["cpu.cfs_quota_us"] if version_1 else ["cpu.max"],
             "memory": ["memory.limit_in_bytes", "memory.memsw.limit_in_bytes"] if version_1
             else ["memory.max"]}[controller]
    with cgroup((CGROUPS / controller if version_1 else CGROUPS) / unique_name("ember")) as group:
        (group / files[0]).write_text(str(limit))
        for name, value in [*((each, limit) for each in files[1:]), ("memory.swap.max", 0)]:
            if (group / name).exists():
                (group / name).write_text(str(value))
        yield group


def service(name=""):
    """A cgroup that is named as a unit's is."""
    return cgroup(UNIFIED_CGROUPS / f"{name or unique_name()}{UNIT_SUFFIX}")


def within(group):
    """Words that run a command in the cgroup."""
    return ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]


class Postgres:
    """A server with pgbench's tables, on a socket in `folder`."""

    def __init__(self, spawn, folder, prefix=()):
        root = Path("/")
        # It will not run as root, and another user may not get into the build folder.
        if any(BUILD.glob("unpacked/usr/lib/postgresql/*/bin/initdb")):
            root = folder
            for part in ["usr/lib/postgresql", "usr/share/postgresql"]:
                shutil.copytree(BUILD / "unpacked" / part, root / part,
                                ignore=shutil.ignore_patterns("bitcode", "man"))
        self.tools = max(root.glob("usr/lib/postgresql/*/bin"))
        self.data = folder / "postgres"
        self.data.mkdir()
        shutil.chown(self.data, NOBODY["user"])
        subprocess.run([self.tools / "initdb", "-N", "-U", "ember", self.data], cwd=self.data,
                       check=True, capture_output=True, **NOBODY)
        self.process = spawn(*prefix, "setpriv", "--reuid=65534", "--regid=65534",
                             "--clear-groups", self.tools / "postgres", "-F", "-D", self.data,
                             "-h", "", "-k", self.data, cwd=self.data, stderr=subprocess.DEVNULL)
        wait_until(lambda: self.run("pg_isready", check=False).returncode == 0, "PostgreSQL")
        self.run("pgbench", "-i")

    def command(self, tool, *arguments):
        return words([self.tools / tool, "-h", self.data, "-U", "ember", *arguments,
                      *(["-d", "postgres"] if tool == "pg_isready" else ["postgres"])])

    def run(self, tool, *arguments, check=True):
        return subprocess.run(self.command(tool, *arguments), check=check, capture_output=True)

    def hold_branch(self, seconds):
        """Every transaction of pgbench wants this row."""
        self.run("psql", "-c", "begin; update pgbench_branches set bbalance = 0; "
                               f"select pg_sleep({seconds}); commit")

    def stop(self):
        self.process.send_signal(2)
        self.process.wait()


class Redis:
    def __init__(self, spawn, folder, prefix=()):
        self.socket = folder / "redis.sock"
        # The same program, without a package that would start a service.
        (folder / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
        self.process = spawn(*prefix, folder / "redis-server", "--port", 0, "--unixsocket",
                             self.socket, "--save", "", "--enable-debug-command", "yes",
                             cwd=folder, stdout=subprocess.DEVNULL)
        wait_until(lambda: self.socket.exists() and self.call("ping") == "PONG", "Redis")

    def call(self, *arguments):
        return subprocess.run(words(["redis-cli", "-s", self.socket, *arguments]),
                              capture_output=True, text=True).stdout.strip()

    def benchmark(self, *arguments):
        return words(["redis-benchmark", "-s", self.socket, "-q", "-t", "get", *arguments])

    def stop(self):
        self.process.terminate()
        self.process.wait()


def start_upstream(spawn, prefix=()):
    """Gives its port."""
    return int(spawn(*prefix, "/usr/bin/python3", WORKLOADS / "upstream.py", "serve",
                     stdout=subprocess.PIPE).stdout.readline())
