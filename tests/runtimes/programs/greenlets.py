"""Allocates in greenlets whose first callers' frames have been overwritten."""

import signal
from typing import Any, Callable

import greenlet

KEPT = []
MAIN = greenlet.getcurrent()


def descend(depth: int, then: Callable[[], Any]) -> Any:
    if depth == 0:
        return then()
    return list(map(lambda _: descend(depth - 1, then), [0]))


def work() -> None:
    while True:
        MAIN.switch()
        KEPT.append(bytes(100_000))


WORKERS = [greenlet.greenlet(work) for _ in range(50)]
for depth in [10, *range(10)]:
    for worker in WORKERS:
        descend(depth, worker.switch)
print("ready", flush=True)
signal.pause()
