"""decode() keeps nothing, but makes the dicts that remember() then reuses."""

import itertools
import json
import time

log = []
TEXT = json.dumps({"rows": [{"x": 1}, {"x": 2}, {"x": 3}]})


def decode():
    return len(json.loads(TEXT)["rows"])


def remember(count):
    log.append({"count": count, "seen": True})


print("ready", flush=True)
for turn in itertools.count():
    remember(decode())
    if turn % 200 == 0:
        time.sleep(0.01)
