"""How often `diff --fail-above 5%` is right about a 10 s command, unchanged and 10% slower."""
import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Compiler, Daemon, emberctl

SECONDS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory(prefix="ember-bench-") as name, Daemon(Path(name)) as daemon:
        folder = Path(name)
        program = Compiler(folder)("incidents.c")
        began = time.monotonic()
        subprocess.run([program, "steps", "1000"], check=True)
        steps = round(1000 * SECONDS / (time.monotonic() - began))
        statuses: dict[str, list[int]] = {"same": [], "slower": []}
        daemon.ctl("capture", "-o", folder / "same.ember", "--", program, "steps", steps)
        for _ in range(runs):
            (folder / "same.ember").rename(folder / "base.ember")
            for side, count in [("same", steps), ("slower", steps * 11 // 10)]:
                daemon.ctl("capture", "-o", folder / f"{side}.ember", "--", program, "steps", count)
            for side, results in statuses.items():
                result = emberctl("diff", folder / "base.ember", folder / f"{side}.ember",
                                  "--fail-above", "5%", status=None)
                results.append(result.returncode)
                print(side, result.stderr.splitlines()[-1], flush=True)
    passed, failed = statuses["same"].count(0), statuses["slower"].count(4)
    print(f"Unchanged: {passed} of {runs} pass. 10% slower: {failed} of {runs} fail.")
    sys.exit(min(passed, failed) < 0.95 * runs)


if __name__ == "__main__":
    main()
