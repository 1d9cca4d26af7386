"""Keeps memory through code that has no file."""

import collections
import dataclasses
import signal

KEPT = []
Point = collections.namedtuple("Point", "a b c d e f g h")


@dataclasses.dataclass
class Order:
    lines: bytearray = dataclasses.field(default_factory=bytearray(2000).copy)


def take_orders() -> None:
    for _ in range(15_000):
        KEPT.append(Order())


def track_points() -> None:
    for _ in range(300_000):
        KEPT.append(Point(1, 2, 3, 4, 5, 6, 7, 8))


take_orders()
track_points()
print("ready", flush=True)
signal.pause()
