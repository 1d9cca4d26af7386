"""Allocates blocks of sizes that nothing else has, from awkward places.

For each it prints the size, and then the callers that Python itself reports.
"""

import asyncio
import ctypes
import os
import sys
import threading

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
sizes = iter(range(1_000_001, 2_000_000))


def mark():
    size = next(sizes)
    # ctypes lets go of the GIL for this call.
    libc.malloc(size)
    callers = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        callers.append(f"{name}:{code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    os.write(1, f"{os.getpid()} {size} {';'.join(callers)}\n".encode())
    return 0


def inner_generator():
    yield mark()


def outer_generator():
    yield from inner_generator()


async def inner_coroutine():
    await asyncio.sleep(0)
    mark()


async def outer_coroutine():
    await inner_coroutine()


class Größe:
    def __init__(self):
        mark()

    @property
    def 大小(self):
        return (
            1,
            mark(),
        )


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(first, second):
    return mark()


def recurse(depth):
    return recurse(depth - 1) if depth else mark()


list(outer_generator())
asyncio.run(outer_coroutine())
Größe().大小
sorted([1], key=lambda _: mark())
libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)
recurse(15)
for worker in [threading.Thread(target=recurse, args=[i]) for i in range(4)]:
    worker.start()
    worker.join()
# Each is freed before the next, which gets its addresses.
for i in range(20):
    source = "\n" * (i * 70) + f"def f{i:02}():\n mark()\nf{i:02}()"
    exec(compile(source, f"made{i:02}.py", "exec"), {"mark": mark})
if os.fork() == 0:
    sizes = iter(range(1_500_001, 2_000_000))
    recurse(2)
    sys.exit()
os.wait()
