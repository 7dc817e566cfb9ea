"""What sampled figures may be, given sampling error and a noisy machine."""
import math

from harness import stolen_seconds

# Five standard deviations: wrong less than once in a million runs.
SIGMAS = 5


def assert_share(profile, chain, expected, disturbed=0):
    """`disturbed` is the number of samples that stolen time may have put anywhere."""
    error = SIGMAS * math.sqrt(expected * (1 - expected) / profile.total)
    share = profile.share(*chain)
    assert abs(share - expected) <= error + disturbed / profile.total, (chain, share, profile)


def assert_total(profile, cpu_seconds, frequency, stolen):
    expected = cpu_seconds * frequency
    error = SIGMAS * math.sqrt(expected)
    assert expected - error <= profile.total <= expected + error + stolen * frequency, profile


def with_user_stack(profile):
    return profile.where(lambda stack: not {"[exec]", "[exit]", "[lost]"} & set(stack))


def complete_share(profile):
    return 1 - with_user_stack(profile).share("[truncated]")


class Steal:
    """The time that the hypervisor took during a `with` block."""

    def __enter__(self):
        self.before = stolen_seconds()
        return self

    def __exit__(self, *_):
        self.seconds = stolen_seconds() - self.before
