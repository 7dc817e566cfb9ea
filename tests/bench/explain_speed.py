"""How long explain takes on the generated day of a 64-CPU host: explain_speed.py STORE."""
import statistics
import sys
import time

from generated_day import END, HOUR, serving_day
from harness import Daemon
from serving import ask


def seconds_for(daemon: Daemon, query: str) -> float:
    began = time.monotonic()
    assert b"findings" in ask(daemon, f"/v1/explain?{query}").body
    return time.monotonic() - began


def main() -> None:
    has_missed = False
    with serving_day(sys.argv[1]) as daemon:
        for title, query, target in [
                ("5 exact minutes", f"range={END - 600}..{END - 300}", 1),
                ("5 rolled-up minutes", f"range={END - 9 * HOUR}..{END - 9 * HOUR + 300}", 1),
                ("a search of the day", f"last=1d&to={END}", 5)]:
            seconds = statistics.median(seconds_for(daemon, query) for _ in range(3))
            has_missed |= seconds > target
            print(f"{title}: {seconds:.2f} s, of {target} allowed")
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
