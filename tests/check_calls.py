"""Fails on a circle of calls between the files of the collector, or those of the server."""
import graphlib
import subprocess
import sys
from pathlib import Path


def symbols(path: Path, option: str) -> list[str]:
    return subprocess.check_output(["nm", "--extern-only", "--just-symbols", option, path],
                                   text=True).split()


def main(build: str) -> int:
    for folder in ["daemon/collector", "daemon/server"]:
        objects = {str(source): Path(build, "objects", source).with_suffix(".o")
                   for source in Path(folder).rglob("*.c")}
        homes = {name: source for source, path in objects.items()
                 for name in symbols(path, "--defined-only")}
        calls = {source: {homes[name] for name in symbols(path, "--undefined-only")
                          if name in homes} for source, path in objects.items()}
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as error:
            print("a circle of calls:", " -> ".join(reversed(error.args[1])), file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
