"""`upstream.py serve` answers after the delay in the path. `upstream.py PORT DELAY N` calls it."""
import http.server
import sys
import time
import urllib.request


class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(float(self.path[1:]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def fetch_prices(url):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()


def handle_order(url):
    sum(range(20000))
    fetch_prices(url)


if sys.argv[1] == "serve":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow)
    print(server.server_port, flush=True)
    server.serve_forever()
for _ in range(int(sys.argv[3])):
    handle_order(f"http://127.0.0.1:{sys.argv[1]}/{sys.argv[2]}")
