"""doctor names the package with a file's debug symbols, and the command that installs it."""
import json
import os
import shutil

import pytest

from harness import unique_name, wait_until
from native import build_id, tool


def finding_for(daemon, pid, ending):
    def look():
        report = json.loads(daemon.ctl("doctor", "--json", "--pid", pid).stdout)
        return [each for each in report["findings"]
                if each["reason"] == "no_symbol" and each["binary"].endswith(ending)]

    return wait_until(look, "a finding")[0]


def test_a_program_of_this_host(daemon, spawn):
    pid = spawn("/usr/bin/cksum", "/dev/zero").pid
    command = "apt install coreutils-dbgsym=" + tool("dpkg-query", "-Wf", "${Version}", "coreutils")
    finding = finding_for(daemon, pid, "/cksum")
    assert (finding["package"], finding["command"]) == ("coreutils-dbgsym", command)
    assert "container" not in finding["fix"]
    assert f"`{command}`" in daemon.ctl("doctor", "--pid", pid).stdout


@pytest.fixture
def program(build):
    return build("spinner.c", "-static", "-s", name="shop")


@pytest.fixture
def in_container(daemon, spawn, folder):
    """Runs /usr/bin/shop beneath folder/root, and gives the finding for it."""
    def run():
        pid = spawn("unshare", "--mount", "sh", "-c", "mount --bind root root && cd root && "
                    "PATH=$PATH:/usr/sbin && pivot_root . . && exec /usr/bin/shop 1000",
                    cwd=folder).pid
        finding = finding_for(daemon, pid, "/usr/bin/shop")
        assert "inside its container" in finding["fix"] or not finding["command"]
        return finding["command"]

    (folder / "root").mkdir()
    return run


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_dpkg_and_the_index_of_apt(in_container, program, folder):
    architecture = tool("dpkg", "--print-architecture").strip()
    write(folder / "deb/DEBIAN/control", "Package: shop-server\nVersion: 1:2.0~rc1-3\n"
          f"Architecture: {architecture}\nMulti-Arch: same\nMaintainer: none\nDescription: none\n")
    tool("install", "-D", program, folder / "deb/usr/bin/shop")
    tool("dpkg-deb", "--build", folder / "deb", folder / "shop.deb")
    tool("dpkg", f"--root={folder}/root", "--log=/dev/null", "--install", folder / "shop.deb",
         env={"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})
    assert in_container() == f"apt install shop-server-dbgsym:{architecture}=1:2.0~rc1-3"
    write(folder / "root/var/lib/apt/lists/example_main_Packages",
          f"Package: other-dbg\nBuild-Ids: {'0' * 40}\n\n"
          f"Package: shop-dbg\nBuild-Ids: {'1' * 40} {build_id(program)}\n")
    assert in_container() == f"apt install shop-dbg:{architecture}=1:2.0~rc1-3"


def test_rpm(in_container, program, folder):
    for name, path in ("decoy", "/opt/bin/shop"), ("shop-server", "/usr/bin/shop"):
        write(folder / "shop.spec", f"Name: {name}\nVersion: 2.0\nRelease: 3.el9\nSummary: none\n"
              f"License: none\n%description\n%install\ninstall -D {program} %buildroot{path}\n"
              f"install -D /dev/null %buildroot/etc/{name}\n%files\n/etc/{name}\n{path}\n")
        tool("rpmbuild", "--quiet", "-bb", "-D", f"_topdir {folder}", "-D", "_build_id_links none",
             "-D", "__os_install_post %nil", folder / "shop.spec", env={
                 "PATH": os.environ["PATH"], "HOME": folder})
    tool("rpm", "--root", folder / "root", "--dbpath", "/var/lib/rpm", "--nodeps", "--install",
         *sorted(folder.glob("RPMS/*/*.rpm")))
    assert in_container() == f"dnf debuginfo-install shop-server-2.0-3.el9.{os.uname().machine}"
    database = folder / "root/var/lib/rpm/rpmdb.sqlite"
    database.write_bytes(database.read_bytes()[:4096] + b"\xff" * 50000)
    assert in_container() == ""


@pytest.mark.parametrize("origin, command", [("shop", "apk add shop-dbg"),
                                             ("shop;reboot", "apk add shop-server-dbg")])
def test_apk(in_container, program, folder, origin, command):
    """A stand-in for its database, since Debian 12 has no apk."""
    tool("install", "-D", program, folder / "root/usr/bin/shop")
    write(folder / "root/lib/apk/db/installed",
          "C:Q1=\nP:decoy\nV:1-r0\no:decoy\nF:usr/bin\nR:decoy\nF:opt/bin\nR:shop\n\n"
          f"C:Q1=\nP:shop-server\nV:2.0-r3\no:{origin}\nF:usr/bin\nR:cart\nZ:Q1=\nR:shop\n\n")
    assert in_container() == command


def test_the_note_of_a_program_that_was_deleted(daemon, spawn, build, folder):
    note = json.dumps({"type": "rpm", "name": "shop", "version": "2.0-3.fc40",
                       "architecture": "x86_64"})
    program = shutil.copy(build("spinner.c", "-s", "-Xlinker", f"--package-metadata={note}"),
                          folder / unique_name())
    pid = spawn(program, 1000).pid
    program.unlink()
    finding = finding_for(daemon, pid, program.name)
    assert finding["command"] == "dnf debuginfo-install shop-2.0-3.fc40.x86_64"
