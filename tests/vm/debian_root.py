"""A minimal Debian that boots with systemd, made from the host's own apt sources."""
import hashlib
import shutil
import subprocess

from guest import boot, made_once
from harness import BUILD
from serving import run

# dbus lets systemd-run wait for a unit.
PACKAGES = ["dbus", "systemd", "systemd-sysv", "udev"]

CHECKS_UNIT = """[Unit]
After=dbus.service
[Service]
ExecStart=/bin/sh -c "/bin/sh /work/script > /dev/ttyS1 2>&1; systemctl poweroff"
"""


def host_sources():
    listing = run("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)",
                  "Created-By: Packages", "Origin: Debian")
    assert listing, "apt knows no Debian archive: run this on Debian, after apt-get update"
    return sorted(set(listing.splitlines()))


def root_archive(packages):
    """An archive, because `sudo make` hands all of build/ to the user who called it."""
    names = ",".join(sorted({*PACKAGES, *packages}))

    def fill(folder):
        subprocess.run(["mmdebstrap", "--quiet", "--variant=minbase", f"--include={names}", "",
                        folder / "root.tar", *host_sources()], check=True, stdin=subprocess.DEVNULL)

    key = hashlib.sha256(names.encode()).hexdigest()[:8]
    return made_once(BUILD / f"guest-debian-{key}", fill) / "root.tar"


class DebianGuest:
    """Runs /work/script as a service at each boot. The disk lasts from one boot to the next."""

    def __init__(self, folder, packages, files):
        self.folder = folder
        root = folder / "root"
        root.mkdir()
        run("tar", "-xf", root_archive(packages), "-C", root, "--numeric-owner")
        (root / "work").mkdir()
        for name, source in files.items():
            shutil.copy(source, root / "work" / name)
        (root / "etc/systemd/system/checks.service").write_text(CHECKS_UNIT)
        run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "1G")
        shutil.rmtree(root)
        # Debian's cloud kernel has NVMe and ext4 built in, so it needs nothing from an initrd.
        (folder / "initrd").write_bytes(bytes(512))

    def boot(self, arguments=""):
        return boot(self.folder, self.folder / "initrd", timeout=1800,
                    arguments=f"root=/dev/nvme0n1 rw systemd.wants=checks.service {arguments}",
                    options=["-drive", f"file={self.folder}/disk,format=raw,if=none,id=disk",
                             "-device", "nvme,drive=disk,serial=root"])
