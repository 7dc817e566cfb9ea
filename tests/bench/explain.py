"""Plants incidents on a busy host, ends every process, and then asks `explain` with no selector."""
import argparse
import os
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from busy_host import Host
from harness import Daemon
from incidents import UNIT_SUFFIX, Window, ask
from planted import INCIDENTS, sleep_until

WARM_UP_SECONDS = 25
RECOVERY_SECONDS = 3


def record(folder: Path, names: list[str], quiet_count: int, seconds: int) -> dict[str, str]:
    """The range of each incident and quiet window."""
    windows = {}
    with ExitStack() as stack:
        host = Host(folder, stack)
        time.sleep(WARM_UP_SECONDS)
        for name in [*(f"quiet {number}" for number in range(quiet_count)), *names]:
            if name in INCIDENTS:
                time.sleep(RECOVERY_SECONDS + seconds)
            with Window() as window:
                if name in INCIDENTS:
                    INCIDENTS[name][0](host, window.start + seconds)
                sleep_until(window.start + seconds)
            windows[name] = str(window)
    return windows


def describe(finding: dict) -> str:
    """A finding about another's process counts, but is not shown."""
    if not finding.get("unit", "").endswith(UNIT_SUFFIX):
        return f"{finding['kind']}, in a process that is not the benchmark's"
    return f"{finding['kind']} {finding['summary'].replace(UNIT_SUFFIX[:-8], '')}"


def judge(daemon: Daemon, windows: dict[str, str]) -> bool:
    right: dict[bool, list[bool]] = {False: [], True: []}
    alarms = []
    for name, window in windows.items():
        findings = ask(daemon, "explain", window)["findings"]
        first = describe(findings[0]) if findings else "nothing"
        if name in INCIDENTS:
            _, cause, is_held_out = INCIDENTS[name]
            right[is_held_out].append(bool(re.search(cause, first)))
            print(f"{'right' if right[is_held_out][-1] else 'WRONG'}  {name}, of {len(findings)}"
                  f" findings: {first}")
        else:
            alarms.append(bool(findings))
            if findings:
                print(f"ALARM  {name}: {first}")
    for is_held_out, title in [(False, "Incidents"), (True, "Held out of the tuning")]:
        print(f"{title}: {sum(right[is_held_out])} of {len(right[is_held_out])} right")
    print(f"Quiet windows: {sum(alarms)} of {len(alarms)} gave a finding")
    verdicts = right[False] + right[True]
    return sum(verdicts) >= 13 / 15 * len(verdicts) and sum(alarms) <= len(alarms) / 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=8, help="the length of a window")
    parser.add_argument("--quiet", type=int, default=40, help="how many quiet windows")
    parser.add_argument("--incidents", nargs="*", choices=INCIDENTS, default=list(INCIDENTS))
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("Sampling needs root: run sudo make bench-explain")
    with tempfile.TemporaryDirectory(prefix="ember-bench-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        with Daemon(folder) as daemon:
            windows = record(folder, options.incidents, options.quiet, options.seconds)
            is_met = judge(daemon, windows)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
