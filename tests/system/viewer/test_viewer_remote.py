"""The viewer's main paths from afar, over TLS and ssh, and in Firefox."""
import base64
import hashlib
import shlex
import subprocess
from types import SimpleNamespace

import pytest
from selenium.webdriver import Keys

from chromium import start_browser
from firefox import start_firefox
from harness import unique_name, words
from serving import TOKEN, Authority, port_of, secret, tls_options
from shop import drag_over, shop_scene, word
from ssh import SshAccount
from viewer import Page, start_web


@pytest.fixture(scope="module")
def site(root, build, scratch):
    folder = scratch / unique_name()
    folder.mkdir()
    authority = Authority(folder)
    certificate, key = authority.issue("localhost", "127.0.0.1")
    token = secret(folder / "token")
    with shop_scene(build, scratch, "--listen", "127.0.0.1:0", "--token-file", token,
                    *tls_options(certificate, key)) as scene:
        yield SimpleNamespace(scene=scene, key=key, token=token, authority=authority.certificate,
                              address=f"127.0.0.1:{port_of(scene.daemon)}")


def test_over_tls_and_ssh(site, spawn):
    scene = site.scene
    account = SshAccount(scene.daemon, "127.0.0.1")
    # sshd serves this one connection on its standard streams, and listens nowhere.
    with account.config.open("a") as config:
        print("ProxyCommand", shlex.join(words([*account.sshd, "-i"])), file=config)
    _, by_ssh = start_web(spawn, "--host", "ssh://far", prefix=account.prefix)
    _, by_tls = start_web(spawn, "--host", site.address, "--ca-file", site.authority,
                          "--token-file", site.token)
    public = subprocess.check_output(["openssl", "pkey", "-in", site.key, "-pubout", "-outform",
                                      "der"])
    trusted = base64.b64encode(hashlib.sha256(public).digest()).decode()
    with start_browser("--no-proxy-server",
                       f"--ignore-certificate-errors-spki-list={trusted}") as browser:
        for url in by_ssh, by_tls, f"https://anyone:{TOKEN}@{site.address}/":
            page = scene.open(browser, url, range=word(scene.spike))
            assert next(iter(page.rows())) == "compare_prices"
            assert page.filled("#chart", "--series") > 0 and "Findings" in page.text("#findings")

        # Stands in for a user who dismisses the browser's prompt for the password.
        page.run("const plain = fetch;"
                 "window.fetch = (url, more) => plain(url, { ...more, credentials: 'omit' })")
        page.click("#reverse")
        assert "give the token as the password" in page.text("#profile-message")
        assert "Authorization" not in page.text("#profile-message")
        assert page.texts("#profile-message button") == ["Reload"]


def test_the_main_paths_in_firefox(site, spawn, folder):
    scene = site.scene
    with start_firefox(folder) as browser:
        page = scene.open(browser)
        assert page.filled("#chart", "--series") > 0
        drag_over(page, scene, scene.spike)
        assert next(iter(page.rows())) == "compare_prices"
        page.click("#functions tr.function")
        assert list(page.rows("#callers")) == ["sort_catalog"]
        page.click_box("sort_catalog")
        assert page.box("sort_catalog")["share"] > 0.98
        page.back()
        page.click("#show-threads")
        assert page.filled("#lanes", "--state-running") > 0
        page.press("w", "c")
        drag_over(page, scene, (scene.calm[0], scene.calm[1] - 0.3))
        assert page.rows()["compare_prices"][0].startswith("+")
        assert "Findings" in page.text("#findings")
        page.press("/", "copy_it")
        assert list(page.rows()) == ["copy_items"]

        page.press(Keys.BACKSPACE * len("copy_it"))
        page.start_capture(2)
        page.wait_for("#source", "Capture")
        page.settle()
        assert "handle_request" in page.rows()

        (folder / "saved.folded").write_text("app;main;work 3\napp;main 1\n")
        page = Page(browser, start_web(spawn, folder / "saved.folded")[1])
        assert page.rows()["work"] == ["75.0%", "75.0%"]
