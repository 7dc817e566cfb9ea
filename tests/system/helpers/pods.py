"""Pods without a kubelet: its cgroups and log folders, and a stand-in for the API server."""
import json
import os
import queue
import secrets
import ssl
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from harness import Processes, cpu_seconds, unique_name, wait_until
from incidents import cgroup, service, within

NODE = "node-1"


class Pod:
    """Of one container. `metadata` goes into its manifest."""

    def __init__(self, name, namespace="shop", container="app", **metadata):
        self.name, self.namespace, self.container = name, namespace, container
        self.metadata = metadata
        self.uid, self.id = str(uuid.uuid4()), secrets.token_hex(32)
        self.comm = unique_name()

    def leave_logs(self, host):
        (host / f"var/log/pods/{self.namespace}_{self.name}_{self.uid}").mkdir(parents=True)
        (host / "var/log/containers").mkdir(exist_ok=True)
        (host / f"var/log/containers/{self.name}_{self.namespace}_{self.container}-{self.id}.log"
         ).symlink_to("/nowhere")

    def manifest(self, has_started=True):
        status = {"name": self.container, "containerID": f"containerd://{self.id}", "ready": True,
                  "restartCount": 0, "image": "app", "imageID": ""}
        return {"apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": self.name, "namespace": self.namespace, "uid": self.uid,
                             **self.metadata},
                "spec": {"nodeName": NODE,
                         "containers": [{"name": self.container, "image": "app"}]},
                "status": {"containerStatuses": [status]} if has_started else {}}

    def running(self, build):
        return spinning_in(build, self.comm, f"kubepods-pod{self.uid.replace('-', '_')}.slice",
                           f"cri-containerd-{self.id}.scope")


def owned_by(kind, name):
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": str(uuid.uuid4()),
             "controller": True}]


@contextmanager
def spinning_in(build, comm, outer, inner):
    """Its very first sample is in that cgroup."""
    program = build("spinner.c").with_name(comm)
    program.symlink_to(build("spinner.c"))
    with service() as beside, cgroup(beside.parent / outer) as parent, \
            cgroup(parent / inner) as group, Processes() as processes:
        process = processes.start(*within(group), program, 1000)
        wait_until(lambda: cpu_seconds(process.pid) > 0.2, "the workload to run")
        yield process


def on_node(host):
    """Options for a daemon whose host's files are beneath `host`."""
    host.mkdir(exist_ok=True)
    return {"env": {**os.environ, "EMBER_HOST_ROOT": str(host), "EMBER_HOSTNAME": NODE}}


def in_cluster(host, port, authority, token):
    """The same for one in a pod. Its service account's files are in `host`."""
    options = on_node(host)
    options["env"].update(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=str(port))
    (host / "ca.crt").write_bytes(authority.read_bytes())
    (host / "token").write_text(token)
    account = "/var/run/secrets/kubernetes.io/serviceaccount"
    return {**options, "prefix": [
        "unshare", "--mount", "sh", "-c", f"mount -t tmpfs none /run && mkdir -p {account} && "
        f'mount --bind "$0" {account} && exec "$@"', host]}


def names_of(daemon, pod, *keys):
    """The root frames of all of its samples."""
    stacks = daemon.dump("--comm", f"^{pod.comm}$", "--by", ",".join(keys)).stacks
    return {stack[:len(keys)] for stack in stacks}


class Watch(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def do_GET(self):
        api, url = self.server.api, urlsplit(self.path)
        query = parse_qs(url.query)
        assert (url.path, query["watch"], query["fieldSelector"]) == (
            "/api/v1/pods", ["true"], [f"spec.nodeName={NODE}"])
        if self.headers["Authorization"] != f"Bearer {api.token}":
            return self.send_error(401)
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        events = api.events = queue.Queue()
        for pod in list(api.pods.values()):
            events.put(pod)
        while pod := events.get():
            line = json.dumps({"type": "MODIFIED", "object": pod}).encode() + b"\n"
            # The real one also cuts lines anywhere.
            self.send_chunk(line[:100])
            self.send_chunk(line[100:])
        self.send_chunk(b"")


class ApiServer:
    def __init__(self, certificate, key):
        self.token, self.pods, self.events = secrets.token_hex(), {}, queue.Queue()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Watch)
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.server.api, self.port = self, self.server.server_port

    def put(self, manifest):
        self.pods[manifest["metadata"]["uid"]] = manifest
        self.events.put(manifest)

    def end_watch(self):
        self.events.put(None)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.end_watch()
        self.server.shutdown()
        self.server.server_close()
