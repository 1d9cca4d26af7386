"""Runs a command under heaptrack, and prints each stack's counts as JSON.

usage: heaptrack_stacks.py TRACE_FILE COMMAND...

"temporary" counts the blocks that were freed before the next allocation, and
"at_once" those freed by the very next call, as heaptrack's own summary does.
heaptrack_print is of no use here: it has lost the pointers, and so takes the
free of any block of the same size and stack for that of the newest.
"""

import collections
import json
import os
import subprocess
import sys

HEAPTRACK = "/usr/lib/heaptrack/"


def read_events(path):
    """Returns the counts by stack, and each module's base."""
    counts = collections.defaultdict(
        lambda: {"calls": 0, "temporary": 0, "at_once": 0})
    bases = {}
    newest, of_newest, previous = None, None, None
    for line in open(path):
        kind, *fields = line.split() or [""]
        if kind == "+":
            newest, of_newest = fields[2], counts[int(fields[1], 16)]
            of_newest["calls"] += 1
        elif kind == "-" and fields[0] == newest:
            of_newest["temporary"] += 1
            of_newest["at_once"] += previous == "+"
        elif kind == "m" and len(fields) > 2:
            bases[os.path.basename(fields[1])] = int(fields[2], 16)
        previous = kind if kind in "+-" else previous
    return counts, bases


def read_stacks(path, bases):
    """Returns each stack's frames from the leaf, named as heapsift does."""
    text = subprocess.run([HEAPTRACK + "libexec/heaptrack_interpret"],
                          stdin=open(path), capture_output=True, text=True,
                          check=True).stdout
    strings, frames, stacks = [""], [""], [[]]
    for line in text.splitlines():
        kind, *fields = line.split(" ")
        if kind == "s":
            strings.append(" ".join(fields[1:]))
        elif kind == "i":
            address, module, *rest = (int(field, 16) for field in fields)
            name = os.path.basename(strings[module])
            offset = address - bases.get(name, bases["x"])
            frames.append(strings[rest[0]] if rest else f"{name}+{offset:#x}")
        elif kind == "t":
            frame, parent = (int(field, 16) for field in fields)
            stacks.append([frames[frame]] + stacks[parent])
    return stacks


def main(path, *command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={
        **os.environ, "DUMP_HEAPTRACK_OUTPUT": path,
        "LD_PRELOAD": HEAPTRACK + "libheaptrack_preload.so"})
    counts, bases = read_events(path)
    stacks = read_stacks(path, bases)
    json.dump([{"frames": stacks[stack], **own}
               for stack, own in counts.items()], sys.stdout)


main(*sys.argv[1:])
