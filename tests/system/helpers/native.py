"""What the tests of native stacks and names share."""
import os
import re
import shutil
import subprocess

from harness import BUILD, WORKLOADS, words

SPIN = 0.15  # Seconds of CPU time: about 150 samples at the highest rate.


def tool(*command, **options):
    return subprocess.run(words(command), check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


def profile(daemon, *command, **options):
    stacks = daemon.run(*command, frequency=999, **options)
    assert stacks.total >= 30, stacks
    return stacks


def is_whole(stack):
    return "[truncated]" not in stack


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]


def by_build_id(folder, binary):
    """Where the binary's debug file belongs in a debug folder."""
    digits = build_id(binary)
    path = folder / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def stripped(binary, folder):
    tool("strip", "-o", folder / binary.name, binary)
    return folder / binary.name


def without_section_headers(binary, folder):
    copy = shutil.copy(binary, folder)
    with open(copy, "r+b") as file:
        for offset, size in (40, 8), (60, 4):
            file.seek(offset)
            file.write(bytes(size))
    return copy


def write_debug_file(binary, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", binary, path)
    return path


def build_go(build, cgo, **environment):
    output = build.folder / "-".join([f"go-{cgo:d}", *environment.values()]) / "gopher"
    sources = ["gopher.go", "gopher_cgo.go"] if cgo else ["gopher.go"]
    if not output.exists():
        tool("go", "build", "-ldflags=-s -w", "-o", output, *sources, cwd=WORKLOADS,
             env={**os.environ, "CGO_ENABLED": f"{cgo:d}", "GOCACHE": BUILD / "go-cache",
                  "GOFLAGS": "-buildvcs=false", "GOTOOLCHAIN": "local", **environment})
    return output
