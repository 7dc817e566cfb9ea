"""Prints a runtime's line of offsets for one release, from that release's own headers.

    layouts.py php $(php-config --includes)
    layouts.py --write ruby -DVARIANT=6 -I RUBY_SOURCE -I INCLUDE -I INCLUDE/x86_64-linux

The rest of the arguments go to the C compiler, whose debug data gdb then reads. --write puts the
line into daemon/runtime/NAME/NAME_releases.h. daemon/runtime/releases.h tells what is asked for.
"""
import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

RUNTIMES = Path(__file__).resolve().parents[1] / "daemon" / "runtime"
TITLE = "/* Written by tests/layouts.py. */\n/* clang-format off */\n"


def as_expression(question: str) -> str:
    if question.startswith("sizeof "):
        return f"sizeof({question.removeprefix('sizeof ')})"
    if member := re.fullmatch(r"((?:struct )?\w+)\.([\w.]+)", question):
        return f"(long)&(({member[1]} *)0)->{member[2]}"
    return question


def ask(headers: list[str], flags: list[str], questions: list[str]) -> dict[int, int]:
    """The answers by the questions' places. One that this release cannot answer has none."""
    with tempfile.TemporaryDirectory() as folder:
        source, probe = Path(folder, "probe.c"), Path(folder, "probe.so")
        source.write_text("".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n"
                                  for name in headers) + "void probe(void) {}\n")
        subprocess.run(["gcc", "-w", "-g3", "-fno-eliminate-unused-debug-types", *flags,
                        "-shared", "-fPIC", source, "-o", probe], check=True)
        commands = ["list probe", *(f'printf "answer {place} %d\\n", {as_expression(question)}'
                                    for place, question in enumerate(questions))]
        output = subprocess.run(["gdb", "-batch", "-nx", probe,
                                 *(word for each in commands for word in ["-ex", each])],
                                capture_output=True, text=True).stdout
    return {int(place): int(value)
            for place, value in re.findall(r"answer (\d+) (-?\d+)\n", output)}


def line_for(runtime: str, flags: list[str]) -> str:
    text = (RUNTIMES / runtime / f"{runtime}_layout.h").read_text()
    opening = re.findall(r"/\* From: (.*?) \*/\nstruct \w+ \{(.*?)\n\}", text, re.DOTALL)
    words, members = opening[0][0].replace("\n * ", " ").split(), opening[0][1]
    choices = [[each.strip() for each in re.sub(r"\s*\n\s*(\* )?", " ", comment).split(" | ")]
               for comment in re.findall(r"__u16 \w+;\s*/\* (.*?)\s*\*/", members, re.DOTALL)]
    questions = sorted({question for each in choices for question in each})
    answers = ask([word for word in words if word[0] != "-"],
                  [word for word in words if word[0] == "-"] + flags, questions)
    values = [next((answers[questions.index(question)] for question in each
                    if questions.index(question) in answers), 0) for each in choices]
    if not values[0]:
        sys.exit(f"The headers of {runtime} were not found: name their folders with -I.")
    return "{" + ", ".join(map(str, values)) + "},\n"


def release_of(line: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", line)[:2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("runtime", choices=[path.name.removesuffix("_releases.h")
                                            for path in RUNTIMES.glob("*/*_releases.h")])
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    line = line_for(options.runtime, options.flags)
    print(line, end="")
    if options.write:
        table = RUNTIMES / options.runtime / f"{options.runtime}_releases.h"
        others = [each for each in table.read_text().splitlines(keepends=True)
                  if each.startswith("{") and release_of(each) != release_of(line)]
        table.write_text(TITLE + "".join(sorted([*others, line], key=release_of)))


if __name__ == "__main__":
    main()
