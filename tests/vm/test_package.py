"""The life of the Debian package on a whole Debian with systemd, which package.sh acts out."""
import json
import re

import pytest

from debian_root import DebianGuest
from harness import REPOSITORY, Folded
from package import make, make_deb
from serving import run


def next_release(package, folder):
    """The same programs, with a higher version and a changed sample config."""
    tree = folder / "next"
    run("dpkg-deb", "--raw-extract", package, tree)
    run("sed", "-i", "/^Version:/s/$/.1/", tree / "DEBIAN/control")
    run("sed", "-i", "1i # The next release.", tree / "etc/ember/emberd.conf")
    run("dpkg-deb", "--build", tree, folder / "next.deb")
    return folder / "next.deb"


def staged_install(folder):
    make("install", f"DESTDIR={folder}/staged")
    run("tar", "-cf", folder / "staged.tar", "-C", folder / "staged", ".")
    return folder / "staged.tar"


@pytest.fixture(scope="module")
def seen(root, scratch, build):
    folder = scratch / "package"
    folder.mkdir()
    package = make_deb()
    depends = run("dpkg-deb", "--field", package, "Depends").split(",")
    guest = DebianGuest(folder, [choices.split()[0] for choices in depends], {
        "script": REPOSITORY / "tests/vm/package.sh",
        "old.deb": package, "new.deb": next_release(package, folder),
        "staged.tar": staged_install(folder),
        "spinner": build("spinner.c", "-g"), "fake_jit": build("fake_jit.c"),
        "allocations": build("allocations.c")})
    sections = {}
    for _ in range(2):
        sections |= guest.boot()
        print(sections["journal"])
    return sections


def test_it_installs_and_becomes_ready(seen):
    assert seen["install"] == "enabled\nactive\n"
    assert json.loads(seen["status"])["sampler"] == "bpf"
    assert float(re.search(r": (\d+\.\d)", seen["security"])[1]) <= 4.0


def test_only_members_of_the_group_may_ask(seen):
    assert json.loads(seen["status"])["sampling"]
    assert "group" in seen["outsider"] and "bpf" not in seen["outsider"]


def test_a_service_with_a_private_tmp_has_names(seen):
    assert seen["tmp"].count("No such file") == 2
    assert Folded(seen["private"]).share("main", "outer", "hot") > 0.9
    assert re.search(r";outer \(spinner\.c:\d+\);hot \(spinner\.c:\d+\)", seen["lines"])
    assert Folded(seen["jit"]).share("generated_code") > 0.5


def test_the_sandbox_leaves_the_daemon_what_it_needs(seen):
    assert seen["priority"] == "-10\n"
    assert Folded(seen["kernel"]).share("do_syscall_64_[k]") > 0.1
    assert Folded(seen["alloc"]).through("by_malloc").total > 0
    assert Folded(seen["offcpu"]).share("do_nanosleep") > 0.3


def test_a_reload_takes_effect_in_the_same_process(seen):
    before, rate, after = seen["reload"].splitlines()
    assert rate == "19 Hz" and before == after


def test_the_watchdog_leaves_a_healthy_daemon_alone(seen):
    assert seen["healthy"] == "NRestarts=0\nactive\n"


@pytest.mark.parametrize("count, name", enumerate(["emberd-collect", "emberd-server", "emberd"], 1))
def test_the_watchdog_restarts_a_hung_daemon(seen, count, name):
    assert seen[f"hung {name}"] == f"NRestarts={count}\n{count}\n19 Hz\n"


@pytest.mark.parametrize("event", ["restarted", "rebooted", "upgraded", "reinstalled"])
def test_history_survives(seen, event):
    before = Folded(seen["history"])
    assert before.share("main", "outer", "hot") > 0.5
    assert Folded(seen[event]).stacks == before.stacks


def test_an_upgrade_restarts_it_with_the_edited_config(seen):
    before, after, rate = seen["upgrade"].splitlines()
    assert rate == "19 Hz" and before != after


def test_removal_keeps_the_config_and_history_and_a_purge_does_not(seen):
    assert seen["remove"] == "inactive\n/etc/ember/emberd.conf\n/var/lib/ember/history\n"
    assert seen["purge"] == "inactive\n"


def test_make_install_needs_no_checkout(seen):
    assert seen["source"] == "/usr/local/sbin/emberd\nember\n"
    assert Folded(seen["captured"]).share("main", "outer", "hot") > 0.5


def test_the_unit_allows_a_low_port_and_an_added_folder(seen):
    assert json.loads(seen["elsewhere"])["history"]["saving"]
    assert "history.db\n" in seen["moved"]
