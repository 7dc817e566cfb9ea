"""Six servers under a steady load, each in a unit of its own, beside unrelated chores."""
import os
import shutil
import socket
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import BUILD, WORKLOADS, Compiler, Processes, wait_until
from incidents import Postgres, Redis, limited, service, start_upstream, within

SERVICES = WORKLOADS / "services"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
NGINX_CONFIG = """daemon off; user root; pid nginx.pid; error_log /dev/null; events {}
http { access_log off; gzip on; gzip_comp_level 9;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .; server { listen 127.0.0.1:%d; root .; } }"""


class Host:
    def __init__(self, folder: Path, stack: ExitStack):
        self.folder, self.build = folder, Compiler(folder)
        self.units = {name: stack.enter_context(service(name)) for name in
                      ["postgres", "redis", "nginx", "shop", "feed", "billing", "clients", "batch",
                       "prices"]}
        self.nginx_limit = stack.enter_context(limited("cpu", 1000000))
        self.shop_limit = stack.enter_context(limited("memory", 900 << 20))
        self.spawn = stack.enter_context(Processes()).start
        self.postgres = Postgres(self.spawn, folder, self.inside("postgres"))
        stack.callback(self.postgres.stop)
        self.redis = Redis(self.spawn, folder, self.inside("redis"))
        self.redis.call("debug", "populate", 1000000)
        self.redis.call("rpush", "cart", *range(2000))
        subprocess.run(["javac", "-d", folder, SERVICES / "Billing.java"], check=True)
        self.ports = {"nginx": self.start_nginx()}
        self.pids: dict[str, int] = {}
        self.start("shop", *within(self.shop_limit), "/usr/bin/python3", SERVICES / "shop.py",
                   start_upstream(self.spawn, self.inside("prices")))
        self.start("feed", "prlimit", "--core=0", "node", SERVICES / "feed.js", folder / "audit")
        self.start("billing", "java", "-Xmx256m", "-cp", folder, "Billing")
        self.spawn(*self.inside("clients"), "/usr/bin/python3", SERVICES / "clients.py",
                   self.redis.socket, *self.ports.values(), **QUIET)
        self.spawn(*self.inside("clients"),
                   *self.postgres.command("pgbench", "-n", "-c", 6, "-R", 60, "-T", 9999), **QUIET)
        self.spawn(*self.inside("batch"), SERVICES / "chores", **QUIET)

    def inside(self, unit: str) -> list[str]:
        return within(self.units[unit])

    def start(self, name: str, *command: object) -> None:
        process = self.spawn(*self.inside(name), *command, stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL)
        self.ports[name], self.pids[name] = int(process.stdout.readline()), process.pid

    def start_nginx(self) -> int:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (self.folder / "nginx.conf").write_text(NGINX_CONFIG % port)
        (self.folder / "index.html").write_bytes(os.urandom(3000).hex().encode())
        program = shutil.which("nginx") or BUILD / "unpacked/usr/sbin/nginx"
        self.nginx = self.spawn(*self.inside("nginx"), *within(self.nginx_limit), "prlimit",
                                "--core=0", program, "-e", "/dev/null", "-p", self.folder, "-c",
                                "nginx.conf", cwd=self.folder)
        wait_until((self.folder / "nginx.pid").exists, "nginx")
        return port

    def nginx_worker(self) -> int:
        return int(Path(f"/proc/{self.nginx.pid}/task/{self.nginx.pid}/children").read_text())

    @contextmanager
    def trouble(self, name: str, kind: str) -> Iterator[None]:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"http://127.0.0.1:{self.ports[name]}/{kind}").read()
        yield
        opener.open(f"http://127.0.0.1:{self.ports[name]}/none").read()
