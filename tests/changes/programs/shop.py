"""A service with a bounded cache and a leak, on two lines of one function."""

import itertools
import time

CACHE, LOG = {}, []


def handle(number):
    CACHE[number % 300] = bytes(100_000)
    LOG.append(b"l" * 10_000 + b"%d" % number)


for request in itertools.count():
    handle(request)
    if request >= 300:
        time.sleep(0.002)
        if request % 300 == 0:
            print(f"round {request // 300}", flush=True)
