"""Waits for a signal in a call chain that goes through C. Tests know its line numbers."""
import signal


def wait(_: int) -> None:
    signal.pause()


class Queue:
    def drain(self) -> None:
        sorted([1], key=wait)


Queue().drain()
