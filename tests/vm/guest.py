"""Boots the distribution's own kernel in QEMU, for what must not be done to a shared machine."""
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, EMBERCTL, EMBERD

KERNEL_CACHE = BUILD / "guest-kernel"
KERNEL_CHOICES = ["linux-image-cloud-amd64", "linux-image-virtual"]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
section() { echo "@@@ $1"; }
. /script > /dev/ttyS1 2>&1
poweroff -f
"""


def dependencies(package, prefix):
    listing = subprocess.run(["apt-cache", "depends", package], capture_output=True, text=True)
    return re.findall(rf"Depends: ({prefix}\d\S+)", listing.stdout)


def unpacked_kernel():
    """The kernel package is only unpacked: installing it would change how the host boots."""
    if not KERNEL_CACHE.exists():
        partial = KERNEL_CACHE.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        image = [name for choice in KERNEL_CHOICES
                 for name in dependencies(choice, "linux-image-")][0]
        subprocess.run(["apt-get", "download", "-qq", image,
                        *dependencies(image, "linux-modules-")], cwd=partial, check=True)
        for package in partial.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, partial], check=True)
            package.unlink()
        partial.rename(KERNEL_CACHE)
    return KERNEL_CACHE


def add_program(root, program):
    shutil.copy(program, root / "bin")
    linked = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", linked):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def add_module(root, name):
    module = next(unpacked_kernel().rglob(f"{name}.ko*"))
    unpack = {".xz": "xzcat", ".zst": "zstdcat"}.get(module.suffix, "cat")
    (root / f"{name}.ko").write_bytes(subprocess.check_output([unpack, module]))


def run_in_guest(folder, script, programs=(), modules=(), cpus=2, arguments=""):
    """Runs a shell script as root. Gives its output by the names passed to `section`."""
    root = folder / "root"
    for name in ["bin", "dev", "etc", "proc", "run", "sys", "tmp"]:
        (root / name).mkdir(parents=True)
    for program in [shutil.which("busybox"), EMBERD, EMBERCTL, *programs]:
        add_program(root, program)
    for module in modules:
        add_module(root, module)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    shutil.copy(script, root / "script")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc > ../initrd", shell=True, cwd=root, check=True)

    subprocess.run(
        ["qemu-system-x86_64", "-accel", "tcg", "-nic", "none", "-m", "1024", "-smp", str(cpus),
         "-display", "none", "-no-reboot", "-serial", f"file:{folder}/console",
         "-serial", f"file:{folder}/output", "-initrd", folder / "initrd",
         "-kernel", next(unpacked_kernel().glob("boot/vmlinuz-*")),
         "-append", f"console=ttyS0 quiet panic=-1 mitigations=off {arguments}"],
        check=True, stdin=subprocess.DEVNULL, timeout=600)
    output = Path(folder, "output").read_text(errors="replace")
    parts = re.split(r"^@@@ (.*)\n", output, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert "end" in sections, output + Path(folder, "console").read_text(errors="replace")
    return sections
