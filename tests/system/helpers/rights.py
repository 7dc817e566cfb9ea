"""Running emberd with fewer rights, and seeing which a process has."""
import subprocess
from pathlib import Path

from harness import EMBERD, words

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def emberd(folder, *arguments, config="/dev/null", program=EMBERD, prefix=(), **options):
    return subprocess.run(words([*prefix, program, "--config", config, "--socket",
                                 folder / "emberd.sock", "--data-dir", folder / "data",
                                 *arguments]),
                          capture_output=True, text=True, timeout=60, **options)


def without(capabilities):
    return "setpriv", "--bounding-set=-" + capabilities.replace(",", ",-")


def perf_needs_admin():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
