"""
Usage: stacks.py EMBERCTL [LOAD...]. Runs real programs under Ember and under perf, and prints the
share of samples with a user stack that reach the thread's entry. Only the load is ever sampled.
"""
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
SECONDS = 3
TARGET = 0.995
PERF_MODES = ["fp", "dwarf", "dwarf,65528"]
# This favours perf: any of these will do, even short of the entry or with frames skipped below.
PERF_ROOTS = re.compile(
    r" (_start|_dl_start\w*|__libc_start_\w+|start_thread|\w*clone3?"
    r"|runtime\.(goexit|mstart|mcall|morestack|systemstack|rt0_go)(\.abi0)?)(@.*)?$", re.M)
PERF_USER_FRAME = re.compile(r"^\s+(?!ffff[0-9a-f]{12} )[0-9a-f]+ ", re.M)
PERF_NO_USER_STACK = re.compile(r" (do_exit|\w*sys_execve)$", re.M)
UNPRIVILEGED = "setpriv --reuid 65534 --regid 65534 --clear-groups"


class Load(NamedTuple):
    title: str
    setup: str
    script: str
    script_for_perf: str = ""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def unpack(packages: str) -> str:
    return f"apt-get download -qq {packages} && for package in *.deb; do dpkg -x $package .; done"


def with_server(server: str, ready: str, client: str) -> str:
    return (f"{server} & trap 'kill $!; wait' EXIT; "
            f"until {ready}; do kill -0 $!; sleep 0.1; done; {client}")


def all_loads() -> dict[str, Load]:
    port = free_port()
    postgres = "$PWD/usr/lib/postgresql/*/bin"
    database = "-h $PWD/data -U ember postgres"
    temporary = " ".join(f"{kind}_temp_path .;"
                         for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    nginx_config = (f"daemon off; pid pid; worker_processes 2; events {{}} http {{ {temporary} "
                    f"access_log off; gzip on; server {{ listen 127.0.0.1:{port}; root .; }} }}")
    rustc = f"rustc -Copt-level=3 {WORKLOADS}/crab.rs"
    return {
        "postgres": Load(
            "PostgreSQL, pgbench",
            "version=$(apt-cache depends postgresql | grep -om1 'postgresql-[0-9]\\+'); "
            + unpack("$version postgresql-client-${version#*-}")
            + f" && install -d -o 65534 data && {UNPRIVILEGED} {postgres}/initdb -N -U ember data",
            with_server(f"{UNPRIVILEGED} {postgres}/postgres -F -D data -h '' -k $PWD/data",
                        f"{postgres}/pg_isready -h $PWD/data",
                        f"{postgres}/pgbench -i -s 2 {database}; "
                        f"{postgres}/pgbench -c 4 -j 2 -T {SECONDS} {database}")),
        "redis": Load(
            "Redis, redis-benchmark",
            # One program does both jobs, and goes by the name that it is run as.
            "ln -s $(command -v redis-check-rdb) redis-server",
            with_server("./redis-server --port 0 --unixsocket socket --save ''",
                        "redis-cli -s socket ping",
                        "redis-benchmark -s socket -q -n 60000 -r 10000 "
                        "-t set,get,lpush,zadd,hset,lrange_100")),
        "nginx": Load(
            "nginx, wrk",
            unpack("nginx") + f" && echo '{nginx_config}' > conf && seq 2000 > index.html",
            with_server("usr/sbin/nginx -p $PWD -c conf -e stderr", "test -e pid",
                        f"wrk -d {SECONDS} -H 'Accept-Encoding: gzip' http://127.0.0.1:{port}/")),
        "c++": Load("Parallel C++ build", "true",
                    f"seq 4 | xargs -P 4 -I N g++ -O2 -g {WORKLOADS}/templates.cpp -o programN"),
        "rustc": Load("rustc, building for release", "true", f"{rustc}; {rustc}; {rustc}"),
        "rust": Load("Rust program, release build", rustc, f"./crab {SECONDS}"),
        # perf cannot name stripped Go, so its stacks could not be judged.
        "go": Load("Go program, stripped",
                   f"export GOCACHE=$PWD/cache; go build -o full {WORKLOADS}/gopher.go && "
                   f"go build -ldflags='-s -w' -o bare {WORKLOADS}/gopher.go",
                   f"./bare busy {SECONDS}", f"./full busy {SECONDS}"),
    }


def run(folder: Path, *command: object) -> str:
    result = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True,
                            errors="replace", env={**os.environ, "DEBUGINFOD_URLS": "",
                                                   "LC_ALL": "C"})
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def under_ember(folder: Path, emberctl: Path, script: str) -> tuple[float, int]:
    folded = run(folder, emberctl, "capture", "--standalone", "-F", 999, "--user-only", "--",
                 "sh", "-ec", script + "; touch done")
    (folder / "done").unlink()
    total = 0
    cut: Counter[str] = Counter()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = stack.split(";")
        if len(frames) > 1 and frames[1] not in ("[exec]", "[exit]", "[lost]"):
            total += int(count)
            if frames[1] == "[truncated]":
                cut[";".join(frames[:4])] += int(count)
    for stack, samples in cut.most_common(5):
        print(f"  cut {samples} times: {stack[:200]}", file=sys.stderr)
    return 1 - sum(cut.values()) / total, total


def under_perf(folder: Path, mode: str, script: str) -> float:
    run(folder, "perf", "record", "-N", "-e", "cpu-clock", "-F", 299, "--call-graph", mode,
        "-o", "perf.data", "--", "sh", "-ec", script + "; touch done")
    (folder / "done").unlink()
    text = run(folder, "perf", "script", "-i", "perf.data", "-F", "comm,ip,sym", "--no-inline",
               "--max-stack", 1024)
    (folder / "perf.data").unlink()
    samples = [sample for sample in text.split("\n\n")
               if PERF_USER_FRAME.search(sample) and not PERF_NO_USER_STACK.search(sample)]
    return sum(bool(PERF_ROOTS.search(sample)) for sample in samples) / len(samples)


def measure(emberctl: Path, load: Load) -> float:
    folder = Path(tempfile.mkdtemp(prefix="ember-stacks-"))
    try:
        folder.chmod(0o755)
        run(folder, "sh", "-ec", load.setup)
        share, samples = under_ember(folder, emberctl, load.script)
        theirs = [under_perf(folder, mode, load.script_for_perf or load.script)
                  for mode in PERF_MODES]
    finally:
        shutil.rmtree(folder)
    print(f"| {load.title} | {samples:,} | {share:.2%} |",
          " | ".join(f"{figure:.1%}" for figure in theirs), "|", flush=True)
    return share


def main() -> None:
    loads = all_loads()
    names = sys.argv[2:] or list(loads)
    if os.geteuid() != 0 or not set(names) <= set(loads):
        sys.exit(f"run sudo make bench-stacks, with LOADS from: {' '.join(loads)}")
    print("| Load | Samples | Ember |", " | ".join(f"perf {mode}" for mode in PERF_MODES), "|")
    print("|---" * (3 + len(PERF_MODES)) + "|")
    short = [name for name in names if measure(Path(sys.argv[1]).resolve(), loads[name]) < TARGET]
    if short:
        print(f"Ember is below {TARGET:.1%} on: {' '.join(short)}")
    # rustc is here to show a limit: some of its stacks are larger than the sampler copies.
    sys.exit(bool(set(short) - {"rustc"}))


if __name__ == "__main__":
    main()
