"""Build rules for code that runs inside malloc."""

RUNTIME_COPTS = [
    # No C++ runtime is linked, yet the host's exceptions and our own unwinder
    # must pass through our frames.
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fasynchronous-unwind-tables",
    "-fvisibility=hidden",
    # Dynamic TLS allocates.
    "-ftls-model=initial-exec",
    "-fno-plt",
    "-fomit-frame-pointer",
    "-fno-stack-protector",
    "-U_FORTIFY_SOURCE",
]

def runtime_library(name, copts = [], **kwargs):
    native.cc_library(
        name = name,
        copts = RUNTIME_COPTS + copts,
        linkstatic = True,
        **kwargs
    )
