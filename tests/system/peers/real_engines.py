"""Containers of a real Podman and a real Docker, each with its own folders and no network."""
import json
import subprocess
import tarfile

import pytest

from harness import unique_name, wait_until, words
from peers import named_by
from pods import on_node
from serving import run


@pytest.fixture
def podman(folder):
    return [named_by("EMBER_PODMAN"), "--root", folder / "host/var/lib/containers/storage",
            "--runroot", folder / "run", "--tmpdir", folder / "tmp", "--storage-driver", "vfs",
            "--cgroup-manager", "cgroupfs", "--events-backend", "none"]


@pytest.fixture
def docker(folder, spawn):
    path = f"PATH={named_by('EMBER_DOCKERD')}"
    config = folder / "host/etc/docker/daemon.json"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"data-root": "/srv/docker"}))
    (folder / "daemon.json").write_text("{}")
    engine = spawn("unshare", "--net", "--mount", "env", path, "dockerd", "--config-file",
                   folder / "daemon.json", "--data-root", folder / "host/srv/docker",
                   "--exec-root", folder / "run", "--pidfile", folder / "pid", "--host",
                   f"unix://{folder}/socket", "--storage-driver", "vfs", "--bridge", "none",
                   "--iptables=false", "--ip-forward=false", stderr=(folder / "log").open("w"))
    client = ["env", path, "docker", "--host", f"unix://{folder}/socket"]
    wait_until(lambda: subprocess.run(words([*client, "version"]), capture_output=True)
               .returncode == 0, "dockerd")
    yield client
    engine.terminate()
    engine.wait()


@pytest.mark.parametrize("engine", ["podman", "docker"])
def test_a_container_has_its_name(engine, request, start_daemon, build, folder):
    engine = request.getfixturevalue(engine)
    daemon = start_daemon(**on_node(folder / "host"))
    named, nameless = unique_name(), unique_name()
    with tarfile.open(folder / "image.tar", "w") as image:
        for comm in named, nameless:
            image.add(build("spinner.c", "-static"), comm)
    run(*engine, "import", folder / "image.tar", "localhost/shop/till:2")
    for comm, options in (named, ["--name", "api-2"]), (nameless, ["--rm"]):
        run(*engine, "run", "--network", "none", "--ulimit", "nofile=1024",
            "--ulimit", "nproc=1024", *options, "localhost/shop/till:2", f"/{comm}", 2)
    run(*engine, "rm", "api-2")

    def names(comm):
        profile = daemon.dump("--comm", comm, "--by", "container,service")
        return {stack[:2] for stack in profile.stacks}

    assert names(named) == {("api-2", "api")}
    [(name, service)] = names(nameless)
    assert "_" in name and service == "till"
