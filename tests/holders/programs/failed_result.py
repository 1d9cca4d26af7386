"""Each get() of a failed result adds the caller's frame to one traceback."""

import time

import gevent
import gevent.event

status = gevent.event.AsyncResult()
status.set_exception(OSError("unreachable"))


def receive(size):
    return bytes(size)


def respond(size):
    request = receive(size)
    try:
        status.get()
    except OSError:
        return len(request)


gevent.joinall([gevent.spawn(respond, 20_000 + i) for i in range(500)])
print("ready", flush=True)
time.sleep(600)
