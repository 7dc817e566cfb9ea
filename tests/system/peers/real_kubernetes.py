"""The manifest's service account, against a real API server. No kubelet runs the pods."""
import json
import secrets
from pathlib import Path

from harness import REPOSITORY, wait_until
from peers import free_port, named_by
from pods import Pod, in_cluster, names_of, owned_by
from serving import Authority, run


def test_its_pods_names_reach_a_profile(start_daemon, spawn, build, folder):
    programs, authority = Path(named_by("EMBER_KUBERNETES")), Authority(folder)
    certificate, key = authority.issue("kubernetes", "127.0.0.1")
    port, admin = free_port(), secrets.token_hex()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{admin},admin,admin,system:masters\n")
    log = (folder / "log").open("w")
    spawn(programs / "etcd", "--data-dir", folder / "etcd", "--listen-client-urls", store,
          "--advertise-client-urls", store, "--listen-peer-urls", peer, stderr=log)
    api = spawn(
        programs / "kube-apiserver", "--etcd-servers", store, "--bind-address", "127.0.0.1",
        "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
        "--secure-port", port, "--tls-cert-file", certificate, "--tls-private-key-file", key,
        "--token-auth-file", folder / "tokens", "--authorization-mode", "RBAC",
        "--service-account-issuer", "https://kubernetes", "--service-account-key-file", certificate,
        "--service-account-signing-key-file", key, stderr=log)

    def kubectl(*arguments, **options):
        return run(programs / "kubectl", "--server", f"https://127.0.0.1:{port}", "--token", admin,
                   "--certificate-authority", authority.certificate,
                   "--cache-dir", folder / "cache", *arguments, **options)

    def is_ready():
        assert api.poll() is None, (folder / "log").read_text()[-1000:]
        try:
            return kubectl("get", "--raw", "/readyz")
        except AssertionError:
            return False

    def create(pod):
        made = json.loads(kubectl("create", "-f", "-", "-o", "json",
                                  input=json.dumps(pod.manifest())))
        pod.uid = made["metadata"]["uid"]
        kubectl("patch", "pod", pod.name, "-n", pod.namespace, "--subresource", "status",
                "-p", json.dumps({"status": pod.manifest()["status"]}))

    wait_until(is_ready, "the API server")
    manifest = (REPOSITORY / "conf/dist/daemonset.yaml").read_text().replace("@VERSION@", "1")
    kubectl("apply", "--validate=strict", "-f", "-", input=manifest)
    kubectl("create", "namespace", "shop")
    kubectl("create", "serviceaccount", "default", "-n", "shop")
    early = Pod("cart-7d9f8b6c5d-x2k4q", ownerReferences=owned_by("ReplicaSet", "cart-7d9f8b6c5d"))
    late = Pod("agent-x2k4q", ownerReferences=owned_by("DaemonSet", "agent"),
               annotations={"resource.opentelemetry.io/service.name": "logs"})
    create(early)
    daemon = start_daemon(**in_cluster(folder / "host", port, authority.certificate,
                                       kubectl("create", "token", "ember", "-n", "ember")))
    create(late)
    for pod, workload, service in [(early, "deployment/cart", "cart"),
                                   (late, "daemonset/agent", "logs")]:
        with pod.running(build):
            kubectl("delete", "pod", pod.name, "-n", "shop", "--force")
        assert names_of(daemon, pod, "namespace", "pod", "container", "workload", "service") == {
            ("shop", pod.name, "app", workload, service)}
    assert daemon.status()["kubernetes"]["working"]
