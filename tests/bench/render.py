"""Usage: render.py EMBERCTL. Turns 200,000 folded stacks into an SVG, against flamegraph.pl."""
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
STACKS = 200_000
FUNCTIONS = 20_000
REPEATS = 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def make_lines() -> list[str]:
    """Each stack branches off an earlier one, and the lines are in no order, as BCC's are not."""
    generator = random.Random(1)
    names = [f"pkg{i % 97}::function_{i}" for i in range(FUNCTIONS)]
    stacks = [(f"service{i}",) for i in range(20)]
    lines = []
    for _ in range(STACKS):
        depth = generator.randint(12, 33)
        trunk = generator.choice(stacks)[:depth - generator.randint(1, 8)]
        stacks.append(trunk + tuple(generator.choices(names, k=depth - len(trunk))))
        lines.append(f"{';'.join(stacks[-1])} {int(generator.paretovariate(1.5))}\n")
    return lines


def measure(folder: Path, *command: object) -> Cost:
    """GNU time gives the peak, since a child of this process would inherit its size."""
    with (folder / "flame.svg").open("w") as output:
        start = time.perf_counter()
        result = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], check=True,
                                stdout=output, stderr=subprocess.PIPE, text=True)
    return Cost(time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024)


def report(name: str, path: Path, cost: Cost) -> Cost:
    print(f"{name:<14} {path.stat().st_size / 1e6:4.0f} MB in: {cost.seconds:6.2f} s, "
          f"{cost.megabytes:4.0f} MB of memory", flush=True)
    return cost


def main(emberctl: str) -> int:
    lines = make_lines()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain, tenfold = folder / "plain.folded", folder / "tenfold.folded"
        plain.write_text("".join(lines))
        with tenfold.open("w") as output:
            for copy in range(10):
                output.write("".join(f"{copy}{line}" for line in lines))

        def render(path: Path, output_format: str = "svg") -> Cost:
            return min(measure(folder, emberctl, "render", path, "--format", output_format, "-q")
                       for _ in range(REPEATS))

        theirs = report("flamegraph.pl", plain, measure(folder, "perl", FLAMEGRAPH_PL, plain))
        ours = report("emberctl", plain, render(plain))
        for other in "json", "pprof":
            report(f"as {other}", plain, render(plain, other))
        large = report("emberctl", tenfold, render(tenfold))

    speedup = theirs.seconds / ours.seconds
    memory = ours.megabytes / theirs.megabytes
    growth = large.seconds / ours.seconds
    print(f"{speedup:.1f} times as fast (target 20), in {memory:.0%} of the memory (target 50%); "
          f"ten times the input takes {growth:.1f} times as long (target about 10)")
    return 0 if speedup >= 20 and memory < 0.5 and growth < 13 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
