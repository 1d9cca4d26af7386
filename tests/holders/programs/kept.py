"""Keeps objects in many ways. Each make_ function allocates for one holder."""

import collections
import functools
import sys
import time
import types

COUNT = 3000
SECRET = "hunter2"


class Visitor:
    pass


class Registry:
    everyone = []

    def __init__(self):
        self.by_name = {}


class Slotted:
    __slots__ = ("payload",)


REGISTRY = Registry()
RECENT = collections.deque()
SEEN = set()
SLOTTED = []
DYNAMIC = Visitor()
FAILURE = ConnectionError("down")


def make_token(i):
    visitor = REGISTRY.by_name[SECRET + str(i)] = Visitor()
    visitor.token = bytes(400 + i % 2)


def make_recent(i):
    RECENT.append(bytes(700 + i % 2))


def make_seen(i):
    SEEN.add(str(i).rjust(700))


def make_class_attribute(i):
    Registry.everyone.append(bytes(700 + i % 2))


def make_slot(i):
    SLOTTED.append(Slotted())
    SLOTTED[-1].payload = bytes(700 + i % 2)


def make_dynamic(i):
    owner = (DYNAMIC, Visitor, sys.modules[__name__])[i % 3]
    name = SECRET + "_" + str(i % 4)
    setattr(owner, name, vars(owner).get(name, []))
    getattr(owner, name).append(bytes(700 + i % 2))


@functools.lru_cache(maxsize=None)
def make_cached(i):
    return bytes(700 + i % 2)


def make_in_closure(i):
    return bytes(700 + i % 2)


def recorder():
    history = []
    return lambda i: history.append(make_in_closure(i))


RECORD = recorder()


def make_in_generator():
    batch = []
    while True:
        batch.append(bytes(700 + len(batch) % 2))
        yield


STREAM = make_in_generator()


def make_in_traceback(i):
    body = bytes(7000 + i % 2)
    try:
        raise FAILURE
    except ConnectionError:
        return len(body)


@types.coroutine
def pause():
    yield


async def make_awaited():
    rows = [bytes(700 + i % 2) for i in range(COUNT)]
    await pause()
    return rows


async def handle():
    return await make_awaited()


TASK = handle()
TASK.send(None)


def make_passed(i):
    return bytes(700 + i % 2)


def remember(first, second, third, item):
    REGISTRY.nested[0].payload.append(item)


# The item stays in a slot above the top of its stack.
def session(i):
    remember(0, 0, 0, make_passed(i))
    yield


REGISTRY.nested = [Slotted()]
REGISTRY.nested[0].payload = []
SESSIONS = [session(i) for i in range(COUNT)]
collections.deque(map(next, SESSIONS), maxlen=0)


class Rows(list):
    __slots__ = ()


# Each table takes the block of a number that has just been freed.
def make_in_subclass(i):
    item = bytes(700 + i % 2)
    rows = Rows()
    abs(i + 1000)
    rows.append(item)
    return rows


TABLES = [make_in_subclass(i) for i in range(COUNT)]


def make_looped_over():
    return [bytes(700 + i % 2) for i in range(COUNT)]


def make_local(pending):
    pending.append(bytes(700 + len(pending) % 2))


def serve():
    pending = []
    for i in range(COUNT):
        for make in (make_token, make_recent, make_seen, make_class_attribute,
                     make_slot, make_dynamic, make_cached, RECORD):
            make(i)
        next(STREAM)
        make_local(pending)
        if i % 10 == 0:
            make_in_traceback(i)
    for _ in make_looped_over():
        print("ready")
        sys.stdout.flush()
        time.sleep(600)


serve()
