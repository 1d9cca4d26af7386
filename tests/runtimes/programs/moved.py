"""Small objects whose samples move to malloc, in the manner that argv names.
"""

import os
import signal
import sys


def shrunk(count: int) -> list:
    """They begin in malloc, and stay there when they become small."""
    reader, writer = os.pipe()
    kept = [b""] * (count // 4)
    for i in range(count):
        os.write(writer, b"x" * 400)
        kept[i % len(kept)] = os.read(reader, 1024)
    return kept


def dropped(count: int) -> None:
    before = sys.getallocatedblocks()
    rows = [[i, str(i)] for i in range(count)]
    for row in rows:
        row.extend(row * 3)
    del rows
    assert abs(sys.getallocatedblocks() - before) < 500


if sys.argv[1] == "forked":
    kept = [bytes(30) for _ in range(1_500_000)]
    if os.fork() != 0:
        signal.pause()
    # Reference counts make it copy the arenas' pages, and few of malloc's.
    for item in kept[::60]:
        pass
    own = bytes(8 << 20)
else:
    kept = shrunk(200_000)
    dropped(300_000)
print("ready", flush=True)
if sys.argv[1] != "exits":
    signal.pause()
