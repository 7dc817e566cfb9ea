"""Starting a headless browser that asks nothing of the network."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service


def start_browser(*flags):
    options = webdriver.ChromeOptions()
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--disable-sync", "--disable-background-networking",
                 "--disable-component-update", "--window-size=1400,900", *flags]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    options.timeouts = {"script": 120_000}
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
