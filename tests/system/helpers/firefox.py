"""Headless Firefox for Selenium. Debian has no geckodriver, so this speaks Marionette itself."""
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from selenium import webdriver

from harness import Processes, wait_until

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}

# Selenium's names for the commands that the tests use, and Marionette's.
COMMANDS = {
    "newSession": "NewSession", "get": "Navigate", "getCurrentUrl": "GetCurrentURL",
    "goBack": "Back", "findElement": "FindElement", "findElements": "FindElements",
    "w3cExecuteScript": "ExecuteScript", "w3cExecuteScriptAsync": "ExecuteAsyncScript",
    "clickElement": "ElementClick", "clearElement": "ElementClear",
    "sendKeysToElement": "ElementSendKeys", "getElementText": "GetElementText",
    "getElementRect": "GetElementRect", "actions": "PerformActions", "screenshot": "TakeScreenshot",
}


class Marionette:
    """Each message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self.receive()

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        assert length, "Firefox has hung up"
        return json.loads(self.stream.read(int(length)))

    def execute(self, command, parameters):
        message = json.dumps([0, 1, f"WebDriver:{COMMANDS[command]}",
                              {} if command == "newSession" else parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, f"{command}: {error}"
        # Some commands wrap their results, and some do not.
        is_wrapped = isinstance(result, dict) and "value" in result
        return result if is_wrapped else {"value": result}


class Firefox(webdriver.Remote):
    def get_log(self, _):
        """Marionette gives no access to the console."""
        return []


@contextmanager
def start_firefox(folder):
    (folder / "user.js").write_text("".join(
        f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
    port = folder / "MarionetteActivePort"
    program = shutil.which("firefox-esr") or "firefox"
    with Processes() as processes:
        processes.start(program, "--headless", "--marionette", "--no-remote", "--profile", folder,
                        "--width", 1400, "--height", 900, env={**os.environ, "HOME": str(folder)},
                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        number = wait_until(lambda: port.exists() and port.read_text(), "Firefox to listen", 180)
        with socket.create_connection(("127.0.0.1", int(number)), timeout=180) as connection, \
                connection.makefile("rwb") as stream:
            driver = Firefox(Marionette(stream), options=webdriver.FirefoxOptions())
            # Or else it would look for a file of each text that is typed, to upload it.
            driver.file_detector = webdriver.remote.file_detector.UselessFileDetector()
            yield driver
