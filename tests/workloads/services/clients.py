"""`clients.py REDIS_SOCKET PORT...`: four clients for each, at ten requests a second."""
import http.client
import random
import socket
import sys
import threading
import time


def pause(began):
    time.sleep(max(random.expovariate(10) - (time.monotonic() - began), 0))


def call_service(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    while True:
        began = time.monotonic()
        try:
            connection.request("GET", "/")
            connection.getresponse().read()
        except (OSError, http.client.HTTPException):
            connection.close()
        pause(began)


def call_redis(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    while True:
        began = time.monotonic()
        connection.sendall(b"SORT cart ALPHA LIMIT 0 1\r\n")
        connection.recv(4096)
        pause(began)


for _ in range(4):
    threading.Thread(target=call_redis, args=[sys.argv[1]]).start()
    for each in sys.argv[2:]:
        threading.Thread(target=call_service, args=[int(each)]).start()
