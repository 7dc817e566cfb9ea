"""Units of a real systemd, and containers of runc."""
import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from harness import Processes, unique_name, wait_until, words
from incidents import UNIFIED_CGROUPS, cgroup, within

# A user's manager changes nothing of the host. It sees only its own cgroup, and a /run of its own.
PRIVATE_MANAGER = ("mount -t tmpfs none /run && mkdir -p /run/systemd/system && "
                   'mount -t cgroup2 none /sys/fs/cgroup && exec /lib/systemd/systemd --user "$@"')
UNIT = """[Unit]
DefaultDependencies=no
FailureAction=exit-force
[Service]
ExecStart={command}
StandardInput=file:{folder}/input
StandardOutput=file:{folder}/output
"""


@contextmanager
def running_unit(folder, *command):
    """Gives the name, the pid and the two pipes of a service whose first line is "ready"."""
    name = f"{unique_name()}.service"
    (folder / name).write_text(UNIT.format(command=shlex.join(words(command)), folder=folder))
    for pipe in "input", "output":
        os.mkfifo(folder / pipe)
    places = {"XDG_RUNTIME_DIR": "/run", "HOME": folder, "SYSTEMD_UNIT_PATH": folder,
              "SYSTEMD_GENERATOR_PATH": "/run", "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": "/run"}
    with cgroup(UNIFIED_CGROUPS / unique_name("ember")) as group, Processes() as processes, \
            open(folder / "input", "r+b", 0) as stdin, open(folder / "output", "r+b", 0) as stdout:
        manager = processes.start(*within(group), "unshare", "--mount", "--cgroup", "sh", "-c",
                                  PRIVATE_MANAGER, "sh", f"--unit={name}", env=places)
        pid = int(wait_until(lambda: "".join(
            path.read_text() for path in group.glob(f"**/{name}/cgroup.procs")), "the unit"))
        try:
            assert stdout.readline() == b"ready\n"
            yield SimpleNamespace(name=name, pid=pid, stdin=stdin, stdout=stdout)
        finally:
            os.kill(pid, signal.SIGKILL)
            manager.wait(60)
            for inner in reversed(list(group.glob("**/*/"))):
                inner.rmdir()


def bare_bundle(folder, *programs):
    (folder / "rootfs/bin").mkdir(parents=True)
    for program in programs:
        shutil.copy(program, folder / "rootfs/bin")
    subprocess.run(["runc", "spec", "--bundle", folder], check=True)
    return folder


@contextmanager
def containers(spawn, folder):
    """Starts a bundle's container, after a function has changed its config."""
    runtime = ["runc", "--root", folder / "state"]
    names = []

    def start(bundle, command, change=lambda config: None, name=None, **options):
        config = json.loads((bundle / "config.json").read_text())
        config["process"].update(args=words(command), terminal=False)
        config["mounts"] = [each for each in config["mounts"] if each["type"] != "cgroup"]
        config["linux"].pop("resources", None)
        change(config)
        (bundle / "config.json").write_text(json.dumps(config))
        names.append(name := name or unique_name())
        return SimpleNamespace(
            runc=spawn(*runtime, "run", "--bundle", bundle, "--pid-file", bundle / "pid", name,
                       **options),
            run=lambda *inside: subprocess.run(words([*runtime, "exec", name, *inside]),
                                               capture_output=True, text=True))

    try:
        yield start
    finally:
        for name in names:
            subprocess.run(words([*runtime, "delete", "--force", name]))
