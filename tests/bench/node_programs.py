"""Node.js with default flags: real programs beside `--cpu-prof`, churn, and the cost of alloc."""
import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from captures import Capture
from expect import complete_share
from harness import REPOSITORY, Daemon, Folded, Processes, cpu_seconds, emberctl, wait_until
from node import (CHAIN, LEAST_CHURNED_SHARE, PRICES, SCRIPTS, TAXES, churned_share, is_javascript,
                  is_misnamed, node_of, releases)

MODULES = Path("/usr/share/nodejs")
PROGRAMS = {
    "tsc": [MODULES / "typescript/lib/tsc.js", "-p",
            REPOSITORY / "daemon/report/write/svg/jsconfig.json", "--skipLibCheck", "false"],
    "Express": [SCRIPTS / "server.js", 10],
}
ENVIRONMENT = {**os.environ, "NODE_PATH": str(MODULES)}
UNSEEN_BY_V8 = re.compile("CollectGarbage|RunAtExit|ReallyExit")
HOT = 10
TOLERANCE = 0.05
ALLOC_ROUNDS = 300_000
ALLOC_PAIRS = 3


def main_thread(daemon: Daemon, *command: object, kind: str = "cpu") -> Folded:
    """Its samples alone, without those of other threads or of child processes."""
    profile = daemon.run(*command, frequency=999, env=ENVIRONMENT, cwd=daemon.folder, timeout=900,
                         options=["--type", kind, "--by", "pid,tid", "--user-only"])

    def ids(stack: tuple[str, ...]) -> list[int]:
        return [int(label.rpartition("-")[2]) for label in stack[:2]]

    # A very large capture keeps no labels for its rarest stacks.
    profile = profile.where(lambda stack: "[over budget]" not in stack)
    first = min(map(ids, profile.stacks))
    return profile.where(lambda stack: ids(stack) == first)


def named_share(profile: Folded) -> float:
    """Of the JavaScript frames."""
    named = unnamed = 0.0
    for stack, count in profile.stacks.items():
        named += count * sum(map(is_javascript, stack))
        unnamed += count * sum(frame in ("[unknown]", "[JavaScript frames missing]")
                               for frame in stack)
    return named / (named + unnamed)


def own_shares(profile: Folded) -> dict[str, float]:
    """A sample counts for its innermost JavaScript function. V8 counts its collector apart,
    and does not see itself write the profile."""
    counts: dict[str, float] = {}
    for stack, count in profile.stacks.items():
        innermost = next(filter(is_javascript, reversed(stack)), None)
        if innermost and not any(map(UNSEEN_BY_V8.search, stack)):
            # V8 gives no inferred name where it has read a function from its snapshot.
            place = innermost[innermost.rindex(" ("):]
            counts[place] = counts.get(place, 0) + count
    return {place: count / sum(counts.values()) for place, count in counts.items()}


def real_programs(daemon: Daemon, node: Path, options: argparse.Namespace) -> bool:
    holds = True
    for name, arguments in PROGRAMS.items():
        plain = main_thread(daemon, node, *arguments)
        # V8 samples by the clock, whether or not the thread has a CPU.
        ours = own_shares(main_thread(daemon, node, "--cpu-prof", "--cpu-prof-name=v8", *arguments,
                                      kind="wall"))
        theirs = own_shares(Folded(emberctl("render", daemon.folder / "v8").stdout))
        hot = {place for shares in (ours, theirs)
               for place in sorted(shares, key=shares.get)[-HOT:]}
        apart, place = max((abs(ours.get(each, 0) - theirs.get(each, 0)), each) for each in hot)
        print(f"  {name}: {complete_share(plain):.2%} complete, {named_share(plain):.2%} named, "
              f"at most {100 * apart:.1f} points from --cpu-prof, in{place}")
        holds &= min(complete_share(plain), named_share(plain)) >= 0.99 and apart <= TOLERANCE
    return holds


def chain(daemon: Daemon, node: Path, options: argparse.Namespace) -> bool:
    profile = main_thread(daemon, node, SCRIPTS / "chain.js", 15)
    whole, prices, taxes = (profile.share(*CHAIN, *leaf) for leaf in [[], [PRICES], [TAXES]])
    print(f"  chain: in {whole:.1%}, with leaves at {prices / whole:.1%} and {taxes / whole:.1%}")
    return whole >= 0.95 and abs(prices / whole - 0.75) <= TOLERANCE


def churn(daemon: Daemon, node: Path, options: argparse.Namespace) -> bool:
    profile = main_thread(daemon, node, "--expose-gc", SCRIPTS / "churn.js", options.churn_seconds)
    wrong = profile.where(is_misnamed)
    print(f"  churn: {wrong.total:.0f} of {profile.total:.0f} samples misnamed, "
          f"{profile.share('[unknown]'):.1%} marked")
    if wrong.stacks:
        print(wrong)
    least = LEAST_CHURNED_SHARE[daemon.status()["sampler"]]
    return not wrong.stacks and churned_share(profile) > least


def alloc(daemon: Daemon, node: Path, options: argparse.Namespace) -> bool:
    """Two copies take turns on one CPU, so that a change in the machine's speed meets both."""
    made, ratios, counted = daemon.folder / "made", [], []
    for _ in range(ALLOC_PAIRS):
        with Processes() as processes:
            pair = [processes.start("taskset", "-c", 0, node, SCRIPTS / "garbage.js", ALLOC_ROUNDS,
                                    path) for path in [os.devnull, made]]
            wait_until(lambda: cpu_seconds(pair[1].pid) > 0.02, "Node.js to start")
            capture = Capture(daemon, type="alloc", pid=pair[1].pid)
            for process in pair:
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            alone, probed = (cpu_seconds(process.pid) for process in pair)
        size = sum(json.loads(made.read_text()).values())
        ratios.append(probed / alone - 1)
        counted.append(capture.folded().total / size)
    print(f"  alloc: slower by {statistics.median(ratios):.1%} ({min(ratios):.1%} to "
          f"{max(ratios):.1%}) at {size / alone / 1e9:.0f} GB/s, with {min(counted):.0%} to "
          f"{max(counted):.0%} of the bytes")
    return statistics.median(ratios) < TOLERANCE


def main() -> None:
    parts = {part.__name__: part for part in [chain, real_programs, churn, alloc]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", nargs="+", default=releases())
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--churn-seconds", type=int, default=300)
    options = parser.parse_args()
    holds = True
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with Daemon(Path(folder)) as daemon:
            for release in options.releases:
                print(f"Node.js {release}")
                for part in options.parts:
                    holds &= parts[part](daemon, node_of(release), options)
    sys.exit(not holds)


main()
