"""php-fpm and Apache's module, each with a first process that only forks its workers."""
import socket
import struct
import subprocess

from harness import BUILD, wait_until

UNPACKED = BUILD / "unpacked" / "usr"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def settings_for(options):
    return "".join(option.removeprefix("-d") + "\n" for option in options)


class Fpm:
    def __init__(self, spawn, folder, options=()):
        self.port = free_port()
        (folder / "fpm.conf").write_text(
            f"error_log = {folder}/fpm.log\n[www]\nlisten = 127.0.0.1:{self.port}\n"
            "pm = static\npm.max_children = 2\npm.max_requests = 500\n")
        self.process = spawn(*UNPACKED.glob("sbin/php-fpm*"), "-n", "-F", "-R", "-y",
                             folder / "fpm.conf", *options, **QUIET)
        wait_until(lambda: answers(self.port), "php-fpm")

    def get(self, script, path="/"):
        """One request in FastCGI."""
        def record(kind, body=b""):
            return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

        pairs = {"SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET", "REQUEST_URI": path}
        body = b"".join(struct.pack(">BI", len(key), len(value) | 1 << 31) + (key + value).encode()
                        for key, value in pairs.items())
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(record(1, struct.pack(">H6x", 1)) + record(4, body) + record(4)
                               + record(5))
            return connection.makefile("rb").read()


class Apache:
    def __init__(self, spawn, folder, options=()):
        self.port = free_port()
        modules = UNPACKED / "lib" / "apache2" / "modules"
        (folder / "php.ini").write_text(settings_for(options))
        (folder / "apache.conf").write_text(
            f"LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so\n"
            f"LoadModule authz_core_module {modules}/mod_authz_core.so\n"
            f"LoadModule php_module {next(modules.glob('libphp*.so'))}\n"
            f"Listen 127.0.0.1:{self.port}\nServerName localhost\nUser #65534\nGroup #65534\n"
            f"PidFile apache.pid\nErrorLog apache.log\nDocumentRoot {folder}\nPHPIniDir {folder}\n"
            "SetHandler application/x-httpd-php\n")
        self.process = spawn("env", "PHP_INI_SCAN_DIR=", UNPACKED / "sbin" / "apache2", "-d",
                             folder, "-f", "apache.conf", "-DFOREGROUND", **QUIET)
        wait_until(lambda: answers(self.port), "Apache")

    def get(self, script):
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(f"GET /{script.name} HTTP/1.0\r\n\r\n".encode())
            return connection.makefile("rb").read()
