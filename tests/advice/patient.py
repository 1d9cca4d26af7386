"""As patient.c, for Python. usage: patient.py SCENE [ARGUMENT...]"""

import ctypes
import gc
import os
import signal
import sys

kept = []


def tree():
    from lxml import etree
    entry = b"<entry key='0123456789abcdefghij'>%s</entry>" % (b"words " * 30)
    etree.fromstring(b"<all>" + entry * 80_000 + b"</all>")


def contexts():
    import ssl
    clients = []
    for _ in range(40):
        clients.append(ssl.create_default_context(
            cafile="/etc/ssl/certs/ca-certificates.crt"))
        kept.append(bytearray(20_000))


def buffers():
    """All too large for an arena."""
    doomed = [b"b" * (4000 + i % 2) for i in range(12_000)]
    kept.append(bytearray(100_000))
    doomed.clear()


def records(batches="1"):
    for _ in range(int(batches)):
        rows = ["%0200d" % i for i in range(200_000 // int(batches))]
        kept.extend(rows[::1000])
        del rows


def library(path, function, mebibytes):
    take = getattr(ctypes.CDLL(path), function)
    for _ in range(48):
        take(ctypes.c_size_t(int(mebibytes) << 20))


def columns():
    import pyarrow
    pyarrow.allocate_buffer(1)
    remember_columns(pyarrow)


def remember_columns(pyarrow):
    for i in range(100):
        kept.append(pyarrow.repeat(i, 250_000))


def resident_bytes():
    with open("/proc/self/statm") as numbers:
        return int(numbers.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main():
    libc = ctypes.CDLL(None)
    trim = getattr(libc, "MallocExtension_ReleaseFreeMemory", libc.malloc_trim)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    globals()[sys.argv[1]](*sys.argv[2:])
    gc.collect()
    version = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    print(os.getpid(), version, flush=True)
    signal.sigwait([signal.SIGUSR1])
    before = resident_bytes()
    trim(0)
    print(before - resident_bytes(), flush=True)
    signal.pause()


main()
