"""The releases of Node.js to try, and what their workloads should look like."""
import re
import shutil
import subprocess
from pathlib import Path

from harness import WORKLOADS
from runtimes import from_conda

SCRIPTS = WORKLOADS / "node"
RELEASES = ["18", "20", "22", "24", "26"]
CHAIN = ("route (chain.js:23)", "checkout (chain.js:19)", "totals (chain.js:15)")
PRICES, TAXES = "prices (chain.js:5)", "taxes (chain.js:10)"
PLAY = "play (churn.js:17)"
# Measured: 0.86 to 1, and 0.37 to 0.81. A busy machine reads later, when more of them have gone.
LEAST_CHURNED_SHARE = {"bpf": 0.4, "perf": 0.08}
CHURNED = re.compile(r"(?:inner|middle|outer)1(\d{6}) \((?:eval|reloaded\.js):(\d+)\)")


def own_release():
    return re.search(r"\d+", subprocess.check_output(["node", "-v"], text=True))[0]


def releases():
    """The system's own, and the others if they can be had."""
    return sorted({own_release(), *(RELEASES if shutil.which("micromamba") else [])})


def node_of(release):
    if release == own_release():
        return Path(shutil.which("node"))
    return from_conda(f"node{release}", f"nodejs={release}") / "bin" / "node"


def is_javascript(frame):
    return re.search(r" \(.*:\d+\)$", frame) is not None


def is_misnamed(stack):
    """For churn.js."""
    found = [match.groups() for match in map(CHURNED.fullmatch, stack) if match]
    return (len({number for number, _ in found}) > 1
            or any(int(number) % 50 + 1 != int(line) for number, line in found))


def churned_share(profile):
    """Of the samples in which churn.js runs a function that it made, those that name one."""
    named = profile.where(lambda stack: any(map(CHURNED.fullmatch, stack))).total
    unnamed = profile.where(lambda stack: (PLAY, "[unknown]") in zip(stack, stack[1:])
                            and not any(map(CHURNED.fullmatch, stack))).total
    return named / max(named + unnamed, 1)


def check_garbage(profile, made):
    """`made` is the bytes that garbage.js says each of its functions allocated."""
    for name, size in made.items():
        seen = profile.where(lambda stack: any(f.startswith(f"{name} (") for f in stack)).total
        assert 0.7 * size < seen < 1.3 * size, (name, seen, size, profile)
