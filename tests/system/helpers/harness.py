"""Starting daemons and workloads, and reading what emberctl prints."""
import json
import os
import signal
import subprocess
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
WORKLOADS = REPOSITORY / "tests" / "workloads"
BUILD = REPOSITORY / os.environ.get("EMBER_BUILD", "build")
EMBERD = BUILD / "emberd"
EMBERCTL = BUILD / "emberctl"
FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def wait_until(condition, what, timeout=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def unique_name(prefix="w"):
    """A process name that nothing else on the machine has."""
    return prefix + uuid.uuid4().hex[:8]


def words(arguments):
    return [str(argument) for argument in arguments]


def emberctl(*arguments, status=0, text=True, timeout=180, **options):
    """Runs emberctl and checks its exit status, unless that is None."""
    result = subprocess.run(words([EMBERCTL, *arguments]), capture_output=True, text=text,
                            timeout=timeout, **options)
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    return result


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def children_of(pid):
    """Their names by pid, without those that end meanwhile."""
    names = {}
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with suppress(FileNotFoundError, ProcessLookupError):
            names[int(child)] = Path(f"/proc/{child}/comm").read_text().strip()
    return names


def lasting_processes(first):
    """From `first` down to the collector and the server. Helpers come and go."""
    pids = [first]
    for pid in pids:
        children = children_of(pid)
        if lasting := [child for child, name in children.items() if name.startswith("emberd-")]:
            return pids + lasting
        pids += children
    return pids


def stolen_seconds():
    """Time that a hypervisor took from all CPUs. Samples count it; a process's clock does not."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class Folded:
    """Folded stacks: a count for each tuple of frames, the root frames included."""

    def __init__(self, text=""):
        self.stacks = Counter()
        for line in text.splitlines():
            stack, _, count = line.rpartition(" ")
            self.stacks[tuple(stack.split(";"))] += float(count)

    def __repr__(self):
        return "\n".join(f"{';'.join(s)} {n:g}" for s, n in self.stacks.most_common(12))

    @property
    def total(self):
        return sum(self.stacks.values())

    @property
    def frames(self):
        return {frame for stack in self.stacks for frame in stack}

    def where(self, test):
        chosen = Folded()
        chosen.stacks.update({s: n for s, n in self.stacks.items() if test(s)})
        return chosen

    def through(self, *chain):
        """The stacks that hold these frames one right after the other."""
        return self.where(lambda s: any(s[i:i + len(chain)] == chain for i in range(len(s))))

    def share(self, *chain):
        assert self.total > 0, "there are no samples"
        return self.through(*chain).total / self.total


class Compiler:
    """Builds files of tests/workloads, by default optimised and without frame pointers."""

    def __init__(self, folder):
        self.folder = folder
        self.built = {}

    def __call__(self, source, *flags, compiler="gcc", name=None):
        key = (source, flags, compiler, name)
        if key not in self.built:
            output = self.folder / str(len(self.built)) / (name or Path(source).stem)
            output.parent.mkdir(exist_ok=True)
            subprocess.run(words([compiler, "-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE",
                                  "-pthread", WORKLOADS / source, "-o", output, *flags]),
                           check=True)
            self.built[key] = output
        return self.built[key]


class Processes:
    """Starts each process in a group of its own, and ends those groups on the way out."""

    def __init__(self):
        self.started = []

    def start(self, *command, **options):
        self.started.append(subprocess.Popen(words(command), start_new_session=True, **options))
        return self.started[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            # Once a process is reaped its id may be someone else's.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Daemon:
    """An emberd with its own socket, data and log in `folder`, ready once constructed."""

    def __init__(self, folder, *arguments, config="/dev/null", prefix=(), program=EMBERD,
                 **options):
        self.folder = folder
        self.socket = folder / "emberd.sock"
        self.data = folder / "data"
        self.log_path = folder / "emberd.log"
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                words([*prefix, program, "--config", config, "--socket", self.socket,
                       "--data-dir", self.data, *arguments]),
                stderr=log, start_new_session=True, **options)
        try:
            wait_until(self.answers, "emberd to answer")
        except BaseException:
            self.kill()
            raise

    def answers(self):
        assert self.process.poll() is None, f"emberd ended: {self.log}"
        return self.ctl("status", status=None).returncode == 0

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def pids(self):
        return lasting_processes(self.process.pid)

    def ctl(self, *arguments, **options):
        return emberctl("--socket", self.socket, *arguments, **options)

    def status(self):
        return json.loads(self.ctl("status", "--json").stdout)

    def dump(self, *arguments):
        return Folded(self.ctl("dump", *arguments).stdout)

    def capture(self, *arguments, **options):
        return Folded(self.ctl("capture", *arguments, **options).stdout)

    def run(self, *command, frequency=499, options=(), **keywords):
        """Profiles a command, and only that, from its start to its end."""
        return self.capture("-F", frequency, *options, "--", *command, **keywords)

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
