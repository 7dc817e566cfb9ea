"""A service for the benchmark of explain: `shop.py UPSTREAM_PORT`. GET /NAME plants a trouble."""
import http.server
import json
import sys
import threading
import urllib.request

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
trouble = "none"
sessions = []


def fetch_prices(delay):
    OPENER.open(f"http://127.0.0.1:{sys.argv[1]}/{delay}").read()


def remember_session():
    sessions.append(bytearray(b"s") * 500_000)


def render_order():
    return json.dumps([{"item": i, "price": i * 3} for i in range(100)]).encode()


class Shop(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        global trouble
        if self.path != "/":
            trouble = self.path[1:]
        fetch_prices(0.25 if trouble == "upstream" else 0)
        if trouble == "leak":
            remember_session()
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
