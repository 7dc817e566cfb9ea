"""The tarball in a root that has only busybox, and the image under a container runtime."""
import json
import os
import shutil
import subprocess
import tarfile

import pytest
import yaml

from harness import BUILD, REPOSITORY, Folded, unique_name, wait_until
from managed import bare_bundle, containers
from package import make
from pods import Pod
from serving import run


@pytest.fixture(scope="module")
def tree(root, scratch):
    make("image")
    [archive] = BUILD.glob("ember-*-linux-*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(scratch)
    return scratch / archive.name.removesuffix(".tar.gz")


@pytest.fixture
def container(spawn, folder):
    with containers(spawn, folder) as start:
        yield lambda *arguments: start(*arguments).run


def with_rights_of(pod, bundle):
    """As a kubelet would apply them."""
    [emberd] = pod["containers"]
    rights = emberd["securityContext"]
    held = [f"CAP_{name}" for name in rights["capabilities"]["add"]]

    def change(config):
        config["process"]["capabilities"] = {"bounding": held, "effective": held, "permitted": held}
        config["process"]["env"] += ["EMBER_HOSTNAME=node-1",
                                     f"EMBER_HOST_ROOT=/proc/{os.getpid()}/root{bundle}/node"]
        config["root"]["readonly"] = rights["readOnlyRootFilesystem"]
        config["linux"]["namespaces"] = [each for each in config["linux"]["namespaces"]
                                         if each["type"] != "pid" or not pod["hostPID"]]
        assert [each["name"] for each in emberd["env"]] == ["EMBER_HOSTNAME", "EMBER_HOST_ROOT"]
        (bundle / "node").mkdir()
        for volume in emberd["volumeMounts"]:
            (bundle / volume["name"]).mkdir()
            config["mounts"].append({"destination": volume["mountPath"], "type": "bind",
                                     "source": str(bundle / volume["name"]), "options": ["bind"]})
    return change


def pod_of(tree):
    *_, daemon_set = yaml.safe_load_all((tree / "conf/daemonset.yaml").read_text())
    return daemon_set["spec"]["template"]["spec"]


def assert_it_profiles_another_container(inside, emberctl, container, build, folder):
    name = unique_name()
    wait_until(lambda: inside(emberctl, "status").returncode == 0, "the daemon")
    assert json.loads(inside(emberctl, "status", "--json").stdout)["sampler"] == "bpf"
    container(bare_bundle(folder / "other", build("spinner.c", "-static", name=name)),
              [f"/bin/{name}", 1000])
    for question in ["dump"], ["capture", "0.5"]:
        wait_until(lambda: Folded(inside(emberctl, *question, "--comm", name).stdout).through(
            "main", "outer", "hot").total > 5, "its stacks")


def test_every_library_has_its_licence(tree):
    packages = [line.partition(":")[0]
                for line in (tree / "licenses/packages").read_text().splitlines()]
    assert {"libc6-dev", "libbpf-dev", "libssl-dev", "libcurl4-openssl-dev"} <= set(packages)
    assert all((tree / f"licenses/{name}.txt").stat().st_size for name in packages)


def test_installing_keeps_an_edited_config_and_removing_leaves_only_that(tree, folder):
    staged = {"PATH": os.environ["PATH"], "DESTDIR": str(folder), "PREFIX": "/opt/e"}
    run(tree / "install", env=staged)
    config = folder / "etc/ember/emberd.conf"
    config.write_text("# Edited.\n")
    run(tree / "install", env=staged)
    assert "ExecStart=/opt/e/sbin/emberd" in (
        folder / "etc/systemd/system/emberd.service").read_text()
    assert (folder / "opt/e/share/man/man8/emberd.8").is_file()
    run(tree / "install", "--remove", env=staged)
    assert [path for path in folder.rglob("*") if path.is_file()] == [config]
    assert config.read_text() == "# Edited.\n"


def test_the_tarball_needs_only_busybox(tree, container, build, folder):
    bundle = bare_bundle(folder / "host", shutil.which("busybox"))
    run("chroot", bundle / "rootfs", "/bin/busybox", "--install", "/bin")
    shutil.copytree(tree, bundle / "rootfs/ember")
    (bundle / "rootfs/dev").mkdir()
    (bundle / "rootfs/dev/null").touch()
    run("chroot", bundle / "rootfs", "/bin/env", "PATH=/bin", "DESTDIR=/", "/ember/install")
    inside = container(bundle, ["/usr/local/sbin/emberd"], with_rights_of(pod_of(tree), bundle))
    assert_it_profiles_another_container(inside, "/usr/local/bin/emberctl", container, build,
                                         folder)


def test_the_image_runs_with_the_rights_of_the_daemon_set(tree, container, build, folder):
    pod = pod_of(tree)
    [emberd] = pod["containers"]
    with tarfile.open(BUILD / f"{tree.name}.oci.tar") as files:
        files.extractall(folder / "image")
    run("umoci", "unpack", "--image", f"{folder}/image:{emberd['image']}", folder / "bundle")
    command = json.loads((folder / "bundle/config.json").read_text())["process"]["args"]
    inside = container(folder / "bundle", command, with_rights_of(pod, folder / "bundle"))
    assert_it_profiles_another_container(inside, "emberctl", container, build, folder)
    assert "node-1" in inside("emberctl", "status", "--json").stdout
    cart = Pod("cart-0")
    cart.leave_logs(folder / "bundle/node")
    with cart.running(build):
        assert cart.comm in inside("emberctl", "dump", "--pod", cart.name).stdout


def test_a_build_with_an_old_library_points_to_the_tarball(folder):
    (folder / "bpf").mkdir()
    (folder / "bpf/libbpf.h").write_text(
        "#define LIBBPF_MAJOR_VERSION 0\n#define LIBBPF_MINOR_VERSION 5\n")
    result = subprocess.run(["make", f"BUILD={folder}", f"CPPFLAGS=-I{folder}", f"{folder}/target"],
                            cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode != 0
    assert "needs libbpf 1.1 or later" in result.stderr and "make dist" in result.stderr
