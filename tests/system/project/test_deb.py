"""What can be told of the Debian package without installing it. tests/vm installs it."""
import pytest

from package import make_deb
from serving import run


@pytest.fixture(scope="module")
def package():
    return make_deb()


@pytest.fixture(scope="module")
def unpacked(package, scratch):
    run("dpkg-deb", "--raw-extract", package, scratch / "deb")
    return scratch / "deb"


def test_lintian_finds_no_fault_and_is_not_overridden(package, unpacked):
    run("lintian", "--pedantic", "--fail-on", "error,warning,pedantic", package)
    assert not (unpacked / "usr/share/lintian").exists()


def test_the_unit_is_exposed_by_at_most_4(unpacked):
    [unit] = unpacked.rglob("emberd.service")
    run("systemd-analyze", "security", "--offline=true", "--threshold=40", unit)


def test_the_package_is_whole(package, unpacked):
    assert not [path for path in [
        "usr/sbin/emberd", "usr/lib/sysusers.d/ember.conf", "usr/share/man/man1/emberctl.1.gz",
        "usr/share/man/man5/emberd.conf.5.gz", "usr/share/man/man8/emberd.8.gz",
        "usr/share/bash-completion/completions/emberctl",
        "usr/share/bash-completion/completions/emberd",
        "usr/share/zsh/vendor-completions/_emberctl", "usr/share/doc/ember-profiler/docs/history.md"
    ] if not (unpacked / path).is_file()]
    assert (unpacked / "DEBIAN/conffiles").read_text() == "/etc/ember/emberd.conf\n"
    version = run("dpkg-deb", "--field", package, "Version").partition("+")[0]
    assert run(unpacked / "usr/bin/emberctl", "-V") == f"emberctl {version}\n"
