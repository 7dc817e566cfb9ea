"""Go's releases, and building the workloads with them."""
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from harness import BUILD, WORKLOADS
from native import tool
from runtimes import from_conda

SOURCES = WORKLOADS / "go"
# From conda-forge. The oldest and the newest are always tried, and the system's own.
RELEASES = [f"1.{minor}" for minor in range(19, 27)]
OWN = re.search(r"go(1\.\d+)", tool("go", "version"))[1]


def releases():
    """Each is a number, or a folder from EMBER_GOROOTS."""
    others = RELEASES if os.environ.get("EMBER_ALL_RELEASES") else [RELEASES[0], RELEASES[-1]]
    return [*sorted({OWN, *(others if shutil.which("micromamba") else [])}),
            *filter(None, os.environ.get("EMBER_GOROOTS", "").split(":"))]


def run_go(release, *arguments, cgo=False, **settings):
    """Gives what it prints, on either stream."""
    program = ("go" if release == OWN else Path(release) / "bin/go" if "/" in release
               else from_conda(f"go{release}", f"go-nocgo={release}") / "bin/go")
    environment = {key: value for key, value in os.environ.items() if key != "GOROOT"}
    return tool(program, *arguments, cwd=SOURCES, stderr=subprocess.STDOUT,
                env={**environment, "CGO_ENABLED": f"{cgo:d}", "CC": "gcc", "GOTOOLCHAIN": "local",
                     "GOCACHE": BUILD / "go-cache", "GOFLAGS": "-buildvcs=false", **settings})


@cache
def built(folder, release, name, *flags, cgo=False, **settings):
    """Stripped."""
    output = folder / re.sub(r"\W", "_", f"{release}{flags}{cgo}{settings}") / name
    run_go(release, "build", "-ldflags=-s -w", *flags, "-o", output, f"{name}.go",
           *["with_cgo.go"] * cgo, cgo=cgo, **settings)
    return output
