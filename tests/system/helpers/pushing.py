"""Steps that the tests of push share."""
from harness import wait_until


def push_settings(section="push", **settings):
    settings = {"interval": "1s", "timeout": "2s", **settings}
    return [word for key, value in settings.items()
            for word in ("--set", f"{section}.{key}={value}")]


def restart(start_daemon, daemon, *arguments, **options):
    """What a stopped daemon sampled is pushed at once, without the wait for stragglers."""
    assert daemon.stop() == 0
    return start_daemon(*arguments, folder=daemon.folder, **options)


def push_status(daemon, name=None):
    return daemon.status()["destinations"][name] if name else daemon.status()["push"]


def trouble(daemon, name=None):
    return push_status(daemon, name)["error"] or ""


def assert_all_arrives(receiver, daemon, name):
    stored = daemon.dump("--comm", f"^{name}$")
    assert stored.total > 0
    wait_until(lambda: receiver.folded(name).total >= stored.total, "the samples to be pushed")
    assert receiver.folded(name).stacks == stored.stacks
    assert receiver.invalid == []
    # Pyroscope 1.x shows only one profile of a series and millisecond.
    accepted = list(receiver.accepted)
    assert len({(p.kind, p.labels.get("service_name") or p.labels["service.name"], p.time // 10**6)
                for p in accepted}) == len(accepted)
