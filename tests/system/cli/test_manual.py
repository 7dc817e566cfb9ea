"""The manual, the sample config and `make install` agree with the programs."""
import configparser
import os
import re

import pytest

from harness import BUILD, EMBERD, REPOSITORY, emberctl
from serving import ask, run


def manual(name):
    return (REPOSITORY / "docs/man" / f"{name}.scd").read_text()


def options_in(help_text):
    table = "\n".join(re.findall(r"^ +(?:-\w, )?--[\w-]+(?:, --[\w-]+)?", help_text, re.M))
    return set(re.findall(r"--?\w[\w-]*", table))


def commands():
    return re.findall(r"^  (\S+)", emberctl("--help").stdout.split("\n\n")[2], re.M)


def settings_in(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {(section, *item) for section in parser for item in parser[section].items()}


def defaults():
    return settings_in(run(EMBERD, "--config", "/dev/null", "--print-config"))


def test_the_manual_has_every_command_and_option():
    page = manual("emberctl.1")
    missing = {option for option in options_in(run(EMBERD, "--help"))
               if f"*{option}*" not in manual("emberd.8")}
    assert {"status", "dump", "capture"} <= set(commands())
    for command in commands():
        text = emberctl(command, "--help").stdout
        assert "emberctl" in text.partition("\nExamples:\n")[2] and "--quiet" in options_in(text)
        missing |= {option for option in options_in(text) if f"*{option}*" not in page}
        missing |= set() if f"\n## {command}" in page else {command}
    assert not missing


def test_the_sample_config_shows_every_default():
    sample = REPOSITORY / "conf/emberd.conf"
    assert settings_in(re.sub(r"^#(?=\w+ =)", "", sample.read_text(), flags=re.M)) == defaults()
    assert settings_in(run(EMBERD, "--config", sample, "--print-config")) == defaults()


def test_the_manual_has_every_key_with_its_default():
    lines = re.findall(r"^# (\[\w+\])|^\*(\w+)\*( =.*)", manual("emberd.conf.5"), re.M)
    assert settings_in("\n".join(map("".join, lines))) == defaults()


def names_in(value):
    if not isinstance(value, dict):
        return set()
    inner = [names_in(each) for name, each in value.items() if not name.endswith("_reasons")]
    return set(value).union(*inner)


def test_the_manual_has_every_field_and_metric(daemon):
    assert not {name for name in names_in(daemon.status())
                if f"*{name}*" not in manual("emberctl.1")}
    metrics = re.findall(r"^# TYPE (\w+)", ask(daemon, "/metrics").body.decode(), re.M)
    assert metrics and not [name for name in metrics if f"*{name}*" not in manual("emberd.8")]


@pytest.mark.usefixtures("root")
def test_install_and_uninstall(folder, build):
    def make(target):
        run("make", "-s", "-C", REPOSITORY, "-o", "all", f"BUILD={BUILD}", f"DESTDIR={folder}",
            "PREFIX=/opt/e", target, env={"PATH": os.environ["PATH"]})
        return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}

    config = "etc/ember/emberd.conf"
    assert make("install") >= {config, *(f"opt/e/{path}" for path in [
        "sbin/emberd", "bin/emberctl", "lib/systemd/system/emberd.service",
        "lib/sysusers.d/ember.conf", "share/man/man1/emberctl.1", "share/man/man5/emberd.conf.5",
        "share/man/man8/emberd.8"])}
    unit = (folder / "opt/e/lib/systemd/system/emberd.service").read_text()
    assert "ExecStart=/opt/e/sbin/emberd\n" in unit and "/usr/sbin" not in unit
    assert ";hot " in run(folder / "opt/e/bin/emberctl", "capture", "--standalone", "--",
                          build("spinner.c"), 0.2, env={})
    assert make("uninstall") == set()

    make("install")
    (folder / config).write_text("# edited\n")
    make("install")
    assert make("uninstall") == {config} and (folder / config).read_text() == "# edited\n"
