"""Fails on an include against the table of folders in docs/architecture.md."""
import re
import sys
from pathlib import Path

ROW = re.compile(r"^\| `(?:daemon/|include/)?(\w+)/` \|.*\|(.*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'^#include "(\w+)/', re.MULTILINE)


def read_table() -> dict[str, set[str]]:
    """The folders that each may use. A row can name only those above it."""
    section = Path("docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    usable: dict[str, set[str]] = {}
    for folder, uses in ROW.findall(section):
        usable[folder] = {folder}.union(*(usable[name] for name in re.findall(r"\w+", uses)))
    return usable


def main() -> int:
    usable = read_table()
    usable["cli"] |= {path.name for path in Path("cli").iterdir()}
    faults = []
    for top in ["include", "daemon", "cli"]:
        for path in sorted(Path(top).rglob("*.[ch]")):
            folder = top if top == "cli" else path.parts[1]
            for used in sorted(set(INCLUDE.findall(path.read_text())) - usable.get(folder, set())):
                faults.append(f"{path}: {folder}/ may not use {used}/; see docs/architecture.md")
    print(*faults, sep="\n", end="\n" if faults else "", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
