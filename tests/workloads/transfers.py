"""Known I/O for --type io. Usage: transfers.py SCENE FOLDER wait. It begins when stdin ends."""
import ctypes
import os
import socket
import struct
import sys
import threading
import time


def save_order(file):
    os.write(file, b"o" * 300)
    os.fsync(file)


def write_log(file):
    os.write(file, b"l" * 70)


def files():
    orders, log = (os.open(name, os.O_RDWR | os.O_CREAT) for name in ("orders", "log"))
    for _ in range(10):
        save_order(orders)
        write_log(log)
    os.pread(orders, 5000, 0)
    os.copy_file_range(orders, os.open("copy", os.O_WRONLY | os.O_CREAT), 123, 0)


def names():
    deep = "/".join(["d" * 200] * 5)
    os.makedirs(deep)
    for size, name in enumerate([b"a;b\n\x1b[1m\xff&=<x>", f"{deep}/end", "/dev/null"], 1):
        os.write(os.open(name, os.O_WRONLY | os.O_CREAT), b"x" * size)
    os.write(os.pipe()[1], b"x" * 4)
    os.write(os.memfd_create("cache"), b"x" * 5)
    os.eventfd_write(os.eventfd(0), 1)
    os.chroot(".")
    os.write(os.open("/jailed", os.O_WRONLY | os.O_CREAT), b"x" * 6)


def connected(family, address):
    server = socket.create_server(address, family=family)
    client = socket.socket(family)
    client.connect(server.getsockname())
    return client, server.accept()[0]


def send_two_messages(sender):
    """Python has no sendmmsg."""
    data = ctypes.create_string_buffer(100)
    parts = [ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(data), size))
             for size in (30, 40)]
    messages = ctypes.create_string_buffer(b"".join(
        struct.pack("PIPNPNi4xI4x", 0, 0, ctypes.addressof(part), 1, 0, 0, 0, 0) for part in parts))
    assert ctypes.CDLL(None).sendmmsg(sender.fileno(), messages, 2, 0) == 2


def peers():
    for size, (family, address) in enumerate([
            (socket.AF_INET, ("127.0.0.1", 5432)), (socket.AF_INET6, ("::1", 6379)),
            (socket.AF_UNIX, "app.sock"), (socket.AF_UNIX, "\0hidden")], 1):
        client, _ = connected(family, address)
        client.send(b"x" * size)
    receiver, sender = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    receiver.bind(("127.0.0.1", 53))
    sender.connect(("127.0.0.1", 53))
    send_two_messages(sender)
    receiver.recv(100)


def server():
    client, connection = connected(socket.AF_INET, ("127.0.0.1", 8080))
    for size in [100] * 45 + [20000] * 5:
        client.sendall(b"x" * size)
        connection.recv(size, socket.MSG_WAITALL)


def await_reply(pipe):
    start = time.monotonic()
    os.read(pipe, 1)
    print(time.monotonic() - start)


def slow():
    reading, writing = os.pipe()
    threading.Timer(0.3, os.write, (writing, b"x")).start()
    await_reply(reading)


def flood():
    zero, null = os.open("/dev/zero", os.O_RDONLY), os.open("/dev/null", os.O_WRONLY)
    for _ in range(5000):
        os.read(zero, 50000)
        for _ in range(60):
            os.write(null, b"x")


os.chdir(sys.argv[2])
sys.stdin.read()
globals()[sys.argv[1]]()
