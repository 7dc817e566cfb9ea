"""Pods, containers and services by name. The cgroups and the host's files are stand-ins."""
import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

import otlp
import pyroscope
from harness import Daemon, Processes, unique_name, wait_until
from incidents import cgroup, service as unit_cgroup, within
from pods import NODE, ApiServer, Pod, in_cluster, names_of, on_node, owned_by, spinning_in
from pushing import assert_all_arrives, push_settings, restart
from serving import Authority

KEYS = "namespace", "pod", "container", "workload", "service"
FAST = "--frequency", 199


@pytest.fixture(scope="module")
def node(root, scratch):
    folder = scratch / unique_name()
    folder.mkdir()
    with Daemon(folder, *FAST, **on_node(folder / "host")) as daemon:
        daemon.host = folder / "host"
        yield daemon


@pytest.fixture
def authority(folder):
    return Authority(folder)


@pytest.fixture
def api(authority):
    with ApiServer(*authority.issue("kubernetes", "127.0.0.1")) as server:
        yield server


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o600)


@pytest.mark.parametrize("name, workload, service", [
    ("cart-api-7d9f8b6c5d-x2k4q", "deployment/cart-api", "cart-api"),
    ("backup-29871234-x2k4q", "cronjob/backup", "backup"),
    ("backup-29871234-0-x2k4q", "cronjob/backup", "backup"),
    ("a" * 50 + "-7d9f8b6x2k4q", "a" * 50, "a" * 50),
    ("agent-x2k4q", "agent", "agent"),
    ("db-12", "statefulset/db", "db"),
    (f"etcd-{NODE}", "etcd", "etcd"),
    ("debug-shell", "[no workload]", "debug-shell")])
def test_the_kubelets_files_name_every_sample_of_a_pod(node, build, name, workload, service):
    pod = Pod(name)
    pod.leave_logs(node.host)
    with pod.running(build):
        assert names_of(node, pod, *KEYS) == {("shop", name, "app", workload, service)}


def test_selectors_take_names_in_history_captures_and_files(node, build, folder):
    cart, other = Pod("till-0", "east", "db"), Pod("till-0", "west", "proxy")
    other.id = "db" + other.id[2:]
    both = "--comm", f"^({cart.comm}|{other.comm})$"
    for pod in cart, other:
        pod.leave_logs(node.host)
    with cart.running(build), other.running(build):
        node.ctl("dump", *both, "-o", folder / "both.ember")
        node.ctl("dump", *both, "-o", folder / "both.pprof")
        for selector, expected in [
                (["--namespace", "east"], [cart]), (["--container", "db"], [cart]),
                (["--container", other.id[:8]], [other]), (["--pod", "till-0"], [cart, other]),
                (["--pod", cart.uid[:8]], [cart]), (["--pod", "till"], []),
                (["--service", "till", "--namespace", "west"], [other])]:
            for question in [("dump", *both), ("capture", "0.3", *both),
                             ("render", folder / "both.ember"), ("render", folder / "both.pprof")]:
                lines = node.ctl(*question, *selector, "--format", "folded", status=None).stdout
                assert {line.partition(";")[0] for line in lines.splitlines()} == {
                    pod.comm for pod in expected}, (question, selector)
        for question in ["dump"], ["capture", "0.3"]:
            assert "the nearest name is till" in node.ctl(
                *question, "--service", "tilll", status=None).stderr
    groups = node.ctl("timeline", *both, "--by", "namespace").stdout
    assert "east" in groups and "west" in groups
    assert "pod east/till-0" in node.ctl("events", "--namespace", "east").stdout


def test_names_outlast_the_pod_and_are_pushed(start_daemon, build, folder):
    pod = Pod("cart-7d9f8b6c5d-x2k4q")
    pod.leave_logs(folder / "host")
    daemon = start_daemon(*FAST, **on_node(folder / "host"))
    with pod.running(build):
        assert names_of(daemon, pod, "pod") == {(pod.name,)}
    with pyroscope.Receiver() as backend, otlp.Collector() as collector:
        daemon = restart(start_daemon, daemon, *push_settings(url=backend.url),
                         *push_settings("push otel", url=collector.url, protocol="otlp",
                                        types="cpu"), **on_node(folder / "empty"))
        assert names_of(daemon, pod, "pod") == {(pod.name,)}
        for receiver, labels in [
                (backend, {"service_name": "cart", "namespace": "shop", "pod": pod.name,
                           "container": "app"}),
                (collector, {"service.name": "cart", "k8s.namespace.name": "shop",
                             "k8s.pod.name": pod.name, "k8s.pod.uid": pod.uid,
                             "k8s.container.name": "app", "container.id": pod.id,
                             "k8s.deployment.name": "cart"})]:
            assert_all_arrives(receiver, daemon, pod.comm)
            assert all(labels.items() <= profile.labels.items()
                       for profile in receiver.accepted if profile.has_process(pod.comm))


def test_a_daemon_in_a_cgroup_namespace_sees_the_hosts_paths(root, build, folder):
    pod = Pod("cart-0")
    with unit_cgroup() as own, pod.running(build), Daemon(
            folder, *FAST, prefix=[*within(own), "unshare", "--cgroup"],
            env={"PATH": os.environ["PATH"], "EMBER_HOST_ROOT": f"/proc/{os.getpid()}/root{folder}"}
    ) as daemon:
        [(path,)] = wait_until(lambda: names_of(daemon, pod, "cgroup"), "its samples")
    assert path.startswith("/kubepods-pod")


def test_samples_in_the_exec_of_a_containers_program_are_its_own(start_daemon, folder):
    daemon, name = start_daemon("--frequency", 999), unique_name()
    (folder / name).symlink_to(shutil.which("sleep"))
    for _ in range(8):
        with unit_cgroup() as unit, ExitStack() as groups, Processes() as processes:
            for _ in range(50):
                group = groups.enter_context(cgroup(unit / f"docker-{Pod('').id}.scope"))
                processes.start(*within(group), folder / name, 1000)
            wait_until(lambda: all(Path(f"/proc/{each.pid}/comm").read_text() == f"{name}\n"
                                   for each in processes.started), "every exec")
            stacks = daemon.dump("--comm", name, "--by", "container").stacks
    assert stacks and "[no container]" not in {stack[0] for stack in stacks}


def leave_docker(host, folder, container, name, **labels):
    write(host / folder / f"containers/{container}/config.v2.json", json.dumps(
        {"Name": f"/{name}",
         "Config": {"Image": "registry.example:5000/redis:7", "Labels": labels}}))


@pytest.mark.parametrize("name, labels, service", [
    ("api", {}, "api"), ("api-2", {}, "api"), ("happy_turing", {}, "redis"),
    ("user_service", {}, "user_service"),
    ("shop-web-1", {"com.docker.compose.service": "web"}, "web"),
    ("a;\x1b[1m", {}, "a:?[1m")])
def test_dockers_containers(node, build, name, labels, service):
    each = Pod(name)
    leave_docker(node.host, "var/lib/docker", each.id, name, **labels)
    with spinning_in(build, each.comm, unique_name(), f"docker-{each.id}.scope"):
        assert names_of(node, each, "container", "service") == {
            (name if name.isprintable() else service, service)}


def test_rootless_podman_and_files_that_are_none(node, build):
    named, nameless = Pod("notes"), Pod("")
    store = node.host / "home/a/.local/share/containers/storage/overlay-containers"
    write(node.host / "etc/passwd", "a:x:61234:61234::/home/a:/bin/sh\n")
    write(store / "volatile-containers.json", json.dumps([{"id": named.id, "names": ["notes"]}]))
    os.mkfifo(store / "containers.json")
    for each, expected in [(named, ("notes", "notes")),
                           (nameless, (nameless.id[:12], nameless.comm))]:
        with spinning_in(build, each.comm, unique_name(), f"user-61234.slice:libpod:{each.id}"):
            assert names_of(node, each, "container", "service") == {expected}


@pytest.mark.parametrize("unit, service", [
    ("worker@7.service", "worker"), ("my-api.v2.service", "my-api.v2"),
    ("app-backend.service", "app-backend"), ("run-reports.service", "run-reports"),
    ("session-81.scope", "session"), ("run-r5f0c9a7e1b.service", "run")])
def test_a_units_service_has_no_number(node, build, unit, service):
    each = Pod("")
    with spinning_in(build, each.comm, unique_name(), unit):
        assert names_of(node, each, "service") == {(service,)}


def test_the_api_server_gives_owners_and_declared_services(start_daemon, build, folder, api,
                                                           authority):
    early = Pod("x-7d9f8b6c5d-x2k4q", ownerReferences=owned_by("ReplicaSet", "x-7d9f8b6c5d"),
                labels={"app.kubernetes.io/name": "till"})
    late = Pod("agent-x2k4q", ownerReferences=owned_by("DaemonSet", "agent"))
    api.put(early.manifest())
    with early.running(build):
        daemon = start_daemon(*FAST, **in_cluster(folder / "host", api.port,
                                                  authority.certificate, api.token))
        assert wait_until(lambda: names_of(daemon, early, *KEYS), "its samples") == {
            ("shop", early.name, "app", "deployment/x", "till")}
    api.put(late.manifest(has_started=False))
    with late.running(build):
        assert names_of(daemon, late, "workload", "container") == {
            ("daemonset/agent", late.id[:12])}
        api.put(late.manifest())
        wait_until(lambda: ("app",) in names_of(daemon, late, "container"), "the container's name")


def test_a_watch_that_fails_is_reported_and_taken_up_again(start_daemon, build, folder, api,
                                                           authority):
    pod = Pod("agent-x2k4q", ownerReferences=owned_by("DaemonSet", "agent"))
    pod.leave_logs(folder / "host")
    api.put(pod.manifest())
    daemon = start_daemon(*FAST, **in_cluster(folder / "host", api.port,
                                              Authority(folder).certificate, "old"))

    def wait_for(words):
        wait_until(lambda: words in daemon.ctl("status").stdout, words)

    wait_for("ca.crt")
    (folder / "host/ca.crt").write_bytes(authority.certificate.read_bytes())
    wait_for("HTTP 401: let the service account watch pods")
    with pod.running(build):
        assert names_of(daemon, pod, "workload") == {("agent",)}
        (folder / "host/token").write_text(api.token + "\n")
        wait_until(lambda: ("daemonset/agent",) in names_of(daemon, pod, "workload"), "the owner")
    first = api.events
    api.end_watch()
    wait_until(lambda: api.events is not first, "the next watch")
    assert daemon.status()["kubernetes"] == {"working": True, "error": None}
    assert api.token not in daemon.log
