"""Boots the distribution's own kernel in QEMU, for what must not be done to a shared machine."""
import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, EMBERCTL, EMBERD

KERNEL_CHOICES = ["linux-image-cloud-amd64", "linux-image-virtual"]
REAL_TIME_KERNEL_CHOICES = ["linux-image-rt-amd64", "linux-image-realtime"]
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
section() { echo "@@@ $1"; }
tell_of_hang() {
    sleep PATIENCE
    for task in /proc/[0-9]*/task/*; do
        [ -e $task/exe ] && echo "$task $(xargs -0 < $task/cmdline)" && head -8 $task/stack
    done
    tail /tmp/log
}
(tell_of_hang > /dev/console 2>&1 &)
. /script > /dev/OUTPUT 2>&1
poweroff -f
"""


def dependencies(package, prefix):
    listing = subprocess.run(["apt-cache", "depends", package], capture_output=True, text=True)
    return re.findall(rf"Depends: ({prefix}\d\S+)", listing.stdout)


def made_once(folder, fill):
    """Keeps what `fill` puts in a folder for later runs. Tests that run at once take turns."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def unpack_kernel(folder, choices=KERNEL_CHOICES):
    """The kernel package is only unpacked: installing it would change how the host boots."""
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    image = [name for choice in choices for name in dependencies(choice, "linux-image-")][0]
    subprocess.run(["apt-get", "download", "-qq", image, *dependencies(image, "linux-modules-")],
                   cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        package.unlink()


def unpacked_kernel():
    if chosen := os.environ.get("EMBER_GUEST_KERNEL"):
        return Path(chosen).resolve()
    return made_once(BUILD / "guest-kernel", unpack_kernel)


class Machine:
    """An x86-64 guest, which runs the host's own programs."""
    qemu = ["qemu-system-x86_64", "-serial", "chardev:console", "-serial", "chardev:output"]
    console = "ttyS0"
    output = "ttyS1"
    root = Path("/")
    ember = [EMBERD, EMBERCTL]

    @property
    def busybox(self):
        return shutil.which("busybox")

    @property
    def kernel(self):
        return next(unpacked_kernel().glob("boot/vmlinuz-*"))

    def libraries(self, program):
        linked = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        return re.findall(r"/(\S+) \(0x", linked)


class RealTimeMachine(Machine):
    @property
    def kernel(self):
        folder = made_once(BUILD / "guest-kernel-rt",
                           lambda folder: unpack_kernel(folder, REAL_TIME_KERNEL_CHOICES))
        return next(folder.glob("boot/vmlinuz-*"))


HOST = Machine()


def add_file(root, source, place):
    (root / place).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, root / place)


def add_program(root, program, machine=HOST):
    shutil.copy(program, root / "bin")
    for library in machine.libraries(program):
        add_file(root, machine.root / library, library)


def add_module(root, name):
    module = next(unpacked_kernel().rglob(f"{name}.ko*"))
    unpack = {".xz": "xzcat", ".zst": "zstdcat"}.get(module.suffix, "cat")
    (root / f"{name}.ko").write_bytes(subprocess.check_output([unpack, module]))


def boot(folder, initrd, cpus=1, memory=1024, arguments="", options=(), timeout=600,
         machine=HOST):
    """Runs a guest until it powers off. Gives what it wrote to the machine's output, by section.

    A line "@@@ NAME" begins a section, and the last one must be "end". Ask for more CPUs only where
    they are needed: on a crowded host, a kernel that boots on several can stall before its init.

    The CPUs share one thread. With a thread each, QEMU 7.2 can run kernel code that another CPU has
    since patched, and any program that opens and closes a kprobe then crashes the guest.
    """
    def written(name):
        return Path(folder, name).read_text(errors="replace")

    try:
        subprocess.run(
            [*machine.qemu, "-accel", "tcg,thread=single", "-smp", str(cpus), "-m", str(memory),
             "-chardev", f"file,id=console,path={folder}/console",
             "-chardev", f"file,id=output,path={folder}/output", "-display", "none", "-no-reboot",
             "-nic", "none", "-kernel", machine.kernel, "-initrd", initrd, *options,
             "-append",
             f"console={machine.console} quiet oops=panic panic=-1 mitigations=off {arguments}"],
            check=True, stdin=subprocess.DEVNULL, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise AssertionError(f"the guest hung:\n{written('output')}{written('console')}") from None
    output = written("output")
    parts = re.split(r"^@@@ (.*)\n", output, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert "end" in sections, output + written("console")
    return sections


def run_in_guest(folder, script, programs=(), modules=(), cpus=1, arguments="", files=(),
                 machine=HOST, options=(), timeout=600):
    """Runs a shell script as root. Gives its output by the names passed to `section`.

    The programs go to /bin. The files are paths from the machine's root, and keep their place.
    """
    root = folder / "root"
    for name in ["bin", "dev", "etc", "proc", "run", "sys", "tmp"]:
        (root / name).mkdir(parents=True)
    for program in [machine.busybox, *machine.ember, *programs]:
        add_program(root, program, machine)
    for file in files:
        add_file(root, machine.root / file, file)
    for shared in ["daemon.sh", "captures.sh"]:
        shutil.copy(Path(__file__).with_name(shared), root)
    for module in modules:
        add_module(root, module)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    shutil.copy(script, root / "script")
    (root / "init").write_text(
        INIT.replace("OUTPUT", machine.output).replace("PATIENCE", str(timeout * 3 // 4)))
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc > ../initrd", shell=True, cwd=root, check=True)
    return boot(folder, folder / "initrd", cpus, arguments=arguments, options=options,
                timeout=timeout, machine=machine)
