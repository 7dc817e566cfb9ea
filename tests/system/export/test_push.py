"""Pushing history to a strict stand-in for Pyroscope."""
import base64
import itertools
import os
import signal
import subprocess
import time

import pytest

from backend import server_tls
from harness import EMBERD, unique_name, wait_until, words
from pushing import assert_all_arrives, push_settings, restart, trouble
from pyroscope import Receiver


def test_every_sample_arrives_once_through_faults_an_outage_and_restarts(start_daemon, spin):
    with Receiver() as receiver:
        faults = itertools.chain([429, None, 500, 503, None, "hang", None, "drop", None, 504],
                                 itertools.cycle([None] * 9 + [429]))
        receiver.fault = lambda profile: next(faults)
        settings = push_settings(url=receiver.url, label="env=test")
        daemon = start_daemon(*settings)
        name = spin(1)

        def spin_until(condition, what):
            def step():
                spin(0.03, name)
                time.sleep(0.1)
                return condition()
            wait_until(step, what)

        spin_until(lambda: receiver.answers[504], "every fault to be met")
        receiver.stop()
        spin_until(lambda: "refused" in trouble(daemon), "the outage to show")
        assert "Trouble    profiles wait in history" in daemon.ctl("status").stdout
        daemon = restart(start_daemon, daemon, *settings)
        spin(0.5, name)
        receiver.start()
        taken = len(receiver.accepted)
        wait_until(lambda: len(receiver.accepted) > taken, "pushing to resume")

        daemon = restart(start_daemon, daemon, *settings)
        spin(0.2, name)
        assert_all_arrives(receiver, daemon, name)
        assert {p.labels["env"] for p in receiver.accepted} == {"test"}
        assert {p.labels["host"] for p in receiver.accepted} == {os.uname().nodename}
        metrics = subprocess.run(words(["curl", "-s", "--unix-socket", daemon.socket,
                                        "http://localhost/metrics"]),
                                 capture_output=True, text=True).stdout
        assert "\nember_push_samples_rejected_total 0\n" in metrics
        assert "\nember_push_samples_sent_total " in metrics


def test_rejected_profiles_do_not_block_the_rest(start_daemon, spin):
    invalid, stuck = unique_name(), unique_name()
    with Receiver() as receiver:
        receiver.fault = lambda p: 400 if p.has_process(invalid) else 500 * p.has_process(stuck)
        daemon = start_daemon()
        for name in invalid, stuck:
            spin(0.3, name)
            # Processes of one unit share a profile, so each gets a window of its own.
            time.sleep(1.1)
        name = spin(0.3)
        daemon = restart(start_daemon, daemon, *push_settings(url=receiver.url))
        stored = daemon.dump("--comm", name)
        wait_until(lambda: receiver.folded(name).total == stored.total, "the later samples")
        assert receiver.answers[500] > 0 and receiver.folded(stuck).total == 0
        rejected = daemon.dump("--comm", invalid).total
        assert daemon.status()["push"]["samples_rejected"] >= rejected > 0
        assert "was rejected: HTTP 400: as ?[1masked" in daemon.log

        receiver.fault = lambda profile: None
        assert_all_arrives(receiver, daemon, stuck)


def make_certificate(folder, name, address="127.0.0.1"):
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(words(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                          "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-addext",
                          f"subjectAltName=IP:{address}", "-out", paths[0], "-keyout", paths[1]]),
                   check=True, capture_output=True)
    return paths


def secret_file(path, content):
    path.write_bytes(content)
    path.chmod(0o600)
    return path


def test_tls_and_credentials_are_checked_and_reloaded(start_daemon, folder, spin):
    server, client = make_certificate(folder, "server"), make_certificate(folder, "client")
    basic = "Basic " + base64.b64encode(b"123456:#pass word").decode()
    password = secret_file(folder / "password", b"\xef\xbb\xbf#pass word\r\n")
    token = secret_file(folder / "token", b"# for the backend\nglc_secret\n")
    config = folder / "emberd.conf"

    def configure(authority, *lines):
        config.write_text("\n".join([
            "[push]", f"url = {receiver.url}/", "interval = 1s", "tenant = team-a",
            f"ca_file = {authority}", f"cert_file = {client[0]}", f"key_file = {client[1]}",
            *lines, ""]))

    def reload(*arguments):
        configure(*arguments)
        daemon.process.send_signal(signal.SIGHUP)

    def wait_for_error(text):
        wait_until(lambda: text in trouble(daemon), text)

    demands = {"Authorization": basic, "X-Scope-OrgID": "team-a"}
    with Receiver(server_tls(*server, client[0]), demands, "/pyroscope") as receiver:
        configure(client[0])
        daemon = start_daemon()
        name = spin(0.3)
        daemon = restart(start_daemon, daemon, config=config)
        wait_for_error("certificate is not trusted")
        assert not receiver.answers
        reload(server[0], f"token_file = {token}")
        wait_for_error("HTTP 401")
        reload(server[0], "username = 123456", f"password_file = {password}")
        assert_all_arrives(receiver, daemon, name)

        receiver.demands["Authorization"] = "Bearer glc_secret"
        configure(server[0], f"token_file = {token}")
        name = spin(0.3)
        daemon = restart(start_daemon, daemon, config=config)
        assert_all_arrives(receiver, daemon, name)
        assert "glc_secret" not in daemon.log and "pass word" not in daemon.log


def test_a_trusted_certificate_for_another_host_is_refused(start_daemon, folder, spin):
    other = make_certificate(folder, "other", "127.0.0.2")
    with Receiver(server_tls(*other, other[0])) as receiver:
        daemon = start_daemon()
        spin(0.3)
        daemon = restart(start_daemon, daemon, *push_settings(
            url=receiver.url, ca_file=other[0], cert_file=other[0], key_file=other[1]))
        wait_until(lambda: "mismatch" in trouble(daemon), "the refusal")
        assert not receiver.answers


@pytest.mark.parametrize("settings, message", [
    ({"url": "127.0.0.1:4040"}, "not usable"),
    ({"url": "http://me:hunter2@127.0.0.1"}, "holds a user"),
    ({"label": "a-b=c"}, "label 'a-b=c'"),
    ({"label": "__name__=x"}, "not usable"),
    ({"tenant": "a/b"}, "tenant"),
    ({"username": "me"}, "password_file"),
    ({"max_age": "2s"}, "would expire"),
    ({"max_age": "1m", "protocol": "otlp"}, "at least 1m31s"),
    ({"protocol": "grpc"}, "choose from pyroscope, otlp"),
    ({"types": "cpu,alloc"}, "'alloc' cannot be pushed"),
    ({"label": "a.b=c"}, "label 'a.b=c'"),
    ({"proxy": "socks5://127.0.0.1"}, "proxy in [push] is not usable"),
    ({"proxy": "http://me:hunter2@127.0.0.1"}, "holds a user"),
    ({"proxy": "proxy.invalid:3128", "token_file": "SECRET"}, "plain text"),
    ({"headers_file": "SECRET"}, "is no header"),
    ({"section": "push a/b"}, "[push a/b] is not usable"),
    ({"section": "remote a"}, "unknown section [remote a]"),
    ({"section": "push Second", "url": "x"}, "url in [push second]"),
    ({"url": "http://backend.invalid", "token_file": "SECRET"}, "plain text"),
    ({"url": "https://127.0.0.1", "ca_file": "SECRET"}, "PEM"),
])
def test_wrong_settings_are_explained(folder, settings, message):
    secret = secret_file(folder / "secret", b"hunter2\n")
    settings = {key: secret if value == "SECRET" else value for key, value in settings.items()}
    result = subprocess.run(words([EMBERD, "--config", "/dev/null", "--check-config",
                                   *push_settings(**{"url": "http://127.0.0.1", **settings})]),
                            capture_output=True, text=True)
    assert result.returncode != 0 and message in result.stderr
    assert "hunter2" not in result.stderr
