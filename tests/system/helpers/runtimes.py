"""Shared by the tests of language runtimes."""
import fcntl
import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, cpu_seconds, wait_until

SYSTEM_PYTHON = Path("/usr/bin/python3")
# With a "t", free-threaded.
OTHER_PYTHONS = ["3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
NAMED = 0.98


def findings(daemon, pid):
    """doctor's findings for a running program, by their reason."""
    # Until its exec, the pid was a copy of pytest, which has findings of its own.
    comm = Path(f"/proc/{pid}/comm").read_text().strip()
    report = json.loads(daemon.ctl("doctor", "--json", "--pid", pid, "--comm", comm).stdout)
    return {finding["reason"]: finding for finding in report["findings"]}


def advice(daemon, pid):
    return {reason: finding["fix"] for reason, finding in findings(daemon, pid).items()
            if finding["problem"] == "advice"}


def missing_share(daemon, pid, reason=None, options=()):
    """The share of a short capture's samples that lack their runtime's frames."""
    quality = json.loads(daemon.ctl("capture", "--pid", pid, "-F", 999, "0.5", "--format", "json",
                                    *options).stdout)["quality"]
    return (quality["missing_reasons"].get(reason, 0) if reason
            else quality["samples_missing_frames"]) / quality["samples"]


def whole_share(profile):
    """The share of samples that are complete, and have a name for all their generated code."""
    return profile.where(lambda s: not {"[truncated]", "[unknown]"} & set(s)).total / profile.total


def remove_map(pid):
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    Path(f"/tmp/jit-{pid}.dump").unlink(missing_ok=True)


@contextmanager
def warmed_up(spawn):
    """Gives a function that starts a command and waits until it is at work. Removes its map."""
    pids = []

    def start(*command, **options):
        pids.append(spawn(*command, **options).pid)
        wait_until(lambda: cpu_seconds(pids[-1]) > 0.35, "the program to warm up")
        return pids[-1]

    yield start
    for pid in pids:
        remove_map(pid)


def from_conda(name, *specs):
    """The folder of a conda-forge environment, which is kept in the build folder."""
    folder = BUILD / "environments" / name
    if (folder / "ready").exists():
        return folder
    # Workers may ask for the same one at once, and all share micromamba's cache.
    with open(BUILD / "environments.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", folder,
                            "--override-channels", "--channel", "conda-forge", *specs], check=True)
            (folder / "ready").touch()
    return folder


def installed_python(version):
    path = shutil.which(f"python{version}", path="/usr/local/bin:/usr/bin")
    return path and Path(path)


def minor_of(version):
    return int(re.match(r"3\.(\d+)", version)[1])


def python_versions():
    """The system's own, and each other one that is installed or can be had."""
    own = re.search(r"3\.\d+", subprocess.check_output([SYSTEM_PYTHON, "-V"], text=True))[0]
    return sorted({own, *(version for version in OTHER_PYTHONS
                          if installed_python(version) or shutil.which("micromamba"))},
                  key=lambda version: (minor_of(version), version))


def python_of(version):
    spec = f"python-freethreading={version[:-1]}" if "t" in version else f"python={version}"
    return (installed_python(version)
            or from_conda(f"python{version}", spec) / "bin" / f"python{version}")
