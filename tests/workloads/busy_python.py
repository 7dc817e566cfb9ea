"""Usage: busy_python.py SECONDS DONE_FILE. Everyday work, through several C modules."""
import json
import re
import sys
import time
import zlib
from pathlib import Path


def fibonacci(number):
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def handle_request(number):
    orders = [{"id": i, "customer": f"customer-{i * number % 97}"} for i in range(300)]
    text = json.dumps(sorted(orders, key=lambda order: order["customer"]))
    re.findall(r"customer-(\d+)", text)
    zlib.compress(text.encode())
    return len(json.loads(text)) + fibonacci(15)


def main():
    deadline = time.monotonic() + float(sys.argv[1])
    number = 1
    try:
        while time.monotonic() < deadline:
            number = handle_request(number) + number % 89
    finally:
        Path(sys.argv[2]).touch()


main()
