"""Splits its time 70/30 between two known call chains. Usage: split.py MODE SECONDS"""
import importlib
import sys
import threading
import time


def spin(rounds: int) -> int:
    total = 0
    for number in range(rounds):  # the hot loop
        total += number * number  # the hot loop
    return total


class Work:
    def heavy(self) -> int:
        return spin(70_000)  # the heavy call


def light(_: int) -> int:
    return spin(30_000)


def through_c() -> None:
    sorted([1], key=light)


def main(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        Work().heavy()
        through_c()


def descend(depth: int, seconds: float) -> None:
    return descend(depth - 1, seconds) if depth > 1 else main(seconds)


def descend_through_c(depth: int, seconds: float) -> None:
    return list(map(descend_through_c, [depth - 1], [seconds])) if depth > 1 else main(seconds)


def past_the_copy(seconds: float) -> None:
    """Goes through C twice, with arguments that are larger than the stack that a sample holds."""
    import ctypes

    class Large(ctypes.Structure):
        _fields_ = [("bytes", ctypes.c_char * 200_000)]

    def inner(_: Large) -> None:
        main(seconds)

    through_large = ctypes.CFUNCTYPE(None, Large)
    through_large(through_large(inner))(Large())


def größe_測定(seconds: float) -> None:
    for _ in (main(seconds) for _ in [0]):
        pass


def churn(seconds: float) -> None:
    """Makes and frees functions, so that code objects come to lie where others lay."""
    for number in range(int(seconds * 20)):
        for kind, callee in ("heavy", Work().heavy), ("light", through_c):
            scope = {"callee": callee}
            exec(f"def calls_{kind}_{number}():\n for _ in range(5): callee()", scope)
            scope[f"calls_{kind}_{number}"]()
            scope.clear()


def with_broken_chain(seconds: float, how: str) -> None:
    """Spoils the link from this frame to its caller's, for as long as it works."""
    import ctypes

    words = ctypes.POINTER(ctypes.c_uint64)
    frame = id(sys._getframe())
    if sys.version_info >= (3, 11):
        frame = ctypes.cast(frame + object.__basicsize__, words)[1]
    fields = ctypes.cast(frame, words)
    link = 3 if sys.version_info < (3, 11) else 6 if sys.version_info < (3, 12) else 1
    not_a_frame = (ctypes.c_uint64 * 16)(*[id(spin)] * 8)
    sound = fields[link]
    fields[link] = {"wild": 0xdead0000, "null": 0, "loop": frame,
                    "junk": ctypes.addressof(not_a_frame)}[how]
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        spin(100_000)
    fields[link] = sound


def in_thread(seconds: float) -> None:
    thread = threading.Thread(target=main, args=[seconds])
    thread.start()
    thread.join()


def in_sub_interpreter(seconds: float) -> None:
    module = importlib.import_module("_interpreters" if sys.version_info >= (3, 13)
                                     else "_xxsubinterpreters")
    module.run_string(module.create(), f"import sys; sys.argv = ['', 'split', {seconds}]; "
                      f"exec(compile(open({__file__!r}, 'rb').read(), {__file__!r}, 'exec'))")


def broken(seconds: float) -> None:
    for how in "wild", "null", "loop", "junk":
        with_broken_chain(seconds / 4, how)


MODES = {
    "split": main,
    "thread": in_thread,
    "deep": lambda seconds: descend(200, seconds),
    "deep-c": lambda seconds: descend_through_c(50, seconds),
    "past-the-copy": past_the_copy,
    "unicode": größe_測定,
    "churn": churn,
    "broken": broken,
    "sub-interpreter": in_sub_interpreter,
}
for mode in sys.argv[1].split(","):
    MODES[mode](float(sys.argv[2]))
