"""An arm64 guest with pointer authentication, and Ember cross-built for it against a sysroot."""
import os
import re
import subprocess
import zlib

from guest import Machine, made_once
from harness import BUILD, REPOSITORY, Compiler, words

CROSS_COMPILE = "aarch64-linux-gnu-"
LIBRARY_FOLDERS = ["lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu", "lib"]
GUEST_PACKAGES = ["linux-image-cloud-arm64", "busybox-static", "python3-minimal", "libc6-dbg",
                  "check", "openjdk-17-jre-headless", "nodejs", "perl-base"]


def extract_packages(folder):
    """As docs/cross-building.md does, with what the guest needs added."""
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    sources = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)",
         "Origin: Debian", "Created-By: Packages"])
    assert sources, "the arm64 guest is made of Debian's packages, and apt has no source for them"
    libraries = re.findall(r"^\S+-dev$", "".join(
        (REPOSITORY / f"tests/packages/{name}.txt").read_text() for name in ["build", "dist"]),
        flags=re.MULTILINE)
    subprocess.run(["mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64",
                    "--include", ",".join(libraries + GUEST_PACKAGES), "", folder, "-"],
                   input=sources, check=True)
    for link in list(folder.glob("**/lib/**/*")):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(folder / target[1:], link.parent))


def make(*arguments, **options):
    """Apart from the make that runs the tests, whose variables are for the host."""
    environment = {"PATH": os.environ["PATH"],
                   **{name: value for name, value in os.environ.items() if "CCACHE" in name}}
    return subprocess.run(words(["make", "-s", f"-j{os.cpu_count()}", *arguments]), cwd=REPOSITORY,
                          env=environment, capture_output=True, text=True, **options)


class CrossCompiler(Compiler):
    def __call__(self, source, *flags, compiler=f"{CROSS_COMPILE}gcc", name=None):
        return super().__call__(source, *flags, compiler=compiler, name=name)


class Arm64(Machine):
    # QEMU's own algorithm for signing pointers is far faster than the architecture's.
    qemu = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on",
            "-serial", "chardev:console", "-device", "pci-serial,chardev=output"]
    console = "ttyAMA0"
    output = "ttyS0"
    build = BUILD / "arm64"
    ember = [build / "emberd", build / "emberctl"]
    unwind_test = build / "unit/arm64_unwind"

    def __init__(self):
        checksum = zlib.crc32(repr(GUEST_PACKAGES).encode()
                              + (REPOSITORY / "tests/packages/dist.txt").read_bytes())
        self.root = made_once(BUILD / f"arm64-sysroot-{checksum:x}", extract_packages)
        self.make("all", "arm64-unwind-test")

    def make(self, *targets):
        result = make(f"CROSS_COMPILE={CROSS_COMPILE}", f"SYSROOT={self.root}",
                      f"BUILD={os.path.relpath(self.build, REPOSITORY)}", "WERROR=-Werror",
                      *targets)
        assert result.returncode == 0, result.stderr

    @property
    def busybox(self):
        return self.find("bin/busybox", ["", "usr"])

    @property
    def kernel(self):
        return next(self.root.glob("boot/vmlinuz-*"))

    def find(self, name, folders=LIBRARY_FOLDERS):
        return next(path for folder in folders if (path := self.root / folder / name).exists())

    def libraries(self, program):
        found, pending = set(), [program]
        for file in pending:
            listing = subprocess.run(["readelf", "-dl", file], capture_output=True,
                                     text=True).stdout
            found.update(re.findall(r"interpreter: /(\S+)\]", listing))
            for name in re.findall(r"Shared library: \[(\S+)\]", listing):
                if (library := self.find(name)) not in pending:
                    pending.append(library)
                    found.add(library.relative_to(self.root))
        return found
