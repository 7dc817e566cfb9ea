"""How long whole commands take on the generated day of a 64-CPU host: dump_speed.py STORE."""
import sys
import time

from generated_day import DAY_START, END, HOUR, serving_day
from harness import Daemon
from overhead import print_head, print_row, spread

NOON = DAY_START + 12 * HOUR
ACROSS_DICTIONARIES = f"{NOON - 150}..{NOON + 150}"
COMMANDS = [("dump --comm app7 --format svg", ACROSS_DICTIONARIES),
            *((f"dump --format {name}", ACROSS_DICTIONARIES)
              for name in ("top", "svg", "folded", "pprof")),
            ("dump --format svg", f"{DAY_START}..{END}")]
ROUNDS = 5


def seconds_for(daemon: Daemon, command: str, span: str) -> float:
    began = time.monotonic()
    daemon.ctl(*command.split(), span, "-q", "-o", daemon.folder / "out")
    return time.monotonic() - began


def main() -> None:
    print_head("Command", "Range", "Output, KB", "Time, s")
    with serving_day(sys.argv[1]) as daemon:
        for command, span in COMMANDS:
            times = [seconds_for(daemon, command, span) for _ in range(ROUNDS)]
            print_row(command, span, f"{(daemon.folder / 'out').stat().st_size // 1024:,}",
                      spread(times, 1, 2))


if __name__ == "__main__":
    main()
