"""Running emberctl on saved profiles, and reading its tables and pictures."""
import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from harness import FLAMEGRAPH_PL, WORKLOADS, emberctl, words

SVG = "{http://www.w3.org/2000/svg}"
TOP_ROW = re.compile(r" *(\S+) +(\S+)% +\S+% +(\S+) +(\S+)%  (.+)")


def render(*arguments, **options):
    return emberctl("render", *arguments, **options).stdout


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def tool(*command, **options):
    """Runs another program, which must succeed without a word on stderr."""
    result = subprocess.run(words(command), capture_output=True, text=True, timeout=120, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def build_go(scratch, name):
    """With Go's usual cache, which has net/http once `go tool pprof` has been built."""
    program = Path(tempfile.mkdtemp(dir=scratch)) / name
    subprocess.run(["go", "build", "-o", program, WORKLOADS / f"{name}.go"], check=True)
    return program


def flamegraph_pl(folded):
    return tool("perl", FLAMEGRAPH_PL, input=folded)


def top_rows(text):
    """Flat, flat%, cum and cum% for each function, as they are printed."""
    rows = (TOP_ROW.fullmatch(line) for line in text.splitlines())
    return {row[5]: row.groups()[:4] for row in rows if row and row[1] != "flat"}


def svg_boxes(text):
    """The title and the rectangle of each box that is drawn without the script."""
    frames = ElementTree.fromstring(text).find(f"{SVG}g[@id='frames']")
    return [(box.find(f"{SVG}title").text, box.find(f"{SVG}rect").attrib) for box in frames]


def svg_box(text, name):
    [found] = [box for box in svg_boxes(text) if box[0].startswith(f"{name} (")]
    return found


def perf_script(samples, frequency=100, start=1000.0, comm="app"):
    """Text as perf prints it: for each stack, that many samples one period apart."""
    stacks = [stack for stack, count in samples.items() for _ in range(count)]
    return "".join(
        f"{comm} 10/11 [001] {start + index / frequency:.6f}: {10**9 // frequency} cpu-clock:\n"
        + "".join(f"\t4010 {name} (/bin/{comm})\n" for name in reversed(stack.split(";"))) + "\n"
        for index, stack in enumerate(stacks))
