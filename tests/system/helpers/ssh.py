"""A real sshd and its client, with accounts of our own."""
import os
import shutil

from harness import EMBERCTL
from serving import run, unpacked


class SshAccount:
    """Root on the daemon's side. Neither the host's users nor root's real ~/.ssh play a part.

    `sshd` is the server's command. `prefix` runs a command as a user who has it as `far`, and
    without a key as `keyless`, in `config`.
    """

    def __init__(self, daemon, address):
        home = daemon.folder / "home"
        self.config = home / ".ssh/config"
        (home / ".ssh").mkdir(parents=True)
        for name in "host", "user":
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / name)
        (home / "passwd").write_text(
            f"root:*:0:0::{home}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n")
        (home / ".ssh/known_hosts").write_text(f"{address} {(home / 'host.pub').read_text()}")
        self.config.write_text(f"Host far\nIdentityFile {home}/user\n"
                               f"Host far keyless\nHostName {address}\nIdentitiesOnly yes\n")
        shutil.copy(home / "user.pub", home / ".ssh/authorized_keys")
        sshd = unpacked("sshd")
        # Newer releases come in several programs.
        others = f"{os.path.dirname(sshd)}/../lib/openssh"
        parts = "".join(f"Sshd{part}Path {path}\n" for part in ("Session", "Auth")
                        if os.path.exists(path := f"{others}/sshd-{part.lower()}"))
        (home / "sshd_config").write_text(
            f"HostKey {home}/host\nListenAddress {address}\nPidFile none\nStrictModes no\n"
            f"PermitRootLogin yes\nDisableForwarding yes\n{parts}"
            f"SetEnv PATH={EMBERCTL.parent}:/bin EMBER_SOCKET={daemon.socket}\n")

        def in_sandbox(setup=""):
            return ("unshare", "--mount", "sh", "-ec",
                    f'mount --bind {home}/passwd /etc/passwd; {setup} exec "$@"', "sh")

        self.prefix = in_sandbox()
        self.sshd = (*in_sandbox("mount -t tmpfs none /run; mkdir /run/sshd;"), sshd, "-f",
                     home / "sshd_config")
