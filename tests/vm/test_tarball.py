"""The tarball in other releases of Debian, and in guests that have only busybox."""
import json
import re
import shutil
from pathlib import Path

import pytest

from arm64 import Arm64, CrossCompiler
from debian_root import host_sources
from guest import Machine, run_in_guest
from harness import BUILD, Folded
from package import make
from serving import run

SCRIPT = Path(__file__).with_name("tarball.sh")


@pytest.fixture(scope="module")
def tarball(root):
    make("dist")
    return next(BUILD.glob("ember-*-linux-amd64.tar.gz"))


def assert_it_works(sections):
    assert json.loads(sections["status"])["sampler"] == "bpf"
    assert Folded(sections["history"]).share("main", "outer", "hot") > 0.8


@pytest.mark.parametrize("release", ["bullseye", "trixie"])
def test_in_a_root_of_debian(release, tarball, build, folder):
    root = folder / "root"
    archive = next(line.split()[1] for line in host_sources() if "security" not in line)
    run("mmdebstrap", "--quiet", "--variant=essential", release, root,
        f"deb {archive} {release} main")
    for file in tarball, SCRIPT, build("spinner.c", "-static"):
        shutil.copy(file, root / "bin")
    output = run("unshare", "--mount", "--pid", "--fork", f"--mount-proc={root}/proc", "sh", "-c",
                 'mount --rbind /sys "$0/sys" && chroot "$0" sh /bin/tarball.sh', root)
    parts = re.split(r"^@@@ (.*)\n", output, flags=re.MULTILINE)
    assert_it_works(dict(zip(parts[1::2], parts[2::2])))


def in_bare_guest(machine, folder, *files):
    machine.ember = []
    sections = run_in_guest(folder, SCRIPT, files, machine=machine)
    assert not (folder / "root/lib").exists()
    return sections


def test_in_a_guest_that_has_only_busybox(tarball, build, folder):
    assert_it_works(in_bare_guest(Machine(), folder, tarball, build("spinner.c", "-static")))


def test_the_same_on_arm64(root, folder):
    machine = Arm64()
    machine.make("dist-archive")
    assert_it_works(in_bare_guest(machine, folder, *machine.build.glob("ember-*-arm64.tar.gz"),
                                  CrossCompiler(folder)("spinner.c", "-static")))
