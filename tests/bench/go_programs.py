"""Go, and labels. Usage: go_programs.py [server|slowdown|goroutines|tenants|traces]..."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import go
from captures import Capture, start_waiting
from harness import (WORKLOADS, Compiler, Daemon, Folded, Processes, cpu_seconds, emberctl,
                     wait_until)
from php_servers import answers, free_port
from serving import unpacked
from usage import memory_bytes

SECONDS = 15
HOT = 10
CADDYFILE = """{{
    admin 127.0.0.1:{admin}
    auto_https off
}}
http://127.0.0.1:{port} {{
    bind 127.0.0.1
    root * {root}
    encode gzip
    templates
    file_server
}}
"""
PAGE = """<ul>{{ range until 40 }}
<li>{{ printf "item %d" . | title | sha256sum }} {{ markdown "*new* and [cheap](/cart)" }}
{{ end }}</ul>"""


def innermost(stacks: Folded, skipped: tuple[str, ...]) -> Counter[str]:
    shares: Counter[str] = Counter()
    for stack, count in stacks.stacks.items():
        name = next((name for name in reversed(stack) if not name.startswith(skipped)), stack[-1])
        shares[name] += 100 * count / stacks.total
    return shares


def compare(title: str, ours: Folded, theirs: Folded, *skipped: str) -> None:
    left, right = innermost(ours, skipped), innermost(theirs, skipped)
    names = [name for name, _ in (left + right).most_common(HOT)]
    print(f"{title}: at most {max(abs(left[name] - right[name]) for name in names):.1f} points "
          f"apart; totals {ours.total:,.0f} and {theirs.total:,.0f}; "
          f"{100 - 100 * ours.share('[truncated]'):.1f}% complete")
    for name in names:
        print(f"  {left[name]:5.1f} {right[name]:5.1f}  {name[-90:]}")


def server(daemon: Daemon, processes: Processes, folder: Path) -> None:
    port, admin = free_port(), free_port()
    (folder / "index.html").write_text(PAGE)
    (folder / "Caddyfile").write_text(CADDYFILE.format(admin=admin, port=port, root=folder))
    pid = processes.start(unpacked("caddy"), "run", "--config", folder / "Caddyfile",
                          env={"HOME": str(folder)}, stderr=subprocess.DEVNULL).pid
    wait_until(lambda: answers(port) and answers(admin), "Caddy to listen")
    for connections, threads in (64, 1), (200, 1):
        # The second keeps its connections all but idle.
        (folder / "slow.lua").write_text("function delay() return 5000 end")
        processes.start("wrk", f"-c{connections}", f"-t{threads}", "-d1h", "-H",
                        "Accept-Encoding: gzip", *["-s", folder / "slow.lua"] * (connections > 64),
                        f"http://127.0.0.1:{port}/", stdout=subprocess.DEVNULL)
    time.sleep(3)

    def own(paths: list[str], *options: str) -> Folded:
        files = [folder / f"{number}.pprof" for number in range(len(paths))]
        for file, path in zip(files, paths):
            file.write_bytes(urlopen(f"http://127.0.0.1:{admin}/debug/pprof/{path}").read())
            time.sleep(0.2)
        return Folded(emberctl("render", *files, *options).stdout)

    def both(kind: str, paths: list[str], *options: str) -> tuple[Folded, Folded]:
        with ThreadPoolExecutor() as pool:
            ours = pool.submit(daemon.capture, SECONDS, "--type", kind, "-p", pid, "-U")
            theirs = own(paths, *options)
            return ours.result(), theirs

    compare("CPU", *both("cpu", [f"profile?seconds={SECONDS}"]))
    compare("allocation", *both("alloc", [f"allocs?seconds={SECONDS}"], "--sample-index",
                                "alloc_space"), "runtime.")
    ours, theirs = both("goroutine", ["goroutine"] * 20)
    theirs.stacks = Counter({stack: count / 20 for stack, count in theirs.stacks.items()})
    compare("goroutines", ours, theirs, "runtime.", "[")


def slowdown(daemon: Daemon, processes: Processes, folder: Path) -> None:
    """Two copies take turns on one CPU, so that a change in the machine's speed meets both."""
    program = go.built(folder, go.OWN, "plain")
    rounds = 8000
    ratios, counted = [], []
    for _ in range(7):
        pair = [start_waiting(lambda *command, **options: processes.start(
            "taskset", "-c", 0, *command, **options), program, "allocate", rounds,
            stdout=subprocess.DEVNULL) for _ in range(2)]
        time.sleep(0.2)
        capture = Capture(daemon, type="alloc", pid=pair[1].pid)
        for process in pair:
            process.stdin.write(b"\n")
            process.stdin.flush()
        for process in pair:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        alone, probed = (cpu_seconds(process.pid) for process in pair)
        ratios.append(100 * (probed / alone - 1))
        counted.append(capture.folded().total / (rounds * 1.25 * 2**20))
    print(f"alloc slows a program that allocates {rounds * 1.25 / 1024 / alone:.1f} GB/s by "
          f"{statistics.median(ratios):.1f}% ({min(ratios):.1f} to {max(ratios):.1f}), and counts "
          f"{min(counted):.0%} to {max(counted):.0%} of the bytes")


def goroutines(daemon: Daemon, processes: Processes, folder: Path) -> None:
    process = processes.start(go.built(folder, go.OWN, "plain"), "park", 100000,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    times = []
    for _ in range(5):
        began = time.monotonic()
        total = daemon.capture("--type", "goroutine", "-p", process.pid, "--seconds", 0.001).total
        times.append(time.monotonic() - began)
    print(f"a whole capture of {total:,.0f} goroutines takes {statistics.median(times):.2f} s "
          f"(at most {max(times):.2f})")


def tenants(daemon: Daemon, processes: Processes, folder: Path) -> None:
    pid = processes.start(go.built(folder, go.OWN, "requests"), "tenants", 1000).pid
    stacks = daemon.capture("-p", pid, "--by", "label:tenant")
    print(f"tenants at 70:30: {stacks.share('a'):.1%} and {stacks.share('b'):.1%} of "
          f"{stacks.total:.0f} samples")


def traces(daemon: Daemon, processes: Processes, folder: Path) -> None:
    """At the highest rate, so that the history gets as many of the ids as it can."""
    program = Compiler(folder)("traced/server.c", WORKLOADS / "traced/sdk.c", "-rdynamic")
    with Daemon(Path(tempfile.mkdtemp(dir=folder)), "--frequency", 999) as fast:
        process = processes.start(program, stdin=subprocess.PIPE)
        process.stdin.write(b"flood\n")
        process.stdin.flush()
        sizes = []
        for _ in range(6):
            time.sleep(20)
            sizes.append(f"{memory_bytes(fast.pids) / 2**20:.1f}")
        ids = {int(stack[0], 16) - 0xabc0000 for stack in fast.dump(
            "-p", process.pid, "--by", "label:trace_id").stacks if stack[0][0] != "["}
    print(f"{max(ids):,} trace ids, {len(ids):,} of them sampled; MB after each 20 s: "
          + ", ".join(sizes))


def main() -> None:
    for name in sys.argv[1:] or ["server", "slowdown", "goroutines", "tenants", "traces"]:
        with tempfile.TemporaryDirectory() as path, Daemon(Path(path)) as daemon, \
                Processes() as processes:
            globals()[name](daemon, processes, Path(path))


if __name__ == "__main__":
    main()
