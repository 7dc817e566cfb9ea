"""Profiles one Python process with Ember and py-spy at once, and compares the hot functions."""
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import WORKLOADS, Daemon, Folded, Processes, cpu_seconds, wait_until
from runtimes import from_conda, python_of, python_versions

SECONDS = 10
RATE = 499
# py-spy pauses the process for each sample, so it keeps to its default rate.
PY_SPY_RATE = 100
HOT = 10
TOLERANCE = 0.04


def self_shares(profile: Folded) -> dict[str, float]:
    """Each sample counts for its innermost Python function."""
    counts: Counter[str] = Counter()
    for stack, count in profile.stacks.items():
        functions = [match for name in stack if (match := re.fullmatch(r"(\S+) \((.*)\)", name))]
        if functions:
            # py-spy leaves out the class, and may give more of the path.
            name, file = functions[-1].groups()
            counts[f"{name.rpartition('.')[2]} ({Path(file).name})"] += count
    return {name: count / profile.total for name, count in counts.items()}


def compare(daemon: Daemon, py_spy: Path, version: str) -> float:
    """Returns the largest difference among the functions that either finds hottest."""
    output = daemon.folder / "py-spy.folded"
    with Processes() as processes:
        pid = processes.start(python_of(version), WORKLOADS / "assorted.py").pid
        wait_until(lambda: cpu_seconds(pid) > 1.5, "Python to warm up")
        spy = processes.start(py_spy, "record", "--pid", pid, "--rate", PY_SPY_RATE, "--duration",
                              SECONDS, "--nolineno", "--format", "raw", "--output", output,
                              stdout=subprocess.DEVNULL)
        ours = self_shares(daemon.capture("--pid", pid, "-F", RATE, "--seconds", SECONDS))
        assert spy.wait() == 0
    theirs = self_shares(Folded(output.read_text()))
    hot = sorted(ours | theirs, key=lambda name: -max(ours.get(name, 0), theirs.get(name, 0)))[:HOT]
    print(f"\nPython {version:<36} Ember  py-spy")
    for name in hot:
        print(f"  {name:<40} {ours.get(name, 0):6.1%}  {theirs.get(name, 0):6.1%}")
    return max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in hot)


def main() -> None:
    if not shutil.which("py-spy") and not shutil.which("micromamba"):
        sys.exit("py-spy is missing: put it, or micromamba to fetch it with, on PATH")
    py_spy = Path(shutil.which("py-spy") or from_conda("py-spy", "py-spy") / "bin/py-spy")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with Daemon(Path(folder)) as daemon:
            worst = max(compare(daemon, py_spy, version) for version in python_versions())
    print(f"\nThe largest difference is {100 * worst:.1f} points.")
    sys.exit(worst > TOLERANCE)


main()
