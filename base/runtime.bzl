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
    native.cc_library(name = name, copts = RUNTIME_COPTS + copts, **kwargs)

def unit_tests(names, deps, **kwargs):
    """Declares one GoogleTest target for each NAME.cc."""
    for name in names:
        native.cc_test(
            name = name,
            size = "small",
            srcs = [name + ".cc"],
            deps = deps + ["//third_party:gtest"],
            **kwargs
        )
