"""Leaks only objects that never reach malloc, in the manner that argv names.
"""

import ctypes
import signal
import sys
import tracemalloc


def chain(count):
    head = None
    for i in range(count):
        head = (head, f"user-{i}", {"id": i})
    return head


def exact():
    """1,000 blocks each of 400 bytes, 900, and 900 that shrink to 300."""
    api = ctypes.pythonapi
    api.PyMem_Malloc.restype = api.PyMem_Realloc.restype = ctypes.c_void_p
    for _ in range(1000):
        api.PyMem_Malloc(400)
        api.PyMem_Realloc(ctypes.c_void_p(api.PyMem_Malloc(100)), 900)
        api.PyMem_Realloc(ctypes.c_void_p(api.PyMem_Malloc(2000)), 300)


if sys.argv[1] == "exact":
    exact()
    sys.exit()
if sys.argv[1] == "traced":
    tracemalloc.start()
    kept = chain(1000)
    assert tracemalloc.get_traced_memory()[0] > 200_000
    tracemalloc.stop()
kept = chain(300_000)
print("ready", flush=True)
signal.pause()
