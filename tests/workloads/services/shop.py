"""A service for the benchmark of explain: `shop.py UPSTREAM_PORT`. GET /NAME plants a trouble."""
import fcntl
import gc
import hashlib
import http.server
import json
import subprocess
import sys
import threading
import time
import urllib.request

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
trouble = "none"
sessions = []
stock = threading.Lock()


def fetch_prices(delay):
    OPENER.open(f"http://127.0.0.1:{sys.argv[1]}/{delay}").read()


def remember_session(size):
    sessions.append(bytearray(b"s") * size)


def reserve_stock():
    with stock:
        time.sleep(0.06 if trouble == "stock" else 0)


def back_off():
    time.sleep(0.2)


def hash_password():
    hashlib.pbkdf2_hmac("sha256", b"secret", b"salt", 60_000)


def collect_cycles():
    for _ in range(10):
        gc.collect()


def convert_image():
    subprocess.run(["sleep", "0.15"], check=True)


def append_ledger():
    with open(__file__) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        time.sleep(0.06)


def render_order():
    return json.dumps([{"item": i, "price": i * 3} for i in range(100)]).encode()


DETOURS = {"retries": back_off, "passwords": hash_password, "cycles": collect_cycles,
           "images": convert_image, "ledger": append_ledger}


class Shop(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        global trouble
        if self.path != "/":
            trouble = self.path[1:]
        fetch_prices(0.25 if trouble == "upstream" else 0)
        if trouble in ["leak", "flood"]:
            remember_session(500_000 if trouble == "leak" else 6_000_000)
        if trouble in DETOURS:
            DETOURS[trouble]()
        reserve_stock()
        body = render_order()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


threading.stack_size(1 << 20)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Shop)
print(server.server_port, flush=True)
server.serve_forever()
