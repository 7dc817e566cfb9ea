"""Large loads, and a watch on what they cost the daemon."""
import os
import re
import shutil
import struct
import subprocess
import sys
import threading
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

from harness import EMBERD, REPOSITORY, words

sys.path.append(str(REPOSITORY / "tests" / "bench"))
from usage import memory_bytes  # noqa: E402

MB = 1 << 20
ENTRANCES = 16

Cost = namedtuple("Cost", "memory descriptors mappings")


def least_ceiling(*options):
    """The lowest max_memory that emberd takes on this host, by its own word."""
    refusal = subprocess.run(words([EMBERD, "--config", "/dev/null", "--max-memory", "1M", *options,
                                    "--check-config"]), capture_output=True, text=True).stderr
    return int(re.search(r"give (\d+)M or more", refusal)[1]) * MB


def cost_of(pids):
    return Cost(memory_bytes(pids), sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids),
                sum(Path(f"/proc/{pid}/maps").read_bytes().count(b"\n") for pid in pids))


class Watch:
    """Measures a daemon again and again during a `with` block."""

    def __init__(self, daemon, interval=0.05):
        self.pids = daemon.pids
        self.interval = interval
        self.costs = []
        self.ended = threading.Event()
        self.thread = threading.Thread(target=self.measure)

    def measure(self):
        while not self.ended.wait(self.interval):
            with suppress(OSError):
                self.costs.append(cost_of(self.pids))

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.thread.join()

    @property
    def peak(self):
        return highest(self.costs)


def highest(costs):
    return Cost(*map(max, zip(*costs)))


def copies(program, folder, count):
    """Each is a binary of its own to the daemon. Their paths are the result, then a number."""
    for number in range(count):
        shutil.copy(program, folder / f"{program.name}{number}")
    return folder / program.name


def giant(build, folder, name, symbols, size):
    """
    A program of `size` bytes, most of it a hole, with `symbols` functions of 16 bytes in no order.
    Those that it runs, entrance_0 and so on, lie evenly among them. The assembler and the linker
    take many seconds over a million symbols, so the others are added to the linked table.
    """
    source = folder / f"{name}.s"
    call = {"x86_64": "push %rax; .cfi_adjust_cfa_offset 8; call *%rdi; pop %rax; ret",
            "aarch64": "str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -16; "
                       "blr x0; ldr x30, [sp], 16; ret"}[os.uname().machine]
    each = symbols // ENTRANCES
    names = [f"entrance_{number}" for number in range(ENTRANCES)]
    source.write_text("".join(
        f".text; .balign 16; .type {entrance}, %function; {entrance}: .cfi_startproc; {call}\n"
        f".cfi_endproc; .size {entrance}, . - {entrance}; .balign 16; .skip {16 * each}\n"
        for entrance in names) + '.section .note.GNU-stack, "", %progbits\n'
        f".data; .globl entrances; entrances: .quad {', '.join(names)}, 0\n")
    program = build("giant.c", source, name=name)
    add_symbols(program, each, size)
    return program


def add_symbols(program, each, size):
    section, symbol = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
    image = bytearray(program.read_bytes())
    start, count = struct.unpack_from("<Q12xH", image, 40)
    places = [start + section.size * index for index in range(count)]
    headers = [list(section.unpack_from(image, place)) for place in places]
    symtab = next(index for index, header in enumerate(headers) if header[1] == 2)
    strtab = headers[symtab][6]
    tables = {index: image[headers[index][4]:][:headers[index][5]] for index in (symtab, strtab)}

    entrances = [fields for fields in symbol.iter_unpack(tables[symtab])
                 if tables[strtab].startswith(b"entrance_", fields[0])]
    for number in range(each):
        for _, _, _, text, address, _ in entrances:
            address += 16 * (1 + number * 7919 % each)
            tables[symtab] += symbol.pack(len(tables[strtab]), 0x12, 0, text, address, 16)
            tables[strtab] += b"_ZN5giant6module8functionILi%dEEEvv\0" % address

    with program.open("wb") as out:
        out.seek(max(size - sum(map(len, tables.values())), len(image)) // 8 * 8 + 8)
        for index, table in tables.items():
            headers[index][4:6] = out.tell(), len(table)
            section.pack_into(image, places[index], *headers[index])
            out.write(table)
        out.seek(0)
        out.write(image)
