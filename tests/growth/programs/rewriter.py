"""A table gains 4 MB a second, and its records are rewritten as it does."""

import random
import time

TABLE: list[bytes] = []


def record() -> bytes:
    return bytes(bytearray(2000))


def serve() -> None:
    start = time.monotonic()
    second = 1
    while (age := time.monotonic() - start) < 300:
        while len(TABLE) <= 2000 * age:
            TABLE.append(record())
        for _ in range(len(TABLE) // 200):
            TABLE[random.randrange(len(TABLE))] = record()
        if age > second:
            print(second, "s", flush=True)
            second += 1
        time.sleep(0.02)


serve()
