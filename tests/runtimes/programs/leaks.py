"""Three leaks beside a bounded cache. It prints a line, and waits.

With the argument "trace", it prints tracemalloc's bytes for each line instead.
"""

import collections
import json
import signal
import sys
import tracemalloc

try:
    from numpy import ones
except ImportError:
    def ones(count):
        return [1.0] * count

SESSIONS, VECTORS, AUDIT = {}, [], []
RECENT = collections.OrderedDict()


def remember(i):
    for k in range(20):
        SESSIONS[i, k] = {"user": f"user-{i}-{k}", "token": "t" * 60 + str(i)}


def embed(i):
    VECTORS.append(ones(1024))


def audit(i):
    AUDIT.append("x" * 4000 + str(i))


def render(i):
    json.loads(json.dumps([["id", j] for j in range(20)]))
    RECENT[i] = "y" * 4000 + str(i)
    if len(RECENT) > 500:
        RECENT.popitem(last=False)


def serve():
    for i in range(4000):
        for step in render, remember, embed, audit:
            step(i)


if "trace" in sys.argv:
    tracemalloc.start(3)
    serve()
    totals = collections.Counter()
    for statistic in tracemalloc.take_snapshot().statistics("traceback"):
        own = [f for f in statistic.traceback if f.filename == __file__]
        if own:
            totals[own[-1].lineno] += statistic.size
    print(json.dumps(totals))
else:
    serve()
    print("ready", flush=True)
    signal.pause()
