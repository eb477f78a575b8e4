"""Samples the machine code of a task. Needs x86-64 Linux with `perf` and `objdump`."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest import mock

from tornado_py.jit.codegen import machine_code

_SAMPLES_PER_SECOND = 10_000
KINDS = {  # the first that matches
    "Branches": r"j|v?p?test|cmp|v?u?comis|vp?movmsk",
    "Divisions": r"v?(div|sqrt)|idiv",
    "Stack": r".*\(%rsp",
    "Memory": r"(?!lea|nop).*\(",
    "Shuffles": r"vp?(shuf|perm|unpck|pack|insr|extr|insert|broadcast|mov[sz]x|mov[dq] )",
    "Arithmetic": r"",
}


def _output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _listing(text, folder):
    """Each instruction by its distance from `main`."""
    path = folder / "task.o"
    path.write_bytes(machine_code._compile(text))
    dump = _output("objdump", "--disassemble", "--no-show-raw-insn", path)
    main = int(re.search(r"^(\w+) <main>:", dump, re.MULTILINE)[1], 16)
    lines = re.findall(r"^ *(\w+):\t(.*)", dump, re.MULTILINE)
    return {int(place, 16) - main: " ".join(line.split()) for place, line in lines}


def _addresses(action, folder, seconds):
    data = folder / "perf.data"
    command = f"perf record -q -e cpu-clock:u -F {_SAMPLES_PER_SECOND} -p {os.getpid()} -o"
    with subprocess.Popen([*command.split(), data, "sleep", str(seconds)]) as perf:
        while perf.poll() is None:
            action()
    return [int(word, 16) for word in _output("perf", "script", "-F", "ip", "-i", data).split()]


def profile(task, args, seconds=1):
    """Triples of place, instruction and share of the time, for a task that is not compiled yet."""
    loaded = []

    def load(text):
        loaded.append((text, machine_code.MachineCode(text)))
        return loaded[-1][1]

    with mock.patch("tornado_py.devices.executable.MachineCode", load):
        task(*args)
    ((text, code),) = loaded
    with tempfile.TemporaryDirectory() as folder:
        listing = _listing(text, Path(folder))
        addresses = _addresses(lambda: task(*args), Path(folder), seconds)
    counts = Counter(address - code.address("main") for address in addresses)
    # An interrupt lands on the instruction after the one that the core was waiting for.
    return [
        (place, listing[place], counts[following] / len(addresses))
        for place, following in pairwise(listing)
    ]


def shares_by_kind(samples):
    shares = dict.fromkeys(KINDS, 0.0)
    for _, instruction, share in samples:
        shares[next(k for k, pattern in KINDS.items() if re.match(pattern, instruction))] += share
    return shares
